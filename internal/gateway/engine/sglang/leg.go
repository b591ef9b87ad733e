package sglang

import (
	"context"
	"crypto/rand"

	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/wire"
)

const (
	generateRoute    = "/generate"
	completionsRoute = "/v1/completions"
	// cumulativeInterval is the tokens in an event where each one repeats the whole output.
	cumulativeInterval = 8
)

func (s *server) Start(ctx context.Context, leg *engine.Leg) (engine.Stream, error) {
	// An abort matches every id that it is a prefix of, so ids are random and of one length.
	id := rand.Text()
	body := wire.NewBody()
	request := wire.Request{Leg: leg, Body: body, Abort: func(ctx context.Context) { s.abort(ctx, id) }}
	body.String("rid", id)
	body.Raw("stream", "true")
	body.String("cache_salt", leg.CacheSalt)
	body.String("extra_key", leg.CacheSalt) // The salt's name in older builds.
	if leg.Priority != 0 {
		body.Int("priority", int64(leg.Priority))
	}
	// Only /generate gives ids with log-probabilities, and takes a structural tag as it is.
	if s.completions && !leg.Logprobs && (leg.Grammar == nil || leg.Grammar.StructuralTag == "") {
		request.Path, request.Decode = completionsRoute, wire.ChoicesDecoder(leg)
		s.addCompletion(body, leg)
	} else {
		request.Path, request.Decode = generateRoute, decoder{leg, s.incremental}.decode
		s.addGenerate(body, leg)
	}
	return s.client.Start(ctx, request)
}

// abort comes before the disconnect: some builds go on decoding after one, and then ignore an abort.
func (s *server) abort(ctx context.Context, id string) {
	_ = s.client.Post(ctx, "/abort_request", struct { // If this fails, the disconnect is all that is left.
		ID string `json:"rid"`
	}{id}, nil)
}

func (s *server) addCompletion(body *wire.Body, leg *engine.Leg) {
	body.String("model", s.name)
	body.Raw("return_token_ids", "true")
	body.Raw("stream_options", `{"include_usage":true}`)
	body.Int("max_tokens", int64(leg.MaxTokens))
	body.Int("min_tokens", int64(leg.Minimum()))
	addSampling(body, leg, "seed")
	body.IDs("prompt", leg.Prompt)
}

func (s *server) addGenerate(body *wire.Body, leg *engine.Leg) {
	if leg.Logprobs {
		body.Raw("return_logprob", "true")
		body.Int("top_logprobs_num", int64(leg.TopLogprobs))
	}
	body.Object("sampling_params", func() {
		body.Int("max_new_tokens", int64(leg.MaxTokens))
		body.Int("min_new_tokens", int64(leg.Minimum()))
		if !s.incremental {
			body.Int("stream_interval", cumulativeInterval)
		}
		addSampling(body, leg, "sampling_seed")
	})
	body.IDs("input_ids", leg.Prompt)
}

func addSampling(body *wire.Body, leg *engine.Leg, seedName string) {
	sampling := body.Sampling(leg.Sampling)
	topK := *sampling.TopK
	if topK <= 0 {
		topK = -1 // 0 is an error here.
	}
	body.Int("top_k", int64(topK))
	body.Float("repetition_penalty", *sampling.RepetitionPenalty)
	if sampling.Seed != nil {
		body.Int(seedName, *sampling.Seed)
	}
	body.LogitBias(sampling.LogitBias)
	body.IDs("stop_token_ids", leg.StopIDs)
	body.Bool("ignore_eos", leg.IgnoreEOS)
	if grammar := leg.Grammar; grammar != nil {
		body.String("ebnf", grammar.EBNF)
		body.String("structural_tag", grammar.StructuralTag)
	}
}

// decoder reads the events of /generate.
type decoder struct {
	leg         *engine.Leg
	incremental bool
}

func (d decoder) decode(event []byte, chunk *engine.Chunk) (err error) {
	var ids, meta []byte
	for key, value := range wire.Members(event) {
		switch string(key) {
		case "error", "message":
			return wire.ReadFault(event)
		case "output_ids":
			ids = value
		case "meta_info":
			meta = value
		}
	}
	if meta == nil {
		return wire.ErrMalformed
	}
	if err := decodeMeta(meta, chunk); err != nil {
		return err
	}
	held, repeated := len(chunk.IDs), 0
	if chunk.IDs, err = wire.AppendIDs(chunk.IDs, ids); err != nil {
		return err
	}
	if !d.incremental {
		repeated = min(chunk.Generated, len(chunk.IDs)-held)
		chunk.IDs = append(chunk.IDs[:held], chunk.IDs[held+repeated:]...)
	}
	chunk.Generated += len(chunk.IDs) - held
	if d.leg.Logprobs {
		decodeLogprobs(meta, repeated, d.leg.TopLogprobs, chunk)
	}
	return nil
}

func decodeMeta(meta []byte, chunk *engine.Chunk) (err error) {
	for key, value := range wire.Members(meta) {
		switch string(key) {
		case "cached_tokens":
			chunk.Cached, chunk.CachedKnown = wire.Int(value)
		case "finish_reason":
			if !wire.IsNull(wire.Member(value, "status_code")) {
				return wire.ReadFault(value)
			}
			if chunk.Finish, err = wire.ReadFinish(wire.Member(value, "type")); err != nil {
				return err
			}
		}
	}
	return nil
}

// decodeLogprobs reads the entries after those that earlier events had.
func decodeLogprobs(meta []byte, repeated, top int, chunk *engine.Chunk) {
	held, position := len(chunk.Logprobs), -repeated
	for entry := range wire.Elements(wire.Member(meta, "output_token_logprobs")) {
		if position++; position > 0 {
			chunk.Logprobs = append(chunk.Logprobs, readToken(entry))
		}
	}
	position = -repeated
	for entries := range wire.Elements(wire.Member(meta, "output_top_logprobs")) {
		if position >= 0 && held+position < len(chunk.Logprobs) {
			var tokens []backend.Token
			for entry := range wire.Elements(entries) {
				tokens = append(tokens, readToken(entry))
			}
			chunk.Logprobs[held+position].Top = wire.Likeliest(tokens, top)
		}
		position++
	}
}

// readToken reads [logprob, id, text].
func readToken(entry []byte) (token backend.Token) {
	first := true
	for value := range wire.Elements(entry) {
		if !first {
			id, _ := wire.Int(value)
			token.ID = int32(id)
			break
		}
		token.Logprob, first = wire.Logprob(value), false
	}
	return token
}
