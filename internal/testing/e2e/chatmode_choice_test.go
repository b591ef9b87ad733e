package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/engine"
	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/modeltest"
	"gasket/internal/testing/testenv"
)

func send(t *testing.T, request *http.Request) (status int, body string) {
	t.Helper()
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(data)
}

func wantLogged(t *testing.T, g *Gasket, words string) {
	t.Helper()
	testenv.Eventually(t, words+" in the log", func() bool { return strings.Contains(g.Log(), words) })
}

func TestChatModeFindsAnyServersRoute(t *testing.T) {
	router := http.NewServeMux()
	router.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data":[{"id":"a","owned_by":"vllm"}]}`)
	})
	for name, c := range map[string]struct {
		base string
		rest http.Handler
		// flags follow --engine, and want is the model that the upstream is asked for when the client names "mine".
		flags, want string
	}{
		"Ollama, unasked":      {"/v1", listsModels("/v1/models", "a", "b"), "", "mine"},
		"a named model":        {"/v1", listsModels("/v1/models", "a", "b"), "--mode chat --model b", "b"},
		"another version":      {"/api/paas/v4", listsModels("/api/paas/v4/models", "a"), "--mode chat", "a"},
		"no list":              {"/v1", http.NotFoundHandler(), "--mode chat --model b", "b"},
		"no list nor /v1":      {"/v1beta/openai", http.NotFoundHandler(), "--mode chat --model b", "b"},
		"a router before vLLM": {"/v1", router, "--mode chat", "a"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newChatUpstream(t, c.base+"/chat/completions", c.rest)
			g := Serve(t, append([]string{"--engine", u.URL + c.base}, strings.Fields(c.flags)...)...)
			u.play(saysHello)
			got := g.Chat(Body("Hi", `"model":"mine"`, `"n":2`, `"seed":1`))
			apitest.Equal(t, []string{got.Choices[0].Content, got.Choices[1].Content, got.Header.Get("X-Gasket-Mode")}, []string{"Hello.", "Hello.", "chat"})
			apitest.Equal(t, u.lastBody().Text("model"), c.want)
			if sent := u.requests(); sent[0].body.At("seed") == sent[1].body.At("seed") {
				t.Error("both choices have one seed")
			}
			wantLogged(t, g, "serving in chat mode")
		})
	}
}

func TestChatModeSaysWhatItLacks(t *testing.T) {
	unlisted := newChatUpstream(t, "/v1/chat/completions", http.NotFoundHandler()).URL
	keyed := enginetest.New(t, enginetest.Config{
		Kind: engine.ChatOnly, Key: "right", Tokenizer: enginetest.ByteTokenizer("<end>"), Stops: []string{"<end>"}, Script: enginetest.Say(""),
	}).URL
	for flags, want := range map[string]string{
		unlisted + " --mode chat":                "name one with --model",
		keyed + " --mode chat --engine-key bad":  "refused the key",
		keyed + " --mode raw --engine-key right": "use --mode chat",
		keyed + " --model qwen3:8b":              "add --mode chat",
	} {
		g := Launch(t, strings.Fields("--engine "+flags)...)
		if code := g.Wait(); code != 1 || !strings.Contains(g.Log(), want) {
			t.Errorf("%s: exit code %d, and no %q in\n%s", flags, code, want, g.Log())
		}
	}
}

// serveEngineWithChat puts gasket before a scripted engine that also has the routes under the given path.
// files replace those of a small hermes model.
func serveEngineWithChat(t *testing.T, config enginetest.Config, path string, files map[string]string, flags ...string) (*Gasket, *chatUpstream, *enginetest.Server) {
	folder := modeltest.SmallFolder(t, "hermes")
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	config.Tokenizer, config.Stops, config.Script = modeltest.Small(t, "hermes").Tokenizer, []string{"<|im_end|>"}, enginetest.Say("Raw.")
	raw := enginetest.New(t, config)
	u := newChatUpstream(t, path, proxyTo(t, raw.URL))
	u.play(saysHello)
	return Serve(t, append([]string{"--engine", u.URL, "--model", folder}, flags...)...), u, raw
}

func imageBody(members ...string) string {
	var file bytes.Buffer
	_ = png.Encode(&file, image.NewGray(image.Rect(0, 0, 1, 1))) // a buffer takes every write
	return `{` + strings.Join(append(members, `"messages":[{"role":"user","content":[{"type":"text","text":"Look"},`+
		`{"type":"image_url","image_url":{"url":"data:image/png;base64,`+base64.StdEncoding.EncodeToString(file.Bytes())+`"}}]}]`), ",") + `}`
}

const imageNote = "Look\n[image left out: this model cannot read it]"

func TestAnUnknownFamilyIsServedInChatMode(t *testing.T) {
	files := map[string]string{"chat_template.jinja": "{% for m in messages %}[INST]{{ m.content }}{% endfor %}{{ '[TOOL_LIST]' if tools }}"}
	g, u, raw := serveEngineWithChat(t, enginetest.Config{Kind: engine.LlamaCpp}, "/v1/chat/completions", files)
	got := g.Chat(imageBody())
	apitest.Equal(t, []string{got.Content, got.Header.Get("X-Gasket-Mode")}, []string{"Hello.", "chat"})
	apitest.Equal(t, []string{u.lastBody().Text("messages.0.content"), got.Notes}, []string{imageNote, `{"left_out":["image"]}`})
	apitest.Equal(t, len(raw.Requests()), 0)
	wantLogged(t, g, "no known dialect")
}

func TestMediaWithNoPlaceInThePromptGoToTheChatRoute(t *testing.T) {
	vision := map[string]string{"config.json": `{"architectures":["Qwen3VLForConditionalGeneration"],"vision_config":{"depth":1}}`}
	for name, c := range map[string]struct {
		engine enginetest.Config
		files  map[string]string
		flags  []string
		want   backend.Mode
	}{
		"by its config":       {enginetest.Config{}, vision, nil, backend.ModeChat},
		"by SGLang":           {enginetest.Config{Kind: engine.SGLang, TakesMedia: true}, nil, nil, backend.ModeChat},
		"text only":           {enginetest.Config{}, nil, nil, backend.ModeRaw},
		"no projector":        {enginetest.Config{Kind: engine.LlamaCpp}, vision, nil, backend.ModeRaw},
		"raw by the operator": {enginetest.Config{}, vision, []string{"--mode", "raw"}, backend.ModeRaw},
	} {
		t.Run(name, func(t *testing.T) {
			g, u, raw := serveEngineWithChat(t, c.engine, "/v1/chat/completions", c.files, c.flags...)
			u.play(streams(saying(`<tool_call>{"name": "run", "arguments": {"cmd": "ls"}}</tool_call>`), ending("stop")))
			got := g.Chat(imageBody(runTool))
			apitest.Equal(t, got.Header.Get("X-Gasket-Mode"), string(c.want))
			if c.want == backend.ModeChat {
				apitest.Equal(t, summary(got), `||run{"cmd":"ls"}|tool_calls`)
				u.lastBody().Expect(t, "messages.0.content.0.text", `"Look"`, "messages.0.content.1.type", `"image_url"`)
				wantLogged(t, g, "mode_reason=media")
			} else if prompt := raw.Requests()[0].Text; got.Content != "Raw." || !strings.Contains(prompt, imageNote) {
				t.Errorf("got %q for %q", got.Content, prompt)
			}
			for _, body := range []string{Body("Hi"), `{"messages":[{"role":"user","content":[{"type":"file","file":{"file_data":"AAAA"}}]}]}`} {
				apitest.Equal(t, g.Chat(body).Content, "Raw.")
			}
		})
	}
}

func TestOnlyTheRoutesOfInferenceAreForwarded(t *testing.T) {
	const body, answer = `{ "input": "a",  "unknown": 1e2 }`, `{ "odd":  "reply" }`
	u := newChatUpstream(t, "/", listsModels("/v1/models", "only"))
	g := Serve(t, "--engine", u.URL, "--engine-key", "engine-secret")
	post := func(path string) (int, string) {
		u.play(func(w http.ResponseWriter, _ *http.Request, _ apitest.JSON) {
			w.WriteHeader(http.StatusTeapot)
			fmt.Fprint(w, answer)
		})
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, g.URL+path, strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer client-secret")
		return send(t, request)
	}
	for _, path := range []string{
		"/v1/completions", "/v1/embeddings", "/v1/rerank", "/v1/score", "/tokenize", "/detokenize", "/infill",
		"/v1/audio/transcriptions", "/v1/audio/translations", "/v1/audio/speech",
	} {
		status, reply := post(path)
		sent := u.requests()[0]
		apitest.Equal(t, fmt.Sprint(status, reply, sent.path, string(sent.body), sent.header["Authorization"]),
			fmt.Sprint(http.StatusTeapot, answer, path, body, []string{"Bearer engine-secret"}))
	}
	for _, path := range []string{
		"/sleep", "/reset_prefix_cache", "/v1/load_lora_adapter", "/update_weights_from_disk", "/slots/0", "/api/pull", "/v1/completions/../../sleep",
		"/lora-adapters", "/load_lora_adapter", "/props", "/v1/audio/voices", "/v1/audio/../../sleep",
	} {
		if status, _ := post(path); status != http.StatusNotFound || len(u.requests()) > 0 {
			t.Errorf("%s: status %d, and %d requests went on", path, status, len(u.requests()))
		}
	}
	if status, _ := post("/models/load"); status != http.StatusMethodNotAllowed || len(u.requests()) > 0 {
		t.Errorf("/models/load: status %d, and %d requests went on", status, len(u.requests()))
	}
}

func TestChatModeOnTheRealLlamaServer(t *testing.T) {
	g := Serve(t, "--mode", "chat", "--dialect", "hermes", "--llama-server", testenv.LlamaServer(t), "--model", testenv.Path(t, "gguf/smollm2-135m.gguf"),
		"--", "-t", "1", "-np", "1", "-c", "256", "--no-warmup")
	const question, greedy = "What is the capital of France?", `"temperature":0`
	whole, streamed := g.Chat(Body(question, greedy, `"max_tokens":7`)), g.Chat(Body(question, greedy, `"max_tokens":7`, Streamed))
	if !strings.Contains(whole.Content, "Paris") || whole.Finish != chat.FinishLength || whole.Header.Get("X-Gasket-Mode") != "chat" || whole.Usage.Prompt == 0 {
		t.Fatalf("got %+v", whole)
	}
	apitest.Equal(t, summary(streamed), summary(whole))

	// gasket ends this one itself, and still has the prompt's length.
	stopped := g.Chat(Body(question, greedy, `"stop":" of"`))
	apitest.Equal(t, summary(stopped), "|The capital||stop")
	apitest.Equal(t, stopped.Usage.Prompt, whole.Usage.Prompt)
	postToAPI(t, g.URL+"/v1/messages/count_tokens", Body(question)).Expect(t, "input_tokens", fmt.Sprint(whole.Usage.Prompt))

	// grammar and json_schema are llama.cpp's own fields. A constrained answer keeps a stray marker, and may be a declared tool's call.
	forced := `"grammar":` + apitest.Marshal(`root ::= "<think>Hm.</think>Yes.</think>"`)
	apitest.Equal(t, summary(g.Chat(Body(question, greedy, forced, `"max_tokens":32000`))), "Hm.|Yes.</think>||stop")
	forced = `"json_schema":{"const":{"name":"run","arguments":{"cmd":"ls"}}}`
	apitest.Equal(t, summary(g.Chat(Body(question, greedy, forced, runTool))), `||run{"cmd":"ls"}|tool_calls`)

	postToAPI(t, g.URL+"/v1/responses", `{"input":"`+question+`","max_output_tokens":7,`+greedy+`}`).
		Expect(t, "output.0.content.0.text", apitest.Marshal(whole.Content))
	postToAPI(t, g.URL+"/v1/messages", Body(question, greedy, `"max_tokens":7`)).Expect(t, "content.0.text", apitest.Marshal(whole.Content))
	apitest.Equal(t, g.Chat(imageBody(`"max_tokens":1`)).Status, http.StatusOK)
	if got := g.Chat(Body(strings.Repeat("word ", 300), Streamed)); got.Code != "context_length_exceeded" || !strings.Contains(got.Error, "is 256 tokens") {
		t.Errorf("got %d %q", got.Status, got.Error)
	}
}
