package grammar

import (
	"errors"
	resyntax "regexp/syntax"
	"unicode"

	"gasket/internal/format/grammar/gbnf"
	"gasket/internal/format/regex"
)

// edgesPerState bounds an automaton's edges, which can grow as the square of its states.
const edgesPerState = 8

var errPatternTooLarge = regex.ErrTooLarge

// patternStates returns an automaton for the texts that a regular expression matches as a whole.
func (b *builder) patternStates(pattern string, maxStates int) ([]gbnf.State, error) {
	program, err := regex.Compile(pattern, b.work)
	if err != nil {
		return nil, err
	}
	if len(program.Inst) > 4*maxStates {
		return nil, errPatternTooLarge
	}
	a := automaton{program: program.Prog, classes: map[*rune]gbnf.Set{}, index: map[uint32]int{}, starts: []uint32{uint32(program.Start)}}
	for edges := 0; len(a.states) < len(a.starts); {
		var state gbnf.State
		seen := map[visit]bool{}
		if err := a.follow(&state, visit{at: a.starts[len(a.states)]}, seen); err != nil {
			return nil, err
		}
		steps := stepsPerVisit * len(seen)
		for _, edge := range state.Edges {
			steps += len(edge.Chars) / rangesPerStep
		}
		if edges += len(state.Edges); !b.work.Spend(steps) || edges > edgesPerState*maxStates {
			return nil, errPatternTooLarge
		}
		a.states = append(a.states, state)
	}
	return a.states, nil
}

// automaton has a state for the start, and one for each instruction that follows a character.
type automaton struct {
	program *resyntax.Prog
	states  []gbnf.State
	starts  []uint32
	index   map[uint32]int
	// classes has each class by the address of its runes, which the copies in a repetition share.
	classes map[*rune]gbnf.Set
}

// visit is an instruction, and whether a $ lies on the way to it.
type visit struct {
	at    uint32
	ended bool
}

func (a *automaton) follow(state *gbnf.State, v visit, seen map[visit]bool) error {
	if seen[v] {
		return nil
	}
	seen[v] = true
	switch inst := &a.program.Inst[v.at]; inst.Op {
	case resyntax.InstFail:
	case resyntax.InstMatch:
		state.Final = true
	case resyntax.InstAlt, resyntax.InstAltMatch:
		if err := a.follow(state, visit{inst.Out, v.ended}, seen); err != nil {
			return err
		}
		return a.follow(state, visit{inst.Arg, v.ended}, seen)
	case resyntax.InstCapture, resyntax.InstNop:
		return a.follow(state, visit{inst.Out, v.ended}, seen)
	case resyntax.InstEmptyWidth:
		anchor := resyntax.EmptyOp(inst.Arg)
		if anchor != resyntax.EmptyBeginText && anchor != resyntax.EmptyEndText {
			return errors.New("word boundaries and multi-line anchors are not supported")
		}
		if anchor == resyntax.EmptyEndText || len(a.states) == 0 {
			return a.follow(state, visit{inst.Out, v.ended || anchor == resyntax.EmptyEndText}, seen)
		}
	default:
		if !v.ended {
			state.Edges = append(state.Edges, gbnf.Edge{Chars: a.chars(inst), To: a.stateAt(inst.Out)})
		}
	}
	return nil
}

func (a *automaton) stateAt(instruction uint32) int {
	if _, ok := a.index[instruction]; !ok {
		a.index[instruction] = len(a.starts)
		a.starts = append(a.starts, instruction)
	}
	return a.index[instruction]
}

func (a *automaton) chars(inst *resyntax.Inst) gbnf.Set {
	if len(inst.Rune) <= 2 {
		return charsOf(inst)
	}
	if _, ok := a.classes[&inst.Rune[0]]; !ok {
		a.classes[&inst.Rune[0]] = charsOf(inst)
	}
	return a.classes[&inst.Rune[0]]
}

func charsOf(inst *resyntax.Inst) gbnf.Set {
	var ranges []gbnf.Range
	if len(inst.Rune) == 1 {
		char := inst.Rune[0]
		ranges = append(ranges, gbnf.Range{Low: char, High: char})
		if resyntax.Flags(inst.Arg)&resyntax.FoldCase != 0 {
			for other := unicode.SimpleFold(char); other != char; other = unicode.SimpleFold(other) {
				ranges = append(ranges, gbnf.Range{Low: other, High: other})
			}
		}
	}
	for i := 0; i+1 < len(inst.Rune); i += 2 {
		ranges = append(ranges, gbnf.Range{Low: inst.Rune[i], High: inst.Rune[i+1]})
	}
	return gbnf.Set(nil).Union(ranges).Intersect(gbnf.AnyChar)
}
