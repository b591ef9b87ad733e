package grammar

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"gasket/internal/format/grammar/gbnf"
	"gasket/internal/format/schema"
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

// textKey is all that a string's rules depend on.
type textKey struct {
	length  schema.Span
	pattern string
	escaped bool
	closer  string
}

// stringRest returns a string of the shape, from after its opener to the end of its closer.
func (v *values) stringRest(shape *schema.Shape, escaped bool, closer string) gbnf.Expr {
	key := textKey{length: schema.Span{Max: schema.Unbounded}, escaped: escaped, closer: closer}
	if v.affords(0) {
		key.length, key.pattern = shape.Length, cmp.Or(shape.Pattern, v.schema.FormatPattern(shape))
	}
	return v.stringOf(key)
}

func (b *builder) stringOf(key textKey) gbnf.Expr {
	if known, ok := b.texts[key]; ok {
		return known
	}
	t := text{guard: b.dataGuard, escaped: key.escaped, closer: b.markup(key.closer)}
	expr, ok := gbnf.Expr{}, false
	if key.pattern != "" {
		if states, err := patternStates(`(?s:.*)(?:`+key.pattern+`)(?s:.*)`, b.target.maxStates); err == nil {
			t.states = states
			expr, ok = b.spell(t, min(b.target.maxStates, (b.ceiling-b.size)/bytesPerState))
		}
		if !ok {
			looser := key
			looser.pattern = ""
			expr = b.stringOf(looser)
		}
	} else {
		expr = b.counted(t, key)
	}
	b.texts[key] = expr
	return expr
}

// bytesPerState is about the length of one state's rule.
const bytesPerState = 150

// counted returns a string of the key's length. Counting stops at a character that could begin
// markup: to go on would take a rule for each length and each state of the guard.
func (b *builder) counted(t text, key textKey) gbnf.Expr {
	limit := max(min(b.target.maxCounted, (b.ceiling-b.size)/bytesPerState), 0)
	least, most := min(key.length.Min, limit), key.length.Max
	if least == 0 && most == schema.Unbounded && key.length.Min == 0 {
		t.states = []gbnf.State{freeState(0)}
		expr, _ := b.spell(t, unlimited)
		return expr
	}
	if most > limit || most < least {
		most = schema.Unbounded
	}
	if looser := (schema.Span{Min: least, Max: most}); looser != key.length {
		key.length = looser
		return b.stringOf(key)
	}
	free := least
	if most != schema.Unbounded {
		free = most + 1
	}
	t.states = append(make([]gbnf.State, free), freeState(free))
	for i := range free {
		if t.states[i].Final = i >= least; i < most {
			t.states[i].Edges = []gbnf.Edge{{Chars: gbnf.AnyChar.Minus(t.guard.starts), To: i + 1}, {Chars: t.guard.starts, To: free}}
		}
	}
	expr, _ := b.spell(t, unlimited)
	return expr
}

// position is a state of a text together with one of its guard.
type position struct{ state, guard int }

// spell writes a rule for each position. It fails if there are too many, or if no text fits.
func (b *builder) spell(t text, maxRules int) (gbnf.Expr, bool) {
	positions, product := t.product(b.target, maxRules)
	live := liveStates(product)
	if len(product) > maxRules || !live[0] {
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

func (t *text) handsOver(target target, at position) bool {
	return target.freeText && at.guard == 0 && len(t.guard.words) > 0 && t.isFree(at.state)
}

// product stops soon after it has more than limit states.
func (t *text) product(target target, limit int) ([]position, []gbnf.State) {
	positions, index := []position{{}}, map[position]int{{}: 0}
	for i := 0; i < len(positions) && len(positions) <= limit; i++ {
		t.edges(target, positions[i], func(_ gbnf.Set, to position) {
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
			t.edges(target, at, func(chars gbnf.Set, to position) {
				states[i].Edges = append(states[i].Edges, gbnf.Edge{Chars: chars, To: index[to]})
			})
		}
	}
	return positions, states
}

func (t *text) edges(target target, at position, visit func(gbnf.Set, position)) {
	if t.handsOver(target, at) {
		return
	}
	for _, edge := range t.states[at.state].Edges {
		for _, guarded := range t.guard.states[at.guard].Edges {
			if chars := edge.Chars.Intersect(guarded.Chars); len(chars) > 0 {
				visit(chars, position{edge.To, guarded.To})
			}
		}
	}
}

// liveStates says of each state whether it leads to a final one.
func liveStates(states []gbnf.State) []bool {
	live, sources := make([]bool, len(states)), make([][]int, len(states))
	var queue []int
	for i, state := range states {
		if state.Final {
			queue = append(queue, i)
		}
		for _, edge := range state.Edges {
			sources[edge.To] = append(sources[edge.To], i)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if i := queue[0]; !live[i] {
			live[i], queue = true, append(queue, sources[i]...)
		}
	}
	return live
}
