package connect_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/wire"
	"gasket/internal/testing/connecttest"
)

// transcript is one recorded exchange; testdata/wire/README.md has the format.
type transcript struct {
	route, request, reply string
	status                int
}

func load(t *testing.T, name string) (tr transcript) {
	data, err := os.ReadFile(filepath.Join("testdata/wire", name+".txt"))
	if err != nil {
		t.Fatal(err)
	}
	head, rest, _ := strings.Cut(string(data), "\nHTTP ")
	if strings.HasPrefix(head, "#") {
		_, head, _ = strings.Cut(head, "\n")
	}
	tr.route, tr.request, _ = strings.Cut(head, "\n")
	_, tr.reply, _ = strings.Cut(rest, "\n\n")
	if _, err := fmt.Sscan(rest, &tr.status); err != nil {
		t.Fatal(err)
	}
	return tr
}

var discovery = map[string][]string{
	"vllm":      {"vllm/models", "vllm/version", "vllm/tokenize"},
	"sglang":    {"sglang/models", "sglang/model-info", "sglang/tokenize"},
	"llama.cpp": {"llama.cpp/models", "llama.cpp/props", "llama.cpp/health", "llama.cpp/tokenize"},
}

// replay connects to a server that answers discovery as recorded, and has the one route of the leg, if any.
func replay(t *testing.T, kind string, leg *transcript) (engine.Engine, engine.Info) {
	mux := http.NewServeMux()
	for _, name := range discovery[kind] {
		tr := load(t, name)
		mux.HandleFunc(tr.route, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, tr.reply) })
	}
	if leg != nil {
		mux.HandleFunc(leg.route, func(w http.ResponseWriter, r *http.Request) {
			switch body, _ := io.ReadAll(r.Body); {
			case string(body) == `{"token_ids":[]}`:
				w.WriteHeader(http.StatusBadRequest)
			case wire.Member(body, "stream") == nil:
				fmt.Fprint(w, `{"choices":[{"token_ids":[1]}]}`)
			default:
				if got, want := promptOf(t, string(body)), promptOf(t, leg.request); !maps.EqualFunc(got, want, slices.Equal) {
					t.Errorf("sent the prompt %v, not %v", got, want)
				}
				w.WriteHeader(leg.status)
				fmt.Fprint(w, leg.reply)
			}
		})
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return connecttest.Connect(t, server.URL, "")
}

// promptOf gives a request's prompt under the name that it has there.
func promptOf(t *testing.T, request string) map[string][]int32 {
	prompts := map[string][]int32{}
	for _, name := range []string{"prompt", "token_ids", "input_ids"} {
		if raw := wire.Member([]byte(request), name); raw != nil {
			var ids []int32
			if err := json.Unmarshal(raw, &ids); err != nil {
				t.Error(err)
			}
			prompts[name] = ids
		}
	}
	return prompts
}

// flamingo is the part of SmolLM2's vocabulary that the transcripts split.
type flamingo struct{}

func (flamingo) Size() int { return 11_000 }

func (flamingo) IsControl(id int32) bool { return id < 17 }

func (flamingo) Bytes(id int32) []byte {
	return []byte(map[int32]string{10813: "\xf0\x9f", 116: "\xa6", 119: "\xa9"}[id])
}

func (flamingo) SpellPlain(text string) []int32 {
	return map[string][]int32{"🦩": {10813, 116, 119}}[text]
}

var causes = map[engine.Cause]string{
	engine.Failed: "failed", engine.Overflow: "overflow", engine.GrammarRefused: "refused",
	engine.Rejected: "rejected", engine.BadOutput: "bad output", engine.Denied: "denied",
}

// outcome runs a leg, and sums it up as the number of ids, the last three, and how it ended.
func outcome(t *testing.T, client engine.Engine, leg *engine.Leg) string {
	var ids []int32
	var ending string
	stream, err := client.Start(t.Context(), leg)
	if err == nil {
		defer stream.Close()
	}
	for err == nil && ending == "" {
		var chunk *engine.Chunk
		if chunk, err = stream.Next(); err != nil {
			break
		}
		ids = append(ids, chunk.IDs...)
		ending = map[engine.Finish]string{engine.Stopped: "stop", engine.OutOfTokens: "length"}[chunk.Finish]
		if ending != "" && chunk.CachedKnown {
			ending += fmt.Sprint(" cached ", chunk.Cached)
		}
	}
	if failure, ok := errors.AsType[*engine.Error](err); ok {
		ending = causes[failure.Cause]
		if strings.Contains(failure.Message, "::=") || strings.ContainsRune(failure.Message, '\ufffd') {
			t.Errorf("the error quotes the request or the output: %v", err)
		}
	}
	return fmt.Sprint(len(ids), ids[max(0, len(ids)-3):], " ", ending)
}

var outcomes = map[string]string{
	"llama.cpp/abort":                  "8 [1183 282 253] failed",
	"llama.cpp/bad-id":                 "0 [] rejected",
	"llama.cpp/engine-died":            "25 [288 653 1773] failed",
	"llama.cpp/eos":                    "2 [26843 2] stop cached 11",
	"llama.cpp/forced-dsml":            "32 [128825 32 1] stop",
	"llama.cpp/forced-harmony":         "25 [1243 16 200012] stop",
	"llama.cpp/grammar-bad":            "3 [19556 17 1073] length cached 11",
	"llama.cpp/json-schema-bad":        "0 [] rejected",
	"llama.cpp/json-schema":            "13 [198 109 2] stop cached 11",
	"llama.cpp/overflow":               "0 [] overflow",
	"llama.cpp/resume":                 "3 [216 106 23129] length cached 45",
	"llama.cpp/stop-token-ids-ignored": "2 [19556 17] stop",
	"llama.cpp/stream":                 "3 [19556 17 1073] length cached 0",
	"llama.cpp/utf8-cut":               "0 [] length cached 11",
	"llama.cpp/utf8-invalid":           "0 [] bad output",
	"llama.cpp/utf8-prompt-mid-char":   "0 [] bad output",
	"llama.cpp/utf8-split":             "6 [119 82 2] stop cached 11",
	"sglang/abort":                     "4 [19018 314 253] failed",
	"sglang/completions":               "2 [19556 17] length",
	"sglang/grammar-bad":               "0 [] refused",
	"sglang/grammar-eos":               "2 [26843 2] stop cached 11",
	"sglang/overflow":                  "0 [] overflow",
	"sglang/resume":                    "1 [253] length cached 43",
	"sglang/stop-token-ids":            "2 [19556 17] stop cached 11",
	"sglang/stream":                    "3 [19556 17 1073] length cached 0",
	"sglang/utf8-split":                "4 [116 119 2] stop cached 11",
	"vllm/abort-request":               "10 [1834 47 2] failed",
	"vllm/abort":                       "8 [338 2925 253] failed",
	"vllm/bad-id":                      "0 [] rejected",
	"vllm/engine-died":                 "3 [19556 17 1073] failed",
	"vllm/generate-grammar":            "2 [26843 2] stop cached 0",
	"vllm/generate":                    "3 [19556 17 1073] length cached 0",
	"vllm/grammar-bad":                 "0 [] refused",
	"vllm/grammar-eos":                 "2 [26843 2] stop cached 0",
	"vllm/grammar-token-ids":           "3 [1 81 2] stop cached 0",
	"vllm/json-schema-unsupported":     "0 [] refused",
	"vllm/json-schema":                 "12 [18 198 109] length cached 0",
	"vllm/max-tokens-over-context":     "2 [26843 2] stop cached 0",
	"vllm/overflow":                    "0 [] overflow",
	"vllm/reasoning-gate-open":         "2 [106 23129] length",
	"vllm/reasoning-gate-override":     "2 [106 23129] length",
	"vllm/reasoning-gate-shut":         "2 [19556 17] length",
	"vllm/repetition":                  "4 [81 81 81] length cached 0",
	"vllm/resume":                      "3 [216 106 2713] length cached 128",
	"vllm/sigterm":                     "3 [19556 17 1073] failed",
	"vllm/stop-token-ids":              "2 [19556 17] stop cached 0",
	"vllm/stream":                      "3 [19556 17 1073] length cached 0",
	"vllm/structural-tag":              "4 [95 91 2] stop cached 0",
	"vllm/utf8-prompt-mid-char":        "2 [230 126] length cached 0",
	"vllm/utf8-split":                  "6 [119 82 2] stop cached 0",
	"vllm/wrong-model":                 "0 [] failed",
}

func TestTranscripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/wire/*/*.txt")
	legs := 0
	for _, file := range files {
		name := strings.TrimSuffix(strings.TrimPrefix(file, "testdata/wire/"), ".txt")
		kind := filepath.Dir(name)
		if slices.Contains(discovery[kind], name) {
			continue
		}
		legs++
		t.Run(name, func(t *testing.T) {
			tr := load(t, name)
			leg := &engine.Leg{MaxTokens: 500, Vocabulary: flamingo{}}
			for _, ids := range promptOf(t, tr.request) {
				leg.Prompt = ids
			}
			if strings.Contains(name, "stop-token-ids") {
				leg.StopIDs = []int32{17}
			}
			if strings.Contains(name, "grammar") || strings.Contains(name, "schema") || strings.Contains(tr.route, "inference") {
				leg.Grammar = &engine.Grammar{GBNF: "g", EBNF: "g"}
			}
			client, _ := replay(t, kind, &tr)
			if got := outcome(t, client, leg); got != outcomes[name] {
				t.Errorf("got %q, want %q", got, outcomes[name])
			}
		})
	}
	if legs != len(outcomes) {
		t.Errorf("%d transcripts for %d outcomes", legs, len(outcomes))
	}
}

func TestRecordedDiscovery(t *testing.T) {
	for kind, want := range map[string]engine.Info{
		"vllm":      {Kind: engine.VLLM, Name: "smol", Root: "HuggingFaceTB/SmolLM2-135M-Instruct", ContextLength: 1024},
		"sglang":    {Kind: engine.SGLang, Name: "hf135M", Root: "hf135M", ContextLength: 1024, Media: engine.MediaSupport{Known: true}},
		"llama.cpp": {Kind: engine.LlamaCpp, Name: "135M-q8.gguf", Root: "135M-q8.gguf", ContextLength: 512, Media: engine.MediaSupport{Known: true}},
	} {
		client, info := replay(t, kind, nil)
		if info != want {
			t.Errorf("got %+v, want %+v", info, want)
		}
		if ids, err := client.Tokenize(t.Context(), "<|im_start|>a🦩"); err != nil || !slices.Equal(ids, []int32{1, 81, 10813, 116, 119}) {
			t.Errorf("%s: %v, %v", kind, ids, err)
		}
	}
}
