// Package adopt makes gasket's prompts those that the engine's operator chose. It has the engine render two short
// conversations, and looks for the template and the default variables with which gasket renders the same.
package adopt

import (
	"cmp"
	"context"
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
var switches = []string{
	`{"enable_thinking":true}`, `{"enable_thinking":false}`,
	`{"reasoning_effort":"low"}`, `{"reasoning_effort":"medium"}`, `{"reasoning_effort":"high"}`, `{"reasoning_effort":"max"}`,
}

// candidate is a template that may be the engine's.
type candidate struct {
	// model has no default variables.
	model *bundle.Model
	// adopted is the template to serve if this one fits, or empty for the model's own.
	adopted string
	// standIn marks the model's own template where gasket has the vendor's renderer in its place.
	standIn bool
}

// Prompts compares m's prompts with the engine's. It fails only if the engine cannot be reached.
func Prompts(ctx context.Context, m *bundle.Model, reporter engine.Reporter, told engine.Settings) (Result, error) {
	options := m.Options()
	theirs, err := render(ctx, m, reporter, options.DefaultTemplateArgs)
	if err != nil {
		return Result{}, err
	}
	template := cmp.Or(told.Template, readTemplate(told.TemplateFile))
	candidates := candidatesFor(m, template)
	best, args, difference := candidates[0], string(told.TemplateArgs), Difference{}
	if theirs.plain != "" {
		// Text that only a tool brings is the engine's own doing if its template is known, or is not what gasket runs.
		theirs.ownsToolText = template != "" || m.HasOwnRenderer()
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

// closest returns the first of the best fits, so that nothing is adopted without need.
func closest(candidates []candidate, revealed string, flags []byte, theirs renderings) (best candidate, args string, least Difference) {
	least.Grade = Other + 1
	for _, guess := range append([]string{""}, switches...) {
		defaults := bundle.MergeArgs([]byte(revealed), []byte(guess))
		for _, c := range candidates {
			difference := theirs.compare(c.model, bundle.MergeArgs(defaults, flags))
			if difference.Grade == Other && len(flags) > 0 && theirs.compare(c.model, defaults).Grade != Other {
				// An engine that ignores a request's variables differs only by gasket's own flag.
				difference.Grade = Slight
			}
			if c.standIn && difference.Grade != Other {
				difference = theirs.compare(candidates[0].model, bundle.MergeArgs(defaults, flags))
				difference.Grade = min(difference.Grade, Slight)
			}
			if least.Grade > Other || least.Grade == Other && difference.Grade < Other {
				best, args, least = c, string(defaults), difference
			}
		}
	}
	return best, args, least
}

// candidatesFor lists the templates in the order of preference. There is at least one.
func candidatesFor(m *bundle.Model, engines string) []candidate {
	options := m.Options()
	options.DefaultTemplateArgs, options.CacheBytes = nil, 0
	with := func(template string, c candidate) []candidate {
		changed := options
		changed.ChatTemplate = template
		var err error
		if c.model, err = m.With(changed); err != nil {
			return nil
		}
		return []candidate{c}
	}
	own := with(options.ChatTemplate, candidate{})
	if own == nil {
		own = []candidate{{model: m}}
	}
	var adopted []candidate
	if engines != "" && strings.TrimSpace(engines) != strings.TrimSpace(m.Template()) && options.ChatTemplate == "" {
		adopted = with(engines, candidate{adopted: engines})
	}
	if !m.HasOwnRenderer() {
		// Two templates may differ only in what longer conversations show, so the engine's comes first.
		return append(adopted, own...)
	}
	if m.Template() != "" {
		own = append(own, with(m.Template(), candidate{standIn: true})...)
	}
	return append(own, adopted...)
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
