package e2e

import (
	"context"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/pool"
	"gasket/internal/gateway/status"
	"gasket/internal/gateway/telemetry"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/modeltest"
	"gasket/internal/testing/testenv"
)

func statusOf(t *testing.T, g *Gasket) (s status.Snapshot) {
	t.Helper()
	_, body := g.Get("/status.json")
	if err := json.Unmarshal([]byte(body), &s); err != nil {
		t.Fatalf("%v in %s", err, body)
	}
	return s
}

func TestRecoveriesAccountForTheirTokens(t *testing.T) {
	t.Parallel()
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Replicas: 2, Engine: enginetest.Config{Kind: engine.SGLang, Incremental: true}})
	broken, good := brokenSave(t, r)
	// play returns the tokens that the status gives for a reply, and those that its last leg began after.
	play := func(script enginetest.Script, members ...string) (tokens telemetry.Tokens, resumed int, got Reply) {
		r.Play(script)
		got = r.Chat(Body("Note.", append(members, noteTools)...))
		for _, leg := range r.Legs() {
			resumed = max(resumed, len(leg.Prompt)-got.Usage.Prompt)
		}
		if latest := statusOf(t, r.Gasket).Latest; len(latest) > 0 && latest[0].ID == got.Header.Get("X-Request-Id") {
			tokens = latest[0].Tokens
		}
		return tokens, resumed, got
	}
	if play(enginetest.Prefer(good)); len(statusOf(t, r.Gasket).Latest) > 0 || r.Metric("gasket_recovery_cost_tokens_total") != 0 {
		t.Error("a healthy reply is counted")
	}

	rewound, resumed, _ := play(enginetest.Prefer(broken, good))
	if rewound.Saved != resumed || resumed == 0 || rewound.Discarded == 0 || float64(rewound.Discarded) != r.Metric("gasket_discarded_tokens_total") || rewound.Recomputed != 1 {
		t.Errorf("a rewind to token %d gives %+v", resumed, rewound)
	}
	for series, want := range map[[2]string]int{
		{"gasket_recovery_saved_tokens_total"}: rewound.Saved, {"gasket_recovery_cost_tokens_total", `kind="discarded"`}: rewound.Discarded,
		{"gasket_recovery_cost_tokens_total", `kind="recomputed"`}: 1,
	} {
		if got := r.Metric(series[0], series[1], `cause="rewind"`, `model="scripted"`); got != float64(want) {
			t.Errorf("%s is %v, want %d", series, got, want)
		}
	}
	limit := `"max_tokens":` + strconv.Itoa(tokenCount(r, good)-3)
	if cut, _, _ := play(enginetest.Prefer(broken, good), limit); cut.Saved != 0 || cut.Discarded == 0 {
		t.Errorf("a rewind whose call is cut gives %+v", cut)
	}
	refuses := func(request enginetest.Request) enginetest.Output {
		if !request.Bound {
			return enginetest.PreferAfter("<think>", broken)(request)
		}
		output := enginetest.PreferAfter("<think>", good)(request)
		output.Fault, output.Status, output.Message = enginetest.Fail, http.StatusBadRequest, "no"
		return output
	}
	if vain, _, got := play(refuses); vain.Saved != 0 || !strings.Contains(got.Notes, "unconstrained") {
		t.Errorf("a rewind in vain gives %+v and %s", vain, got.Notes)
	}
	const thought = "It turns at six."
	if rescued, _, _ := play(func(request enginetest.Request) enginetest.Output {
		if strings.HasSuffix(request.Text, "<think>") {
			return enginetest.Output{Text: thought}
		}
		return enginetest.Output{Text: "Six."}
	}); rescued.Saved != tokenCount(r, thought) || rescued.Unspent != 0 {
		t.Errorf("reasoning with no answer gives %+v", rescued)
	}
	looped, _, got := play(func(enginetest.Request) enginetest.Output {
		return enginetest.Output{Text: "Hm.</think>", Repeat: "The tide turns and turns. "}
	}, `"max_tokens":20000`)
	if looped.Saved != 0 || looped.Unspent != 20000-got.Usage.Completion-looped.Discarded || r.Metric("gasket_loop_unspent_tokens_total") != float64(looped.Unspent) {
		t.Errorf("a loop that is stopped at %d gives %+v", got.Usage.Completion, looped)
	}
	if moved, _, _ := play(failingOnce(enginetest.Prefer(good), 1, enginetest.Break, 5)); moved.Saved != 5 || moved.Recomputed < got.Usage.Prompt {
		t.Errorf("a failover gives %+v", moved)
	}
}

// holdTurn leaves a request open after five tokens, until the test ends.
func holdTurn(t *testing.T, r *Rig, send func(context.Context)) {
	r.Play(func(enginetest.Request) enginetest.Output {
		return enginetest.Output{Text: "The secret tide turns at six, and again at noon.", Fault: enginetest.Stall, FaultAfter: 5}
	})
	go send(t.Context())
}

func TestStatusAndMetricsShowWhatIsInForce(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "gasket.yaml")
	write := func(text string) {
		if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("strict: function\n")
	loading := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(loading.Close)
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Flags: []string{
		"--config", config, "--engine-key", "hunter2", "--engine", "http://me:hunter3@" + loading.Listener.Addr().String(),
	}})
	holdTurn(t, r, func(ctx context.Context) {
		_, _ = Chat(ctx, r.URL, Body("The secret?", Streamed, `"model":"claude-made-up"`), nil)
	})
	var s status.Snapshot
	testenv.Eventually(t, "the open turn", func() bool { s = statusOf(t, r.Gasket); return len(s.Turns) == 1 && s.Turns[0].Tokens == 5 })
	address := r.Engines[0].URL
	if turn := s.Turns[0]; turn.Model != "scripted" || turn.Engine != address || turn.Leg != "first" || turn.Route != "/v1/chat/completions" {
		t.Errorf("the turn is %+v", turn)
	}
	for _, series := range [][]string{
		{"gasket_open_requests", `model="scripted"`}, {"gasket_replica_open_legs", `model="scripted"`, address}, {"gasket_build_info", "version="},
		{"gasket_replica_state", address, `state="ready"`}, {"gasket_replica_state", address}, {"gasket_replica_state", `state="starting"`},
		{"gasket_model_info", `dialect="deepseek_v4"`, `mode="raw"`},
	} {
		if got := r.Metric(series[0], series[1:]...); got != 1 {
			t.Errorf("%s is %v", series, got)
		}
	}
	r.Play(enginetest.Say("Hm.</think>Six."))
	r.Chat(Body("The secret?", `"model":"claude-made-up"`))
	r.Chat(Body(strings.Repeat("The secret? ", 40000), `"model":"claude-made-up"`))

	write("strict: parameter\n")
	_ = r.Process.Signal(syscall.SIGHUP)
	testenv.Eventually(t, "the reload", func() bool { return strings.Contains(r.Log(), "msg=reloaded") })
	s = statusOf(t, r.Gasket)
	var changed []string
	for _, setting := range s.Settings {
		if !setting.IsDefault {
			changed = append(changed, setting.Name)
		}
	}
	slices.Sort(changed)
	if !slices.Contains(s.Settings, status.Setting{Group: "Tool calls and reasoning", Name: "strict", Value: "parameter"}) ||
		!slices.Equal(changed, []string{"config", "engine", "engine-key", "listen", "model", "strict"}) {
		t.Errorf("the settings are %+v", s.Settings)
	}
	if s.LastHour.Requests != 2 || s.LastHour.Refused != 1 || s.OpenRequests != 1 || r.Metric("gasket_requests_total", `model="scripted"`) != 2 {
		t.Errorf("after a reload the hour is %+v, with %d open", s.LastHour, s.OpenRequests)
	}
	replicas := slices.Concat(s.Models[0].Replicas, s.Unplaced)
	if !slices.ContainsFunc(replicas, func(r status.Replica) bool { return r.State == pool.Starting && strings.Contains(r.Reason, "503") }) {
		t.Errorf("the replicas are %+v", replicas)
	}
	for _, route := range []string{"/status.json", "/metrics"} {
		_, body := r.Get(route)
		for _, unwanted := range []string{"hunter", "secret", "made-up"} {
			if strings.Contains(body, unwanted) {
				t.Errorf("%s has %q", route, unwanted)
			}
		}
	}
	if !strings.Contains(r.Log(), "model=claude-made-up") || !strings.Contains(r.Log(), "served_model=scripted caller=127.0.0.1") {
		t.Error("the log lacks the models or the caller")
	}
}

func TestBrowserShowsAHostileNameAsTextBehindTheKey(t *testing.T) {
	const hostile = `</script><img src=x onerror="document.title='owned'"><b id=injected>"'&amp; ${1} {{.}} ` + "\u202e潮"
	browser := testenv.Chromium(t)
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Engine: enginetest.Config{Name: hostile}})
	g := Serve(t, "--model", modeltest.SmallFolder(t, "deepseek_v4"), "--engine", r.Engines[0].URL, "--api-key", "hunter2", "--log-level", "debug")
	send := func(ctx context.Context) {
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, g.URL+"/v1/chat/completions", strings.NewReader(Body("The secret?", noteTools)))
		request.Header = http.Header{"Content-Type": {"application/json"}, "X-Api-Key": {"hunter2"}}
		if response, err := client.Do(request); err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			response.Body.Close()
		}
	}
	r.Play(enginetest.Prefer(brokenSave(t, r)))
	send(t.Context())
	holdTurn(t, r, send)
	testenv.Eventually(t, "the open turn", func() bool { return r.Engines[0].Running() == 1 })

	open := func(password string) (page, console string) {
		var log strings.Builder
		command := exec.Command(browser, "--virtual-time-budget=1000", "--enable-logging=stderr", "--dump-dom",
			strings.Replace(g.URL, "//", "//me:"+password+"@", 1)+"/status")
		command.Stderr = &log
		dom, err := command.Output()
		if err != nil {
			t.Fatalf("%v: %s", err, &log)
		}
		page, _, _ = strings.Cut(string(dom), "<script>")
		return page, log.String()
	}
	if page, _ := open("wrong"); strings.Contains(page, "Open turns") {
		t.Errorf("a wrong key gives %s", page)
	}
	page, console := open("hunter2")
	// It stands over its replicas, in the open turn, and in the rewind.
	if got := strings.Count(html.UnescapeString(page), "<bdi>"+hostile+"</bdi>"); got != 3 || strings.Contains(page, "<img") || strings.Contains(page, "<b id") {
		t.Errorf("the name is there %d times in %s", got, page)
	}
	if !strings.Contains(page, "<title>gasket: Serving</title>") || !strings.Contains(page, "bad_arguments") || strings.Contains(page, "hunter2") || strings.Contains(page, "secret") {
		t.Errorf("the page is %s", page)
	}
	// The console would have any script's error, and whatever the page's policy kept from loading.
	if strings.Contains(console, ":CONSOLE") || strings.Contains(g.Log(), "route=other") {
		t.Errorf("the browser says %s", console)
	}
}
