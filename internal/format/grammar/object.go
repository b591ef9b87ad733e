package grammar

import (
	"maps"
	"slices"
	"strconv"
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
	v := b.values(b.read([]byte(tool.Parameters), tool.Strict), syntax{quote: calls.Quote}, maxUnorderedMembers)
	var options []gbnf.Expr
	for _, shape := range v.objectsWith(written) {
		if calls.Style == spec.TaggedArguments {
			tagged := memberStyle{key: gbnf.Text, keyChars: keyChars, member: v.parameter}
			options = append(options, v.members(shape, written, tagged, maxUnorderedArguments))
		} else {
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

// parameter returns one tagged argument. A string is raw text, and every other value JSON.
func (v *values) parameter(key gbnf.Expr, node *schema.Node) gbnf.Expr {
	tags := &v.dialect.Calls.Parameter
	opener := func(isString bool) gbnf.Expr {
		return v.fill(tags.Open, map[string]gbnf.Expr{"{key}": key, "{string}": gbnf.Text(strconv.FormatBool(isString))})
	}
	var raw, options []gbnf.Expr
	shapes := v.shapes(node)
	for _, shape := range shapes {
		if words := v.words(shape, tags.Close); words != nil {
			raw = append(raw, closed(words, v.markup(tags.Close)))
		} else if shape.Likely()&schema.String != 0 {
			raw = append(raw, v.stringRest(shape, false, tags.Close))
		}
	}
	if raw != nil {
		options = append(options, gbnf.Seq(opener(true), gbnf.Alt(raw...)))
	}
	if others := v.options(shapes, schema.Any&^schema.String); others != nil {
		options = append(options, gbnf.Seq(opener(false), v.share("value", gbnf.Alt(others...)), v.markup(tags.Close)))
	}
	return gbnf.Alt(options...)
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
}

// members returns the members that are not yet written.
func (v *values) members(shape *schema.Shape, written []string, style memberStyle, maxUnordered int) gbnf.Expr {
	if keys := len(shape.Keys) + len(shape.Required); keys > 2*maxKeys || keys > 0 && !v.affords(keys*bytesPerMember) {
		shape = v.shapes(nil)[0]
	}
	order := order{builder: v.builder, separator: style.separator, states: map[orderState]gbnf.Expr{}}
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
	if node, open := v.undeclared(shape); open {
		key := gbnf.Seq(style.keyQuote, v.keyExcept(slices.Sorted(maps.Keys(taken)), style.keyChars), style.keyQuote)
		order.extra = v.share("member", style.member(key, node))
	}
	n := len(order.members)
	order.free = n <= maxUnordered && v.affords(n<<n*bytesPerMember/2)
	return order.from(orderState{first: len(written) == 0})
}

// undeclared returns the node for keys that the shape does not name, and whether any may come.
// A schema that lists its properties and is silent on others is taken to want no others.
func (v *values) undeclared(shape *schema.Shape) (*schema.Node, bool) {
	switch {
	case shape.Patterned():
		return nil, true
	case shape.Additional == nil:
		return nil, !shape.Listed
	}
	return shape.Additional, !v.forbids(shape.Additional)
}

// keyExcept returns any key but the taken ones, which are sorted.
func (v *values) keyExcept(taken []string, chars gbnf.Set) gbnf.Expr {
	const maxPrefix = 64
	char := gbnf.OneOf(chars)
	if !chars.Has(' ') { // the parser takes a space at the end of a bare key for padding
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
			if others = others.Minus(gbnf.Chars(string(char))); chars.Has(char) && from < maxPrefix {
				options = append(options, gbnf.Seq(gbnf.Text(string(char)), after(words[:n], from+len(string(char)))))
			}
			words = words[n:]
		}
		return v.share("key", gbnf.Alt(append(options, gbnf.Seq(gbnf.OneOf(others), rest))...))
	}
	return after(taken, 0)
}

type member struct {
	expr     gbnf.Expr
	required bool
}

// order writes a rule for each point in a list of members.
type order struct {
	*builder
	members []member
	// extra is an undeclared member, unless it is empty.
	extra     gbnf.Expr
	separator gbnf.Expr
	// free lets the members come in any order.
	free   bool
	states map[orderState]gbnf.Expr
}

type orderState struct {
	// done is a bit for each member that has come if the order is free, and otherwise the number passed.
	done int
	// first is set until any member has come.
	first bool
}

func (o *order) from(at orderState) gbnf.Expr {
	if known, ok := o.states[at]; ok {
		return known
	}
	separator := o.separator
	if at.first {
		separator = gbnf.Expr{}
	}
	var options []gbnf.Expr
	complete := true
	if o.free {
		for i, m := range o.members {
			if at.done&(1<<i) == 0 {
				options = append(options, gbnf.Seq(separator, m.expr, o.from(orderState{done: at.done | 1<<i})))
				complete = complete && !m.required
			}
		}
	} else if complete = at.done == len(o.members); !complete {
		m := o.members[at.done]
		options = append(options, gbnf.Seq(separator, m.expr, o.from(orderState{done: at.done + 1})))
		if !m.required {
			options = append(options, o.from(orderState{done: at.done + 1, first: at.first}))
		}
	}
	if complete {
		options = append(options, gbnf.Expr{})
	}
	body := gbnf.Alt(options...)
	switch {
	case o.extra.IsEmpty() || !o.free && !complete:
	case at.first:
		body = gbnf.Alt(body, gbnf.Seq(o.extra, o.from(orderState{done: at.done})))
	default:
		body = gbnf.Seq(o.repeat(gbnf.Seq(separator, o.extra), 0, gbnf.Unbounded), body)
	}
	o.states[at] = o.share("members", body)
	return o.states[at]
}
