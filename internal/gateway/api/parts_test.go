package api_test

import (
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/gateway/api"
	"gasket/internal/gateway/api/responses"
	"gasket/internal/testing/apitest"
)

// inEveryAPI calls check with the messages as a request to each API, and the name of the field that holds them.
func inEveryAPI(t *testing.T, messages string, check func(t *testing.T, format api.API, body, field string)) {
	t.Helper()
	for _, format := range formats {
		field := "messages"
		if format.name == "responses" {
			field = "input"
		}
		t.Run(format.name, func(t *testing.T) { check(t, format.api, `{"`+field+`":[`+messages+`]}`, field) })
	}
}

func wantHistory(t *testing.T, messages string, want ...chat.Message) {
	t.Helper()
	inEveryAPI(t, messages, func(t *testing.T, format api.API, body, _ string) {
		apitest.Equal(t, apitest.Decode(t, format, body).Messages, want)
		apitest.Whole(t, format, body, apitest.Done(chat.FinishStop)).Expect(t, "gasket", "")
	})
}

func TestTheTextOfEveryPartReachesTheModel(t *testing.T) {
	for content, want := range map[string]string{
		`{"type":"text","text":"Hello"}`:                                                                       "Hello",
		`[{"type":"resource","resource":{"text":"06:10","uri":"file:///tides"}}]`:                              "file:///tides\n06:10",
		`[{"type":"document","source":{"type":"text","data":"Body"},"context":"Old","title":"Notes"}]`:         "Notes\nOld\nBody",
		`[{"type":"search_result","source":"https://x","title":"T","content":[{"type":"text","text":"Hit"}]}]`: "T\nhttps://x\nHit",
		`["a",{"type":"novel","text":"b","cache_control":{}},{"type":"thinking","thinking":"c"}]`:              "a\nb\nc",
		`[{"type":"novel","quote":{"lines":["a",1],"encrypted_index":"x"}}]`:                                   `{"type":"novel","quote":{"lines":["a",1]}}`,
	} {
		for _, role := range []chat.Role{chat.User, chat.System} {
			wantHistory(t, `{"content":`+content+`,"name":"ann","role":"`+string(role)+`"}`, chat.Message{Role: role, Name: "ann", Content: want})
		}
	}
}

func TestMediaKeepTheirPlace(t *testing.T) {
	const parts = `["a",{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AA"}},
		{"type":"audio","mimeType":"audio/wav","data":"BB"},{"type":"resource","resource":{"uri":"u","mimeType":"image/gif","blob":"CC"}}]`
	for _, role := range []chat.Role{chat.User, chat.Assistant, chat.ToolResult} {
		wantHistory(t, `{"role":"`+string(role)+`","content":`+parts+`}`, chat.Message{Role: role, Content: "a\nu", Media: []chat.Media{
			{Kind: chat.Image, URL: "data:image/png;base64,AA", At: 1}, {Kind: chat.Audio, URL: "data:audio/wav;base64,BB", At: 1},
			{Kind: chat.Image, URL: "data:image/gif;base64,CC", At: 3},
		}})
	}
}

func TestAResultMayBeAnyJSON(t *testing.T) {
	results := map[string]string{
		`[{"type":"resource","resource":{"uri":"file:///tides.txt","text":"High water 06:10"}}]`: "file:///tides.txt\nHigh water 06:10",
		`[{"text":"a"},{"type":"resource_link","uri":"u"},{"type":"text","text":"b"}]`:           "a\n" + `[{"type":"resource_link","uri":"u"}]` + "\nb",
	}
	for _, data := range []string{
		`{"high":"06:10"}`, `[{"high":"06:10"},{"high":null}]`, `{"text":"a"}`, `[{"text":"a","score":1}]`, `17`, `false`, `[1,null,[2]]`,
		`[{"type":"file","name":"a.txt","signature":"s"},{"type":"text","name":"b"}]`,
	} {
		results[data] = data
	}
	for content, text := range results {
		want := chat.Message{Role: chat.ToolResult, CallID: "c", Content: text}
		wantHistory(t, `{"role":"tool","tool_call_id":"c","content":`+content+`}`, want)
		wantHistory(t, `{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":`+content+`}]}`, want)
		item := `{"input":[{"type":"function_call_output","call_id":"c","output":` + content + `}]}`
		apitest.Equal(t, apitest.Decode(t, responses.API, item).Messages, []chat.Message{want})
	}
}

func TestReasoningInEveryShape(t *testing.T) {
	sealed := string(new(api.Buffer).Sealed([]byte("Hm")).Bytes)
	for _, members := range []string{
		`"content":"Yes","reasoning_details":[{"type":"reasoning.text","text":"H"},{"type":"reasoning.text","text":"m"},{"summary":"other"}]`,
		`"content":"Yes","reasoning_details":[{"type":"reasoning.summary","summary":"Hm"},{"type":"reasoning.encrypted","data":"foreign"}]`,
		`"content":"Yes","reasoning_details":[{"type":"reasoning.encrypted","data":` + sealed + `}]`,
		`"content":"Yes","reasoning_details":[{"text":"other"}],"reasoning":"Hm"`,
		`"content":"Yes","thinking_blocks":[{"type":"thinking","thinking":"Hm","signature":"s"}]`,
		`"content":[{"type":"thinking","thinking":[{"type":"text","text":"Hm"}]},"Yes"],"reasoning_content":"Hm"`,
		`"content":null,"refusal":"Yes","reasoning_text":"Hm"`,
	} {
		wantHistory(t, `{"role":"assistant","name":"bo",`+members+`}`, chat.Message{Role: chat.Assistant, Name: "bo", Reasoning: "Hm", Content: "Yes"})
	}
}

var (
	tides   = chat.Call{ID: "c", Name: "tides", Arguments: `{"port":"Oban"}`}
	atSix   = chat.Message{Role: chat.ToolResult, CallID: "c", Content: "06:10"}
	calling = chat.Message{Role: chat.Assistant, Content: "One moment.", Calls: []chat.Call{tides}}
)

const (
	toolUse    = `{"type":"tool_use","id":"c","name":"tides","input":{"port":"Oban"}}`
	toolCalls  = `"tool_calls":[{"id":"c","function":{"name":"tides","arguments":{"port":"Oban"}}}]`
	toolResult = `{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"06:10"}]}`
)

func TestCallsInEveryShape(t *testing.T) {
	for _, messages := range []string{
		`{"role":"assistant","content":["One moment.",` + toolUse + `]}`,
		`{"role":"assistant",` + toolCalls + `,"content":["One moment.",` + toolUse + `]}`,
	} {
		wantHistory(t, messages+","+toolResult, calling, atSix)
	}
}

func TestTheBlocksOfHostedTools(t *testing.T) {
	const search = `{"type":"server_tool_use","id":"s","name":"web_search","input":{}},
		{"type":"web_search_tool_result","tool_use_id":"s","content":[{"type":"web_search_result","title":"Tides","encrypted_content":"xx"}]}`
	searched := chat.Call{ID: "s", Name: "web_search", Arguments: "{}"}
	found := chat.Message{Role: chat.ToolResult, CallID: "s", Content: `[{"type":"web_search_result","title":"Tides"}]`}
	wantHistory(t, `{"role":"assistant","content":[`+search+`,"At six."]}`,
		chat.Message{Role: chat.Assistant, Calls: []chat.Call{searched}}, found, chat.Message{Role: chat.Assistant, Content: "At six."})
	wantHistory(t, `{"role":"assistant","content":[`+toolUse+","+search+`,"One moment."]},`+toolResult,
		chat.Message{Role: chat.Assistant, Content: "One moment.", Calls: []chat.Call{tides, searched}}, found, atSix)
}

func TestAPartWithNothingToReadIsNamed(t *testing.T) {
	inEveryAPI(t, `{"role":"user","content":["Hi",{"type":"novel","id":"n","text":7}]}`, func(t *testing.T, format api.API, body, _ string) {
		apitest.Equal(t, apitest.Decode(t, format, body).Messages, []chat.Message{{Role: chat.User, Content: "Hi"}})
		apitest.Whole(t, format, body, apitest.Done(chat.FinishStop)).Expect(t, "gasket", `{"left_out":["novel"]}`)
	})
}

func TestWhatCannotReachTheModelIsRefused(t *testing.T) {
	nested := strings.Repeat(`{"type":"search_result","content":`, 8) + `"a"` + strings.Repeat("}", 8)
	for message, place := range map[string]string{
		`{"role":"user","content":[{"type":"image_embeds","image_embeds":"` + strings.Repeat("AB+/", 256) + `"}]}`: "[0].content[0].image_embeds",
		`{"role":"user","content":"Hi",` + toolCalls + `}`:                                                         "[0]",
		`{"role":"assistant","audio":{"id":"a"}}`:                                                                  "[0].audio",
		`{"role":"user","content":` + nested + `}`:                                                                 "[0]" + strings.Repeat(".content", 9),
	} {
		inEveryAPI(t, message, func(t *testing.T, format api.API, body, field string) {
			apitest.Refuses(t, format, map[string]string{body: field + place})
		})
	}
}
