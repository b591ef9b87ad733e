package grammar

import (
	"gasket/internal/format/grammar/gbnf"
	"gasket/internal/format/schema"
)

type member struct {
	expr     gbnf.Expr
	required bool
}

// order writes a rule for each point in a list of members.
type order struct {
	*builder
	members []member
	// extra is an undeclared member, unless it is empty.
	extra     gbnf.Expr
	separator gbnf.Expr
	// free lets the members come in any order.
	free bool
	// wanted is how many members there must be.
	wanted schema.Span
	// states has nil for a point from which the object cannot be completed.
	states map[orderState]*gbnf.Expr
}

type orderState struct {
	// done is a bit for each member that has come if the order is free, and otherwise the number passed.
	done int
	// count is the number of members that have come, as far as it matters.
	count int
	// first is set until any member has come.
	first bool
}

// counting returns what a state keeps of a count.
func (o *order) counting(n int) int {
	if o.wanted.Max == schema.Unbounded {
		return min(n, o.wanted.Min)
	}
	return n
}

// isCountable reports whether so many rules are enough to count the members.
func (o *order) isCountable(rules int) bool {
	points, counts := len(o.members)+1, o.counting(o.wanted.Max)
	if o.free {
		points = 1 << len(o.members)
	}
	if o.extra.IsEmpty() {
		counts = min(counts, len(o.members))
	}
	return o.wanted != anyLength && counts < rules/points
}

func (o *order) from(at orderState) (gbnf.Expr, bool) {
	known, ok := o.states[at]
	if !ok {
		if options := o.options(at); options != nil {
			known = new(o.share("members", gbnf.Alt(options...)))
		}
		o.states[at] = known
	}
	if known == nil {
		return gbnf.Expr{}, false
	}
	return *known, true
}

func (o *order) options(at orderState) (options []gbnf.Expr) {
	if at.count > o.wanted.Max {
		return nil
	}
	separator, count := o.separator, o.counting(at.count+1)
	if at.first {
		separator = gbnf.Expr{}
	}
	add := func(written gbnf.Expr, next orderState) {
		if rest, ok := o.from(next); ok {
			options = append(options, gbnf.Seq(written, rest))
		}
	}
	complete := true
	if o.free {
		for i, m := range o.members {
			if at.done&(1<<i) == 0 {
				add(gbnf.Seq(separator, m.expr), orderState{done: at.done | 1<<i, count: count})
				complete = complete && !m.required
			}
		}
	} else if complete = at.done == len(o.members); !complete {
		m := o.members[at.done]
		add(gbnf.Seq(separator, m.expr), orderState{done: at.done + 1, count: count})
		if !m.required {
			add(gbnf.Expr{}, orderState{at.done + 1, at.count, at.first})
		}
	}
	if complete && at.count >= o.wanted.Min {
		options = append(options, gbnf.Expr{})
	}
	switch next := (orderState{done: at.done, count: count}); {
	case o.extra.IsEmpty() || !o.free && !complete:
	case next != at:
		add(gbnf.Seq(separator, o.extra), next)
	default:
		return []gbnf.Expr{gbnf.Seq(o.repeat(gbnf.Seq(separator, o.extra), 0, gbnf.Unbounded), gbnf.Alt(options...))}
	}
	return options
}
