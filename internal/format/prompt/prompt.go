// Package prompt turns a conversation into the text that a model was trained on.
package prompt

import (
	"time"

	"gasket/chat"
	"gasket/internal/format/jinja"
	"gasket/internal/format/origin"
	"gasket/internal/format/spec"
)

// Renderer writes prompts in one model's format. It is safe for concurrent use.
type Renderer interface {
	// Render marks every byte that came from req as untrusted, and does not change req.
	// A request that the format cannot express gives a *chat.Error.
	Render(req *chat.Request) (origin.Text, error)
}

// Files is what a checkpoint says about its own prompts.
type Files struct {
	// Template is the Jinja source of the chat template, or empty.
	Template string
	// ToolTemplate, if there is one, takes its place for a request with tools.
	ToolTemplate string
	// SpecialTokens holds the template's bos_token, eos_token and the like.
	SpecialTokens map[string]string
	// HasToken, if set, reports whether the vocabulary has a control token.
	HasToken func(text string) bool
	// Limits bound the work of the template for one request.
	Limits jinja.Limits
	// OptionName, if set, says what an error calls the option that would mend it.
	OptionName OptionName
}

// OptionName maps a field of the library's options to the name by which a program's users know it.
type OptionName func(field string) string

// Of returns the name of one field.
func (name OptionName) Of(field string) string {
	if name == nil {
		return "Options." + field
	}
	return name(field)
}

// Format makes a Renderer that is written in Go, for a checkpoint.
type Format func(Files) (Renderer, error)

var formats = map[string]Format{
	spec.HarmonyRenderer: Harmony(time.Now), spec.InklingRenderer: Inkling,
	spec.DeepSeekV32Renderer: DeepSeekV32, spec.DeepSeekV4Renderer: DeepSeekV4, spec.DeepSeekV41Renderer: DeepSeekV41,
}

// New returns the renderer that the dialect names, or else one that runs the checkpoint's template.
func New(d *spec.Dialect, files Files) (Renderer, error) {
	if format := formats[d.Prompt.Renderer]; format != nil {
		return format(files)
	}
	return newTemplate(d, files)
}

// StandIn runs an operator's template for a family that otherwise has a renderer in Go.
func StandIn(d *spec.Dialect, files Files) (Renderer, error) {
	general := *d
	general.Reasoning, general.Prompt = spec.Reasoning{}, spec.Plain().Prompt
	general.Prompt.ToolText = nil
	return newTemplate(&general, files)
}
