package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gasket/chat"
	"gasket/internal/gateway/engine"
	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/llamatest"
	"gasket/internal/testing/modeltest"
	"gasket/internal/testing/testenv"
)

const atSix = "It is at six."

// saySix continues its answer from wherever a leg begins.
var saySix = enginetest.PreferAfter("assistant\n", atSix)

// unless is saySix, but for the legs whose prompts hold the word.
func unless(word string, change func(*enginetest.Output)) enginetest.Script {
	return func(leg enginetest.Request) enginetest.Output {
		output := saySix(leg)
		if strings.Contains(leg.Text, word) {
			change(&output)
		}
		return output
	}
}

func (g *Gasket) wantSix(t *testing.T, question string) Reply {
	t.Helper()
	got := g.Chat(Body(question, Streamed))
	if got.Content != atSix || got.Finish != chat.FinishStop {
		t.Errorf("%s gives %+v", question, got)
	}
	return got
}

func together(n int, ask func(i int)) {
	var clients sync.WaitGroup
	for i := range n {
		clients.Go(func() { ask(i) })
	}
	clients.Wait()
}

func TestAPoisonRequestTakesDownTwoReplicasAndNoOtherRequest(t *testing.T) {
	t.Parallel()
	for _, after := range []int{0, 2} {
		r := NewRig(t, Setup{Dialect: "hermes", Replicas: 6})
		step := make(chan struct{})
		r.Play(func(leg enginetest.Request) enginetest.Output {
			output := saySix(leg)
			if strings.Contains(leg.Text, "poison") {
				output.Fault, output.FaultAfter = enginetest.Die, after
			} else {
				output.Step = step
			}
			return output
		})
		var bystanders sync.WaitGroup
		if after == 0 {
			bystanders.Go(func() { together(6, func(i int) { r.wantSix(t, fmt.Sprint("When? ", i)) }) })
			testenv.Eventually(t, "the bystanders", func() bool {
				running := 0
				for _, e := range r.Engines {
					running += e.Running()
				}
				return running == 6
			})
			// Those that the first death meets have no token yet, just like its cause.
			go func() {
				testenv.Eventually(t, "a death", func() bool { return r.Metric("gasket_replicas_up") < 6 })
				close(step)
			}()
		}
		for range 3 {
			got := r.Chat(Body("poison"))
			apitest.Equal(t, got.Status, http.StatusBadGateway)
			apitest.Contains(t, got.Error, "died")
		}
		bystanders.Wait()
		r.WaitForReplicas(4)
	}
}

func TestAPoisonRequestWithManyChoicesTakesDownTwoReplicas(t *testing.T) {
	t.Parallel()
	r := NewRig(t, Setup{Dialect: "hermes", Replicas: 6})
	r.Play(unless("poison", func(o *enginetest.Output) { o.Fault = enginetest.Die }))
	apitest.Equal(t, r.Chat(Body("When?", `"n":48`)).Status, http.StatusOK)
	for _, e := range r.Engines {
		if len(e.Requests()) == 48 {
			t.Error("the choices of a healthy request are not spread")
		}
	}
	apitest.Contains(t, r.Chat(Body("poison", `"n":48`)).Error, "died")
	r.WaitForReplicas(4)
}

func TestAFailureThatFollowsTheRequestEjectsNobody(t *testing.T) {
	t.Parallel()
	r := NewRig(t, Setup{Dialect: "hermes", Replicas: 6})
	r.Play(unless("odd", func(o *enginetest.Output) { o.Fault = enginetest.Fail }))
	for _, legs := range []int{3, 4} {
		apitest.Equal(t, r.Chat(Body("odd")).Status, http.StatusBadGateway)
		apitest.Equal(t, len(r.Legs()), legs)
	}
	apitest.Lacks(t, r.Log(), "engine failed a request")

	r.Play(failingOnce(saySix, 1, enginetest.Fail, 0))
	r.wantSix(t, "When?")
	r.awaitLogLine(t, "engine failed a request")
}

func TestBusyIsNotBroken(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		r := NewRig(t, Setup{Dialect: "hermes", Replicas: 5})
		full := enginetest.Output{Fault: enginetest.Fail, Status: status, Message: "The queue is full"}
		r.Play(func(enginetest.Request) enginetest.Output { return full })
		const requests = 100
		for i := range requests {
			if got := r.Chat(Body(fmt.Sprint(i), Streamed)); got.Status != status || got.Header.Get("Retry-After") == "" {
				t.Fatalf("got %+v", got)
			}
			if i == 0 {
				apitest.Equal(t, len(r.Legs()), 3)
			}
		}
		if legs := len(r.Legs()); legs > requests*12/10 {
			t.Errorf("%d requests became %d", requests, legs)
		}

		// A reply that has begun waits for room, however many replicas have none.
		var legs atomic.Int32
		r.Play(func(leg enginetest.Request) enginetest.Output {
			output := saySix(leg)
			if n := legs.Add(1); n == 1 {
				output.Fault, output.FaultAfter, output.Status = enginetest.Fail, 2, status
			} else if n < 4 {
				return full
			}
			return output
		})
		apitest.Equal(t, r.wantSix(t, "When?").Notes, `{"failovers":{"busy":3}}`)
		apitest.Lacks(t, r.Log(), "engine failed a request")
	}
}

const shortStall = 200 * time.Millisecond

var stallFlags = []string{"--stall-timeout", shortStall.String()}

func TestAPausedReplyIsNotKilled(t *testing.T) {
	t.Parallel()
	r := NewRig(t, Setup{Dialect: "hermes", Flags: stallFlags})
	step := make(chan struct{}, 1)
	step <- struct{}{}
	r.Play(unless("", func(o *enginetest.Output) { o.Step = step }))
	time.AfterFunc(12*shortStall, func() { close(step) })
	r.wantSix(t, "When?")
	apitest.Equal(t, len(r.Legs()), 1)
}

func TestAHungReplicaIsLeftForAnIdleOne(t *testing.T) {
	t.Parallel()
	r := NewRig(t, Setup{Dialect: "hermes", Replicas: 4, Flags: stallFlags})
	r.Play(failingOnce(saySix, 1, enginetest.Stall, 0))
	apitest.Contains(t, r.wantSix(t, "When?").Notes, "stalled")

	// A long prefill is tried once elsewhere, and the first one wins.
	var legs atomic.Int32
	prefilled := make(chan struct{})
	r.Play(unless("", func(o *enginetest.Output) {
		if o.PerChunk, o.Step = 100, prefilled; legs.Add(1) == 2 {
			o.Fault = enginetest.Stall
			time.AfterFunc(3*shortStall, func() { close(prefilled) })
		}
	}))
	apitest.Equal(t, r.wantSix(t, "And then?").Notes, "")
	apitest.Equal(t, len(r.Legs()), 2)

	// An engine that says that it is working has the request in its queue.
	r = NewRig(t, Setup{Dialect: "hermes", Replicas: 2, Flags: []string{"--stall-timeout", "2s"}, Engine: enginetest.Config{Replies: map[string]string{"/health_generate": ""}}})
	r.Play(unless("", func(o *enginetest.Output) { o.PerChunk, o.Prefill = 100, 3*time.Second }))
	r.wantSix(t, "When?")
	apitest.Equal(t, len(r.Legs()), 1)
}

func TestFailedHealthChecksFailNoQueuedRequest(t *testing.T) {
	t.Parallel()
	r := NewRig(t, Setup{Dialect: "hermes"})
	step := make(chan struct{})
	r.Play(unless("", func(o *enginetest.Output) { o.Step = step }))
	var queued sync.WaitGroup
	queued.Go(func() { r.wantSix(t, "When?") })
	testenv.Eventually(t, "the queued request", func() bool { return r.Engines[0].Running() == 1 })
	r.Engines[0].SetHealthy(false)
	r.WaitForReplicas(0)
	r.Engines[0].SetHealthy(true)
	r.WaitForReplicas(1)
	close(step)
	queued.Wait()
	apitest.Equal(t, len(r.Legs()), 1)
}

func TestReadinessDoesNotWaitInTheEnginesQueue(t *testing.T) {
	t.Parallel()
	queue := make(chan struct{})
	props := map[string]string{"/props": `{"default_generation_settings":{"n_ctx":4096,"params":{"n_predict":-1}}}`}
	r := NewRig(t, Setup{Dialect: "hermes", Engine: enginetest.Config{Kind: engine.LlamaCpp, Replies: props, CheckStep: queue, Script: saySix}})
	r.awaitLogLine(t, "waits in the engine's queue")
	r.wantSix(t, "When?")
	// The engine's own limit is not known yet, so it is left to apply it.
	apitest.Lacks(t, r.Engines[0].Requests()[0].Body, "n_predict")
	close(queue)
	r.awaitLogLine(t, "msg=defaults")
}

func TestSGLangsRouteIsFoundAfterItsAdmission(t *testing.T) {
	t.Parallel()
	queue := make(chan struct{})
	r := NewRig(t, Setup{Dialect: "hermes", Engine: enginetest.Config{Kind: engine.SGLang, CheckStep: queue, Script: saySix}})
	r.wantSix(t, "When?")
	close(queue)
	r.awaitLogLine(t, "msg=defaults")
	r.wantSix(t, "And then?")
	apitest.Equal(t, r.Legs()[0].Route+" "+r.Legs()[1].Route, "/generate /v1/completions")
}

func TestAnotherModelBehindTheSameURLIsLoaded(t *testing.T) {
	t.Parallel()
	for _, kind := range engineKinds {
		configOf := func(dialect, output string) enginetest.Config {
			m := modeltest.Small(t, dialect)
			return enginetest.Config{
				Kind: kind, Name: "mine", Root: modeltest.SmallFolder(t, dialect), Tokenizer: m.Tokenizer,
				Stops: []string{m.Tokenizer.Decode(m.StopIDs[:1])}, Script: enginetest.Say(output),
			}
		}
		server := enginetest.New(t, configOf("hermes", atSix))
		g := Serve(t, "--engine", server.URL)
		g.wantSix(t, "When?")

		next := configOf("deepseek_v4", "Hm.</think>"+atSix)
		next.Listen, next.ContextLength = strings.TrimPrefix(server.URL, "http://"), 999
		server.Kill()
		server = enginetest.New(t, next)
		testenv.Eventually(t, "the second load", func() bool { return strings.Count(g.Log(), "model loaded") == 2 })
		testenv.Eventually(t, "the new model", func() bool { return g.Chat(Body("When?")).Status == http.StatusOK })
		_, models := g.Get("/v1/models")
		apitest.Contains(t, models, "deepseek_v4", `"max_model_len":999`)
		for _, leg := range server.Requests() {
			apitest.Contains(t, leg.Text, "<｜User｜>When?")
		}
	}
}

func TestAnotherTemplateIsNoticedWithNoRestart(t *testing.T) {
	t.Parallel()
	m := modeltest.Small(t, "hermes")
	var opening atomic.Value
	opening.Store("")
	r := NewRig(t, Setup{Dialect: "hermes", Engine: enginetest.Config{Script: saySix, Render: func(req *chat.Request) string {
		prompt, _ := m.Prompt(req)
		return opening.Load().(string) + prompt.Text.String
	}}})
	r.wantSix(t, "When?")
	opening.Store("Talk like a pirate.")
	r.awaitLogLine(t, "engine has changed", "template")
	r.awaitLogLine(t, "serving in chat mode", "pirate")
}

func TestLlamaServersSharedContextIsQueuedFor(t *testing.T) {
	server := llamatest.Start(t, "smollm2-135m", "--ctx-size", "256", "--parallel", "4", "--kv-unified", "--no-cache-prompt")
	g := Serve(t, "--engine", server.URL)
	apitest.Contains(t, g.Log(), "kind="+string(engine.LlamaCpp))
	const tokens = 30
	together(4, func(i int) {
		got := g.Chat(Body(fmt.Sprint(i, strings.Repeat(" tide", 20)), Streamed, fmt.Sprintf(`"ignore_eos":true,"max_tokens":%d`, tokens)))
		if got.Finish != chat.FinishLength || got.Usage.Completion != tokens {
			t.Errorf("got %+v", got)
		}
	})
	g.awaitLogLine(t, "share one context")
}
