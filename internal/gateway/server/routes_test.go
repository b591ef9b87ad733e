package server

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gasket/chat"
	"gasket/internal/gateway/api"
	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/engine/wire"
	"gasket/internal/testing/apitest"
)

func TestRoutes(t *testing.T) {
	r := start(t, hello, func(s *setup) {
		s.Metrics = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "up 1") })
	})
	list := r.send("GET /v1/models", "").json(http.StatusOK)
	list.Expect(t, "object", `"list"`, "has_more", "false", "data.0.id", `"org/served"`, "data.0.root", `"/model"`,
		"data.0.dialect", `"harmony"`, "data.0.max_model_len", "4096", "data.0.type", `"model"`)
	apitest.Equal(t, r.send("GET /v1/models/org/served", "").json(http.StatusOK), list.At("data.0"))
	apitest.Equal(t, r.send("POST /v1/messages/count_tokens", whole).text(http.StatusOK), `{"input_tokens":1}`)
	apitest.Equal(t, r.send("POST /v1/responses/input_tokens", `{"input":"Hi"}`).text(http.StatusOK), `{"object":"response.input_tokens","input_tokens":1}`)
	apitest.Equal(t, r.send("GET /metrics", "").text(http.StatusOK), "up 1")
	r.send("HEAD /health", "").text(http.StatusOK)
	r.send("GET /v1/chat/completions", "").json(http.StatusMethodNotAllowed)
	r.send("POST /chat/completions", whole).json(http.StatusOK)
	r.send("POST /v2/chat/completions", whole).json(http.StatusNotFound).Expect(t, "error.code", `"not_found"`)
	r.send("POST /v1/v1/messages", whole, "Anthropic-Version", "2023-06-01").json(http.StatusNotFound).Expect(t, "error.type", `"not_found_error"`)
	r.send(chatting, `{"messages":5}`).json(http.StatusBadRequest).Expect(t, "error.param", `"messages"`, "error.type", `"invalid_request_error"`)
}

func TestHealthTellsItsReasonOnlyToThoseWithTheKey(t *testing.T) {
	r := start(t, script{notReady: refusal(chat.ErrUnavailable, "gpu-7 is loading")}, func(s *setup) { s.APIKeys = []string{"sesame"} })
	apitest.Lacks(t, r.send("GET /health", "").text(http.StatusServiceUnavailable), "gpu-7")
	apitest.Contains(t, r.send("GET /health", "", "X-Api-Key", "sesame").text(http.StatusServiceUnavailable), "gpu-7")
	r.send("GET /v1/models", "", "X-Api-Key", "sesame").text(http.StatusServiceUnavailable)
}

func TestConfig(t *testing.T) {
	apitest.Equal(t, DefaultConfig().Limits, api.DefaultLimits())
	for flag, change := range map[string]func(*Config){
		"--keep-alive":   func(c *Config) { c.KeepAlive = 0 },
		"--max-nesting":  func(c *Config) { c.MaxNesting = 1 << 30 },
		"--max-body-mib": func(c *Config) { c.MaxBodyMiB = 1 << 50 },
		"--max-stops":    func(c *Config) { c.MaxStops = -1 },
		"--api-key":      func(c *Config) { c.APIKeys = []string{"sesame", " \n"} },
		"--allow-origin": func(c *Config) { c.AllowOrigin = []string{"example.com"} },
	} {
		config := DefaultConfig()
		change(&config)
		apitest.Contains(t, fmt.Sprint(config.Validate()), flag)
	}
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func TestBodies(t *testing.T) {
	const limit = 1 << 20
	r := start(t, hello, func(s *setup) { s.MaxBodyMiB = 1 })
	full := whole + strings.Repeat(" ", limit-len(whole))
	r.send(chatting, "\xef\xbb\xbf"+whole, "Content-Type", "application/x-www-form-urlencoded").json(http.StatusOK)
	r.send(chatting, full).json(http.StatusOK)
	r.send(chatting, zipped(full), "Content-Encoding", "gzip").json(http.StatusOK)
	apitest.Contains(t, r.send(chatting, zipped(full+" "), "Content-Encoding", "gzip").text(http.StatusRequestEntityTooLarge), "--max-body-mib")
	r.send(chatting, whole, "Content-Encoding", "gzip").json(http.StatusBadRequest)
	r.send(chatting, zipped(whole)[:20], "Content-Encoding", "gzip").json(http.StatusBadRequest)
	r.send(chatting, whole, "Content-Encoding", "br").json(http.StatusUnsupportedMediaType)
	r.send(chatting, "").json(http.StatusBadRequest)
	apitest.Contains(t, r.raw(postHeader+"Transfer-Encoding: chunked\r\n\r\n100001\r\n"+full+" \r\n0\r\n\r\n"), "413")
}

const postHeader = "POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\n"

func TestSlowAndHugeRequests(t *testing.T) {
	for request, want := range map[string]struct {
		reply string
		after time.Duration
	}{
		postHeader: {"", 10 * time.Second},
		postHeader + "Content-Length: 9\r\n\r\n{":       {"408 Request Timeout", time.Minute},
		postHeader + "Content-Length: 67108865\r\n\r\n": {"413 Request Entity Too Large", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			apitest.Contains(t, start(t, hello).raw(request), want.reply)
			apitest.Equal(t, time.Since(began).Truncate(time.Second), want.after)
		})
	}
}

func TestOpenRequestsAreLimited(t *testing.T) {
	for cause, limit := range map[string]func(*setup){
		"--max-requests": func(s *setup) { s.MaxRequests = 1 }, "4 open files": func(s *setup) { s.Files = 4 },
	} {
		proceed := make(chan struct{})
		r := start(t, script{run: func(_ context.Context, emit backend.Emit) error {
			_ = emit(apitest.Think("Hm"))
			<-proceed
			return finish(emit)
		}}, limit)
		first, second := r.send(chatting, streamed), r.send(chatting, streamed)
		apitest.Contains(t, second.text(http.StatusTooManyRequests), cause)
		apitest.Equal(t, second.Header.Get("Retry-After"), "1")
		r.send("GET /health", "").json(http.StatusOK)
		close(proceed)
		first.text(http.StatusOK)
		r.send(chatting, streamed).text(http.StatusOK)
	}
}

func TestKey(t *testing.T) {
	r := start(t, hello, func(s *setup) { s.APIKeys = []string{"sesame", "next\n"} })
	r.send(chatting, whole, "X-Api-Key", "next").json(http.StatusOK)
	for path, route := range routes {
		if path != healthPath {
			r.send(route.method+" "+path, "").json(http.StatusUnauthorized)
		}
	}
	for _, wrong := range []string{"Bearer sesam", "Bearer sesame1", "Basic sesame", "sesame", "Bearer "} {
		apitest.Lacks(t, r.send(chatting, whole, "Authorization", wrong).text(http.StatusUnauthorized), "sesam")
	}
	r.send("GET /health", "").json(http.StatusOK)
	r.send(chatting, whole, "Authorization", "bearer sesame", "Host", "any.example").json(http.StatusOK)
	r.send(chatting, whole, "Authorization", "Bearer other", "X-Api-Key", "sesame").json(http.StatusOK)
	apitest.Lacks(t, r.logged(), "sesam")
}

func TestOrigins(t *testing.T) {
	const friend = "https://chat.example"
	r := start(t, hello, func(s *setup) { s.AllowOrigin, s.APIKeys = []string{friend + "/"}, []string{"sesame"} })
	preflight := r.send("OPTIONS /v1/messages", "", "Origin", friend, "Access-Control-Request-Headers", "x-api-key")
	preflight.text(http.StatusNoContent)
	apitest.Equal(t, preflight.Header.Get("Access-Control-Allow-Headers"), "x-api-key")
	unauthorized := r.send(chatting, whole, "Origin", friend)
	unauthorized.json(http.StatusUnauthorized)
	apitest.Equal(t, unauthorized.Header.Get("Access-Control-Allow-Origin"), friend)
	r.send(chatting, whole, "Origin", friend, "X-Api-Key", "sesame").json(http.StatusOK)

	r = start(t, hello, func(s *setup) { s.AllowOrigin = []string{friend} })
	for _, foreign := range []string{"https://other.example", friend + ".other.example", "null", "http://127.0.0.1:3000"} {
		apitest.Contains(t, r.send(chatting, whole, "Origin", foreign).text(http.StatusForbidden), "--allow-origin")
	}
	r.send(chatting, whole, "Origin", "http://127.0.0.1:8400").json(http.StatusOK)
}

func TestRebinding(t *testing.T) {
	r := start(t, hello, func(s *setup) { s.AllowHost = []string{"LLM.example"} })
	for host, status := range map[string]int{
		"localhost:8400": 200, "[::1]:8400": 200, "app.localhost": 200, "llm.example:443": 200, "other.example:8400": 403, "localhost.other.example": 403,
	} {
		r.send("GET /v1/models", "", "Host", host).json(status)
	}
	apitest.Lacks(t, r.logged(), "beyond loopback")

	r = start(t, hello, func(s *setup) { s.ip = net.IPv4zero })
	r.send(chatting, whole, "Host", "gasket.svc").json(http.StatusOK)
	r.send(chatting, whole, "Host", "other.example", "Origin", "http://other.example").json(http.StatusForbidden)
	apitest.Contains(t, r.logged(), "beyond loopback")
}

func TestForwarding(t *testing.T) {
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Connection", "close")
		w.WriteHeader(http.StatusAccepted)
		fmt.Fprint(w, r.URL, r.Header, string(body))
		if string(body) == "break off" {
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
	}))
	defer engine.Close()
	r := start(t, hello, func(s *setup) {
		s.Forward = wire.NewForwarder(func(*http.Request, *wire.Body) (wire.Target, error) {
			return wire.Target{URL: engine.URL + "/base/v1/"}, nil
		}, "engine-key")
	})
	for _, path := range []string{"/v1/completions", "/v1/embeddings", "/completions"} {
		resp := r.send("POST "+path+"?key=client-key", zipped(`{"prompt": 1}`), "Content-Encoding", "gzip",
			"Authorization", "Bearer client-key", "X-Api-Key", "client-key", "Cookie", "client-key")
		seen := resp.text(http.StatusAccepted)
		apitest.Contains(t, seen, "/base/v1"+strings.TrimPrefix(path, "/v1"), "Bearer engine-key", `{"prompt": 1}`)
		apitest.Lacks(t, seen+fmt.Sprint(resp.Header), "client-key", "gzip", "Access-Control")
		apitest.Equal(t, <-r.observed, http.StatusAccepted)
	}
	for _, path := range []string{"/sleep", "/v1/load_lora_adapter", "/v1/completions/../../sleep", "/v1/embeddings/x"} {
		r.send("POST "+path, "{}").json(http.StatusNotFound)
	}
	if _, err := io.ReadAll(r.send("POST /v1/completions", "break off").Body); err == nil {
		t.Error("a reply that broke off looks whole")
	}

	engine.Close()
	apitest.Contains(t, r.send("POST /v1/completions", "{}").json(http.StatusBadGateway).Text("error.message"), engine.Listener.Addr().String())
	r = start(t, hello, func(s *setup) {
		s.Forward = wire.NewForwarder(func(*http.Request, *wire.Body) (wire.Target, error) {
			return wire.Target{}, backend.Unavailable(io.EOF)
		}, "")
	})
	r.send("POST /v1/completions", "{}").json(http.StatusServiceUnavailable)
}

func TestOddPathsAreNeverRedirected(t *testing.T) {
	r := start(t, hello)
	r.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for path, status := range map[string]int{
		"/health/": 200, "/v1/health": 200, "/models": 200, "/chat/completions": 405, "/responses": 405, "/messages": 405, "/v1/models/": 200, "/v1/models//data/model": 200, "/v1/models/%2Fdata%2Fmodel": 200, "/v1/models/../model-3.5": 200,
		"/": 404, "//health": 404, "/health//": 404, "/v1/../health": 404, "/v1///models": 404, "/v1/messages/": 405,
	} {
		if got := r.send("GET "+path, ""); got.StatusCode != status || got.Header.Get("Content-Type") != "application/json" {
			t.Errorf("%s: got %s and %v, want %d", path, got.Status, got.Header, status)
		}
	}
	apitest.Equal(t, r.send("DELETE /v1/models/any", "").Header.Get("Allow"), http.MethodGet)
}
