package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"

	"gasket/internal/ops/bench/data"
	"gasket/internal/ops/bench/result"
	"gasket/internal/ops/bench/run"
	"gasket/internal/term/progress"
)

const (
	defaultLoadPrompts     = 1000
	defaultLoadConcurrency = 32
)

type loadCommand struct {
	Dataset         string   `help:"A ShareGPT file, or JSON Lines of requests." required:"" placeholder:"FILE" group:"Shape"`
	NumPrompts      int      `help:"Requests to send. By default 1000, or all that the file has if that is fewer." placeholder:"N" group:"Shape"`
	Concurrency     *int     `help:"The most requests in flight; 0 is no limit. By default 32, or no limit under --request-rate." placeholder:"N" group:"Shape"`
	RequestRate     float64  `help:"Mean requests a second, arriving at random. By default, as fast as --concurrency lets them." placeholder:"RATE" group:"Shape"`
	MaxTokens       int      `help:"The limit of each reply. By default the entry's own, or the length of its recorded reply." placeholder:"N" group:"Shape"`
	MaxPromptTokens int      `help:"Pass over recorded conversations with a longer prompt; 0 is no limit." default:"1024" group:"Shape"`
	MaxSeconds      float64  `help:"Stop each server's load after this long." placeholder:"SECONDS" group:"Shape"`
	Goodput         wordList `help:"Bounds in ms for a request to count as goodput: ttft:500 ttfa:5000 tpot:50 e2el:20000." placeholder:"NAME:MS ..." group:"Shape"`

	benchFlags

	Verbatim bool `help:"Send the prompts as they are, without the opening that keeps an earlier run's cache out." group:"Method"`
}

func (c *loadCommand) Run(ctx context.Context, term *console) error {
	workload, err := c.workload()
	if err != nil {
		return err
	}
	b, err := c.begin(ctx, term, c.Dataset)
	if err != nil {
		return err
	}
	sample, err := c.readDataset(ctx, term)
	if err != nil {
		return err
	}
	plan := &run.LoadPlan{LoadWorkload: workload, Seed: c.Seed, Requests: sample.Requests}
	plan.Prompts = cmp.Or(c.NumPrompts, len(sample.Requests))
	plan.Rounds = run.Rounds(len(c.BaseURL), plan.Prompts, plan.Concurrency)
	b.Workload.Load, b.Workload.Text = &plan.LoadWorkload, sample.Digest()
	if err := c.connect(ctx, b); err != nil {
		return err
	}
	if sample.Skipped > 0 {
		fmt.Fprintf(term.err, "%d of %d entries have no reply, no prompt or too long a prompt, and are passed over\n", sample.Skipped, sample.Entries)
	}
	if plan.Prompts > len(sample.Requests) {
		fmt.Fprintf(term.err, "the dataset has only %d prompts, so they are sent again\n", len(sample.Requests))
	}
	bar := progress.Start(term.err, "requests", int64(plan.Prompts*len(b.targets)), progress.Count)
	plan.Finished = func() { bar.Add(1) }
	run.Load(ctx, plan, b.targets)
	bar.Done()
	return c.finish(b, ctx.Err(), term)
}

func (c *loadCommand) workload() (result.LoadWorkload, error) {
	w := result.LoadWorkload{RequestRate: c.RequestRate, MaxTokens: c.MaxTokens, MaxSeconds: c.MaxSeconds, Verbatim: c.Verbatim}
	// vLLM's benchmark spells no pace as "inf".
	if math.IsInf(w.RequestRate, 1) {
		w.RequestRate = 0
	}
	if c.Concurrency != nil {
		w.Concurrency = *c.Concurrency
	} else if w.RequestRate == 0 {
		w.Concurrency = defaultLoadConcurrency
	}
	bounds := map[string]*float64{"ttft": &w.Goodput.TTFT, "ttfa": &w.Goodput.TTFA, "tpot": &w.Goodput.TPOT, "e2el": &w.Goodput.E2EL}
	for _, word := range c.Goodput {
		name, text, _ := strings.Cut(word, ":")
		value, _ := strconv.ParseFloat(text, 64)
		if bounds[name] == nil || value == 0 || notNegative("", value) != nil {
			return w, usageError{fmt.Errorf("--goodput: %q is not ttft, ttfa, tpot or e2el, then a colon and milliseconds", word)}
		}
		*bounds[name] = value
	}
	return w, cmp.Or(notNegative("--num-prompts", c.NumPrompts), notNegative("--concurrency", w.Concurrency),
		notNegative("--request-rate", w.RequestRate), notNegative("--max-tokens", c.MaxTokens),
		notNegative("--max-prompt-tokens", c.MaxPromptTokens), notNegative("--max-seconds", c.MaxSeconds))
}

func (c *loadCommand) readDataset(ctx context.Context, term *console) (*data.Dataset, error) {
	file, err := os.Open(c.Dataset)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	bar := progress.Start(term.err, "dataset", info.Size(), progress.Bytes)
	defer bar.Done()
	options := data.DatasetOptions{Count: cmp.Or(c.NumPrompts, defaultLoadPrompts), Seed: c.Seed, MaxPromptTokens: c.MaxPromptTokens}
	sample, err := data.ReadDataset(ctx, io.TeeReader(file, bar), options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Dataset, err)
	}
	return sample, nil
}
