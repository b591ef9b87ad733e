package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
)

func (w *wireResponse) events() []apitest.JSON {
	w.t.Helper()
	return apitest.Events(w.t, w.want(http.StatusOK))
}

// promptOf returns what the engine is asked for a request that must be served.
func (r *Rig) promptOf(t *testing.T, api wireAPI, body string) enginetest.Record {
	t.Helper()
	r.Play(enginetest.Say(""))
	r.request(t, api.path, body).want(http.StatusOK)
	legs := r.Legs()
	if len(legs) == 0 {
		t.FailNow()
	}
	return legs[0]
}

func TestLimitsOnTokensAreWordedForEachClient(t *testing.T) {
	const context = 2000
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Engine: enginetest.Config{ContextLength: context}})
	for _, limit := range []string{`"user":"no limit"`, `"max_tokens":128000,"max_output_tokens":128000`} {
		for _, api := range wireAPIs {
			leg := r.promptOf(t, api, anyBody("Colour?", limit))
			if room := context - len(leg.Prompt); leg.MaxTokens > room || leg.MaxTokens < room-2 {
				t.Errorf("%s with %s: the engine may write %d tokens, and has room for %d", api.path, limit, leg.MaxTokens, room)
			}
		}
	}

	long := anyBody(strings.Repeat("word ", context), `"stream":true`)
	for _, api := range []wireAPI{chatAPI, responsesAPI} {
		r.request(t, api.path, long).refused(http.StatusBadRequest, "maximum context length is 2000 tokens").Expect(t, "error.code", `"context_length_exceeded"`)
	}
	count := r.request(t, countTokensPath, long).json(http.StatusOK).At("input_tokens")
	r.request(t, messagesAPI.path, long).refused(http.StatusBadRequest).
		Expect(t, "error", fmt.Sprintf(`{"type":"invalid_request_error","message":"prompt is too long: %s tokens > 2000 maximum"}`, count))

	// The limit falls inside the call's argument.
	r.Play(enginetest.Say(writeDSMLStep(agentStep{thought: "Easy.", tool: "lookup", arguments: []string{"city", strings.Repeat("Oslo, Bern, Rome; ", 50)}}, false)))
	for api, ending := range map[wireAPI]string{chatAPI: `"finish_reason":"length"`, responsesAPI: `"reason":"max_output_tokens"`, messagesAPI: `"stop_reason":"max_tokens"`} {
		for _, stream := range []string{`"stream":false`, `"stream":true`} {
			body := anyBody("Weather?", `"max_tokens":100,"max_output_tokens":100`, anyTools(`{"type":"object"}`), stream)
			apitest.Lacks(t, r.request(t, api.path, body).want(http.StatusOK, ending), "Oslo", "DSML", "response.completed")
		}
	}
}

func TestAFailedEngineIsNeverACleanEnding(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "deepseek_v4"})
	address := strings.TrimPrefix(r.Engines[0].URL, "http://")
	for _, api := range wireAPIs {
		r.WaitForHealth(http.StatusOK)
		r.Play(func(enginetest.Request) enginetest.Output {
			return enginetest.Output{Text: "One, two, three, four, five, six.", Fault: enginetest.Fail, FaultAfter: 2}
		})
		apitest.Lacks(t, r.request(t, api.path, anyBody("Count.", `"stream":true`)).want(http.StatusOK, api.failure, address), api.end)
	}
	r.Engines[0].Kill()
	r.WaitForHealth(http.StatusServiceUnavailable)
	for _, api := range wireAPIs {
		r.request(t, api.path, anyBody("Count.", `"stream":true`)).refused(http.StatusServiceUnavailable, address)
	}
}

// Each pair of requests is one that a client sends for the same conversation.
func TestWhatClientsVaryLeavesThePromptAlone(t *testing.T) {
	const (
		sealed = `"gasket.v1.TGV0IG1lIGNoZWNrIHRoZSB3ZWF0aGVyLpO9Dws"`
		plain  = `"Let me check the weather."`
	)
	tools := anyTools(`{"type":"object"}`)
	claude := func(billing, question, thinking, result, tools string) string {
		return `{"system":[{"type":"text","text":"x-anthropic-billing-header: cc_version=` + billing + `;"},{"type":"text","text":"Be brief."}],` +
			`"messages":[{"role":"user","content":` + question + `},{"role":"system","content":"It is Friday."},{"role":"assistant","content":[` +
			`{"type":"thinking",` + thinking + `},{"type":"tool_use","id":"functions.lookup:2","name":"lookup","input":{"city":"Oslo"}}]},` +
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"functions.lookup:2","content":` + result + `}]},{"role":"system","content":[]}],` + tools + `}`
	}
	codex := func(reasoning, rest string) string {
		return `{"input":[{"role":"developer","content":"Be brief."},{"role":"user","content":"Weather?"},{"role":"developer","content":"It is Friday."},` +
			`{"type":"reasoning",` + reasoning + `},{"type":"function_call","call_id":"c","name":"lookup","arguments":"{\"city\":\"Oslo\"}"},` +
			`{"type":"function_call_output","call_id":"c","output":[{"type":"input_text","text":"Rain"}]}` + rest + `}`
	}
	opencode := func(reasoning string) string {
		return `{"messages":[{"role":"developer","content":"Be brief."},{"role":"user","content":"Weather?"},{"role":"system","content":"It is Friday."},` +
			`{"role":"assistant","content":null,"` + reasoning + `":` + plain + `,"tool_calls":[{"id":"c","function":{"name":"lookup","arguments":"{\"city\":\"Oslo\"}"}}]},` +
			`{"role":"tool","tool_call_id":"c","content":"Rain"}],"store":false,"prompt_cache_key":"k","new_field":{"a":[1]},` + tools + `}`
	}
	const cached = `,"cache_control":{"type":"ephemeral"}}]`
	variants := map[wireAPI][]string{
		chatAPI: {opencode("reasoning"), opencode("reasoning_content"), opencode("reasoning_text")},
		responsesAPI: {
			codex(`"summary":[],"encrypted_content":`+sealed, `],`+tools),
			codex(`"content":[{"type":"reasoning_text","text":`+plain+`}],"encrypted_content":"gAAAAAB"`,
				`,{"type":"web_search_call","id":"w"},{"type":"new_item"}],`+strings.Replace(tools, "[", `[{"type":"web_search"},{"type":"new_tool"},`, 1)),
		},
		messagesAPI: {
			claude("1", `"Weather?"`, `"thinking":`+plain+`,"signature":""`, `"Rain"`, tools),
			claude("2", `[{"type":"text","text":"Weather?"`+cached, `"thinking":"","signature":`+sealed, `[{"type":"text","text":"Rain"`+cached,
				strings.Replace(tools, "[", `[{"name":"later","defer_loading":true,"input_schema":{"type":"object"}},`, 1)),
		},
	}
	for _, voice := range agentVoices {
		r := NewRig(t, Setup{Dialect: voice.dialect})
		want := r.promptOf(t, chatAPI, variants[chatAPI][0]).Text
		if _, later, _ := strings.Cut(want, "Weather?"); !strings.Contains(later, "It is Friday.") || !strings.Contains(later, "Let me check the weather.") {
			t.Errorf("the late system message or the reasoning is not in its place:\n%s", want)
		}
		for api, bodies := range variants {
			for _, body := range bodies {
				apitest.Equal(t, r.promptOf(t, api, body).Text, want)
			}
		}

		// Compaction keeps the calls and drops the tools, and any history may hold arguments that are not JSON.
		r.promptOf(t, responsesAPI, codex(`"summary":[]`, `],"tools":[],"tool_choice":"auto"`))
		r.promptOf(t, chatAPI, strings.Replace(opencode("reasoning"), `\"Oslo\"}`, `\"Os`, 1))
		r.promptOf(t, messagesAPI, strings.Replace(variants[messagesAPI][0], `{"city":"Oslo"}`, `{"__unparsedToolInput":{"raw":"{","len":1}}`, 1))
	}
}

func TestSettingsReachTheEngine(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "deepseek_v4"})
	for _, api := range wireAPIs {
		leg := r.promptOf(t, api, anyBody("Colour?", `"top_k":-1,"min_p":0.25,"repetition_penalty":1.5,"seed":7,"cache_salt":"salt","priority":-3`))
		s := leg.Sampling
		apitest.Equal(t, fmt.Sprint(max(*s.TopK, 0), *s.MinP, *s.RepetitionPenalty, *s.Seed, *leg.Priority, leg.CacheSalt), "0 0.25 1.5 7 -3salt")
	}
	for api, switches := range map[wireAPI][]string{
		chatAPI:      {`"reasoning_effort":"none"`, `"enable_thinking":false`, `"chat_template_kwargs":{"thinking":false}`, `"chat_template_kwargs":{"enable_thinking":false}`},
		responsesAPI: {`"reasoning":{"effort":"none","summary":"auto","context":"all_turns"}`},
		messagesAPI:  {`"thinking":{"type":"disabled"},"output_config":{"effort":"high"}`},
	} {
		for _, off := range switches {
			if prompt := r.promptOf(t, api, anyBody("Colour?", off)).Text; !strings.HasSuffix(prompt, "</think>") {
				t.Errorf("%s leaves reasoning on: %s", off, prompt)
			}
		}
	}
	for api, effort := range map[wireAPI]string{
		chatAPI: `"reasoning_effort":"max"`, responsesAPI: `"reasoning":{"effort":"max"}`,
		messagesAPI: `"thinking":{"type":"adaptive"},"output_config":{"effort":"max"}`,
	} {
		apitest.Contains(t, r.promptOf(t, api, anyBody("Colour?", effort)).Text, "Beyond maximum")
	}
}

func TestMessagesOnARealTurn(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "deepseek_v4"})
	send := func(body string) apitest.JSON { return r.request(t, messagesAPI.path, body).json(http.StatusOK) }

	r.Play(enginetest.Say("No STOP here.</think>Blue STOP and more."))
	stopped := anyBody(strings.Repeat("Colour? ", 100), `"stop_sequences":["STOP"]`)
	first := send(stopped)
	first.Expect(t, "content.0.thinking", `"No STOP here."`, "content.1.text", `"Blue "`, "stop_reason", `"stop_sequence"`, "stop_sequence", `"STOP"`)

	r.Play(briefAnswer)
	again := send(anyBody(strings.Repeat("Colour? ", 100)))
	var total, fresh, cached int
	_, _ = fmt.Sscan(string(first.At("usage.input_tokens")+" "+again.At("usage.input_tokens")+" "+again.At("usage.cache_read_input_tokens")), &total, &fresh, &cached)
	if cached == 0 || fresh+cached != total {
		t.Errorf("the usage is %s, after %s", again.At("usage"), first.At("usage"))
	}

	r.Play(enginetest.Say(" blue."))
	send(`{"messages":[{"role":"user","content":"Colour?"},{"role":"assistant","content":"The sky is"}]}`).Expect(t, "content", `[{"type":"text","text":" blue."}]`)
	if prompt := r.Legs()[0].Text; !strings.HasSuffix(prompt, "The sky is") {
		t.Errorf("the prefill is not continued: %s", prompt)
	}

	r.Play(func(request enginetest.Request) enginetest.Output {
		if strings.HasSuffix(strings.TrimSpace(request.Text), "</think>") {
			return enginetest.Output{Text: "Blue."}
		}
		return enginetest.Output{Repeat: "Hmm, or not. "}
	})
	send(anyBody("Colour?", `"thinking":{"type":"enabled","budget_tokens":8}`)).Expect(t, "content.1.text", `"Blue."`, "stop_reason", `"end_turn"`)
	apitest.Equal(t, r.Metric("gasket_guards_total", "budget"), 1)

	r.request(t, messagesAPI.path, anyBody("News?", `"tools":[{"type":"web_search_20250305","name":"web_search","max_uses":8}]`)).refused(http.StatusBadRequest, "web")
}

func TestConstraintsHoldOnEachAPI(t *testing.T) {
	const schema = `{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}`
	call := agentStep{thought: "Easy.", tool: "lookup", arguments: []string{"city", "Oslo"}}
	for _, voice := range agentVoices {
		r := NewRig(t, Setup{Dialect: voice.dialect})
		say := func(answer string) string { return voice.write(agentStep{thought: "Easy.", answer: answer}, false) }
		for i, api := range wireAPIs {
			r.Play(enginetest.Prefer(say("Oslo, I think."), say(`{"city":"Oslo"}`)))
			reply := r.request(t, api.path, anyBody("City?", anyFormat(api, schema))).json(http.StatusOK)
			apitest.Equal(t, reply.Text([]string{"choices.0.message.content", "output.1.content.0.text", "content.1.text"}[i]), `{"city":"Oslo"}`)

			for _, choice := range [][]string{
				{`"required"`, `{"type":"function","function":{"name":"lookup"}}`},
				{`"required"`, `{"type":"function","name":"lookup"}`},
				{`{"type":"any"}`, `{"type":"tool","name":"lookup"}`},
			}[i] {
				r.Play(enginetest.Prefer(say("Oslo, I think."), voice.write(call, false)))
				reply := r.request(t, api.path, anyBody("City?", anyTools(schema), `"tool_choice":`+choice)).json(http.StatusOK)
				reply.Expect(t, clientAPIs[i].tool, `"lookup"`, clientAPIs[i].thought, `"Easy."`)
			}
		}
	}
}

// A rewind must not show: Codex drops what comes under an id that was not announced, and runs a call as soon as it is done.
func TestAResponsesStreamHidesItsLegs(t *testing.T) {
	voice, step := agentVoices[1], agentStep{thought: "Easy.", tool: "goals__get_goal", arguments: []string{"id", "7"}}
	r := NewRig(t, Setup{Dialect: voice.dialect})
	r.Play(enginetest.Prefer(voice.write(step, true), voice.write(step, false)))
	events := r.request(t, responsesAPI.path, `{"stream":true,"input":[{"type":"additional_tools","role":"developer","tools":[`+
		`{"type":"namespace","name":"goals","tools":[{"type":"function","name":"get_goal"}]}]},{"role":"user","content":"Goal?"}]}`).events()
	apitest.Equal(t, len(r.Legs()), 2)
	var open string
	var done []apitest.JSON
	for i, event := range events {
		event.Expect(t, "sequence_number", fmt.Sprint(i))
		switch id := event.Text("item_id") + event.Text("item.id"); {
		case event.Text("type") == "response.output_item.added":
			open = id
		case id != "" && id != open:
			t.Errorf("%s belongs to no open item", event)
		case event.Text("type") == "response.output_item.done":
			open, done = "", append(done, event.At("item"))
		}
	}
	if len(done) != 2 {
		t.Fatalf("items: %s", done)
	}
	done[0].Expect(t, "summary.0.text", `"Easy."`, "content.0.text", `"Easy."`)
	done[1].Expect(t, "namespace", `"goals"`, "name", `"get_goal"`, "arguments", `"{\"id\":\"7\"}"`)
	events[len(events)-1].Expect(t, "type", `"response.completed"`, "response.output", "["+string(done[0]+","+done[1])+"]")
}
