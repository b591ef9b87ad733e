package turn

import "gasket/internal/gateway/backend"

// sendingBytes is one token of a leg's prompt, as an id and as JSON, until the engine has taken it.
const sendingBytes = 12

// claimMemory claims what the turn holds of its output, a held call included, and room to send a prompt of so many tokens.
func (t *turn) claimMemory(sending int) error {
	// Slices that grow have spare room, and a call is there both as markup and as JSON.
	text := len(t.parser.Output())
	size := 10*t.output.count() + 2*text + 2*(text-t.parser.Settled()) + sendingBytes*sending
	if t.plan.grammar != nil {
		size += t.plan.grammar.Size()
	}
	if t.output.scored {
		size += backend.TokenBytes * (t.output.count() + t.request.TopLogprobs*(t.output.count()-t.output.sent))
	}
	return t.memory.Resize(int64(size))
}
