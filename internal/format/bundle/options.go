package bundle

import (
	"cmp"
	"encoding/json"
	"fmt"

	"gasket/chat"
	"gasket/dialect"
	"gasket/internal/format/prompt"
	"gasket/internal/format/spec"
	"gasket/internal/weights/checkpoint"
)

// Options has the fields of the public model.Options, which describes them and converts to it.
type Options struct {
	Dialect                                 *dialect.Dialect
	ChatTemplate                            string
	DefaultTemplateArgs, GenerationOverride json.RawMessage
	CacheBytes                              int
	MaxTemplateSteps, MaxTemplateBytes      int
	OptionName                              func(field string) string
}

// NamedDialect returns the dialect that replaces detection, or nil.
func (o *Options) NamedDialect() *spec.Dialect { return (*spec.Handle)(o.Dialect).Dialect() }

func (o *Options) name(field string) string { return prompt.OptionName(o.OptionName).Of(field) }

// Validate finds the mistakes that need no model to be seen.
func (o *Options) Validate() error {
	if _, _, err := checkpoint.Templates(o.ChatTemplate); err != nil {
		return fmt.Errorf("%s %w", o.name("ChatTemplate"), err)
	}
	if _, err := parseDefaultArgs(o.DefaultTemplateArgs); err != nil {
		return fmt.Errorf("%s %w", o.name("DefaultTemplateArgs"), err)
	}
	if _, err := parseOverride(o.GenerationOverride); err != nil {
		return fmt.Errorf("%s %w", o.name("GenerationOverride"), err)
	}
	return nil
}

// RequestDefaults returns a function that fills a request with the operator's settings, for an upstream
// that renders the prompt itself. The options must have passed Validate.
func (o *Options) RequestDefaults() func(*chat.Request) *chat.Request {
	args, _ := parseDefaultArgs(o.DefaultTemplateArgs)
	override, _ := parseOverride(o.GenerationOverride)
	sampling, _ := checkedSampling(override)
	return func(req *chat.Request) *chat.Request {
		filled := *args.fill(req)
		filled.Sampling = req.Sampling.Or(sampling)
		if most := override.MaxNewTokens; most != nil {
			filled.MaxTokens = min(cmp.Or(req.MaxTokens, *most), *most)
		}
		return &filled
	}
}
