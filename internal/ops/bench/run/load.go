package run

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"gasket/internal/ops/bench/data"
	"gasket/internal/ops/bench/result"
	"gasket/internal/ops/client"
)

// LoadPlan is a load to run.
type LoadPlan struct {
	result.LoadWorkload
	Seed uint64
	// Requests are sent again from the start if there are fewer than Prompts.
	Requests []*data.Request
	// Finished is called after each request.
	Finished func()
}

// Rounds returns into how many parts to cut a load so that the targets take turns, each part long enough to fill a server.
func Rounds(targets, prompts, concurrency int) int {
	if targets == 1 {
		return 1
	}
	return min(prompts, 5, max(2, prompts/(4*max(1, concurrency))))
}

// round is one target's share of a turn.
type round struct {
	start time.Time
	took  time.Duration
	lag   Lag
	// samples has nil for a request that was never sent.
	samples []*Sample
	// queued is set if the limit on concurrency broke the pace.
	queued bool
}

// Load sends a dataset's requests to each target at a set pace. If the context ends, the targets keep what was measured.
func Load(ctx context.Context, plan *LoadPlan, targets []*Target) {
	rounds := make([][]round, len(targets))
	marks := make([][]string, len(targets))
	for i := range marks {
		marks[i] = plan.marks()
	}
	for n := 0; n < plan.Rounds && ctx.Err() == nil; n++ {
		for _, i := range turnOrder(len(targets), n) {
			if ctx.Err() == nil {
				rounds[i] = append(rounds[i], plan.runRound(ctx, targets[i], n, marks[i]))
			}
		}
	}
	for i, target := range targets {
		target.Info.Load = plan.summarize(target, rounds[i])
	}
}

// marks has one mark for each pass over the requests. So prompts share with each other
// what they share in the file, and nothing with an earlier pass, run or target.
func (p *LoadPlan) marks() []string {
	marks := make([]string, (p.Prompts-1)/len(p.Requests)+1)
	for i := range marks {
		if !p.Verbatim {
			marks[i] = newMark()
		}
	}
	return marks
}

func (p *LoadPlan) runRound(ctx context.Context, target *Target, n int, marks []string) round {
	first, end := n*p.Prompts/p.Rounds, (n+1)*p.Prompts/p.Rounds
	if p.MaxSeconds > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, seconds(p.MaxSeconds/float64(p.Rounds)))
		defer cancel()
	}
	r := round{start: time.Now(), samples: make([]*Sample, end-first)}
	slots := semaphore.NewWeighted(int64(cmp.Or(p.Concurrency, p.Prompts)))
	arrivals := rand.New(rand.NewPCG(p.Seed, uint64(n)))
	stopWatching, due := watchLag(), r.start
	var running sync.WaitGroup
	for i := first; i < end && sleepUntil(ctx, due); i++ {
		if !slots.TryAcquire(1) {
			if r.queued = p.RequestRate > 0; slots.Acquire(ctx, 1) != nil {
				break
			}
		}
		running.Go(func() {
			defer slots.Release(1)
			request := p.Requests[i%len(p.Requests)]
			r.samples[i-first] = target.Send(ctx, client.Request{
				MaxTokens: cmp.Or(p.MaxTokens, request.MaxTokens), Extra: request.Fields(marks[i/len(p.Requests)]),
			})
			if p.Finished != nil {
				p.Finished()
			}
		})
		if p.RequestRate > 0 {
			due = due.Add(seconds(arrivals.ExpFloat64() / p.RequestRate))
		}
	}
	running.Wait()
	r.took, r.lag = time.Since(r.start), stopWatching()
	return r
}

func seconds(s float64) time.Duration { return time.Duration(min(s, 1e9) * float64(time.Second)) }

func sleepUntil(ctx context.Context, when time.Time) bool {
	if wait := time.Until(when); wait > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	return ctx.Err() == nil
}
