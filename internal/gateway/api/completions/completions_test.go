package completions

import (
	"math"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/gateway/backend"
	"gasket/internal/testing/apitest"
)

// with returns a small request that has these members too.
func with(members string) string {
	return `{"messages":[{"role":"user","content":"Hi"}],` + members + `}`
}

const everyField = `"model":"m","max_tokens":5,"max_completion_tokens":7,"min_tokens":2,"n":2,"stop":["a",""],"stop_token_ids":[3],
	"include_stop_str_in_output":true,"ignore_eos":true,"temperature":0,"top_p":0.5,"top_k":-1,"min_p":0.1,"repetition_penalty":1.1,
	"presence_penalty":-1,"frequency_penalty":1,"seed":9007199254740993,"logit_bias":{"11":-500},"logprobs":true,"top_logprobs":3,
	"return_token_ids":true,"reasoning_effort":"High","enable_thinking":false,"thinking_token_budget":0,
	"chat_template_kwargs":{"b": 1.0, "a": "\u00e9"},"continue_final_message":true,"add_generation_prompt":false,"cache_salt":"s","priority":-2,
	"tools":[{"type":"function","function":{"name":"f","description":"d","strict":true,"parameters":{"z":1,"a":2}}},{"type":"web_search"}],
	"tool_choice":{"type":"function","function":{"name":"f"}},"parallel_tool_calls":false,
	"response_format":{"json_schema":{"name":"n","description":"d","strict":true,"schema":{"type":"object"}},"type":"json_schema"},
	"store":false,"echo":false,"bad_words":[],"mirostat":{"tau": 5}`

func TestEveryField(t *testing.T) {
	apitest.Equal(t, apitest.Decode(t, API, with(everyField)), &chat.Request{
		Model: "m", Messages: []chat.Message{{Role: chat.User, Content: "Hi"}},
		MaxTokens: 7, MinTokens: 2, Choices: 2, Stop: []string{"a"}, StopIDs: []int32{3}, IncludeStop: true, IgnoreEOS: true,
		Sampling: chat.Sampling{
			Temperature: new(0.0), TopP: new(0.5), TopK: new(0), MinP: new(0.1), RepetitionPenalty: new(1.1), PresencePenalty: new(-1.0),
			FrequencyPenalty: new(1.0), Seed: new(int64(9007199254740993)), LogitBias: map[int32]float64{11: -100},
		},
		Logprobs: true, TopLogprobs: 3, ReturnIDs: true, Effort: "high", Thinking: new(false), ThinkingBudget: new(0),
		TemplateArgs: []byte(`{"b":1.0,"a":"é"}`), Ending: chat.ContinueMessage, EndingChosen: true, CacheSalt: "s", Priority: new(-2),
		Tools:      []chat.Tool{{Name: "f", Description: "d", Strict: true, Parameters: []byte(`{"z":1,"a":2}`)}},
		ToolChoice: chat.ToolChoice{Mode: chat.ChoiceNamed, Name: "f"}, SingleCall: true,
		Format: chat.Format{Kind: chat.FormatJSONSchema, Name: "n", Description: "d", Schema: []byte(`{"type":"object"}`)},
		Extra:  []byte(`{"store":false,"bad_words":[],"mirostat":{"tau":5}}`),
	})
}

func TestUnsetFields(t *testing.T) {
	nulls := `"tools":[],"tool_choice":"auto","stop":"","response_format":{"type":"text"}`
	for name := range strings.FieldsSeq("model stream stream_options n seed top_p logit_bias logprobs reasoning_effort chat_template functions other") {
		nulls += `,"` + name + `":null`
	}
	apitest.Equal(t, apitest.Decode(t, API, with(nulls)), &chat.Request{Messages: []chat.Message{{Role: chat.User, Content: "Hi"}}})
}

func TestConstraints(t *testing.T) {
	for members, want := range map[string]chat.Format{
		`"response_format":{"type":"json_object"}`:                        {Kind: chat.FormatJSONObject},
		`"response_format":{"type":"structural_tag","format":{}}`:         {Kind: chat.FormatStructuralTag, Source: `{"type":"structural_tag","format":{}}`},
		`"structured_outputs":{"json":"{\"type\": \"null\"}"}`:            {Kind: chat.FormatJSONSchema, Schema: []byte(`{"type":"null"}`)},
		`"structured_outputs":{"regex":"a+","json_object":false,"x":[1]}`: {Kind: chat.FormatRegex, Source: "a+"},
		`"structured_outputs":{"choice":["a","b"]}`:                       {Kind: chat.FormatChoice, Options: []string{"a", "b"}},
		`"guided_grammar":"root ::= \"a\""`:                               {Kind: chat.FormatGrammar, Source: `root ::= "a"`},
	} {
		apitest.Equal(t, apitest.Decode(t, API, with(members)).Format, want)
	}
}

const history = `{"messages":[
	{"role":"developer","content":[{"type":"text","text":"One"},{"text":"Two","type":"text"},{"type":"novel","text":7}]},
	{"role":"user","name":"ann","content":[{"type":"text","text":"See"},{"type":"image_url","image_url":{"url":"https://x/a.png"}},
		{"type":"input_audio","input_audio":{"data":"AAAA","format":"mp3"}},{"type":"text","text":"cut \ud83d"}]},
	{"role":"assistant","content":null,"reasoning_content":"","reasoning":"Hm","tool_calls":[
		{"id":"1","function":{"name":"f","arguments":"{\"a\": "}},{"id":"2","function":{"name":"f","arguments":{"b": 1}}},
		{"id":"3","function":{"name":"f","arguments":""}},{"id":"4","type":"custom","custom":{"name":"patch","input":"a\nb"}}]},
	{"role":"tool","tool_call_id":"1","content":"ok"},
	{"role":"system","tools":[{"type":"function","function":{"name":"late"}}]}
],"tools":[{"type":"custom","custom":{"name":"patch","format":{"type":"grammar","grammar":{"syntax":"lark","definition":"start: X"}}}}]}`

func TestHistory(t *testing.T) {
	req := apitest.Decode(t, API, history)
	apitest.Equal(t, req.Messages, []chat.Message{
		{Role: chat.System, Content: "One\nTwo"},
		{Role: chat.User, Name: "ann", Content: "See\ncut \ufffd", Media: []chat.Media{
			{Kind: chat.Image, URL: "https://x/a.png", At: 3}, {Kind: chat.Audio, URL: "data:audio/mp3;base64,AAAA", At: 3},
		}},
		{Role: chat.Assistant, Reasoning: "Hm", Calls: []chat.Call{
			{ID: "1", Name: "f", Arguments: `{"a": `}, {ID: "2", Name: "f", Arguments: `{"b":1}`},
			{ID: "3", Name: "f", Arguments: "{}"}, {ID: "4", Name: "patch", Arguments: `{"input":"a\nb"}`},
		}},
		{Role: chat.ToolResult, CallID: "1", Content: "ok"},
		{Role: chat.System, Content: "This tool can now be called:\n" + `{"name":"late","description":""}`},
	})
	apitest.Equal(t, req.Tools[0].Description, "The text of `input` follows this lark grammar:\nstart: X")
	apitest.Equal(t, req.Tools[1], chat.Tool{Name: "late", Deferred: true})
}

func TestAllowedTools(t *testing.T) {
	req := apitest.Decode(t, API, with(`"tools":[{"function":{"name":"a"}},{"function":{"name":"b"}}],
		"tool_choice":{"type":"allowed_tools","allowed_tools":{"mode":"required","tools":[{"type":"function","function":{"name":"b"}}]}}`))
	apitest.Equal(t, req.Tools, []chat.Tool{{Name: "b"}})
	apitest.Equal(t, req.ToolChoice.Mode, chat.ChoiceRequired)
}

func TestRefusalsNameTheField(t *testing.T) {
	cases := map[string]string{
		``: "", `[]`: "", `{"messages":[{"role":"user","content":"Hi"}]} x`: "", `{}`: "messages", `{"messages":[]}`: "messages",
		`{"messages":"Hi"}`:                                          "messages",
		`{"messages":[null]}`:                                        "messages[0]",
		`{"messages":[{"content":"Hi"}]}`:                            "messages[0].role",
		`{"messages":[{"role":"robot","content":"Hi"}]}`:             "messages[0].role",
		`{"messages":[{"role":"user"}]}`:                             "messages[0].content",
		`{"messages":[{"role":"user","content":5}]}`:                 "messages[0].content",
		`{"messages":[{"role":"user","content":"cut`:                 "messages[0].content",
		`{"messages":[{"role":"user","content":[{"type":"text"}]}]}`: "messages[0].content[0].text",
		`{"messages":[{"role":"assistant","tool_calls":[{}]}]}`:      "messages[0].tool_calls[0].function",
	}
	for members, field := range map[string]string{
		`"tools":[{"type":"function","function":{}}]`:         "tools[0].function.name",
		`"tools":[{"function":{"name":"f","parameters":[]}}]`: "tools[0].function.parameters",
		`"tool_choice":{"function":{"name":"absent"}}`:        "tool_choice",
		`"logit_bias":{"-4":1}`:                               "logit_bias",
		`"stop":[` + strings.Repeat(`"a",`, 64) + `"b"]`:      "stop[64]",
		`"structured_outputs":{"regex":"a","choice":["a"]}`:   "structured_outputs.choice",
		`"structured_outputs":{"json":"{"}`:                   "structured_outputs.json",
	} {
		cases[with(members)] = field
	}
	for _, members := range []string{
		`"temperature":"hot"`, `"temperature":-1`, `"top_p":2`, `"repetition_penalty":0`, `"seed":1.5`, `"max_tokens":0`, `"max_completion_tokens":-2`, `"max_tokens":1.5`, `"n":0`, `"n":129`,
		`"stream":"yes"`, `"top_logprobs":21,"logprobs":true`, `"top_logprobs":1`, `"min_tokens":9,"max_tokens":3`, `"reasoning_effort":"some"`,
		`"tool_choice":"required"`, `"tool_choice":"maybe"`, `"response_format":{"type":"xml"}`, `"response_format":{"type":"json_schema"}`,
		`"continue_final_message":true,"add_generation_prompt":true`, `"chat_template_kwargs":[]`, `"stop":"` + strings.Repeat("a", 1025) + `"`,
		`"chat_template":"x"`, `"documents":[{}]`, `"echo":true`, `"prompt_logprobs":0`, `"use_beam_search":true`,
		`"modalities":["audio"]`, `"return_hidden_states":true`,
		`"deep":` + strings.Repeat("[", 128) + strings.Repeat("]", 128),
	} {
		cases[with(members)] = strings.Split(members, `"`)[1]
	}
	apitest.Refuses(t, API, cases)
	apitest.Decode(t, API, with(`"deep":`+strings.Repeat("[", 127)+strings.Repeat("]", 127)))
}

var toolTurn = [][]backend.Event{
	apitest.Think("H"), apitest.Think("m"), nil, apitest.Say("On it."),
	apitest.Call("c1", "f", `{"a":1}`), apitest.Call("c2", "g", ""), apitest.Done(chat.FinishToolCalls),
}

const wantUsage = `{"prompt_tokens":100,"completion_tokens":9,"total_tokens":109,` +
	`"prompt_tokens_details":{"cached_tokens":60},"completion_tokens_details":{"reasoning_tokens":4}}`

func TestStream(t *testing.T) {
	chunks := apitest.Stream(t, API, with(`"stream_options":{"include_usage":true}`), toolTurn...)
	apitest.Equal(t, apitest.Collect(chunks, "choices.0.delta"), `{"role":"assistant","content":""} `+
		`{"reasoning":"H","reasoning_content":"H"} {"reasoning":"m","reasoning_content":"m"} {"content":"On it."} `+
		`{"tool_calls":[{"index":0,"id":"c1","type":"function","function":{"name":"f","arguments":""}}]} `+
		`{"tool_calls":[{"index":0,"function":{"arguments":"{\"a\":1}"}}]} `+
		`{"tool_calls":[{"index":1,"id":"c2","type":"function","function":{"name":"g","arguments":""}}]} `+
		`{"tool_calls":[{"index":1,"function":{"arguments":"{}"}}]} {}`)
	apitest.Equal(t, apitest.Collect(chunks, "choices.0.finish_reason"), strings.Repeat("null ", 8)+`"tool_calls"`)
	chunks[9].Expect(t, "id", `"chatcmpl-ID"`, "object", `"chat.completion.chunk"`, "model", `"served"`, "choices", "[]", "usage", wantUsage)
	apitest.Equal(t, chunks[10:], []apitest.JSON{`"[DONE]"`})
	apitest.Equal(t, apitest.Collect(apitest.Stream(t, API, with(`"stream":true`), toolTurn...), "usage"), "")
}

func TestWhole(t *testing.T) {
	apitest.Whole(t, API, with(`"n":1`), toolTurn...).Expect(t, "object", `"chat.completion"`, "usage", wantUsage,
		"choices.0.finish_reason", `"tool_calls"`,
		"choices.0.message", `{"role":"assistant","refusal":null,"content":"On it.","reasoning":"Hm","reasoning_content":"Hm","tool_calls":[`+
			`{"id":"c1","type":"function","function":{"name":"f","arguments":"{\"a\":1}"}},{"id":"c2","type":"function","function":{"name":"g","arguments":"{}"}}]}`)
}

func TestCutCall(t *testing.T) {
	events := [][]backend.Event{apitest.CutCall("c1", "f", `{"a":`), apitest.Done(chat.FinishLength)}
	apitest.Whole(t, API, with(`"n":1`), events...).Expect(t, "choices.0.message.tool_calls", "", "choices.0.finish_reason", `"length"`)
	chunks := apitest.Stream(t, API, with(`"n":1`), events...)
	apitest.Equal(t, apitest.Collect(chunks, "choices.0.delta.tool_calls.0.function.arguments"), `"" "{\"a\":"`)
}

func TestFreeformCall(t *testing.T) {
	events := [][]backend.Event{apitest.Call("c", "patch", `{"input":"a\nb"}`), apitest.Done(chat.FinishToolCalls)}
	const want = `{"name":"patch","input":"a\nb"}`
	apitest.Whole(t, API, history, events...).Expect(t, "choices.0.message.tool_calls.0.custom", want, "choices.0.message.content", "null")
	apitest.Equal(t, apitest.Collect(apitest.Stream(t, API, history, events...), "choices.0.delta.tool_calls.0.custom"), want)
}

func TestChoicesTokensAndHiddenReasoning(t *testing.T) {
	body := with(`"n":2,"logprobs":true,"return_token_ids":true,"include_reasoning":false,"stream_options":{"include_usage":true,"continuous_usage_stats":true}`)
	token := backend.Token{ID: 5, Text: "\xc3", Logprob: -0.5, Top: []backend.Token{{Text: "b", Logprob: math.Inf(-1)}}}
	events := []backend.Event{
		{Kind: backend.Reasoning, Text: "secret"},
		{Kind: backend.Content, Choice: 1, Text: "é", Tokens: []backend.Token{token}, Generated: 3},
		{Kind: backend.Done, Choice: 1, Finish: chat.FinishStop, Text: "END", Usage: apitest.Usage},
		{Kind: backend.Done, Finish: chat.FinishLength, Usage: apitest.Usage},
	}
	const logprobs = `{"content":[{"token":"` + "\ufffd" + `","logprob":-0.5,"bytes":[195],"top_logprobs":[{"token":"b","logprob":-9999,"bytes":[98]}]}]}`
	apitest.Whole(t, API, body, events).Expect(t, "choices.0.message.reasoning", "", "choices.1.logprobs", logprobs, "choices.1.token_ids", "[5]",
		"choices.1.stop_reason", `"END"`, "prompt_token_ids", "[7,8]", "usage.total_tokens", "118")
	chunks := apitest.Stream(t, API, body, events)
	apitest.Equal(t, apitest.Collect(chunks, "choices.0.index"), "0 1 1 1 0")
	apitest.Equal(t, apitest.Collect(chunks, "prompt_token_ids"), "[7,8]")
	chunks[2].Expect(t, "choices.0.logprobs", logprobs, "choices.0.token_ids", "[5]", "usage.total_tokens", "103")
}

func FuzzDecode(f *testing.F) { apitest.Fuzz(f, API, with(everyField), history) }
