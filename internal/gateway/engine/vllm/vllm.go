// Package vllm runs legs on vLLM.
package vllm

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/wire"
)

const (
	completionsRoute = "/v1/completions"
	// generateRoute exists only with --enable-scale-out. It alone takes media with ids, and gets past a reasoning parser's gate on grammars.
	// It does not echo the prompt, and need not make text.
	generateRoute = "/inference/v1/generate"
)

type server struct {
	client      *wire.Client
	info        engine.Info
	hasGenerate bool
	isRust      bool
	// generateStreams is set once that route has streamed a token, and uncapped if the server has no cap on tokens, which the route would ignore.
	generateStreams, uncapped atomic.Bool
	placer                    *wire.Placer
}

// Connect learns what the server offers. The model is its entry in /v1/models.
func Connect(ctx context.Context, client *wire.Client, model wire.Model, router bool) (engine.Engine, engine.Info, error) {
	info := engine.Info{Kind: engine.VLLM, Name: model.ID, Root: model.Root, ContextLength: model.MaxModelLen, Router: router}
	// Where the route exists it finds fault with an empty prompt, and generates nothing. A router would itself refuse a request with none.
	err := client.Post(ctx, generateRoute, jsontext.Value(`{"token_ids":[]}`), nil)
	status := wire.Status(err)
	if err != nil && status == 0 {
		return nil, info, err
	}
	s := &server{client: client, info: info, hasGenerate: status == http.StatusBadRequest || status == http.StatusUnprocessableEntity}
	if s.isRust = model.OwnedBy == RustOwner; s.isRust {
		if err := s.checkXGrammar(ctx); err != nil {
			return nil, info, err
		}
	}
	if router {
		s.placer = wire.ForRouter()
		return s, info, nil
	}
	info.Embeds = s.embeds(ctx)
	ranks, err := s.countRanks(ctx)
	s.placer = wire.ForRanks(ranks, s.countRanks)
	return s, info, wire.Unanswered(err)
}

// embeds goes by the routes, since vLLM has only those that its model can serve. One that exists refuses a GET with a 405.
func (s *server) embeds(ctx context.Context) bool {
	status := func(path string) int { return wire.Status(s.client.Get(ctx, path, nil)) }
	return status(completionsRoute) == http.StatusNotFound && slices.ContainsFunc([]string{"/pooling", "/v1/audio/transcriptions"},
		func(path string) bool { return status(path) == http.StatusMethodNotAllowed })
}

func (s *server) Health(ctx context.Context) error {
	if s.info.Router {
		return s.client.RouterHealth(ctx)
	}
	s.placer.Recount(ctx)
	return s.client.Get(ctx, "/health", nil)
}

func (s *server) Tokenize(ctx context.Context, text string) ([]int32, error) {
	return s.client.Tokenize(ctx, struct {
		Prompt     string `json:"prompt"`
		AddSpecial bool   `json:"add_special_tokens"`
	}{Prompt: text})
}

// common is what both routes take at the top of a request.
type common struct {
	// Model also has a leg refused by an engine that has just come back with another.
	Model         string             `json:"model"`
	Stream        bool               `json:"stream"`
	StreamOptions wire.StreamOptions `json:"stream_options"`
	CacheSalt     string             `json:"cache_salt,omitzero"`
	Priority      *int               `json:"priority,omitzero"`
}

type sampling struct {
	wire.Sampling
	RepetitionPenalty float64 `json:"repetition_penalty"`
	Seed              *int64  `json:"seed,omitzero"`
	MaxTokens         int     `json:"max_tokens"`
	MinTokens         int     `json:"min_tokens"`
	StopIDs           []int32 `json:"stop_token_ids"`
	IgnoreEOS         bool    `json:"ignore_eos"`
	Logprobs          *int    `json:"logprobs,omitzero"`
	Structured        struct {
		EBNF          string `json:"grammar,omitzero"`
		StructuralTag string `json:"structural_tag,omitzero"`
	} `json:"structured_outputs,omitzero"`
}

func (s *server) Start(ctx context.Context, leg *engine.Leg) (engine.Stream, error) {
	top := common{cmp.Or(leg.Adapter, s.info.Name), true, wire.StreamOptions{IncludeUsage: true, Continuous: leg.Media != nil}, leg.CacheSalt, leg.Priority}
	request := wire.Request{Leg: leg, Path: completionsRoute, PromptName: "prompt", Decode: wire.ChoicesDecoder(leg)}
	if leg.Media != nil {
		request.Members = contentParts(leg.Media)
	}
	if s.generates(leg) {
		request.Path, request.PromptName, request.Settings = generateRoute, "token_ids", s.forGenerate(top, leg)
		if !s.generateStreams.Load() {
			request.Decode = s.noteStreaming(request.Decode)
		}
	} else {
		request.Settings = struct {
			common
			sampling
			ReturnIDs   bool           `json:"return_token_ids"`
			AddSpecial  bool           `json:"add_special_tokens"`
			TokensAsIDs bool           `json:"return_tokens_as_token_ids"`
			Extra       jsontext.Value `json:",embed"`
		}{common: top, sampling: samplingOf(leg), ReturnIDs: true, TokensAsIDs: leg.Logprobs, Extra: leg.Extra}
	}
	return s.placer.Start(leg, func(place wire.Place) (engine.Stream, error) {
		request.Header = place.Header
		return s.client.Start(ctx, request)
	})
}

// generates reports whether a leg takes generateRoute. One that could do without takes it only where it is known to work.
func (s *server) generates(leg *engine.Leg) bool {
	switch {
	case leg.Media != nil:
		return true
	case leg.Grammar != nil:
		return s.hasGenerate
	}
	return s.hasGenerate && s.generateStreams.Load() && s.uncapped.Load()
}

func (s *server) noteStreaming(decode wire.Decoder) wire.Decoder {
	return func(event []byte, chunk *engine.Chunk) error {
		err := decode(event, chunk)
		s.generateStreams.CompareAndSwap(false, len(chunk.IDs) > 0)
		return err
	}
}

func (s *server) forGenerate(top common, leg *engine.Leg) any {
	type transfer struct {
		KV jsontext.Value `json:"kv_transfer_params,omitzero"`
		EC jsontext.Value `json:"ec_transfer_params,omitzero"`
	}
	type params struct {
		sampling
		Detokenize *bool          `json:"detokenize,omitzero"`
		Arguments  jsontext.Value `json:"extra_args,omitzero"`
		Others     jsontext.Value `json:",embed"`
	}
	extra := wire.SplitExtra[struct {
		transfer
		Arguments jsontext.Value `json:"vllm_xargs"`
		Others    jsontext.Value `json:",embed"`
	}](leg)
	var detokenize *bool
	if !s.isRust {
		detokenize = new(false)
	}
	return struct {
		common
		transfer
		Sampling       params `json:"sampling_params"`
		ReasoningEnded bool   `json:"reasoning_ended"`
	}{top, extra.transfer, params{samplingOf(leg), detokenize, extra.Arguments, extra.Others}, true}
}

func samplingOf(leg *engine.Leg) sampling {
	s := sampling{Seed: wire.FixedSeed(leg.Sampling.Seed), MaxTokens: leg.MaxTokens, MinTokens: leg.Minimum(), StopIDs: leg.StopIDs, IgnoreEOS: leg.IgnoreEOS}
	s.Sampling, s.RepetitionPenalty = wire.SamplingOf(leg.Sampling)
	s.CarryPenalties(leg)
	if leg.Logprobs {
		s.Logprobs = &leg.TopLogprobs
	}
	if leg.Grammar != nil {
		s.Structured.EBNF, s.Structured.StructuralTag = leg.Grammar.EBNF, leg.Grammar.StructuralTag
	}
	return s
}
