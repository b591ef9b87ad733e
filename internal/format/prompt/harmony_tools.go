package prompt

import (
	"bytes"
	"cmp"
	"strings"

	"gasket/chat"
	"gasket/internal/codec/jsontree"
	"gasket/internal/format/simplify"
)

// harmonyNamespace declares tools in Harmony's imitation of TypeScript. Its oddities, such as a description that
// stands twice or a brace at the wrong depth, are what gpt-oss was trained on.
func harmonyNamespace(tools []chat.Tool) string {
	var w harmonyTypes
	w.write("namespace functions {\n\n")
	for _, tool := range tools {
		w.write(harmonyComment(tool.Description), "type ", tool.Name, " = (")
		if schema := jsontree.Parse(string(simplify.Harmony.Schema(tool.Parameters))); schema.Is(^jsontree.Null) {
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

func (w *harmonyTypes) comment(indent string, text *jsontree.Value) {
	if text.Is(jsontree.String) {
		w.write(indent, "// ", text.Text, "\n")
	}
}

func (w *harmonyTypes) schema(schema *jsontree.Value, indent string) {
	if variants := schema.Get("oneOf"); variants.Is(jsontree.Array) {
		for _, variant := range variants.Items {
			w.write("\n")
			// Only here does the default of an enum keep its JSON quotes.
			w.variant(variant, indent, variant.Get("description"), harmonyDefault(variant, jsontree.OldSerde.Text))
		}
		return
	}
	kind := cmp.Or(schema.Get("type"), &jsontree.Value{})
	if names := kind.Strings(); len(names) > 0 {
		for i, name := range names {
			if name == "integer" {
				names[i] = "number"
			}
		}
		w.write(strings.Join(names, " | "))
		return
	}
	switch items, choices := schema.Get("items"), schema.Get("enum").Strings(); {
	case kind.Text == "object":
		w.object(schema, indent)
	case kind.Text == "string" && len(choices) > 0:
		w.write(`"`, strings.Join(choices, `" | "`), `"`)
	case kind.Text == "string", kind.Text == "number", kind.Text == "boolean":
		w.write(kind.Text)
	case kind.Text == "integer":
		w.write("number")
	case kind.Text == "array" && items != nil:
		w.schema(items, indent)
		w.write("[]")
	case kind.Text == "array":
		w.write("Array<any>")
	default:
		w.write("any")
	}
}

// nullable writes a schema, and adds null if it allows that and the word occurs nowhere in what was written.
func (w *harmonyTypes) nullable(schema *jsontree.Value, indent string) {
	start := w.Len()
	w.schema(schema, indent)
	if schema.Get("nullable").IsTrue() && !bytes.Contains(w.Bytes()[start:], []byte("null")) {
		w.write(" | null")
	}
}

func (w *harmonyTypes) object(schema *jsontree.Value, indent string) {
	w.comment(indent, schema.Get("description"))
	w.write("{\n")
	required := map[string]bool{}
	for _, name := range schema.Get("required").Strings() {
		required[name] = true
	}
	if properties := schema.Get("properties"); properties.Is(jsontree.Object) {
		for _, property := range properties.Items {
			label := property.Key + "?:"
			if required[property.Key] {
				label = property.Key + ":"
			}
			w.property(property, label, indent)
		}
	}
	w.write(indent, "}")
}

func (w *harmonyTypes) property(schema *jsontree.Value, label, indent string) {
	if title := schema.Get("title"); title.Is(jsontree.String) {
		w.write(indent, "// ", title.Text, "\n", indent, "//\n")
	}
	variants := schema.Get("oneOf")
	if variants == nil {
		w.comment(indent, schema.Get("description"))
	}
	if examples := schema.Get("examples"); len(examples.Elements()) > 0 {
		w.write(indent, "// Examples:\n")
		for _, example := range examples.Strings() {
			w.write(indent, `// - "`, example, "\"\n")
		}
	}
	if variants.Is(jsontree.Array) {
		w.union(schema, variants.Items, label, indent)
		return
	}
	w.write(indent, label, " ")
	w.nullable(schema, indent+"    ")
	w.write(",")
	if note := harmonyDefault(schema, harmonyBare); note != "" && variants == nil {
		w.write(" // ", note)
	}
	w.write("\n")
}

// union writes a property that is one of several schemas.
func (w *harmonyTypes) union(schema *jsontree.Value, variants []*jsontree.Value, label, indent string) {
	description := schema.Get("description")
	repeats := func(variant *jsontree.Value) bool {
		own := variant.Get("description")
		return description.Is(jsontree.String) && own.Is(jsontree.String) && own.Text == description.Text
	}
	if len(variants) == 0 || !repeats(variants[0]) {
		w.comment(indent, description)
	}
	if note := harmonyDefault(schema, harmonyBare); note != "" {
		w.write(indent, "// ", note, "\n")
	}
	w.write(indent, label, "\n")
	for i, variant := range variants {
		own := variant.Get("description")
		if repeats(variant) || i == 0 && description.Is(jsontree.String) {
			own = nil
		}
		w.variant(variant, indent, own, harmonyDefault(variant, harmonyBare))
		w.write("\n")
	}
	w.write(indent, ",\n")
}

func (w *harmonyTypes) variant(schema *jsontree.Value, indent string, description *jsontree.Value, defaultNote string) {
	w.write(indent, " | ")
	w.nullable(schema, indent+"   ")
	separator := " // "
	if description.Is(jsontree.String) {
		w.write(separator, description.Text)
		separator = " "
	}
	if defaultNote != "" {
		w.write(separator, defaultNote)
	}
}

// harmonyDefault words the default of a schema, if it has one. spellChoice spells a string of an enum.
func harmonyDefault(schema *jsontree.Value, spellChoice func(*jsontree.Value) string) string {
	switch value := schema.Get("default"); {
	case value == nil:
		return ""
	case !value.Is(jsontree.String):
		return "default: " + jsontree.OldSerde.Text(value)
	case len(schema.Get("enum").Elements()) > 0:
		return "default: " + spellChoice(value)
	default:
		return `default: "` + value.Text + `"`
	}
}

func harmonyBare(value *jsontree.Value) string { return value.Text }
