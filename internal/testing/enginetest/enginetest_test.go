package enginetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"gasket/chat"
	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/connect"
	"gasket/internal/testing/connecttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var tokens = ByteTokenizer("<end>", "<call>", "<think>", "</think>", "<turn>")

// rig is a scripted engine with a real client.
type rig struct {
	*Server
	t      *testing.T
	client engine.Engine
}

func newRig(t *testing.T, config Config) rig {
	config.Tokenizer, config.Stops = tokens, []string{"<end>"}
	server := New(t, config)
	client, _ := connecttest.Connect(t, server.URL, "")
	return rig{server, t, client}
}

func everyRoute(t *testing.T, script func() Script, test func(*testing.T, rig)) {
	for name, config := range map[string]Config{
		"vllm": {}, "vllm scale-out": {ScaleOut: true}, "llama.cpp": {Kind: engine.LlamaCpp}, "sglang": {Kind: engine.SGLang},
		"sglang incremental": {Kind: engine.SGLang, Incremental: true}, "sglang old": {Kind: engine.SGLang, OldCompletions: true},
	} {
		for _, perChunk := range []int{1, 4} {
			t.Run(fmt.Sprint(name, " ", perChunk), func(t *testing.T) {
				config.Script, config.PerChunk, config.ContextLength = script(), perChunk, 200
				test(t, newRig(t, config))
			})
		}
	}
}

func always(output Output) func() Script {
	return func() Script { return func(Request) Output { return output } }
}

func leg(prompt, grammar string) *engine.Leg {
	leg := &engine.Leg{Prompt: tokens.EncodeString(prompt), Vocabulary: tokens, MaxTokens: 50, StopIDs: tokens.EncodeString("<end>")}
	if grammar != "" {
		leg.Grammar = &engine.Grammar{GBNF: grammar, EBNF: grammar}
	}
	return leg
}

// run reads until the leg ends or has the given number of ids.
func (r rig) run(leg *engine.Leg, enough int) (text string, all engine.Chunk, err error) {
	stream, err := r.client.Start(r.t.Context(), leg)
	if err != nil {
		return "", all, err
	}
	defer stream.Close()
	for all.Finish == engine.Running && len(all.IDs) < enough {
		chunk, err := stream.Next()
		if err != nil {
			return text, all, err
		}
		for _, id := range chunk.IDs {
			text += string(tokens.Bytes(id))
		}
		ids, logprobs := slices.Concat(all.IDs, chunk.IDs), slices.Concat(all.Logprobs, chunk.Logprobs)
		all = *chunk
		all.IDs, all.Logprobs = ids, logprobs
	}
	return text, all, nil
}

func (r rig) want(leg *engine.Leg, want string) engine.Chunk {
	r.t.Helper()
	text, all, err := r.run(leg, 1000)
	if text != want || err != nil {
		r.t.Fatalf("got %q, %v; want %q", text, err, want)
	}
	return all
}

func cause(err error) engine.Cause {
	if failure, ok := errors.AsType[*engine.Error](err); ok {
		return failure.Cause
	}
	return 255
}

func TestOutputArrivesWhole(t *testing.T) {
	const text = "a🦩<call>é"
	everyRoute(t, always(Output{Text: text}), func(t *testing.T, r rig) {
		request := leg("hi", "")
		request.Logprobs, request.TopLogprobs = true, 2
		request.Sampling = chat.Sampling{Temperature: new(0.25), TopK: new(7), Seed: new(int64(9)), LogitBias: map[int32]float64{5: -1}}
		all := r.want(request, text+"<end>")
		if all.Finish != engine.Stopped || all.Generated != 9 || len(all.Logprobs) != 9 {
			t.Fatalf("%+v", all)
		}
		if first := all.Logprobs[0]; first.ID != 'a' || first.Logprob != Logprob || len(first.Top) != 2 || first.Top[1].ID != 'b' {
			t.Errorf("%+v", first)
		}
		got := r.Requests()[0].Sampling
		if *got.Temperature != 0.25 || *got.TopK != 7 || *got.Seed != 9 || got.LogitBias[5] != -1 || *got.TopP != 1 || *got.MinP != 0 || *got.RepetitionPenalty != 1 {
			t.Errorf("the engine got %+v", got)
		}
		if again := r.want(leg("hia", ""), text+"<end>"); !again.CachedKnown || again.Cached != 2 {
			t.Errorf("a resume: %+v", again)
		}
	})
}

func TestLimitsAndStops(t *testing.T) {
	everyRoute(t, always(Output{Text: "ab<call>cd"}), func(t *testing.T, r rig) {
		request := leg("hi", "")
		request.StopIDs = tokens.EncodeString("<call>")
		r.want(request, "ab<call>")

		request = leg("hi", "")
		request.MaxTokens, request.IgnoreEOS, request.StopIDs = 7, true, nil
		if all := r.want(request, "ab<call>cdab"); all.Finish != engine.OutOfTokens {
			t.Errorf("%+v", all)
		}

		request = leg("hi", "")
		request.MinTokens = 8
		if text, all, err := r.run(request, 1000); err != nil || all.Generated != len(all.IDs) || all.Generated < 9 || all.Finish != engine.Stopped {
			t.Errorf("a minimum of 8: %q, %+v, %v", text, all, err)
		}

		if _, _, err := r.run(leg(strings.Repeat("x", 200), ""), 1); cause(err) != engine.Overflow {
			t.Errorf("a long prompt: %v", err)
		}
	})
}

func TestFaults(t *testing.T) {
	for _, fault := range []Fault{Die, Break, Fail} {
		everyRoute(t, always(Output{Text: "abcdefgh", Fault: fault, FaultAfter: 5}), func(t *testing.T, r rig) {
			if text, _, err := r.run(leg("hi", ""), 1000); text != "abcde" || cause(err) != engine.Failed || !strings.Contains(err.Error(), r.URL) {
				t.Errorf("fault %d: %q, %v", fault, text, err)
			}
			if down := r.client.Health(t.Context()) != nil; down != (fault == Die) {
				t.Errorf("fault %d: down is %v", fault, down)
			}
			if err := errors.Join(r.Restart(), r.client.Health(t.Context())); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestClosingAborts(t *testing.T) {
	everyRoute(t, always(Output{Repeat: "ab", Fault: Stall, FaultAfter: 6}), func(t *testing.T, r rig) {
		text, _, err := r.run(leg("hi", ""), 6)
		if err = errors.Join(err, r.WaitIdle(t.Context())); text != "ababab" || err != nil {
			t.Fatalf("%q, %v", text, err)
		}
		if record := r.Requests()[0]; !record.Aborted || len(record.Sent) != 6 || r.Running() != 0 {
			t.Errorf("%+v", record)
		}
	})
}

func TestPrefer(t *testing.T) {
	script := func() Script { return Prefer("<call>{bad", "<call>{good}").OrShortest() }
	everyRoute(t, script, func(t *testing.T, r rig) {
		const prompt = "hello, how are you<turn>assistant: here"
		r.want(leg(prompt, `root ::= "zebra"`), "zebra<end>")
		r.want(leg(prompt, ""), "<call>{bad<end>")
		r.want(leg(prompt+"<call>{", `root ::= [a-z]+ "}"`), "good}<end>")
		r.want(leg(prompt+"<call>{", `root ::= "1"+ "}"`), "1}<end>")
		r.want(leg(prompt+"<call>{good}<turn>assistant: here", ""), "<call>{bad<end>")
		if len(r.Checks()) != 1 || len(r.Requests()) != 4 {
			t.Errorf("%d checks and %d requests", len(r.Checks()), len(r.Requests()))
		}
	})
}

func TestScriptMayNotBreakItsGrammar(t *testing.T) {
	request := leg("hi", `root ::= [0-9]+`)
	for _, script := range []Script{Say("words"), PreferAfter("hi", "words")} {
		server, err := Start(Config{Tokenizer: tokens, Stops: []string{"<end>"}, Script: script})
		if err != nil {
			t.Fatal(err)
		}
		endpoint, _ := connect.New(server.URL, "")
		client, _, _ := endpoint.Connect(t.Context())
		_, _, err = rig{server, t, client}.run(request, 1)
		if mistake := server.Close(); err == nil || mistake == nil || !strings.Contains(mistake.Error(), "words") {
			t.Errorf("the leg gave %v, and the engine %v", err, mistake)
		}
	}
}

func TestGrammarsDroppedAndRefused(t *testing.T) {
	const grammar = `root ::= "{}"`
	script := Prefer("free").OrShortest()
	gate := ThinkGate("<think>", "</think>", "<turn>")
	gated := newRig(t, Config{Script: script, Gate: gate})
	gated.want(leg("a</think>", grammar), "{}<end>")
	gated.want(leg("b</think><turn>", grammar), "free<end>")
	newRig(t, Config{Script: script, Gate: gate, ScaleOut: true}).want(leg("c", grammar), "{}<end>")
	newRig(t, Config{Script: script, Grammars: Drop}).want(leg("d", grammar), "free<end>")
	for _, config := range []Config{{}, {Kind: engine.SGLang}, {Kind: engine.SGLang, Incremental: true}, {Kind: engine.LlamaCpp}} {
		config.Script, config.Grammars = script, Refuse
		if text, _, err := newRig(t, config).run(leg("e", grammar), 1); text != "" || cause(err) != engine.GrammarRefused || strings.Contains(err.Error(), "{}") {
			t.Errorf("%s: %q, %v", config.Kind, text, err)
		}
	}
}

func TestStep(t *testing.T) {
	step := make(chan struct{}, 1)
	r := newRig(t, Config{Script: always(Output{Text: "abcdef", PerChunk: 2, Step: step})()})
	step <- struct{}{}
	if _, _, err := r.run(leg("hi", ""), 2); errors.Join(err, r.WaitIdle(t.Context())) != nil || !slices.Equal(r.Requests()[0].Sent, []int32{'a', 'b'}) {
		t.Errorf("%v, %+v", err, r.Requests())
	}
}
