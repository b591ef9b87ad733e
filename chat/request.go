// Package chat describes a conversation with a model: its messages, its tools, and what is asked of the next reply.
// It knows no wire format, no dialect and no engine.
package chat

import (
	"encoding/json"
	"regexp"
)

// Request asks for the next assistant message of a conversation.
// The zero value of every optional field means that the client did not set it.
type Request struct {
	Model    string
	Messages []Message

	Tools      []Tool
	ToolChoice ToolChoice
	// SingleCall allows at most one call in the reply.
	SingleCall bool
	Format     Format

	// Thinking switches reasoning on or off; nil leaves it to Effort and the model.
	Thinking *bool
	// Effort is one of none, minimal, low, medium, high, xhigh and max.
	Effort string
	// ThinkingBudget caps the tokens spent on reasoning.
	ThinkingBudget *int
	// HideReasoning keeps the reasoning out of the reply, and its tokens out of the ids and log-probabilities.
	HideReasoning bool
	// TemplateArgs is a JSON object of extra variables for the chat template.
	TemplateArgs json.RawMessage
	Ending       Ending
	// EndingChosen says that the client asked for its Ending, so that an engine's habit does not decide.
	EndingChosen bool
	Truncation   Truncation

	Sampling Sampling
	// TextBias is the part of logit_bias that names text and not ids.
	TextBias  []TextBias
	MaxTokens int
	MinTokens int
	// Choices is the number of independent replies; 0 means 1.
	Choices int
	// Stop strings are matched in the answer only.
	Stop []string
	// StopPattern ends the answer after its first match.
	StopPattern *regexp.Regexp
	StopIDs     []int32
	IncludeStop bool
	IgnoreEOS   bool

	// Streamed says that the client sees each event as it comes.
	Streamed    bool
	Logprobs    bool
	TopLogprobs int
	ReturnIDs   bool

	CacheSalt string
	Priority  *int

	// Extra is a JSON object of the fields that are for the engine.
	Extra json.RawMessage
}

// Truncation cuts a prompt that is too long.
type Truncation struct {
	// Tokens is the most to keep. 0 keeps all, and -1 as many as leave room for the reply.
	Tokens int
	// KeepStart cuts off the end, and not the start.
	KeepStart bool
}

// TextBias is a bias on each token of a text.
type TextBias struct {
	Text string
	Bias float64
}

// Ending says how the prompt ends.
type Ending uint8

const (
	// NewMessage ends the prompt with the header of a new assistant message.
	NewMessage Ending = iota
	// ContinueMessage leaves the last message open, for the model to go on with.
	ContinueMessage
	// NoHeader closes the last message and adds nothing.
	NoHeader
)

// Tool is a function that the model may call.
type Tool struct {
	Name        string
	Description string
	// Parameters is the JSON Schema of the arguments, keys in the client's order. It may be empty.
	Parameters json.RawMessage
	// Strict holds the arguments to the schema at every strictness level.
	Strict bool
	// Adapted marks a tool of another kind that is shown as a function. Its Parameters and Strict are not the client's.
	Adapted bool
	// Deferred tools may be called, but are left out of the prompt's list of tools.
	Deferred bool
}

// ToolChoice says whether the model may, must or must not call a tool.
type ToolChoice struct {
	Mode ChoiceMode
	// Name is the tool that ChoiceNamed demands.
	Name string
}

// ChoiceMode is the kind of a ToolChoice.
type ChoiceMode uint8

// The modes of a ToolChoice.
const (
	ChoiceAuto ChoiceMode = iota
	ChoiceNone
	ChoiceRequired
	ChoiceNamed
)

// Forced reports whether the reply must hold a call.
func (c ToolChoice) Forced() bool { return c.Mode == ChoiceRequired || c.Mode == ChoiceNamed }

// Format constrains the answer.
type Format struct {
	Kind FormatKind
	// Name, Description and Schema belong to FormatJSONSchema.
	Name        string
	Description string
	Schema      json.RawMessage
	// Source is the text of a FormatRegex, FormatGrammar or FormatStructuralTag.
	Source string
	// Options are the answers that FormatChoice allows.
	Options []string
}

// FormatKind is the kind of a Format.
type FormatKind uint8

// The kinds of a Format.
const (
	FormatText FormatKind = iota
	FormatJSONObject
	FormatJSONSchema
	FormatRegex
	FormatChoice
	FormatGrammar
	FormatStructuralTag
)

// Tool returns the declared tool of that name, or nil.
func (r *Request) Tool(name string) *Tool {
	for i := range r.Tools {
		if r.Tools[i].Name == name {
			return &r.Tools[i]
		}
	}
	return nil
}

// CallCount returns the number of calls in the conversation so far.
func (r *Request) CallCount() (n int) {
	for i := range r.Messages {
		n += len(r.Messages[i].Calls)
	}
	return n
}
