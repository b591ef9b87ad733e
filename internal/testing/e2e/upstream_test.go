package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"gasket/internal/testing/apitest"
)

// chatUpstream is a scripted Chat Completions server.
type chatUpstream struct {
	URL string

	mu       sync.Mutex
	script   chatScript
	received []relayed
}

// relayed is a POST as the upstream got it.
type relayed struct {
	path   string
	header http.Header
	body   apitest.JSON
}

// chatScript answers a request.
type chatScript func(w http.ResponseWriter, r *http.Request, body apitest.JSON)

// newChatUpstream scripts the POSTs to one path, and leaves every other request to rest.
func newChatUpstream(t *testing.T, path string, rest http.Handler) *chatUpstream {
	u := &chatUpstream{script: refuses(http.StatusBadRequest, "messages is required")}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || !strings.HasPrefix(r.URL.Path, path) {
			rest.ServeHTTP(w, r)
			return
		}
		data, _ := io.ReadAll(r.Body)
		body := apitest.JSON(data)
		u.mu.Lock()
		script := u.script
		u.received = append(u.received, relayed{r.URL.Path, r.Header, body})
		u.mu.Unlock()
		script(w, r, body)
	}))
	t.Cleanup(server.Close)
	u.URL = server.URL
	return u
}

// listsModels has the one route that Ollama and hosted APIs share beside chat.
func listsModels(path string, names ...string) http.Handler {
	var models []string
	for _, name := range names {
		models = append(models, fmt.Sprintf(`{"id":%q,"object":"model","owned_by":"library"}`, name))
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"object":"list","data":[%s]}`, strings.Join(models, ","))
	})
	return mux
}

func proxyTo(t *testing.T, address string) http.Handler {
	target, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return httputil.NewSingleHostReverseProxy(target)
}

// serveChat starts gasket in chat mode, in front of a server like Ollama with one model.
func serveChat(t *testing.T, flags ...string) (*Gasket, *chatUpstream) {
	u := newChatUpstream(t, "/v1/chat/completions", listsModels("/v1/models", "only"))
	return Serve(t, append([]string{"--engine", u.URL, "--mode", "chat"}, flags...)...), u
}

// play sets the script, and forgets the requests so far.
func (u *chatUpstream) play(script chatScript) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.script, u.received = script, nil
}

func (u *chatUpstream) requests() []relayed {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.received)
}

func (u *chatUpstream) lastBody() apitest.JSON {
	if all := u.requests(); len(all) > 0 {
		return all[len(all)-1].body
	}
	return ""
}

// streams sends each string as the data of one event, and nothing more.
func streams(events ...[]string) chatScript {
	return func(w http.ResponseWriter, _ *http.Request, _ apitest.JSON) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range slices.Concat(events...) {
			fmt.Fprintf(w, "data: %s\n\n", event)
		}
	}
}

// runsAway sends the events and then says nothing, so that the reply ends only if gasket ends it.
func runsAway(events ...[]string) chatScript {
	return func(w http.ResponseWriter, r *http.Request, body apitest.JSON) {
		streams(events...)(w, r, body)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
}

func refuses(status int, message string) chatScript {
	return func(w http.ResponseWriter, _ *http.Request, _ apitest.JSON) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error":{"message":%s}}`, apitest.Marshal(message))
	}
}

func deltas(members ...string) (events []string) {
	for _, member := range members {
		events = append(events, `{"choices":[{"index":0,"delta":{`+member+`},"finish_reason":null}]}`)
	}
	return events
}

// inPieces sends text under one name of the delta, so many characters at a time.
func inPieces(name, text string, size int) (events []string) {
	for piece := range slices.Chunk([]rune(text), size) {
		events = append(events, deltas(`"`+name+`":`+apitest.Marshal(string(piece)))...)
	}
	return events
}

func saying(text string) []string   { return inPieces("content", text, 4) }
func thinking(text string) []string { return inPieces("reasoning_content", text, 4) }

func callDelta(index int, id, name, arguments string) []string {
	return deltas(fmt.Sprintf(`"tool_calls":[{"index":%d,"id":%q,"function":{"name":%q,"arguments":%s}}]`, index, id, name, apitest.Marshal(arguments)))
}

// ending reports 11 tokens of prompt and 7 of completion.
func ending(finish string) []string {
	return []string{
		`{"choices":[{"index":0,"delta":{},"finish_reason":"` + finish + `"}]}`,
		`{"choices":[],"usage":{"prompt_tokens":11,"completion_tokens":7}}`, "[DONE]",
	}
}

var saysHello = streams(saying("Hello."), ending("stop"))

// summary spells all that a client acts on.
func summary(r Reply) string {
	var calls []string
	for _, call := range r.Calls {
		calls = append(calls, call.Name+strings.ReplaceAll(call.Arguments, `": `, `":`))
	}
	return strings.Join([]string{strings.TrimSpace(r.Reasoning), strings.TrimSpace(r.Content), strings.Join(calls, " "), string(r.Finish) + r.Code}, "|")
}
