// Package llamacpp runs legs on llama.cpp's llama-server.
package llamacpp

import (
	"context"
	"maps"
	"math"

	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/wire"
)

// ban is a bias that no logit overcomes.
const ban = -1e9

type server struct{ client *wire.Client }

// Connect learns what the server runs. The model is its entry in /v1/models.
func Connect(ctx context.Context, client *wire.Client, model wire.Model) (engine.Engine, engine.Info, error) {
	var props struct {
		Path string `json:"model_path"`
		Slot struct {
			Context int `json:"n_ctx"`
		} `json:"default_generation_settings"`
		Takes struct {
			Images bool `json:"vision"`
			Audio  bool `json:"audio"`
		} `json:"modalities"`
	}
	// Unlike /v1/models, this route wants the key.
	err := client.Get(ctx, "/props", &props)
	return &server{client}, engine.Info{
		Kind: engine.LlamaCpp, Name: model.ID, Root: props.Path, ContextLength: props.Slot.Context,
		TakesMedia: props.Takes.Images || props.Takes.Audio,
	}, err
}

func (s *server) Health(ctx context.Context) error { return s.client.Get(ctx, "/health", nil) }

func (s *server) Tokenize(ctx context.Context, text string) ([]int32, error) {
	return s.client.Tokenize(ctx, struct {
		Content      string `json:"content"`
		AddSpecial   bool   `json:"add_special"`
		ParseSpecial bool   `json:"parse_special"`
	}{Content: text, ParseSpecial: true})
}

func (s *server) Start(ctx context.Context, leg *engine.Leg) (engine.Stream, error) {
	switch {
	case leg.Grammar != nil && leg.Grammar.GBNF == "":
		return nil, s.client.Errorf(engine.GrammarRefused, "llama.cpp takes only GBNF grammars, and no structural tags")
	case leg.Minimum() > 0 && !leg.IgnoreEOS:
		return s.startWithMinimum(ctx, leg)
	}
	return s.start(ctx, leg)
}

func (s *server) start(ctx context.Context, leg *engine.Leg) (engine.Stream, error) {
	body := wire.NewBody()
	body.Raw("stream", "true")
	body.Raw("return_tokens", "true")
	// Progress events carry the cached count before the first token.
	body.Raw("return_progress", "true")
	// The last event would repeat the whole prompt.
	body.Raw("response_fields", `["content","tokens","stop","stop_type","tokens_predicted","timings"]`)
	body.Int("n_predict", int64(leg.MaxTokens))
	body.Bool("ignore_eos", leg.IgnoreEOS)
	// There is no salt, so a request that must not share a prefix uses no cache.
	body.Bool("cache_prompt", leg.CacheSalt == "")
	addSampling(body, leg)
	if leg.Logprobs {
		body.Int("n_probs", int64(max(1, leg.TopLogprobs)))
	}
	if leg.Grammar != nil {
		body.String("grammar", leg.Grammar.GBNF)
	}
	body.IDs("prompt", leg.Prompt)
	// The server takes no stop ids: the stream ends the leg when it sees one.
	decoder := &decoder{client: s.client, leg: leg}
	return s.client.Start(ctx, wire.Request{Leg: leg, Path: "/completion", Body: body, Decode: decoder.decode, SingleUse: true})
}

func addSampling(body *wire.Body, leg *engine.Leg) {
	sampling := body.Sampling(leg.Sampling)
	body.Int("top_k", int64(max(*sampling.TopK, 0)))
	body.Float("repeat_penalty", *sampling.RepetitionPenalty)
	if *sampling.RepetitionPenalty != 1 {
		// Elsewhere this penalty covers the whole context, and here only 64 tokens by default.
		body.Int("repeat_last_n", int64(len(leg.Prompt)+leg.MaxTokens))
	}
	if sampling.Seed != nil {
		// A seed has 32 bits, and the highest one asks for a random seed.
		body.Int("seed", int64(uint64(*sampling.Seed)%math.MaxUint32))
	}
	body.LogitBias(sampling.LogitBias)
}

// withoutStops returns the leg's first part, in which no stop token can be chosen.
func withoutStops(leg *engine.Leg) *engine.Leg {
	first := *leg
	first.MaxTokens, first.IgnoreEOS = leg.Minimum(), true
	first.Sampling.LogitBias = map[int32]float64{}
	maps.Copy(first.Sampling.LogitBias, leg.Sampling.LogitBias)
	for _, id := range leg.StopIDs {
		first.Sampling.LogitBias[id] = ban
	}
	return &first
}
