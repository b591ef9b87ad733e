package client_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gasket/chat"
	"gasket/internal/ops/client"
	"gasket/internal/testing/clienttest"
)

var apis = []client.API{client.Chat, client.Responses, client.Messages}

func serving(t *testing.T, key string, handler http.HandlerFunc) *client.Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := client.New(server.URL, key)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func replying(t *testing.T, contentType, body string) *client.Client {
	t.Helper()
	return serving(t, "", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		fmt.Fprint(w, body)
	})
}

func TestAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"localhost:8000":                    "http://localhost:8000/v1 chat",
		"https://host/v1/":                  "https://host/v1 chat",
		"http://host/api/v4":                "http://host/api/v4 chat",
		"http://host/v1/chat/completions":   "http://host/v1 chat",
		"http://host/v1/responses":          "http://host/v1 responses",
		"http://host/anthropic/v1/messages": "http://host/anthropic/v1 messages",
	} {
		if c, err := client.New(address, ""); err != nil || fmt.Sprint(c.URL(), " ", c.API) != want {
			t.Errorf("%s: %+v, %v", address, c, err)
		}
	}
	for _, address := range []string{"", "ftp://host", "http://me:secret@host", "http://host/v1?key=secret", "http://me:secret@[", "http://a b"} {
		if _, err := client.New(address, ""); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", address, err)
		}
	}
}

func TestEveryAPIGivesTheSameReply(t *testing.T) {
	for _, api := range apis {
		for _, stream := range []bool{false, true} {
			request := client.Request{Messages: client.Ask(`title "a" and body "b c", title "d" and body "e"`), MaxTokens: 99, Stream: stream}
			reply := new(clienttest.Server).Client(t, api).Send(t.Context(), &request)
			for i, call := range reply.Calls {
				reply.Calls[i].Arguments = strings.ReplaceAll(call.Arguments, " ", "")
			}
			want := []chat.Call{
				{ID: "call_0", Name: "save_note", Arguments: `{"title":"a","body":"bc"}`},
				{ID: "call_1", Name: "save_note", Arguments: `{"title":"d","body":"e"}`},
			}
			if reply.Err != nil || !reflect.DeepEqual(reply.Calls, want) || reply.Finish != chat.FinishToolCalls ||
				reply.Reasoning != "The user wants a short reply." || reply.Usage.Prompt != 15 || reply.Usage.Completion != 17 {
				t.Errorf("%s, stream %v: %+v", api, stream, reply)
			}
		}
	}
}

func TestAFailureAfterHTTP200IsAFailure(t *testing.T) {
	for fault, want := range map[clienttest.Fault]string{
		clienttest.Refusal: "HTTP 500", clienttest.ErrorEvent: "error after HTTP 200: the engine died", clienttest.DroppedLine: "broken stream",
	} {
		for _, api := range apis {
			server := &clienttest.Server{Faults: []clienttest.Fault{fault}, Fails: func(int, string) bool { return true }}
			reply := server.Client(t, api).Send(t.Context(), &client.Request{Messages: client.Ask("hi"), Stream: true})
			if reply.Err == nil || !strings.HasPrefix(reply.Err.Error(), want) {
				t.Errorf("%s over %s: %v", fault, api, reply.Err)
			}
		}
	}
}

func TestWhatRealServersSend(t *testing.T) {
	const stream, stop = "text/event-stream", `data: {"choices":[{"delta":{},"finish_reason":"stop"}],"timings":{"cache_n":7}}` + "\n\n"
	delta := func(body string) string { return `data: {"choices":[{"delta":` + body + "}]}\r\n\r\n" }
	for _, c := range []struct{ name, contentType, body, want string }{
		{"reasoning under both names", stream, delta(`{"reasoning":"a","reasoning_content":"a"}`) + stop, `"a" "" [] 7 <nil>`},
		{"half a surrogate pair", stream, ": ping\n\n" + delta(`{"content":"\ud83d"}`) + stop, "\"\" \"\ufffd\" [] 7 <nil>"},
		{"every call numbered 0", stream, delta(`{"tool_calls":[{"index":0,"id":"1","function":{"name":"f","arguments":"{}"}}]}`) +
			delta(`{"tool_calls":[{"index":0,"id":"2","function":{"name":"g","arguments":"{}"}}]}`) + stop, "[{1 f {}} {2 g {}}]"},
		{"no stream after all", "application/json", `{"choices":[{"message":{"content":"b"},"finish_reason":"stop"}]}`, `"" "b" [] 0 <nil>`},
		{"an error object", "application/json", `{"object":"error","message":"no"}`, "error after HTTP 200: no"},
		{"an aborted reply", stream, `data: {"choices":[{"finish_reason":"abort"}]}` + "\n\n", "finish reason abort"},
		{"no finish reason", stream, delta(`{"content":"b"}`) + "data: [DONE]\n\n", "broken stream"},
		{"a login page", "text/html", "<html>", "malformed reply"},
		{"other JSON", "application/json", `{"ok":true}`, "malformed reply"},
		{"an endless line", stream, "data: " + strings.Repeat("x", 17<<20), "one event over 16 MB"},
	} {
		r := replying(t, c.contentType, c.body).Send(t.Context(), &client.Request{Stream: true})
		if got := fmt.Sprintf("%q %q %v %d %v", r.Reasoning, r.Content, r.Calls, r.Usage.Cached, r.Err); !strings.Contains(got, c.want) {
			t.Errorf("%s: %s", c.name, got)
		}
	}
}

func TestTimesAndTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := (&clienttest.Server{Latency: time.Second, DecodeRate: 10}).Client(t, client.Chat)
		c.Timeout = 1250 * time.Millisecond
		reply := c.Send(t.Context(), &client.Request{Messages: client.Ask("hi"), Stream: true})
		if reply.Err == nil || reply.Err.Cause != client.TimedOut || reply.FirstResponse != time.Second ||
			len(reply.Deltas) != 3 || reply.Deltas[2].At != 1200*time.Millisecond {
			t.Errorf("%+v", reply)
		}
	})
}

func TestTheKeyGoesOnlyToTheServer(t *testing.T) {
	elsewhere := serving(t, "", func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	c := serving(t, "sk-secret", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", elsewhere.URL())
		w.WriteHeader(http.StatusTemporaryRedirect)
		fmt.Fprint(w, "bad key: \x1b[31m", r.Header.Get("Authorization"))
	})
	if err := c.Send(t.Context(), &client.Request{}).Err; err == nil || err.Error() != `HTTP 307: bad key: \x1b[31mBearer [key]` {
		t.Errorf("%v", err)
	}
}

func TestACurlLineRepeatsTheRequest(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("curl is not installed")
	}
	c := serving(t, "sk-secret", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.URL.Path, " ", r.Header.Get("X-Api-Key"), " ", string(body))
	})
	c.API, c.Model = client.Messages, "it's $(id)\u009b\U000e0001"
	line, err := c.Curl(&client.Request{Messages: client.Ask("a\n`b`"), MaxTokens: 5})
	if err != nil || strings.Contains(line, "secret") {
		t.Fatal(line, err)
	}
	out, err := exec.Command("sh", "-c", "export no_proxy=127.0.0.1; GASKET_API_KEY=given; "+line).Output()
	want := `/v1/messages given {"model":"it's $(id)\u009b\udb40\udc01","messages":[{"role":"user","content":[{"type":"text","text":"a\n` + "`b`" + `"}]}],"max_tokens":5}`
	if err != nil || string(out) != want {
		t.Errorf("%s, %v", out, err)
	}
}

// llama-server does this after every stream.
func TestAKeptConnectionThatWasClosedIsNoFailure(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close() //nolint:errcheck // The test is over.
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			const body = `{"choices":[{"message":{"content":"b"}}]}`
			requests := bufio.NewReader(connection)
			for _, reply := range []string{fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body), ""} {
				if request, err := http.ReadRequest(requests); err == nil {
					_, _ = io.Copy(io.Discard, request.Body)
					fmt.Fprint(connection, reply)
				}
			}
			_ = connection.Close()
		}
	}()
	c, _ := client.New(listener.Addr().String(), "")
	for range 3 {
		if reply := c.Send(t.Context(), &client.Request{}); reply.Err != nil {
			t.Fatal(reply.Err)
		}
	}
}

func TestDescribeReadsAnEnginesOwnRoute(t *testing.T) {
	c := serving(t, "", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{
			"/v1/models": `{"data":[{"id":"alias","owned_by":"llamacpp","meta":{"n_params":134515008}}]}`,
			"/props":     `{"model_path":"/m/smollm2.gguf","chat_template":"{{ x }}"}`,
		}[r.URL.Path])
	})
	want := client.Description{Name: "alias", Root: "/m/smollm2.gguf", Engine: client.LlamaCpp, Template: "{{ x }}", Parameters: 134515008}
	if got := c.Describe(t.Context()); !reflect.DeepEqual(got, want) {
		t.Errorf("%+v", got)
	}
}
