package contract

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/testing/e2e"
	"gasket/internal/testing/testenv"
)

// gateway is the real binary in front of a real engine.
type gateway struct{ *e2e.Gasket }

const unenforced = "does not enforce grammars"

// serve leaves out --model, so gasket has to find it from the engine.
func (e *running) serve(t *testing.T, flags ...string) gateway {
	g := e2e.Serve(t, append(flags, "--engine", e.URL, "--engine-key", key)...)
	testenv.Eventually(t, "the log of the start-up", func() bool {
		return strings.Contains(g.Log(), "msg=ready") && strings.Contains(g.Log(), "msg=defaults")
	})
	return gateway{g}
}

// closesReasoning is ChatML whose turn starts as Qwen3's does with thinking off.
const closesReasoning = "{% for m in messages %}<|im_start|>{{ m.role }}\n{% if m.role == 'assistant' %}<think>\n\n</think>\n\n{% endif %}" +
	"{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n<think>\n\n</think>\n\n"

func (e *running) throughGasket(t *testing.T) {
	flags := []string{"--dialect", "hermes", "--strict", "parameter"}
	g := e.serve(t, flags...)
	if warned := strings.Contains(g.Log(), unenforced); warned != e.gated || warned && !strings.Contains(g.Log(), "--reasoning-parser") {
		t.Errorf("a warning about grammars: %v", warned)
	}
	t.Run("plain and streamed", g.plain)
	if e.gated {
		t.Run("a grammar that cannot be had", g.unconstrained)
		g = e.serve(t, append(flags, "--chat-template", closesReasoning)...)
	}
	t.Run("response_format", g.responseFormat)
	t.Run("tool_choice required", g.required)
	t.Run("rewind", func(t *testing.T) { g.rewind(t, e.id("response")) })
}

const greedy = `"temperature":0`

func (g gateway) ask(t *testing.T, body string, finish chat.Finish) e2e.Reply {
	t.Helper()
	reply, err := e2e.Chat(t.Context(), g.URL, body, nil)
	if err != nil || reply.Status != http.StatusOK || reply.Finish != finish {
		t.Fatalf("want the finish reason %s: %+v, %v", finish, reply, err)
	}
	t.Logf("reasoning %q, content %q, calls %+v", reply.Reasoning, reply.Content, reply.Calls)
	return reply
}

func (g gateway) plain(t *testing.T) {
	whole := g.ask(t, e2e.Body("Say hi.", greedy, `"max_tokens":2`), "length")
	streamed := g.ask(t, e2e.Body("Say hi.", greedy, `"max_tokens":2`, e2e.Streamed), "length")
	if whole.Content == "" || streamed.Content != whole.Content || streamed.Usage.Completion != 2 {
		t.Errorf("whole: %+v\nstreamed: %+v", whole, streamed)
	}
}

const (
	// schema allows one value, which the model would not think of.
	schema = `{"type":"object","properties":{"code":{"enum":["qz7"]}},"required":["code"],"additionalProperties":false}`
	format = `"response_format":{"type":"json_schema","json_schema":{"name":"c","schema":` + schema + `}}`
	tools  = `"max_tokens":200,"parallel_tool_calls":false,"tools":[{"type":"function","function":{"name":"weather","parameters":` + schema + `}}]`
)

func wantCode(t *testing.T, text string) {
	t.Helper()
	if strings.Join(strings.Fields(text), "") != `{"code":"qz7"}` {
		t.Errorf("%q does not fit the schema", text)
	}
}

func (g gateway) responseFormat(t *testing.T) {
	wantCode(t, g.ask(t, e2e.Body("Say hi.", greedy, format, `"max_tokens":200`), "stop").Content)
}

func (g gateway) unconstrained(t *testing.T) {
	reply, err := e2e.Chat(t.Context(), g.URL, e2e.Body("Say hi.", greedy, format, `"max_tokens":2`), nil)
	if err != nil || g.Metric("gasket_unconstrained_total") != 1 {
		t.Errorf("the lack of a grammar was not counted: %+v, %v", reply, err)
	}
	t.Logf("HTTP %d, content %q, error %q", reply.Status, reply.Content, reply.Error)
}

func (g gateway) wantCall(t *testing.T, body string) {
	t.Helper()
	reply := g.ask(t, body, "tool_calls")
	if len(reply.Calls) != 1 || reply.Calls[0].Name != "weather" {
		t.Fatalf("%+v", reply)
	}
	wantCode(t, reply.Calls[0].Arguments)
}

func (g gateway) required(t *testing.T) {
	g.wantCall(t, e2e.Body("Say hi.", greedy, tools, `"tool_choice":"required"`, e2e.Streamed))
}

// rewind leads the model, by example, into a call that breaks the schema. So small a model
// would as soon copy the example's <tool_response>, so a token of that is banned.
func (g gateway) rewind(t *testing.T, banned int32) {
	const question = `{"role":"user","content":"Weather in Paris?"}`
	const example = question + `,{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"weather","arguments":"{\"code\":\"Paris\"}"}}]},` +
		`{"role":"tool","tool_call_id":"a","content":"Rain"},`
	before := g.Metric("gasket_rewinds_total")
	g.wantCall(t, fmt.Sprintf(`{"messages":[%s],"logit_bias":{"%d":-100},%s,%s}`, example+example+question, banned, greedy, tools))
	if g.Metric("gasket_rewinds_total") == before {
		t.Error("no rewind was counted")
	}
}
