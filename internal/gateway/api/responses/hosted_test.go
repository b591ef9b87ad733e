package responses

import (
	"testing"

	"gasket/chat"
	"gasket/internal/testing/apitest"
)

func TestItemsOfHostedToolsReachTheModel(t *testing.T) {
	exchange := func(name, arguments, result string, media ...chat.Media) []chat.Message {
		return []chat.Message{
			{Role: chat.Assistant, Calls: []chat.Call{{ID: "c", Name: name, Arguments: arguments}}},
			{Role: chat.ToolResult, CallID: "c", Content: result, Media: media},
		}
	}
	picture := chat.Media{Kind: chat.Image, URL: "data:image/png;base64,AA"}
	for items, want := range map[string][]chat.Message{
		`{"type":"mcp_call","id":"c","name":"tides","server_label":"sea","arguments":"{}","output":"06:10","error":null}`: exchange("sea__tides", "{}", "06:10"),
		`{"type":"mcp_call","id":"c","name":"tides","arguments":"{}","error":"No port"}`:                                  exchange("tides", "{}", "Error: No port"),
		`{"type":"web_search_call","id":"c","status":"completed","action":{"query":"q"}}`:                                 exchange("web_search", `{"action":{"query":"q"}}`, "completed"),
		`{"type":"file_search_call","id":"c","queries":["q"],"results":[{"filename":"a","text":"b"}]}`:                    exchange("file_search", `{"queries":["q"]}`, `[{"filename":"a","text":"b"}]`),
		`{"type":"image_generation_call","id":"c","result":"AA"}`:                                                         exchange("image_generation", "{}", "", picture),
		`{"type":"computer_call","id":"i","call_id":"c","action":{"type":"wait"}},
		 {"type":"computer_call_output","call_id":"c","output":{"type":"computer_screenshot","image_url":"data:image/png;base64,AA"}}`: exchange("computer", `{"action":{"type":"wait"}}`, "", picture),
		`{"type":"program","id":"i","call_id":"c","code":"f()","fingerprint":"x"},{"type":"program_output","call_id":"c","result":"1"}`: exchange("program", `{"code":"f()"}`, "1"),
		`{"type":"current_time_reminder","current_time":"noon"}`:                                                                        {{Role: chat.User, Content: `{"type":"current_time_reminder","current_time":"noon"}`}},
		`{"type":"novel","role":"developer","content":"Be brief."}`:                                                                     {{Role: chat.System, Content: "Be brief."}},
	} {
		apitest.Equal(t, apitest.Decode(t, API, `{"input":[`+items+`]}`).Messages, want)
	}
}

func TestItemsThatCannotReachTheModelAreNamed(t *testing.T) {
	const body = `{"input":[{"role":"user","content":"Hi"},{"type":"mcp_list_tools","tools":[{"name":"f"}]},{"type":"novel","id":"n"},{"type":"web_search_call","id":"w"}]}`
	apitest.Whole(t, API, body, apitest.Done(chat.FinishStop)).Expect(t, "gasket.left_out", `["mcp_list_tools","novel","web_search_call"]`)
	apitest.Refuses(t, API, map[string]string{
		`{"input":[{"type":"compaction","encrypted_content":"gAAA"}]}`:             "input[0]",
		`{"input":[{"role":"user","content":"Hi"},{"type":"compaction_trigger"}]}`: "input[1]",
	})
}
