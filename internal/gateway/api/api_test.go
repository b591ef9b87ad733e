package api_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/gateway/api"
	"gasket/internal/gateway/api/completions"
	"gasket/internal/gateway/api/messages"
	"gasket/internal/gateway/api/responses"
	"gasket/internal/gateway/backend"
	"gasket/internal/testing/apitest"
	"gasket/internal/testing/chattest"
)

var formats = []struct {
	name string
	api  api.API
	body func(*chat.Request) string
}{
	{"completions", completions.API, func(req *chat.Request) string { return string(chattest.Body(req)) }},
	{"responses", responses.API, func(req *chat.Request) string { return apitest.ResponsesBody(req, true) }},
	{"messages", messages.API, func(req *chat.Request) string { return apitest.MessagesBody(req, true) }},
}

func TestEveryAPIGivesTheSameRequest(t *testing.T) {
	for seed := range uint64(200) {
		want := apitest.Conversation(seed)
		for _, format := range formats {
			body := jsontext.Value(format.body(want))
			apitest.Equal(t, apitest.Decode(t, format.api, string(body)), want)
			if err := body.Indent(jsontext.EscapeForHTML(true)); err != nil {
				t.Fatal(err)
			}
			apitest.Equal(t, apitest.Decode(t, format.api, "\xef\xbb\xbf"+string(body)), want)
		}
	}
}

// These values stand in users' saved conversations: never change one.
var frozen = map[string]string{
	"gasket.v1.AAAAAA": "",
	"gasket.v1.TGV0IG1lIGNoZWNrIHRoZSB3ZWF0aGVyLpO9Dws":                    "Let me check the weather.",
	"gasket.v1.5pil5aSpIPCfkanigI3wn5K7CiJxdW90ZWQiIDx0aGluaz4_Pz4-4Xm5aA": "春天 👩\u200d💻\n\"quoted\" <think>??>>",
}

func TestSealedValuesAreFrozen(t *testing.T) {
	for value, reasoning := range frozen {
		apitest.Equal(t, api.Unseal(value), reasoning)
		apitest.Equal(t, string(new(api.Buffer).Sealed([]byte(reasoning)).Bytes), `"`+value+`"`)
		for cut := range len(value) {
			apitest.Equal(t, api.Unseal(value[:cut]), "")
		}
		apitest.Equal(t, api.Unseal(strings.Replace(value, ".v1.", ".v2.", 1)), "")
	}
	for _, foreign := range []string{"gAAAAABo1x", "EqQBCkYIBRgCIkD+/w==", "gasket.v1.!!!!!!!!", "gasket.v1.aGVsbG8gd29ybGQ"} {
		apitest.Equal(t, api.Unseal(foreign), "")
	}
}

func TestSealedValuesAreBounded(t *testing.T) {
	apitest.Equal(t, string(new(api.Buffer).Sealed(make([]byte, 16<<20+1)).Bytes), `"gasket.v1.AAAAAA"`)
}

var tokens = []backend.Event{{Kind: backend.Reasoning, Text: " thought"}, {Kind: backend.Content, Text: " \"word\"\n"}}

func TestATokenAllocatesNothing(t *testing.T) {
	for _, format := range formats {
		_, encoder := apitest.Open(t, format.api, format.body(chattest.Conversation(1, chattest.Options{})))
		var b api.Buffer
		encoder.Begin(&b)
		for _, event := range tokens {
			// The average rounds down, which forgives the doubling of text that an API must repeat at the end.
			allocations := testing.AllocsPerRun(1000, func() {
				b.Bytes = b.Bytes[:0]
				encoder.Event(&b, &event)
			})
			if allocations != 0 || len(b.Bytes) == 0 {
				t.Errorf("%s: %v allocations to write %q", format.name, allocations, b.Bytes)
			}
		}
	}
}

func BenchmarkToken(b *testing.B) {
	for _, format := range formats {
		b.Run(format.name, func(b *testing.B) {
			_, encoder := apitest.Open(b, format.api, format.body(chattest.Conversation(1, chattest.Options{})))
			var out api.Buffer
			encoder.Begin(&out)
			b.ReportAllocs()
			for b.Loop() {
				out.Bytes = out.Bytes[:0]
				encoder.Event(&out, &tokens[1])
			}
		})
	}
}

// BenchmarkDecode reads an agent's history of source files, beside a general decoder that checks nothing.
func BenchmarkDecode(b *testing.B) {
	source, err := os.ReadFile("decoder.go")
	if err != nil {
		b.Fatal(err)
	}
	req := &chat.Request{Messages: []chat.Message{{Role: chat.User, Content: "Read everything."}}}
	for size := 0; size < 450_000; size += len(source) {
		call := chat.Call{ID: fmt.Sprint("call_", size), Name: "read", Arguments: `{"path":"decoder.go"}`}
		req.Messages = slices.Concat(req.Messages, []chat.Message{
			{Role: chat.Assistant, Reasoning: "The next file.", Calls: []chat.Call{call}},
			{Role: chat.ToolResult, CallID: call.ID, Content: string(source)},
		})
	}
	run := func(name string, body []byte, decode func([]byte) error) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			b.ReportAllocs()
			for b.Loop() {
				if err := decode(body); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("baseline", []byte(formats[0].body(req)), func(body []byte) error {
		var plain struct {
			Messages []struct {
				Content string `json:"content"`
			} `json:"messages"`
		}
		return json.Unmarshal(body, &plain)
	})
	for _, format := range formats {
		run(format.name, []byte(format.body(req)), func(body []byte) error {
			_, _, err := format.api.Decode(body, api.DefaultLimits())
			return err
		})
	}
}

func TestValuesAreCountedWhereverTheyStand(t *testing.T) {
	limits, wide := api.DefaultLimits(), `{"a":[`+strings.Repeat("1,", 58)+`1]}`
	limits.MaxValues = 100
	call := chat.Message{Role: chat.Assistant, Calls: []chat.Call{{ID: "c", Name: "f", Arguments: wide}}}
	question := chat.Message{Role: chat.User, Content: strings.Repeat("[{,", 100)}
	for _, format := range formats {
		refused := func(req *chat.Request) bool {
			_, _, err := format.api.Decode([]byte(format.body(req)), limits)
			return err != nil && strings.Contains(err.Error(), "--max-values")
		}
		apitest.Equal(t, refused(&chat.Request{Messages: []chat.Message{question, call}}), false)
		apitest.Equal(t, refused(&chat.Request{Messages: []chat.Message{question, call, question, call}}), true)
		apitest.Equal(t, refused(&chat.Request{Messages: []chat.Message{question, call}, Tools: []chat.Tool{{Name: "f", Parameters: []byte(wide)}}}), true)
	}
	for _, member := range []string{`"chat_template_kwargs":`, `"guided_json":`, `"guided_structural_tag":`} {
		limits.MaxValues = 59
		_, _, err := completions.API.Decode([]byte(`{"messages":[{"role":"user","content":"Hi"}],`+member+wide+`}`), limits)
		apitest.Equal(t, err != nil && strings.Contains(err.Error(), "--max-values"), true)
	}
}
