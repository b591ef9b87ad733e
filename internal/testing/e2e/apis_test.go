package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/testing/apitest"
	"gasket/internal/testing/chattest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/testenv"
)

// clientAPIs says how to send a conversation through each API, and where its reply has each part of the result.
var clientAPIs = []struct {
	path                              string
	body                              func(*chat.Request) string
	thought, tool, arguments, written string
}{
	{
		"/v1/chat/completions", func(req *chat.Request) string { return string(chattest.Body(req)) },
		"choices.0.message.reasoning", "choices.0.message.tool_calls.0.function.name", "choices.0.message.tool_calls.0.function.arguments", "usage.completion_tokens",
	},
	{
		"/v1/responses", func(req *chat.Request) string { return apitest.ResponsesBody(req, false) },
		"output.0.content.0.text", "output.1.name", "output.1.arguments", "usage.output_tokens",
	},
	{
		"/v1/messages", func(req *chat.Request) string { return apitest.MessagesBody(req, false) },
		"content.0.thinking", "content.1.name", "content.1.input", "usage.output_tokens",
	},
}

func post(t *testing.T, url, body string) (status int, reply string) {
	t.Helper()
	response, err := client.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatalf("%s: %v, after %s", url, err, data)
	}
	return response.StatusCode, string(data)
}

func postToAPI(t *testing.T, url, body string) apitest.JSON {
	t.Helper()
	status, reply := post(t, url, body)
	if status != http.StatusOK {
		t.Fatalf("%s: %d, %s", url, status, reply)
	}
	return apitest.Parse(t, []byte(reply))
}

func TestEveryAPIGivesTheSamePromptAndResult(t *testing.T) {
	step := agentStep{thought: "I need the forecast.", tool: "forecast", arguments: []string{"city", "Zürich"}, broken: true}
	for _, voice := range agentVoices {
		t.Run(voice.dialect, func(t *testing.T) {
			r := NewRig(t, Setup{Dialect: voice.dialect})
			for seed := range uint64(8) {
				req := apitest.Conversation(seed)
				req.Tools = append(req.Tools, chat.Tool{Name: step.tool, Parameters: []byte(`{"type":"object","properties":{"city":{"type":"string"}}}`)})
				var prompt []int32
				var written apitest.JSON
				for _, api := range clientAPIs {
					r.Play(enginetest.Prefer(voice.write(step, true), voice.write(step, false)))
					reply, legs := postToAPI(t, r.URL+api.path, api.body(req)), r.Legs()
					if prompt == nil {
						prompt, written = legs[0].Prompt, reply.At(api.written)
					}
					apitest.Equal(t, r.Model.Tokenizer.Decode(legs[0].Prompt), r.Model.Tokenizer.Decode(prompt))
					apitest.Equal(t, legs[0].Prompt, prompt)
					apitest.Equal(t, len(legs), 2)
					reply.Expect(t, api.thought, `"I need the forecast."`, api.tool, `"forecast"`, api.written, string(written))
					arguments := reply.At(api.arguments)
					if text := reply.Text(api.arguments); text != "" {
						arguments = apitest.JSON(text)
					}
					arguments.Expect(t, "city", `"Zürich"`)
				}
			}
		})
	}
}

func TestOfficialSDKsFinishToolLoopsThroughARewindAndAFailover(t *testing.T) {
	const loops = 8 // three APIs and Anthropic's tool runner, streamed and not
	python, voice := testenv.Python(t), agentVoices[0]
	steps := []agentStep{
		{thought: "I need the weather.", tool: "get_weather", arguments: []string{"city", "Zürich"}, broken: true},
		{thought: "Now I know.", answer: "It is 18 °C in Zürich, which is mild for the time of year."},
	}
	r := NewRig(t, Setup{Dialect: voice.dialect, Replicas: 2})
	script := voice.script(steps...)
	r.Play(func(request enginetest.Request) enginetest.Output {
		output := script(request)
		if output.Text == voice.write(steps[1], false) {
			if !strings.Contains(request.Text, steps[0].thought) {
				t.Errorf("the reasoning did not come back: %s", request.Text)
			}
			r.WaitForReplicas(2)
			output.Fault, output.FaultAfter = enginetest.Break, len(r.Model.Tokenizer.EncodeString(output.Text))-5
		}
		return output
	})

	command := exec.CommandContext(t.Context(), python, "testdata/tool_loop.py", r.URL)
	command.Env, command.Stderr = []string{"HOME=" + t.TempDir(), "LANG=C.UTF-8"}, os.Stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v, after:\n%s", err, output)
	}
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	apitest.Equal(t, len(lines), loops)
	for _, line := range lines {
		loop := apitest.Parse(t, []byte(line))
		got := fmt.Sprint(loop.Text("thoughts.0"), "|", loop.Text("cities.0"), loop.Text("cities.1"), "|", loop.Text("thoughts.1"), "|", loop.Text("answer"))
		if want := steps[0].thought + "|Zürich|" + steps[1].thought + "|" + steps[1].answer; got != want {
			t.Errorf("%s: got %q, want %q", loop.Text("name"), got, want)
		}
		// Anthropic's stream helper accepts the member, but makes a message_stop of its own.
		if name := loop.Text("name"); name != "messages, stream=True" && name != "tool_runner, stream=True" {
			loop.Expect(t, "notes.0.rewinds.bad_arguments", "1", "notes.1", `{"failovers": {"broke_off": 1}}`)
		}
	}
	apitest.Equal(t, r.Metric("gasket_rewinds_total"), loops)
	apitest.Equal(t, r.Metric("gasket_failovers_total"), loops)
	apitest.Equal(t, len(r.Legs()), 4*loops)
}
