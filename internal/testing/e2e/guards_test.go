package e2e

import (
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
)

const (
	guards   = "gasket_guards_total"
	handOver = "I will give my answer now."
)

// thinksOn is a model that writes start and then repeat for ever, and answers once it is handed over.
func thinksOn(start, repeat string) func() enginetest.Script {
	return func() enginetest.Script {
		return func(request enginetest.Request) enginetest.Output {
			if strings.Contains(request.Text, handOver) {
				return enginetest.Output{Text: "At six."}
			}
			return enginetest.Output{Text: start, Repeat: repeat}
		}
	}
}

// openThought returns an output that is still in its reasoning.
func openThought(r *Rig, thought string) string {
	return strings.TrimSuffix(outputOf(r, chat.Message{Reasoning: thought}), r.Model.Dialect.Reasoning.Leave)
}

// answersAfter checks a reply that was handed over after at most so many tokens of its own reasoning.
func answersAfter(r *Rig, least, most int) func(*testing.T, Reply) {
	return func(t *testing.T, got Reply) {
		thought, _, _ := strings.Cut(got.Reasoning, "\n\nI have thought")
		if n := tokenCount(r, thought); got.Content != "At six." || !strings.HasSuffix(got.Reasoning, handOver) || n < least || n > most {
			t.Errorf("got %q after %d tokens of reasoning, want %d to %d", got.Content, n, least, most)
		}
	}
}

func TestTurnBoundary(t *testing.T) {
	for _, kind := range engineKinds {
		r := NewRig(t, Setup{Dialect: "deepseek_v4", Engine: enginetest.Config{Kind: kind}})
		m := chat.Message{Reasoning: "Both.", Calls: []chat.Call{readNote, saveNote}}
		block := "\n" + r.Model.Dialect.WriteCalls(m.Calls...)
		scenario{
			name: "repeated blocks", members: []string{noteTools, `"max_tokens":32000`}, script: thinksOn(outputOf(r, m), block),
			firstLeg: tokenCount(r, outputOf(r, m)) + certainWithin, want: m, legs: "f", counter: guards, reason: "turn_boundary",
		}.play(t, r)
	}
}

func TestLoops(t *testing.T) {
	const cycle = "Wait, the tide may be at six. But it may not be. "
	onEveryShape(t, Setup{}, func(t *testing.T, r *Rig) {
		scenario{
			name: "in reasoning", script: thinksOn(openThought(r, "Let me see. "), cycle), firstLeg: 2000,
			checkReply: answersAfter(r, 1400, 2000), legs: "ff", counter: guards, reason: "reasoning_loop",
		}.play(t, r)

		inArgument := through(t, outputOf(r, chat.Message{Reasoning: "Hm.", Calls: []chat.Call{saveNote}}), "High tide")
		for start, words := range map[string]string{outputOf(r, chat.Message{Reasoning: "Hm.", Content: "Well. "}): "Well. " + cycle, inArgument: ""} {
			r.Play(scenario{script: thinksOn(start, cycle), firstLeg: 8500}.scriptFor(mostPerChunk))
			got := r.Chat(Body("When?", noteTools, Streamed))
			if !strings.HasPrefix(got.Content, words) || len(got.Calls) > 0 || got.Usage.Completion < 8000 || got.Finish != chat.FinishLength {
				t.Errorf("after %q came %.100q, %v, %q and %+v", start, got.Content, got.Calls, got.Finish, got.Usage)
			}
			apitest.JSON(got.Notes).Expect(t, "guards", `{"answer_loop":1}`)
			apitest.Equal(t, len(r.Legs()), 1)
		}

		r.Play(thinksOn(openThought(r, "Let me see. "), cycle)())
		if got := r.Chat(Body("When?", `"ignore_eos":true,"max_tokens":2500`)); got.Usage.Completion != 2500 || got.Content != "" {
			t.Errorf("ignore_eos gives %+v and %q", got.Usage, got.Content)
		}
	})
}

func TestBudgets(t *testing.T) {
	onEveryShape(t, Setup{Flags: []string{"--reasoning-budget", "400", "--answer-reserve", "0.25"}}, func(t *testing.T, r *Rig) {
		long := thinksOn(openThought(r, longText(3000)), "")
		scenario{
			name: "the request's", members: []string{`"thinking_token_budget":100`}, script: long, firstLeg: 100 + certainWithin,
			checkReply: answersAfter(r, 90, 100), legs: "ff", counter: guards, reason: "reasoning_budget",
		}.play(t, r)
		scenario{name: "the default", script: long, firstLeg: 400 + certainWithin, checkReply: answersAfter(r, 390, 400), legs: "ff"}.play(t, r)
		scenario{
			name: "the answer's reserve", members: []string{`"max_tokens":256`}, script: long,
			checkReply: answersAfter(r, 64, 192), legs: "ff", counter: guards, reason: "answer_reserve",
		}.play(t, r)

		call := chat.Call{Name: "save_note", Arguments: `{"path": "a.md", "text": "` + longText(300) + `"}`}
		m := chat.Message{Reasoning: "Save it.", Calls: []chat.Call{call}}
		scenario{name: "never inside a call", members: []string{noteTools, `"thinking_token_budget":50`}, outputs: []string{outputOf(r, m)}, want: m, legs: "f"}.play(t, r)

		forced := chat.Message{Calls: []chat.Call{readNote}}
		scenario{
			name: "then a required call", members: []string{noteTools, `"tool_choice":"required"`, `"thinking_token_budget":20`},
			script: func() enginetest.Script {
				return func(request enginetest.Request) enginetest.Output {
					if !request.Bound {
						return long()(request)
					}
					return enginetest.Output{Text: r.Model.Dialect.WriteCalls(readNote)}
				}
			},
			checkReply: func(t *testing.T, got Reply) { checkCalls(t, got.Calls, forced.Calls) }, want: forced, legs: "fg",
		}.play(t, r)
	})
}

func TestAnOutputWithNoAnswerGetsOneHandOver(t *testing.T) {
	onEveryShape(t, Setup{}, func(t *testing.T, r *Rig) {
		for name, output := range map[string]string{"open": openThought(r, "Hm."), "closed": outputOf(r, chat.Message{Reasoning: "Hm."})} {
			scenario{name: name, script: thinksOn(output, ""), checkReply: answersAfter(r, 1, 3), legs: "ff", counter: guards, reason: "no_answer"}.play(t, r)
		}
		r.Play(func(request enginetest.Request) enginetest.Output {
			if strings.Contains(request.Text, handOver) {
				return enginetest.Output{}
			}
			return enginetest.Output{Text: openThought(r, "Hm.")}
		})
		if got := r.Chat(Body("When?")); got.Error != "" || got.Content != "" || got.Finish != chat.FinishStop || len(r.Legs()) != 2 {
			t.Errorf("a model that never answers gives %+v", got)
		}
	})
}
