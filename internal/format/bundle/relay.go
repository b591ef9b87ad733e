package bundle

import (
	"cmp"

	"gasket/chat"
)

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
