package contract

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"gasket/internal/supervise"
)

// gateway is the real binary in front of a real engine.
type gateway struct{ url string }

type message struct {
	Content   string `json:"content"`
	ToolCalls []struct {
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
	} `json:"tool_calls"`
}

type completion struct {
	Choices []struct {
		Message message `json:"message"`
		Delta   message `json:"delta"`
		Finish  string  `json:"finish_reason"`
	} `json:"choices"`
}

func (e *running) throughGasket(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "gasket")
	if output, err := exec.Command("go", "build", "-o", binary, "gasket/cmd/gasket").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	port, err := supervise.FreePort()
	must(t, err)
	child := launch(t, exec.Command(binary, "serve", "--listen", "127.0.0.1:"+port, "--model", e.model,
		"--engine", e.URL, "--engine-key", key, "--dialect", "hermes", "--strict", "parameter"))
	g := gateway{"http://127.0.0.1:" + port}
	for status := 0; status != http.StatusOK; time.Sleep(50 * time.Millisecond) {
		must(t, child.Running.Err())
		status, _ = call(t, http.MethodGet, g.url+"/health", "")
	}
	t.Run("plain and streamed", g.plain)
	t.Run("response_format", g.responseFormat)
	t.Run("tool_choice required", g.required)
	t.Run("rewind", g.rewind)
}

func (g gateway) post(t *testing.T, fields string) string {
	t.Helper()
	status, reply := call(t, http.MethodPost, g.url+"/v1/chat/completions", `{"model":"m","temperature":0,`+fields+`}`)
	if status != http.StatusOK {
		t.Fatalf("HTTP %d: %s", status, reply)
	}
	return reply
}

func (g gateway) ask(t *testing.T, fields, finish string) message {
	t.Helper()
	var reply completion
	text := g.post(t, fields)
	if must(t, json.Unmarshal([]byte(text), &reply)); len(reply.Choices) != 1 || reply.Choices[0].Finish != finish {
		t.Fatalf("want the finish reason %s: %s", finish, text)
	}
	return reply.Choices[0].Message
}

const greeting = `"messages":[{"role":"user","content":"Say hi."}]`

func (g gateway) plain(t *testing.T) {
	whole := g.ask(t, greeting+`,"max_tokens":2`, "length").Content
	events, streamed := g.post(t, greeting+`,"max_tokens":2,"stream":true`), ""
	for line := range strings.Lines(events) {
		var chunk completion
		if json.Unmarshal([]byte(strings.TrimPrefix(line, "data: ")), &chunk) == nil && len(chunk.Choices) > 0 {
			streamed += chunk.Choices[0].Delta.Content
		}
	}
	if whole == "" || streamed != whole || !strings.HasSuffix(events, "data: [DONE]\n\n") {
		t.Errorf("%q whole, and streamed:\n%s", whole, events)
	}
}

// schema allows one value, which the model would not think of.
const schema = `{"type":"object","properties":{"code":{"enum":["qz7"]}},"required":["code"],"additionalProperties":false}`

func wantCode(t *testing.T, text string) {
	t.Helper()
	if strings.Join(strings.Fields(text), "") != `{"code":"qz7"}` {
		t.Errorf("%q does not fit the schema", text)
	}
}

func (g gateway) responseFormat(t *testing.T) {
	format := `,"response_format":{"type":"json_schema","json_schema":{"name":"c","schema":` + schema + `}}`
	wantCode(t, g.ask(t, greeting+format+`,"max_tokens":60`, "stop").Content)
}

const tools = `,"max_tokens":100,"parallel_tool_calls":false,"tools":[{"type":"function","function":{"name":"weather","parameters":` + schema + `}}]`

func (g gateway) wantCall(t *testing.T, fields string) {
	t.Helper()
	reply := g.ask(t, fields+tools, "tool_calls")
	if len(reply.ToolCalls) != 1 || reply.ToolCalls[0].Function.Name != "weather" {
		t.Fatalf("%+v", reply)
	}
	wantCode(t, reply.ToolCalls[0].Function.Arguments)
}

func (g gateway) required(t *testing.T) { g.wantCall(t, greeting+`,"tool_choice":"required"`) }

// rewind leads the model, by example, into a call that breaks the schema.
func (g gateway) rewind(t *testing.T) {
	const question = `{"role":"user","content":"Weather in Paris?"}`
	const example = question + `,{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"weather","arguments":"{\"code\":\"Paris\"}"}}]},` +
		`{"role":"tool","tool_call_id":"a","content":"Rain"},`
	g.wantCall(t, `"messages":[`+example+example+question+`]`)
	if _, metrics := call(t, http.MethodGet, g.url+"/metrics", ""); !regexp.MustCompile(`(?m)^gasket_rewinds_total.* [1-9]`).MatchString(metrics) {
		t.Error("no rewind was counted")
	}
}
