package sglang

import (
	"context"
	"errors"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"

	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/wire"
)

// router is SGLang behind sglang-router, which takes ids only on /generate, and passes on only the fields that it knows.
type router struct{ *server }

// ConnectRouter is Connect for a router. The context length is 0 if its workers do not tell.
func ConnectRouter(ctx context.Context, client *wire.Client, model wire.Model) (engine.Engine, engine.Info, error) {
	var loaded loadedModel
	if err := describe(ctx, client, "model_info", &loaded); err != nil {
		return nil, engine.Info{}, err
	}
	r := router{&server{client: client, name: model.ID, routed: true, placer: wire.ForRouter()}}
	info, err := loaded.info(model), r.Health(ctx)
	if info.Router = true; err == nil {
		info.ContextLength, err = r.measureContext(ctx)
	}
	return r, info, err
}

func (r router) Health(ctx context.Context) error { return r.client.RouterHealth(ctx) }

// carried are the engine's own fields that a client may be allowed, and that the router does not drop.
var carried = []string{"lora_path", "custom_logit_processor", "session_params", "data_parallel_rank"}

func (r router) Start(ctx context.Context, leg *engine.Leg) (engine.Stream, error) {
	var lost string
	for name := range wire.Members(leg.Extra) {
		if !slices.Contains(carried, string(name)) {
			lost = string(name)
		}
	}
	if len(leg.Sampling.LogitBias) > 0 {
		lost = "logit_bias"
	}
	if leg.Grammar != nil && leg.Grammar.StructuralTag != "" {
		lost = "structural_tag"
	}
	if lost != "" {
		return nil, r.client.Errorf(engine.Rejected, "SGLang's router would drop %s from a request with token ids", lost)
	}
	if seed := wire.FixedSeed(leg.Sampling.Seed); seed != nil && *seed < 0 {
		unsigned := *leg
		unsigned.Sampling.Seed, leg = new(*seed&math.MaxInt64), &unsigned // The router refuses a sign.
	}
	return r.server.Start(ctx, leg)
}

const checkGrammar = `root ::= "` + engine.CheckLiteral + `"`

// promptMargin is how much shorter than its context SGLang wants a prompt.
const promptMargin = 6

var overflow = regexp.MustCompile(`maximum context length (?:of|is) (\d+) tokens.* (\d+) tokens from the input`)

// measureContext asks for more tokens than any context holds, and reads the worker's refusal, since the router keeps
// /server_info to itself. A worker that shortens the request in place of refusing it is stopped by the grammar.
func (r router) measureContext(ctx context.Context) (int, error) {
	stream, err := r.Start(ctx, &engine.Leg{Prompt: []int32{0}, MaxTokens: math.MaxInt32, Grammar: &engine.Grammar{EBNF: checkGrammar}})
	if err == nil {
		defer stream.Close()
		_, err = stream.Next()
	}
	failure, ok := errors.AsType[*engine.Error](err)
	if !ok {
		return 0, err
	}
	if match := overflow.FindStringSubmatch(failure.Whole); match != nil {
		limit, _ := strconv.Atoi(match[1]) // These are digits.
		// The count of the one-token prompt includes what speculation reserves.
		input, _ := strconv.Atoi(match[2])
		return limit - (input - 1) - promptMargin, nil
	}
	if slices.Contains([]engine.Cause{engine.Overflow, engine.GrammarRefused, engine.Rejected}, failure.Cause) {
		return 0, nil
	}
	return 0, err
}

// Spell stands in for /tokenize. The router's /v1/tokenize uses a tokenizer of its own, if it has one.
func (r router) Spell(ctx context.Context) (string, []int32, error) {
	type params struct {
		EBNF      string `json:"ebnf"`
		MaxTokens int    `json:"max_new_tokens"`
	}
	var reply struct {
		Text string  `json:"text"`
		IDs  []int32 `json:"output_ids"`
	}
	err := r.client.Post(ctx, generateRoute, struct {
		Prompt []int32 `json:"input_ids"`
		Params params  `json:"sampling_params"`
	}{[]int32{0}, params{checkGrammar, len(engine.CheckLiteral) + 1}}, &reply)
	if wire.Status(err) == http.StatusBadRequest { // It has no grammars.
		err = nil
	}
	return reply.Text, reply.IDs, err
}
