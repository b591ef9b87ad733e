package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/testenv"
	"gasket/internal/testing/valkeytest"
)

// sharedStore is two gaskets on one Valkey, which take requests by turns.
type sharedStore struct {
	URL  string
	rigs [2]*Rig

	mu      sync.Mutex
	sent    []string
	prompts []string
}

var forecastSteps = []agentStep{
	{thought: "First Oslo.", answer: "I will look.", tool: "weather", arguments: []string{"city", "Oslo"}},
	{thought: "Then Rome.", tool: "weather", arguments: []string{"city", "Rome"}},
	{thought: "Both are wet.", answer: "It rains."},
	{thought: "It goes on.", answer: "It will rain."},
}

// forecastReply is what the model writes after a prompt. It thinks only where the prompt lets it.
func forecastReply(prompt string) string {
	voice := agentVoices[0]
	text := voice.write(forecastSteps[strings.Count(prompt, voice.result)+strings.Count(prompt, "And tomorrow?")], false)
	if strings.HasSuffix(prompt, "</think>") {
		_, text, _ = strings.Cut(text, "</think>")
	}
	return text
}

func startSharedStore(t *testing.T) *sharedStore {
	s, voice, valkey := &sharedStore{}, agentVoices[0], valkeytest.Start(t)
	script := func(request enginetest.Request) enginetest.Output {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.prompts = append(s.prompts, request.Text)
		return enginetest.Say(forecastReply(request.Text))(request)
	}
	for i := range s.rigs {
		s.rigs[i] = NewRig(t, Setup{Dialect: voice.dialect, Engine: enginetest.Config{Script: script}, Flags: []string{"--store", valkey.URL}})
	}
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		body, _ := io.ReadAll(r.In.Body)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.sent = append(s.sent, string(body))
		r.Out.Body = io.NopCloser(bytes.NewReader(body))
		r.Out.URL.Scheme, r.Out.URL.Host = "http", strings.TrimPrefix(s.rigs[len(s.sent)%2].URL, "http://")
	}})
	t.Cleanup(front.Close)
	s.URL = front.URL
	return s
}

// forecast runs a client that has the conversation of forecastSteps twice, and must have sent the mark in doing so.
func (s *sharedStore) forecast(t *testing.T, command *exec.Cmd, mark string) {
	command.Env, command.Stderr = append(command.Env, "HOME="+t.TempDir()), os.Stderr
	output, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	apitest.Equal(t, string(output), strings.Repeat("It rains.\nIt will rain.\n", 2))
	s.mu.Lock()
	defer s.mu.Unlock()
	apitest.Contains(t, strings.Join(s.sent, ""), mark)
	apitest.Equal(t, len(s.prompts), 2*len(forecastSteps))
	for i, prompt := range s.prompts {
		// Each prompt is the one before, and then all that the model wrote.
		if i%len(forecastSteps) > 0 && !strings.HasPrefix(prompt, s.prompts[i-1]+forecastReply(s.prompts[i-1])) {
			t.Errorf("after\n%s\ncame\n%s", s.prompts[i-1], prompt)
		}
	}
	s.sent, s.prompts = nil, nil
}

func TestOpenAIsSDKContinuesAcrossTwoGaskets(t *testing.T) {
	t.Parallel()
	python, s := testenv.Python(t), startSharedStore(t)
	s.forecast(t, exec.CommandContext(t.Context(), python, "testdata/stored.py", s.URL), `"previous_response_id":"resp_`)
}

// respond returns a response that must have that status.
func respond(t *testing.T, g *Gasket, status int, members string) apitest.JSON {
	t.Helper()
	got, reply := post(t, g.URL+responsesRoute, `{"input":"Colour?"`+members+`}`)
	if got != status {
		t.Fatalf("got %d %s, want %d", got, reply, status)
	}
	return apitest.Parse(t, []byte(reply))
}

func TestAStoreThatIsDownFailsOnlyWhatNeedsIt(t *testing.T) {
	t.Parallel()
	valkey := valkeytest.Start(t)
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Engine: enginetest.Config{Script: enginetest.Say("Hm.</think>Blue.")}, Flags: []string{"--store", valkey.URL}})
	previous := `,"previous_response_id":` + string(respond(t, r.Gasket, http.StatusOK, "").At("id"))
	valkey.Kill()
	respond(t, r.Gasket, http.StatusOK, "").Expect(t, "status", `"completed"`, "store", "false", "gasket.left_out", `["store"]`)
	respond(t, r.Gasket, http.StatusOK, `,"store":false`).Expect(t, "gasket", "")
	apitest.Lacks(t, string(respond(t, r.Gasket, http.StatusServiceUnavailable, previous)), "127.0.0.1")
	r.WaitForHealth(http.StatusOK)
	apitest.Equal(t, r.Metric("gasket_store_saves_total", `result="failed"`), 1)
	testenv.Eventually(t, "the probe", func() bool { return r.Metric("gasket_store_up") == 0 })

	valkey.Restart()
	respond(t, r.Gasket, http.StatusNotFound, previous)
	testenv.Eventually(t, "a stored response", func() bool { return respond(t, r.Gasket, http.StatusOK, "").At("store") == "true" })
	apitest.Equal(t, r.Metric("gasket_store_up"), 1)
	_, status := r.Get("/status.json")
	apitest.Contains(t, r.Log(), "not_stored")
	apitest.Lacks(t, r.Log()+status, "s3cret")
}

func TestTheStoreOutlivesAReload(t *testing.T) {
	t.Parallel()
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Engine: enginetest.Config{Script: enginetest.Say("Hm.</think>Blue.")}})
	first := respond(t, r.Gasket, http.StatusOK, "")
	if err := r.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the reload", func() bool { return strings.Contains(r.Log(), "reloaded") })
	respond(t, r.Gasket, http.StatusOK, `,"previous_response_id":`+string(first.At("id")))
}
