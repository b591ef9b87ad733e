package turn

import (
	"slices"

	"gasket/internal/format/scan"
	"gasket/internal/gateway/backend"
)

// attachTokens sends the tokens up to index end along with event, if the client wants them.
func (t *turn) attachTokens(event *backend.Event, end int) {
	if !t.request.Logprobs && !t.request.ReturnIDs || end <= t.output.sent {
		return
	}
	event.Tokens = t.output.between(t.output.sent, end)
	if t.request.HideReasoning {
		event.Tokens = t.withoutThoughts(event.Tokens, t.output.sent)
	}
	t.output.markSent(end)
	if !t.request.Logprobs {
		return
	}
	for i := range event.Tokens {
		token := &event.Tokens[i]
		token.Text = string(t.model.Tokenizer.Bytes(token.ID))
		for j := range token.Top {
			token.Top[j].Text = string(t.model.Tokenizer.Bytes(token.Top[j].ID))
		}
	}
}

// withoutThoughts drops the tokens that hold any byte of the reasoning. The first token has the index from.
func (t *turn) withoutThoughts(tokens []backend.Token, from int) []backend.Token {
	kept, thoughts := tokens[:0], t.parser.Thoughts()
	for i, token := range tokens {
		start, end := t.output.offset(from+i), t.output.offset(from+i+1)
		if !slices.ContainsFunc(thoughts, func(thought scan.Span) bool { return start < thought.End && thought.Start < end }) {
			kept = append(kept, token)
		}
	}
	return kept
}
