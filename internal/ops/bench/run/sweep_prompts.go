package run

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"sort"

	"gasket/chat"
	"gasket/internal/ops/bench/data"
	"gasket/internal/ops/bench/result"
	"gasket/internal/ops/client"
)

// contextQuestion is the user's message while the context is loaded.
const contextQuestion = "."

// promptWriter cuts prompts to a number of tokens.
type promptWriter struct {
	plan  *SweepPlan
	count Counter
	// These count the tokens of a mark, and the template's without and with a system message.
	mark, userOverhead, systemOverhead int
}

// calibrate learns the template's overhead from one target and, with no tokenizer, how it counts the corpus.
func calibrate(ctx context.Context, plan *SweepPlan, target *Target) (*promptWriter, error) {
	w := &promptWriter{plan: plan, count: plan.Count, userOverhead: target.Info.Identity.Overhead}
	var failure error
	tokensOf := func(messages []chat.Message) int {
		sample := target.Send(ctx, client.Request{Messages: messages, MaxTokens: 1})
		if sample.Err != nil && sample.Usage.Prompt == 0 {
			failure = fmt.Errorf("%s: calibrating: %w", target.Client.URL(), sample.Err)
		}
		return sample.Usage.Prompt
	}
	if slices.Max(plan.Depth) > 0 {
		w.systemOverhead = max(0, tokensOf(conversation("a", contextQuestion))-2)
	}
	if w.count != nil {
		w.mark = w.count(newMark())
		return w, failure
	}
	// The passage must fit whatever context the sweep's own prompts fit.
	size := min(12000, 3*(slices.Max(plan.PP)+slices.Max(plan.Depth))+100)
	passage := plan.Corpus.Passage(rand.New(rand.NewPCG(plan.Seed, 0)), size)
	marked := tokensOf(client.Ask(newMark()))
	perByte := float64(tokensOf(client.Ask(newMark()+passage))-marked) / float64(len(passage))
	w.mark = max(0, marked-w.userOverhead)
	if perByte <= 0 {
		perByte = 0.25
		target.Note("it counts no prompt tokens, so prompts are sized at 4 bytes a token: pass --tokenizer")
	}
	w.count = func(text string) int { return int(float64(len(text)) * perByte) }
	return w, failure
}

// prompt is one request's text. Its first part still lacks the mark.
type prompt struct {
	context, question string
	// The tokens of each part, with the template's and the mark's.
	contextTokens, questionTokens int
}

// write returns the same prompt for the same seed, shape, run and slot.
func (w *promptWriter) write(shape result.Shape, run, slot int) prompt {
	p := prompt{contextTokens: shape.Depth, questionTokens: shape.PP}
	first, overhead := &p.questionTokens, w.userOverhead
	if shape.Depth > 0 {
		first, overhead = &p.contextTokens, w.systemOverhead
	}
	if !w.plan.AdaptPrompt {
		*first += overhead
	}
	sized := p
	*first -= overhead + w.mark
	hash := fnv.New64a()
	fmt.Fprint(hash, shape, run, slot)
	var text string
	for size := 5 * (shape.Depth + shape.PP); w.count(text) < shape.Depth+shape.PP; size *= 2 {
		text = w.plan.Corpus.Passage(rand.New(rand.NewPCG(w.plan.Seed, hash.Sum64())), size)
	}
	sized.context = w.cut(text, p.contextTokens)
	if sized.question = w.cut(text[len(sized.context):], p.questionTokens); sized.question == "" {
		sized.question = contextQuestion
	}
	return sized
}

// cut returns the longest run of whole words from the start that has no more than that many tokens.
func (w *promptWriter) cut(text string, tokens int) string {
	if tokens <= 0 {
		return ""
	}
	over := sort.Search(len(text), func(at int) bool { return w.count(text[:data.WordStart(text, at+1)]) > tokens })
	return text[:data.WordStart(text, over)]
}

// messages returns the prompt after the mark or, for the context phase, its context alone.
func (p prompt) messages(mark string, contextPhase bool) []chat.Message {
	switch {
	case p.contextTokens == 0:
		return client.Ask(mark + p.question)
	case contextPhase:
		return conversation(mark+p.context, contextQuestion)
	}
	return conversation(mark+p.context, p.question)
}

func conversation(context, question string) []chat.Message {
	return append([]chat.Message{{Role: chat.System, Content: context}}, client.Ask(question)...)
}
