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
	switch {
	case !d.HasCalls() && (r.At != Answer || r.Want == Call):
		return fmt.Errorf("the %s dialect has no calls", d.Name)
	case r.At == InCall && r.Tool == nil, r.At == Answer && r.Want == Call && len(r.Tools) == 0:
		return errors.New("a grammar for a call needs a tool")
	case !strings.HasPrefix(d.Calls.Opener(), r.Opened):
		return fmt.Errorf("what is written is not the start of a %s call", d.Name)
	}
	return nil
}

func (b *builder) turn() (gbnf.Expr, error) {
	var body gbnf.Expr
	switch b.rest.At {
	case InCall:
		b.allot(min(1+len(b.rest.Tools), 2))
		body = gbnf.Seq(b.arguments(b.rest.Tool, b.rest.Written), b.filled(b.dialect.Calls.Tail, b.rest.Tool.Name, anyIndex), b.furtherCalls())
	case BetweenCalls:
		body = b.furtherCalls()
	case Answer:
		var err error
		if body, err = b.answer(); err != nil {
			return body, err
		}
	}
	return gbnf.Seq(b.start(), body, b.markup(b.dialect.End)), nil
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
	begin, end := b.markup(opener), b.markup(closer)
	// The prompt may have opened the answer's wrapper already.
	wrapper := &b.dialect.Answer
	var empty gbnf.Expr
	if wrapper.Open != "" {
		begin = gbnf.Optional(gbnf.Seq(b.padding(), b.markup(wrapper.Open)))
	}
	if wrapper.Close != "" {
		end = b.markup(wrapper.Close)
	}
	if (wrapper.Always || wrapper.Close == "") && b.rest.Opened == "" && b.dialect.Messages == nil {
		empty = gbnf.Optional(gbnf.Seq(begin, end))
	}
	var options []gbnf.Expr
	if b.mayCall() && b.rest.Want != Prose {
		if b.rest.Want == Formatted {
			b.budget /= 2
		}
		calls := b.calls()
		options = append(options, gbnf.Seq(empty, b.padding(), calls))
		switch messages := b.dialect.Messages; {
		case b.rest.Want != ProseOrCall:
		case b.dialect.Calls.Bare && !b.dialect.Calls.AfterText:
		case messages == nil && wrapper.Close == "" && strings.TrimSpace(b.dialect.Calls.Lead) == "":
			end = gbnf.Optional(calls)
		case messages == nil:
			end = gbnf.Seq(end, gbnf.Optional(gbnf.Seq(b.markup(b.dialect.Calls.Lead), calls)))
		case closer != "":
			end = gbnf.Seq(end, gbnf.Optional(gbnf.Seq(b.markup(messages.Open), calls)))
		}
	}
	switch b.rest.Want {
	case Prose, ProseOrCall:
		options = append(options, gbnf.Seq(begin, b.prose(), end))
	case Formatted:
		body, err := b.format()
		if err != nil {
			return body, err
		}
		options = append(options, gbnf.Seq(begin, body, end))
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
	first, later := b.namedCalls()
	return b.share("calls", gbnf.Seq(
		b.markup(strings.TrimPrefix(calls.Opener(), b.rest.Opened)), first, b.laterCalls(later), b.markup(calls.BlockClose)))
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
	calls := &b.dialect.Calls
	return b.markup(calls.Between + calls.Opener()[len(calls.BlockOpen):])
}

var (
	anyIndex = gbnf.Repeat(digit, 1, 6)
	anyID    = gbnf.Repeat(gbnf.OneOf(gbnf.Chars("_-").Union([]gbnf.Range{{Low: '0', High: '9'}, {Low: 'A', High: 'Z'}, {Low: 'a', High: 'z'}})), 1, 40)
)

// filled returns a part of a call's head or tail.
func (b *builder) filled(written, name string, index gbnf.Expr) gbnf.Expr {
	return b.fill(written, map[string]gbnf.Expr{"{name}": gbnf.Text(name), "{index}": index, "{number}": anyIndex, "{id}": anyID})
}

// namedCalls returns a call from its first placeholder on: the first to be opened, whose index is known, and any later one.
func (b *builder) namedCalls() (first, later gbnf.Expr) {
	calls, tools := &b.dialect.Calls, b.rest.Tools
	beforeName, afterName, isNamed := strings.Cut(calls.Head[len(calls.Opener())-len(calls.BlockOpen):], "{name}")
	arguments := make([]gbnf.Expr, len(tools))
	for i := range tools {
		b.allot(len(tools) - i)
		arguments[i] = b.arguments(&tools[i], nil)
	}
	var ownTail string
	if strings.Contains(calls.Tail, "{name}") {
		ownTail = calls.Tail
	}
	numbered := func(index gbnf.Expr) gbnf.Expr {
		branches := make([]branch, len(tools))
		for i, tool := range tools {
			if branches[i].then = gbnf.Seq(b.filled(afterName, tool.Name, index), arguments[i], b.filled(ownTail, tool.Name, index)); isNamed {
				branches[i].word = tool.Name
			}
		}
		return b.share("call", gbnf.Seq(b.filled(beforeName, "", index), oneOf(branches), b.filled(calls.Tail[len(ownTail):], "", index)))
	}
	return numbered(gbnf.Text(strconv.Itoa(b.rest.Index))), numbered(anyIndex)
}

// prose returns text that is not blank.
func (b *builder) prose() gbnf.Expr {
	const free = maxPadding + 1
	states, first := make([]gbnf.State, free+1), gbnf.AnyChar.Minus(gbnf.Set{{Low: 0, High: ' '}})
	// Where no marker opens a call, only its first bracket can keep it out of the prose.
	if opener := strings.TrimSpace(b.dialect.Calls.Opener()); b.dialect.Calls.Bare && b.rest.Want == Prose && strings.IndexAny(opener, "{[") == 0 {
		first = first.Minus(gbnf.Chars(opener[:1]))
	}
	for i := range free {
		states[i].Edges = []gbnf.Edge{{Chars: first, To: free}}
		if i < maxPadding {
			states[i].Edges = append(states[i].Edges, gbnf.Edge{Chars: whitespace, To: i + 1})
		}
	}
	states[free] = freeState(free)
	prose, _ := b.spell(text{states: states, guard: newGuard(proseWords(b.dialect), b.target), whole: true}, unlimited)
	return prose
}
