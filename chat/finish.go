package chat

// Finish says why a reply ended.
type Finish string

// The finish reasons, spelled as in Chat Completions.
const (
	FinishStop      Finish = "stop"
	FinishLength    Finish = "length"
	FinishToolCalls Finish = "tool_calls"
)

// Usage counts the tokens of one choice. Every choice reports the same prompt, which counts once.
type Usage struct {
	Prompt int
	// Cached is the part of Prompt that the engine did not compute again, if CachedKnown.
	Cached      int
	CachedKnown bool
	// Completion includes Reasoning.
	Completion int
	Reasoning  int
}
