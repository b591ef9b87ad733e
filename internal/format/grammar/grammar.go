// Package grammar describes the rest of a turn to an engine: a dialect's calls, a tool's schema or a client's format.
// A grammar ends before the stop token.
package grammar

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"gasket/chat"
	"gasket/internal/format/grammar/gbnf"
	"gasket/internal/format/regex"
	"gasket/internal/format/schema"
	"gasket/internal/format/spec"
)

// Grammar is one constraint in the spellings that engines take. It converts to an engine.Grammar.
type Grammar struct {
	// GBNF is for llama.cpp and EBNF for xgrammar. A client's Lark grammar has no GBNF.
	GBNF, EBNF string
	// StructuralTag holds a client's own xgrammar document, in place of the other two.
	StructuralTag string
}

// Size returns the length of all spellings.
func (g Grammar) Size() int { return len(g.GBNF) + len(g.EBNF) + len(g.StructuralTag) }

// Vocabulary tells a grammar the model's control tokens and stop tokens.
type Vocabulary = gbnf.Vocabulary

// Rest is what remains of a turn.
type Rest struct {
	// Kept is plain text that must come first, and Lead is markup that comes next.
	Kept, Lead string
	At         Place

	// Tool is the tool of the open call, and Written are the keys that the call has already.
	Tool    *chat.Tool
	Written []string

	// Tools are those that further calls may name.
	Tools []chat.Tool
	// Single allows no call after the open one, or after the first.
	Single bool
	// Index is the number of the next call to be opened.
	Index int

	// Want says what is to come at Answer.
	Want   Want
	Format chat.Format
	// Opened is as much of BlockOpen and Head as is written before a wanted Call. It holds no part of a name.
	Opened string

	Limits Limits
}

// Place is where in a turn the rest begins.
type Place uint8

const (
	// Answer is where the answer or a call could begin: in a dialect with Messages, right after their Open.
	Answer Place = iota
	// InCall is right after a call's Head, or after the last Written argument and before any comma.
	InCall
	// BetweenCalls is right after a call's Tail.
	BetweenCalls
)

// Want is what a reply must be.
type Want uint8

const (
	// ProseOrCall is prose, calls, or prose and then calls.
	ProseOrCall Want = iota
	// Call is one or more calls.
	Call
	// Prose is text that is not blank and has no marker in it.
	Prose
	// Formatted is an answer in the Format or, if there are Tools, calls.
	Formatted
)

// DefaultBytes is the default of Limits.Bytes.
const DefaultBytes = 512 << 10

// Limits bound a grammar. A zero field takes its default.
type Limits struct {
	// Bytes is about the most that schemas may add to a grammar; what does not fit is loosened.
	// It is also the most that a client's own grammar or regular expression may have.
	Bytes  int
	Schema schema.Limits
}

func (l Limits) bytes() int { return cmp.Or(max(l.Bytes, 0), DefaultBytes) }

// Build returns the grammar for the rest of a turn. A tool's schema never makes it fail.
// A format that cannot be expressed gives a *chat.Error that names its field. The work is bounded, and stops when ctx ends.
func Build(ctx context.Context, d *spec.Dialect, vocabulary Vocabulary, rest Rest) (Grammar, error) {
	if err := rest.validate(d); err != nil {
		return Grammar{}, err
	}
	if rest.At == Answer && rest.Want == Formatted {
		if rest.Format.Kind == chat.FormatStructuralTag {
			return structuralTag(d, vocabulary, &rest)
		}
		if rest.Format.Kind == chat.FormatGrammar && isLark(rest.Format.Source) {
			return lark(d, &rest)
		}
	}
	forLlama, err := build(ctx, d, vocabulary, &rest, llamaCPP, (*builder).turn)
	if err != nil {
		return Grammar{}, err
	}
	forXGrammar, err := build(ctx, d, vocabulary, &rest, xgrammar, (*builder).turn)
	if err != nil {
		return Grammar{}, err
	}
	return Grammar{GBNF: forLlama.GBNF(), EBNF: forXGrammar.EBNF()}, nil
}

// Literal returns the grammar of exactly this text.
func Literal(text string) Grammar {
	g := gbnf.Grammar{Rules: []gbnf.Rule{{Name: gbnf.Root, Body: gbnf.Text(text)}}}
	return Grammar{GBNF: g.GBNF(), EBNF: g.EBNF()}
}

// After returns the grammar for what remains once the ids are written, which must end a character.
// It needs the vocabulary's Bytes. A structural tag or Lark grammar gives an error.
func (g Grammar) After(ctx context.Context, vocabulary Vocabulary, ids []int32) (Grammar, error) {
	if len(ids) == 0 {
		return g, nil
	}
	forLlama, forXGrammar := after(ctx, g.GBNF, vocabulary, ids), after(ctx, g.EBNF, vocabulary, ids)
	if forLlama == nil && forXGrammar == nil {
		return Grammar{}, errors.New("the grammar cannot be followed through what was generated")
	}
	// The two differ a little, so the ids may fit only the one that they were written under.
	return Grammar{GBNF: cmp.Or(forLlama, forXGrammar).GBNF(), EBNF: cmp.Or(forXGrammar, forLlama).EBNF()}, nil
}

// Refuses reports whether no engine could have written the ids under the grammar and, if isWhole, have stopped after them.
// It is false where that cannot be told, as for a structural tag or a Lark grammar.
func (g Grammar) Refuses(ctx context.Context, vocabulary Vocabulary, ids []int32, isWhole bool) bool {
	refuses := func(source string) bool {
		at, err := gbnf.Compile(source, vocabulary)
		if err != nil {
			return false
		}
		at, ok, gaveUp := advance(ctx, at, vocabulary, ids)
		return !gaveUp && (!ok || isWhole && !at.Done())
	}
	return g.GBNF != "" && refuses(g.GBNF) && refuses(g.EBNF)
}

// advance gives up on a grammar that is too ambiguous. Merging the ways to go on takes time by their square.
func advance(ctx context.Context, at gbnf.Matcher, vocabulary Vocabulary, ids []int32) (_ gbnf.Matcher, ok, gaveUp bool) {
	const stepsPerToken, pairsPerStep = 1000, 64
	work := regex.NewMeter(ctx, maxWork+stepsPerToken*len(ids))
	ok = true
	for i := 0; ok && i < len(ids); i++ {
		text, ways := vocabulary.Bytes(ids[i]), len(at.Stacks())
		if !work.Spend(ways + len(text)*ways*ways/pairsPerStep) {
			return at, false, true
		}
		at, ok = at.Accept(ids[i], text)
	}
	return at, ok, at.GaveUp()
}

func after(ctx context.Context, source string, vocabulary Vocabulary, ids []int32) *gbnf.Grammar {
	at, err := gbnf.Compile(source, vocabulary)
	if err != nil || vocabulary.Bytes == nil {
		return nil
	}
	at, ok, _ := advance(ctx, at, vocabulary, ids)
	if !ok || at.Partial() != "" {
		return nil
	}
	if rest := at.Rest(); rest.Check() == nil {
		return rest
	}
	return nil
}

// build tries again without the schemas if they make a grammar that cannot run,
// as an object that must contain itself does.
func build(
	ctx context.Context, d *spec.Dialect, vocabulary Vocabulary, rest *Rest, target target, root func(*builder) (gbnf.Expr, error),
) (*gbnf.Grammar, error) {
	var err error
	for _, budget := range []int{rest.Limits.bytes(), 0} {
		b := newBuilder(ctx, d, vocabulary, rest, target, budget)
		var body gbnf.Expr
		if body, err = root(b); err != nil || ctx.Err() != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
		b.define(gbnf.Root, body)
		g := b.grammar.Reachable()
		if err = g.Check(); err == nil {
			return g, nil
		}
	}
	return nil, fmt.Errorf("building a grammar for %s: %w", d.Name, err)
}
