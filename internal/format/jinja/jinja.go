// Package jinja runs chat templates as Hugging Face transformers does: Jinja with trim_blocks,
// lstrip_blocks and loop controls, in the immutable sandbox, with Python's values and spelling.
//
// Its strings remember which of their bytes came from a request, through every operation.
// Only the template's own text and Trusted strings come out unmarked.
package jinja

import (
	"cmp"
	"fmt"

	"gasket/internal/format/origin"
)

// Template is a parsed template. It is safe for concurrent use.
type Template struct {
	body []statement
	// names numbers every variable that the source mentions.
	names map[string]int
}

// Parse reads a template. A statement, filter, test or method that is not supported is an error here, not in Render.
func Parse(source string) (*Template, error) {
	tokens, err := lex(source)
	if err != nil {
		return nil, err
	}
	p := &parser{tokens: tokens, names: map[string]int{}}
	body, _ := p.body()
	if p.err != nil {
		return nil, p.err
	}
	return &Template{body: body, names: p.names}, nil
}

// Mentions reports whether the template has a variable of that name.
func (t *Template) Mentions(name string) bool {
	_, found := t.names[name]
	return found
}

// Render runs the template with the given variables, which it does not change.
// The error is an *Error or a *LimitError.
func (t *Template) Render(variables *Dict, limits Limits) (origin.Text, error) {
	r := &run{limits: limits.OrDefault(), globals: make([]Value, len(t.names))}
	r.steps = r.limits.Steps
	for name, id := range t.names {
		if value := variables.Get(name); value != nil {
			r.globals[id] = value
		} else if function, found := functions[name]; found {
			r.globals[id] = function
		}
	}
	r.block(t.body)
	if r.err != nil {
		return origin.Text{}, r.err
	}
	return flatten(r.out, r.outSize), nil
}

// Limits bound one Render. A zero field takes its default.
type Limits struct {
	// Steps counts statements, rounds of loops, and the items and text that operations go through.
	Steps int
	// Output is the size in bytes of the result, and of any string on the way to it.
	Output int
	// Depth is how deep macro calls and values may nest.
	Depth int
}

// The defaults of Limits leave room for a request of 64 MiB.
const (
	DefaultSteps  = 20_000_000
	DefaultOutput = 128 << 20
	DefaultDepth  = 256
)

// OrDefault fills in the zero fields.
func (l Limits) OrDefault() Limits {
	return Limits{cmp.Or(l.Steps, DefaultSteps), cmp.Or(l.Output, DefaultOutput), cmp.Or(l.Depth, DefaultDepth)}
}

// LimitError says which of the Limits was passed.
type LimitError struct {
	// Unit is "steps", "bytes of output" or "levels of nesting".
	Unit  string
	Limit int
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("more than the limit of %d %s", e.Limit, e.Unit)
}

func tooDeep(limit int) error { return &LimitError{"levels of nesting", limit} }

// Error is a fault in a template, or its own raise_exception. It holds no text from a request.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }
