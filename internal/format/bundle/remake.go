package bundle

import (
	"gasket/chat"
)

// Options returns those that the model was made with.
func (m *Model) Options() Options { return m.parts.Options }

// With makes the same model under other options.
func (m *Model) With(options Options) (*Model, error) {
	parts := m.parts
	parts.Options = options
	return New(parts)
}

// Template returns the chat template in the model's files, which may be empty.
func (m *Model) Template() string { return m.parts.Checkpoint.Template }

// OpeningToken returns the text of the token that may begin a prompt, or nothing.
func (m *Model) OpeningToken() string { return m.parts.Checkpoint.SpecialTokens["bos_token"] }

// HasOwnRenderer reports whether prompts come from Go code, and not from a template.
func (m *Model) HasOwnRenderer() bool { return m.ownRenderer }

// MergeArgs lays one JSON object of template variables over another, as a request's are laid over the defaults.
// Either may be empty.
func MergeArgs(defaults, own []byte) []byte {
	args, _ := parseDefaultArgs(defaults) // What is no object sets nothing.
	return args.fill(&chat.Request{TemplateArgs: own}).TemplateArgs
}
