package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gasket/chat"
	"gasket/internal/gateway/engine"
	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/modeltest"
	"gasket/internal/testing/testenv"
)

func TestARewindStaysOnItsRank(t *testing.T) {
	for _, kind := range []engine.Kind{engine.VLLM, engine.SGLang} {
		runOn(t, Setup{Dialect: "hermes", Engine: enginetest.Config{Kind: kind, Ranks: 4}}, func(t *testing.T, r *Rig) {
			want := chat.Message{Reasoning: "Save it.", Calls: []chat.Call{saveNote}}
			good := outputOf(r, want)
			broken, _ := breakCopies(t, r, good)
			r.Play(enginetest.Prefer(broken, good))
			for range 2 {
				checkMessage(t, r.Chat(Body("Note the tide.", noteTools)).Choice, want)
			}
			legs := r.Legs()
			if legKinds(legs) != "fgfg" || slices.ContainsFunc(legs, func(leg enginetest.Record) bool { return leg.Rank != legs[0].Rank }) {
				t.Errorf("the legs %q are not on one rank", legKinds(legs))
			}
		})
	}
}

func TestChatModeKeepsAConversationOnItsRank(t *testing.T) {
	const header = "X-Data-Parallel-Rank"
	for _, kind := range []engine.Kind{engine.VLLM, engine.SGLang} {
		var u *chatUpstream
		r := NewRig(t, Setup{
			Dialect: "hermes", Engine: enginetest.Config{Kind: kind, Ranks: 4}, Flags: []string{"--mode", "chat"},
			Front: func(_ testing.TB, engines []*enginetest.Server) string {
				u = newChatUpstream(t, "/v1/chat/completions", proxyTo(t, engines[0].URL))
				return u.URL
			},
		})
		answers := streams(deltas(`"content":"Hi"`), ending("stop"))
		used := map[string]bool{}
		for conversation := range 12 {
			u.play(answers)
			r.Chat(Body(fmt.Sprint(conversation)))
			r.Chat(fmt.Sprintf(`{"messages":[{"role":"user","content":"%d"},{"role":"assistant","content":"Hi"},{"role":"user","content":"More"}]}`, conversation))
			first := u.requests()[0].header.Get(header)
			apitest.Equal(t, u.requests()[1].header.Get(header), first)
			used[first] = true
		}
		if len(used) < 3 || used[""] {
			t.Errorf("%s: the ranks are %v", kind, used)
		}

		u.play(func(w http.ResponseWriter, r *http.Request, body apitest.JSON) {
			if rank := r.Header.Get(header); rank != "" {
				refuses(http.StatusBadRequest, "data_parallel_rank "+rank+" is out of range [0, 0).")(w, r, body)
			} else {
				answers(w, r, body)
			}
		})
		apitest.Equal(t, r.Chat(Body("Hello")).Content, "Hi")
	}
}

func TestEngineKindNamesAHiddenEngine(t *testing.T) {
	hidden := map[string]string{"/v1/models": `{"data":[{"id":"scripted","owned_by":"platform-team"}]}`}
	for _, name := range []string{"vllm", "sglang", "llama.cpp", "vllm-router", "sglang-router"} {
		config := enginetest.Config{Kind: engine.Kind(strings.TrimSuffix(name, "-router")), Replies: hidden, Script: enginetest.Say("Low tide.")}
		r := NewRig(t, Setup{Dialect: "hermes", Engine: config, Flags: []string{"--engine-kind", name}})
		apitest.Equal(t, r.Chat(Body("Hi", noThinking)).Content, "Low tide.")
		apitest.Equal(t, r.Legs()[0].Header.Get("X-Session-Id") != "", strings.HasSuffix(name, "-router"))
	}
	r := NewRig(t, Setup{Dialect: "hermes", Engine: enginetest.Config{Replies: hidden}})
	apitest.Contains(t, r.Log(), "serving in chat mode", "--engine-kind")
}

// likeSGLangsRouter has the routes of the real one, which make test-routers runs.
func likeSGLangsRouter(t *testing.T, worker string) *chatUpstream {
	mux := http.NewServeMux()
	for path, body := range map[string]string{"/readiness": `{"status":"ready"}`, "/v1/models": `{"data":[{"id":"scripted","owned_by":"local"}]}`} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
	}
	mux.Handle("/generate", proxyTo(t, worker))
	mux.Handle("/get_model_info", proxyTo(t, worker))
	return newChatUpstream(t, "/v1/chat/completions", mux)
}

func TestTheRustFrontEnd(t *testing.T) {
	listed := map[string]string{"/v1/models": `{"data":[{"id":"scripted","owned_by":"vllm-frontend-rs","parent":null,"max_model_len":1024}]}`}
	r := NewRig(t, Setup{Dialect: "hermes", Engine: enginetest.Config{Replies: listed, Script: enginetest.Say("Low tide.")}})
	got := r.Chat(Body("Hi", noThinking))
	apitest.Equal(t, got.Header.Get("X-Gasket-Mode")+": "+got.Content, "raw: Low tide.")

	withLLGuidance := func(enginetest.Request) enginetest.Output { return enginetest.Output{Fault: enginetest.Unexplained} }
	r = NewRig(t, Setup{Dialect: "hermes", Engine: enginetest.Config{Replies: listed, Script: withLLGuidance}})
	apitest.Contains(t, r.Log(), "serving in chat mode", "does not use xgrammar")
}

func breaksOnce(text string, fault enginetest.Fault) enginetest.Script {
	var broken atomic.Bool
	script := enginetest.Prefer(text)
	return func(request enginetest.Request) enginetest.Output {
		output := script(request)
		if !broken.Swap(true) {
			output.Fault, output.FaultAfter, output.Delay = fault, 5, time.Millisecond
		}
		return output
	}
}

func TestBehindSGLangsRouter(t *testing.T) {
	var router *chatUpstream
	r := NewRig(t, Setup{
		Dialect: "hermes", Engine: enginetest.Config{Kind: engine.SGLang, ContextLength: 1000, Script: enginetest.Say("Low tide.")},
		Front: func(_ testing.TB, engines []*enginetest.Server) string {
			router = likeSGLangsRouter(t, engines[0].URL)
			return router.URL
		},
	})
	apitest.Equal(t, r.Chat(Body("Hi", noThinking)).Content, "Low tide.")
	leg := r.Legs()[0]
	apitest.Equal(t, len(leg.Prompt)+leg.MaxTokens, 994)

	r.Play(breaksOnce("Low tide at noon.", enginetest.Break))
	apitest.Equal(t, r.Chat(Body("Hi", noThinking)).Content, "Low tide at noon.")
	if legs := r.Legs(); legs[0].Header.Get("X-Smg-Routing-Key") == legs[1].Header.Get("X-Smg-Routing-Key") {
		t.Error("the leg after a failure has the key that leads to the same worker")
	}

	// The router hides whether such a request kills its workers, so a resend does not start over.
	r.Play(func(enginetest.Request) enginetest.Output { return enginetest.Output{Fault: enginetest.Fail} })
	for _, legs := range []int{3, 4} {
		apitest.Equal(t, r.Chat(Body("odd", noThinking)).Status, http.StatusBadGateway)
		apitest.Equal(t, len(r.Legs()), legs)
	}

	router.play(streams(deltas(`"content":"Biased"`), ending("stop")))
	apitest.Equal(t, r.Chat(Body("Hi", noThinking, `"logit_bias":{"70":5}`)).Content, "Biased")
	apitest.Equal(t, router.requests()[0].header.Get("X-Smg-Routing-Key"), leg.Header.Get("X-Smg-Routing-Key"))
}

func TestAnotherTokenizerBehindARouterIsRefused(t *testing.T) {
	worker := enginetest.New(t, enginetest.Config{
		Kind: engine.SGLang, Tokenizer: modeltest.Real(t, "hermes").Tokenizer, Stops: []string{"<|im_end|>"}, Script: enginetest.Say("Hi"),
	})
	g := Launch(t, "--engine", likeSGLangsRouter(t, worker.URL).URL, "--model", testenv.Path(t, "smollm2-135m"))
	apitest.Equal(t, g.Wait(), 1)
	apitest.Contains(t, g.Log(), "its tokenizer is not the one that gasket loaded")
}

func TestABareWorkerIsRefused(t *testing.T) {
	for _, role := range []string{"prefill", "decode"} {
		worker := enginetest.New(t, enginetest.Config{
			Kind: engine.SGLang, Role: role, Tokenizer: enginetest.ByteTokenizer("<end>"), Stops: []string{"<end>"}, Script: enginetest.Say("Hi"),
		})
		g := Launch(t, "--engine", worker.URL, "--model", modeltest.SmallFolder(t, "hermes"))
		apitest.Equal(t, g.Wait(), 1)
		apitest.Contains(t, g.Log(), "it is a "+role+" worker", "the router's URL")
	}
}
