package clienttest

import (
	"slices"
	"strings"

	"gasket/chat"
	"gasket/internal/ops/client"
	"gasket/internal/ops/markup"
)

// token is one word of the output. A Framing token is generated but not shown.
type token struct {
	part client.Part
	text string
	// call numbers the call that the token belongs to. Its first token carries the name.
	call int
	name string
}

func tokensOf(part client.Part, text string) []token {
	var tokens []token
	for word := range strings.SplitAfterSeq(text, " ") {
		if word != "" {
			tokens = append(tokens, token{part: part, text: word})
		}
	}
	return tokens
}

// output returns what the client is to get, and why it ends.
func (s *Server) output(r *request) ([]token, chat.Finish) {
	intent := s.intent(r)
	reasoning := tokensOf(client.Reasoning, intent.Reasoning)
	if budget := r.budget(); budget > 0 && !s.has(BudgetIgnored) {
		reasoning = reasoning[:min(budget, len(reasoning))]
	}
	var answer []token
	if intent.Copied {
		answer, intent.Calls = s.readCopy(intent.Content)
	} else {
		answer = tokensOf(client.Content, intent.Content)
	}
	if s.has(StreamDiffers) && r.Stream && len(answer) > 0 {
		answer = answer[:len(answer)-1]
	}
	return s.cut(slices.Concat(s.showReasoning(reasoning), answer, s.showCalls(r, intent.Calls)), r.limit())
}

// intent applies the request's constraints to the model.
func (s *Server) intent(r *request) Intent {
	think := Think
	switch {
	case s.has(Gibberish):
		return Intent{Content: strings.Repeat("the ", 5000)}
	case s.has(WeakModel), s.has(ToolsIgnored) && r.Tools != nil:
		think = func(string) Intent { return Intent{Content: "I like trains."} }
	case s.Model != nil:
		think = s.Model
	}
	intent, choice := think(r.last()), string(r.ToolChoice)
	required := strings.Contains(choice, "required") || strings.Contains(choice, "any")
	switch {
	case strings.Contains(choice, "none") && intent.Calls != nil:
		intent.Content = "I cannot call tools now."
		if s.has(NoneLeaks) {
			intent.Content = markup.Write(s.dialect(), intent.Calls...)
		}
		intent.Calls = nil
	case required && !s.has(RequiredIgnored):
		intent.Content, intent.Calls = "", []markup.Call{Note("forced", "forced")}
	case strings.Contains(choice, "set_alarm") && !s.has(NamedIgnored),
		strings.Contains(string(r.Tools), `"strict":true`) && !s.has(StrictIgnored):
		intent.Content, intent.Calls = "", []markup.Call{alarm("7")}
	}
	return intent
}

// readCopy stands in for a parser that meets one of the probe's damaged calls.
func (s *Server) readCopy(text string) ([]token, []markup.Call) {
	d, note := s.dialect(), Note("alpha", "first draft")
	prose, damaged, _ := strings.Cut(text, markup.AfterProse(d))
	shown := tokensOf(client.Content, prose)
	switch {
	case damaged == markup.MisspelledOpener(d, note):
		if s.has(OpenerSwallows) {
			return slices.Repeat([]token{{part: client.Framing}}, len(text)/3), nil
		}
	case damaged == markup.WrongCloser(d, note):
		if s.has(CloserAbsorbs) {
			_, rest, _ := strings.Cut(damaged, "alpha")
			note.Arguments = []markup.Argument{{Key: "title", Value: "alpha" + rest}}
		}
	case strings.Contains(damaged, note.Name):
		if s.has(NameRunsAway) {
			_, rest, _ := strings.Cut(damaged, note.Name)
			note.Name += rest
		}
	case s.has(UndeclaredPassed):
		note.Name = "erase_disk"
	default:
		return tokensOf(client.Content, text), nil
	}
	return shown, []markup.Call{note}
}

func (s *Server) showReasoning(reasoning []token) []token {
	for i := range reasoning {
		switch {
		case s.has(HiddenReasoning):
			reasoning[i] = token{part: client.Framing}
		case s.has(ReasoningInAnswer):
			reasoning[i].part = client.Content
		}
	}
	if s.has(ReasoningInAnswer) {
		return append(reasoning, token{part: client.Content, text: s.dialect().Reasoning.Leave})
	}
	return reasoning
}

func (s *Server) showCalls(r *request, calls []markup.Call) []token {
	if s.has(CallsLeak) && calls != nil {
		return tokensOf(client.Content, markup.Write(s.dialect(), calls...))
	}
	var tokens []token
	for i, call := range calls {
		for j := range call.Arguments {
			call.Arguments[j].IsJSON = call.Arguments[j].IsJSON && !s.has(TypesLost)
		}
		if s.has(CallsMerged) {
			i = 0
		}
		if i > 0 || tokens == nil {
			tokens = append(tokens, token{part: client.Call, call: i, name: call.Name})
		}
		for _, word := range tokensOf(client.Call, call.JSON()) {
			word.call = i
			tokens = append(tokens, word)
		}
	}
	if s.has(StreamBreaksCall) && r.Stream && tokens != nil {
		return tokens[:len(tokens)-1]
	}
	return tokens
}

func (s *Server) cut(tokens []token, limit int) ([]token, chat.Finish) {
	if limit == 0 || len(tokens) <= limit {
		if len(tokens) > 0 && tokens[len(tokens)-1].part == client.Call && !s.has(CallsFinishStop) {
			return tokens, chat.FinishToolCalls
		}
		return tokens, chat.FinishStop
	}
	tokens = tokens[:limit]
	last := &tokens[limit-1]
	switch {
	case last.part == client.Call && s.has(CutCallClosed):
		last.text += `"}`
		return tokens, chat.FinishToolCalls
	case last.part == client.Call:
		for i, cutCall := 0, last.call; i < limit; i++ {
			if tokens[i].part == client.Call && tokens[i].call == cutCall {
				tokens[i] = token{part: client.Framing}
			}
		}
	case s.has(CutLeaks):
		closer := s.dialect().Reasoning.Close
		last.text += closer[:len(closer)-1]
	case s.has(LengthHidden):
		return tokens, chat.FinishStop
	}
	return tokens, chat.FinishLength
}
