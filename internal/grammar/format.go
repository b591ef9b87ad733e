package grammar

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/chat"
	"gasket/internal/dialect"
	"gasket/internal/grammar/gbnf"
)

// The request's fields, as errors name them.
const (
	schemaField  = "response_format"
	regexField   = "structured_outputs.regex"
	choiceField  = "structured_outputs.choice"
	grammarField = "structured_outputs.grammar"
	tagField     = "structured_outputs.structural_tag"
)

func unusable(field string, reason any) error {
	return chat.BadRequest(field, "%s cannot be used: %v.", field, reason)
}

// format returns an answer in the client's format.
func (b *builder) format() (gbnf.Expr, error) {
	format := &b.rest.Format
	if b.budget > 0 {
		b.ceiling = b.size + b.budget
	}
	switch format.Kind {
	case chat.FormatJSONObject:
		v := b.values(nil, syntax{}, 0)
		return v.object(v.shapes(nil)[0], nil, 0), nil
	case chat.FormatJSONSchema:
		// The declared order is kept: clients put a field for working before the field for the result.
		v := b.values(format.Schema, syntax{}, 0)
		if v.forbids(v.schema.Root()) {
			return gbnf.Expr{}, unusable(schemaField, "no value fits its schema")
		}
		return v.value(v.schema.Root()), nil
	case chat.FormatRegex:
		return b.regex(format.Source)
	case chat.FormatChoice:
		if len(format.Options) == 0 || len(strings.Join(format.Options, " ")) > b.rest.Limits.bytes() {
			return gbnf.Expr{}, unusable(choiceField, "it is empty or too large")
		}
		return anyWord(format.Options), nil
	case chat.FormatGrammar:
		return b.adopt(format.Source)
	}
	return b.prose(), nil
}

func (b *builder) regex(pattern string) (gbnf.Expr, error) {
	if len(pattern) > b.rest.Limits.bytes() {
		return gbnf.Expr{}, unusable(regexField, errPatternTooLarge)
	}
	states, err := patternStates(pattern, b.rest.Limits.bytes()/bytesPerState)
	if err != nil {
		return gbnf.Expr{}, unusable(regexField, err)
	}
	expr, ok := b.spell(text{states: states, guard: noGuard}, unlimited)
	if !ok {
		return expr, unusable(regexField, "it matches nothing")
	}
	return expr, nil
}

// adopt vets a client's grammar and takes its rules in, under names that clash with none.
func (b *builder) adopt(source string) (gbnf.Expr, error) {
	if len(source) > b.rest.Limits.bytes() {
		return gbnf.Expr{}, unusable(grammarField, "it is too large")
	}
	g, err := gbnf.Parse(source)
	if err != nil {
		return gbnf.Expr{}, unusable(grammarField, err)
	}
	// llama.cpp takes no underscore in a name.
	rename(g, strings.NewReplacer("_", "--").Replace)
	if err = g.Resolve(b.vocabulary); err == nil {
		err = g.Check()
	}
	if err != nil {
		return gbnf.Expr{}, unusable(grammarField, err)
	}
	names := map[string]string{}
	for i, rule := range g.Rules {
		names[rule.Name] = "client" + strconv.Itoa(i)
	}
	rename(g, func(name string) string { return names[name] })
	b.grammar.Rules = append(b.grammar.Rules, g.Rules...)
	return gbnf.Ref(names[gbnf.Root]), nil
}

func rename(g *gbnf.Grammar, newName func(string) string) {
	for i := range g.Rules {
		g.Rules[i].Name = newName(g.Rules[i].Name)
		g.Rules[i].Body.Walk(func(e *gbnf.Expr) {
			if e.Kind == gbnf.Reference {
				e.Text = newName(e.Text)
			}
		})
	}
}

// isLark tells the two notations apart as vLLM does.
func isLark(source string) bool { return !strings.Contains(source, "::=") }

// larkWords matches Lark's strings, patterns and comments, so as to find the name "start" outside them.
var larkWords = regexp.MustCompile(`"(?:\\.|[^"\\])*"|//.*|/(?:\\.|[^/\\\n])+/|\w+`)

// lark passes a Lark grammar on, with a new start rule if text must come around it.
func lark(d *dialect.Dialect, rest *Rest) (Grammar, error) {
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
}

// structuralTag passes a client's document on, inside the markup that the turn needs.
// The document describes any calls itself.
func structuralTag(d *dialect.Dialect, vocabulary Vocabulary, rest *Rest) (Grammar, error) {
	var document tagNode
	if err := json.Unmarshal([]byte(rest.Format.Source), &document); err != nil {
		return Grammar{}, unusable(tagField, "it is not a JSON object of xgrammar's")
	}
	opener, closer := frame(d)
	if rest.Kept+rest.Lead+opener+closer == "" {
		return Grammar{StructuralTag: rest.Format.Source}, nil
	}
	if document.Format.Kind() != '{' {
		return Grammar{}, unusable(tagField, `this model needs the form {"type": "structural_tag", "format": ...}`)
	}
	b := newBuilder(d, vocabulary, rest, xgrammar, 0)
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
