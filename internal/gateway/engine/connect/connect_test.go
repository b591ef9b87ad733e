package connect_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"gasket/chat"
	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/connect"
	"gasket/internal/gateway/engine/wire"
	"gasket/internal/testing/connecttest"
	"gasket/internal/testing/enginetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var tokens = enginetest.ByteTokenizer("<end>")

func scripted(t testing.TB, config enginetest.Config) *enginetest.Server {
	config.Tokenizer, config.Stops = tokens, []string{"<end>"}
	if config.Script == nil {
		config.Script = enginetest.Say("hi")
	}
	return enginetest.New(t, config)
}

func connectError(t *testing.T, url, key string) error {
	endpoint, err := connect.New(url, key)
	if err != nil {
		return err
	}
	defer endpoint.Close()
	_, _, err = endpoint.Connect(t.Context())
	return err
}

func TestURLsAndKeys(t *testing.T) {
	for _, kind := range []engine.Kind{engine.VLLM, engine.SGLang, engine.LlamaCpp, engine.ChatOnly} {
		url := scripted(t, enginetest.Config{Kind: kind, Key: "right", TakesMedia: true}).URL
		for _, spelling := range []string{url, url + "/", url + "/v1", url + "/v1/", strings.TrimPrefix(url, "http://")} {
			if _, info := connecttest.Connect(t, spelling, "right"); info.Kind != kind || info.Media.Kinds.Has(chat.Image) != (kind == engine.SGLang || kind == engine.LlamaCpp) {
				t.Errorf("%s: %+v", spelling, info)
			}
		}
		for _, key := range []string{"", "secret"} {
			err := connectError(t, strings.Replace(url, "//", "//user:secret@", 1), key)
			if failure, _ := errors.AsType[*engine.Error](err); failure == nil || failure.Cause != engine.Denied ||
				!strings.Contains(err.Error(), "--engine-key") || strings.Contains(err.Error(), "secret") {
				t.Errorf("%s with the key %q: %v", kind, key, err)
			}
		}
	}
	for _, url := range []string{"", "ftp://host", "http://user:secret@", "http://host/?key=secret"} {
		if _, err := connect.New(url, ""); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", url, err)
		}
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler(scripted(t, enginetest.Config{}).URL+"/v1/models", http.StatusFound))
	defer server.Close()
	if err := connectError(t, server.URL, "key"); err == nil || !strings.Contains(err.Error(), "redirect") {
		t.Error(err)
	}
}

// fake serves one model of a kind, and leaves the POST routes to handle.
func fake(t *testing.T, owner string, handle http.HandlerFunc) (client engine.Engine, connections *atomic.Int32) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"data":[{"id":"lora","parent":"m"},{"id":"m","owned_by":%q,"max_model_len":99}]}`, owner)
	})
	mux.HandleFunc("GET /server_info", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"incremental_streaming_output":true}`)
	})
	mux.HandleFunc("GET /props", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"default_generation_settings":{"n_ctx":99}}`)
	})
	for _, route := range []string{"/completion", "/v1/completions", "/generate", "/abort_request"} {
		mux.HandleFunc("POST "+route, handle)
	}
	server := httptest.NewUnstartedServer(mux)
	connections = new(atomic.Int32)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	client, _ = connecttest.Connect(t, server.URL, "")
	return client, connections
}

func smallLeg() *engine.Leg { return &engine.Leg{Prompt: []int32{1}, MaxTokens: 9, Vocabulary: tokens} }

func TestFinishedLegsShareAConnection(t *testing.T) {
	reply := load(t, "vllm/stream").reply
	client, connections := fake(t, "vllm", func(w http.ResponseWriter, _ *http.Request) {
		for event := range strings.SplitAfterSeq(reply, "\n\n") {
			fmt.Fprint(w, event)
			w.(http.Flusher).Flush()
		}
	})
	for range 5 {
		outcome(t, client, smallLeg())
	}
	if connections.Load() != 2 {
		t.Errorf("%d connections, not one for discovery and one for legs", connections.Load())
	}
}

func TestALegThatKillsItsEngineCountsAsSent(t *testing.T) {
	var server atomic.Pointer[enginetest.Server]
	server.Store(scripted(t, enginetest.Config{Script: func(leg enginetest.Request) enginetest.Output {
		if leg.MaxTokens == 1 {
			server.Load().Kill()
		}
		return enginetest.Output{Text: "hi"}
	}}))
	client, _ := connecttest.Connect(t, server.Load().URL, "")
	outcome(t, client, smallLeg()) // It leaves a connection to reuse.
	for _, unsent := range []bool{false, true} {
		_, err := client.Start(t.Context(), &engine.Leg{Prompt: []int32{1}, MaxTokens: 1})
		if failure, _ := errors.AsType[*engine.Error](err); failure == nil || failure.Unsent != unsent {
			t.Errorf("got %#v, want Unsent to be %t", err, unsent)
		}
	}
}

func TestOnlyAStopTokenIsTakenForOne(t *testing.T) {
	const word, token = `{"content":"a","tokens":[97],"stop":false}`, `{"choices":[{"token_ids":[97]}]}`
	for _, c := range []struct {
		owner, first, last string
		want               bool
	}{
		{"llamacpp", word, `{"stop":true,"stop_type":"word"}`, false},
		{"vllm", token, `{"choices":[{"token_ids":[],"finish_reason":"stop"}]}`, false},
		{"vllm", token, `{"choices":[{"token_ids":[8],"finish_reason":"length"}]}`, false},
		{"vllm", token, `{"choices":[{"token_ids":[8],"finish_reason":"stop"}]}`, true},
	} {
		// One write makes the two events arrive together, as they do under load.
		client, _ := fake(t, c.owner, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "data: %s\n\ndata: %s\n\n", c.first, c.last)
		})
		stream, err := client.Start(t.Context(), smallLeg())
		if err != nil {
			t.Fatal(err)
		}
		if chunk, err := stream.Next(); err != nil || chunk.IDs[0] != 'a' || chunk.Finish == engine.Running || chunk.EndsInStop != c.want {
			t.Errorf("%s gives %+v (%v)", c.last, chunk, err)
		}
		stream.Close()
	}
}

func TestStreamsThatGoWrong(t *testing.T) {
	const one = `data: {"choices":[{"token_ids":[7]}]}` + "\n\n"
	for reply, want := range map[string]string{
		one + "data: [DONE]\n\n":                                     "1 [7] failed",
		one + "data: <html>\n\n":                                     "1 [7] failed",
		one + `data: {"choices":[{"token_ids":[8,`:                   "1 [7] failed",
		`data: {"choices":[{"text":"no ids"}]}` + "\n\n":             "0 [] failed",
		`data: {"choices":[{"token_ids":[-1]}]}` + "\n\n":            "0 [] failed",
		`data: {"object":"error","message":"x","code":400}` + "\n\n": "0 [] rejected",
		// The engine then keeps the stream open, which must not hold the finish back for ever.
		`data: {"choices":[{"token_ids":[7],"finish_reason":"stop"}]}` + "\n\n": "1 [7] stop",
	} {
		client, _ := fake(t, "vllm", func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if fmt.Fprint(w, reply); strings.HasSuffix(want, "stop") {
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			}
		})
		if got := outcome(t, client, smallLeg()); got != want {
			t.Errorf("%q: got %q, want %q", reply, got, want)
		}
	}
}

func TestSGLangIsAbortedBeforeTheDisconnect(t *testing.T) {
	type leg struct {
		id  string
		ctx context.Context
	}
	legs, inOrder := make(chan leg, 1), make(chan bool, 1)
	client, _ := fake(t, "sglang", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		id := string(wire.Member(body, "rid"))
		if r.URL.Path == "/abort_request" {
			running := <-legs
			inOrder <- running.id == id && len(id) > 20 && running.ctx.Err() == nil
			return
		}
		legs <- leg{id, r.Context()}
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	for _, byContext := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		stream, err := client.Start(ctx, smallLeg())
		if err != nil {
			t.Fatal(err)
		}
		if byContext {
			cancel()
			if _, err := stream.Next(); !errors.Is(err, context.Canceled) {
				t.Error(err)
			}
		}
		stream.Close()
		if cancel(); !<-inOrder {
			t.Errorf("by context %v: the abort came late, or for another id", byContext)
		}
	}
}

func TestATokenAllocatesNothing(t *testing.T) {
	for kind, event := range map[string]string{
		"vllm":      `{"choices":[{"text":"a","finish_reason":null,"token_ids":[97]}],"usage":null}`,
		"sglang":    `{"text":"a","output_ids":[97],"meta_info":{"finish_reason":null,"cached_tokens":1}}`,
		"llama.cpp": `{"content":"a","tokens":[97],"stop":false,"tokens_predicted":1}`,
	} {
		const count = 20_000
		reply := []byte(strings.Repeat("data: "+event+"\n\n", count))
		client, _ := fake(t, strings.ReplaceAll(kind, ".", ""), func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(reply) })
		allocations := testing.AllocsPerRun(1, func() {
			if got := outcome(t, client, smallLeg()); got != fmt.Sprint(count, " [97 97 97] failed") {
				t.Errorf("%s: %s", kind, got)
			}
		})
		if allocations > count/4 {
			t.Errorf("%s: %v allocations for %d tokens", kind, allocations, count)
		}
	}
}
