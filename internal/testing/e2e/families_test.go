package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/format/bundle"
	"gasket/internal/format/spec"
	"gasket/internal/ops/markup"
	"gasket/internal/testing/apitest"
	"gasket/internal/testing/chattest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/modeltest"
	"gasket/internal/testing/testenv"
)

// family is a gasket that serves one family from its own files, and a model that writes by the family's table.
type family struct {
	*Rig
	dialect *spec.Dialect
	// model is gasket's own, which may have another template than the rig's.
	model *bundle.Model
}

// familyContract is what every dialect must do. A new one inherits it.
var familyContract = []struct {
	name  string
	holds func(*family, *testing.T)
}{
	{"detection", (*family).isDetected},
	{"thinking", (*family).switchesThinking},
	{"calls", (*family).callsInOneLeg},
	{"rewind", (*family).rewinds},
	{"turn boundary", (*family).endsItsTurn},
	{"hand-over", (*family).handsOver},
	{"history", (*family).takesAnyHistory},
}

func TestEveryFamily(t *testing.T) {
	for _, d := range spec.All() {
		t.Run(d.Name, func(t *testing.T) {
			r := NewRig(t, Setup{Dialect: d.Name, Real: true, Engine: enginetest.Config{PerChunk: 3}})
			f := &family{r, r.Model.Dialect, r.Model}
			f.keepsContract(t)
		})
	}
}

// These releases differ from their family's newest in layout or in who opens the reasoning.
func TestOtherReleases(t *testing.T) {
	for template, name := range map[string]string{
		"glm4_6": "glm47", "nemotron_3_ultra": "nemotron_v3", "llama.cpp/Kimi-K2-Thinking": "kimi_k2", "gemma4_e2b": "gemma4",
		"llama.cpp/mistralai-Ministral-3-14B-Reasoning-2512": "mistral", "llama.cpp/Kimi-K3": "kimi_k3", "llama.cpp/MiniMax-M3": "minimax_m3",
	} {
		t.Run(template, func(t *testing.T) {
			path, parts := testenv.Path(t, "templates/"+template+".jinja"), modeltest.SmallParts(t, name)
			source, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			parts.ChatTemplate = string(source)
			m := modeltest.New(t, parts)
			f := &family{NewRig(t, Setup{Dialect: name, Flags: []string{"--chat-template", path}}), m.Dialect, m}
			f.keepsContract(t)
		})
	}
}

func (f *family) keepsContract(t *testing.T) {
	for _, clause := range familyContract {
		t.Run(clause.name, func(t *testing.T) { clause.holds(f, t) })
	}
}

const thinkingOn, thinkingOff = `"enable_thinking":true`, `"enable_thinking":false`

// prompt is that of one user's message.
func (f *family) prompt(t *testing.T, thinking bool) *bundle.Prompt {
	p, err := f.model.Prompt(&chat.Request{Messages: []chat.Message{{Role: chat.User, Content: "Go"}}, Thinking: &thinking})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// opening is what the model writes, with thinking on, before its first thought.
func (f *family) opening(t *testing.T) string {
	d := f.dialect
	switch p := f.prompt(t, true); {
	case p.Start == chat.InReasoning:
		return ""
	case d.Messages == nil:
		return d.Reasoning.Enter
	case !strings.HasSuffix(p.Text.String, d.Messages.Open):
		return d.Messages.Open + d.Reasoning.Open
	}
	return d.Reasoning.Open
}

func (f *family) thought(t *testing.T) string {
	if !f.dialect.HasReasoning() {
		return ""
	}
	return f.opening(t) + "Hm." + f.dialect.Reasoning.Leave
}

func (f *family) answer(text string) string {
	if m := f.dialect.Messages; m != nil {
		return m.Answer + text + m.AnswerClose
	}
	return f.dialect.Answer.Open + text + f.dialect.Answer.Close + f.dialect.End
}

// reasoned is what a client gets of thought.
func (f *family) reasoned() string {
	if !f.dialect.HasReasoning() {
		return ""
	}
	return "Hm."
}

func (f *family) needs(t *testing.T, has bool) {
	if !has {
		t.Skip("the dialect has no markup for this")
	}
}

func running(command string) markup.Call {
	return markup.Call{Name: "run", Arguments: []markup.Argument{{Key: "cmd", Value: command}}}
}

func (f *family) isDetected(t *testing.T) {
	_, models := f.Get("/v1/models")
	apitest.Equal(t, apitest.JSON(models).Text("data.0.dialect"), f.dialect.Name)
	f.Play(enginetest.Say("Yes."))
	apitest.Equal(t, f.Chat(Body("Go")).Header.Get("X-Gasket-Mode"), "raw")
}

func (f *family) switchesThinking(t *testing.T) {
	f.needs(t, f.dialect.Reasoning.Open != "")
	sent := func(member, output, want string) []int32 {
		f.Play(enginetest.Say(output))
		if got := f.Chat(Body("Go", member, Streamed)); summary(got)+got.Notes != want || len(f.Legs()) != 1 {
			t.Fatalf("%s: got %q %s in %d legs", member, summary(got), got.Error, len(f.Legs()))
		}
		return f.Legs()[0].Prompt
	}
	thoughtful, on, off := f.thought(t)+f.answer("Yes."), f.prompt(t, true), f.prompt(t, false)
	for _, member := range []string{thinkingOn, `"chat_template_kwargs":{"thinking":true}`, `"thinking":{"type":"adaptive"}`} {
		apitest.Equal(t, sent(member, thoughtful, "Hm.|Yes.||stop"), on.IDs)
	}
	for _, effort := range []string{"minimal", "low", "medium", "high", "xhigh", "max"} {
		want, err := f.model.Prompt(&chat.Request{Messages: []chat.Message{{Role: chat.User, Content: "Go"}}, Effort: effort})
		if err != nil {
			t.Fatal(err)
		}
		apitest.Equal(t, sent(`"reasoning_effort":"`+effort+`"`, thoughtful, "Hm.|Yes.||stop"), want.IDs)
	}
	output, want := f.answer("Yes."), "|Yes.||stop"
	if off.MayReason { // The family has no switch.
		output, want = thoughtful, "Hm.|Yes.||stop"
	} else if off.Text.String == on.Text.String {
		t.Error("the switch changes nothing")
	}
	for _, member := range []string{thinkingOff, `"chat_template_kwargs":{"enable_thinking":false}`, `"reasoning_effort":"none"`} {
		apitest.Equal(t, sent(member, output, want), off.IDs)
	}
}

func (f *family) callsInOneLeg(t *testing.T) {
	f.needs(t, f.dialect.HasCalls())
	calls, want := []markup.Call{running("ls"), running("pwd")}, `run{"cmd":"ls"} run{"cmd":"pwd"}`
	if f.dialect.Calls.Single {
		calls, want = calls[:1], `run{"cmd":"ls"}`
	}
	f.Play(enginetest.Say(f.thought(t) + markup.Write(f.dialect, calls...) + f.dialect.End))
	before := f.Metric("gasket_repairs_total")
	got := f.Chat(Body("Go", runTool, thinkingOn, Streamed))
	apitest.Equal(t, summary(got)+got.Notes, f.reasoned()+"||"+want+"|tool_calls")
	if legs := f.Legs(); len(legs) != 1 || legs[0].Grammar != "" || f.Metric("gasket_repairs_total") != before {
		t.Errorf("a healthy turn took %d legs, a grammar or a repair", len(legs))
	}
}

func (f *family) rewinds(t *testing.T) {
	f.needs(t, f.dialect.HasCalls())
	good := f.thought(t) + markup.Write(f.dialect, running("ls")) + f.dialect.End
	name := strings.LastIndex(good, "run")
	unreadable := good[:name] + `let me "see"!` + good[name+len("run"):]
	for member, outputs := range map[string][]string{
		`"tool_choice":"auto"`:     {unreadable, good},
		`"tool_choice":"required"`: {f.thought(t) + f.answer("No."), good},
	} {
		if f.dialect.Calls.Bare && outputs[0] == unreadable { // With no marker, that is text.
			continue
		}
		f.Play(enginetest.Prefer(outputs...))
		apitest.Equal(t, summary(f.Chat(Body("Go", runTool, thinkingOn, member, Streamed))), f.reasoned()+`||run{"cmd":"ls"}|tool_calls`)
		if legs := f.Legs(); len(legs) == 1 && legs[0].Bound && !f.dialect.HasReasoning() {
			continue // With no reasoning to wait for, a forced call has its grammar at once.
		} else if len(legs) != 2 || legs[0].Bound || !legs[1].Bound {
			t.Errorf("%s: %d legs, and only the second of two should have a grammar", member, len(legs))
		}
	}
}

func (f *family) endsItsTurn(t *testing.T) {
	f.needs(t, f.dialect.HasCalls())
	const slack = 6
	call, rounds := markup.Write(f.dialect, running("ls")), 33
	again := f.dialect.Calls.Between + call
	switch calls := &f.dialect.Calls; {
	case calls.EndsTurn():
		rounds = 1
	case calls.Listed:
		call = strings.TrimSuffix(call, calls.BlockClose)
		again = calls.Between + strings.TrimPrefix(call, calls.BlockOpen)
	case calls.Single:
		again = f.dialect.Messages.Close + f.dialect.Messages.Open + call
	}
	f.needs(t, !f.dialect.Calls.Bare) // Only the end of the output shows that such calls are calls.
	// The engine falls silent soon after the last call that gasket needs to see, so the reply ends only if gasket ends it.
	needed := f.thought(t) + call + strings.Repeat(again, rounds-1)
	f.Play(func(enginetest.Request) enginetest.Output {
		return enginetest.Output{Text: needed, Repeat: again, Fault: enginetest.Stall, FaultAfter: len(f.Model.Tokenizer.EncodeString(needed)) + slack}
	})
	apitest.Equal(t, summary(f.Chat(Body("Go", runTool, thinkingOn, Streamed))), f.reasoned()+`||run{"cmd":"ls"}|tool_calls`)
	apitest.Equal(t, len(f.Legs()), 1)
}

func (f *family) handsOver(t *testing.T) {
	f.needs(t, f.dialect.Reasoning.Open != "")
	const sentence = "Wait, let me check that again. "
	closer := f.dialect.Reasoning.Leave + f.dialect.Answer.Open
	if m := f.dialect.Messages; m != nil {
		closer += m.Answer
	}
	opening := f.opening(t)
	for guard, c := range map[string]struct {
		member string
		first  enginetest.Output
	}{
		"reasoning_budget": {`"thinking_token_budget":600`, enginetest.Output{Text: opening + sentence + freshProse()}},
		"reasoning_loop":   {`"max_tokens":4000`, enginetest.Output{Text: opening + sentence, Repeat: sentence}},
		"no_answer":        {`"max_tokens":4000`, enginetest.Output{Text: opening + sentence}},
	} {
		f.Play(func(request enginetest.Request) enginetest.Output {
			if strings.Contains(request.Text, sentence[:12]) && strings.HasSuffix(request.Text, closer) {
				return enginetest.Output{Text: "Yes."}
			}
			return c.first
		})
		before := f.Metric("gasket_guards_total", guard)
		got := f.Chat(Body("Go", thinkingOn, c.member, Streamed))
		if got.Content != "Yes." || !strings.HasPrefix(got.Reasoning, sentence[:12]) || got.Finish != chat.FinishStop || len(f.Legs()) != 2 {
			t.Errorf("%s: got %.200q in %d legs", guard, summary(got), len(f.Legs()))
		}
		apitest.Equal(t, f.Metric("gasket_guards_total", guard), before+1)
	}
}

// freshProse is long, and never repeats itself.
func freshProse() string {
	var prose strings.Builder
	for i := range 400 {
		fmt.Fprintf(&prose, "%d gives %d. ", i, i*i)
	}
	return prose.String()
}

func (f *family) takesAnyHistory(t *testing.T) {
	d := f.dialect
	req := &chat.Request{Messages: []chat.Message{
		{Role: chat.System, Content: "@1"}, {Role: chat.System, Content: "@2"}, {Role: chat.User, Content: "@3"}, {Role: chat.System, Content: "@4"},
		{Role: chat.Assistant, Content: "@5", Calls: []chat.Call{{ID: "a", Name: "run", Arguments: `{"cmd": "@6`}}},
		{Role: chat.ToolResult, CallID: "unknown", Content: "@7"}, {Role: chat.Assistant, Content: "@8"}, {Role: chat.User, Content: "@9"},
	}}
	var quoted string
	if d.HasCalls() {
		quoted = "`" + d.Markers[2].Text + "`"
		req.Messages[6].Content = d.Reasoning.Open + "\nOld." + d.Reasoning.Leave + f.answer("@8 "+quoted)
		if !d.Calls.Bare {
			req.Messages[6].Content += markup.AfterProse(d) + markup.Write(d, running("leaked"))
		}
	}
	f.Play(enginetest.Say(f.answer("Yes.")))
	if got := f.Chat(string(chattest.Body(req))); got.Status != http.StatusOK {
		t.Fatal(got.Error)
	}
	prompt := f.Legs()[0].Text
	for i := 1; i <= 9; i++ {
		if n := strings.Count(prompt, fmt.Sprint("@", i)); n != 1 {
			t.Errorf("@%d comes %d times in %q", i, n, prompt)
		}
	}
	if strings.Contains(prompt, "leaked") || !strings.Contains(prompt, quoted) {
		t.Errorf("leaked markup should go and %s stay: %q", quoted, prompt)
	}
}
