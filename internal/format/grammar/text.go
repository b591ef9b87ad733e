package grammar

import (
	"math"
	"slices"
	"strings"

	"gasket/internal/format/grammar/gbnf"
)

const unlimited = math.MaxInt

// text is a set of strings, and how one is written.
type text struct {
	states []gbnf.State
	guard  *guard
	// escaped is set for the inside of a JSON string.
	escaped bool
	// closer follows the text. Each final state has its own copy, so that only those
	// in which llama.cpp would abort on a token rule have to spell it.
	closer gbnf.Expr
	// whole is set if the text may not end inside what could become a tag.
	whole bool
}

// freeState takes any text from there on.
func freeState(self int) gbnf.State {
	return gbnf.State{Final: true, Edges: []gbnf.Edge{{Chars: gbnf.AnyChar, To: self}}}
}

func (t *text) isFree(state int) bool {
	s := t.states[state]
	return s.Final && len(s.Edges) == 1 && s.Edges[0].To == state && slices.Equal(s.Edges[0].Chars, gbnf.AnyChar)
}

// bytesPerState is about the length of one state's rule.
const bytesPerState = 150

// maxStates bounds the rules for one string or number.
const maxStates = 3000

// maxWasted bounds the time that a schema can spend on automata that are given up.
const maxWasted = 20 * maxStates

// affordableStates leaves half of the room to the rest of the schema.
func (b *builder) affordableStates() int {
	if b.work.Left() < 0 {
		return 0
	}
	return min(maxStates, (b.ceiling-b.size)/bytesPerState/2, maxWasted-b.wasted)
}

// position is a state of a text together with one of its guard.
type position struct{ state, guard int }

// spell writes a rule for each position. It fails if there are too many, or if no text fits.
func (b *builder) spell(t text, maxRules int) (gbnf.Expr, bool) {
	overlap := b.overlap
	if maxRules == unlimited {
		overlap = gbnf.Set.Intersect
	}
	positions, product := t.product(b.target, maxRules, overlap)
	live := liveStates(product)
	if len(product) > maxRules || !live[0] || maxRules != unlimited && (b.work.Left() < 0 || countWide(product, live) > b.target.maxWide) {
		b.wasted += len(product)
		return gbnf.Expr{}, false
	}
	names := make([]string, len(product))
	for i := range names {
		names[i] = b.newName("text")
	}
	for i, state := range product {
		var options []gbnf.Expr
		for _, edge := range state.Edges {
			if live[edge.To] {
				options = append(options, b.step(edge.Chars, t.escaped, gbnf.Ref(names[edge.To]))...)
			}
		}
		if t.handsOver(b.target, positions[i]) {
			options = append(options, gbnf.Seq(b.freeText(t), t.closer))
		} else if state.Final {
			options = append(options, t.closer)
		}
		if live[i] {
			b.define(names[i], gbnf.Alt(options...))
		}
	}
	return gbnf.Ref(names[0]), true
}

// countWide counts the states that take an alphabet or more, and so a large part of a vocabulary.
func countWide(states []gbnf.State, live []bool) (n int) {
	for _, state := range states {
		var size rune
		for _, edge := range state.Edges {
			for _, span := range edge.Chars {
				if live[edge.To] {
					size += span.High - span.Low + 1
				}
			}
		}
		if size >= 26 {
			n++
		}
	}
	return n
}

func (t *text) handsOver(target target, at position) bool {
	return target.freeText && at.guard == 0 && len(t.guard.words) > 0 && t.isFree(at.state)
}

// product stops soon after it has more than limit states.
func (t *text) product(target target, limit int, overlap func(x, y gbnf.Set) gbnf.Set) ([]position, []gbnf.State) {
	positions, index := []position{{}}, map[position]int{{}: 0}
	for i := 0; i < len(positions) && len(positions) <= limit; i++ {
		t.edges(target, positions[i], overlap, func(_ gbnf.Set, to position) {
			if _, ok := index[to]; !ok {
				index[to] = len(positions)
				positions = append(positions, to)
			}
		})
	}
	states := make([]gbnf.State, len(positions))
	for i, at := range positions {
		insideTag := strings.HasPrefix(t.guard.states[at.guard].Pending, "<")
		if states[i].Final = t.states[at.state].Final && (!t.whole || !insideTag); len(positions) <= limit {
			t.edges(target, at, overlap, func(chars gbnf.Set, to position) {
				states[i].Edges = append(states[i].Edges, gbnf.Edge{Chars: chars, To: index[to]})
			})
		}
	}
	return positions, states
}

func (t *text) edges(target target, at position, overlap func(x, y gbnf.Set) gbnf.Set, visit func(gbnf.Set, position)) {
	if t.handsOver(target, at) {
		return
	}
	for _, edge := range t.states[at.state].Edges {
		for _, guarded := range t.guard.states[at.guard].Edges {
			if chars := overlap(edge.Chars, guarded.Chars); len(chars) > 0 {
				visit(chars, position{edge.To, guarded.To})
			}
		}
	}
}
