package bundle_test

import (
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/format/bundle"
	"gasket/internal/format/spec"
	"gasket/internal/testing/chattest"
	"gasket/internal/testing/modeltest"
	"gasket/internal/testing/testenv"
)

func forEveryModel(t *testing.T, test func(t *testing.T, m *bundle.Model)) {
	for _, name := range spec.Names() {
		t.Run(name+"/small", func(t *testing.T) { test(t, modeltest.Small(t, name)) })
		t.Run(name+"/real", func(t *testing.T) { test(t, modeltest.Real(t, name)) })
	}
}

func render(tb testing.TB, m *bundle.Model, req *chat.Request) *bundle.Prompt {
	tb.Helper()
	p, err := m.Prompt(req)
	if err != nil {
		tb.Fatal(err)
	}
	return p
}

func asking(question string, more ...chat.Message) *chat.Request {
	return &chat.Request{Messages: append([]chat.Message{{Role: chat.User, Content: question}}, more...)}
}

type beginning struct {
	start     chat.Start
	mayReason bool
}

func TestWhereOutputStarts(t *testing.T) {
	free, open := beginning{chat.Fresh, true}, beginning{chat.InReasoning, true}
	closed, never := beginning{chat.AfterReasoning, false}, beginning{chat.Fresh, false}
	bare := beginning{chat.BeforeHeader, true}
	// Unasked, with thinking on, and with thinking off.
	want := map[string][3]beginning{
		"harmony": {free, free, free}, "inkling": {bare, bare, bare}, "plain": {never, never, never},
		"deepseek_v32": {closed, open, closed}, "deepseek_v4": {open, open, closed}, "deepseek_v41": {open, open, closed},
		"hermes": {free, free, closed}, "seed_oss": {free, free, closed}, "gemma4": {closed, free, closed},
		"qwen3_xml": {open, open, closed}, "nemotron_v3": {open, open, closed}, "glm47": {open, open, closed},
		"kimi_k2": {open, open, closed}, "minimax_m2": {open, open, open},
	}
	forEveryModel(t, func(t *testing.T, m *bundle.Model) {
		for i, thinking := range []*bool{nil, new(true), new(false)} {
			req := asking("Hi")
			req.Thinking = thinking
			if p := render(t, m, req); (beginning{p.Start, p.MayReason}) != want[m.Dialect.Name][i] && modeltest.HasOwnFiles(m.Dialect.Name) {
				t.Errorf("%q starts %v, may reason: %v", p.Text.String, p.Start, p.MayReason)
			}
		}
		for _, prefill := range []string{"The answer is", "Write " + m.Dialect.Reasoning.Open + "x"} {
			req := asking("Hi", chat.Message{Role: chat.Assistant, Content: prefill})
			req.Ending = chat.ContinueMessage
			if p := render(t, m, req); p.Start != chat.InAnswer || p.MayReason || !strings.HasSuffix(p.Text.String, prefill) {
				t.Errorf("%q starts %v, may reason: %v", p.Text.String, p.Start, p.MayReason)
			}
		}
	})
}

func TestReasoningCanBeContinued(t *testing.T) {
	for _, name := range []string{"harmony", "deepseek_v4", "inkling"} {
		req := asking("Hi", chat.Message{Role: chat.Assistant, Reasoning: "So"})
		req.Ending = chat.ContinueMessage
		if p := render(t, modeltest.Small(t, name), req); p.Start != chat.InReasoning || !p.MayReason {
			t.Errorf("%q starts %v", p.Text.String, p.Start)
		}
	}
}

func TestThinkingOffWithNoMarkerRulesReasoningOut(t *testing.T) {
	parts := modeltest.RealParts(t, "gemma4")
	source, err := os.ReadFile(testenv.Path(t, "templates/gemma4_e2b.jinja"))
	if err != nil {
		t.Fatal(err)
	}
	parts.ChatTemplate = string(source)
	m, req := modeltest.New(t, parts), asking("Hi")
	for _, on := range []bool{false, true} {
		if req.Thinking = &on; render(t, m, req).MayReason != on {
			t.Errorf("MayReason is not %v", on)
		}
	}
}

func TestUsersCannotWriteControlTokens(t *testing.T) {
	forEveryModel(t, func(t *testing.T, m *bundle.Model) {
		var all strings.Builder
		for _, control := range m.Tokenizer.Controls() {
			all.WriteString(control.Text + "x")
		}
		controlsIn := func(text string) []int32 {
			req := asking(text)
			if m.Dialect.HasCalls() {
				req = asking(text, chat.Message{Role: chat.Assistant, Calls: []chat.Call{{ID: "1", Name: "f", Arguments: `{"a":` + strconv.Quote(text) + `}`}}},
					chat.Message{Role: chat.ToolResult, CallID: "1", Content: text})
				req.Tools = []chat.Tool{{Name: "f", Description: text, Parameters: []byte(`{"type":"object","properties":{}}`)}}
			}
			return slices.DeleteFunc(render(t, m, req).IDs, func(id int32) bool { return !m.Tokenizer.IsControl(id) })
		}
		if got, want := controlsIn("x"+all.String()), controlsIn("x"); !slices.Equal(got, want) {
			t.Errorf("got %s, want %s", m.Tokenizer.Decode(got), m.Tokenizer.Decode(want))
		}
	})
}

func TestSmallModelsRenderWholeConversations(t *testing.T) {
	for _, d := range spec.All() {
		m := modeltest.Small(t, d.Name)
		for seed := range uint64(20) {
			req := chattest.Conversation(seed, chattest.Options{})
			if !d.HasCalls() && len(req.Tools) > 0 {
				continue
			}
			p := render(t, m, req)
			if m.Tokenizer.Decode(p.IDs) != p.Text.String || !reflect.DeepEqual(req, chattest.Conversation(seed, chattest.Options{})) {
				t.Fatalf("%s, seed %d: the ids differ from the text, or the request was changed", d.Name, seed)
			}
		}
	}
}

func TestARequestOverrulesDefaultArguments(t *testing.T) {
	for _, c := range []struct {
		dialect, defaults string
		req               chat.Request
		want              string
	}{
		{"deepseek_v41", `{"thinking":false}`, chat.Request{}, "</think>$"},
		{"deepseek_v41", `{"thinking":false}`, chat.Request{Effort: "low"}, "Effort: 50"},
		{"deepseek_v41", `{"enable_thinking":false}`, chat.Request{TemplateArgs: []byte(`{"thinking":true}`)}, "<think>$"},
		{"deepseek_v41", `{"reasoning_effort":"max"}`, chat.Request{Thinking: new(true)}, "Effort: 100"},
		{"deepseek_v41", `{"reasoning_effort":"max"}`, chat.Request{Effort: "none"}, "</think>$"},
		{"deepseek_v41", `{"reasoning_effort":"none"}`, chat.Request{Thinking: new(true)}, "Effort: 75"},
		{"hermes", `{"enable_thinking":false}`, chat.Request{}, "</think>\n\n$"},
		{"hermes", `{"enable_thinking":false}`, chat.Request{Thinking: new(true)}, "assistant\n$"},
		{"seed_oss", `{"thinking_budget":0}`, chat.Request{Thinking: new(true)}, "assistant\n$"},
		{"harmony", `{"current_date":"2001-02-03","model_identity":"A"}`, chat.Request{TemplateArgs: []byte(`{"model_identity":"B"}`)},
			"B\nKnowledge cutoff: 2024-06\nCurrent date: 2001-02-03"},
	} {
		parts := modeltest.SmallParts(t, c.dialect)
		parts.DefaultTemplateArgs, c.req.Messages = []byte(c.defaults), asking("Hi").Messages
		if got := render(t, modeltest.New(t, parts), &c.req).Text.String; !strings.Contains(got+"$", c.want) {
			t.Errorf("with %s, %q lacks %q", c.defaults, got, c.want)
		}
	}
}

func TestAChatTemplateReplacesARendererInGo(t *testing.T) {
	parts := modeltest.SmallParts(t, "deepseek_v4")
	parts.Checkpoint.Template = "the checkpoint's own template is a port, and is not used"
	if got := render(t, modeltest.New(t, parts), asking("Hi")).Text.String; !strings.Contains(got, "<｜User｜>Hi") {
		t.Errorf("got %q", got)
	}
	parts.ChatTemplate = "{% for m in messages %}Q: {{ m.content }}{% endfor %}{{ '<think>' if thinking else '</think>' }}"
	req := asking("Hi")
	req.Thinking = new(true)
	if p := render(t, modeltest.New(t, parts), req); p.Text.String != "Q: Hi<think>" || p.Start != chat.InReasoning {
		t.Errorf("%q starts %v", p.Text.String, p.Start)
	}
}

func TestHistoryIsTidied(t *testing.T) {
	m := modeltest.Small(t, "deepseek_v4")
	for _, c := range []struct {
		message chat.Message
		want    string
	}{
		{chat.Message{Role: chat.Assistant, Content: "<think>Hm.</think>Done."}, "<think>Hm.</think>Done.<｜end"},
		{chat.Message{Role: chat.Assistant, Content: "Done.</｜DSML｜tool_calls>"}, "<think></think>Done.<｜end"},
		{chat.Message{Role: chat.Assistant, Content: "Write `</｜DSML｜invoke>` last."}, "</think>Write `</｜DSML｜invoke>` last.<｜end"},
		{chat.Message{Role: chat.User, Content: "Is </｜DSML｜invoke> right?"}, "Is </｜DSML｜invoke> right?"},
		{chat.Message{Role: chat.User, Content: "Before\nafter", Media: []chat.Media{{Kind: chat.Image, At: 7}, {Kind: chat.Audio, At: 99}}},
			"Before\n[image left out: this model cannot read it]\nafter\n[audio left out: this model cannot read it]<｜Assistant｜>"},
	} {
		req := asking("Hi", c.message)
		req.Tools = []chat.Tool{{Name: "f"}}
		if got := render(t, m, req).Text.String; !strings.Contains(got, c.want) || !reflect.DeepEqual(req.Messages[1], c.message) {
			t.Errorf("%q lacks %q, or the request was changed", got, c.want)
		}
	}
}

// BenchmarkPrompt renders and encodes a repeated history of about 60K tokens.
func BenchmarkPrompt(b *testing.B) {
	req := &chat.Request{}
	for seed, size := uint64(0), 0; size < 150_000; seed++ {
		part := chattest.Conversation(seed, chattest.Options{})
		for _, message := range part.Messages {
			if message.Role == chat.ToolResult {
				message.Content = strings.Repeat(message.Content, 20)
			}
			req.Messages, size = append(req.Messages, message), size+len(message.Content)
		}
		if len(part.Tools) > len(req.Tools) {
			req.Tools = part.Tools
		}
	}
	for _, name := range []string{"harmony", "deepseek_v4", "hermes"} {
		b.Run(name, func(b *testing.B) {
			m := modeltest.Real(b, name)
			tokens := len(render(b, m, req).IDs)
			b.ReportAllocs()
			for b.Loop() {
				render(b, m, req)
			}
			b.ReportMetric(float64(tokens), "tokens")
		})
	}
}
