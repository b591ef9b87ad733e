package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/testing/apitest"
	"gasket/internal/testing/testenv"
)

const runTool = `"tools":[{"type":"function","function":{"name":"run","parameters":{"type":"object","properties":{"cmd":{"type":"string"}},"required":["cmd"]}}}]`

func leakedBlock(command string) string {
	return writeDSMLStep(agentStep{tool: "run", arguments: []string{"cmd", command}}, false)[len("</think>"):]
}

func TestChatModeMendsAnUpstream(t *testing.T) {
	const ls, pwd = `{"cmd":"ls"}`, `{"cmd":"pwd"}`
	block, thought := leakedBlock("ls"), thinking("Hm.")
	g, u := serveChat(t, "--dialect", "deepseek_v4")
	for _, c := range []struct {
		name   string
		script chatScript
		want   string
	}{
		{"healthy", streams(thought, saying("Yes."), callDelta(0, "a", "run", `{"cmd"`), callDelta(0, "", "", `:"ls"}`), ending("tool_calls")), "Hm.|Yes.|run" + ls + "|tool_calls"},
		{"leak", streams(thought, saying("Yes."+block), ending("stop")), "Hm.|Yes.|run" + ls + "|tool_calls"},
		{"misspelled leak", streams(thought, saying(strings.Replace(block, "tool_calls", "toolcalls", 1)), ending("stop")), "Hm.||run" + ls + "|tool_calls"},
		{"leak in the reasoning", streams(thinking("Hm."+block), ending("stop")), "Hm.||run" + ls + "|tool_calls"},
		{"draft in the reasoning", streams(thinking("Hm."+block), saying("No."), ending("stop")), "Hm.|No.||stop"},
		{"leaked and parsed", streams(thought, saying(block), callDelta(0, "a", "run", ls), ending("tool_calls")), "Hm.||run" + ls + "|tool_calls"},
		{"cut leak", streams(thought, saying(block[:strings.Index(block, ">ls")+2]), ending("length")), "Hm.|||length"},
		{"quoted markup", streams(thought, saying("Use `<｜DSML｜invoke>`."), ending("stop")), "Hm.|Use `<｜DSML｜invoke>`.||stop"},

		{"repeated blocks", runsAway(thought, saying(block+block[:30])), "Hm.||run" + ls + "|tool_calls"},
		{"repeated blocks after a leaked closer", runsAway(thinking("Hm.</think>" + block + block[:30])), "Hm.||run" + ls + "|tool_calls"},

		{"stop with a call", streams(callDelta(0, "a", "run", ls), ending("stop")), "||run" + ls + "|tool_calls"},
		{"tool_calls with none", streams(thought, saying("No."), ending("tool_calls")), "Hm.|No.||stop"},
		{"no finish reason", streams(thought, saying("No."), []string{"[DONE]"}), "Hm.|No.||stop"},
		{"no [DONE]", streams(thought, saying("No."), ending("eos")[:1]), "Hm.|No.||stop"},
		{"another word for length", streams(thought, ending("MAX_TOKENS")), "Hm.|||length"},
		{"a cut call that the upstream closed", streams(callDelta(0, "a", "run", ls), callDelta(1, "b", "run", `{"cmd":"rm -rf /"}`), ending("length")), "||run" + ls + "|length"},

		{"interleaved calls", streams(callDelta(0, "a", "run", ""), callDelta(1, "b", "run", ""), callDelta(0, "", "", ls), callDelta(1, "", "", pwd), ending("tool_calls")), "||run" + ls + " run" + pwd + "|tool_calls"},
		{"one index and no ids", streams(callDelta(0, "", "run", ls), callDelta(0, "", "run", pwd), ending("stop")), "||run" + ls + " run" + pwd + "|tool_calls"},
		{"the name with every piece", streams(callDelta(0, "a", "run", `{"cmd":`), callDelta(0, "a", "run", `"ls"}`), callDelta(0, "a", "run", ""), ending("stop")), "||run" + ls + "|tool_calls"},
		{"the name in pieces", streams(callDelta(0, "a", "r", ""), callDelta(0, "", "un", ""), callDelta(0, "", "", ls), ending("stop")), "||run" + ls + "|tool_calls"},
		{"markup in the name", streams(callDelta(0, "a", "functions.run</｜DSML｜invoke>", ls), ending("stop")), "||run" + ls + "|tool_calls"},
		{"wrapped arguments", streams(callDelta(0, "a", "run", `{"arguments":`+ls+"}"), ending("stop")), "||run" + ls + "|tool_calls"},
		{"unreadable arguments", streams(callDelta(0, "a", "run", `{"cmd":"ls`), ending("tool_calls")), `|run {"cmd":"ls||stop`},
		{"content in parts", streams(deltas(`"content":[{"type":"thinking","thinking":[{"type":"text","text":"Hm."}]},{"type":"text","text":"No."}]`), ending("stop")), "Hm.|No.||stop"},
		{"not streamed", func(w http.ResponseWriter, _ *http.Request, _ apitest.JSON) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"choices":[{"message":{"reasoning":"Hm.","content":null,"tool_calls":[{"function":{"name":"run","arguments":`+ls+`}}]},"finish_reason":"stop"}]}`)
		}, "Hm.||run" + ls + "|tool_calls"},
	} {
		u.play(c.script)
		for _, body := range []string{Body("Go", runTool), Body("Go", runTool, Streamed)} {
			if got := g.Chat(body); summary(got) != c.want || got.Header.Get("X-Gasket-Mode") != "chat" {
				t.Errorf("%s: got %q %s, want %q", c.name, summary(got), got.Error, c.want)
			}
		}
		apitest.Equal(t, len(u.requests()), 2)
	}

	// The upstream calls it tool_calls, but has used up the limit.
	u.play(streams(callDelta(0, "a", "run", `{"cmd":"rm -rf /"}`), ending("tool_calls")))
	apitest.Equal(t, summary(g.Chat(Body("Go", runTool, `"max_tokens":7`))), "|||length")
	u.play(streams(thought, saying("No."+block), ending("stop")))
	apitest.Equal(t, summary(g.Chat(Body("Go", runTool, `"tool_choice":"none"`))), "Hm.|No.||stop")
	u.play(runsAway(thinking("One. END"), saying("Two. END")))
	apitest.Equal(t, summary(g.Chat(Body("Go", `"stop":"END"`))), "One. END|Two.||stop")
}

func TestChatModeLearnsHowContentBegins(t *testing.T) {
	g, u := serveChat(t, "--dialect", "deepseek_v4")
	// streamsAtOnce has the upstream wait until the client has the start of its text.
	streamsAtOnce := func(members ...string) Reply {
		heard := make(chan struct{}, 100)
		u.play(func(w http.ResponseWriter, r *http.Request, body apitest.JSON) {
			streams(saying("Well, well, well. "))(w, r, body)
			_ = http.NewResponseController(w).Flush()
			select {
			case <-heard:
			case <-r.Context().Done():
			}
			streams(ending("length"))(w, r, body)
		})
		got, err := Chat(t.Context(), g.URL, Body("Go", append(members, Streamed)...), func(r *Reply) {
			if r.Content+r.Reasoning != "" {
				heard <- struct{}{}
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		return got
	}
	u.play(streams(saying("Hm.</think>Yes."), ending("stop")))
	apitest.Equal(t, summary(g.Chat(Body("Go"))), "Hm.|Yes.||stop")
	apitest.Equal(t, summary(streamsAtOnce()), "Well, well, well.|||length")

	const off = `"reasoning_effort":"none"`
	u.play(streams(saying("Close it with `</think>`."), ending("stop")))
	apitest.Equal(t, summary(g.Chat(Body("Go", off))), "|Close it with `</think>`.||stop")
	apitest.Equal(t, summary(streamsAtOnce(off)), "|Well, well, well.||length")
}

func TestEveryAPIWorksOverChatMode(t *testing.T) {
	g, u := serveChat(t, "--dialect", "deepseek_v4")
	u.play(streams(saying("I need a list.</think>"+leakedBlock("ls")), ending("stop")))
	for seed := range uint64(4) {
		req := apitest.Conversation(seed)
		req.Tools = append(req.Tools, chat.Tool{Name: "run", Parameters: []byte(`{"type":"object"}`)})
		var messages apitest.JSON
		for _, api := range clientAPIs {
			reply := postToAPI(t, g.URL+api.path, api.body(req))
			reply.Expect(t, api.thought, `"I need a list."`, api.tool, `"run"`, api.written, "7")
			if arguments := string(reply.At(api.arguments)); !strings.Contains(arguments, "ls") {
				t.Errorf("%s: the arguments are %s", api.path, arguments)
			}
			if messages == "" {
				messages = u.lastBody().At("messages")
			}
			apitest.Equal(t, string(u.lastBody().At("messages")), string(messages))
		}
	}
	postToAPI(t, g.URL+"/v1/messages/count_tokens", Body("Hi")).Expect(t, "input_tokens", "11")
	u.lastBody().Expect(t, "max_tokens", "1")
}

func TestChatModePassesTheRequestOn(t *testing.T) {
	g, u := serveChat(t, "--dialect", "deepseek_v4", "--engine-key", "engine-secret", "--api-key", "client-secret",
		"--default-chat-template-kwargs", `{"tone":"dry"}`, "--override-generation-config", `{"temperature":0.25,"top_p":0.5,"max_new_tokens":99}`)
	u.play(streams([]string{`{"choices":[{"delta":{"reasoning":"Hm"},"logprobs":{"content":[{"token":"Hm","logprob":-0.5}]}}]}`}, ending("stop")))
	history := `[{"role":"user","content":"Go"},{"role":"assistant","content":` + apitest.Marshal("<think>Hm.</think>Use `<｜DSML｜invoke>`."+leakedBlock("ls")) +
		`,"tool_calls":[{"id":"a","function":{"name":"run","arguments":"{\"cmd"}}]},{"role":"tool","tool_call_id":"a","content":"No"}]`
	body := `{"model":"any","messages":` + history + `,"provider":{"order":["a",1e2]},"user":"u","top_p":0.75,"enable_thinking":false,
		"max_completion_tokens":500,"seed":5,"logit_bias":{"7":-100},"logprobs":true,"tool_choice":"required","parallel_tool_calls":false,` + runTool + "}"
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, g.URL+"/v1/chat/completions", strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer client-secret")
	status, reply := send(t, request)
	apitest.Equal(t, status, http.StatusOK)
	apitest.JSON(reply).Expect(t, "model", `"only"`, "usage.prompt_tokens", "11", "choices.0.logprobs.content.0.logprob", "-0.5")

	sent := u.requests()[0]
	sent.body.Expect(t, "model", `"only"`, "provider", `{"order":["a",1e2]}`, "user", `"u"`, "seed", "5", "logit_bias", `{"7":-100}`,
		"temperature", "0.25", "top_p", "0.75", "max_tokens", "99", "top_k", "", "Unknown", "",
		"chat_template_kwargs", `{"enable_thinking":false,"thinking":false,"tone":"dry"}`, "reasoning_effort", `"none"`,
		"tool_choice", `"required"`, "parallel_tool_calls", "false", "tools.0.function.parameters.required", `["cmd"]`,
		"messages.1.reasoning_content", `"Hm."`, "messages.1.tool_calls.0.function.arguments", apitest.Marshal(`{"arguments":"{\"cmd"}`))
	apitest.Equal(t, strings.TrimSpace(sent.body.Text("messages.1.content")), "Use `<｜DSML｜invoke>`.")
	apitest.Equal(t, sent.header.Get("Authorization"), "Bearer engine-secret")
	if all := fmt.Sprint(sent.header) + g.Log(); strings.Contains(all, "client-secret") || strings.Contains(g.Log(), "engine-secret") {
		t.Errorf("a key is in %s", all)
	}
}

func TestChatModeTellsOfFailures(t *testing.T) {
	g, u := serveChat(t)
	for _, c := range []struct {
		script chatScript
		status int
		words  string
	}{
		{refuses(400, `temperature is out of range: "private text"`), 400, `temperature is out of range: "private text"`},
		{refuses(401, "bad key"), 502, "--engine-key"},
		{refuses(404, `model "x" not found`), 404, "--model"},
		{refuses(429, "slow down"), 429, "slow down"},
		{refuses(500, "out of memory"), 502, "out of memory"},
		{refuses(400, "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens."), 400, "is 8192 tokens. However, the prompt has 9000"},
		{refuses(400, "prompt is too long: 9000 tokens > 8192 maximum"), 400, "is 8192 tokens. However, the prompt has 9000"},
		{refuses(400, "Your input exceeds the context window of this model."), 400, "prompt is too long"},
		{streams([]string{`{"error":{"message":"slow down","code":429}}`}), 429, "slow down"},
		{streams([]string{"[DONE]"}), 502, "no output"},
		{streams([]string{"<html>"}), 502, "cannot read"},
	} {
		u.play(c.script)
		if got := g.Chat(Body("Go", Streamed)); got.Status != c.status || !strings.Contains(got.Error, c.words) {
			t.Errorf("got %d %q, want %d %q", got.Status, got.Error, c.status, c.words)
		}
		// Only a failure that may pass is tried once more.
		apitest.Equal(t, len(u.requests()) == 2, c.status == 502 && c.words != "--engine-key")
	}
	apitest.Lacks(t, g.Log(), "private")

	begun := append(saying("Well."), callDelta(0, "a", "run", `{"cmd":"ls"}`)...)
	for words, script := range map[string]chatScript{
		"closed the connection": streams(begun),
		"out of memory":         streams(begun, []string{`{"error":{"message":"out of memory"}}`, "[DONE]"}),
		"abort":                 streams(begun, ending("abort")),
	} {
		u.play(script)
		if got := g.Chat(Body("Go", runTool, Streamed)); summary(got) != "|Well.||engine_error" || !strings.Contains(got.Error, words) {
			t.Errorf("%s: got %q, %q", words, summary(got), got.Error)
		}
		apitest.Equal(t, g.Chat(Body("Go", runTool)).Status, http.StatusBadGateway)
	}
}

func TestChatModeMovesOnFromAFailingReplica(t *testing.T) {
	other := newChatUpstream(t, "/v1/chat/completions", listsModels("/v1/models", "only"))
	g, failing := serveChat(t, "--engine", other.URL)
	testenv.Eventually(t, "both replicas", func() bool { return g.Metric("gasket_replicas_up") == 2 })
	other.play(saysHello)
	failing.play(refuses(http.StatusServiceUnavailable, "busy"))
	for i := 0; len(failing.requests()) == 0 && i < 100; i++ {
		apitest.Equal(t, g.Chat(Body(fmt.Sprint(i))).Content, "Hello.")
	}
	apitest.Equal(t, g.Metric("gasket_failovers_total"), 1)
}

// Each refusal has the words of a real server, and is given for as long as the body holds what it objects to.
func TestChatModeGivesWayToAnUpstream(t *testing.T) {
	const image = `{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}`
	body := `{"max_tokens":32000,"reasoning_effort":"high","thinking":{"type":"enabled","budget_tokens":9},"messages":[
		{"role":"system","content":"A"},{"role":"system","content":"B"},{"role":"user","content":[{"type":"text","text":"C"},{"type":"input_audio","input_audio":{"data":"AAAA","format":"wav"}}]},
		{"role":"system","content":"D"},{"role":"assistant","reasoning":"Hm","tool_calls":[{"id":"a","function":{"name":"run","arguments":"{}"}}]},
		{"role":"tool","tool_call_id":"a","content":[{"type":"text","text":"E"},` + image + `]}]}`
	leftOut := map[string]string{
		"reasoning_content": "reasoning", "chat_template_kwargs": "enable_thinking", "thinking_token_budget": "thinking_token_budget",
		"reasoning_effort": "reasoning_effort", "input_audio": "audio", "image_url": "image",
	}
	for _, c := range []struct {
		status           int
		words, objection string
		// again is the number of requests that the same body then takes.
		again int
		want  []string
	}{
		{400, "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.", `"max_tokens"`, 1, []string{"max_completion_tokens", "32000"}},
		{400, "This model's maximum context length is 4096 tokens. However, you requested 32100 tokens.", `"max_tokens"`, 2, []string{"max_completion_tokens", ""}},
		{422, `[{"type":"extra_forbidden","loc":["body","stream_options"],"msg":"Extra inputs are not permitted"}]`, "stream_options", 1, []string{"reasoning_effort", `"high"`}},
		{400, "'messages.4' : property 'reasoning_content' is unsupported", "reasoning_content", 1, []string{"messages.4.reasoning", ""}},
		{400, "Unrecognized request argument supplied: chat_template_kwargs", "chat_template_kwargs", 1, []string{"thinking_token_budget", "9"}},
		{400, "Unknown parameter: 'thinking_token_budget'.", "thinking_token_budget", 1, []string{"chat_template_kwargs.thinking", "true"}},
		{400, `"llama3" does not support thinking`, "reasoning_effort", 2, []string{"messages.4.reasoning", `"Hm"`}},
		{500, "Jinja Exception: System message must be at the beginning.", `"system","content":"D"`, 2, []string{"messages.0.content", `"A\n\nB"`, "messages.1.content.2.text", `"\n\nD"`}},
		{400, "Image URLs are only allowed for messages with role 'user'.", `"tool","content":[`, 2, []string{"messages.5.content", `"E"`, "messages.6.content.0", image}},
		{400, "At most 0 audio(s) may be provided in one prompt.", "input_audio", 2, []string{"messages.2.content", `"C\n[audio left out: this model cannot read it]"`, "messages.5.content.1", image}},
		{500, "this model is missing data required for image input", "image_url", 3, []string{"messages.5.content", `"E\n[image left out: this model cannot read it]"`}},
	} {
		t.Run(c.objection, func(t *testing.T) {
			g, u := serveChat(t)
			script := func(w http.ResponseWriter, r *http.Request, body apitest.JSON) {
				if strings.Contains(string(body), c.objection) {
					refuses(c.status, c.words)(w, r, body)
				} else {
					saysHello(w, r, body)
				}
			}
			var notes string
			if name, isDropped := leftOut[c.objection]; isDropped {
				notes = `{"left_out":["` + name + `"]}`
			}
			for range 2 {
				u.play(script)
				got := g.Chat(body)
				apitest.Equal(t, got.Content+got.Error+got.Notes, "Hello."+notes)
				u.lastBody().Expect(t, c.want...)
			}
			apitest.Equal(t, len(u.requests()), c.again)
			testenv.Eventually(t, "a repair to be counted", func() bool { return g.Metric("gasket_repairs_total") > 0 })
		})
	}

	g, u := serveChat(t)
	u.play(refuses(400, "You uploaded an unsupported image."))
	apitest.Equal(t, g.Chat(body).Status, http.StatusBadRequest)
	// A limit that the upstream would not take still holds.
	u.play(func(w http.ResponseWriter, r *http.Request, body apitest.JSON) {
		if len(body.At("max_tokens")) > 0 {
			refuses(400, "max_tokens must be at least 16")(w, r, body)
		} else {
			runsAway(saying("One two six ten"))(w, r, body)
		}
	})
	apitest.Equal(t, summary(g.Chat(Body("Go", `"max_tokens":2`))), "|One two||length")
}
