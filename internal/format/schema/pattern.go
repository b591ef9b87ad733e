package schema

import "gasket/internal/format/regex"

// A schema's patterns may take so many steps to compile, and so many to match, plus some for each byte that is checked.
const (
	compileSteps      = 4_000_000
	matchSteps        = 10_000_000
	matchStepsPerByte = 128
)

// Pattern is a regular expression of a schema's.
type Pattern struct {
	text    string
	program *regex.Program
	meter   *regex.Meter
}

// pattern returns nil for one that cannot be read, or that would take too long to compile.
func (g *graph) pattern(text string) *Pattern {
	known, ok := g.patterns[text]
	if !ok {
		if program, err := regex.Compile(text, g.compiling); err == nil {
			known = &Pattern{text, program, g.matching}
		}
		g.patterns[text] = known
	}
	return known
}

// String returns the expression in Go's syntax.
func (p *Pattern) String() string { return p.text }

// MatchString is false once the schema's patterns have taken too long.
func (p *Pattern) MatchString(text string) bool { return p.program.Match(text, p.meter) }
