package grammar

import (
	"slices"
	"strconv"
	"strings"

	"gasket/internal/format/grammar/gbnf"
	"gasket/internal/format/schema"
)

// taggedStyle is how the members of an object are written as tags.
func (v *values) taggedStyle() memberStyle {
	tags := &v.dialect.Calls.Parameter
	return memberStyle{key: gbnf.Text, keyChars: keyChars, separator: v.markup(tags.Between), member: func(key gbnf.Expr, node *schema.Node) gbnf.Expr {
		return v.element(tags.Open, tags.Close, key, node)
	}}
}

// element returns one value between its tags. A string is raw text, and every other value JSON or further tags.
// No grammar can repeat a key that it does not know, so the closer of an undeclared one may have any.
func (v *values) element(open, end string, key gbnf.Expr, node *schema.Node) gbnf.Expr {
	tags := &v.dialect.Calls.Parameter
	closer, afterKey, hasKey := strings.Cut(end, "{key}")
	var rest gbnf.Expr
	if hasKey {
		rest = gbnf.Seq(key, v.markup(afterKey))
	}
	opener := func(typeName string) gbnf.Expr {
		return v.fill(open, map[string]gbnf.Expr{
			"{key}": key, "{string}": gbnf.Text(strconv.FormatBool(typeName == "string")), "{type}": gbnf.Text(tags.TypeWord(typeName)),
		})
	}
	var raw, options []gbnf.Expr
	shapes := v.shapes(node)
	for _, shape := range shapes {
		if tags.Quoted {
			raw = append(raw, closedAll(v.options([]*schema.Shape{shape}, schema.String), v.markup(closer))...)
		} else if words := v.words(shape, closer); words != nil {
			raw = append(raw, closed(words, v.markup(closer)))
		} else if shape.Likely()&schema.String != 0 {
			raw = append(raw, v.stringRest(shape, false, closer))
		}
	}
	if raw != nil {
		options = append(options, gbnf.Seq(opener("string"), gbnf.Alt(raw...), rest))
	}
	groups := []schema.Types{schema.Any &^ schema.String}
	if tags.Nested() || strings.Contains(open, "{type}") {
		groups = []schema.Types{schema.Integer | schema.Number, schema.Boolean, schema.Null, schema.Array, schema.Object}
	}
	for _, types := range groups {
		names, others := types.Names(), v.typed(node, types)
		if name := names[len(names)-1]; others != nil {
			if name == "number" && v.schema.TypesOf(node)&schema.Number == 0 {
				name = "integer"
			}
			options = append(options, gbnf.Seq(opener(name), v.share("value", gbnf.Alt(others...)), v.markup(closer), rest))
		}
	}
	return gbnf.Alt(options...)
}

func closedAll(options []gbnf.Expr, closer gbnf.Expr) []gbnf.Expr {
	for i := range options {
		options[i] = gbnf.Seq(options[i], closer)
	}
	return options
}

type container struct {
	node *schema.Node
	kind schema.Types
}

// typed returns the node's values of these types. Nested tags get their rule before its body, which may refer to it.
func (v *values) typed(node *schema.Node, types schema.Types) []gbnf.Expr {
	if !v.dialect.Calls.Parameter.Nested() || types&(schema.Array|schema.Object) == 0 {
		return v.options(v.shapes(node), types)
	}
	has := func(shape *schema.Shape) bool { return shape.Likely()&types != 0 }
	if !slices.ContainsFunc(v.shapes(node), has) {
		return nil
	}
	if v.depth >= maxNesting || !v.affords(0) {
		node = nil
	}
	key := container{node, types}
	if _, ok := v.containers[key]; !ok {
		name, tags := v.newName("tags"), &v.dialect.Calls.Parameter
		v.containers[key] = gbnf.Ref(name)
		v.depth++
		var options []gbnf.Expr
		for _, shape := range v.shapes(node) {
			if constants := v.constants(shape, shape.Likely()&types); constants != nil { // JSON is read there too.
				options = append(options, constants...)
			} else if has(shape) && types == schema.Object {
				options = append(options, v.members(shape, nil, v.taggedStyle(), v.maxUnordered))
			} else if has(shape) {
				options = append(options, v.items(shape, v.markup(tags.Between), func(item *schema.Node) gbnf.Expr {
					return v.share("item", v.element(tags.ItemOpen, tags.ItemClose, gbnf.Text("item"), item))
				}))
			}
		}
		v.depth--
		v.define(name, gbnf.Alt(options...))
	}
	return []gbnf.Expr{v.containers[key]}
}
