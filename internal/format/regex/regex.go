// Package regex compiles and matches a client's regular expressions, in Go's syntax, within a bound on the work.
// The regexp package has no such bound: a few kilobytes of pattern can take it seconds and hundreds of megabytes.
package regex

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
)

// ErrTooLarge is the fault of an expression that would take more work than is left.
var ErrTooLarge = errors.New("it is too large")

// Program is a compiled expression, which must not be changed.
type Program struct {
	*syntax.Prog
	// steps is what it took to parse and compile.
	steps int
}

// maxInstructions bounds one program, whatever the meter allows.
const maxInstructions = 100_000

// Compile returns an error that quotes nothing of the expression. A program from the cache costs the meter as much as a new one.
func Compile(text string, meter *Meter) (*Program, error) {
	reading := stepsToParse(text)
	if reading > meter.Left() {
		return nil, ErrTooLarge
	}
	meter.Spend(reading)
	if program := programs.get(text); program != nil {
		if !affords(meter, program.steps-reading) {
			return nil, ErrTooLarge
		}
		return program, nil
	}
	// A copy, or the key would keep the whole request alive in the cache.
	text = strings.Clone(text)
	parsed, err := syntax.Parse(text, syntax.Perl)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, errors.New(fault.Code.String())
	}
	const stepsPerInstruction = 8
	size := instructions(parsed)
	if size > maxInstructions || !affords(meter, stepsPerInstruction*size) {
		return nil, ErrTooLarge
	}
	program := &Program{steps: reading + stepsPerInstruction*size}
	if program.Prog, err = syntax.Compile(parsed.Simplify()); err != nil {
		return nil, err
	}
	programs.put(text, program)
	return program, nil
}

// affords spends nothing on what is not going to be done.
func affords(meter *Meter, steps int) bool { return steps <= meter.Left() && meter.Spend(steps) }

var (
	foldsCase = regexp.MustCompile(`\(\?[a-zA-Z-]*i`)
	wideRange = regexp.MustCompile(`-(?:[^\x00-\x7f]|\\x\{)`)
)

// stepsToParse allows for the two things that the parser writes out: Unicode's classes, and the other cases of a range.
func stepsToParse(text string) int {
	const perByte, perClass, perFoldedClass, perFoldedRange = 8, 2000, 10_000, 150_000
	classes := strings.Count(text, `\p`) + strings.Count(text, `\P`)
	if len(text) > 1<<20 || !foldsCase.MatchString(text) {
		return perByte*len(text) + perClass*classes
	}
	return perByte*len(text) + perFoldedClass*classes + perFoldedRange*len(wideRange.FindAllStringIndex(text, -1))
}

// instructions is about the size of the program, with repetitions written out. The parser has made sure that it fits an int.
func instructions(re *syntax.Regexp) int {
	size := 1
	for _, sub := range re.Sub {
		size += instructions(sub)
	}
	switch re.Op {
	case syntax.OpLiteral:
		return len(re.Rune)
	case syntax.OpRepeat:
		return size * max(re.Min, re.Max, 1)
	}
	return size
}

// maxCachedSteps keeps the cache under about 8 MiB.
const maxCachedSteps = 1 << 19

var programs = cache{byText: map[string]*Program{}}

// cache starts over when it is full, since a program is quick to make again.
type cache struct {
	mu     sync.Mutex
	byText map[string]*Program
	steps  int
}

func (c *cache) get(text string) *Program {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byText[text]
}

func (c *cache) put(text string, program *Program) {
	if program.steps > maxCachedSteps/4 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.steps += program.steps; c.steps > maxCachedSteps {
		clear(c.byText)
		c.steps = program.steps
	}
	c.byText[text] = program
}
