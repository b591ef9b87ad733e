package prompt_test

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/spec"
	"gasket/internal/testing/chattest"
	"gasket/internal/testing/jinjatest"
	"gasket/internal/testing/testenv"
)

var (
	kimiK3    = release{template: "llama.cpp/Kimi-K3", family: "kimi_k3"}
	miniMaxM3 = release{template: "llama.cpp/MiniMax-M3", family: "minimax_m3"}
	deepSeek  = release{template: "llama.cpp/deepseek-ai-DeepSeek-V3.1", family: "deepseek_v31"}
)

func TestAToolLoopEqualsPythonJinja(t *testing.T) {
	t.Parallel()
	all := []release{
		kimiK3, miniMaxM3, deepSeek, {template: "llama.cpp/deepseek-ai-DeepSeek-R1-Distill-Qwen-32B", family: "deepseek_v3"},
		{template: "llama.cpp/meta-llama-Llama-3.1-8B-Instruct", family: "llama3_json"}, {template: "llama.cpp/LFM2.5-8B-A1B", family: "pythonic"},
	}
	var requests []*chat.Request
	var jobs []jinjatest.Job
	for _, r := range all {
		if d, err := spec.Detect(spec.Evidence{Template: r.source(t)}); err != nil || d.Name != r.family {
			t.Errorf("%s is detected as %+v, %v", r.template, d, err)
		}
		req := &chat.Request{Messages: []chat.Message{system("Be brief."), user("Up?"), calling("1"), result("1", "up"), assistant("Yes."), user("Sure?")}}
		if !strings.HasPrefix(r.family, "deepseek") { // Its templates list no tools.
			req.Tools = pingTool
		}
		requests = append(requests, req)
		jobs = append(jobs, jinjatest.Job{Path: r.path(t), Request: chattest.Body(req), Variables: []byte(`{"bos_token": "<bos>", "eos_token": "<eos>"}`)})
	}
	for i, want := range jinjatest.Render(t, jobs) {
		if difference := jinjatest.Difference(all[i].render(t, requests[i]).String, want.Text); difference != "" {
			t.Errorf("%s: %s%s", all[i].template, want.Error, difference)
		}
	}
}

// recording is a prompt that was recorded from a vendor's own code.
type recording struct {
	Messages []struct {
		Role      chat.Role      `json:"role"`
		Name      string         `json:"name"`
		Content   jsontext.Value `json:"content"`
		Reasoning string         `json:"reasoning_content"`
		CallID    string         `json:"tool_call_id"`
		Calls     []struct {
			ID       string `json:"id"`
			Function struct {
				Name      string         `json:"name"`
				Arguments jsontext.Value `json:"arguments"`
			} `json:"function"`
		} `json:"tool_calls"`
	} `json:"messages"`
	Tools []struct {
		Function struct {
			Name        string         `json:"name"`
			Description string         `json:"description"`
			Parameters  jsontext.Value `json:"parameters"`
		} `json:"function"`
	} `json:"tools"`
	Text string `json:"text"`
}

// request returns nil for a recording with a role that no API has, with content in parts, or with arguments that gasket would wrap.
func (r *recording) request() *chat.Request {
	text := func(value jsontext.Value) string {
		if inside, err := jsontext.AppendUnquote(nil, value); err == nil || value.Kind() != '{' {
			return string(inside)
		}
		return string(value)
	}
	var req chat.Request
	for _, m := range r.Messages {
		if !slices.Contains([]chat.Role{chat.System, chat.User, chat.Assistant, chat.ToolResult}, m.Role) || m.Content.Kind() == '[' {
			return nil
		}
		message := chat.Message{Role: m.Role, Name: m.Name, Content: text(m.Content), Reasoning: m.Reasoning, CallID: m.CallID}
		for _, call := range m.Calls {
			if !jsontext.Value(text(call.Function.Arguments)).IsValid() {
				return nil
			}
			message.Calls = append(message.Calls, chat.Call{ID: call.ID, Name: call.Function.Name, Arguments: text(call.Function.Arguments)})
		}
		req.Messages = append(req.Messages, message)
	}
	for _, tool := range r.Tools {
		req.Tools = append(req.Tools, chat.Tool{Name: tool.Function.Name, Description: tool.Function.Description, Parameters: []byte(tool.Function.Parameters)})
	}
	return &req
}

func TestPromptsEqualTheVendorsRecordings(t *testing.T) {
	var kimi map[string]recording
	var miniMax struct {
		Cases []recording `json:"cases"`
	}
	for name, into := range map[string]any{"kimi_k3": &kimi, "minimax_m3": &miniMax} {
		data, err := os.ReadFile(testenv.Path(t, "templates/"+name+"_prompts.json"))
		if err != nil || json.Unmarshal(data, into) != nil {
			t.Fatalf("%s cannot be read: %v", name, err)
		}
	}
	for r, recordings := range map[release][]recording{kimiK3: slices.Collect(maps.Values(kimi)), miniMaxM3: miniMax.Cases} {
		compared := 0
		for _, want := range recordings {
			if req := want.request(); req != nil {
				compared++
				if difference := jinjatest.Difference(r.render(t, req).String, want.Text); difference != "" {
					t.Errorf("%s: %s", r.family, difference)
				}
			}
		}
		if compared < 2 {
			t.Errorf("%s: only %d prompts were compared", r.family, compared)
		}
	}
}

func TestARequestsWishesReachTheTemplate(t *testing.T) {
	for _, c := range []struct {
		release
		req  chat.Request
		want string
	}{
		{kimiK3, chat.Request{Effort: "low"}, "`thinking_effort=low`"},
		{kimiK3, chat.Request{Tools: pingTool, ToolChoice: chat.ToolChoice{Mode: chat.ChoiceRequired}}, "`tool_choice=required`"},
		{kimiK3, chat.Request{Format: chat.Format{Kind: chat.FormatJSONSchema, Schema: []byte(`{"type": "array"}`)}}, "```json\n{\"type\":\"array\"}"},
		{miniMaxM3, chat.Request{}, "mode: adaptive"},
		{miniMaxM3, chat.Request{Thinking: new(true)}, "]~b]ai\n<mm:think>"},
		{miniMaxM3, chat.Request{Thinking: new(false)}, "]~b]ai\n</mm:think>"},
		{deepSeek, chat.Request{Tools: pingTool}, `"name": "ping"`},
	} {
		c.req.Messages = []chat.Message{user("Hi")}
		if got := c.render(t, &c.req).String; !strings.Contains(got, c.want) {
			t.Errorf("%s: %q is not in %q", c.family, c.want, got)
		}
	}
}

func TestAModelWithOnlyThinkTagsGetsItsReasoningSplit(t *testing.T) {
	for _, evidence := range []spec.Evidence{
		{Template: "{{ messages }}<think>\n", Tokens: []string{"<tool_call>"}}, {Template: "{{ messages }}", Tokens: []string{"<think>", "</think>"}},
	} {
		if d, err := spec.Detect(evidence); err != nil || d.HasCalls() || d.Reasoning.Close != "</think>" {
			t.Errorf("%+v gives %+v, %v", evidence, d, err)
		}
	}
	if d, err := spec.Detect(spec.Evidence{Template: "{{ tools }}<think>"}); err == nil {
		t.Errorf("a template with tools is taken for %s", d.Name)
	}
}
