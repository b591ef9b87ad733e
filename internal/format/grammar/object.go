package grammar

import (
	"maps"
	"slices"
	"unicode/utf8"

	"gasket/chat"
	"gasket/internal/format/grammar/gbnf"
	"gasket/internal/format/schema"
	"gasket/internal/format/spec"
)

const (
	// Keys in any order take a rule for each subset, so only a few can have it.
	maxUnorderedArguments = 6
	maxUnorderedMembers   = 4
	// maxKeys is the most properties that are followed.
	maxKeys = 500
	// bytesPerMember is about what one member adds to a rule.
	bytesPerMember = 40
)

// keyChars may stand in an undeclared key that is not quoted as JSON.
var keyChars = gbnf.Chars("_-.$@").Union([]gbnf.Range{
	{Low: '0', High: '9'}, {Low: 'A', High: 'Z'}, {Low: 'a', High: 'z'}, {Low: 0xC0, High: 0x1FFF}, {Low: 0x3040, High: 0xD7FF},
})

// arguments returns a call's arguments after those that are written.
func (b *builder) arguments(tool *chat.Tool, written []string) gbnf.Expr {
	calls := &b.dialect.Calls
	v := b.values(b.read([]byte(tool.Parameters), tool.Strict), syntax{quote: calls.Quote, quoteClose: calls.QuoteClose, python: calls.Literals == spec.Python}, maxUnorderedMembers)
	var options []gbnf.Expr
	for _, shape := range v.objectsWith(written) {
		switch calls.Style {
		case spec.TaggedArguments:
			options = append(options, v.members(shape, written, v.taggedStyle(), maxUnorderedArguments))
		case spec.PythonArguments:
			options = append(options, v.keywords(shape, written))
		default:
			options = append(options, v.object(shape, written, maxUnorderedArguments))
		}
	}
	return b.share("arguments", gbnf.Alt(options...))
}

// objectsWith returns the alternatives that the written keys leave open, or all if they leave none.
func (v *values) objectsWith(written []string) []*schema.Shape {
	objects := slices.DeleteFunc(slices.Clone(v.schema.Objects()), func(shape *schema.Shape) bool {
		return slices.ContainsFunc(written, func(key string) bool { return v.forbids(shape.Property(key)) })
	})
	if len(objects) == 0 {
		return v.schema.Objects()
	}
	return objects
}

// keywords returns the parentheses of a Python call, or what follows the written arguments in them.
func (v *values) keywords(shape *schema.Shape, written []string) gbnf.Expr {
	style := memberStyle{key: gbnf.Text, keyChars: keyChars, separator: v.comma(), member: func(key gbnf.Expr, node *schema.Node) gbnf.Expr {
		return gbnf.Seq(key, gbnf.Text("="), v.value(node))
	}, tight: true}
	members := gbnf.Seq(v.members(shape, written, style, maxUnorderedArguments), gbnf.Text(")"))
	if len(written) > 0 {
		return members
	}
	return gbnf.Seq(gbnf.Text("("), members)
}

// object returns an object from its opening brace or, if keys are written, from after the last of them.
func (v *values) object(shape *schema.Shape, written []string, maxUnordered int) gbnf.Expr {
	style := memberStyle{key: v.key, keyChars: keyChars.Union(gbnf.Chars(":/()")), separator: v.comma()}
	if v.quote == "" {
		style.keyChars, style.keyQuote = gbnf.AnyChar.Minus(mustEscape.Union(v.dataGuard.starts)), gbnf.Text(`"`)
	}
	style.member = func(key gbnf.Expr, node *schema.Node) gbnf.Expr { return gbnf.Seq(v.label(key), v.value(node)) }
	members := v.members(shape, written, style, maxUnordered)
	if len(written) > 0 {
		return gbnf.Seq(members, v.space(), gbnf.Text("}"))
	}
	return v.enclosed("{", members, "}")
}

func (v *values) key(name string) gbnf.Expr {
	if v.quote != "" {
		return gbnf.Text(name)
	}
	return gbnf.Text(jsonString(name))
}

func (v *values) label(key gbnf.Expr) gbnf.Expr { return gbnf.Seq(key, gbnf.Text(":"), v.space()) }

// memberStyle is how an object's members are written.
type memberStyle struct {
	key func(name string) gbnf.Expr
	// An undeclared key is made of keyChars between two keyQuotes.
	keyChars  gbnf.Set
	keyQuote  gbnf.Expr
	member    func(key gbnf.Expr, node *schema.Node) gbnf.Expr
	separator gbnf.Expr
	// tight is set where an undeclared key has no spaces.
	tight bool
}

// members returns the members that are not yet written.
func (v *values) members(shape *schema.Shape, written []string, style memberStyle, maxUnordered int) gbnf.Expr {
	if keys := len(shape.Keys) + len(shape.Required); keys > 2*maxKeys || keys > 0 && !v.affords(keys*bytesPerMember) {
		shape = v.shapes(nil)[0]
	}
	order := order{builder: v.builder, separator: style.separator, states: map[orderState]*gbnf.Expr{}}
	taken := map[string]bool{}
	for _, key := range written {
		if utf8.ValidString(key) { // a grammar cannot spell any other, so it cannot come again
			taken[key] = true
		}
	}
	for _, key := range slices.Concat(shape.Keys, shape.Required) {
		required, node := slices.Contains(shape.Required, key), shape.Property(key)
		if !taken[key] && (required || !v.forbids(node)) {
			order.members = append(order.members, member{v.share("member", style.member(style.key(key), node)), required})
		}
		taken[key] = true
	}
	if extras := v.undeclared(shape, style, slices.Sorted(maps.Keys(taken))); extras != nil {
		order.extra = v.share("member", gbnf.Alt(extras...))
	}
	n := len(order.members)
	order.free = n <= maxUnordered && v.affords(n<<n*bytesPerMember/2)
	start := orderState{first: len(written) == 0}
	if order.wanted = shape.Members; order.isCountable(v.affordableStates()) {
		counted := start
		counted.count = order.counting(len(written))
		if expr, ok := order.from(counted); ok {
			return expr
		}
		clear(order.states)
	}
	order.wanted = anyLength
	expr, _ := order.from(start)
	return expr
}

// undeclared returns the members whose keys the shape does not name.
// A schema that lists its properties, or their patterns, and is silent on others is taken to want no others.
func (v *values) undeclared(shape *schema.Shape, style memberStyle, taken []string) (members []gbnf.Expr) {
	anyKey := func() gbnf.Expr {
		return gbnf.Seq(style.keyQuote, v.keyExcept(taken, style.keyChars, style.tight), style.keyQuote)
	}
	// Only a key in quotes can be written as a string is.
	isQuoted := !style.keyQuote.IsEmpty()
	if !isQuoted && shape.Patterns != nil {
		return []gbnf.Expr{style.member(anyKey(), nil)}
	}
	for _, property := range shape.Patterns {
		if !v.forbids(property.Node) {
			key := v.quoted(&schema.Shape{Length: anyLength, Pattern: property.Pattern.String()})
			members = append(members, style.member(key, property.Node))
		}
	}
	switch {
	case shape.Additional == nil && (shape.Listed || members != nil), v.forbids(shape.Additional):
	case shape.Names == nil || !isQuoted:
		members = append(members, style.member(anyKey(), shape.Additional))
	default:
		if keys := v.options(v.schema.Shapes(shape.Names), schema.String); keys != nil {
			members = append(members, style.member(gbnf.Alt(keys...), shape.Additional))
		}
	}
	return members
}

// keyExcept returns any key but the taken ones, which are sorted.
func (v *values) keyExcept(taken []string, chars gbnf.Set, tight bool) gbnf.Expr {
	const maxShared = 64
	char := gbnf.OneOf(chars)
	if !chars.Has(' ') && !tight { // the parser takes a space at the end of a bare key for padding
		char = gbnf.Seq(gbnf.Repeat(gbnf.Text(" "), 0, 1), char)
	}
	rest := v.share("key", gbnf.Repeat(char, 0, gbnf.Unbounded))
	var after func(words []string, from int) gbnf.Expr
	after = func(words []string, from int) gbnf.Expr {
		var options []gbnf.Expr
		if len(words) > 0 && len(words[0]) == from {
			words = words[1:]
		} else if from > 0 {
			options = append(options, gbnf.Expr{})
		}
		others := chars
		for len(words) > 0 {
			char, n := []rune(words[0][from:])[0], 1
			for n < len(words) && commonPrefix(words[0], words[n]) > from {
				n++
			}
			if others = others.Minus(gbnf.Chars(string(char))); chars.Has(char) && from < maxShared {
				options = append(options, gbnf.Seq(gbnf.Text(string(char)), after(words[:n], from+len(string(char)))))
			}
			words = words[n:]
		}
		return v.share("key", gbnf.Alt(append(options, gbnf.Seq(gbnf.OneOf(others), rest))...))
	}
	return after(taken, 0)
}
