package gbnf

import (
	"maps"
	"slices"
	"unicode/utf8"
)

// maxSpellings bounds the distinct tokens that are traced. Any further ones count as exposed.
const maxSpellings = 64

// exposedTokens returns the token rules that can follow the first characters of a token that they match.
//
// Under "<" <[id]>, where the token is spelled <x>, llama.cpp lets that token through at the start: the
// literal takes its "<", and the rule its id. It then finds no way to accept the token, and aborts.
func (g *Grammar) exposedTokens() []*Expr {
	// The empty spelling stands for any token.
	rules := map[string][]*Expr{}
	for i := range g.Rules {
		g.Rules[i].Body.Walk(func(e *Expr) {
			if e.Kind == OtherToken {
				rules[""] = append(rules[""], e)
			} else if e.Kind == Token && utf8.RuneCountInString(e.Text) > 1 {
				rules[e.Text] = append(rules[e.Text], e)
			}
		})
	}
	var exposed []*Expr
	for i, spelling := range slices.Sorted(maps.Keys(rules)) {
		var before map[*Expr]progress
		if i < maxSpellings && len(spelling) < 64 {
			before = g.trace([]rune(spelling))
		}
		for _, rule := range rules[spelling] {
			if before == nil || before[rule] > atStart {
				exposed = append(exposed, rule)
			}
		}
	}
	return exposed
}

// progress has bit n set if the text so far may end with the first n characters of a spelling.
// It is 0 for a place that has not been reached.
type progress uint64

const atStart progress = 1

// tracer finds the progress at each token rule. It merges all uses of a rule, and so errs towards more.
type tracer struct {
	spelling    []rune
	bodies      map[string]*Expr
	entry, exit map[string]progress
	users       map[string]map[string]bool
	before      map[*Expr]progress

	current string
	queue   []string
	queued  map[string]bool
}

func (g *Grammar) trace(spelling []rune) map[*Expr]progress {
	t := &tracer{
		spelling: spelling, bodies: g.Bodies(),
		entry: map[string]progress{Root: atStart}, exit: map[string]progress{},
		users: map[string]map[string]bool{}, before: map[*Expr]progress{}, queued: map[string]bool{},
	}
	for t.schedule(Root); len(t.queue) > 0; {
		t.current, t.queue = t.queue[0], t.queue[1:]
		t.queued[t.current] = false
		if exit := atStart | t.after(t.bodies[t.current], t.entry[t.current]); exit&^(t.exit[t.current]|atStart) != 0 {
			t.exit[t.current] |= exit
			for user := range t.users[t.current] {
				t.schedule(user)
			}
		}
	}
	return t.before
}

func (t *tracer) schedule(rule string) {
	if !t.queued[rule] && t.bodies[rule] != nil {
		t.queue, t.queued[rule] = append(t.queue, rule), true
	}
}

func (t *tracer) after(e *Expr, at progress) progress {
	switch e.Kind {
	case Sequence:
		for i := range e.Items {
			at = t.after(&e.Items[i], at)
		}
	case Choice:
		var all progress
		for i := range e.Items {
			all |= t.after(&e.Items[i], at)
		}
		return all
	case Repetition:
		return t.afterRepetition(e, at)
	case Reference:
		return t.afterRule(e.Text, at)
	case Literal:
		for _, char := range e.Text {
			if char != 0 {
				at = t.afterChar(Set{{char, char}}, at)
			}
		}
	case Class:
		return t.afterChar(e.Chars, at)
	case Token, OtherToken:
		t.before[e] |= at
		return atStart
	}
	return at
}

func (t *tracer) afterRepetition(e *Expr, at progress) progress {
	// Assuming the worst at once keeps nested repetitions from multiplying the work.
	if e.Max != 1 && generated(&e.Items[0]) > 8 {
		at = ^progress(0)
	}
	for {
		exit := t.after(&e.Items[0], at)
		if e.Max == 1 || exit&^at == 0 {
			if e.Min == 0 {
				exit |= at
			}
			return exit
		}
		at |= exit
	}
}

func (t *tracer) afterRule(name string, at progress) progress {
	if t.users[name] == nil {
		t.users[name] = map[string]bool{}
	}
	t.users[name][t.current] = true
	if at&^t.entry[name] != 0 {
		t.entry[name] |= at
		t.schedule(name)
	}
	return t.exit[name] | atStart
}

func (t *tracer) afterChar(chars Set, at progress) progress {
	if len(t.spelling) == 0 {
		return atStart | atStart<<1
	}
	next := atStart
	for n := 0; n < len(t.spelling)-1 && at>>n != 0; n++ {
		if at&(1<<n) != 0 && chars.Has(t.spelling[n]) {
			next |= 1 << (n + 1)
		}
	}
	return next
}
