package run

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/ops/bench/data"
	"gasket/internal/ops/bench/result"
	"gasket/internal/ops/client"
)

// SweepPlan is a sweep to run.
type SweepPlan struct {
	result.SweepWorkload
	Seed   uint64
	Corpus data.Corpus
	// Count is the model's tokenizer, or nil.
	Count Counter
	Runs  int
	// Warmup adds a run to each shape, which is not counted.
	Warmup bool
	// NoCache asks llama.cpp not to keep prompts.
	NoCache       bool
	StopOnFailure bool
	// TotalSeries and RequestSeries keep throughput over time.
	TotalSeries, RequestSeries bool
	// AfterRun is called after each run on each target. An error is noted, and the sweep goes on.
	AfterRun func(context.Context) error
	Events   *Events
}

func (p *SweepPlan) shapes() (shapes []result.Shape) {
	for _, depth := range p.Depth {
		for _, pp := range p.PP {
			for _, tg := range p.TG {
				for _, concurrency := range p.Concurrency {
					shapes = append(shapes, result.Shape{Depth: depth, PP: pp, TG: tg, Concurrency: concurrency})
				}
			}
		}
	}
	return shapes
}

func (p *SweepPlan) firstRun() int {
	if p.Warmup {
		return -1
	}
	return 0
}

// Steps returns how often AfterRun is called for each target.
func (p *SweepPlan) Steps() int { return len(p.shapes()) * (p.Runs - p.firstRun()) }

// ErrRequestFailed is why a sweep stops under StopOnFailure.
var ErrRequestFailed = errors.New("a request failed")

// Sweep measures prefill and decode speed over depths, sizes and concurrencies, by llama-benchy's definitions.
// If it stops early, the targets keep every run that was complete.
func Sweep(ctx context.Context, plan *SweepPlan, targets []*Target) error {
	w, err := calibrate(ctx, plan, targets[0])
	if err != nil {
		return err
	}
	for _, target := range targets {
		latency, err := measureLatency(ctx, target, plan.LatencyMode)
		if err != nil {
			return fmt.Errorf("%s: measuring latency (see --latency-mode): %w", target.Client.URL(), err)
		}
		target.Info.LatencyMS = milliseconds(latency)
		plan.Events.latency(latency, plan.LatencyMode)
	}
	for _, shape := range plan.shapes() {
		trials := make([]*trial, len(targets))
		for i, target := range targets {
			trials[i] = &trial{plan: plan, target: target, shape: shape}
		}
		err := runShape(ctx, w, trials)
		for _, t := range trials {
			t.record()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func measureLatency(ctx context.Context, target *Target, mode string) (time.Duration, error) {
	const tries = 3
	var total time.Duration
	for range tries {
		switch start := time.Now(); mode {
		case "api":
			if _, err := target.Client.Models(ctx); err != nil {
				return 0, err
			}
			total += time.Since(start)
		case "generation":
			sample := target.Send(ctx, client.Request{Messages: client.Ask("hello"), MaxTokens: 1})
			if sample.Err != nil && sample.FirstResponse == 0 {
				return 0, sample.Err
			}
			total += sample.FirstResponse
		}
	}
	return total / tries, nil
}

// runShape has the targets take turns on the same prompts.
func runShape(ctx context.Context, w *promptWriter, trials []*trial) error {
	plan, shape := trials[0].plan, trials[0].shape
	for run := plan.firstRun(); run < plan.Runs; run++ {
		prompts := make([]prompt, shape.Concurrency)
		for slot := range prompts {
			prompts[slot] = w.write(shape, run, slot)
		}
		for _, i := range turnOrder(len(trials), max(0, run)) {
			if err := trials[i].run(ctx, run, prompts); err != nil {
				return err
			}
		}
	}
	return nil
}

// trial is one shape on one target.
type trial struct {
	plan   *SweepPlan
	target *Target
	shape  result.Shape
	// contexts holds the batches that filled the prefix cache.
	contexts, batches []*batch
}

// batch is the requests that were released together.
type batch struct {
	prompts []prompt
	samples []*Sample
	lag     Lag
	// context is the batch that loaded this one's contexts, if any did.
	context *batch
}

func (t *trial) run(ctx context.Context, run int, prompts []prompt) error {
	// Each target has its own marks, since two of them may share one engine.
	marks := make([]string, len(prompts))
	for i := range marks {
		marks[i] = newMark()
	}
	var loaded *batch
	if t.plan.PrefixCaching && t.shape.Depth > 0 {
		loaded = t.send(ctx, run, prompts, marks, true)
		if err := t.keep(ctx, run, loaded, &t.contexts); err != nil {
			return err
		}
	}
	b := t.send(ctx, run, prompts, marks, false)
	b.context = loaded
	if err := t.keep(ctx, run, b, &t.batches); err != nil {
		return err
	}
	if t.plan.AfterRun != nil {
		if err := t.plan.AfterRun(ctx); err != nil && ctx.Err() == nil {
			t.target.Note("--post-run-cmd failed: %v", err)
		}
	}
	return nil
}

func (t *trial) keep(ctx context.Context, run int, b *batch, kept *[]*batch) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if run >= 0 {
		*kept = append(*kept, b)
	}
	if failure := b.failure(); failure != nil && t.plan.StopOnFailure {
		return fmt.Errorf("%s: %w: %w", t.target.Client.URL(), ErrRequestFailed, failure)
	}
	return nil
}

func (b *batch) failure() *client.Error {
	for _, sample := range b.samples {
		if sample.Err != nil {
			return sample.Err
		}
	}
	return nil
}

func (t *trial) send(ctx context.Context, run int, prompts []prompt, marks []string, contextPhase bool) *batch {
	extra := client.Fields{}
	if t.plan.NoCache {
		extra["cache_prompt"] = jsontext.Value("false")
	}
	if t.plan.ExactTG {
		limit := jsontext.Value(fmt.Sprint(t.shape.TG))
		extra["max_tokens"], extra["min_tokens"], extra["ignore_eos"] = limit, limit, jsontext.Value("true")
	}
	b := &batch{prompts: prompts, samples: make([]*Sample, len(prompts))}
	stopWatching := watchLag()
	var running sync.WaitGroup
	for i, p := range prompts {
		running.Go(func() {
			observe, end := t.plan.Events.request(t, run)
			b.samples[i] = t.target.Send(ctx, client.Request{
				Messages: p.messages(marks[i], contextPhase), MaxTokens: t.shape.TG, Extra: extra, Observe: observe,
			})
			end(b.samples[i])
		})
	}
	running.Wait()
	b.lag = stopWatching()
	return b
}
