package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"gasket/internal/testing/apitest"
	"gasket/internal/testing/llamatest"
	"gasket/internal/testing/testenv"
)

// Each name must get the very tokens that the bare engine writes for that model and adapter.
func TestRealLlamaServersWithAdaptersAndARouter(t *testing.T) {
	t.Parallel()
	const greedy = `"temperature":0,"max_tokens":4,"cache_prompt":false`
	plain := llamatest.Start(t, "random-qwen3", "--alias", "qwen", "--lora", llamatest.Adapter(t, "sql", 1), "--lora-scaled", llamatest.Adapter(t, "chess", 2)+":0")
	router := llamatest.StartRouter(t, fmt.Sprintf("[seek]\nmodel = %s\nlora = %s\n[embedder]\nmodel = %s\nembeddings = true\npooling = mean\n[unused]\nmodel = %[3]s\n",
		testenv.GGUF(t, "random-deepseek_v4"), llamatest.Adapter(t, "poems", 3), testenv.GGUF(t, "random-qwen3")), "--models-max", "1")
	g := serveEngines(t, []string{plain.URL, router.URL})
	apitest.Equal(t, g.listed(t), []string{"qwen", "embedder", "seek", "unused", "sql", "chess", "poems"})
	loaded := func() int {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, router.URL+"/v1/models", nil)
		_, list := send(t, request)
		return strings.Count(list, `"value":"loaded"`)
	}
	apitest.Equal(t, loaded(), 0)

	var outputs []string
	check := func(name, url, selection string) {
		t.Helper()
		got := g.Chat(Body("Hi", naming(name), greedy, `"return_token_ids":true`))
		if got.Status != http.StatusOK || got.Header.Get("X-Gasket-Mode") != "raw" {
			t.Fatalf("%s: %+v", name, got)
		}
		prompt := fmt.Sprintf(`{"prompt":%s,"return_tokens":true,%s,`, apitest.Marshal(got.PromptIDs), greedy)
		_, text := postTo(t, url+"/completion", "application/json", prompt+selection+"}")
		bare := apitest.Parse(t, []byte(text))
		bare.Expect(t, "tokens", apitest.Marshal(got.IDs))
		_, forwarded := postTo(t, g.URL+"/v1/completions", "application/json", prompt+naming(name)+"}")
		apitest.Equal(t, apitest.Parse(t, []byte(forwarded)).Text("choices.0.text"), bare.Text("content"))
		outputs = append(outputs, apitest.Marshal(got.IDs))
	}
	check("qwen", plain.URL, `"model":"qwen"`)
	check("sql", plain.URL, `"lora":[{"id":0,"scale":1}]`)
	check("chess", plain.URL, `"lora":[{"id":1,"scale":1}]`)
	check("poems", router.URL, `"model":"seek"`)
	check("seek", router.URL, `"model":"seek"`)
	postTo(t, plain.URL+"/lora-adapters", "application/json", `[{"id":0,"scale":0}]`)
	check("qwen", plain.URL, `"model":"qwen"`)
	check("sql", plain.URL, `"lora":[{"id":0,"scale":1}]`)
	var firstLike []int
	for _, output := range outputs {
		firstLike = append(firstLike, slices.Index(outputs, output))
	}
	apitest.Equal(t, firstLike, []int{0, 0, 2, 3, 3, 5, 0})
	apitest.Contains(t, g.Log(), "adapter=sql scale=1", "sql.gguf:0")
	apitest.Lacks(t, g.Log(), "adapter=chess")
	g.wantAnswers(t, "gpt-5=404")

	// This pushes the other model out of the router's memory.
	_, embedded := postTo(t, g.URL+"/v1/embeddings", "application/json", `{"model":"embedder","input":"Hi"}`)
	apitest.Contains(t, embedded, `"model":"embedder"`, `"embedding":[`)
	check("poems", router.URL, `"model":"seek"`)
	testenv.Eventually(t, "the unloaded model to be idle", func() bool { return g.Metric("gasket_replica_state", `model="embedder"`, `state="idle"`) == 1 })
	_, tokens := postTo(t, g.URL+"/tokenize", "application/json", `{"model":"seek","content":"High tide"}`)
	_, text := postTo(t, g.URL+"/detokenize", "application/json", `{"model":"seek",`+tokens[1:])
	apitest.Equal(t, text, `{"content":"High tide"}`)
	apitest.Lacks(t, g.Log(), "level=ERROR", "engine has changed")
}
