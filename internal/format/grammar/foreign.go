package grammar

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/format/grammar/gbnf"
	"gasket/internal/format/spec"
)

// isLark tells the two notations apart as vLLM does.
func isLark(source string) bool { return !strings.Contains(source, "::=") }

// larkWords matches Lark's strings, patterns and comments, so as to find the name "start" outside them.
var larkWords = regexp.MustCompile(`"(?:\\.|[^"\\])*"|//.*|/(?:\\.|[^/\\\n])+/|\w+`)

// lark passes a Lark grammar on, with a new start rule if text must come around it.
func lark(d *spec.Dialect, rest *Rest) (Grammar, error) {
	opener, closer := frame(d)
	opener = rest.Kept + rest.Lead + opener
	source := larkWords.ReplaceAllStringFunc(rest.Format.Source, func(word string) string {
		if word == "start" {
			return "client_start"
		}
		return word
	})
	switch {
	case len(rest.Tools) > 0 && d.HasCalls():
		return Grammar{}, unusable(grammarField, "a Lark grammar cannot be combined with tools; write it in EBNF")
	case source == rest.Format.Source:
		return Grammar{}, unusable(grammarField, "it has neither a root ::= rule nor, as Lark, a start rule")
	case opener+closer == "":
		return Grammar{EBNF: rest.Format.Source}, nil
	}
	start := gbnf.Seq(gbnf.Text(opener), gbnf.Ref("client_start"), gbnf.Text(closer))
	return Grammar{EBNF: "start: " + start.String() + "\n" + source}, nil
}

// tagNode is the part of xgrammar's structural tags that puts a client's format in its place.
type tagNode struct {
	Type     string           `json:"type"`
	Format   jsontext.Value   `json:"format,omitzero"`
	Elements []jsontext.Value `json:"elements,omitzero"`
	Grammar  string           `json:"grammar,omitzero"`

	Triggers   []string       `json:"triggers,omitzero"`
	Tags       []tagNode      `json:"tags,omitzero"`
	Begin      *string        `json:"begin,omitzero"`
	Content    *tagNode       `json:"content,omitzero"`
	End        jsontext.Value `json:"end,omitzero"`
	JSONSchema jsontext.Value `json:"json_schema,omitzero"`

	// Structures, each with a Schema, are the older form of Tags.
	Structures []tagNode      `json:"structures,omitzero"`
	Schema     jsontext.Value `json:"schema,omitzero"`
}

// triggeredTags returns the format that a document in the older form means.
func (n tagNode) triggeredTags() jsontext.Value {
	format := tagNode{Type: "triggered_tags", Triggers: n.Triggers}
	for _, old := range n.Structures {
		content := &tagNode{Type: "json_schema", JSONSchema: old.Schema}
		format.Tags = append(format.Tags, tagNode{Type: "tag", Begin: old.Begin, Content: content, End: old.End})
	}
	return format.encode()
}

// structuralTag passes a client's document on, inside the markup that the turn needs.
// The document describes any calls itself.
func structuralTag(d *spec.Dialect, vocabulary Vocabulary, rest *Rest) (Grammar, error) {
	var document tagNode
	if err := json.Unmarshal([]byte(rest.Format.Source), &document); err != nil {
		return Grammar{}, unusable(tagField, "it is not a JSON object of xgrammar's")
	}
	opener, closer := frame(d)
	if rest.Kept+rest.Lead+opener+closer == "" {
		return Grammar{StructuralTag: rest.Format.Source}, nil
	}
	if document.Structures != nil {
		document.Format = document.triggeredTags()
	}
	if document.Format.Kind() != '{' {
		return Grammar{}, unusable(tagField, "it has no format")
	}
	b := newBuilder(context.Background(), d, vocabulary, rest, xgrammar, 0)
	elements := slices.Concat(
		tagElements(gbnf.Seq(b.start(), b.markup(opener))), []jsontext.Value{document.Format}, tagElements(b.markup(closer)))
	sequence := tagNode{Type: "sequence", Elements: elements}
	return Grammar{StructuralTag: string(tagNode{Type: "structural_tag", Format: sequence.encode()}.encode())}, nil
}

func tagElements(markup gbnf.Expr) []jsontext.Value {
	if markup.IsEmpty() {
		return nil
	}
	return []jsontext.Value{tagNode{Type: "grammar", Grammar: "root ::= " + markup.String()}.encode()}
}

func (n tagNode) encode() jsontext.Value {
	encoded, _ := json.Marshal(n) // Its raw parts have been parsed, and its strings are valid.
	return encoded
}
