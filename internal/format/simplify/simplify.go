// Package simplify rewrites a tool's JSON Schema for a prompt format that shows only some keywords.
// The result is for the model to read. Grammars and validation use the client's own schema.
package simplify

import (
	"slices"

	"gasket/internal/codec/jsontree"
)

// Form says what a format shows, beyond the types, descriptions, properties and items that all do.
type Form struct {
	// union is the keyword whose alternatives are shown, if any. rootUnion is set if it is shown at the root too.
	union     string
	rootUnion bool
	// nullable is set if null is allowed by that keyword, and not by an alternative.
	nullable bool
	// refs is set if definitions are shown by name.
	refs bool
	// anyEnum is set if an enum is shown whatever its type, and literalTypes if its values can stand as a list of types.
	anyEnum, literalTypes bool
	// maps is set if additionalProperties is shown, and wholeItems if every keyword of an array's items is.
	maps, wholeItems bool
}

// The forms of OpenAI's renderer for gpt-oss, of Moonshot AI's TypeScript, and of templates such as Gemma's.
var (
	Harmony    = &Form{union: "oneOf", rootUnion: true, nullable: true, literalTypes: true}
	TypeScript = &Form{union: "anyOf", refs: true, anyEnum: true, maps: true}
	Template   = &Form{nullable: true, maps: true, wholeItems: true}
)

// maxNesting bounds the levels of JSON that are read. Writing out references may add as many again.
const maxNesting = 100

// Schema returns raw with what the form would hide put into keywords that it shows. It returns raw itself
// if there is nothing to change, if raw is no schema, or if the form is nil.
func (f *Form) Schema(raw []byte) []byte {
	if f == nil {
		return raw
	}
	root, _ := jsontree.ParseDepth(string(raw), maxNesting) // The renderer reports a bad schema.
	if simple := f.rewrite(inline(root, len(raw), f.refs), atRoot); simple != root {
		return jsontree.Serde.Append(nil, simple)
	}
	return raw
}

// place is where a schema stands.
type place uint8

const (
	atRoot place = iota
	inObject
	inArray
)

// rewrite returns s itself if the form shows it whole.
func (f *Form) rewrite(s node, at place) node {
	if !s.Is(jsontree.Object) || f.refs && at != atRoot && s.Get("$ref") != nil {
		return s
	}
	if at == inArray && f.wholeItems {
		return f.rewriteProperties(wellFormed(s))
	}
	s = splitTypes(flatten(s))
	if keyword, alternatives := unionOf(s); keyword != "" {
		return f.rewriteUnion(without(s, "anyOf", "oneOf"), s, alternatives, at)
	}
	s = f.rewriteEnum(typed(s))
	s = f.rewriteProperties(s)
	s = replace(s, "items", func(items node) node { return f.rewrite(items, inArray) })
	hidden := []string{"prefixItems"}
	if s.Get("items").Is(jsontree.Array) {
		hidden = append(hidden, "items")
	}
	if others := s.Get("additionalProperties"); f.maps {
		s = replace(s, "additionalProperties", f.rewriteMember)
	} else if hasShape(others) {
		hidden = append(hidden, "additionalProperties")
		if f.literalTypes && at == inObject && s.Get("properties") == nil {
			s = with(s, "type", list(text("object"))) // Harmony would write empty braces, and the description twice.
		}
	}
	return noting(s, only(s, hidden...))
}

func (f *Form) rewriteMember(s node) node { return f.rewrite(s, inObject) }

func (f *Form) rewriteProperties(s node) node {
	members := func(all node) node { return mapItems(all, f.rewriteMember) }
	if f.refs {
		s = replace(s, "$defs", members)
	}
	return replace(s, "properties", members)
}

// wellFormed drops keywords that a template would fail on, such as draft 3's "required": true.
func wellFormed(s node) node {
	for _, member := range s.Items {
		if kinds, known := keywordKinds[member.Key]; known && !member.Is(kinds) {
			return wellFormed(without(s, member.Key))
		}
	}
	return s
}

var keywordKinds = map[string]jsontree.Kind{
	"required": jsontree.Array, "properties": jsontree.Object, "enum": jsontree.Array, "type": jsontree.String | jsontree.Array,
}

// typed adds the type that other keywords imply, since formats choose by the type what else to show.
func typed(s node) node {
	if s.Get("type") != nil {
		return s
	}
	switch values := s.Get("enum").Elements(); {
	case s.Get("properties") != nil:
		return with(s, "type", text("object"))
	case s.Get("items") != nil:
		return with(s, "type", text("array"))
	case len(values) > 0:
		return with(s, "type", typeList(collect(values, func(value node) string { return typeNames[value.Kind] })))
	}
	return s
}

var typeNames = map[jsontree.Kind]string{
	jsontree.String: "string", jsontree.Number: "number", jsontree.Boolean: "boolean",
	jsontree.Null: "null", jsontree.Array: "array", jsontree.Object: "object",
}

// rewriteEnum serves the formats that show an enum only for the type string.
func (f *Form) rewriteEnum(s node) node {
	values, types := s.Get("enum").Elements(), typesOf(s)
	switch {
	case f.literalTypes && slices.Equal(types, []string{"null"}): // Harmony knows this type only in a list.
		return with(s, "type", list(text("null")))
	case len(values) == 0 || f.anyEnum || s.Get("type").Is(jsontree.String) && types[0] == "string":
		return s
	case slices.Equal(slices.DeleteFunc(slices.Clone(types), isNull), []string{"string"}):
		return with(nullable(s, slices.ContainsFunc(types, isNull)), "type", text("string"))
	case f.literalTypes:
		return with(s, "type", list(collect(values, func(value node) node { return text(jsontree.Serde.Text(value)) })...))
	}
	return noting(s, only(s, "enum"))
}

// noting puts keywords that have no other place into the description, as JSON.
func noting(s, keywords node) node {
	if len(keywords.Items) == 0 {
		return s
	}
	return describe(s, "Schema: "+jsontree.Serde.Text(keywords))
}
