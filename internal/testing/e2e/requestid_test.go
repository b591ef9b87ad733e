package e2e

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"gasket/chat"
	"gasket/internal/gateway/capture"
	"gasket/internal/gateway/engine"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/testenv"
)

const (
	clientsTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
	clientsSpan  = "00f067aa0ba902b7"
	traceParent  = "00-" + clientsTrace + "-" + clientsSpan + "-01"
)

// chatWithTrace sends a request as a traced client with an id of its own would, and returns gasket's id.
func chatWithTrace(t *testing.T, r *Rig, body string) string {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, r.URL+"/v1/chat/completions", strings.NewReader(body))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Traceparent": {traceParent}, "Tracestate": {"a=1", "b=2"}, "X-Request-Id": {"mine"}}
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	id := response.Header.Get("X-Request-Id")
	if len(id) != 26 || !strings.Contains(string(reply), `"id":"chatcmpl-`+id+`"`) {
		t.Fatalf("the id is %q, and the reply %s", id, reply)
	}
	return id
}

func captured(t *testing.T, file string) (lines []capture.Line) {
	t.Helper()
	data, _ := os.ReadFile(file)
	for text := range strings.Lines(string(data)) {
		var line capture.Line
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			t.Fatal(err)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestOneIDJoinsReplyLogCaptureAndEngine(t *testing.T) {
	t.Parallel()
	for _, kind := range engineKinds {
		file := filepath.Join(t.TempDir(), "faults.jsonl")
		runOn(t, Setup{Dialect: "deepseek_v4", Engine: enginetest.Config{Kind: kind}, Flags: []string{"--capture", file}}, func(t *testing.T, r *Rig) {
			broken, good := brokenSave(t, r)
			r.Play(enginetest.Prefer(broken, good))
			id := chatWithTrace(t, r, Body("Note.", noteTools))
			testenv.Eventually(t, "the log's line", func() bool { return strings.Contains(r.Log(), "id="+id) })

			ids := map[string]bool{}
			for _, leg := range r.Legs() {
				ids[leg.Header.Get("X-Request-Id")] = true
				if !strings.HasPrefix(leg.Header.Get("X-Request-Id"), id) || leg.Header.Get("Traceparent") != traceParent || leg.Header.Get("Tracestate") != "a=1,b=2" {
					t.Errorf("the engine got %v for %s", leg.Header, id)
				}
				if kind == engine.SGLang && !strings.Contains(leg.Body, `"rid":"`+id) {
					t.Errorf("SGLang got %.100s for %s", leg.Body, id)
				}
			}
			lines := captured(t, file)
			if len(ids) != 2 || len(lines) != 1 {
				t.Fatalf("got the legs %v and the lines %+v", ids, lines)
			}
			want := &capture.Delivered{Reasoning: "Save it.", Calls: []capture.Call{{Name: saveNote.Name, Arguments: saveNote.Arguments}}, Finish: chat.FinishToolCalls}
			got := lines[0]
			if got.ID != id || got.Leg != 1 || got.Model != "scripted" || got.Tool != saveNote.Name || got.Finish != capture.Interrupted || !reflect.DeepEqual(got.Delivered, want) {
				t.Errorf("the capture is %+v, with %+v", got, got.Delivered)
			}

			// Only the token limit is "length", although a client is told the same of a loop.
			r.Play(func(enginetest.Request) enginetest.Output {
				return enginetest.Output{Text: "Hm.</think>", Repeat: "The tide turns and turns. "}
			})
			r.Chat(Body("Go on."))
			r.Play(enginetest.Prefer("Hm.</think>Six.</think> The tide turns at six, and then it goes out again until noon."))
			r.Chat(Body("Go on.", `"max_tokens":24`))
			lines = captured(t, file)
			if len(lines) != 3 || lines[1].Finish != capture.Interrupted || lines[1].Delivered.Finish != chat.FinishLength || lines[2].Finish != chat.FinishLength {
				t.Errorf("the captures are %+v", lines[1:])
			}
		})
	}
}
