package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/testenv"
)

func TestTheSDKTakesCallsOfBuiltInToolsAndLegacyFunctions(t *testing.T) {
	python, r := testenv.Python(t), NewRig(t, Setup{Dialect: "deepseek_v4"})
	outputs := map[string]string{}
	for name, arguments := range map[string]string{
		"shell": `{"commands":["ls","pwd"]}`, "local_shell": `{"command":["ls"]}`,
		"apply_patch": `{"type":"create_file","path":"a","diff":"+x"}`, "tides": `{"port":"Oban"}`,
	} {
		outputs[name] = outputOf(r, chat.Message{Reasoning: "Hm.", Calls: []chat.Call{{Name: name, Arguments: arguments}}})
	}
	r.Play(func(request enginetest.Request) enginetest.Output {
		for name, call := range outputs {
			_, rest, asked := strings.Cut(request.Text, "Use "+name+".")
			if answered := strings.Contains(rest, `invoke name="`+name+`"`) && strings.Contains(rest, "ran"); asked && !answered {
				return enginetest.Output{Text: call}
			}
		}
		return briefAnswer(request)
	})
	command := exec.CommandContext(t.Context(), python, "testdata/client_tools.py", r.URL)
	command.Env, command.Stderr = []string{"HOME=" + t.TempDir(), "LANG=C.UTF-8"}, os.Stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v, after:\n%s", err, output)
	}
	apitest.Equal(t, string(output), strings.Repeat(`["shell_call", {"commands": ["ls", "pwd"]}, "Blue."]
["local_shell_call", {"command": ["ls"], "env": {}, "type": "exec"}, "Blue."]
["apply_patch_call", {"diff": "+x", "path": "a", "type": "create_file"}, "Blue."]
["function_call", {"port": "Oban"}, "Blue."]
`, 2))
}

func TestMessagesSaysWhichLimitEndedAReply(t *testing.T) {
	const contextLength = 600
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Engine: enginetest.Config{ContextLength: contextLength}})
	r.Play(enginetest.Say("Easy.</think>" + strings.Repeat("It is blue. ", contextLength)))
	ask := func(limit string) apitest.JSON {
		return postToAPI(t, r.URL+messagesAPI.path, `{"messages":[{"role":"user","content":"Hi"}],"max_tokens":`+limit+`}`)
	}
	ask("999").Expect(t, "stop_reason", `"model_context_window_exceeded"`)
	ask("40").Expect(t, "stop_reason", `"max_tokens"`)

	r.Play(briefAnswer)
	ask("0").Expect(t, "stop_reason", `"max_tokens"`, "content", "[]", "usage.output_tokens", "0", "gasket", "")
	apitest.Equal(t, len(r.Legs()), 1)
}
