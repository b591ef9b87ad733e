// Package adopt makes gasket's prompts those that the engine's operator chose. It has the engine render two short
// conversations, and looks for the template and the default variables with which gasket renders the same.
package adopt

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"gasket/internal/codec/textfile"
	"gasket/internal/format/bundle"
	"gasket/internal/gateway/engine"
)

// Result is the closest that gasket can come to the engine's prompts.
type Result struct {
	// Model is the one to serve.
	Model *bundle.Model
	// Template says that the engine's template was adopted, and TemplateArgs holds the variables that were.
	Template     bool
	TemplateArgs string
	Difference
}

// switches are the variables that show in a rendering although no route reports them.
func switches() []string {
	all := []string{`{"enable_thinking":true}`, `{"enable_thinking":false}`}
	for _, thinking := range []string{"", `"enable_thinking":true,`} {
		for _, effort := range []string{"low", "medium", "high", "max", "xhigh", "minimal"} {
			all = append(all, `{`+thinking+`"reasoning_effort":"`+effort+`"}`)
		}
	}
	return all
}

// candidate is a template that may be the engine's.
type candidate struct {
	// model has no default variables.
	model *bundle.Model
	// adopted is the template to serve if this one fits, or empty for the model's own.
	adopted string
	// standIn marks the model's own template where gasket has the vendor's renderer in its place.
	standIn bool
	// excusesTools says that other text on tools is the engine's own doing, and no sign of another template.
	excusesTools bool
}

// Prompts compares m's prompts with the engine's. It fails only if the engine cannot be reached.
func Prompts(ctx context.Context, m *bundle.Model, reporter engine.Reporter, told engine.Settings) (Result, error) {
	options := m.Options()
	theirs, err := render(ctx, m, reporter, options.DefaultTemplateArgs)
	if err != nil {
		return Result{}, err
	}
	template := cmp.Or(told.Template, readTemplate(told.TemplateFile))
	if isFallback(m, theirs.plain) {
		template, theirs = "", renderings{}
	}
	candidates, err := candidatesFor(m, template)
	if err != nil {
		return Result{Model: m, Difference: Difference{Grade: Other, Ours: err.Error()}}, nil
	}
	best, args, difference := candidates[0], string(told.TemplateArgs), Difference{}
	if theirs.plain != "" {
		best, args, difference = closest(candidates, args, options.DefaultTemplateArgs, theirs)
	}
	if options.ChatTemplate != "" {
		difference.Grade = min(difference.Grade, Slight)
	}
	result := Result{Model: m, Template: best.adopted != "", TemplateArgs: args, Difference: difference}
	if difference.Grade == Other || !result.Template && args == "" {
		return Result{Model: m, Difference: difference}, nil
	}
	options.ChatTemplate = cmp.Or(best.adopted, options.ChatTemplate)
	options.DefaultTemplateArgs = bundle.MergeArgs([]byte(args), options.DefaultTemplateArgs)
	if result.Model, err = m.With(options); err != nil {
		return Result{Model: m, Difference: Difference{Grade: Other, Ours: err.Error()}}, nil
	}
	return result, nil
}

// isFallback reports whether a prompt is in ChatML although the model does not know it. llama-server uses that
// for a file with no template, so nobody chose it.
func isFallback(m *bundle.Model, prompt string) bool {
	const opener = "<|im_start|>"
	_, known := m.Tokenizer.Control(opener)
	return m.HasOwnRenderer() && m.Template() == "" && !known && strings.Contains(prompt, opener)
}

// closest returns the first of the best fits, so that nothing is adopted without need.
func closest(candidates []candidate, revealed string, flags []byte, theirs renderings) (best candidate, args string, least Difference) {
	least.Grade = Other + 1
	for _, guess := range append([]string{""}, switches()...) {
		defaults := bundle.MergeArgs([]byte(revealed), []byte(guess))
		for _, c := range candidates {
			difference := theirs.compare(c, bundle.MergeArgs(defaults, flags))
			if difference.Grade == Other && len(flags) > 0 && theirs.compare(c, defaults).Grade != Other {
				// An engine that ignores a request's variables differs only by gasket's own flag.
				difference.Grade = Slight
			}
			if c.standIn && difference.Grade != Other {
				difference = theirs.compare(candidates[0], bundle.MergeArgs(defaults, flags))
				difference.Grade = min(difference.Grade, Slight)
			}
			if least.Grade > Other || least.Grade == Other && difference.Grade < Other {
				best, args, least = c, string(defaults), difference
			}
		}
	}
	return best, args, least
}

// candidatesFor lists the templates in the order of preference. It fails if the engine's is needed, and cannot be loaded.
func candidatesFor(m *bundle.Model, engines string) ([]candidate, error) {
	options := m.Options()
	options.DefaultTemplateArgs, options.CacheBytes = nil, 0
	with := func(template string, c candidate) (_ []candidate, err error) {
		changed := options
		changed.ChatTemplate = template
		if c.model, err = m.With(changed); err != nil {
			return nil, fmt.Errorf("the engine's template cannot be used: %w", err)
		}
		return []candidate{c}, nil
	}
	isOther := engines != "" && strings.TrimSpace(engines) != strings.TrimSpace(m.Template()) && options.ChatTemplate == ""
	excusesTools := !isOther && (engines != "" || m.HasOwnRenderer())
	all, err := with(options.ChatTemplate, candidate{excusesTools: excusesTools})
	if err != nil {
		all = []candidate{{model: m, excusesTools: excusesTools}}
	}
	if isOther && !m.HasOwnRenderer() {
		// Two templates may differ only in what longer conversations show, so the engine's comes first.
		// The model's own stays, since vLLM reports its tokenizer's template even where it uses its processor's.
		adopted, err := with(engines, candidate{adopted: engines, excusesTools: true})
		return append(adopted, all...), err
	}
	// The vendor's renderer may still fit where these cannot be loaded.
	if m.HasOwnRenderer() && m.Template() != "" {
		standIn, _ := with(m.Template(), candidate{standIn: true, excusesTools: excusesTools})
		all = append(all, standIn...)
	}
	if isOther {
		adopted, _ := with(engines, candidate{adopted: engines, excusesTools: true})
		all = append(all, adopted...)
	}
	return all, nil
}

const maxTemplateBytes = 1 << 20

// readTemplate returns the engine's template if its file is on this machine too.
func readTemplate(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxTemplateBytes {
		return ""
	}
	source, _ := textfile.Read(path) // With none, the prompts will differ, and that is reported.
	return string(source)
}
