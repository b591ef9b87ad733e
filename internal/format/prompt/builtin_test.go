package prompt_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/prompt"
	"gasket/internal/testing/chattest"
)

var builtInFormats = map[string]prompt.Format{
	"harmony": datedHarmony, "v32": prompt.DeepSeekV32, "v4": prompt.DeepSeekV4, "v41": prompt.DeepSeekV41, "inkling": prompt.Inkling,
}

func TestBuiltInsMarkEveryByteOfTheRequest(t *testing.T) {
	const x = "TAINT"
	schema := jsontext.Value(`{"type":"object","description":"TAINT","properties":{"TAINT":{"type":["TAINT"],"title":"TAINT","default":"TAINT"}}}`)
	req := &chat.Request{
		Messages: []chat.Message{
			{Role: chat.System, Content: x}, {Role: chat.System, Content: x}, {Role: chat.User, Name: x, Content: x},
			{Role: chat.Assistant, Reasoning: x, Content: x, Calls: []chat.Call{
				{ID: x, Name: x, Arguments: `{"TAINT":"TAINT","b":["TAINT"]}`}, {ID: "z", Name: x, Arguments: x},
			}},
			{Role: chat.ToolResult, CallID: x, Content: x}, {Role: chat.ToolResult, CallID: "?", Name: x, Content: x},
			{Role: chat.System, Content: x}, {Role: chat.Assistant, Reasoning: x, Content: x},
		},
		Ending:       chat.ContinueMessage,
		Tools:        []chat.Tool{{Name: x, Description: x, Parameters: []byte(schema)}},
		Format:       chat.Format{Kind: chat.FormatJSONSchema, Name: x, Description: x, Schema: []byte(schema)},
		TemplateArgs: []byte(`{"model_identity":"TAINT","current_date":"TAINT","reasoning_effort":"TAINT"}`),
	}
	for name, format := range builtInFormats {
		text := renderBuiltIn(t, format, req)
		trusted := []byte(text.String)
		for _, span := range text.Untrusted {
			clear(trusted[span.Start:span.End])
		}
		if strings.Count(text.String, x) < 20 || strings.Contains(string(trusted), x) {
			t.Errorf("%s wrote %d marks, and trusts %q", name, strings.Count(text.String, x), trusted)
		}
	}
}

func TestBuiltInsLoseNothingOfAnyHistory(t *testing.T) {
	pool := []chat.Message{
		{Role: chat.System}, {Role: chat.System, Content: "[system]"}, {Role: chat.User}, {Role: chat.User, Content: "[user]"},
		{Role: chat.Assistant}, {Role: chat.Assistant, Content: "[answer]"}, {Role: chat.ToolResult, CallID: "a", Content: "[result]"},
		{Role: chat.Assistant, Calls: []chat.Call{{ID: "b", Name: "f", Arguments: "[broken"}, {ID: "a", Name: "f"}}},
	}
	histories := [][]chat.Message{nil}
	for i := 0; len(histories[i]) < 3; i++ {
		for _, m := range pool {
			histories = append(histories, append(slices.Clone(histories[i]), m))
		}
	}
	for name, format := range builtInFormats {
		for _, messages := range histories {
			for _, ending := range []chat.Ending{chat.NewMessage, chat.ContinueMessage, chat.NoHeader} {
				text := renderBuiltIn(t, format, &chat.Request{Messages: messages, Ending: ending}).String
				rest := text
				for _, m := range messages {
					said := m.Content
					if len(m.Calls) > 0 {
						said = m.Calls[0].Arguments
					}
					var found bool
					if _, rest, found = strings.Cut(rest, said); !found {
						t.Fatalf("%s lost or moved %q of %+v in %q", name, said, messages, text)
					}
				}
			}
		}
	}
}

func TestBuiltInsLeaveTheRequestAlone(t *testing.T) {
	for seed := range uint64(20) {
		req, before := chattest.Conversation(seed, chattest.Options{}), chattest.Conversation(seed, chattest.Options{})
		muddleCalls(req)
		muddleCalls(before)
		for name, format := range builtInFormats {
			if renderBuiltIn(t, format, req); !reflect.DeepEqual(req, before) {
				t.Fatalf("%s changed request %d", name, seed)
			}
		}
	}
}

func TestBuiltInsExtendThePromptThroughAToolLoop(t *testing.T) {
	for name, format := range builtInFormats {
		req := &chat.Request{
			Messages: []chat.Message{{Role: chat.System, Content: "Code."}, {Role: chat.User, Content: "Fix it."}},
			Tools:    []chat.Tool{{Name: "read"}}, Thinking: new(true),
		}
		for range 3 {
			before := renderBuiltIn(t, format, req).String
			req.Messages = append(req.Messages,
				chat.Message{Role: chat.Assistant, Reasoning: "Look.", Calls: []chat.Call{{ID: "1", Name: "read", Arguments: "{}"}}},
				chat.Message{Role: chat.ToolResult, CallID: "1", Content: "text"}, chat.Message{Role: chat.System, Content: "Hurry."})
			req.Tools = append(req.Tools, chat.Tool{Name: "later", Deferred: true})
			if after := renderBuiltIn(t, format, req).String; !strings.HasPrefix(after, before) {
				t.Fatalf("%s: %q does not extend %q", name, after, before)
			}
		}
	}
}

func TestBuiltInDetails(t *testing.T) {
	hi := chat.Message{Role: chat.User, Content: "Hi"}
	then := func(messages ...chat.Message) chat.Request {
		return chat.Request{Messages: append([]chat.Message{hi}, messages...)}
	}
	ending := func(how chat.Ending, reasoning, content string) chat.Request {
		req := then(chat.Message{Role: chat.Assistant, Reasoning: reasoning, Content: content})
		req.Ending = how
		return req
	}
	args := func(object string) chat.Request {
		return chat.Request{Messages: []chat.Message{hi}, TemplateArgs: []byte(object)}
	}
	late := chat.Message{Role: chat.System, Content: "Hurry."}
	backwards := then(chat.Message{Role: chat.Assistant, Calls: []chat.Call{{ID: "b", Name: "f"}, {ID: "a", Name: "f"}}},
		chat.Message{Role: chat.ToolResult, CallID: "a", Content: "2"}, chat.Message{Role: chat.ToolResult, CallID: "b", Content: "1"})
	// A want that ends in $ is the end of the prompt.
	for _, c := range []struct {
		format string
		req    chat.Request
		want   string
	}{
		{"harmony", args(`{"current_date":"2030-05-06"}`), "2024-06\nCurrent date: 2030-05-06\n\n"},
		{"harmony", args(`{"current_date":"","enable_thinking":false}`), "2024-06\n\nReasoning: low\n"},
		{"harmony", args(`{"reasoning_effort":"max"}`), "Reasoning: high\n"},
		{"harmony", chat.Request{Format: chat.Format{Kind: chat.FormatJSONSchema, Name: "list", Description: "Items", Schema: []byte(`{"type": "array"}`)}},
			"<|start|>developer<|message|># Response Formats\n\n## list\n\n// Items\n{\"type\":\"array\"}<|end|>"},
		{"harmony", ending(chat.ContinueMessage, "So", "The"), "analysis<|message|>So<|end|><|start|>assistant<|channel|>final<|message|>The$"},
		{"harmony", ending(chat.ContinueMessage, "So", ""), "<|channel|>analysis<|message|>So$"},
		{"harmony", ending(chat.ContinueMessage, "", ""), "Hi<|end|><|start|>assistant$"},
		{"harmony", ending(chat.NoHeader, "So", "The"), "Hi<|end|><|start|>assistant<|channel|>final<|message|>The<|end|>$"},
		{"harmony", backwards, "1<|end|><|start|>functions.f to=assistant<|channel|>commentary<|message|>2<|end|>"},
		{"v4", then(late), "<｜User｜>Hi\n\n<system-reminder>\nHurry.\n</system-reminder><｜Assistant｜><think>$"},
		{"v4", args(`{"thinking":false}`), "<｜begin▁of▁sentence｜><｜User｜>Hi<｜Assistant｜></think>$"},
		{"v4", ending(chat.NoHeader, "So", "The"), "</think>The<｜end▁of▁sentence｜>$"},
		{"v41", args(`{"reasoning_effort":33}`), "<｜System｜>Reasoning Effort: 33 (range"},
		{"v32", args(`{"thinking":true}`), "Hi<｜Assistant｜><think>$"},
		{"v32", then(hi), "<｜User｜>Hi<｜Assistant｜></think><｜User｜>Hi<｜Assistant｜></think>$"},
		{"v32", backwards, "<function_results>\n<result>1</result>\n<result>2</result>\n</function_results>\n\n</think>$"},
		{"inkling", args(`{"reasoning_effort":0.555}`), "Thinking effort level: 0.56<|end_message|>"},
		{"inkling", ending(chat.ContinueMessage, "So", "The"), "So<|end_message|><|message_model|><|content_text|>The$"},
		{"inkling", backwards, "1<|end_message|><|message_tool|>f<|content_text|>2<|end_message|>$"},
	} {
		if got := renderBuiltIn(t, builtInFormats[c.format], &c.req).String; !strings.Contains(got+"$", c.want) {
			t.Errorf("%s: %q lacks %q", c.format, got, c.want)
		}
	}
}

func TestInklingSpellsItsToolTokenAsTheVocabularyDoes(t *testing.T) {
	for _, token := range []string{"<|content_xml|>", "<|unused_200024|>"} {
		format := func(prompt.Files) (prompt.Renderer, error) {
			return prompt.Inkling(prompt.Files{HasToken: func(text string) bool { return text == token }})
		}
		if got := renderBuiltIn(t, format, &chat.Request{Tools: []chat.Tool{{Name: "f"}}}).String; !strings.Contains(got, "tool_declare"+token) {
			t.Errorf("%q lacks %s", got, token)
		}
	}
}

func TestThinking(t *testing.T) {
	for _, c := range []struct {
		req    chat.Request
		on     *bool
		effort string
	}{
		{chat.Request{}, nil, ""},
		{chat.Request{Effort: "low"}, new(true), "low"},
		{chat.Request{Effort: "none"}, new(false), ""},
		{chat.Request{Effort: "none", Thinking: new(true)}, new(true), ""},
		{chat.Request{Effort: "low", TemplateArgs: []byte(`{"enable_thinking":false,"reasoning_effort":"max"}`)}, new(false), "max"},
		{chat.Request{TemplateArgs: []byte(`{"thinking":"yes","reasoning_effort":null}`)}, nil, ""},
	} {
		if on, effort := prompt.Thinking(&c.req); !reflect.DeepEqual(on, c.on) || effort != c.effort {
			t.Errorf("%+v gives %v and %q", c.req, on, effort)
		}
	}
}
