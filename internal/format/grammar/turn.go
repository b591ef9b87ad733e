package grammar

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"gasket/internal/format/grammar/gbnf"
	"gasket/internal/format/spec"
)

// maxPadding bounds the whitespace before an answer or a call, so that a model cannot loop on it.
const maxPadding = 4

var whitespace = gbnf.Chars(" \t\n")

func (r *Rest) validate(d *spec.Dialect) error {
	opener, _, _ := strings.Cut(d.Calls.BlockOpen+d.Calls.Head, "{name}")
	switch {
	case !d.HasCalls() && (r.At != Answer || r.Want == Call):
		return fmt.Errorf("the %s dialect has no calls", d.Name)
	case r.At == InCall && r.Tool == nil, r.At == Answer && r.Want == Call && len(r.Tools) == 0:
		return errors.New("a grammar for a call needs a tool")
	case !strings.HasPrefix(opener, r.Opened):
		return fmt.Errorf("what is written is not the start of a %s call", d.Name)
	}
	return nil
}

func (b *builder) turn() (gbnf.Expr, error) {
	var body gbnf.Expr
	switch b.rest.At {
	case InCall:
		b.allot(min(1+len(b.rest.Tools), 2))
		body = gbnf.Seq(b.arguments(b.rest.Tool, b.rest.Written), b.markup(b.dialect.Calls.Tail), b.furtherCalls())
	case BetweenCalls:
		body = b.furtherCalls()
	case Answer:
		var err error
		if body, err = b.answer(); err != nil {
			return body, err
		}
	}
	return gbnf.Seq(b.start(), body), nil
}

func (b *builder) start() gbnf.Expr { return gbnf.Seq(gbnf.Text(b.rest.Kept), b.markup(b.rest.Lead)) }

func (b *builder) mayCall() bool { return len(b.rest.Tools) > 0 && b.dialect.HasCalls() }

func (b *builder) single() bool { return b.rest.Single || b.dialect.Calls.Single }

// frame returns the markup around an answer.
func frame(d *spec.Dialect) (opener, closer string) {
	if d.Messages == nil {
		return "", ""
	}
	return d.Messages.Answer, d.Messages.AnswerClose
}

func (b *builder) answer() (gbnf.Expr, error) {
	opener, closer := frame(b.dialect)
	end := b.markup(closer)
	var options []gbnf.Expr
	if b.mayCall() && b.rest.Want != Prose {
		if b.rest.Want == Formatted {
			b.budget /= 2
		}
		calls := b.calls()
		options = append(options, gbnf.Seq(b.padding(), calls))
		switch messages := b.dialect.Messages; {
		case b.rest.Want != ProseOrCall:
		case messages == nil:
			end = gbnf.Optional(calls)
		case closer != "":
			end = gbnf.Seq(end, gbnf.Optional(gbnf.Seq(b.markup(messages.Open), calls)))
		}
	}
	switch b.rest.Want {
	case Prose, ProseOrCall:
		options = append(options, gbnf.Seq(b.markup(opener), b.prose(), end))
	case Formatted:
		body, err := b.format()
		if err != nil {
			return body, err
		}
		options = append(options, gbnf.Seq(b.markup(opener), body, end))
	}
	return gbnf.Alt(options...), nil
}

func (b *builder) padding() gbnf.Expr {
	if b.dialect.Messages != nil || b.rest.Opened != "" {
		return gbnf.Expr{}
	}
	return gbnf.Repeat(gbnf.OneOf(whitespace), 0, maxPadding)
}

// calls returns one or more calls, with their block.
func (b *builder) calls() gbnf.Expr {
	calls := &b.dialect.Calls
	opener, _, _ := strings.Cut(calls.BlockOpen+calls.Head, "{name}")
	first, later := b.namedCalls()
	return b.share("calls", gbnf.Seq(
		b.markup(strings.TrimPrefix(opener, b.rest.Opened)), first, b.laterCalls(later), b.markup(calls.BlockClose)))
}

// furtherCalls returns what may follow a call.
func (b *builder) furtherCalls() gbnf.Expr {
	closer := b.markup(b.dialect.Calls.BlockClose)
	if b.single() || !b.mayCall() {
		return closer
	}
	first, later := b.namedCalls()
	return gbnf.Seq(b.repeat(gbnf.Seq(b.nextOpener(), first, b.laterCalls(later)), 0, 1), closer)
}

func (b *builder) laterCalls(named gbnf.Expr) gbnf.Expr {
	if b.single() {
		return gbnf.Expr{}
	}
	return b.repeat(gbnf.Seq(b.nextOpener(), named), 0, gbnf.Unbounded)
}

func (b *builder) nextOpener() gbnf.Expr {
	opener, _, _ := strings.Cut(b.dialect.Calls.Head, "{name}")
	return b.markup(b.dialect.Calls.Between + opener)
}

// namedCalls returns a call from its name on: the first to be opened, whose index is known, and any later one.
func (b *builder) namedCalls() (first, later gbnf.Expr) {
	calls, tools := &b.dialect.Calls, b.rest.Tools
	_, afterName, _ := strings.Cut(calls.Head, "{name}")
	arguments := make([]gbnf.Expr, len(tools))
	for i := range tools {
		b.allot(len(tools) - i)
		arguments[i] = b.arguments(&tools[i], nil)
	}
	numbered := func(index gbnf.Expr) gbnf.Expr {
		branches := make([]branch, len(tools))
		for i, tool := range tools {
			head := b.fill(afterName, map[string]gbnf.Expr{"{name}": gbnf.Text(tool.Name), "{index}": index})
			branches[i] = branch{tool.Name, gbnf.Seq(head, arguments[i])}
		}
		return b.share("call", gbnf.Seq(oneOf(branches), b.markup(calls.Tail)))
	}
	return numbered(gbnf.Text(strconv.Itoa(b.rest.Index))), numbered(gbnf.Repeat(digit, 1, 6))
}

// prose returns text that is not blank.
func (b *builder) prose() gbnf.Expr {
	const free = maxPadding + 1
	states := make([]gbnf.State, free+1)
	for i := range free {
		states[i].Edges = []gbnf.Edge{{Chars: gbnf.AnyChar.Minus(gbnf.Set{{Low: 0, High: ' '}}), To: free}}
		if i < maxPadding {
			states[i].Edges = append(states[i].Edges, gbnf.Edge{Chars: whitespace, To: i + 1})
		}
	}
	states[free] = freeState(free)
	prose, _ := b.spell(text{states: states, guard: newGuard(proseWords(b.dialect), b.target), whole: true}, unlimited)
	return prose
}
