package sglang

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/wire"
)

// rankState has the environment only under SGLANG_EXPOSE_OWN_ENV_VARS.
type rankState struct {
	Environment struct {
		StrictLevel string `json:"SGLANG_TOOL_STRICT_LEVEL"`
	} `json:"env_vars"`
}

// holdsCalls counts level 1 too. It allows only declared names, which gasket checks together with the schemas.
func holdsCalls(rank rankState) bool {
	return rank.Environment.StrictLevel == "1" || rank.Environment.StrictLevel == "2"
}

func (s *server) Settings(ctx context.Context) (engine.Settings, error) {
	var told struct {
		Preferred    jsontext.Value `json:"preferred_sampling_params"`
		Defaults     string         `json:"sampling_defaults"`
		Template     string         `json:"chat_template"`
		TemplateArgs jsontext.Value `json:"default_chat_template_kwargs"`
		Ranks        []rankState    `json:"internal_states"`
	}
	for _, route := range []string{"server_info", "model_info"} {
		if err := wire.Unanswered(describe(ctx, s.client, route, &told)); err != nil {
			return engine.Settings{}, err
		}
	}
	var preferred struct {
		wire.ReportedSampling
		Limit int `json:"max_new_tokens"`
	}
	_ = json.Unmarshal(objectOf(told.Preferred), &preferred) // With none, nothing is preferred.
	settings := engine.Settings{
		Sampling: preferred.Sampling(), MaxTokens: preferred.Limit, TemplateFile: told.Template, TemplateArgs: objectOf(told.TemplateArgs),
		HoldsCalls: slices.ContainsFunc(told.Ranks, holdsCalls),
	}
	if told.Defaults == "openai" {
		settings.Sampling = settings.Sampling.Or(chat.NeutralSampling())
	}
	return settings, nil
}

// objectOf returns an object, or nil. Some builds report a flag's JSON as the string that was typed.
func objectOf(value jsontext.Value) jsontext.Value {
	if text, err := jsontext.AppendUnquote(nil, value); err == nil {
		value = text
	}
	if value.Kind() != '{' || !value.IsValid() {
		return nil
	}
	return value
}

func (s *server) Render(ctx context.Context, conversation engine.Conversation) ([]int32, error) {
	ids, err := s.client.Tokenize(ctx, conversation)
	return ids, wire.Unanswered(err)
}
