package parse

import (
	"strings"

	"gasket/chat"
	"gasket/internal/format/reader"
	"gasket/internal/format/schema"
	"gasket/internal/format/spec"
)

// Options describe one output.
type Options struct {
	Dialect *spec.Dialect
	Tools   []chat.Tool
	// NoCalls drops every call.
	NoCalls bool
	// SingleCall ends the turn where a second call begins.
	SingleCall bool
	Start      chat.Start
	// OpenCode opens the Markdown code that a prefill has left open. See reader.OpenCode.
	OpenCode string
	// IsControl says whether text is a control token of the model. It is nil where ids are not known.
	IsControl func(text string) bool
	// Endless lets nothing end the turn.
	Endless bool
	// Preview reports a call's arguments as they come. Such a call never pauses the parser.
	Preview bool

	// Strictness says on which faults the parser pauses.
	Strictness Strictness
	// PauseAtAnswer and PauseAtCall pause once, where the answer or its first call begins.
	// A forbidden call pauses only if no answer has come before it.
	PauseAtAnswer, PauseAtCall bool
	// Verbatim takes all that follows the answer's first character for text.
	Verbatim bool
	// EarlierCalls is the number of calls in the conversation so far.
	EarlierCalls int
	SchemaLimits schema.Limits
}

// Follow sets what the conversation so far means for the output. A prefill may have left code or reasoning open.
func (o *Options) Follow(req *chat.Request) {
	o.EarlierCalls = req.CallCount()
	if req.Ending != chat.ContinueMessage || len(req.Messages) == 0 {
		return
	}
	prefill := req.Messages[len(req.Messages)-1].Content
	if r := &o.Dialect.Reasoning; r.Open != "" && strings.HasPrefix(strings.TrimSpace(prefill), r.Open) {
		if _, answer, isClosed := strings.Cut(prefill, r.Close); isClosed {
			prefill = answer
		} else if o.Start == chat.InAnswer {
			o.Start = chat.InReasoning
		}
	}
	o.OpenCode = reader.OpenCode(prefill)
}

func (o *Options) mayCall() bool { return len(o.Tools) > 0 && !o.NoCalls }

// callsAreText reports whether the client may be one that describes tools in its prompt and reads the calls itself.
func (o *Options) callsAreText() bool {
	return len(o.Tools) == 0 && o.EarlierCalls == 0 && o.Dialect.Calls.PlainTags
}
