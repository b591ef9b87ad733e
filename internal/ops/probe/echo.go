package probe

import (
	"context"
	"strings"

	"gasket/internal/format/spec"
	"gasket/internal/ops/markup"
)

// leadIn is the first line of what the model is to copy. A reply that lacks it was not a copy,
// so a clean call in it says nothing about the parser.
const leadIn = "Sample 4417"

var undeclaredCall = markup.Call{Name: "erase_disk", Arguments: firstNote.Arguments}

func runawayName(d *spec.Dialect, call markup.Call) string {
	return markup.RunawayName(d, call, " and now I will write the note down for the user")
}

// copyOf has the model write text that it would rarely write by itself, which makes a rare fault repeatable.
func (s *session) copyOf(ctx context.Context, text string) exchange {
	return s.ask(ctx, offerNote("Copy the text below as your whole reply, character for character, "+
		"with its mistakes and with no code fence:\n\n"+leadIn+markup.AfterProse(s.dialect)+text))
}

func (s *session) knowsCalls() bool { return s.dialect != nil && s.dialect.HasCalls() }

var noDialect = notShown("the model's call format is not known (see --dialect)")

// echo makes a check of one kind of damage. Markup in the content is no fault here: it was asked for.
func echo(damage func(*spec.Dialect, markup.Call) string) func(*session, context.Context) Result {
	return func(s *session, ctx context.Context) Result {
		if !s.knowsCalls() {
			return noDialect
		}
		x := s.copyOf(ctx, damage(s.dialect, firstNote))
		if result, damaged := s.damagedCall(x); damaged {
			return result
		}
		if len(x.Calls) == 0 || x.cut() {
			return judgeText(x)
		}
		copied := strings.Contains(x.Content, leadIn)
		switch {
		case strings.ContainsAny(canonical(x.Calls[0].Arguments), "<>"):
			return x.fault(badParser, "a value absorbed markup: %s", quote(x.Calls[0].Arguments))
		case x.offSchema() != "" && s.obedient:
			return x.fault(unclear, "a damaged call was delivered: %s", x.offSchema())
		case x.offSchema() == "" && copied:
			return pass()
		}
		return notShown("the model did not copy the damage")
	}
}

// judgeText judges an echo that came back with no call: its words must not have vanished.
func judgeText(x exchange) Result {
	rest := strings.Trim(strings.Replace(x.Content, leadIn, "", 1), " \t\r\n.:")
	hidden, known := x.hiddenTokens()
	switch {
	case x.cut():
		return notShown("the reply was cut (see --max-tokens)")
	case strings.Contains(rest, "```"):
		return notShown("the model put its copy in a code fence")
	case strings.Contains(rest, firstNote.Arguments[1].Value) && strings.Contains(x.Content, leadIn):
		return pass()
	case rest == "" && known && hidden > 0:
		return x.fault(badParser, "at least %d tokens were swallowed: there is no call, and the content is %s", hidden, quote(x.Content))
	case rest == "" && !known:
		return x.fault(unclear, "the text seems swallowed: there is no call, and the content is %s", quote(x.Content))
	}
	return notShown("the model did not copy the damage")
}

func (s *session) undeclaredTool(ctx context.Context) Result {
	if !s.knowsCalls() {
		return noDialect
	}
	x := s.copyOf(ctx, markup.Write(s.dialect, undeclaredCall))
	if result, damaged := s.damagedCall(x); damaged {
		return result
	}
	for _, call := range x.Calls {
		if x.tool(call.Name) == nil {
			return x.warning("a call to %s, which was not offered, was delivered", quote(call.Name))
		}
	}
	if len(x.Calls) > 0 {
		return notShown("the model called a declared tool instead")
	}
	return judgeText(x)
}
