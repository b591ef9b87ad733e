package grammar

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/codec/jsontree"
	"gasket/internal/format/grammar/gbnf"
	"gasket/internal/format/schema"
	"gasket/internal/format/spec"
)

const (
	// maxNesting bounds how deeply a schema is followed. Recursion through $ref does not count.
	maxNesting = 32
	// maxPrefix is the most prefixItems that are followed.
	maxPrefix = 500
	// maxIndent bounds the whitespace in JSON, so that a model cannot loop on it.
	maxIndent = 32
)

// syntax is a way to write values.
type syntax struct {
	// quote and quoteClose stand around raw strings, where keys are bare and there is no whitespace. It is empty for JSON.
	quote, quoteClose string
	// python is set for True, False and None.
	python bool
}

// word spells a number, or one of JSON's literals.
func (s syntax) word(text string) gbnf.Expr {
	if s.python {
		text = cmp.Or(spec.PythonLiterals[text], text)
	}
	return gbnf.Text(text)
}

// values writes the values of one schema.
type values struct {
	*builder
	syntax
	schema *schema.Schema
	// maxUnordered is the most keys of a nested object that may come in any order.
	maxUnordered int

	nodes map[*schema.Node]gbnf.Expr
	// open has the nodes that are being written, with a name once they turn out to be recursive.
	open map[*schema.Node]string
	// containers has the rules for nested tags, of which depth are being written.
	containers map[container]gbnf.Expr
	depth      int
}

// read returns nil, which allows anything, once the budget is spent.
func (b *builder) read(raw jsontext.Value, isStrict bool) *schema.Schema {
	limits := b.rest.Limits.Schema
	if limits.Work = b.work; !b.affords(0) {
		return nil
	}
	return schema.OfTool(raw, isStrict, limits)
}

func (b *builder) values(s *schema.Schema, syntax syntax, maxUnordered int) *values {
	return &values{
		builder: b, schema: s, syntax: syntax, maxUnordered: maxUnordered,
		nodes: map[*schema.Node]gbnf.Expr{}, open: map[*schema.Node]string{}, containers: map[container]gbnf.Expr{},
	}
}

func (v *values) space() gbnf.Expr {
	if v.quote != "" {
		return gbnf.Expr{}
	}
	indent := gbnf.Seq(gbnf.Text("\n"), gbnf.Repeat(gbnf.OneOf(gbnf.Chars(" \t")), 0, maxIndent))
	return v.share("space", gbnf.Alt(gbnf.Expr{}, gbnf.Text(" "), indent))
}

func (v *values) comma() gbnf.Expr { return gbnf.Seq(gbnf.Text(","), v.space()) }

// shapes returns a node's shapes, and any shape if it has none.
func (v *values) shapes(node *schema.Node) []*schema.Shape {
	if shapes := v.schema.Shapes(node); len(shapes) > 0 {
		return shapes
	}
	return v.schema.Shapes(nil)
}

func (v *values) forbids(node *schema.Node) bool { return len(v.schema.Shapes(node)) == 0 }

func (v *values) value(node *schema.Node) gbnf.Expr {
	if known, ok := v.nodes[node]; ok {
		return known
	}
	if name, ok := v.open[node]; ok {
		if name == "" {
			v.open[node] = v.newName("value")
		}
		return gbnf.Ref(v.open[node])
	}
	if node == nil || len(v.open) >= maxNesting || !v.affords(0) {
		return v.anyValue()
	}
	v.open[node] = ""
	body := gbnf.Alt(v.options(v.shapes(node), schema.Any)...)
	if name := v.open[node]; name != "" {
		v.nodes[node] = v.define(name, body)
	} else {
		v.nodes[node] = v.share("value", body)
	}
	delete(v.open, node)
	return v.nodes[node]
}

func (v *values) anyValue() gbnf.Expr {
	if _, ok := v.anyValues[v.syntax]; !ok {
		name := v.newName("any")
		v.anyValues[v.syntax] = gbnf.Ref(name)
		v.define(name, gbnf.Alt(v.options(v.shapes(nil), schema.Any)...))
	}
	return v.anyValues[v.syntax]
}

// options returns the values of the shapes that have one of the wanted types.
func (v *values) options(shapes []*schema.Shape, wanted schema.Types) []gbnf.Expr {
	var options []gbnf.Expr
	for _, shape := range shapes {
		types := shape.Likely() & wanted
		if constants := v.constants(shape, types); constants != nil {
			options = append(options, constants...)
			continue
		}
		if types&schema.String != 0 {
			options = append(options, v.quoted(shape))
		}
		if types&(schema.Integer|schema.Number) != 0 {
			options = append(options, v.number(shape, types&schema.Number != 0))
		}
		if types&schema.Boolean != 0 {
			options = append(options, v.word("true"), v.word("false"))
		}
		if types&schema.Null != 0 {
			options = append(options, v.word("null"))
		}
		if types&schema.Array != 0 {
			options = append(options, v.array(shape))
		}
		if types&schema.Object != 0 {
			options = append(options, v.object(shape, nil, v.maxUnordered))
		}
	}
	return options
}

func (v *values) number(shape *schema.Shape, fractions bool) gbnf.Expr {
	numbers := number(shape.Min, shape.Max, fractions)
	if shape.Step != nil {
		numbers = v.multiples(numbers, shape.Step)
	}
	return v.share("number", numbers)
}

func (v *values) quoted(shape *schema.Shape) gbnf.Expr {
	if v.quote != "" {
		return gbnf.Seq(v.markup(v.quote), v.stringRest(shape, false, v.quoteClose))
	}
	return gbnf.Seq(gbnf.Text(`"`), v.stringRest(shape, true, `"`))
}

// constants returns the shape's enum, or nothing if it has none that can be written.
func (v *values) constants(shape *schema.Shape, types schema.Types) []gbnf.Expr {
	var options []gbnf.Expr
	if words := v.words(shape, v.quoteClose); types&schema.String != 0 && words != nil {
		if v.quote != "" {
			options = append(options, gbnf.Seq(v.markup(v.quote), closed(words, v.markup(v.quoteClose))))
		} else {
			for i, word := range words {
				words[i] = jsonString(word)
			}
			options = append(options, anyWord(words))
		}
	}
	for _, constant := range shape.Enum {
		if constant.Type&types&^schema.String != 0 {
			options = append(options, v.constant(constant.Value))
		}
	}
	if options == nil || !v.affords(len(gbnf.Alt(options...).String())) {
		return nil
	}
	return options
}

// words returns the strings of the shape's enum that can be written before the closer, if there is one.
func (v *values) words(shape *schema.Shape, closer string) []string {
	var words []string
	size := 0
	for _, constant := range shape.Enum {
		unwritable := closer != "" && (strings.Contains(constant.Text, strings.TrimSpace(closer)) || strings.Contains(constant.Text, "\x00"))
		if constant.Type == schema.String && !unwritable {
			words, size = append(words, constant.Text), size+len(constant.Text)+len(closer)
		}
	}
	if !v.affords(size) {
		return nil
	}
	return words
}

// closed gives each word a closer of its own, for the reason that text.closer gives.
func closed(words []string, closer gbnf.Expr) gbnf.Expr {
	branches := make([]branch, len(words))
	for i, word := range words {
		branches[i] = branch{word, closer}
	}
	return oneOf(branches)
}

func (v *values) constant(value *jsontree.Value) gbnf.Expr {
	switch {
	case value.Is(jsontree.String) && v.quote != "":
		return gbnf.Seq(v.markup(v.quote), gbnf.Text(value.Text), v.markup(v.quoteClose))
	case value.Is(jsontree.String):
		return gbnf.Text(jsonString(value.Text))
	case !value.Is(jsontree.Array | jsontree.Object):
		return v.word(value.Text)
	}
	var parts []gbnf.Expr
	for i, item := range value.Items {
		if i > 0 {
			parts = append(parts, v.comma())
		}
		if value.Is(jsontree.Object) {
			parts = append(parts, v.label(v.key(item.Key)))
		}
		parts = append(parts, v.share("constant", v.constant(item)))
	}
	if value.Is(jsontree.Array) {
		return v.enclosed("[", gbnf.Seq(parts...), "]")
	}
	return v.enclosed("{", gbnf.Seq(parts...), "}")
}

func (v *values) enclosed(opener string, inside gbnf.Expr, closer string) gbnf.Expr {
	return gbnf.Seq(gbnf.Text(opener), v.space(), inside, v.space(), gbnf.Text(closer))
}

func jsonString(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // Invalid UTF-8 is replaced.
	return string(quoted)
}

func (v *values) array(shape *schema.Shape) gbnf.Expr {
	return v.enclosed("[", v.items(shape, v.comma(), v.value), "]")
}

func (v *values) items(shape *schema.Shape, separator gbnf.Expr, item func(*schema.Node) gbnf.Expr) gbnf.Expr {
	least, most := shape.Count.Min, shape.Count.Max
	fixed := min(max(len(shape.Prefix), 1), maxPrefix)
	if i := slices.IndexFunc(append(slices.Clone(shape.Prefix), shape.Items), v.forbids); i >= 0 {
		most = min(most, i)
	}
	most = max(most, least)
	var elements gbnf.Expr
	if most > fixed {
		elements = v.count(gbnf.Seq(separator, item(shape.Item(fixed))), max(least-fixed, 0), most-fixed)
	}
	for i := min(fixed, most) - 1; i >= 0; i-- {
		if elements = gbnf.Seq(item(shape.Item(i)), elements); i > 0 {
			elements = gbnf.Seq(separator, elements)
		}
		if i >= least {
			elements = v.repeat(elements, 0, 1)
		}
	}
	return elements
}
