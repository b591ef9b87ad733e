package bundle_test

import (
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/format/bundle"
)

func TestAPrefillThatReasonsStandsAsItWasTyped(t *testing.T) {
	forEveryModel(t, func(t *testing.T, m *bundle.Model) {
		markers := m.Dialect.Reasoning
		if m.Dialect.Messages != nil || markers.Open == "" {
			return
		}
		thought := markers.Open + "\nI should check"
		for _, on := range []bool{true, false} {
			for _, c := range []struct {
				reasoning, content, want string
				start                    chat.Start
			}{
				{"", thought, thought, chat.InReasoning},
				{"", markers.Open + "\n", markers.Open + "\n", chat.InReasoning},
				{"", thought + markers.Close + "\n", thought + markers.Close + "\n", chat.AfterReasoning},
				{"", thought + markers.Close + "At", thought + markers.Close + "At", chat.InAnswer},
				{"I should check", "", markers.Enter + "I should check", chat.InReasoning},
				{"I should check", "At", markers.Enter + "I should check" + markers.Leave + m.Dialect.Answer.Open + "At", chat.InAnswer},
			} {
				req := asking("When?", chat.Message{Role: chat.Assistant, Reasoning: c.reasoning, Content: c.content})
				req.Ending, req.Thinking = chat.ContinueMessage, &on
				p := render(t, m, req)
				_, turn, _ := strings.Cut(p.Text.String, "When?")
				if c.reasoning != "" { // A template may pad its markers in its own way.
					turn, c.want = strings.ReplaceAll(turn, "\n", ""), strings.ReplaceAll(c.want, "\n", "")
				}
				header, found := strings.CutSuffix(turn, c.want)
				if !found || strings.Contains(header, markers.Open) || strings.Contains(header, markers.Close) || p.Start != c.start {
					t.Errorf("thinking %t, %q, %q: %q starts %v", on, c.reasoning, c.content, turn, p.Start)
				}
			}
		}
	})
}
