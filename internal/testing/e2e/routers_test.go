package e2e

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gasket/chat"
	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/supervise"
	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/testenv"
)

var withRouters = flag.Bool("routers", false, "test with the real routers, which scripts/router-deps installs")

// realRouter returns a Front that runs "sglang" or "vllm"'s router.
func realRouter(name string, args ...string) func(testing.TB, []*enginetest.Server) string {
	return func(tb testing.TB, workers []*enginetest.Server) string {
		return startRouter(tb, name, len(workers), workers[0].URL, slices.Concat(args, workerArgs(workers)))
	}
}

// startRouter takes the URL of any worker, to stand for the Hub.
func startRouter(tb testing.TB, name string, workers int, anyWorker string, args []string) string {
	if !*withRouters {
		tb.Skip("make test-routers runs this")
	}
	port, metricsPort := freePort(tb), freePort(tb)
	command := exec.Command(testenv.Python(tb), slices.Concat([]string{
		"-m", name + "_router.launch_router", "--host", "127.0.0.1", "--port", port, "--prometheus-host", "127.0.0.1", "--prometheus-port", metricsPort,
		"--worker-startup-check-interval", "1", "--health-check-interval-secs", "1", "--health-failure-threshold", "1",
	}, args)...)
	// No name that it takes for a model's may lead it to the Hub.
	command.Env = append(os.Environ(), "PYTHONPATH="+testenv.Path(tb, "routers"), "HF_HUB_OFFLINE=1", "HF_ENDPOINT="+anyWorker, "no_proxy=*")
	runUntilCleanup(tb, command)
	url := "http://127.0.0.1:" + port
	testenv.Eventually(tb, "the router to have every worker", func() bool { return healthyWorkers(url) == workers })
	return url
}

func healthyWorkers(router string) int {
	_, listed := (&Gasket{URL: router}).Get("/workers")
	return strings.Count(listed, `"is_healthy":true`)
}

func workerArgs(workers []*enginetest.Server) (args []string) {
	if workers[0].Role() == "" {
		args = []string{"--worker-urls"}
	}
	for _, worker := range workers {
		if worker.Role() != "" {
			args = append(args, "--"+worker.Role())
		}
		args = append(args, worker.URL)
	}
	return args
}

func freePort(tb testing.TB) string {
	port, err := supervise.FreePort()
	if err != nil {
		tb.Fatal(err)
	}
	return port
}

func runUntilCleanup(tb testing.TB, command *exec.Cmd) {
	log, err := os.Create(filepath.Join(tb.TempDir(), "log"))
	if err != nil {
		tb.Fatal(err)
	}
	command.Stdout, command.Stderr = log, log
	child, err := supervise.StartChild(context.Background(), command)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		_ = command.Process.Kill() // It would wait for idle connections.
		_, _ = child.Stop(), log.Close()
		if text, _ := os.ReadFile(log.Name()); tb.Failed() {
			tb.Logf("the router's log ends:\n%s", text[max(0, len(text)-3000):])
		}
	})
}

// workerContext is below the model's, as an operator's --context-length is.
const workerContext = 3000

func TestRealRouters(t *testing.T) {
	split := []string{"prefill", "prefill", "decode", "decode"}
	for name, setup := range map[string]Setup{
		"sglang":             {Engine: enginetest.Config{Kind: engine.SGLang}, Replicas: 2, Front: realRouter("sglang", "--policy", "manual")},
		"sglang incremental": {Engine: enginetest.Config{Kind: engine.SGLang, Incremental: true}, Replicas: 2, Front: realRouter("sglang")},
		"sglang split":       {Engine: enginetest.Config{Kind: engine.SGLang}, Roles: split, Front: realRouter("sglang", "--pd-disaggregation", "--policy", "manual")},
		"vllm":               {Replicas: 2, Front: realRouter("vllm", "--policy", "consistent_hash")},
		"vllm gated": {
			Engine: enginetest.Config{ScaleOut: true, Gate: func(string) bool { return true }}, Replicas: 2, Front: realRouter("vllm", "--policy", "consistent_hash"),
		},
		"vllm split": {Roles: split, Front: realRouter("vllm", "--vllm-pd-disaggregation", "--policy", "consistent_hash")},
	} {
		t.Run(name, func(t *testing.T) {
			setup.Dialect, setup.Engine.ContextLength = "hermes", workerContext
			r := NewRig(t, setup)
			keepsTurnsTogether(t, r)
			carriesSettings(t, r, setup.Engine.Kind)
			stopsAWorker(t, r)
			outlivesAWorker(t, r)
		})
	}
}

func TestRealRoutersCarryMedia(t *testing.T) {
	for _, kind := range []engine.Kind{engine.SGLang, engine.VLLM} {
		t.Run(string(kind), func(t *testing.T) {
			r := NewRig(t, seeing(t, Setup{Engine: enginetest.Config{Kind: kind, ContextLength: 1000}, Front: realRouter(string(kind))}))
			r.Play(enginetest.Say("Red."))
			got := r.Chat(showing("Look.", oneShot))
			legs := r.Legs()
			if len(legs) != 1 || got.Content != "Red." || got.Usage.Prompt != len(legs[0].Prompt)+enginetest.MediaTokens {
				t.Fatalf("%d legs give %+v", len(legs), got)
			}
			wantShot(t, legs, "Look.<|media|>")
			checkSoundAndLinks(t, r, kind)
		})
	}
}

func keepsTurnsTogether(t *testing.T, r *Rig) {
	want := chat.Message{Reasoning: "Save it.", Calls: []chat.Call{saveNote}}
	good := outputOf(r, want)
	broken, _ := breakCopies(t, r, good)
	for conversation := range 8 {
		r.Play(enginetest.Prefer(broken, good))
		for range 2 {
			checkMessage(t, r.Chat(Body(fmt.Sprint("Note tide ", conversation), noteTools, Streamed)).Choice, want)
		}
		if kinds := legKinds(r.Legs()); kinds != "fgfg" {
			t.Errorf("the legs are %q", kinds)
		}
		for i, worker := range r.Engines {
			if legs := len(worker.Requests()) - r.seen[i]; legs != 0 && legs != 4 {
				t.Errorf("%s worker %d has %d of a conversation's 4 legs", worker.Role(), i, legs)
			}
		}
	}
}

func carriesSettings(t *testing.T, r *Rig, kind engine.Kind) {
	r.Play(enginetest.Say("Low tide."))
	got := r.Chat(Body("Hi", noThinking, `"temperature":0.5,"top_k":7,"seed":-5,"priority":3,"cache_salt":"mine","logprobs":true,"top_logprobs":2`))
	if got.Content != "Low tide." || len(got.Logprobs) == 0 || got.Logprobs[0].Logprob != enginetest.Logprob {
		t.Fatalf("got %+v", got)
	}
	leg := r.Legs()[0]
	if s := leg.Sampling; *s.Temperature != 0.5 || *s.TopK != 7 || s.Seed == nil || *leg.Priority != 3 || leg.TopLogprobs != 2 {
		t.Errorf("the worker got %.600s", leg.Body)
	}
	apitest.Contains(t, leg.Body, `"mine"`)
	if room := len(leg.Prompt) + leg.MaxTokens; room > workerContext || room < workerContext-10 {
		t.Errorf("the leg takes %d tokens of a context of %d", room, workerContext)
	}

	r.Play(enginetest.Say("Low tide."))
	got = r.Chat(Body("Hi", noThinking, `"cache_salt":"mine","logit_bias":{"70":5}`))
	if kind == engine.SGLang {
		apitest.Contains(t, fmt.Sprint(got.Status, got.Error), "400", "router would drop logit_bias")
	} else {
		apitest.Equal(t, r.Legs()[0].Sampling.LogitBias[70], 5)
	}
}

// stopsAWorker has no route to abort by, so the router must pass on the disconnect.
func stopsAWorker(t *testing.T, r *Rig) {
	r.Play(func(enginetest.Request) enginetest.Output {
		return enginetest.Output{Text: "Enough. " + longText(2000), Delay: 5 * time.Millisecond}
	})
	apitest.Equal(t, r.Chat(Body("Hi", noThinking, `"stop":["."]`)).Content, "Enough")
	apitest.Equal(t, r.Legs()[0].Aborted, true)
}

func outlivesAWorker(t *testing.T, r *Rig) {
	text := longText(200) + "Done."
	r.Play(breaksOnce(text, enginetest.Break))
	got := r.Chat(Body("Hi", noThinking, Streamed))
	apitest.Equal(t, got.Error+got.Content, text)
	apitest.Equal(t, legKinds(r.Legs()), "ff")

	// Until the router has noticed, it may choose the dead worker for every try.
	r.Engines[len(r.Engines)-1].Kill()
	testenv.Eventually(t, "the router to miss a worker", func() bool { return healthyWorkers(r.Front) < len(r.Engines) })
	for conversation := range 8 {
		got := r.Chat(Body(fmt.Sprint(conversation), noThinking))
		apitest.Equal(t, got.Error+got.Content, text)
	}
	if status, _ := r.Get("/health"); status != http.StatusOK {
		t.Errorf("/health is %d", status)
	}
	apitest.Lacks(t, r.Log(), "engine is down")
}

func TestRealRoutersThatCannotServeIDs(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "hermes", Front: realRouter("sglang")})
	apitest.Contains(t, r.Log(), "serving in chat mode", "only to SGLang's HTTP workers")
}

func TestRealRoutersWithWorkersThatHideTheirContext(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "hermes", Engine: enginetest.Config{Kind: engine.SGLang, AutoTruncate: true}, Front: realRouter("sglang")})
	_, models := r.Get("/v1/models")
	apitest.Equal(t, apitest.JSON(models).At("data.0.max_model_len"), apitest.JSON(fmt.Sprint(r.Model.ContextLength)))
}
