package contract

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/connect"
	"gasket/internal/testing/e2e"
	"gasket/internal/testing/llamatest"
	"gasket/internal/testing/testenv"
)

// comparison is a request that must get the same prompt and the same answer with and without gasket.
type comparison struct {
	name string
	// on is the engine whose fields these are, or empty for all.
	on engine.Kind
	// messages is one question by default. The request is greedy and short unless members say otherwise.
	messages, members string
}

const (
	capital    = `{"role":"user","content":"What is the capital of France?"}`
	weather    = `{"role":"user","content":"What is the weather in Oslo?"}`
	citySchema = `{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}`
	cityTool   = `"max_tokens":40,"tools":[{"type":"function","function":{"name":"get_weather","description":"Gives the weather.","parameters":` + citySchema + `}}]`
	cityEnum   = `{"enum":["Lyon","Nice"]}`
	cityRule   = `"root ::= \"Lyon\" | \"Nice\""`
)

var comparisons = []comparison{
	{name: "a question"},
	{name: "a conversation", messages: `{"role":"system","content":"Be brief."},` + capital + `,{"role":"assistant","content":"Paris."},{"role":"user","content":"Und Österreich? 🙂"}`},
	{name: "a stop string", members: `"stop":" is"`},
	{name: "a bias", members: `"logit_bias":{"504":-100,"791":-100}`},
	{name: "penalties", messages: `{"role":"user","content":"` + strings.Repeat("The capital of France is a city. ", 12) + `Which?"}`, members: `"frequency_penalty":0.5,"repetition_penalty":1.05,"repeat_penalty":1.05`},
	{name: "a schema", members: `"response_format":{"type":"json_schema","json_schema":{"name":"a","schema":` + cityEnum + `}}`},
	{name: "a call", messages: weather, members: cityTool},
	{name: "a result", members: cityTool + `,"max_completion_tokens":8`, messages: weather + `,{"role":"assistant","content":"","tool_calls":[{"id":"a","type":"function","function":{"name":"get_weather","arguments":"{\"city\": \"Oslo\"}"}}]},` +
		`{"role":"tool","tool_call_id":"a","content":"Sleet, 2 degrees"}`},

	{name: "the engine's sampling and a seed", on: engine.LlamaCpp, members: `"temperature":null,"seed":5`},
	{name: "its samplers", on: engine.LlamaCpp, members: `"temperature":2,"seed":5,"typical_p":0.7,"dry_multiplier":2,"xtc_probability":1,"top_k":0`},
	{name: "mirostat", on: engine.LlamaCpp, members: `"temperature":2,"seed":5,"mirostat":2,"mirostat_tau":9`},
	{name: "grammar", on: engine.LlamaCpp, members: `"grammar":` + cityRule},
	{name: "json_schema", on: engine.LlamaCpp, members: `"json_schema":` + cityEnum},
	{name: "json_object with a schema", on: engine.LlamaCpp, members: `"response_format":{"type":"json_object","schema":` + cityEnum + `}`},
	{name: "n_predict", on: engine.LlamaCpp, members: `"max_tokens":null,"n_predict":3`},
	{name: "the engine's limit", on: engine.LlamaCpp, members: `"max_tokens":-1,"logit_bias":[[".",false]]`},
	{name: "a bias as a list", on: engine.LlamaCpp, members: `"logit_bias":[["The",false],[504,-50]]`},
	{name: "a last assistant message", on: engine.LlamaCpp, messages: capital + `,{"role":"assistant","content":"It is"}`},

	{name: "bad_words", on: engine.VLLM, members: `"bad_words":["Paris","The capital"]`},
	{name: "allowed_token_ids", on: engine.VLLM, members: `"allowed_token_ids":[64,65,66]`},
	{name: "truncate_prompt_tokens", on: engine.VLLM, members: `"truncate_prompt_tokens":12`},
	{name: "choice", on: engine.VLLM, members: `"structured_outputs":{"choice":["Lyon","Nice"]}`},

	{name: "regex", on: engine.SGLang, members: `"regex":"Lyon|Nice"`},
	{name: "ebnf", on: engine.SGLang, members: `"ebnf":` + cityRule},
	{name: "stop_regex", on: engine.SGLang, members: `"stop_regex":"Fr[a-z]+"`},
}

// TestSameAsTheBareEngine runs its own llama-server, or uses the engine that scripts/with-engine has started for it.
func TestSameAsTheBareEngine(t *testing.T) {
	if url := os.Getenv("TEST_ENGINE_URL"); url != "" {
		compare(t, url, comparisons)
		return
	}
	hasTools := func(c comparison) bool { return strings.Contains(c.members, `"tools"`) }
	t.Run("text, under the engine's flags", func(t *testing.T) {
		template := `{% for m in messages %}<|im_start|>{{ m.role }}{{ '\n' }}{{ m.content }} Ahoy!<|im_end|>{{ '\n' }}{% endfor %}` +
			`{% if add_generation_prompt %}<|im_start|>assistant{{ '\n' }}{% endif %}`
		server := llamatest.Start(t, "smollm2-135m", "--no-cache-prompt", "--temp", "1.7", "--top-k", "9", "-n", "12", "--jinja", "--chat-template", template)
		compare(t, server.URL, slices.DeleteFunc(slices.Clone(comparisons), hasTools))
	})
	t.Run("tools", func(t *testing.T) {
		server := llamatest.Start(t, testenv.Granite, "--no-cache-prompt")
		compare(t, server.URL, slices.DeleteFunc(slices.Clone(comparisons), func(c comparison) bool { return !hasTools(c) }))
	})
}

func compare(t *testing.T, url string, table []comparison) {
	endpoint, err := connect.New(url, "")
	must(t, err)
	defer endpoint.Close()
	_, info, err := endpoint.Connect(t.Context())
	must(t, err)
	g := e2e.Serve(t, "--engine", url)
	for _, c := range table {
		if c.on != "" && c.on != info.Kind {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			body := c.body(t, info.Name)
			bare, err := e2e.Chat(t.Context(), url, body, nil)
			must(t, err)
			got := g.Chat(body)
			if bare.Status != http.StatusOK || got.Header.Get("X-Gasket-Mode") != "raw" {
				t.Fatalf("bare: %+v\ngasket: %+v", bare, got)
			}
			want := promptOf(t, url, info.Kind, body, bare)
			// SGLang adds members of its own to a tool.
			isAdded := info.Kind == engine.SGLang && strings.Contains(body, `"tools"`) && hasOneInsertion(got.PromptIDs, want)
			if !slices.Equal(got.PromptIDs, want) && !isAdded || len(want) != bare.Usage.Prompt {
				t.Errorf("the prompt is\n%v, and the engine's is\n%v, of %d tokens", got.PromptIDs, want, bare.Usage.Prompt)
			}
			// llama-server repeats the text that it continues.
			bare.Content = strings.TrimPrefix(bare.Content, "It is")
			if answer := answerOf(got); answer != answerOf(bare) || got.Content == "" && got.Calls == nil {
				t.Errorf("the answer is\n%s, and the engine's is\n%s", answer, answerOf(bare))
			}
			t.Log(answerOf(got))
		})
	}
}

// hasOneInsertion reports whether theirs is ours with something put in, which may change the token on each side of it.
func hasOneInsertion(ours, theirs []int32) bool {
	for len(ours) > 0 && len(theirs) > 0 && ours[0] == theirs[0] {
		ours, theirs = ours[1:], theirs[1:]
	}
	return len(ours) > 2 && len(theirs) >= len(ours) && slices.Equal(ours[2:], theirs[len(theirs)-len(ours)+2:])
}

func (c comparison) body(t *testing.T, model string) string {
	members := map[string]jsontext.Value{}
	for _, object := range []string{
		fmt.Sprintf(`{"model":%q,"messages":[%s],"temperature":0,"max_tokens":10,"return_token_ids":true}`, model, cmp.Or(c.messages, capital)), "{" + c.members + "}",
	} {
		must(t, json.Unmarshal([]byte(object), &members))
	}
	for name, value := range members {
		if value.Kind() == 'n' {
			delete(members, name)
		}
	}
	body, err := json.Marshal(members, json.Deterministic(true))
	must(t, err)
	return string(body)
}

// promptOf asks the engine for its prompt, unless it came with the reply.
func promptOf(t *testing.T, url string, kind engine.Kind, body string, bare e2e.Reply) []int32 {
	if bare.PromptIDs != nil {
		return bare.PromptIDs
	}
	var reply struct {
		Prompt jsontext.Value `json:"prompt"`
		Tokens []int32        `json:"tokens"`
	}
	ask := func(path, body string) {
		response, err := http.Post(url+path, "application/json", strings.NewReader(body))
		must(t, err)
		defer response.Body.Close()
		must(t, json.UnmarshalRead(response.Body, &reply))
	}
	if kind == engine.LlamaCpp {
		ask("/apply-template", body)
		body = fmt.Sprintf(`{"content":%s,"add_special":true}`, reply.Prompt)
	}
	ask("/tokenize", body)
	return reply.Tokens
}

// answerOf leaves out the calls' ids, and the white space in and after JSON, on which grammars differ.
func answerOf(reply e2e.Reply) string {
	if answer := jsontext.Value(reply.Content); answer.Compact() == nil {
		reply.Content = string(answer)
	}
	var calls []chat.Call
	for _, call := range reply.Calls {
		arguments := jsontext.Value(call.Arguments)
		_ = arguments.Compact() // What is no JSON is compared as it is.
		calls = append(calls, chat.Call{Name: call.Name, Arguments: string(arguments)})
	}
	return fmt.Sprintf("%q %q %v %s", reply.Reasoning, reply.Content, calls, reply.Finish)
}
