package simplify

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"gasket/internal/codec/jsontree"
)

// inliner writes out references.
type inliner struct {
	root node
	// keepNested leaves alone the references that the format shows by name.
	keepNested bool
	// once writes out each definition only where it is first used.
	once bool
	// written has the name under which each open definition stands, or with once, each that was written.
	written map[node]string
	// budget is the bytes that may still be added. At less than 0, the result is not used.
	budget  int
	anchors map[string]node
}

// inline returns the schema with its references written out. One that leads back to where it stands becomes a note,
// and so does each repeated one if the schema would otherwise grow too much.
func inline(root node, size int, keepNested bool) node {
	const growth, allowance = 4, 16 << 10
	for _, once := range []bool{false, true} {
		in := inliner{root: root, keepNested: keepNested, once: once, written: map[node]string{root: "the arguments"}, budget: growth*size + allowance}
		if result := in.schema(root, "the arguments", false, 0); in.budget >= 0 {
			return result
		}
	}
	return root
}

// schema takes the name of the nearest property, and whether s is a value of its own below the root.
func (in *inliner) schema(s node, name string, nested bool, depth int) node {
	if !s.Is(jsontree.Object) || in.budget < 0 {
		return s
	}
	s = mapItems(s, func(value node) node {
		each := func(nested bool) node {
			if value.Is(jsontree.Array) {
				return mapItems(value, func(part node) node { return in.schema(part, name, nested, depth+2) })
			}
			return in.schema(value, name, nested, depth+1)
		}
		switch value.Key {
		case "properties":
			return mapItems(value, func(property node) node { return in.schema(property, "`"+property.Key+"`", true, depth+2) })
		case "$defs":
			if in.keepNested && depth == 0 {
				return mapItems(value, func(definition node) node { return in.schema(definition, "`"+definition.Key+"`", true, depth+2) })
			}
		case "items", "prefixItems", "additionalProperties":
			return each(true)
		case "anyOf", "oneOf":
			return each(nested)
		case "allOf":
			return each(false)
		}
		return value
	})
	ref := s.Get("$ref")
	if !ref.Is(jsontree.String) || nested && in.keepNested && s.Get("properties") == nil {
		return s
	}
	target := in.resolve(ref.Text)
	if !target.Is(jsontree.Object) {
		return s
	}
	definition := in.definition(target, name, depth)
	if has(s, "anyOf", "oneOf") { // The definition may have alternatives too.
		definition = jsontree.NewObject(list(definition).Named("allOf"))
	}
	return merge(definition, without(s, "$ref"))
}

func (in *inliner) definition(target node, name string, depth int) node {
	if first, written := in.written[target]; written || depth > maxNesting {
		stub := only(target, "type")
		if written {
			stub = describe(stub, "Same schema as in "+first+".")
		}
		in.budget -= size(stub)
		return stub
	}
	in.written[target] = name
	if !in.once {
		defer delete(in.written, target)
	}
	in.budget -= size(target)
	// A chain of references counts as nesting, though it adds none.
	return in.schema(target, name, false, depth+1)
}

// size is about the length of a value as JSON.
func size(value node) int {
	n := len(value.Key) + len(value.Text) + len(`"":,`)
	for _, item := range value.Items {
		n += size(item)
	}
	return n
}

// resolve returns nil unless the reference points into the document.
func (in *inliner) resolve(ref string) node {
	id, fragment, _ := strings.Cut(ref, "#")
	fragment, err := url.PathUnescape(fragment)
	if err != nil {
		return nil
	}
	if fragment != "" && fragment[0] != '/' {
		return in.anchor("#" + fragment)
	}
	target := in.root
	if id != "" {
		target = in.anchor(id)
	}
	for _, step := range strings.Split(fragment, "/")[1:] {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(target.Elements()) {
			target = target.Items[i]
		} else {
			target = target.Get(strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
		}
	}
	return target
}

func (in *inliner) anchor(name string) node {
	if in.anchors == nil {
		in.anchors = map[string]node{}
		in.findAnchors(in.root)
	}
	return in.anchors[name]
}

func (in *inliner) findAnchors(value node) {
	for keyword, prefix := range map[string]string{"$id": "", "$anchor": "#"} {
		if name := value.Get(keyword); name.Is(jsontree.String) {
			key := prefix + strings.TrimSuffix(name.Text, "#")
			in.anchors[key] = cmp.Or(in.anchors[key], value)
		}
	}
	for _, item := range value.Items {
		in.findAnchors(item)
	}
}
