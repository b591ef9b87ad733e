package responses

import (
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/gateway/backend"
	"gasket/internal/testing/apitest"
)

const builtIns = `{"tools":[{"type":"shell"},{"type":"local_shell"},{"type":"apply_patch"}],"input":`

func TestCallsOfBuiltInToolsGoOutAndComeBack(t *testing.T) {
	for _, c := range []struct{ tool, arguments, member, want string }{
		{"shell", `{"commands":["ls","pwd"],"timeout_ms":5}`, "action", `{"commands":["ls","pwd"],"timeout_ms":5,"max_output_length":null}`},
		{"local_shell", `{"command":["ls"]}`, "action", `{"type":"exec","command":["ls"],"working_directory":null,"timeout_ms":null,"env":{},"user":null}`},
		{"apply_patch", `{"type":"create_file","path":"a","diff":"+x\n"}`, "operation", `{"type":"create_file","path":"a","diff":"+x\n"}`},
		{"apply_patch", `{"type":"delete_file","path":"a","diff":""}`, "operation", `{"type":"delete_file","path":"a"}`},
	} {
		batches := [][]backend.Event{apitest.Say("So"), apitest.Call("c", c.tool, c.arguments), apitest.Done(chat.FinishToolCalls)}
		output := apitest.Whole(t, API, builtIns+`"Hi"}`, batches...).At("output")
		output.Expect(t, "1.type", `"`+c.tool+`_call"`, "1.call_id", `"c"`, "1.status", `"completed"`, "1."+c.member, c.want)
		events := apitest.Stream(t, API, builtIns+`"Hi"}`, batches...)
		events[len(events)-2].Expect(t, "item", string(output.At("1")))
		if c.tool == "shell" {
			apitest.Equal(t, apitest.Collect(events, "command"), `"" "ls" "" "pwd"`)
		}
		apitest.Equal(t, apitest.Decode(t, API, builtIns+string(output)+"}").Messages[0].Calls, []chat.Call{{ID: "c", Name: c.tool, Arguments: c.arguments}})
	}
}

func TestAnActionIsNeverGuessed(t *testing.T) {
	for _, c := range [][2]string{
		{"shell", `{"commands":"ls"}`}, {"shell", `{}`}, {"shell", `{"commands":["rm a"],"cwd":"/b"}`}, {"local_shell", `{"cmd":["ls"]}`},
		{"apply_patch", `{"type":"update_file","path":"a"}`}, {"apply_patch", `{"type":"move_file","path":"a","diff":""}`},
	} {
		batches := [][]backend.Event{apitest.Call("c", c[0], c[1]), apitest.Done(chat.FinishToolCalls)}
		whole, events := apitest.Whole(t, API, builtIns+`"Hi"}`, batches...), apitest.Stream(t, API, builtIns+`"Hi"}`, batches...)
		apitest.Equal(t, [2]string{whole.Text("output.0.type"), whole.Text("output.0.arguments")}, [2]string{"function_call", c[1]})
		events[len(events)-1].Expect(t, "response.output", string(whole.At("output")))
	}
	cut := apitest.Stream(t, API, builtIns+`"Hi"}`, apitest.CutCall("c", "shell", `{"commands":["ls"]}`), apitest.Done(chat.FinishLength))
	apitest.Equal(t, apitest.Types(cut), "response.created response.in_progress response.incomplete")
}

func TestResultsOfBuiltInTools(t *testing.T) {
	const ran = `[{"stdout":"a","stderr":"","outcome":{"type":"exit","exit_code":0}}]`
	req := apitest.Decode(t, API, builtIns+`[{"type":"local_shell_call","id":"item","call_id":"1","action":{"command":["ls"]}},
		{"type":"local_shell_call_output","id":"item","output":"a"},{"type":"local_shell_call_output","id":"2","output":"b"},
		{"type":"shell_call_output","id":"x","call_id":"3","output":`+ran+`},
		{"type":"apply_patch_call_output","call_id":"4","output":"No such file","status":"failed"}]}`)
	apitest.Equal(t, req.Messages[1:], []chat.Message{
		{Role: chat.ToolResult, CallID: "1", Content: "a"}, {Role: chat.ToolResult, CallID: "2", Content: "b"},
		{Role: chat.ToolResult, CallID: "3", Content: ran}, {Role: chat.ToolResult, CallID: "4", Content: "failed\nNo such file"},
	})
}

func TestAShellBesideAFunctionOfItsName(t *testing.T) {
	const body = `{"input":"Hi","tool_choice":{"type":"shell"},"tools":[{"type":"function","name":"shell"},
		{"type":"shell","environment":{"type":"local","skills":[{"name":"tides","path":"/s"}]}}]}`
	req := apitest.Decode(t, API, body)
	apitest.Equal(t, req.ToolChoice, chat.ToolChoice{Mode: chat.ChoiceNamed, Name: "shell_1"})
	apitest.Equal(t, strings.HasSuffix(req.Tools[1].Description, `[{"name":"tides","path":"/s"}]`), true)
	apitest.Whole(t, API, body, apitest.Call("a", "shell", `{"commands":[]}`), apitest.Call("b", "shell_1", `{"commands":[]}`)).
		Expect(t, "output.0.type", `"function_call"`, "output.1.type", `"shell_call"`)
}

func TestAShellInAContainerIsHosted(t *testing.T) {
	const body = `{"input":"Hi","tools":[{"type":"shell","environment":{"type":"container_auto"}}]}`
	apitest.Equal(t, apitest.Decode(t, API, body).Tools, nil)
	apitest.Whole(t, API, body, apitest.Done(chat.FinishStop)).Expect(t, "gasket.left_out", `["shell"]`)
}
