// Package spec describes each model family's markup as data: one file a family.
// The parser reads by these tables and the grammars write by them.
package spec

import (
	"cmp"
	"strings"

	"gasket/internal/format/prompt"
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

	// Tokens are the family's other control tokens. They matter where ids are not known.
	Tokens []string
	// Sigil is a control token that stands inside the markers, and makes any tag markup.
	Sigil string

	// Messages is set where the output is a series of messages with headers, not prose with tags in it.
	Messages  *Messages
	Reasoning Reasoning
	Calls     Calls
	// Variants are other formats' calls that the model is known to slip into. They are mended, and never written.
	Variants []Calls
	// Markers are found in all of the above.
	Markers []Marker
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
	// Enter is what the model writes up to its first thought, and Leave what it writes from its last
	// up to the answer or the first call.
	Enter, Leave string
	// OtherClosers close it too.
	OtherClosers []string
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
	// OtherAnswers are further headers of text that is meant for the user.
	OtherAnswers []string
	// CallStop is the stop token that follows a call.
	CallStop string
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

// Who writes the marker that opens the reasoning.
const (
	openedByModel  = false
	openedByPrompt = true
)

// thinkTags serves the families that reason between <think> and </think>. They pad the opener if they pad the closer.
func thinkTags(leave string, promptOpens bool) Reasoning {
	padding, _, _ := strings.Cut(leave, "</think>")
	return Reasoning{Open: "<think>", Close: "</think>", Enter: "<think>" + padding, Leave: leave, PromptOpens: promptOpens}
}
