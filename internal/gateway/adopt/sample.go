package adopt

import (
	"context"
	"fmt"

	"gasket/chat"
	"gasket/internal/format/bundle"
	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/wire"
)

// Sample shows an engine's template and tokenizer in little. What the engine cannot give is empty.
type Sample struct{ prompt, ids string }

// TakeSample fails only if the engine cannot be reached.
func TakeSample(ctx context.Context, m *bundle.Model, e engine.Engine, reporter engine.Reporter) (s Sample, err error) {
	ids, err := e.Tokenize(ctx, question+" 12.5 \u6f6e")
	if err = wire.Unanswered(err); err != nil || len(ids) == 0 {
		return s, err
	}
	prompt, err := reporter.Render(ctx, engine.Conversation{Messages: []engine.Message{{Role: chat.User, Content: question}}})
	return Sample{gist(m.Tokenizer.Decode(prompt), m.OpeningToken()), fmt.Sprint(ids)}, err
}

// DifferFrom reports a difference only in what both samples have.
func (s Sample) DifferFrom(other Sample) bool {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	return differ(s.prompt, other.prompt) || differ(s.ids, other.ids)
}
