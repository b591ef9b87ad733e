// Package prompt turns a conversation into the text that a model was trained on.
package prompt

import (
	"gasket/chat"
	"gasket/internal/format/jinja"
	"gasket/internal/format/origin"
)

// Renderer writes prompts in one model's format. It is safe for concurrent use.
type Renderer interface {
	// Render marks every byte that came from req as foreign, and does not change req.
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
}

// Format makes the Renderer of one family for a checkpoint.
type Format func(Files) (Renderer, error)
