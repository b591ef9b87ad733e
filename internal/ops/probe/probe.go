// Package probe finds out what is wrong with a model server, with a bounded number of small requests.
package probe

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gasket/internal/format/spec"
	"gasket/internal/ops/client"
	"gasket/internal/ops/fingerprint"
	"gasket/internal/ops/markup"
)

// Options are the same for every server of a run.
type Options struct {
	// Dialect replaces the one found from what the server reports.
	Dialect *spec.Dialect
	Repeats int
	// MaxTokens limits each reply, reasoning included.
	MaxTokens int
	// Strict turns warnings into faults.
	Strict bool
	// Checked is called after each check.
	Checked func()
}

// check is one row of the report. A check may use what those before it have learnt.
type check struct {
	name string
	run  func(*session, context.Context) Result
}

var checks = []check{
	{"identity", (*session).identity},
	{"answer", (*session).plainAnswer},
	{"stream_agrees", (*session).streamAgrees},
	{"reasoning_separate", (*session).reasoningSeparate},
	{"reasoning_streams", (*session).reasoningStreams},
	{"thinking_budget", (*session).thinkingBudget},
	{"cuts", (*session).cuts},
	{"call", (*session).controlCall},
	{"cut_call", withTools((*session).cutCall)},
	{"parallel_calls", withTools((*session).parallelCalls)},
	{"follow_up", withTools((*session).followUp)},
	{"choice_none", withTools((*session).choiceNone)},
	{"choice_required", withTools((*session).choiceRequired)},
	{"choice_named", withTools((*session).choiceNamed)},
	{"argument_types", withTools((*session).argumentTypes)},
	{"strict_schema", withTools((*session).strictSchema)},
	{"misspelled_opener", withTools(echo(markup.MisspelledOpener))},
	{"wrong_closer", withTools(echo(markup.WrongCloser))},
	{"runaway_name", withTools(echo(runawayName))},
	{"undeclared_tool", withTools((*session).undeclaredTool)},
	{"typed_markers", (*session).typedMarkers},
	{"finish_reasons", (*session).finishReasons},
}

// Steps returns how often a run on one server calls Options.Checked.
func Steps(options Options) int { return len(checks) * options.Repeats }

// Run probes one server. It returns an error only if the server answers nothing at all.
// If the context ends, the checks that are left are not shown.
func Run(ctx context.Context, c *client.Client, options Options) (*Column, error) {
	who, err := fingerprint.Check(ctx, c, c.Model)
	if err != nil {
		return nil, err
	}
	server := &Column{URL: c.URL(), API: c.API, Model: c.Model, Checks: make([]Result, len(checks))}
	d := cmp.Or(options.Dialect, who.Dialect)
	if d != nil {
		server.Dialect = d.Name
	}
	for range options.Repeats {
		s := &session{client: c, maxTokens: options.MaxTokens, who: who, dialect: d, leaks: markup.NewFinder(d)}
		for i, check := range checks {
			result := check.run(s, ctx)
			if ctx.Err() != nil {
				result = notShown("interrupted")
			}
			if result.Status == Warning && options.Strict {
				result.Status = Fault
			}
			if result.request != nil {
				if result.Curl, err = c.Curl(result.request); err != nil {
					return nil, fmt.Errorf("%s: %w", check.name, err)
				}
			}
			result.Check = check.name
			server.Checks[i].merge(result)
			if options.Checked != nil {
				options.Checked()
			}
		}
	}
	return server, nil
}

// merge keeps the gravest result of a check's repeats, and counts how often it came.
func (r *Result) merge(next Result) {
	gravity := func(s Status) int { return slices.Index([]Status{NotShown, Pass, Warning, Fault}, s) }
	next.Repeats = r.Repeats
	if gravity(next.Status) > gravity(r.Status) {
		*r = next
	}
	if next.Status == r.Status {
		r.Seen++
	}
	r.Repeats++
}
