package mend

import (
	"gasket/internal/format/lenient"
	"gasket/internal/format/reader"
	"gasket/internal/format/schema"
)

// slot is a place in a tool's arguments, with the nodes of the schema that may describe it.
type slot struct {
	schema *schema.Schema
	nodes  []*schema.Node
}

// maxNodes keeps a schema of nested unions from multiplying.
const maxNodes = 64

func slotOf(tool *reader.Tool, key string) slot {
	if tool == nil {
		return slot{}
	}
	return slot{tool.Schema, []*schema.Node{tool.Schema.Root()}}.child(schema.Object, key, 0)
}

// child returns the slot of an object's member or of an array's item.
func (s slot) child(kind schema.Types, key string, i int) slot {
	var declared, others []*schema.Node
	for _, node := range s.nodes {
		for _, shape := range s.schema.Shapes(node) {
			switch {
			case shape.Likely()&kind == 0:
			case kind == schema.Array:
				declared = append(declared, shape.Item(i))
			case shape.Declares(key):
				declared = append(declared, shape.Property(key))
			default:
				others = append(others, shape.Property(key))
			}
		}
	}
	if declared == nil {
		declared = others
	}
	return slot{s.schema, declared[:min(len(declared), maxNodes)]}
}

// types returns 0 if the schema does not say.
func (s slot) types() (types schema.Types) {
	for _, node := range s.nodes {
		types |= s.schema.TypesOf(node)
	}
	if types == schema.Any {
		return 0
	}
	return types
}

// appendNested spells a value of nested tags as JSON. The schema decides at each depth.
func appendNested(dst []byte, s slot, a *reader.Argument) (_ []byte, mended bool) {
	types := s.types()
	if a.Children == nil {
		value, mended := typed(a, types, func([]byte) bool { return true })
		return append(dst, value...), mended
	}
	// A lone <item> is a member where only an object may stand.
	kind, brackets := schema.Object, "{}"
	isMember := len(a.Children) == 1 && a.Children[0].Key != "" && (a.Form == reader.Members || types&(schema.Array|schema.Object) == schema.Object)
	if a.IsArray() && !isMember {
		kind, brackets = schema.Array, "[]"
	}
	dst = append(dst, brackets[0])
	for i := range a.Children {
		child := &a.Children[i]
		if i > 0 {
			dst = append(dst, ", "...)
		}
		if kind == schema.Object {
			dst = append(lenient.AppendString(dst, []byte(child.Key)), ": "...)
		}
		var isLoose bool
		dst, isLoose = appendNested(dst, s.child(kind, child.Key, i), child)
		mended = mended || isLoose
	}
	return append(dst, brackets[1]), mended
}
