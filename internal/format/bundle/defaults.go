package bundle

import (
	"errors"
	"fmt"
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/prompt"
	"gasket/internal/weights/checkpoint"
)

// templateArgs are the operator's defaults for the template's variables.
type templateArgs map[string]jsontext.Value

func parseDefaultArgs(source []byte) (templateArgs, error) {
	var args templateArgs
	if len(source) == 0 {
		return nil, nil
	}
	if err := json.Unmarshal(source, &args); err != nil {
		return nil, fmt.Errorf(`must be a JSON object, such as {"enable_thinking": false}: %w`, err)
	}
	return args, nil
}

// fill returns req with the defaults that it does not overrule. What it says of thinking
// overrules the defaults under every name, since clients and operators use different ones.
func (defaults templateArgs) fill(req *chat.Request) *chat.Request {
	if len(defaults) == 0 {
		return req
	}
	args := maps.Clone(defaults)
	on, effort := prompt.Thinking(req)
	if on != nil {
		delete(args, "thinking")
		delete(args, "enable_thinking")
	}
	if effort != "" || on != nil && (!*on || string(args["reasoning_effort"]) == `"none"`) {
		delete(args, "reasoning_effort")
	}
	if req.ThinkingBudget != nil || on != nil && (!*on || string(args["thinking_budget"]) == "0") {
		delete(args, "thinking_budget")
	}
	lenient := json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	var own templateArgs
	if len(req.TemplateArgs) > 0 && json.Unmarshal(req.TemplateArgs, &own, lenient) != nil {
		return req
	}
	maps.Copy(args, own)
	filled := *req
	filled.TemplateArgs, _ = json.Marshal(args, lenient) // Every value has just been read as JSON.
	return &filled
}

func parseOverride(source []byte) (checkpoint.Generation, error) {
	var g checkpoint.Generation
	if len(source) == 0 {
		return g, nil
	}
	if err := json.Unmarshal(source, &g); err != nil {
		return g, fmt.Errorf(`must be a JSON object, such as {"temperature": 0.6}: %w`, err)
	}
	if _, err := checkedSampling(g); err != nil {
		return g, fmt.Errorf("is out of range: %w", err)
	}
	if g.MaxNewTokens != nil && *g.MaxNewTokens < 1 {
		return g, errors.New("is out of range: max_new_tokens must be at least 1")
	}
	return g, nil
}

// setSampling lays the operator's settings over the model's, and those over neutral ones.
func (m *Model) setSampling(own checkpoint.Generation, overrideSource []byte) {
	override, _ := parseOverride(overrideSource) // Validate has read it.
	if override.MaxNewTokens != nil {
		m.MaxTokens = *override.MaxNewTokens
	}
	m.Override, _ = checkedSampling(override)
	// A value of the model's that no engine would take is left out, or every request would fail.
	m.Recommended, _ = checkedSampling(own)
	m.Sampling = m.Override.Or(m.Recommended).Or(chat.NeutralSampling())
}

// checkedSampling returns the settings that are in range, and an error for the others.
func checkedSampling(g checkpoint.Generation) (chat.Sampling, error) {
	var errs []error
	check := func(name string, value *float64, rule string, holds func(float64) bool) *float64 {
		if value == nil || holds(*value) {
			return value
		}
		errs = append(errs, fmt.Errorf("%s must be %s", name, rule))
		return nil
	}
	penalty := func(v float64) bool { return -2 <= v && v <= 2 }
	s := chat.Sampling{
		Temperature:       check("temperature", g.Temperature, "at least 0", func(v float64) bool { return v >= 0 }),
		TopP:              check("top_p", g.TopP, "above 0 and at most 1", func(v float64) bool { return 0 < v && v <= 1 }),
		MinP:              check("min_p", g.MinP, "from 0 to 1", func(v float64) bool { return 0 <= v && v <= 1 }),
		RepetitionPenalty: check("repetition_penalty", g.RepetitionPenalty, "above 0", func(v float64) bool { return v > 0 }),
		PresencePenalty:   check("presence_penalty", g.PresencePenalty, "from -2 to 2", penalty),
		FrequencyPenalty:  check("frequency_penalty", g.FrequencyPenalty, "from -2 to 2", penalty),
	}
	if g.TopK != nil {
		s.TopK = new(max(*g.TopK, 0))
	}
	return s, errors.Join(errs...)
}
