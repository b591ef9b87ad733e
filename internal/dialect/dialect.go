// Package dialect describes each model family's markup as data: one file a family.
// The parser reads by these tables and the grammars write by them.
package dialect

import (
	"cmp"

	"gasket/internal/prompt"
)

// Dialect is the markup of one family of models.
type Dialect struct {
	Name string
	// Signs recognise a checkpoint of the family; any one of them is enough.
	Signs []Sign
	// Prompt makes the family's renderer.
	Prompt prompt.Format
	// StopTokens end a turn, along with those that the checkpoint names.
	StopTokens []string

	Markers Markers
	// Messages is set where the output is a series of messages with headers, not prose with tags in it.
	Messages  *Messages
	Reasoning Reasoning
	Calls     Calls
	// Layouts are for releases that pad the same markers in another way.
	Layouts []Layout
}

// Layout replaces the padding of a dialect in the checkpoints that show its sign. What it leaves empty stays.
type Layout struct {
	Sign  Sign
	Leave string
	Calls *Calls
}

// For returns the dialect as one checkpoint writes it, so that a grammar or a hand-over forces nothing strange on the model.
func (d *Dialect) For(evidence Evidence) *Dialect {
	for _, layout := range d.Layouts {
		if evidence.shows(layout.Sign) {
			own := *d
			own.Reasoning.Leave, own.Calls = cmp.Or(layout.Leave, d.Reasoning.Leave), *cmp.Or(layout.Calls, &d.Calls)
			return &own
		}
	}
	return d
}

// HasCalls reports whether the dialect can express a tool call.
func (d *Dialect) HasCalls() bool { return d.Calls.Head != "" }

// Reasoning is how the model sets its thoughts apart. It is empty for a model that has none.
type Reasoning struct {
	// Open and Close are the markers around it, without padding.
	Open, Close string
	// Leave is what the model writes from its last thought up to the answer or the first call.
	Leave string
	// PromptOpens is set if the prompts of some release open it, so that the output has only its closer.
	// It is for chat mode, which cannot see the prompt.
	PromptOpens bool
}

// Messages is how a series of messages is framed.
type Messages struct {
	// Close ends a message, and Open begins the next header as far as the prompt begins the first.
	Close, Open string
	// Answer is the rest of the header of the answer, and AnswerClose ends it, up to the stop token.
	Answer, AnswerClose string
	// Role is the model's own name in a header, and OtherRoles those of the others who may speak.
	Role       string
	OtherRoles []string
	// Channels says for each channel's name whether it carries reasoning.
	Channels []Channel
	// Recipient comes before the name of the tool that a header addresses.
	Recipient string
	// ContentTypes may stand in a header without a marker.
	ContentTypes []string
	// BuiltIns are the tools that the model may call unasked; "browser" covers "browser.open".
	BuiltIns []string
}

// Channel is one kind of message.
type Channel struct {
	Name      string
	Reasoning bool
}
