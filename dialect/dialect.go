// Package dialect names the markup in which a family of models writes its reasoning and its tool calls.
// A dialect is built in, or comes from a YAML file, which docs/dialect-files.md describes.
package dialect

import (
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/proof"
	"gasket/internal/format/spec"
)

// Dialect is the markup of one family. It cannot be changed, and is safe for concurrent use.
type Dialect spec.Handle

func wrap(d *spec.Dialect, err error) (*Dialect, error) {
	if err != nil {
		return nil, err
	}
	return (*Dialect)(d.Handle()), nil
}

func (d *Dialect) spec() *spec.Dialect { return (*spec.Handle)(d).Dialect() }

// Names returns the names of the built-in dialects, sorted.
func Names() []string { return spec.Choices() }

// Named returns a built-in dialect.
func Named(name string) (*Dialect, error) { return wrap(spec.Named(name)) }

// Load reads a dialect file. It refuses, with the line at fault, an unknown key, a contradiction,
// and markup that does not read back as it was written.
func Load(file io.Reader) (*Dialect, error) {
	source, err := io.ReadAll(io.LimitReader(file, spec.MaxFileBytes+1))
	if err != nil {
		return nil, err
	}
	d, err := spec.Load(source)
	if err != nil {
		return nil, err
	}
	return wrap(d, proof.Own(d))
}

// Evidence is what a model's files show of its family. Any part may be missing.
type Evidence struct {
	// Template is the source of the chat template.
	Template string
	// Architectures are the names in config.json, or a GGUF file's one architecture.
	Architectures []string
	// Tokens are the vocabulary's control tokens.
	Tokens []string
}

// Detect returns the built-in dialect that the evidence shows, which is "plain" if it shows no markup.
// For the markup of an unknown family, the error says what was found.
func Detect(evidence Evidence) (*Dialect, error) { return wrap(spec.Detect(spec.Evidence(evidence))) }

// Name returns the dialect's name, such as "hermes".
func (d *Dialect) Name() string { return d.spec().Name }

// Description says which models write the dialect.
func (d *Dialect) Description() string { return d.spec().Description }

// Source returns the dialect's file, which Load reads.
func (d *Dialect) Source() string { return d.spec().Source() }

// StopTokens returns the tokens that end a turn. A model's files may name more.
func (d *Dialect) StopTokens() []string { return slices.Clone(d.spec().StopTokens) }

// Write returns what a healthy model writes for a message, from the start of its turn up to the stop token.
func (d *Dialect) Write(message chat.Message) (string, error) {
	s := d.spec()
	if message.Reasoning != "" && s.Reasoning.Open == "" {
		return "", fmt.Errorf("the dialect %s has no markup for reasoning", s.Name)
	}
	for _, call := range message.Calls {
		if !s.HasCalls() {
			return "", fmt.Errorf("the dialect %s has no markup for calls", s.Name)
		}
		if arguments := jsontext.Value(call.Arguments); arguments.Kind() != '{' || !arguments.IsValid() {
			return "", fmt.Errorf("the arguments of %s are not a JSON object", call.Name)
		}
	}
	return s.Write(message), nil
}
