package turn

import (
	"cmp"

	"gasket/chat"
	"gasket/internal/format/parse"
	"gasket/internal/gateway/engine"
)

// withDefaults returns the request as the engine's own chat route would understand it, under gasket's flags.
func (s *Source) withDefaults(req *chat.Request, told *engine.Settings) *chat.Request {
	filled := *req
	filled.Sampling = req.Sampling.Or(s.model.Override).Or(told.Sampling).Or(s.model.Sampling)
	if req.MaxTokens == 0 && s.model.MaxTokens == 0 && told.MaxTokens > 0 {
		filled.MaxTokens = max(told.MaxTokens, req.MinTokens)
	}
	if last := &req.Messages[len(req.Messages)-1]; told.Continues && !req.EndingChosen && last.Role == chat.Assistant &&
		last.Calls == nil && last.Content+last.Reasoning != "" {
		filled.Ending = chat.ContinueMessage
	}
	return &filled
}

// strictness is the operator's, or else at least the engine's own.
func (s *Source) strictness(told *engine.Settings) parse.Strictness {
	if s.config.StrictAsEngine && told.HoldsCalls {
		return parse.Parameter
	}
	return s.config.Strictness
}

// logDefaults says what a request that sets nothing gets, and where each value comes from.
func (s *Source) logDefaults(address string, told *engine.Settings) {
	attrs := []any{"engine", address}
	add := func(name string, value any, source string) {
		attrs = append(attrs, name, value, name+"_from", source)
	}
	layers := []struct {
		source   string
		sampling chat.Sampling
	}{{"flag", s.model.Override}, {"engine", told.Sampling}, {"model", s.model.Recommended}, {"neutral", s.model.Sampling}}
	for i, name := range samplingNames {
		for _, layer := range layers {
			if value := samplingValues(layer.sampling)[i]; value != nil {
				add(name, *value, layer.source)
				break
			}
		}
	}
	if seed := told.Sampling.Seed; seed != nil {
		add("seed", *seed, "engine")
	}
	if limit := cmp.Or(s.model.MaxTokens, told.MaxTokens); s.model.MaxTokens > 0 {
		add("max_tokens", limit, "flag")
	} else if limit > 0 {
		add("max_tokens", limit, "engine")
	}
	if s.strictness(told) != s.config.Strictness {
		add("strict", "parameter", "engine")
	}
	s.config.Log.Info("defaults", attrs...)
}

var samplingNames = [...]string{"temperature", "top_p", "top_k", "min_p", "repetition_penalty", "presence_penalty", "frequency_penalty"}

func samplingValues(s chat.Sampling) [len(samplingNames)]*float64 {
	var topK *float64
	if s.TopK != nil {
		topK = new(float64(*s.TopK))
	}
	return [...]*float64{s.Temperature, s.TopP, topK, s.MinP, s.RepetitionPenalty, s.PresencePenalty, s.FrequencyPenalty}
}
