package main

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/dialect"
	"gasket/internal/codec/textfile"
	"gasket/internal/format/derive"
	"gasket/internal/format/spec"
	"gasket/internal/weights/checkpoint"
)

// templateLine is the part of a line that stands in place of a dialect.
type templateLine struct {
	Template  string         `json:"template"`
	Variables jsontext.Value `json:"chat_template_kwargs"`
}

var errNoDialect = errors.New("no dialect fits the template")

const maxTemplateDialects = 1024

// templateDialects keeps the outcome for each template and its variables, since many lines name the same.
type templateDialects map[[2]string]templateDialect

type templateDialect struct {
	dialect *dialect.Dialect
	err     error
}

func (known templateDialects) of(line templateLine) (*dialect.Dialect, error) {
	key := [2]string{line.Template, string(line.Variables)}
	outcome, found := known[key]
	if !found {
		if len(known) == maxTemplateDialects {
			clear(known)
		}
		outcome.dialect, outcome.err = line.dialect()
		known[key] = outcome
	}
	return outcome.dialect, outcome.err
}

// dialect returns the one that serve would use for a model with the template.
func (line templateLine) dialect() (*dialect.Dialect, error) {
	if kind := line.Variables.Kind(); len(line.Variables) > 0 && kind != '{' && kind != 'n' {
		return nil, errors.New("chat_template_kwargs must be a JSON object")
	}
	file, err := textfile.Read(line.Template)
	if err != nil {
		return nil, fmt.Errorf("template: %w", err)
	}
	template, withTools, err := checkpoint.Templates(string(file))
	if err != nil {
		return nil, fmt.Errorf("template %s %w", line.Template, err)
	}
	evidence := spec.Evidence{Template: template + withTools}
	if withTools != "" {
		template = withTools
	}
	source := derive.Source{Template: template, Variables: line.Variables}
	var choice derive.Choice
	if choice, err = derive.Choose(source, evidence); err == nil {
		err = choice.Untried
	}
	if err != nil {
		return nil, fmt.Errorf("%w %s: %w", errNoDialect, line.Template, err)
	}
	return (*dialect.Dialect)(choice.Handle()), nil
}
