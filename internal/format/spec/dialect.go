// Package spec describes each model family's markup as data: one YAML file a family.
// The parser reads by it and the grammars write by it. docs/dialect-files.md explains every key.
package spec

import (
	"regexp"
	"slices"
	"sync"
)

// Dialect is the markup of one family of models. It does not change once it is loaded.
type Dialect struct {
	Version     int    `yaml:"version"`
	Name        string `yaml:"name"`
	Description string `yaml:"description"`

	// Signs recognise a checkpoint of the family; any one of them is enough.
	Signs []Sign `yaml:"signs"`
	// Priority decides where a checkpoint shows the signs of two families. The higher wins.
	Priority   int         `yaml:"priority"`
	Lookalikes []Lookalike `yaml:"lookalikes"`

	// StopTokens end a turn, along with those that the checkpoint names.
	StopTokens []string `yaml:"stop_tokens"`
	// Tokens are the family's other control tokens. They matter where ids are not known.
	Tokens []string `yaml:"other_tokens"`
	// Sigil is a control token that stands inside the markers, and makes any tag markup.
	Sigil string `yaml:"sigil"`
	// Spellings are the markers that are not one tag in angle brackets. {words} stands for any text.
	Spellings []string `yaml:"markers"`

	// Messages is set where the output is a series of messages with headers, not prose with tags in it.
	Messages  *Messages `yaml:"messages"`
	Reasoning Reasoning `yaml:"reasoning"`
	Answer    Answer    `yaml:"answer"`
	Calls     Calls     `yaml:"calls"`
	// End is the markup between the rest of a turn and its stop token.
	End string `yaml:"end"`
	// Forms are further ways to write well-formed calls.
	Forms []Calls `yaml:"forms"`
	// Variants are other formats' calls that the model is known to slip into. They are mended, and never written.
	Variants []Calls `yaml:"variants"`
	// Layouts are for releases that pad the same markers in another way.
	Layouts []Layout `yaml:"layouts"`
	Prompt  Prompt   `yaml:"prompt"`

	// Markers are found in all of the above.
	Markers []Marker `yaml:"-"`

	tags *regexp.Regexp
	// releases are the dialect for the checkpoints that show the signs of one form.
	releases  []*Dialect
	isRelease bool
	file      *file
	compiled  *compiled
}

// Source returns the file that the dialect was loaded from.
func (d *Dialect) Source() string { return d.file.source }

// HasCalls reports whether the dialect can express a tool call.
func (d *Dialect) HasCalls() bool { return d.Calls.Head != "" }

// HasReasoning reports whether the dialect sets thoughts apart. It may have no opener for them.
func (d *Dialect) HasReasoning() bool { return d.Reasoning.Close != "" }

// Answer is the wrapper around the text that is meant for the user.
type Answer struct {
	Open  string `yaml:"open"`
	Close string `yaml:"close"`
	// Always is set if it is written even when it is empty.
	Always bool `yaml:"always"`
}

// Reasoning is how the model sets its thoughts apart. It is empty for a model that has none.
type Reasoning struct {
	ReasoningText `yaml:",inline"`
	// OtherOpeners open it too, at the start of a turn, and OtherClosers close it too.
	OtherOpeners []string `yaml:"other_openers"`
	OtherClosers []string `yaml:"other_closers"`
	// PromptOpens is set if the prompts of some release open it, so that the output has only its closer.
	// It is for chat mode, which cannot see the prompt.
	PromptOpens bool `yaml:"prompt_opens"`

	// LoneCloser is set if a turn with no reasoning may begin with the closer.
	LoneCloser bool `yaml:"lone_closer"`

	// Open and Close are the markers, without padding.
	Open  string `yaml:"-"`
	Close string `yaml:"-"`
	// Label is the word that follows the last marker of Open in some dialects.
	Label string `yaml:"-"`
}

// ReasoningText is what the model writes around its thoughts, with the padding.
type ReasoningText struct {
	// Enter goes up to the first thought, and Leave from the last up to the answer or the first call.
	Enter string `yaml:"open"`
	Leave string `yaml:"close"`
}

// Messages is how a series of messages is framed.
type Messages struct {
	// Close ends a message, and Open begins the next header as far as the prompt begins the first.
	Close string `yaml:"close"`
	Open  string `yaml:"open"`
	// Answer is the rest of the header of the answer, and AnswerClose ends it, up to the stop token.
	Answer      string `yaml:"answer"`
	AnswerClose string `yaml:"answer_close"`
	// OtherAnswers are further headers of text that is meant for the user.
	OtherAnswers []string `yaml:"other_answers"`
	// CallStop is the stop token that follows a call.
	CallStop string `yaml:"call_stop"`
	// Role is the model's own name in a header, and OtherRoles those of the others who may speak.
	Role       string    `yaml:"role"`
	OtherRoles []string  `yaml:"other_roles"`
	Channels   []Channel `yaml:"channels"`
	// Recipient comes before the name of the tool that a header addresses.
	Recipient string `yaml:"recipient"`
	// ContentTypes may stand in a header without a marker.
	ContentTypes []string `yaml:"content_types"`
	// BuiltIns are the tools that the model may call unasked; "browser" covers "browser.open".
	BuiltIns []string `yaml:"built_in_tools"`
}

// Channel is one kind of message.
type Channel struct {
	Name      string `yaml:"name"`
	Reasoning bool   `yaml:"reasoning"`
}

// Layout replaces the padding of a dialect, or the markers of its reasoning, in the checkpoints that show its sign. What it leaves out stays.
type Layout struct {
	Sign      Sign          `yaml:"sign"`
	Reasoning ReasoningText `yaml:"reasoning"`
	Calls     CallText      `yaml:"calls"`

	// Dialect is the result.
	Dialect *Dialect `yaml:"-"`
}

// For returns the dialect as one checkpoint writes it, so that a grammar or a hand-over forces nothing strange on the model.
func (d *Dialect) For(evidence Evidence) *Dialect {
	for _, layout := range d.Layouts {
		if evidence.shows(layout.Sign) {
			return layout.Dialect.For(evidence)
		}
	}
	for _, release := range d.releases {
		if slices.ContainsFunc(release.Calls.Signs, evidence.shows) {
			return release
		}
	}
	return d
}

// EachForm returns the dialect, and then a copy for each of its Forms with that as its Calls. All have the same markers.
func (d *Dialect) EachForm() []*Dialect {
	all := []*Dialect{d}
	for i, form := range d.Forms {
		other := *d
		other.Calls, other.Forms, other.compiled = form, slices.Concat([]Calls{d.Calls}, d.Forms[:i], d.Forms[i+1:]), &compiled{}
		all = append(all, &other)
	}
	return all
}

type compiled struct {
	once  sync.Once
	value any
}

// Compiled keeps the parser's tables for as long as their dialect lives. Every caller must pass the same function.
func Compiled[T any](d *Dialect, compile func(*Dialect) T) T {
	d.compiled.once.Do(func() { d.compiled.value = compile(d) })
	return d.compiled.value.(T)
}

// Handle is a Dialect with its fields hidden. The public type is defined as one.
type Handle struct{ dialect *Dialect }

// Handle wraps the dialect.
func (d *Dialect) Handle() *Handle { return &Handle{d} }

// Dialect unwraps the dialect. That of a nil Handle is nil.
func (h *Handle) Dialect() *Dialect {
	if h == nil {
		return nil
	}
	return h.dialect
}
