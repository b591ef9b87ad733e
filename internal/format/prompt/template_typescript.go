package prompt

import (
	"cmp"
	"slices"
	"strings"

	"gasket/internal/format/jinja"
)

// typeScriptTools declares tools in Moonshot AI's format for Kimi K2.5. It returns "" if a schema
// has a form that the format lacks, and the template then writes JSON, as it does for the vendor.
func typeScriptTools(functions []*jinja.Dict) string {
	var out strings.Builder
	out.WriteString("# Tools\n\n## functions\nnamespace functions {\n")
	for _, function := range functions {
		var ts typeScript
		if out.WriteString(ts.function(function)); ts.failed {
			return ""
		}
	}
	out.WriteString("}\n")
	return out.String()
}

// typeScript writes one function.
type typeScript struct {
	definitions       jinja.Dict
	recursive, failed bool
}

const typeScriptIndent = "  "

func (ts *typeScript) function(function *jinja.Dict) string {
	var out strings.Builder
	root, _ := function.Get("parameters").(*jinja.Dict)
	argument := ts.object(root, "")
	if ts.recursive {
		argument = "parameters"
		out.WriteString("interface parameters " + typeScriptBraces(ts.fields(root, typeScriptIndent, false), "") + "\n")
	}
	for name, definition := range ts.definitions.All() {
		schema, _ := definition.(*jinja.Dict)
		body, _ := ts.typeOf(definition, "")
		out.WriteString(ts.comment(schema, "") + "interface " + jinja.Str(name) + " " + body + "\n")
	}
	out.WriteString(ts.comment(function, "") + "type " + jinja.Str(function.Get("name")) + " = (_: " + argument + ") => any;\n")
	return out.String()
}

// comment writes the description, and the constraints that are present.
func (ts *typeScript) comment(schema *jinja.Dict, indent string, constraints ...string) string {
	var out strings.Builder
	if description := schema.Get("description"); jinja.Truth(description) {
		for line := range strings.SplitSeq(ts.text(description), "\n") {
			if line != "" {
				out.WriteString(indent + "// " + line)
			}
			out.WriteByte('\n')
		}
	}
	var present []string
	for _, name := range constraints {
		if value := schema.Get(name); value != nil {
			present = append(present, name+": "+jinja.Str(value))
		}
	}
	if len(present) > 0 {
		out.WriteString(indent + "// " + strings.Join(present, ", ") + "\n")
	}
	return out.String()
}

func (ts *typeScript) text(v jinja.Value) string {
	s, ok := jinja.AsString(v)
	ts.failed = ts.failed || !ok
	return s
}

func (ts *typeScript) list(v jinja.Value) []jinja.Value {
	if list, ok := v.(*jinja.List); ok {
		return list.Items
	}
	ts.failed = ts.failed || v != nil
	return nil
}

func (ts *typeScript) union(members jinja.Value, spell func(jinja.Value) string) string {
	var spelled []string
	for _, member := range ts.list(members) {
		spelled = append(spelled, spell(member))
	}
	return strings.Join(spelled, " | ")
}

var (
	typeScriptNames = map[string]string{"integer": "number", "object": "{}", "array": "Array<any>"}
	// typeScriptConstraints are in the order in which they are written.
	typeScriptConstraints = map[string][]string{
		"string": {"maxLength", "minLength", "pattern"}, "array": {"maxItems", "minItems"},
		"number": {"maximum", "minimum"}, "integer": {"maximum", "minimum"},
	}
)

func (ts *typeScript) name(kind jinja.Value) string {
	name := ts.text(kind)
	return cmp.Or(typeScriptNames[name], name)
}

// typeOf returns the type and the comment that goes above it.
func (ts *typeScript) typeOf(v jinja.Value, indent string) (spelling, comment string) {
	schema, isObject := v.(*jinja.Dict)
	kind, _ := jinja.AsString(schema.Get("type"))
	switch _, several := schema.Get("type").(*jinja.List); {
	case v == jinja.Bool(false):
		spelling = "null"
	case v == jinja.Bool(true) || isObject && schema.Len() == 0:
		spelling = "any"
	case schema.Get("$ref") != nil:
		spelling = ts.reference(ts.text(schema.Get("$ref")))
	case schema.Get("anyOf") != nil:
		spelling = ts.union(schema.Get("anyOf"), func(member jinja.Value) string {
			spelling, _ := ts.typeOf(member, indent)
			return spelling
		})
	case schema.Get("enum") != nil:
		spelling = ts.union(schema.Get("enum"), func(member jinja.Value) string {
			if s, ok := jinja.AsString(member); ok {
				return `"` + s + `"`
			}
			return jinja.Str(member)
		})
	case several:
		spelling = ts.union(schema.Get("type"), ts.name)
	case kind == "object":
		spelling = ts.object(schema, indent)
	case kind == "array":
		return ts.array(schema.Get("items"), indent), ts.comment(schema, indent, typeScriptConstraints[kind]...)
	default:
		return ts.name(schema.Get("type")), ts.comment(schema, indent, typeScriptConstraints[kind]...)
	}
	return spelling, ts.comment(schema, indent)
}

func (ts *typeScript) reference(path string) string {
	if path == "#" {
		ts.recursive = true
		return "parameters"
	}
	name := path[strings.LastIndexByte(path, '/')+1:]
	ts.failed = ts.failed || !strings.HasPrefix(path, "#/$defs/") || ts.definitions.Get(name) == nil
	return name
}

func (ts *typeScript) array(items jinja.Value, indent string) string {
	if !jinja.Truth(items) {
		return "Array<any>"
	}
	// An item with a comment gets lines of its own. Trying both depths would double the work at each level.
	schema, _ := items.(*jinja.Dict)
	kind, _ := jinja.AsString(schema.Get("type"))
	if schema.Get("$ref") != nil || schema.Get("anyOf") != nil || schema.Get("enum") != nil {
		kind = ""
	}
	if ts.comment(schema, "", typeScriptConstraints[kind]...) == "" {
		item, _ := ts.typeOf(items, indent)
		return "Array<" + item + ">"
	}
	item, comment := ts.typeOf(items, indent+typeScriptIndent)
	return "Array<\n" + comment + indent + typeScriptIndent + item + "\n" + indent + ">"
}

func (ts *typeScript) object(schema *jinja.Dict, indent string) string {
	definitions, _ := schema.Get("$defs").(*jinja.Dict)
	for name, definition := range definitions.All() {
		ts.definitions.Set(name, definition)
	}
	inner := indent + typeScriptIndent
	fields := ts.fields(schema, inner, true)
	if others := schema.Get("additionalProperties"); others == jinja.Bool(false) {
		fields = append(fields, inner+"[k: string]: never")
	} else if others != nil && others != jinja.None {
		spelling, _ := ts.typeOf(others, inner)
		fields = append(fields, inner+"[k: string]: "+spelling)
	}
	return typeScriptBraces(fields, indent)
}

func typeScriptBraces(fields []string, indent string) string {
	if len(fields) == 0 {
		return "{}"
	}
	return "{\n" + strings.Join(fields, ",\n") + "\n" + indent + "}"
}

// fields writes the properties. Sorted, the required ones come first, and each group goes by name.
func (ts *typeScript) fields(schema *jinja.Dict, indent string, sorted bool) []string {
	required := map[string]bool{}
	for _, name := range ts.list(schema.Get("required")) {
		required[jinja.Str(name)] = true
	}
	type field struct{ name, mark, text string }
	var fields []field
	properties, _ := schema.Get("properties").(*jinja.Dict)
	for key, property := range properties.All() {
		f := field{name: ts.text(key)}
		if !required[f.name] {
			f.mark = "?"
		}
		spelling, comment := ts.typeOf(property, indent)
		f.text = comment + typeScriptDefault(property, indent) + indent + f.name + f.mark + ": " + spelling
		fields = append(fields, f)
	}
	if sorted {
		slices.SortFunc(fields, func(a, b field) int { return cmp.Or(cmp.Compare(a.mark, b.mark), cmp.Compare(a.name, b.name)) })
	}
	texts := make([]string, len(fields))
	for i, f := range fields {
		texts[i] = f.text
	}
	return texts
}

func typeScriptDefault(property jinja.Value, indent string) string {
	schema, _ := property.(*jinja.Dict)
	value := schema.Get("default")
	if value == nil || value == jinja.None {
		return ""
	}
	spell := jinja.JSON
	if _, ok := value.(jinja.Bool); ok {
		spell = jinja.Str
	}
	return indent + "// Default: " + spell(value) + "\n"
}
