package e2e

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/testing/llamatest"
	"gasket/internal/testing/modeltest"
	"gasket/internal/testing/testenv"
	"gasket/internal/testing/tokenizertest"
)

// forcer stands before a real llama-server, and makes it write the given ids for the next leg that has no grammar.
type forcer struct {
	URL  string
	next atomic.Pointer[[]int32]
}

func newForcer(t *testing.T, engine string, stop int32) *forcer {
	target, err := url.Parse(engine)
	if err != nil {
		t.Fatal(err)
	}
	f := &forcer{}
	proxy := httptest.NewServer(&httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		if r.In.URL.Path != "/completion" || f.next.Load() == nil {
			return
		}
		var leg map[string]jsontext.Value
		if err := json.UnmarshalRead(r.In.Body, &leg); err != nil || leg["grammar"] != nil {
			t.Errorf("the first leg has the grammar %s (%v)", leg["grammar"], err)
			return
		}
		grammar := "root ::="
		for _, id := range *f.next.Swap(nil) {
			grammar += fmt.Sprintf(" <[%d]>", id)
		}
		leg["grammar"], leg["logit_bias"] = jsontext.Value(`"`+grammar+`"`), fmt.Appendf(nil, "[[%d,100]]", stop)
		body, _ := json.Marshal(leg) // it was JSON already
		r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}})
	t.Cleanup(proxy.Close)
	f.URL = proxy.URL
	return f
}

// The tool has one valid call, so that a model with random weights writes it once it is rewound.
const tideTool = `"parallel_tool_calls":false,"tools":[{"type":"function","function":{"name":"set_tide","parameters":{
	"type":"object","properties":{"port":{"enum":["Brest"]},"level":{"enum":["high"]}},"required":["port","level"],"additionalProperties":false}}}]`

func TestBrokenOutputsOfARealLlamaServer(t *testing.T) {
	const (
		thought = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
		invoke  = "\n<｜DSML｜invoke name=\"set_tide\">\n<｜DSML｜parameter name=\"port\" string=\"true\">Brest"
		level   = "\n<｜DSML｜parameter name=\"level\" string=\"true\">high</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>"
		block   = "<｜DSML｜tool_calls>" + invoke + "</｜DSML｜parameter>" + level
	)
	call := chat.Message{Reasoning: "Hm.", Calls: []chat.Call{{Name: "set_tide", Arguments: `{"level":"high","port":"Brest"}`}}}
	type forced struct {
		output string
		// limit is the request's max_tokens, if it is to cut the output.
		limit, legs int
		want        chat.Message
	}
	for _, family := range []struct {
		dialect, gguf string
		outputs       []forced
	}{
		{"harmony", "random-gptoss", []forced{
			{thought + "<|channel|>final At six.", 0, 1, chat.Message{Reasoning: "Hm.", Content: "At six."}},
			{thought + `<|channel|>commentary to=functions.set_tide<|channel|>commentary json<|message|>{"port":"Brest","level":"high"}`, 0, 1, call},
			{thought + `<|channel|>commentary to=functions.set_tide<|message|>{"port":"Brest","level":hi gh}`, 0, 2, call},
			{thought + "<|channel|>final<|message|>At six.", 9, 1, chat.Message{Reasoning: "Hm."}},
		}},
		{"deepseek_v4", "random-deepseek_v4", []forced{
			{"Hm.</think>" + strings.Replace(block, "tool_calls", "toolcalls", 1), 0, 1, call},
			{"Hm.</think><｜DSML｜tool_calls>" + invoke + "</｜DSML｜>" + level, 0, 1, call},
			{"Hm.</think>" + block + "\n" + block, 0, 1, call},
			{"Hm.</think><｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"set_tide, which I should call now\nbecause", 0, 2, call},
		}},
	} {
		t.Run(family.dialect, func(t *testing.T) {
			m := modeltest.Real(t, family.dialect)
			engine := newForcer(t, llamatest.Start(t, family.gguf).URL, m.StopIDs[0])
			g := Serve(t, "--model", modeltest.RealFolder(t, family.dialect), "--engine", engine.URL)
			legs := 0
			for _, f := range family.outputs {
				engine.next.Store(new(m.Tokenizer.EncodeString(f.output)))
				members, finish := []string{tideTool, Streamed, `"seed":1`}, chat.Finish("")
				if f.limit > 0 {
					members, finish = append(members, fmt.Sprintf(`"max_tokens":%d`, f.limit)), chat.FinishLength
				}
				got := g.Chat(Body("Set the tide.", members...))
				for i := range got.Calls {
					// A rewind leaves the order of the arguments to the model.
					sorted := jsontext.Value(got.Calls[i].Arguments)
					_ = sorted.Canonicalize() // if it is no JSON, the check below says so
					got.Calls[i].Arguments = string(sorted)
				}
				checkMessage(t, got.Choice, f.want)
				if got.Finish != finishOf(f.want, finish) {
					t.Fatalf("%q gives %+v", f.output, got)
				}
				legs += f.legs
				testenv.Eventually(t, fmt.Sprint(legs, " legs after ", f.output), func() bool { return g.Metric("gasket_legs_total") == float64(legs) })
			}
		})
	}
}

func TestKillingTheRealLlamaServerInUse(t *testing.T) {
	const tokens = 40
	servers := []*llamatest.Server{llamatest.Start(t, "smollm2-135m"), llamatest.Start(t, "smollm2-135m")}
	g := Serve(t, "--engine", servers[0].URL, "--engine", servers[1].URL)
	testenv.Eventually(t, "both replicas", func() bool { return g.Metric("gasket_replicas_up") == 2 })
	isBusy := func(s *llamatest.Server) bool {
		_, slots := (&Gasket{URL: s.URL}).Get("/slots")
		return strings.Contains(slots, `"is_processing":true`)
	}

	killed := false
	body := Body("Go on counting up to 100: 1, 2, 3, 4, 5, 6, 7, 8, 9, 10,", Streamed, `"temperature":0,"return_token_ids":true`,
		fmt.Sprintf(`"max_tokens":%d,"min_tokens":%[1]d`, tokens))
	got, err := Chat(t.Context(), g.URL, body, func(sofar *Reply) {
		if i := slices.IndexFunc(servers, func(s *llamatest.Server) bool { return !killed && len(sofar.IDs) > 0 && isBusy(s) }); i >= 0 {
			killed = servers[i].Process.Kill() == nil
		}
	})
	if err != nil || !killed || got.Status != http.StatusOK || got.Finish != chat.FinishLength || len(got.IDs) != tokens || got.Usage.Completion != tokens {
		t.Fatalf("killed: %v, got %+v (%v)", killed, got, err)
	}
	testenv.Eventually(t, "the failover's count", func() bool { return g.Metric("gasket_failovers_total") == 1 })
	// A prefill rounds differently from a decode, so a run with no fault may choose other words.
	if decoded := tokenizertest.Real(t, "smollm2").Decode(got.IDs); strings.TrimSpace(decoded) != strings.TrimSpace(got.Content) {
		t.Errorf("got %q, and the ids of %q", got.Content, decoded)
	}
}

func TestTheRealLlamaServersOwnStopsHold(t *testing.T) {
	// With --ignore-eos, a grammar that is complete would end the server. The second reverse prompt only holds a word back.
	server := llamatest.Start(t, "smollm2-135m", "--ignore-eos", "--reverse-prompt", " France", "--reverse-prompt", " capital was")
	g := Serve(t, "--engine", server.URL)
	for members, want := range map[string]string{`"max_tokens":9`: "The capital of", `"regex":"Paris"`: "Paris"} {
		if got := g.Chat(Body("What is the capital of France?", `"temperature":0`, members)); got.Content != want || got.Finish != chat.FinishStop {
			t.Errorf("%s gives %+v", members, got)
		}
	}
}
