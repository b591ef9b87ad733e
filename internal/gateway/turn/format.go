package turn

import (
	"errors"
	"slices"
	"strings"

	"gasket/chat"
	"gasket/internal/format/bundle"
	"gasket/internal/format/grammar"
	"gasket/internal/format/spec"
	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/reply"
)

var (
	errUnenforced = errors.New("the engine does not enforce grammars here (gasket's log names the engine flag to change)")
	errIgnored    = errors.New("the engine did not follow its grammar")
	errNoResume   = errors.New("the engine broke off, and its grammar cannot be resumed")
	errNoAnswer   = errors.New("the model stopped before it began an answer")
)

// formatted is an answer that the request wants in a format.
type formatted struct {
	// grammar is set once the answer has begun, with the token at index from.
	grammar *grammar.Grammar
	from    int
	// held is set if the engine cannot enforce the grammar. The answer is then sent only when it has been checked.
	held bool
}

// silentTokens returns the special tokens that are no markup of the dialect's. A grammar can take one for its spelling,
// and llama.cpp ends a leg at some that the model's files do not list, after it has sent them as any other.
func silentTokens(m *bundle.Model) map[int32]bool {
	silent, markers := map[int32]bool{}, m.Dialect.OwnMarkers()
	for _, token := range m.Tokenizer.Controls() {
		isMarkup := token.Text == m.Dialect.Calls.Quote || token.Text == m.Dialect.Calls.QuoteClose || slices.ContainsFunc(markers, func(marker spec.Marker) bool {
			return marker.Role != spec.Noise && strings.Contains(marker.Text, token.Text)
		})
		if (token.Special || strings.HasPrefix(token.Text, "<|")) && !isMarkup {
			silent[token.ID] = true
		}
	}
	return silent
}

// beginFormat notes what the rest of the turn must be, whether or not the next leg has that grammar.
func (t *turn) beginFormat(rest grammar.Rest, next plan) {
	t.formatted = formatted{grammar: next.grammar, from: next.from, held: next.grammar == nil}
	if next.grammar != nil {
		return
	}
	switch built, err := t.grammars.Build(t.ctx, rest); {
	case err != nil:
		t.failure = err
	case built.GBNF == "":
		// Nothing but the engine could check it.
		t.writer.FailFormat(errUnenforced)
	default:
		t.formatted.grammar = &built
	}
}

// runsFormat reports whether the leg's grammar is that of the format, and not that of a call that was rewound.
func (t *turn) runsFormat() bool {
	return t.formatted.grammar != nil && t.plan.grammar != nil && t.rewinds.first == nil
}

func (t *turn) flush(emit backend.Emit) error {
	if t.formatted.held {
		return nil
	}
	return t.writer.Flush(emit)
}

// checkFormat notices an engine that dropped the grammar without a word. The writer checks JSON by its schema.
func (t *turn) checkFormat(isWhole bool) {
	f, kind := &t.formatted, t.request.Format.Kind
	if kind == chat.FormatText || kind == chat.FormatJSONObject || kind == chat.FormatJSONSchema || t.writer.Calls() > 0 || t.request.ToolChoice.Forced() {
		return
	}
	switch {
	case f.grammar == nil && isWhole:
		t.writer.FailFormat(errNoAnswer)
	case f.grammar == nil || !t.leftGrammar(isWhole):
	case f.held:
		t.writer.FailFormat(errUnenforced)
	default:
		t.writer.FailFormat(errIgnored)
	}
}

// leftGrammar takes a silent token at the end both for part of the answer and for the engine's stop token.
func (t *turn) leftGrammar(isWhole bool) bool {
	f := &t.formatted
	ids := t.output.ids[min(f.from, t.output.count()):]
	if n := len(ids); n > 0 && t.silent[ids[n-1]] && !f.grammar.Refuses(t.ctx, t.vocabulary, ids[:n-1], isWhole) {
		return false
	}
	return f.grammar.Refuses(t.ctx, t.vocabulary, ids, isWhole)
}

// refusedFormat returns the error for a format whose grammar the engine will not take.
func (t *turn) refusedFormat(failure *engine.Error) error {
	field := reply.FormatField(t.request.Format.Kind)
	refusal := failure.Tell(chat.ErrBadRequest, field+" cannot be followed: ")
	refusal.Param = field
	return refusal
}

// stoppedByClient reports whether the output ends at one of the request's own stop tokens.
func (t *turn) stoppedByClient() bool {
	stop := t.incoming.stop
	return len(stop) > 0 && slices.Contains(t.request.StopIDs, stop[0].ID) && !slices.Contains(t.model.StopIDs, stop[0].ID)
}
