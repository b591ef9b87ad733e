package messages

import (
	"errors"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/gateway/api"
	"gasket/internal/gateway/backend"
	"gasket/internal/testing/apitest"
)

// claudeCode has the shapes that Claude Code sends.
const claudeCode = `{"model":"m","messages":[
	{"role":"user","content":[{"type":"text","text":"Go","cache_control":{"type":"ephemeral"}}]},
	{"role":"system","content":"Today is Friday."},
	{"role":"assistant","content":[{"type":"thinking","thinking":"","signature":"SEALED"},{"type":"redacted_thinking","data":"x"},
		{"type":"text","text":"Looking."},{"type":"tool_use","id":"functions.Bash:2","name":"ToolSearch","input":{"query": "x"}},
		{"type":"tool_use","id":"t2","name":"Bash","input":{}}]},
	{"role":"user","content":[{"type":"text","text":"And hurry."},
		{"tool_use_id":"functions.Bash:2","type":"tool_result","content":[{"type":"tool_reference","tool_name":"Fetch"}]},
		{"type":"tool_result","tool_use_id":"t2","is_error":true,"content":[{"type":"text","text":"Exit 1"},
			{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AA"}}]}]},
	{"role":"system","content":[]},
	{"role":"system","content":[{"type":"tool_addition","tool":{"type":"tool_reference","name":"Fetch"}},
		{"type":"tool_addition","tool":{"type":"tool_definition","definition":{"name":"New","input_schema":{}}}},
		{"type":"tool_removal","tool":{"type":"tool_reference","name":"Bash"}}]},
	{"role":"user","content":[{"type":"document","title":"Notes","source":{"type":"text","data":"Plain"}},{"type":"document","source":{"type":"url","url":"https://x/a.pdf"}}]}
],"system":[{"type":"text","text":"x-anthropic-billing-header: cc_version=2; cch=1a2b;"},{"type":"text","text":"You are an agent."}],
"tools":[{"name":"Bash","input_schema":{"type":"object"}},{"name":"Fetch","description":"Gets.","input_schema":{"type":"object"},"defer_loading":true},
	{"type":"web_search_20250305","name":"web_search"}],
"metadata":{"user_id":"u"},"max_tokens":32000,"thinking":{"type":"adaptive","display":"omitted"},"output_config":{"effort":"high"},
"context_management":{"edits":[{"type":"clear_thinking_20251015","keep":"all"}]},"stream":true}`

func TestClaudeCodeRequest(t *testing.T) {
	const loaded = "This tool can now be called:\n"
	object := []byte(`{"type":"object"}`)
	body := strings.Replace(claudeCode, `"SEALED"`, string(new(api.Buffer).Sealed([]byte("Thought")).Bytes), 1)
	apitest.Equal(t, apitest.Decode(t, API, body), &chat.Request{
		Model: "m", MaxTokens: 32000, Thinking: new(true), Effort: "high",
		Messages: []chat.Message{
			{Role: chat.System, Content: "You are an agent."},
			{Role: chat.User, Content: "Go"},
			{Role: chat.System, Content: "Today is Friday."},
			{Role: chat.Assistant, Reasoning: "Thought", Content: "Looking.", Calls: []chat.Call{
				{ID: "functions.Bash:2", Name: "ToolSearch", Arguments: `{"query":"x"}`}, {ID: "t2", Name: "Bash", Arguments: "{}"},
			}},
			{Role: chat.ToolResult, CallID: "functions.Bash:2", Content: loaded + `{"name":"Fetch","description":"Gets.","parameters":{"type":"object"}}`},
			{Role: chat.ToolResult, CallID: "t2", Content: "Error: Exit 1", Media: []chat.Media{{Kind: chat.Image, URL: "data:image/png;base64,AA", At: 13}}},
			{Role: chat.User, Content: "And hurry."},
			{Role: chat.System, Content: "The tool Fetch, defined above, can be called.\n" +
				loaded + `{"name":"New","description":"","parameters":{}}` + "\nThe tool Bash can no longer be called."},
			{Role: chat.User, Content: "Notes\nPlain", Media: []chat.Media{{Kind: chat.File, URL: "https://x/a.pdf", At: 11}}},
		},
		Tools: []chat.Tool{
			{Name: "Bash", Parameters: object}, {Name: "Fetch", Description: "Gets.", Parameters: object, Deferred: true},
			{Name: "New", Parameters: []byte("{}"), Deferred: true},
		},
	})
}

const prefill = `{"messages":[{"role":"user","content":"Hi"},{"role":"assistant","content":"{"}],"stop_sequences":["}"],"top_k":5,
	"thinking":{"type":"enabled","budget_tokens":1024},"tools":[{"name":"f","defer_loading":true},{"type":"tool_search_tool_regex_20251119"}],
	"tool_choice":{"type":"tool","name":"f","disable_parallel_tool_use":true},"output_config":{"format":{"type":"json_schema","schema":{}}}}`

func TestSettings(t *testing.T) {
	apitest.Equal(t, apitest.Decode(t, API, prefill), &chat.Request{
		Messages: []chat.Message{{Role: chat.User, Content: "Hi"}, {Role: chat.Assistant, Content: "{"}}, Ending: chat.ContinueMessage,
		Stop: []string{"}"}, Sampling: chat.Sampling{TopK: new(5)}, Thinking: new(true), ThinkingBudget: new(1024),
		Tools: []chat.Tool{{Name: "f"}}, ToolChoice: chat.ToolChoice{Mode: chat.ChoiceNamed, Name: "f"}, SingleCall: true,
		Format: chat.Format{Kind: chat.FormatJSONSchema, Schema: []byte("{}")},
	})
}

const hello = `{"messages":[{"role":"user","content":"Hi"}]`

func TestRefusalsNameTheField(t *testing.T) {
	apitest.Refuses(t, API, map[string]string{
		`{"system":"x"}`: "messages",
		`{"messages":[{"role":"robot","content":"Hi"}]}`:                      "messages[0].role",
		`{"messages":[{"role":"user"}]}`:                                      "messages[0].content",
		`{"messages":[{"role":"user","content":[{"type":"text","text":1}]}]}`: "messages[0].content[0].text",
		`{"messages":[{"role":"assistant","content":[{"type":"tool_use"}]}]}`: "messages[0].content[0].name",
		hello + `,"max_tokens":-2}`:                                           "max_tokens",
		hello + `,"tool_choice":{"type":"tool"}}`:                             "tool_choice.name",
		hello + `,"tool_choice":{"type":"any"}}`:                              "tool_choice",
		hello + `,"tools":[{"input_schema":{}}]}`:                             "tools[0].name",
		hello + `,"tools":[{"type":"web_search_20250305","name":"web"}]}`:     "tools",
	})
}

var toolTurn = [][]backend.Event{
	nil, apitest.Think("H"), apitest.Think("m"), apitest.Say("On it."), nil,
	apitest.Call("c1", "f", `{"a":1}`), apitest.Call("c2", "g", ""), apitest.Done(chat.FinishToolCalls),
}

const wantUsage = `{"input_tokens":40,"cache_creation_input_tokens":0,"cache_read_input_tokens":60,"output_tokens":9,"output_tokens_details":{"thinking_tokens":4}}`

func TestStream(t *testing.T) {
	events := apitest.Stream(t, API, hello+"}", toolTurn...)
	apitest.Equal(t, strings.ReplaceAll(apitest.Types(events), "content_block_", ""),
		"message_start ping start delta delta delta stop start delta ping delta stop start delta stop start delta delta stop message_delta message_stop")
	apitest.Equal(t, apitest.Collect(events, "index"), "0 0 0 0 0 1 1 1 1 2 2 2 3 3 3 3")
	apitest.Equal(t, apitest.Collect(events, "delta.thinking"), `"H" "m"`)
	apitest.Equal(t, api.Unseal(events[5].Text("delta.signature")), "Hm")
	apitest.Equal(t, apitest.Collect(events, "delta.text"), `"On it." ""`)
	apitest.Equal(t, apitest.Collect(events, "delta.partial_json"), `"{\"a\":1}" "" "{}"`)
	events[0].Expect(t, "message.id", `"msg_ID"`, "message.content", "[]", "message.usage.input_tokens", "100")
	events[len(events)-2].Expect(t, "delta", `{"stop_reason":"tool_use","stop_sequence":null}`, "usage", wantUsage)
}

func TestReplyComesBackWhateverThinkingShows(t *testing.T) {
	for thinking, want := range map[string]struct{ shown, kept string }{
		`{"type":"adaptive"}`: {"Hm", "Hm"}, `{"type":"adaptive","display":"omitted"}`: {"", "Hm"}, `{"type":"disabled"}`: {},
	} {
		body := hello + `,"thinking":` + thinking + "}"
		reply := apitest.Whole(t, API, body, toolTurn...)
		reply.Expect(t, "stop_reason", `"tool_use"`, "usage", wantUsage)
		apitest.Equal(t, reply.Text("content.0.thinking"), want.shown)
		apitest.Equal(t, apitest.Collect(apitest.Stream(t, API, body, toolTurn...), "delta.thinking") != "", want.shown != "")
		apitest.Equal(t, apitest.Decode(t, API, `{"messages":[`+string(reply)+`]}`).Messages, []chat.Message{{
			Role: chat.Assistant, Reasoning: want.kept, Content: "On it.",
			Calls: []chat.Call{{ID: "c1", Name: "f", Arguments: `{"a":1}`}, {ID: "c2", Name: "g", Arguments: "{}"}},
		}})
	}
}

func TestCutCall(t *testing.T) {
	batches := [][]backend.Event{apitest.CutCall("c", "f", `{"a":`), apitest.Done(chat.FinishLength)}
	apitest.Whole(t, API, hello+"}", batches...).Expect(t, "content", "[]", "stop_reason", `"max_tokens"`)
	apitest.Equal(t, apitest.Types(apitest.Stream(t, API, hello+"}", batches...)),
		"message_start content_block_start content_block_delta message_delta message_stop")
}

func TestStopSequence(t *testing.T) {
	apitest.Whole(t, API, prefill, []backend.Event{{Kind: backend.Done, Finish: chat.FinishStop, Text: "}"}}).
		Expect(t, "stop_reason", `"stop_sequence"`, "stop_sequence", `"}"`)
}

func TestOverflowMakesClaudeCodeCompact(t *testing.T) {
	var b api.Buffer
	API.Error(&b, chat.Overflow(9000, 8192))
	apitest.Equal(t, string(b.Bytes), `{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 9000 tokens > 8192 maximum"}}`)
}

func TestAThreadIsNeverContinuedWithoutItsHistory(t *testing.T) {
	apitest.Equal(t, apitest.Decode(t, API, hello+`,"thread":{"type":"create"}}`), apitest.Decode(t, API, hello+"}"))
	for _, start := range []string{hello, `{"messages":[]`} {
		_, _, err := API.Decode([]byte(start+`,"thread":{"previous_message_id":"msg_1","type":"continue"}}`), api.DefaultLimits())
		failure, ok := errors.AsType[*chat.Error](err)
		if !ok || !strings.Contains(failure.Message, "whole history") {
			t.Fatalf("got %v", err)
		}
		var b api.Buffer
		API.Error(&b, failure)
		apitest.Parse(t, b.Bytes).Expect(t, "error.details.error_code", `"thread_not_found"`)
	}
}

func FuzzDecode(f *testing.F) { apitest.Fuzz(f, API, claudeCode, prefill) }

func TestALimitOfZeroWarmsTheCache(t *testing.T) {
	const body = hello + `,"max_tokens":0}`
	apitest.Equal(t, apitest.Decode(t, API, body).MaxTokens, 1)
	apitest.Whole(t, API, body, toolTurn...).Expect(t, "content", "[]", "stop_reason", `"max_tokens"`, "usage.output_tokens", "0", "usage.input_tokens", "40")
	apitest.Equal(t, apitest.Types(apitest.Stream(t, API, body, toolTurn...)), "message_start ping ping message_delta message_stop")
}

func TestNoFieldIsDroppedInSilence(t *testing.T) {
	apitest.Whole(t, API, claudeCode, toolTurn...).Expect(t, "gasket", `{"left_out":["web_search_20250305"]}`)
	for members, want := range map[string]string{
		`"context_management":{"edits":[{"type":"clear_thinking_20251015","keep":{"type":"all"}}]}`: "",
		`"context_management":{"edits":[{"type":"clear_tool_uses_20250919"}]}`:                      `{"left_out":["context_management"]}`,
		`"mcp_servers":[{"name":"sea"}]`:                                                            `{"left_out":["mcp_servers"]}`,
		`"mcp_servers":[],"resumption":{"type":"disabled"}`:                                         "",
	} {
		apitest.Equal(t, apitest.Collect(apitest.Stream(t, API, hello+","+members+"}", toolTurn...), "gasket"), want)
	}
	apitest.Refuses(t, API, map[string]string{
		hello + `,"compaction":{"type":"summarize"}}`:           "compaction",
		hello + `,"resumption":{"type":"enabled"}}`:             "resumption",
		hello + `,"container":"c"}`:                             "container",
		hello + `,"output_config":{"task_budget":{"total":9}}}`: "output_config.task_budget",
	})
	for _, name := range Inert {
		apitest.Equal(t, apitest.Decode(t, API, hello+`,"`+name+`":"x"}`), apitest.Decode(t, API, hello+"}"))
	}
}

func TestSystemMessagesSetTheEffortAndPass(t *testing.T) {
	req := apitest.Decode(t, API, `{"messages":[{"role":"user","content":"A"},
		{"role":"system","content":"Old","clear_at":"next_user_message"},{"role":"system","output_config":{"effort":"low"}},
		{"role":"assistant","content":"B"},{"role":"user","content":"C"},{"role":"system","content":"New","clear_at":"next_user_message"}],
		"output_config":{"effort":"high"},"tools":[{"name":"f","description":"Does.","input_examples":[{"a":1}]}]}`)
	apitest.Equal(t, req.Messages, []chat.Message{
		{Role: chat.User, Content: "A"}, {Role: chat.Assistant, Content: "B"}, {Role: chat.User, Content: "C"}, {Role: chat.System, Content: "New"},
	})
	apitest.Equal(t, req.Effort, "low")
	apitest.Equal(t, req.Tools[0].Description, "Does.\n\nExamples of its arguments: "+`[{"a":1}]`)
}
