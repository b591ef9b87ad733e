package prompt

import (
	"bytes"
	"strings"

	"gasket/chat"
)

// harmonyNamespace declares tools in Harmony's imitation of TypeScript. Its oddities, such as a description that
// stands twice or a brace at the wrong depth, are what gpt-oss was trained on.
func harmonyNamespace(tools []chat.Tool) string {
	var w harmonyTypes
	w.write("namespace functions {\n\n")
	for _, tool := range tools {
		w.write(harmonyComment(tool.Description), "type ", tool.Name, " = (")
		if schema := parseJSONNode(string(tool.Parameters)); schema.exists() && schema.kind != 'n' {
			w.write("_: ")
			w.schema(schema, "")
		}
		w.write(") => any;\n\n")
	}
	w.write("} // namespace functions")
	return w.String()
}

// harmonyComment makes a comment of each line of text.
func harmonyComment(text string) string {
	var comment harmonyTypes
	for line := range strings.Lines(text) {
		if body, ended := strings.CutSuffix(line, "\n"); ended {
			line = strings.TrimSuffix(body, "\r")
		}
		comment.write("// ", line, "\n")
	}
	return comment.String()
}

type harmonyTypes struct{ bytes.Buffer }

func (w *harmonyTypes) write(pieces ...string) {
	for _, piece := range pieces {
		w.WriteString(piece)
	}
}

func (w *harmonyTypes) comment(indent string, text jsonNode) {
	if text.isString() {
		w.write(indent, "// ", text.text, "\n")
	}
}

func (w *harmonyTypes) schema(schema jsonNode, indent string) {
	if variants := schema.get("oneOf"); variants.kind == '[' {
		for _, variant := range variants.items {
			w.write("\n")
			// Only here does the default of an enum keep its JSON quotes.
			w.variant(variant, indent, variant.get("description"), harmonyDefault(variant, oldSerdeJSON.text))
		}
		return
	}
	kind := schema.get("type")
	if names := kind.texts(); len(names) > 0 {
		for i, name := range names {
			if name == "integer" {
				names[i] = "number"
			}
		}
		w.write(strings.Join(names, " | "))
		return
	}
	switch items, choices := schema.get("items"), schema.get("enum").texts(); {
	case kind.text == "object":
		w.object(schema, indent)
	case kind.text == "string" && len(choices) > 0:
		w.write(`"`, strings.Join(choices, `" | "`), `"`)
	case kind.text == "string", kind.text == "number", kind.text == "boolean":
		w.write(kind.text)
	case kind.text == "integer":
		w.write("number")
	case kind.text == "array" && items.exists():
		w.schema(items, indent)
		w.write("[]")
	case kind.text == "array":
		w.write("Array<any>")
	default:
		w.write("any")
	}
}

// nullable writes a schema, and adds null if it allows that and the word occurs nowhere in what was written.
func (w *harmonyTypes) nullable(schema jsonNode, indent string) {
	start := w.Len()
	w.schema(schema, indent)
	if schema.get("nullable").kind == 't' && !bytes.Contains(w.Bytes()[start:], []byte("null")) {
		w.write(" | null")
	}
}

func (w *harmonyTypes) object(schema jsonNode, indent string) {
	w.comment(indent, schema.get("description"))
	w.write("{\n")
	required := map[string]bool{}
	for _, name := range schema.get("required").texts() {
		required[name] = true
	}
	if properties := schema.get("properties"); properties.kind == '{' {
		for _, property := range properties.items {
			label := property.key + "?:"
			if required[property.key] {
				label = property.key + ":"
			}
			w.property(property, label, indent)
		}
	}
	w.write(indent, "}")
}

func (w *harmonyTypes) property(schema jsonNode, label, indent string) {
	if title := schema.get("title"); title.isString() {
		w.write(indent, "// ", title.text, "\n", indent, "//\n")
	}
	variants := schema.get("oneOf")
	if !variants.exists() {
		w.comment(indent, schema.get("description"))
	}
	if examples := schema.get("examples"); len(examples.elements()) > 0 {
		w.write(indent, "// Examples:\n")
		for _, example := range examples.texts() {
			w.write(indent, `// - "`, example, "\"\n")
		}
	}
	if variants.kind == '[' {
		w.union(schema, variants.items, label, indent)
		return
	}
	w.write(indent, label, " ")
	w.nullable(schema, indent+"    ")
	w.write(",")
	if note := harmonyDefault(schema, harmonyBare); note != "" && !variants.exists() {
		w.write(" // ", note)
	}
	w.write("\n")
}

// union writes a property that is one of several schemas.
func (w *harmonyTypes) union(schema jsonNode, variants []jsonNode, label, indent string) {
	description := schema.get("description")
	repeats := func(variant jsonNode) bool {
		own := variant.get("description")
		return description.isString() && own.isString() && own.text == description.text
	}
	if len(variants) == 0 || !repeats(variants[0]) {
		w.comment(indent, description)
	}
	if note := harmonyDefault(schema, harmonyBare); note != "" {
		w.write(indent, "// ", note, "\n")
	}
	w.write(indent, label, "\n")
	for i, variant := range variants {
		own := variant.get("description")
		if repeats(variant) || i == 0 && description.isString() {
			own = jsonNode{}
		}
		w.variant(variant, indent, own, harmonyDefault(variant, harmonyBare))
		w.write("\n")
	}
	w.write(indent, ",\n")
}

func (w *harmonyTypes) variant(schema jsonNode, indent string, description jsonNode, defaultNote string) {
	w.write(indent, " | ")
	w.nullable(schema, indent+"   ")
	separator := " // "
	if description.isString() {
		w.write(separator, description.text)
		separator = " "
	}
	if defaultNote != "" {
		w.write(separator, defaultNote)
	}
}

// harmonyDefault words the default of a schema, if it has one. spellChoice spells a string of an enum.
func harmonyDefault(schema jsonNode, spellChoice func(jsonNode) string) string {
	switch value := schema.get("default"); {
	case !value.exists():
		return ""
	case !value.isString():
		return "default: " + oldSerdeJSON.text(value)
	case len(schema.get("enum").elements()) > 0:
		return "default: " + spellChoice(value)
	default:
		return `default: "` + value.text + `"`
	}
}

func harmonyBare(value jsonNode) string { return value.text }
