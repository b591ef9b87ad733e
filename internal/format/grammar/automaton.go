package grammar

import (
	"gasket/internal/format/grammar/gbnf"
	"gasket/internal/format/schema"
)

// explore numbers the states that can be reached from the zero value of S. It returns none if they are too many.
// step reports a state's edges, and returns whether it is final.
func explore[S comparable](b *builder, step func(at S, edge func(gbnf.Set, S)) bool) (states []gbnf.State) {
	limit, found := b.affordableStates(), make([]S, 1)
	index := map[S]int{found[0]: 0}
	for edges := 0; len(states) < len(found); {
		var state gbnf.State
		state.Final = step(found[len(states)], func(chars gbnf.Set, to S) {
			if _, ok := index[to]; !ok {
				index[to], found = len(found), append(found, to)
			}
			state.Edges = append(state.Edges, gbnf.Edge{Chars: chars, To: index[to]})
		})
		if edges += len(state.Edges); !b.work.Spend(stepsPerVisit*len(state.Edges)) || len(found) > limit || edges > 2*edgesPerState*limit {
			b.wasted += max(limit, 0)
			return nil
		}
		states = append(states, state)
	}
	return states
}

// intersect returns an automaton for the texts that both take.
func (b *builder) intersect(left, right []gbnf.State) []gbnf.State {
	liveLeft, liveRight := liveStates(left), liveStates(right)
	return explore(b, func(at [2]int, edge func(gbnf.Set, [2]int)) bool {
		for _, x := range left[at[0]].Edges {
			if !b.work.Spend(1) {
				break
			}
			for _, y := range right[at[1]].Edges {
				if chars := b.overlap(x.Chars, y.Chars); len(chars) > 0 && liveLeft[x.To] && liveRight[y.To] {
					edge(chars, [2]int{x.To, y.To})
				}
			}
		}
		return left[at[0]].Final && right[at[1]].Final
	})
}

// ofLength returns an automaton for those of the texts that have such a length.
func (b *builder) ofLength(states []gbnf.State, length schema.Span) []gbnf.State {
	type counted struct{ state, count int }
	live := liveStates(states)
	return explore(b, func(at counted, edge func(gbnf.Set, counted)) bool {
		next := at.count + 1
		if length.Max == schema.Unbounded {
			next = min(next, length.Min)
		}
		for _, e := range states[at.state].Edges {
			if live[e.To] && next <= length.Max {
				edge(e.Chars, counted{e.To, next})
			}
		}
		return states[at.state].Final && at.count >= length.Min
	})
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
