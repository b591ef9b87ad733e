package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"gasket/internal/gateway/engine"
	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/modeltest"
	"gasket/internal/testing/testenv"
)

// site is a configuration file, and the model that its engines run.
type site struct {
	t            *testing.T
	file, folder string
}

func newSite(t *testing.T) site {
	return site{t, filepath.Join(t.TempDir(), "gasket.yaml"), modeltest.SmallFolder(t, "deepseek_v4")}
}

// engine starts one that plays the script, or else answers "Blue."
func (s site) engine(config enginetest.Config) *enginetest.Server {
	m := modeltest.Small(s.t, "deepseek_v4")
	config.Tokenizer, config.Stops = m.Tokenizer, m.Dialect.StopTokens
	if config.Script == nil {
		config.Script = briefAnswer
	}
	return enginetest.New(s.t, config)
}

func (s site) write(lines ...string) { save(s.t, s.file, strings.Join(lines, "\n")) }

func (s site) flags(more ...string) []string {
	return append([]string{"--config", s.file, "--model", s.folder}, more...)
}

func save(t *testing.T, path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// reload sends SIGHUP, and checks the log's line on what came of it.
func (g *Gasket) reload(t *testing.T, phrases ...string) {
	t.Helper()
	outcomes := func() (lines []string) {
		for line := range strings.Lines(g.Log()) {
			if strings.Contains(line, "msg=reloaded") || strings.Contains(line, "reload failed") {
				lines = append(lines, line)
			}
		}
		return lines
	}
	before := len(outcomes())
	if err := g.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the reload", func() bool { return len(outcomes()) > before || g.hasExited() })
	for _, phrase := range phrases {
		apitest.Contains(t, outcomes()[before], phrase)
	}
}

// traffic keeps requests going to a URL, streamed and not, on kept and on new connections. Go's client resends no POST.
type traffic struct {
	t      *testing.T
	served atomic.Int64
	end    func()
}

func startTraffic(t *testing.T, url string) *traffic {
	const clients = 8
	var running sync.WaitGroup
	var ended atomic.Bool
	load := &traffic{t: t, end: func() { ended.Store(true); running.Wait() }}
	t.Cleanup(load.end)
	for i := range clients {
		client := &http.Client{Transport: &http.Transport{DisableKeepAlives: i%2 == 0}}
		body, ending := Body("Colour?"), `"finish_reason":"stop"`
		if i%4 < 2 {
			body, ending = Body("Colour?", Streamed), "[DONE]"
		}
		running.Go(func() {
			defer client.CloseIdleConnections()
			for !ended.Load() {
				if reply, err := fetch(client, url, body, "old"); err != nil || !strings.Contains(reply, ending) || strings.Contains(reply, `"error"`) {
					t.Errorf("a request was lost: %v: %s", err, reply)
					return
				}
				load.served.Add(1)
			}
		})
	}
	load.flow()
	return load
}

// flow waits for some more replies.
func (l *traffic) flow() {
	from := l.served.Load()
	testenv.Eventually(l.t, "replies", func() bool { return l.served.Load() > from+20 || l.t.Failed() })
}

func fetch(client *http.Client, url, body, key string) (string, error) {
	request, _ := http.NewRequest(http.MethodPost, url+"/v1/chat/completions", strings.NewReader(body))
	request.Header.Set("X-Api-Key", key)
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return string(reply), err
}

func TestReloadsUnderLoadLoseNoRequest(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	engines := []*enginetest.Server{s.engine(enginetest.Config{}), s.engine(enginetest.Config{Key: "inner"})}
	s.write("engine: "+engines[0].URL, "api-key: old")
	g := Serve(t, s.flags()...)
	load := startTraffic(t, g.URL)
	for round := 1; round <= 5; round++ {
		engine := engines[round%2]
		before := len(engine.Requests())
		s.write("engine: "+engine.URL, "engine-key: inner", fmt.Sprintf("api-key: [old, new%d]", round))
		g.reload(t, "reloaded", "engine", "api-key")
		testenv.Eventually(t, "the new engine to serve", func() bool { return len(engine.Requests()) > before || t.Failed() })
		load.flow()
		g.request(t, "/v1/models", "", "X-Api-Key", fmt.Sprint("new", round)).want(http.StatusOK)
		g.request(t, "/v1/models", "", "X-Api-Key", fmt.Sprint("new", round-1)).want(http.StatusUnauthorized)
	}
	load.end()
	t.Log(load.served.Load(), "requests")
	g.request(t, "/metrics", "", "X-Api-Key", "old").want(http.StatusOK, `gasket_reloads_total{result="applied"} 5`)
}

func TestAFailedReloadChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	good, dead := "engine: "+s.engine(enginetest.Config{}).URL, s.engine(enginetest.Config{})
	dead.Kill()
	s.write(good, "api-key: old")
	g := Serve(t, s.flags()...)
	for complaint, lines := range map[string][]string{
		"line 3: unknown key":      {good, "api-key: new", "max-request: 1"},
		"line 3: --max-requests":   {good, "api-key: new", "max-requests: 0"},
		"can change idle-timeout":  {good, "api-key: new", "idle-timeout: 1s"},
		"from an api-key to none":  {good},
		"runs llama-server":        {"api-key: new"},
		"no engine that is ready":  {"engine: " + dead.URL, "api-key: new"},
		"is given twice":           {"engine: [" + dead.URL + ", " + dead.URL + "]", "api-key: new"},
		"did you mean":             {good, "api-key: new", "models: {Scriptd: {strict: off}}"},
		"dialect file that exists": {good, "api-key: new", "dialect: absent.yaml"},
	} {
		s.write(lines...)
		g.reload(t, "reload failed", complaint)
		g.request(t, "/v1/models", "", "X-Api-Key", "new").want(http.StatusUnauthorized)
		g.request(t, "/v1/chat/completions", Body("Colour?"), "X-Api-Key", "old").want(http.StatusOK, "Blue.")
	}
	g.request(t, "/status.json", "", "X-Api-Key", "old").want(http.StatusOK, `"last_refused":true`, `"store":{"up":true`)
}

func TestAMistypedModelStopsTheStart(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	late := s.engine(enginetest.Config{})
	late.SetHealthy(false)
	s.write("engine: "+late.URL, "models: {Scriptd: {strict: off}}")
	g := Launch(t, s.flags()...)
	testenv.Eventually(t, "the first look at the engine", func() bool { return strings.Contains(g.Log(), late.URL) })
	late.SetHealthy(true)
	apitest.Equal(t, g.Wait(), 1)
	apitest.Contains(t, g.Log(), `did you mean "scripted"?`)
}

func TestATurnFailsOverAmongTheEnginesThatItBeganWith(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	script, resume := pausedAnswer()
	old := []*enginetest.Server{s.engine(enginetest.Config{Script: script}), s.engine(enginetest.Config{Script: script})}
	s.write("engine: [" + old[0].URL + ", " + old[1].URL + "]")
	g := Serve(t, s.flags("--keep-alive=20ms")...)
	testenv.Eventually(t, "both replicas", func() bool { return g.Metric("gasket_replicas_up") == 2 })
	stream := g.request(t, "/v1/chat/completions", Body("Colour?", Streamed))
	testenv.Eventually(t, "the leg", func() bool { return old[0].Running()+old[1].Running() == 1 })

	// The first of these reloads keeps the gateway, whose end must still wait for the turn.
	s.write("engine: ["+old[0].URL+", "+old[1].URL+"]", "max-requests: 9")
	g.reload(t, "reloaded")
	s.write("engine: " + s.engine(enginetest.Config{Script: enginetest.Say("</think>Red.")}).URL)
	g.reload(t, "reloaded")
	apitest.Equal(t, g.Chat(Body("Colour?")).Content, "Red.")
	old[old[1].Running()].Kill()
	resume()
	apitest.Lacks(t, stream.want(http.StatusOK, "[DONE]"), `"error"`)
	apitest.Equal(t, g.Metric("gasket_failovers_total"), 1)
}

func TestAReloadChangesOneModelAndRetiresAnother(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a, b := s.engine(enginetest.Config{Name: "a"}), s.engine(enginetest.Config{Name: "b", Script: enginetest.Say("</think>Red.")})
	both := "engine: [" + a.URL + ", " + b.URL + "]"
	s.write(both)
	flags := s.flags(socketFlag(t), "--drain-timeout=0")
	g := Serve(t, flags...)
	ask := func(model string) Reply { return g.Chat(Body("Colour?", `"model":"`+model+`"`)) }
	s.write(both, "models:", "  a: {aliases: [short], override-generation-config: {max_new_tokens: 1}}")
	g.reload(t, "reloaded")
	apitest.Equal(t, ask("short").Usage.Completion, 1)
	apitest.Equal(t, ask("b").Content, "Red.")

	b.Kill()
	testenv.Eventually(t, "b to be down", func() bool { return g.Metric("gasket_replicas_up") == 1 })
	s.write(both)
	g.reload(t, "reloaded")
	apitest.Equal(t, ask("a").Content, "Blue.")
	apitest.Equal(t, ask("b").Status, http.StatusServiceUnavailable)

	s.write("engine: " + a.URL)
	g.reload(t, "reloaded")
	apitest.Equal(t, ask("b").Status, http.StatusNotFound)
	next := Launch(t, flags...)
	apitest.Equal(t, g.Wait(), 0)
	g = next
	g.WaitForHealth(http.StatusOK)
	apitest.Equal(t, ask("b").Status, http.StatusNotFound)
	apitest.Equal(t, ask("any").Content, "Blue.")
}

func TestAReloadReadsAnEditedTemplate(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	template, engine := filepath.Join(t.TempDir(), "template.jinja"), s.engine(enginetest.Config{})
	save(t, template, "First: {{ messages[0].content }}")
	g := Serve(t, "--engine", engine.URL, "--model", s.folder, "--dialect", "plain", "--chat-template", template)
	g.reload(t, "reloaded")
	apitest.Lacks(t, g.Log(), "reloading the engines")
	save(t, template, "Second: {{ messages[0].content }}")
	g.reload(t, "reloaded")
	g.Chat(Body("Hi"))
	apitest.Equal(t, modeltest.Small(t, "deepseek_v4").Tokenizer.Decode(engine.Requests()[0].Prompt), "Second: Hi")
}

func TestACacheSaltOutlastsAReloadAndATakeOver(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("strict: off")
	flags := s.flags(socketFlag(t), "--drain-timeout=0", "--engine", s.engine(enginetest.Config{Kind: engine.LlamaCpp}).URL)
	g := Serve(t, flags...)
	cached := func(members ...string) int { return g.Chat(Body("Colour?", members...)).Usage.PromptDetails.Cached }
	cached()
	apitest.Equal(t, cached() > 0, true)
	cached(`"cache_salt":"mine"`)
	s.write("strict: function")
	g.reload(t, "reloaded", "strict")
	apitest.Equal(t, cached(), 0)
	next := Launch(t, flags...)
	apitest.Equal(t, g.Wait(), 0)
	g = next
	g.WaitForHealth(http.StatusOK)
	apitest.Equal(t, cached(), 0)
}

// issue writes a certificate for loopback with its key, and returns a client that trusts only that one.
func issue(t *testing.T, path string) *http.Client {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	save(t, path, "\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n"))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
}

func TestSIGHUPRenewsTheCertificateWithNoFile(t *testing.T) {
	t.Parallel()
	s, pair := newSite(t), filepath.Join(t.TempDir(), "pair.pem")
	first := issue(t, pair)
	g := Launch(t, "--engine", s.engine(enginetest.Config{}).URL, "--model", s.folder, "--tls-cert", pair, "--tls-key", pair)
	works := func(client *http.Client, url string) bool {
		reply, _ := fetch(client, url, Body("Colour?", Streamed), "")
		return strings.Contains(reply, "[DONE]")
	}
	testenv.Eventually(t, "a reply over TLS", func() bool { return works(first, g.URL) })
	apitest.Equal(t, works(first, strings.Replace(g.URL, "https", "http", 1)), false)
	// curl --http1.0 offers nothing else.
	first.Transport.(*http.Transport).TLSClientConfig.NextProtos = []string{"http/1.0"}
	apitest.Equal(t, works(first, g.URL), true)

	save(t, pair, "half written")
	g.reload(t, "reload failed", "--tls-cert")
	apitest.Equal(t, works(first, g.URL), true)
	second := issue(t, pair)
	g.reload(t, "reloaded")
	apitest.Equal(t, works(first, g.URL), false)
	apitest.Equal(t, works(second, g.URL), true)
}
