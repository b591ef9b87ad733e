package e2e

import (
	"bufio"
	"crypto/rand"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gasket/internal/gateway/engine"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/modeltest"
	"gasket/internal/testing/testenv"
)

// onEveryKind gives a test the configuration of each kind of engine, with a DeepSeek V4 that says "Hello.".
func onEveryKind(t *testing.T, test func(t *testing.T, config enginetest.Config, folder string)) {
	m, folder := modeltest.Small(t, "deepseek_v4"), modeltest.SmallFolder(t, "deepseek_v4")
	for _, kind := range []engine.Kind{engine.VLLM, engine.SGLang, engine.LlamaCpp} {
		t.Run(string(kind), func(t *testing.T) {
			test(t, enginetest.Config{
				Kind: kind, Tokenizer: m.Tokenizer, Stops: m.Dialect.StopTokens, Script: enginetest.Say("Hm.</think>Hello."),
			}, folder)
		})
	}
}

func (g *Gasket) wantHello(t *testing.T) {
	t.Helper()
	if got := g.Chat(Body("Hi")); got.Content != "Hello." || got.Reasoning != "Hm." {
		t.Errorf("got %+v", got)
	}
}

// awaitLogLine waits for a line with the first phrase, which must also have the others.
func (g *Gasket) awaitLogLine(t *testing.T, phrases ...string) {
	t.Helper()
	var found string
	testenv.Eventually(t, "a line with "+phrases[0], func() bool {
		exited := g.hasExited()
		for found = range strings.Lines(g.Log()) {
			if strings.Contains(found, phrases[0]) {
				return true
			}
		}
		found = ""
		return exited
	})
	for _, phrase := range phrases {
		if !strings.Contains(found, phrase) {
			t.Errorf("no %q in the log's line %q", phrase, found)
		}
	}
}

// wantFailure waits for gasket to give up with those words.
func (g *Gasket) wantFailure(t *testing.T, phrases ...string) {
	t.Helper()
	if code := g.Wait(); code != 1 {
		t.Errorf("exit code %d", code)
	}
	g.awaitLogLine(t, append([]string{"gasket: "}, phrases...)...)
}

// wantOutage checks that requests are refused with a status, not a stream, and in words that name the engine.
func (g *Gasket) wantOutage(t *testing.T, url string) {
	t.Helper()
	// One request that met two deaths in a row would be taken for their cause.
	question := "Hi " + rand.Text()
	for _, body := range []string{Body(question), Body(question, Streamed)} {
		got := g.Chat(body)
		if got.Status != http.StatusBadGateway && got.Status != http.StatusServiceUnavailable || !strings.Contains(got.Error, url) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestStartsBeforeTheEngineAndOutlivesIt(t *testing.T) {
	onEveryKind(t, func(t *testing.T, config enginetest.Config, folder string) {
		t.Parallel()
		config.Name, config.Root, config.ContextLength = "mine", "deepseek-ai/DeepSeek-V4-Flash", 4096
		server := enginetest.New(t, config)
		server.SetHealthy(false)
		g := Launch(t, "--model", folder, "--engine", server.URL+"/v1")
		g.awaitLogLine(t, "waiting for engine", server.URL)
		if status, body := g.Get("/health"); status != http.StatusServiceUnavailable {
			t.Errorf("/health is %d while the engine loads: %s", status, body)
		}
		g.wantOutage(t, server.URL)

		server.SetHealthy(true)
		g.WaitForHealth(http.StatusOK)
		g.wantHello(t)
		g.awaitLogLine(t, `msg="engine is ready"`, "kind="+string(config.Kind), "model=mine", "root="+config.Root)
		if _, models := g.Get("/v1/models"); !strings.Contains(models, `"id":"mine"`) || strings.Contains(g.Log(), "WRONG MODEL") {
			t.Errorf("the model is doubted, or /v1/models lacks the engine's name: %s", models)
		}

		server.Kill()
		g.wantOutage(t, server.URL)
		g.WaitForHealth(http.StatusServiceUnavailable)
		g.wantOutage(t, server.URL)

		if err := server.Restart(); err != nil {
			t.Fatal(err)
		}
		g.WaitForHealth(http.StatusOK)
		g.wantHello(t)
	})
}

func TestAnotherTokenizerIsAnError(t *testing.T) {
	onEveryKind(t, func(t *testing.T, config enginetest.Config, folder string) {
		config.Tokenizer = enginetest.ByteTokenizer(config.Stops...)
		server := enginetest.New(t, config)
		Launch(t, "--model", folder, "--engine", server.URL).wantFailure(t, server.URL, "its tokenizer is not the one that gasket loaded", "--model")
	})
}

func TestAnEngineThatComesBackIsCheckedAgain(t *testing.T) {
	onEveryKind(t, func(t *testing.T, config enginetest.Config, folder string) {
		t.Parallel()
		server := enginetest.New(t, config)
		g := Serve(t, "--model", folder, "--engine", server.URL)
		replace := func() {
			server.Kill()
			g.wantOutage(t, server.URL)
			g.WaitForHealth(http.StatusServiceUnavailable)
			config.Listen = strings.TrimPrefix(server.URL, "http://")
			server = enginetest.New(t, config)
		}
		long := strings.Repeat("one two ", 300)
		if got := g.Chat(Body(long)); got.Content != "Hello." {
			t.Errorf("got %+v", got)
		}

		config.ContextLength = 1024
		replace()
		g.WaitForHealth(http.StatusOK)
		if got := g.Chat(Body(long, Streamed)); got.Status != http.StatusBadRequest || got.Code != "context_length_exceeded" {
			t.Errorf("a prompt beyond the engine's context: %+v", got)
		}
		got := g.Chat(Body("Hi", `"max_tokens":100000`))
		if legs := server.Requests(); got.Content != "Hello." || len(legs) != 1 || len(legs[0].Prompt)+legs[0].MaxTokens > config.ContextLength {
			t.Errorf("a limit beyond the engine's context: %+v, from %+v", got, legs)
		}

		config.Tokenizer = enginetest.ByteTokenizer(config.Stops...)
		replace()
		g.awaitLogLine(t, "engine cannot be used", "level=ERROR", "its tokenizer is not the one that gasket loaded")
		if got := g.Chat(Body("Hi")); got.Status != http.StatusServiceUnavailable || !strings.Contains(got.Error, "tokenizer") {
			t.Errorf("got %+v", got)
		}
	})
}

func TestWarnsOfANameAndRootOfDifferentFamilies(t *testing.T) {
	onEveryKind(t, func(t *testing.T, config enginetest.Config, folder string) {
		config.Name, config.Root = "openai/gpt-oss-120b", "Qwen/Qwen3-0.6B"
		g := Serve(t, "--model", folder, "--engine", enginetest.New(t, config).URL)
		g.awaitLogLine(t, "WRONG MODEL", "level=WARN", config.Name, config.Root)
	})
}

// cacheAs puts a model folder into a new Hub cache, which gasket then uses.
func cacheAs(t *testing.T, folder, id string) {
	cache := t.TempDir()
	snapshot := filepath.Join(cache, "models--"+strings.ReplaceAll(id, "/", "--"), "snapshots", strings.Repeat("a", 40))
	if err := os.CopyFS(snapshot, os.DirFS(folder)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HF_HUB_CACHE", cache)
}

func TestFindsTheModelFromTheEngine(t *testing.T) {
	onEveryKind(t, func(t *testing.T, config enginetest.Config, folder string) {
		inContainer := filepath.Join(t.TempDir(), "model")
		t.Run("the root comes first", func(t *testing.T) {
			cacheAs(t, modeltest.SmallFolder(t, "harmony"), "org/served")
			config.Name, config.Root = "org/served", folder
			Serve(t, "--engine", enginetest.New(t, config).URL).wantHello(t)
		})
		t.Run("then the served name", func(t *testing.T) {
			cacheAs(t, folder, "org/served")
			config.Name, config.Root = "org/served", inContainer
			Serve(t, "--engine", enginetest.New(t, config).URL).wantHello(t)
		})
		t.Run("then the flag to add", func(t *testing.T) {
			cacheAs(t, folder, "org/served")
			config.Name, config.Root = "mine", inContainer
			Launch(t, "--engine", enginetest.New(t, config).URL).wantFailure(t, "add --model", inContainer, `"mine"`)
		})
	})
}

func TestAFailureInMidStreamIsAnErrorEvent(t *testing.T) {
	onEveryKind(t, func(t *testing.T, config enginetest.Config, folder string) {
		for name, fault := range map[string]enginetest.Fault{"error event": enginetest.Fail, "broken connection": enginetest.Break, "death": enginetest.Die} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				// The engine holds its fault back until the client has some of the reply.
				step := make(chan struct{}, 1)
				step <- struct{}{}
				config := config
				config.Script = func(enginetest.Request) enginetest.Output {
					return enginetest.Output{Repeat: "one two three ", PerChunk: 4, Step: step, Fault: fault, FaultAfter: 8}
				}
				server := enginetest.New(t, config)
				g := Serve(t, "--model", folder, "--engine", server.URL)
				got, err := Chat(t.Context(), g.URL, Body("Hi", Streamed), func(reply *Reply) {
					if reply.Chunks == 1 {
						close(step)
					}
				})
				if err != nil || got.Status != http.StatusOK || got.Reasoning == "" || got.Finish != "" || !strings.Contains(got.Error, server.URL) {
					t.Errorf("got %+v, %v", got, err)
				}
			})
		}
	})
}

func TestKeepAlivesFillALongPrefill(t *testing.T) {
	onEveryKind(t, func(t *testing.T, config enginetest.Config, folder string) {
		prefilled := make(chan struct{})
		config.Script = func(enginetest.Request) enginetest.Output {
			return enginetest.Output{Text: "Hm.</think>Hello.", Step: prefilled}
		}
		g := Serve(t, "--model", folder, "--engine", enginetest.New(t, config).URL, "--keep-alive", "10ms")
		response, err := client.Post(g.URL+"/v1/chat/completions", "application/json", strings.NewReader(Body("Hi", Streamed)))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		const wanted = 3
		var comments int
		var last string
		for lines := bufio.NewScanner(response.Body); lines.Scan(); {
			if strings.HasPrefix(lines.Text(), ":") {
				if comments++; comments == wanted {
					close(prefilled)
				}
			} else if lines.Text() != "" {
				last = lines.Text()
			}
		}
		if comments < wanted || last != "data: [DONE]" {
			t.Errorf("%d keep-alives, and the stream ends with %q", comments, last)
		}
	})
}
