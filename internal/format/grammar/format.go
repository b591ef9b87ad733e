package grammar

import (
	"strconv"
	"strings"

	"gasket/chat"
	"gasket/internal/format/grammar/gbnf"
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
	// The format was accepted by itself, so what the tools have taken must not count against it.
	b.work.Allow(maxWork - b.work.Left())
	if b.budget > 0 {
		b.ceiling = b.size + b.budget
	}
	switch format.Kind {
	case chat.FormatJSONObject:
		v := b.values(nil, syntax{}, 0)
		return v.object(v.shapes(nil)[0], nil, 0), nil
	case chat.FormatJSONSchema:
		// The declared order is kept: clients put a field for working before the field for the result.
		v := b.values(b.read([]byte(format.Schema), true), syntax{}, 0)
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
	states, err := b.patternStates(pattern, b.rest.Limits.bytes()/bytesPerState)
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
	g.Rename(strings.NewReplacer("_", "--").Replace)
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
	g.Rename(func(name string) string { return names[name] })
	b.grammar.Rules = append(b.grammar.Rules, g.Rules...)
	return gbnf.Ref(names[gbnf.Root]), nil
}
