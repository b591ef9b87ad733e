// Package vllm runs legs on vLLM.
package vllm

import (
	"context"
	"net/http"

	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/wire"
)

const (
	completionsRoute = "/v1/completions"
	// generateRoute exists only with --enable-scale-out. It is the one way past a reasoning parser's gate on grammars.
	generateRoute = "/inference/v1/generate"
)

type server struct {
	client      *wire.Client
	hasGenerate bool
}

// Connect learns what the server offers. The model is its entry in /v1/models.
func Connect(ctx context.Context, client *wire.Client, model wire.Model) (engine.Engine, engine.Info, error) {
	info := engine.Info{Kind: engine.VLLM, Name: model.ID, Root: model.Root, ContextLength: model.MaxModelLen}
	// Where the route exists it finds fault with an empty request, and generates nothing.
	err := client.Post(ctx, generateRoute, struct{}{}, nil)
	status := wire.Status(err)
	if err != nil && status == 0 {
		return nil, info, err
	}
	return &server{client, status == http.StatusBadRequest || status == http.StatusUnprocessableEntity}, info, nil
}

func (s *server) Health(ctx context.Context) error { return s.client.Get(ctx, "/health", nil) }

func (s *server) Tokenize(ctx context.Context, text string) ([]int32, error) {
	return s.client.Tokenize(ctx, struct {
		Prompt     string `json:"prompt"`
		AddSpecial bool   `json:"add_special_tokens"`
	}{Prompt: text})
}

func (s *server) Start(ctx context.Context, leg *engine.Leg) (engine.Stream, error) {
	body := wire.NewBody()
	request := wire.Request{Leg: leg, Path: completionsRoute, Body: body, Decode: wire.ChoicesDecoder(leg)}
	body.Raw("stream", "true")
	body.Raw("stream_options", `{"include_usage":true}`)
	body.String("cache_salt", leg.CacheSalt)
	if leg.Priority != 0 {
		body.Int("priority", int64(leg.Priority))
	}
	if leg.Grammar != nil && s.hasGenerate {
		request.Path = generateRoute
		body.Raw("reasoning_ended", "true")
		body.Object("sampling_params", func() { addSampling(body, leg) })
		body.IDs("token_ids", leg.Prompt)
	} else {
		body.Raw("return_token_ids", "true")
		body.Raw("add_special_tokens", "false")
		body.Bool("return_tokens_as_token_ids", leg.Logprobs)
		addSampling(body, leg)
		body.IDs("prompt", leg.Prompt)
	}
	return s.client.Start(ctx, request)
}

func addSampling(body *wire.Body, leg *engine.Leg) {
	sampling := body.Sampling(leg.Sampling)
	body.Int("top_k", int64(max(*sampling.TopK, 0)))
	body.Float("repetition_penalty", *sampling.RepetitionPenalty)
	if sampling.Seed != nil {
		body.Int("seed", *sampling.Seed)
	}
	body.LogitBias(sampling.LogitBias)
	body.Int("max_tokens", int64(leg.MaxTokens))
	body.Int("min_tokens", int64(leg.Minimum()))
	body.IDs("stop_token_ids", leg.StopIDs)
	body.Bool("ignore_eos", leg.IgnoreEOS)
	if leg.Logprobs {
		body.Int("logprobs", int64(leg.TopLogprobs))
	}
	if grammar := leg.Grammar; grammar != nil {
		body.Object("structured_outputs", func() {
			body.String("grammar", grammar.EBNF)
			body.String("structural_tag", grammar.StructuralTag)
		})
	}
}
