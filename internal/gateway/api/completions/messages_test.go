package completions

import (
	"testing"

	"gasket/chat"
	"gasket/internal/gateway/backend"
	"gasket/internal/testing/apitest"
)

const legacy = `{"functions":[{"name":"f","parameters":{"type":"object"}}],"function_call":{"name":"f"},"parallel_tool_calls":true,"messages":[
	{"role":"user","content":"Hi"},{"role":"assistant","content":null,"function_call":{"name":"f","arguments":"{\"a\":1}"}},
	{"role":"function","name":"f","content":"06:10"}]}`

func TestLegacyFunctions(t *testing.T) {
	apitest.Equal(t, apitest.Decode(t, API, legacy), &chat.Request{
		Messages: []chat.Message{
			{Role: chat.User, Content: "Hi"},
			{Role: chat.Assistant, Calls: []chat.Call{{ID: "call00000", Name: "f", Arguments: `{"a":1}`}}},
			{Role: chat.ToolResult, Name: "f", CallID: "call00000", Content: "06:10"},
		},
		Tools:      []chat.Tool{{Name: "f", Parameters: []byte(`{"type":"object"}`)}},
		ToolChoice: chat.ToolChoice{Mode: chat.ChoiceNamed, Name: "f"}, SingleCall: true,
	})
	apitest.Whole(t, API, legacy, toolTurn...).Expect(t, "choices.0.finish_reason", `"function_call"`,
		"choices.0.message.function_call", `{"name":"f","arguments":"{\"a\":1}"}`, "choices.0.message.tool_calls", "")
	chunks := apitest.Stream(t, API, legacy, toolTurn...)
	apitest.Equal(t, apitest.Collect(chunks, "choices.0.delta.function_call"), `{"name":"f","arguments":""} {"arguments":"{\"a\":1}"}`)
	apitest.Equal(t, apitest.Collect(chunks, "choices.0.delta.tool_calls"), "")
	chunks[len(chunks)-2].Expect(t, "choices.0.finish_reason", `"function_call"`)
}

func TestFunctionsBesideToolsGetToolCalls(t *testing.T) {
	body := with(`"functions":[{"name":"f"}],"tools":[{"function":{"name":"g"}}]`)
	apitest.Equal(t, apitest.Decode(t, API, body).Tools, []chat.Tool{{Name: "g"}, {Name: "f"}})
	apitest.Whole(t, API, body, toolTurn...).Expect(t, "choices.0.message.tool_calls.1.id", `"c2"`)
}

func TestChoiceModes(t *testing.T) {
	const tools = `"tools":[{"function":{"name":"f"}}],`
	for members, want := range map[string]chat.ChoiceMode{
		`"functions":[],"function_call":"none"`: chat.ChoiceNone,
		tools + `"tool_choice":{"type":"auto"}`: chat.ChoiceAuto,
		tools + `"tool_choice":{"type":"any"}`:  chat.ChoiceRequired,
	} {
		apitest.Equal(t, apitest.Decode(t, API, with(members)).ToolChoice, chat.ToolChoice{Mode: want})
	}
}

func TestAHostedToolIsNamedBesideTheRepairs(t *testing.T) {
	body := with(`"tools":[{"type":"web_search"},{"type":"web_search"}]`)
	mended := []backend.Event{{Kind: backend.Done, Finish: chat.FinishStop, Notes: &backend.Notes{Repairs: backend.Tally{"cut": 1}}}}
	apitest.Whole(t, API, body, mended).Expect(t, "gasket", `{"repairs":{"cut":1},"left_out":["web_search"]}`)
	apitest.Equal(t, apitest.Collect(apitest.Stream(t, API, body, toolTurn...), "gasket"), `{"left_out":["web_search"]}`)
}
