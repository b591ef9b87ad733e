package llamacpp

import (
	"context"
	"math"
	"strings"

	"gasket/chat"
	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/wire"
)

func (s *server) Settings(ctx context.Context) (engine.Settings, error) {
	var props struct {
		Template string `json:"chat_template"`
		Slot     struct {
			Params struct {
				wire.ReportedSampling
				Seed  *int64 `json:"seed"`
				Limit int    `json:"n_predict"`
			} `json:"params"`
		} `json:"default_generation_settings"`
	}
	if err := wire.Unanswered(s.client.Get(ctx, "/props", &props)); err != nil {
		return engine.Settings{}, err
	}
	params := &props.Slot.Params
	settings := engine.Settings{Sampling: params.Sampling(), MaxTokens: max(params.Limit, 0), Template: props.Template, HoldsCalls: true}
	if seed := params.Seed; seed != nil && *seed >= 0 && *seed < math.MaxUint32 {
		settings.Sampling.Seed = seed
	}
	prompt, err := s.applyTemplate(ctx, engine.Conversation{
		Messages: []engine.Message{{Role: chat.User, Content: "Hi"}, {Role: chat.Assistant, Content: engine.CheckLiteral}},
	})
	// Only --no-prefill-assistant stops it from continuing.
	settings.Continues = !strings.Contains(prompt, engine.CheckLiteral) || strings.HasSuffix(prompt, engine.CheckLiteral)
	if params.Limit < 0 {
		settings.FindMaxTokens = s.defaultLimit
	}
	return settings, err
}

// defaultLimit finds --n-predict, which /props gives as -1 whatever it is. Only a finished generation tells.
func (s *server) defaultLimit(ctx context.Context) (int, error) {
	type request struct {
		Prompt    []int32 `json:"prompt"`
		Grammar   string  `json:"grammar"`
		IgnoreEOS bool    `json:"ignore_eos"`
	}
	var reply struct {
		Settings struct {
			Limit int `json:"n_predict"`
		} `json:"generation_settings"`
	}
	err := s.client.Post(ctx, "/completion", request{Prompt: []int32{0}, Grammar: `root ::= "` + engine.CheckLiteral + `"`}, &reply)
	return max(reply.Settings.Limit, 0), wire.Unanswered(err)
}

func (s *server) applyTemplate(ctx context.Context, conversation engine.Conversation) (string, error) {
	var reply struct {
		Prompt string `json:"prompt"`
	}
	err := s.client.Post(ctx, "/apply-template", conversation, &reply)
	return reply.Prompt, wire.Unanswered(err)
}

func (s *server) Render(ctx context.Context, conversation engine.Conversation) ([]int32, error) {
	prompt, err := s.applyTemplate(ctx, conversation)
	if prompt == "" {
		return nil, err
	}
	// The text lacks an opening token that the tokenizer adds.
	ids, err := s.client.Tokenize(ctx, tokenizeRequest{Content: prompt, AddSpecial: true, ParseSpecial: true})
	return ids, wire.Unanswered(err)
}
