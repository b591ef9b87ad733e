package api

import (
	"gasket/chat"
)

// Format reads a response format. Chat Completions nests the schema's members in json_schema; the other APIs do not.
func (d *Decoder) Format() {
	switch d.Tag("type") {
	case "text":
		d.Skip()
	case "json_object":
		// llama-server takes a schema here too.
		format := chat.Format{Kind: chat.FormatJSONObject}
		for name := range d.Object() {
			if string(name) != "schema" {
				continue
			}
			if schema := d.RawObject(); string(schema) != "{}" {
				format = chat.Format{Kind: chat.FormatJSONSchema, Schema: schema}
			}
		}
		d.setFormat(format)
	case "json_schema":
		format := chat.Format{Kind: chat.FormatJSONSchema}
		for name := range d.Object() {
			if string(name) != "json_schema" {
				d.schemaMember(name, &format)
				continue
			}
			for name := range d.Object() {
				d.schemaMember(name, &format)
			}
		}
		if format.Schema == nil {
			d.Failf("has the type json_schema but no schema")
		}
		d.setFormat(format)
	case "structural_tag":
		d.setFormat(chat.Format{Kind: chat.FormatStructuralTag, Source: string(d.Raw())})
	default:
		d.Expected("an object whose type is text, json_object or json_schema")
	}
}

func (d *Decoder) schemaMember(name []byte, format *chat.Format) {
	switch string(name) {
	case "name":
		format.Name = d.String()
	case "description":
		format.Description = d.String()
	case "schema":
		format.Schema = d.RawObject()
	}
}

func (d *Decoder) setFormat(format chat.Format) {
	if d.Request.Format.Kind != chat.FormatText {
		d.Failf("is a second constraint on the answer: send only one")
	}
	d.Request.Format = format
}

func (d *Decoder) structuredOutputs() {
	for name := range d.Object() {
		// What is left, such as whitespace_pattern, tunes vLLM's own grammar.
		if !d.Constraint(string(name)) && d.Asks() {
			d.LeaveOut("structured_outputs." + string(name))
		}
	}
}

// Constraint reads one member of vLLM's structured_outputs, and reports whether kind is one that constrains the answer.
func (d *Decoder) Constraint(kind string) bool {
	switch kind {
	case "json":
		d.setFormat(chat.Format{Kind: chat.FormatJSONSchema, Schema: d.objectOrItsText()})
	case "json_object":
		if d.Bool() {
			d.setFormat(chat.Format{Kind: chat.FormatJSONObject})
		}
	case "regex":
		d.setFormat(chat.Format{Kind: chat.FormatRegex, Source: d.String()})
	case "grammar":
		d.setFormat(chat.Format{Kind: chat.FormatGrammar, Source: d.String()})
	case "structural_tag":
		d.setFormat(chat.Format{Kind: chat.FormatStructuralTag, Source: string(d.objectOrItsText())})
	case "choice":
		format := chat.Format{Kind: chat.FormatChoice}
		for range d.Array() {
			format.Options = append(format.Options, d.String())
		}
		if len(format.Options) == 0 {
			d.Failf("must hold at least one answer")
		}
		d.setFormat(format)
	default:
		return false
	}
	return true
}

func (d *Decoder) objectOrItsText() []byte {
	if d.Peek() != '"' {
		return d.RawObject()
	}
	object := ObjectOf([]byte(d.String()), d.Limits.MaxNesting)
	if object == nil {
		d.Failf("must be a JSON object, or a string that holds one, nested at most %d levels deep", d.Limits.MaxNesting)
	}
	return object
}
