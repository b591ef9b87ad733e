// Package engine says what a leg is: one request that turns token ids into token ids.
// The packages below it run a leg on one kind of engine each.
package engine

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/gateway/backend"
)

// Engine is one inference server. Its errors are an *Error, or the context's own.
type Engine interface {
	// Health returns nil if the engine could take a leg now.
	Health(ctx context.Context) error
	// Tokenize returns the engine's own ids for text, with nothing added before or after.
	Tokenize(ctx context.Context, text string) ([]int32, error)
	// Start sends a leg. The caller must close the stream.
	Start(ctx context.Context, leg *Leg) (Stream, error)
}

// Speller is an engine that cannot tokenize, and shows its vocabulary by what it writes.
type Speller interface {
	// Spell has the model write CheckLiteral, and returns the engine's own text for the ids that it wrote.
	Spell(ctx context.Context) (text string, ids []int32, err error)
}

// Prober is an engine that takes a generation to find its best route, and serves by another until then.
type Prober interface {
	// Probe does nothing once that route is known.
	Probe(ctx context.Context) error
}

// Info is what an engine says about itself.
type Info struct {
	Kind Kind
	// Name is the served name, and Root the path or Hub id that the engine loaded.
	Name, Root string
	// ContextLength bounds the prompt and the output of one leg together.
	// It is 0 where a router or a proxy hides it, until the model's own takes its place.
	ContextLength int
	// Router says that the address is the engine's router, with workers behind it.
	Router bool
	// Embeds says that the engine was started for embeddings, scores or transcripts. Only llama.cpp may then generate too.
	Embeds bool
	// EvictsAdapters says that an adapter leaves the list when memory is short, and comes back when a request names it.
	EvictsAdapters bool
	// WhyNoIDs is set for a ChatOnly server that is known, and might be expected to take them.
	WhyNoIDs string
	Media    MediaSupport
}

// Kind is a make of engine.
type Kind string

// The engines that gasket drives.
const (
	VLLM     Kind = "vllm"
	SGLang   Kind = "sglang"
	LlamaCpp Kind = "llama.cpp"
	// ChatOnly is any other OpenAI-compatible server. It takes no legs and has no known context length.
	ChatOnly Kind = "chat-only"
)

// Leg is one request to an engine.
type Leg struct {
	Prompt []int32
	// Resumed counts the tokens at the end of Prompt that earlier legs of the reply wrote.
	Resumed int
	// Media, if set, fill the prompt's placeholders. Expansion is the tokens that they add to it, as far as that is known.
	Media     *Media
	Expansion int
	// FillsContext says that MaxTokens is all that would fit if they added none.
	FillsContext bool
	// Vocabulary restores the ids that llama.cpp leaves out of its stream.
	Vocabulary Vocabulary
	// MaxTokens is at least 1, and fits the context.
	MaxTokens int
	MinTokens int
	// DefaultLimit asks llama.cpp for its own limit in place of MaxTokens.
	DefaultLimit bool
	// Sampling has every value set, except perhaps Seed and LogitBias.
	Sampling chat.Sampling
	// StopIDs end the leg, and so do the engine's own end tokens.
	// The one that did is the last id of the stream.
	StopIDs   []int32
	IgnoreEOS bool
	// Grammar binds from the first generated token; nil leaves the leg free.
	Grammar *Grammar

	Logprobs    bool
	TopLogprobs int

	// Adapter names a LoRA adapter, or is empty for the base model. Selection is what that takes on the replica.
	Adapter   string
	Selection Selection

	// Affinity is nil for a leg that may run anywhere.
	Affinity  *Affinity
	CacheSalt string
	Priority  *int
	// Working, if set, is called when the engine reports progress with the prompt.
	Working func()
	// Extra is a JSON object of the engine's own fields, spelt as its chat route takes them, or nil.
	Extra jsontext.Value
}

// Minimum is the MinTokens to send. It is 0 under a grammar, which may allow nothing but a stop token.
func (l *Leg) Minimum() int {
	if l.Grammar != nil {
		return 0
	}
	return max(0, min(l.MinTokens, l.MaxTokens))
}

// Vocabulary is what an engine's client needs of the model's tokenizer.
type Vocabulary interface {
	// Size is one more than the highest id.
	Size() int
	// Bytes returns what a token spells, for a control token too, and nothing for an unknown id.
	Bytes(id int32) []byte
	IsControl(id int32) bool
	// SpellPlain returns ids with exactly the bytes of text, none of which is a control token.
	SpellPlain(text string) []int32
}

// Grammar is one constraint in the spellings that engines take. It ends before the stop token.
type Grammar struct {
	// GBNF is for llama.cpp and EBNF for xgrammar.
	GBNF, EBNF string
	// StructuralTag is a client's own xgrammar document, in place of the other two.
	StructuralTag string
}

// Stream is the output of a running leg.
type Stream interface {
	// Next waits for more output. The chunk is valid until the next call.
	// After a chunk with a Finish it must not be called again.
	// A stream that ends with no finish reason gives an error.
	Next() (*Chunk, error)
	// Close stops the engine if it is still generating.
	Close()
}

// Chunk is the output that was ready together. It holds ids, a finish reason, or both.
type Chunk struct {
	// IDs spell every generated byte, even on an engine that loses some of its ids.
	IDs []int32
	// Generated is the engine's own count of the leg's tokens so far. It can differ
	// from the number of ids where those had to be restored.
	Generated int
	// Logprobs has an entry for each id, without its Text, if the leg asked for them.
	Logprobs []backend.Token
	Finish   Finish
	// EndsInStop says that the last id is the token at which the engine stopped, and no part of the text.
	EndsInStop bool
	// Cached is the number of prompt tokens that were not computed again, if CachedKnown.
	// It is reported as early in the stream as the engine allows.
	Cached      int
	CachedKnown bool
	// Prompt is the engine's count of a prompt with media, once it has given one.
	Prompt int
}

// Finish says why a leg ended.
type Finish uint8

// The ends of a leg.
const (
	Running Finish = iota
	Stopped
	OutOfTokens
)
