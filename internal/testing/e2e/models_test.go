package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gasket/internal/gateway/engine"
	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/modeltest"
	"gasket/internal/testing/testenv"
)

// modelNamed is an engine that answers with its own name, and the adapter that it was asked for.
func modelNamed(t *testing.T, name, dialect string, kind engine.Kind, adapters ...string) enginetest.Config {
	m := modeltest.Small(t, dialect)
	return enginetest.Config{
		Kind: kind, Name: name, Root: modeltest.SmallFolder(t, dialect), Adapters: adapters,
		Tokenizer: m.Tokenizer, Stops: []string{m.Tokenizer.Decode(m.StopIDs[:1])},
		Script: func(r enginetest.Request) enginetest.Output {
			text := strings.TrimSuffix(name+"+"+r.Adapter, "+")
			if strings.HasSuffix(r.Text, "<think>") {
				text = "Hm.</think>" + text
			}
			return enginetest.Output{Text: text}
		},
	}
}

func serveEngines(t *testing.T, urls []string, flags ...string) *Gasket {
	for _, url := range urls {
		flags = append(flags, "--engine", url)
	}
	g := Serve(t, flags...)
	testenv.Eventually(t, "the replicas", func() bool { return g.Metric("gasket_replicas_up") == float64(len(urls)) })
	return g
}

func naming(model string) string { return fmt.Sprintf(`"model":%q`, model) }

// wantAnswers takes pairs such as name=answer or name=404.
func (g *Gasket) wantAnswers(t *testing.T, pairs string) {
	t.Helper()
	for pair := range strings.FieldsSeq(pairs) {
		name, want, _ := strings.Cut(pair, "=")
		if got := g.Chat(Body("Who?", naming(name))); cmp.Or(got.Content, fmt.Sprint(got.Status)) != want {
			t.Errorf("%q gets %q, status %d and the error %q; want %s", name, got.Content, got.Status, got.Error, want)
		}
	}
}

func postTo(t *testing.T, url, contentType, body string) (int, string) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	request.Header.Set("Content-Type", contentType)
	return send(t, request)
}

func (g *Gasket) listed(t *testing.T) (names []string) {
	t.Helper()
	_, text := g.Get("/v1/models")
	list := apitest.Parse(t, []byte(text))
	for i := 0; list.Text(fmt.Sprintf("data.%d.id", i)) != ""; i++ {
		names = append(names, list.Text(fmt.Sprintf("data.%d.id", i)))
	}
	return names
}

func TestEachModelHasItsOwnDialectAndSettings(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "gasket.yaml")
	if err := os.WriteFile(file, []byte("models:\n  b:\n    aliases: [small]\n    override-generation-config: {temperature: 0.25}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	a, b := enginetest.New(t, modelNamed(t, "a", "hermes", engine.VLLM)), enginetest.New(t, modelNamed(t, "b", "deepseek_v4", engine.SGLang))
	g := serveEngines(t, []string{a.URL, b.URL}, "--config", file)
	g.wantAnswers(t, "a=a b=b small=b gpt-5=404 =404")
	apitest.Contains(t, a.Requests()[0].Text, "<|im_start|>")
	apitest.Contains(t, b.Requests()[0].Text, "<｜User｜>")
	apitest.Equal(t, []bool{*a.Requests()[0].Sampling.Temperature == 0.25, *b.Requests()[0].Sampling.Temperature == 0.25}, []bool{false, true})
	apitest.Contains(t, g.Chat(Body("Who?", naming("typo"))).Error, `"typo"`, `"a", "b", "small"`)
	apitest.Equal(t, g.listed(t), []string{"a", "b", "small"})
	_, described := g.Get("/v1/models/b")
	apitest.Contains(t, described, `"dialect":"deepseek_v4"`)
	status, _ := g.Get("/v1/models/typo")
	apitest.Equal(t, status, http.StatusNotFound)

	_, counted := postTo(t, g.URL+"/tokenize", "application/json", Body("Who?", naming("small")))
	prompt := b.Requests()[0].Prompt
	apitest.Parse(t, []byte(counted)).Expect(t, "count", fmt.Sprint(len(prompt)), "tokens", apitest.Marshal(prompt), "max_model_len", "131072")

	b.Kill()
	testenv.Eventually(t, "the engine to be down", func() bool { return g.Metric("gasket_replicas_up") == 1 })
	g.wantAnswers(t, "a=a b=503 small=503 typo=404")
	g.WaitForHealth(http.StatusOK)
}

func TestAnAdapterIsServedOnlyWhereItIs(t *testing.T) {
	t.Parallel()
	for _, kind := range engineKinds {
		config := modelNamed(t, "base", "hermes", kind, "chess", "sql")
		both := enginetest.New(t, config)
		config.Adapters = []string{"sql"}
		one := enginetest.New(t, config)
		g := serveEngines(t, []string{both.URL, one.URL})
		for i := range 12 {
			for name, want := range map[string]string{"chess": "base+chess", "sql": "base+sql", "base": "base"} {
				apitest.Equal(t, g.Chat(Body(fmt.Sprint(i), naming(name))).Content, want)
			}
		}
		apitest.Equal(t, g.Metric("gasket_failovers_total"), 0)
		g.wantAnswers(t, "claude-opus-4=base typo=404")
		_, described := g.Get("/v1/models/sql")
		apitest.Contains(t, described, `"id":"sql"`, `"parent":"base"`)
		if kind != engine.LlamaCpp {
			one.SetAdapters("late")
			g.wantAnswers(t, "late=base+late sql=base+sql")
			apitest.Equal(t, g.listed(t), []string{"base", "chess", "sql", "late"})
		}
		both.Kill()
		testenv.Eventually(t, "the engine to be down", func() bool { return g.Metric("gasket_replicas_up") == 1 })
		g.wantAnswers(t, "chess=503 base=base")
	}
}

func TestTheBaseModelNeverAnswersForALaterAdapter(t *testing.T) {
	t.Parallel()
	server := enginetest.New(t, modelNamed(t, "base", "hermes", engine.VLLM))
	g := serveEngines(t, []string{server.URL})
	g.wantAnswers(t, "anything=base")
	server.SetAdapters("sql")
	g.wantAnswers(t, "sql=base+sql anything=404")
	server.SetAdapters()
	if got := g.Chat(Body("Who?", naming("sql"))); got.Status != http.StatusNotFound {
		t.Errorf("just after the adapter has gone: %+v", got)
	}
	g.wantAnswers(t, "sql=404 anything=base")
}

func TestAnAdapterThatSGLangHasEvictedIsStillOffered(t *testing.T) {
	t.Parallel()
	config := modelNamed(t, "base", "hermes", engine.SGLang, "sql")
	config.Replies = map[string]string{"/server_info": `{"max_host_loras":1}`}
	server := enginetest.New(t, config)
	g := serveEngines(t, []string{server.URL})
	server.SetAdapters("chess")
	apitest.Equal(t, g.listed(t), []string{"base", "chess", "sql"})
}

func TestAnEngineThatComesBackWithAnotherModelGetsNoLegOfTheOldOne(t *testing.T) {
	t.Parallel()
	// The second has the old name and tokenizer, but other weights.
	for _, name := range []string{"b", "a"} {
		config := modelNamed(t, "a", "hermes", engine.LlamaCpp)
		step := make(chan struct{})
		config.Script = func(enginetest.Request) enginetest.Output {
			return enginetest.Output{Text: atSix, Step: step, Fault: enginetest.Die, FaultAfter: 2}
		}
		engines := []*enginetest.Server{enginetest.New(t, config), enginetest.New(t, config)}
		g := serveEngines(t, []string{engines[0].URL, engines[1].URL})
		done := make(chan Reply)
		go func() {
			reply, _ := Chat(t.Context(), g.URL, Body("Who?", naming("a")), nil)
			done <- reply
		}()
		testenv.Eventually(t, "the leg", func() bool { return engines[0].Running()+engines[1].Running() == 1 })
		idle := engines[engines[0].Running()]
		next := modelNamed(t, name, "hermes", engine.LlamaCpp)
		next.Listen = strings.TrimPrefix(idle.URL, "http://")
		idle.Kill()
		changed := enginetest.New(t, next)
		testenv.Eventually(t, "the new model", func() bool {
			return strings.Count(g.Log(), "engine is ready") == 3 && g.Metric("gasket_replicas_up") == 2
		})
		close(step)
		if reply := <-done; reply.Status != http.StatusBadGateway || len(changed.Requests()) > 0 {
			t.Errorf("%s got %d legs, and the reply is %+v", name, len(changed.Requests()), reply)
		}
		g.wantAnswers(t, name+"="+name)
	}
}

func TestChatModeSelectsAnAdapterAsEachEngineWants(t *testing.T) {
	t.Parallel()
	for kind, want := range map[engine.Kind][]string{
		engine.VLLM:     {"model", `"sql"`},
		engine.SGLang:   {"model", `"base"`, "lora_path", `"sql"`},
		engine.LlamaCpp: {"model", `"base"`, "lora", `[{"id":0,"scale":0},{"id":1,"scale":1}]`},
	} {
		raw := enginetest.New(t, modelNamed(t, "base", "hermes", kind, "chess", "sql"))
		u := newChatUpstream(t, "/v1/chat/completions", proxyTo(t, raw.URL))
		u.play(saysHello)
		g := Serve(t, "--engine", u.URL, "--mode", "chat", "--allow-field", "lora_path")
		apitest.Equal(t, g.Chat(Body("Hi", naming("sql"), `"lora_path":null`)).Content, "Hello.")
		u.lastBody().Expect(t, want...)
		apitest.Lacks(t, string(u.lastBody()), "null")
		apitest.Contains(t, g.Chat(Body("Hi", naming("sql"), `"lora_path":"chess"`)).Error, "lora_path", "adapter itself")
	}
}

// pooling is a vLLM whose model writes no replies. It answers with the name that it got, and any file.
func pooling(t *testing.T, name string, routes ...string) string {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"data":[{"id":%q,"root":"/nowhere","owned_by":"vllm","max_model_len":512}]}`, name)
	})
	for _, route := range routes {
		mux.HandleFunc("POST "+route, func(w http.ResponseWriter, r *http.Request) {
			var body io.Reader = r.Body
			if file, _, err := r.FormFile("file"); err == nil {
				body = io.MultiReader(strings.NewReader(fmt.Sprint(r.Form["model"], r.Form["language"])), file)
			}
			data, _ := io.ReadAll(body)
			fmt.Fprintf(w, "%s got %s", name, data)
		})
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAForwardedRequestCountsAsLoad(t *testing.T) {
	t.Parallel()
	inner, step := proxyTo(t, pooling(t, "embedder", "/pooling", "/v1/embeddings")), make(chan struct{})
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/rerank" {
			w.(http.Flusher).Flush()
			<-step
			return
		}
		inner.ServeHTTP(w, r)
	}))
	t.Cleanup(slow.Close)
	g := serveEngines(t, []string{slow.URL})
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, g.URL+"/v1/rerank", strings.NewReader("{}"))
	response, err := http.DefaultClient.Do(request)
	during := g.Metric("gasket_replica_open_legs")
	if close(step); err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	apitest.Equal(t, during, 1)
	testenv.Eventually(t, "its end", func() bool { return g.Metric("gasket_replica_open_legs") == 0 })
}

func TestForwardedRoutesGoToTheEngineThatHasTheModel(t *testing.T) {
	t.Parallel()
	writer := enginetest.New(t, modelNamed(t, "writer", "hermes", engine.LlamaCpp, "sql"))
	embedder, listener := pooling(t, "embedder", "/pooling", "/v1/embeddings", "/v1/rerank"), pooling(t, "listener", "/v1/audio/transcriptions")
	g := serveEngines(t, []string{writer.URL, embedder, listener}, "--default-model", "listener")
	for _, c := range [][3]string{
		{"/v1/embeddings", `{ "model": "embedder" }`, `200 embedder got { "model": "embedder" }`},
		{"/rerank", `{"model":"embedder"}`, `200 embedder got`},
		{"/v1/embeddings", `{"model":"sql"}`, `cannot apply an adapter`},
		{"/tokenize", `{"model":"sql","content":"<|im_end|>"}`, `200 {"tokens":[`},
		{"/infill", `{"model":"writer","id_slot":1}`, `--allow-field id_slot`},
		{"/v1/chat/completions", Body("Hi", naming("embedder")), "writes no replies"},
	} {
		status, reply := postTo(t, g.URL+c[0], "application/json", c[1])
		apitest.Contains(t, fmt.Sprint(status, " ", reply), c[2])
	}
	testenv.Eventually(t, "their ends", func() bool { return g.Metric("gasket_replica_open_legs") == 0 })
	const sound = "RIFF\x00\xff\r\n--"
	for _, name := range []string{"listener", "whisper-1"} {
		var body bytes.Buffer
		form := multipart.NewWriter(&body)
		file, _ := form.CreateFormFile("file", "a.wav")
		fmt.Fprint(file, sound)
		_, _, _ = form.WriteField("model", name), form.WriteField("language", "fr"), form.Close() // a buffer takes every write
		_, reply := postTo(t, g.URL+"/v1/audio/transcriptions", form.FormDataContentType(), body.String())
		apitest.Equal(t, reply, "listener got [listener] [fr]"+sound)
		status, _ := postTo(t, g.URL+"/v1/audio/transcriptions", form.FormDataContentType(), body.String()[:body.Len()-20])
		apitest.Equal(t, status, http.StatusBadRequest)
	}
}

func TestALoneModelDoesNotAnswerForAnEngineThatIsStillStarting(t *testing.T) {
	t.Parallel()
	a := enginetest.New(t, modelNamed(t, "a", "hermes", engine.VLLM))
	loading := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(loading.Close)
	s := newSite(t)
	s.write("engine: " + a.URL)
	g := Serve(t, "--config", s.file)
	g.wantAnswers(t, "usual=a")
	s.write(fmt.Sprintf("engine: [%s, %s]", a.URL, loading.URL))
	g.reload(t, "reloaded")
	g.wantAnswers(t, "a=a usual=a gpt-5=a b=503")
	apitest.Contains(t, g.Chat(Body("Who?", naming("b"))).Error, `"b"`, `"a"`, "--default-model")
}

func TestARoutersModelsTakeTurnsAndResume(t *testing.T) {
	t.Parallel()
	config, step := modelNamed(t, "a", "hermes", engine.LlamaCpp), make(chan struct{})
	config.Script = failingOnce(func(r enginetest.Request) enginetest.Output {
		output := enginetest.PreferAfter("assistant\n", atSix)(r)
		output.Step = step
		return output
	}, 1, enginetest.Fail, 2)
	child := enginetest.New(t, config)
	inner := proxyTo(t, child.URL)
	router := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const model = `{"id":%q,"owned_by":"llamacpp","status":{"value":"loaded"}}`
		switch r.URL.RequestURI() {
		case "/v1/models", "/v1/models?model=a", "/v1/models?model=b":
			fmt.Fprintf(w, `{"data":[`+model+","+model+"]}", "a", "b")
		case "/props":
			fmt.Fprint(w, `{"max_instances":1,"models_autoload":true}`)
		default:
			inner.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(router.Close)
	g := serveEngines(t, []string{router.URL})
	replies := make(chan Reply, 3)
	for i, name := range []string{"a", "b", "a"} {
		go func() {
			reply, _ := Chat(t.Context(), g.URL, Body("When?", naming(name)), nil)
			replies <- reply
		}()
		testenv.Eventually(t, "the request", func() bool { return g.Metric("gasket_open_requests") == float64(i+1) && child.Running() > 0 })
	}
	testenv.Eventually(t, "a waiting request's model", func() bool { return g.Metric("gasket_open_requests", `model="b"`) == 1 })
	apitest.Equal(t, g.Metric("gasket_replica_open_legs"), 1)
	close(step)
	for range 3 {
		apitest.Equal(t, (<-replies).Content, atSix)
	}
	testenv.Eventually(t, "the failover's count", func() bool { return g.Metric("gasket_failovers_total", `model="a"`) == 1 })
}
