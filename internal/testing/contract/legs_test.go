package contract

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"gasket/chat"
	"gasket/internal/format/identity"
	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/connect"
)

var clauses = []struct {
	name string
	test func(*running, *testing.T)
}{
	{"identity", (*running).identity},
	{"ids and limit", (*running).idsAndLimit},
	{"stop ids", (*running).stopIDs},
	{"minimum and ignore_eos", (*running).minimum},
	{"sampling", (*running).sampling},
	{"split characters", (*running).splitCharacters},
	{"grammar and reasoning parser", (*running).grammarGate},
	{"bad grammar", (*running).badGrammar},
	{"structural tag", (*running).structuralTag},
	{"logprobs", (*running).logprobs},
	{"bad prompts", (*running).badPrompts},
	{"abort and resume", (*running).abortAndResume},
	{"through gasket", (*running).throughGasket},
}

const (
	sayHi = "<|im_start|>user\nSay hi.<|im_end|>\n<|im_start|>assistant\n"
	end   = "<|im_end|>"
)

func (e *running) id(text string) int32 { return e.tokens.EncodeString(text)[0] }

func (e *running) leg(prompt string, limit int) *engine.Leg {
	return &engine.Leg{
		Prompt: e.tokens.EncodeString(prompt), Vocabulary: e.tokens, MaxTokens: limit, StopIDs: []int32{e.id(end)},
		Sampling: chat.Sampling{Temperature: new(0.0)}.Or(chat.NeutralSampling()),
	}
}

// constrained is a leg whose grammar counts on every set-up.
func (e *running) constrained(grammar string, limit int) *engine.Leg {
	leg := e.leg(sayHi, limit)
	if e.gated {
		leg = e.leg(sayHi+"<think></think>", limit)
	}
	leg.Grammar = &engine.Grammar{GBNF: grammar, EBNF: grammar}
	return leg
}

// read joins a leg's chunks, and ends it early once it has enough ids.
func (e *running) read(ctx context.Context, leg *engine.Leg, enough int) (all engine.Chunk, err error) {
	stream, err := e.Engine.Start(ctx, leg)
	if err != nil {
		return all, err
	}
	defer stream.Close()
	for all.Finish == engine.Running && len(all.IDs) < enough {
		chunk, err := stream.Next()
		if err != nil {
			return all, err
		}
		earlier := all
		all = *chunk
		all.IDs, all.Logprobs = slices.Concat(earlier.IDs, chunk.IDs), slices.Concat(earlier.Logprobs, chunk.Logprobs)
	}
	return all, nil
}

func (e *running) want(t *testing.T, leg *engine.Leg, text string, finish engine.Finish) engine.Chunk {
	t.Helper()
	all, err := e.read(t.Context(), leg, 1<<20)
	if got := e.tokens.Decode(all.IDs); got != text || all.Finish != finish || err != nil {
		t.Fatalf("got %q, finish %d, %v; want %q, finish %d", got, all.Finish, err, text, finish)
	}
	return all
}

func wantCause(t *testing.T, err error, cause engine.Cause) {
	t.Helper()
	if failure, ok := errors.AsType[*engine.Error](err); !ok || failure.Cause != cause {
		t.Errorf("got %#v, want cause %d", err, cause)
	}
}

func (e *running) identity(t *testing.T) {
	if info := e.Info; info.Kind != e.kind || !strings.Contains(info.Root, "smollm2-135m") || info.ContextLength < 1000 || info.ContextLength > 1024 {
		t.Errorf("%+v", info)
	}
	if err := identity.CompareTokenizers(t.Context(), e.Engine.Tokenize, e.tokens.EncodeString, []string{"<|im_start|>", end}); err != nil {
		t.Error(err)
	}
	endpoint, err := connect.New(e.URL, "wrong")
	must(t, err)
	defer endpoint.Close()
	_, _, err = endpoint.Connect(t.Context())
	wantCause(t, err, engine.Denied)
}

func (e *running) idsAndLimit(t *testing.T) {
	if all := e.want(t, e.leg(sayHi, 3), "Hello! How", engine.OutOfTokens); all.Generated != 3 {
		t.Errorf("%d tokens", all.Generated)
	}
}

func (e *running) stopIDs(t *testing.T) {
	leg := e.leg(sayHi, 5)
	leg.StopIDs = append(leg.StopIDs, e.id("!"))
	e.want(t, leg, "Hello!", engine.Stopped)
}

func (e *running) minimum(t *testing.T) {
	leg := e.leg(sayHi, 4)
	leg.Sampling.LogitBias = map[int32]float64{e.id(end): 100}
	e.want(t, leg, end, engine.Stopped)
	leg.MinTokens = 2
	e.want(t, leg, "Hello!"+end, engine.Stopped)

	// This is also longer than vLLM's default limit.
	leg.MinTokens, leg.MaxTokens, leg.IgnoreEOS, leg.StopIDs = 0, 17, true, nil
	if all, err := e.read(t.Context(), leg, 100); all.Generated != 17 || all.Finish != engine.OutOfTokens || err != nil {
		t.Errorf("ignore_eos: %+v, %v", all, err)
	}
}

func (e *running) sampling(t *testing.T) {
	leg := e.leg(sayHi, 2)
	leg.CacheSalt = "salt"
	leg.Sampling = chat.Sampling{
		Temperature: new(2.0), TopK: new(1), TopP: new(0.9), Seed: new(int64(1 << 40)),
		RepetitionPenalty: new(1.01), PresencePenalty: new(0.1), FrequencyPenalty: new(0.1),
	}
	if all := e.want(t, leg, "Hello!", engine.OutOfTokens); all.Cached != 0 {
		t.Errorf("a salted prompt reused %d tokens", all.Cached)
	}
}

func (e *running) splitCharacters(t *testing.T) {
	e.want(t, e.constrained(`root ::= "a🦩€b"`, 16), "a🦩€b"+end, engine.Stopped)

	leg := e.leg(sayHi, 2)
	flamingo := e.tokens.EncodeString("🦩")
	leg.Sampling.LogitBias = map[int32]float64{flamingo[2]: 100}
	if e.kind == engine.LlamaCpp {
		_, err := e.read(t.Context(), leg, 100)
		wantCause(t, err, engine.BadOutput)
	} else {
		e.want(t, leg, "\xa9\xa9", engine.OutOfTokens)
	}
}

func (e *running) grammarGate(t *testing.T) {
	leg := e.constrained(`root ::= "zebra"`, 8)
	e.want(t, leg, "zebra"+end, engine.Stopped)
	if leg.Prompt = e.tokens.EncodeString(sayHi); e.gated {
		leg.MaxTokens = 2
		e.want(t, leg, "Hello!", engine.OutOfTokens)
	} else {
		e.want(t, leg, "zebra"+end, engine.Stopped)
	}
}

func (e *running) badGrammar(t *testing.T) {
	all, err := e.read(t.Context(), e.constrained(`root ::= "secret" (`, 1), 1)
	if e.kind == engine.LlamaCpp && err == nil {
		t.Log("this build drops a grammar that does not parse")
		return
	}
	wantCause(t, err, engine.GrammarRefused)
	if len(all.IDs) > 0 || err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("%+v, %v", all, err)
	}
}

func (e *running) structuralTag(t *testing.T) {
	leg := e.constrained("", 8)
	leg.Grammar.StructuralTag = `{"type":"structural_tag","format":{"type":"const_string","value":"ok"}}`
	if e.kind == engine.LlamaCpp {
		_, err := e.read(t.Context(), leg, 1)
		wantCause(t, err, engine.GrammarRefused)
	} else {
		e.want(t, leg, "ok"+end, engine.Stopped)
	}
}

func (e *running) logprobs(t *testing.T) {
	for _, leg := range []*engine.Leg{e.leg(sayHi, 10), e.constrained(`root ::= "Hello!"`, 8)} {
		leg.Logprobs, leg.TopLogprobs = true, 3
		all, err := e.read(t.Context(), leg, 100)
		if err != nil || len(all.Logprobs) != len(all.IDs) {
			t.Fatalf("%+v, %v", all, err)
		}
		for i, token := range all.Logprobs {
			if token.ID != all.IDs[i] || len(token.Top) != 3 || token.Top[0].Logprob < token.Top[2].Logprob {
				t.Fatalf("token %d: %+v", i, token)
			}
			if likeliest := token.Top[0]; leg.Grammar == nil && (likeliest.ID != token.ID || likeliest.Logprob != token.Logprob || token.Logprob >= 0) {
				t.Errorf("token %d was chosen greedily: %+v", i, token)
			}
		}
	}
}

func (e *running) badPrompts(t *testing.T) {
	leg := e.leg(strings.Repeat("a b ", 600), 1)
	_, err := e.read(t.Context(), leg, 1)
	wantCause(t, err, engine.Overflow)
	if e.kind != engine.SGLang { // SGLang does not check ids, and gasket makes none outside the vocabulary.
		leg.Prompt = []int32{1, 999_999}
		_, err = e.read(t.Context(), leg, 1)
		wantCause(t, err, engine.Rejected)
	}
}

func (e *running) abortAndResume(t *testing.T) {
	// vLLM reuses only whole blocks, which hold 128 tokens on a CPU.
	prompt, reusable := sayHi, 14
	if e.kind == engine.VLLM {
		prompt, reusable = strings.Repeat("Please. ", 70)+sayHi, 128
	}
	leg := e.leg(prompt, 800)
	leg.IgnoreEOS, leg.StopIDs = true, nil
	first, err := e.read(t.Context(), leg, 4)
	must(t, err)
	e.awaitIdle(t)

	leg.Prompt, leg.MaxTokens = append(leg.Prompt, first.IDs[:3]...), 1
	if resumed := e.want(t, leg, e.tokens.Decode(first.IDs[3:4]), engine.OutOfTokens); !resumed.CachedKnown || resumed.Cached < reusable {
		t.Errorf("a resume of %d tokens: %+v", len(leg.Prompt), resumed)
	}
}

// awaitIdle reads the engine's own counters. A leg that had run on would have counted its 800 tokens.
func (e *running) awaitIdle(t *testing.T) {
	for t.Context().Err() == nil {
		busy, generated := e.counters(t)
		if generated > 500 {
			t.Fatalf("the engine has generated %v tokens", generated)
		}
		if busy == 0 {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}
