package turn

import (
	"context"
	"errors"
	"slices"
	"time"

	"gasket/internal/format/grammar"
	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/telemetry"
)

// plan is a leg, apart from its prompt, which is the conversation and the output so far.
type plan struct {
	reason string
	// grammar, if there is one, binds from the token at index from.
	grammar *grammar.Grammar
	from    int
	// prefill is inserted if the grammar cannot be used after all.
	prefill string
	// mustWrite forbids stopping at once.
	mustWrite bool
}

// abandonLeg drops what is left of the running leg, for next.
func (t *turn) abandonLeg(next plan) {
	t.report.Discarded += len(t.incoming.tokens) + len(t.incoming.stop)
	t.incoming, t.plan, t.stale = incoming{}, next, true
}

// truncate keeps the first n tokens.
func (t *turn) truncate(n int) {
	t.report.Discarded += t.output.cut(n)
	t.partial = t.partial[:0]
}

func (t *turn) nextLeg() *engine.Leg {
	req := &t.request
	leg := &engine.Leg{
		Prompt: t.prompt, Vocabulary: t.model.Tokenizer, Sampling: t.sampling,
		MaxTokens: t.remaining(), MinTokens: max(0, req.MinTokens-t.generated()),
		StopIDs: t.stopIDs, IgnoreEOS: req.IgnoreEOS, Affinity: &t.place,
		Logprobs: req.Logprobs, TopLogprobs: req.TopLogprobs, CacheSalt: req.CacheSalt, Priority: req.Priority, Extra: []byte(req.Extra),
	}
	if t.output.count() > 0 {
		leg.Prompt, leg.Resumed = slices.Concat(t.prompt, t.output.ids), t.output.count()
	}
	if t.plan.mustWrite {
		leg.MinTokens = max(1, leg.MinTokens)
	}
	leg.MinTokens = min(leg.MinTokens, leg.MaxTokens)
	if t.plan.grammar != nil {
		// Once a grammar is complete, a stop token is all that it allows.
		leg.Grammar, leg.IgnoreEOS = (*engine.Grammar)(t.plan.grammar), false
		if req.IgnoreEOS {
			leg.StopIDs = slices.Concat(t.model.StopIDs, req.StopIDs)
		}
	}
	return leg
}

// runLeg runs the planned leg until it ends or is abandoned. If it fails, the next one is planned.
func (t *turn) runLeg(ctx context.Context, emit backend.Emit) error {
	legCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := engine.NewWatchdog(t.config.StallTimeout, cancel)
	defer watchdog.Stop()

	if err := t.claimMemory(len(t.prompt) + t.output.count()); err != nil {
		return err
	}
	t.stale = false
	t.report.Legs = append(t.report.Legs, telemetry.Leg{Reason: t.plan.reason, Engine: t.replicas.current.Address})
	progress := legProgress{leg: t.nextLeg(), began: time.Now(), uncounted: t.uncounted}
	stream, err := t.replicas.current.Start(legCtx, progress.leg)
	if err == nil {
		err = t.follow(stream, watchdog, &progress, emit)
		stream.Close()
	}
	switch failure, failed := errors.AsType[*engine.Error](err); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case watchdog.Stalled():
		return t.failOver(engine.Stall(t.replicas.current.Address, t.config.StallTimeout), telemetry.Stalled, &progress)
	case failed:
		return t.recoverFrom(failure, &progress)
	}
	return err
}

// legProgress is what a leg has produced.
type legProgress struct {
	leg   *engine.Leg
	began time.Time
	ids   int
	// uncounted is the turn's figure before this leg.
	uncounted int
	cache     cacheUse
}

func (t *turn) follow(stream engine.Stream, watchdog *engine.Watchdog, progress *legProgress, emit backend.Emit) error {
	defer t.measure(progress)
	var queue []backend.Token
	for {
		chunk, err := stream.Next()
		watchdog.Rest()
		if err != nil {
			return err
		}
		t.count(chunk, progress)
		queue = t.receive(chunk, queue)
		if t.consume(); t.done || t.stale || t.failure != nil {
			return nil
		}
		if err := t.flush(emit); err != nil {
			return err
		}
		if err := t.claimMemory(0); err != nil {
			return err
		}
		if progress.ids > 0 {
			watchdog.Wait()
		}
	}
}

func (t *turn) count(chunk *engine.Chunk, progress *legProgress) {
	if progress.ids == 0 && len(chunk.IDs) > 0 {
		now := time.Now()
		t.report.Legs[len(t.report.Legs)-1].Wait = now.Sub(progress.began)
		if t.firstToken.IsZero() {
			t.firstToken, t.report.FirstToken = now, now.Sub(t.opened)
		}
	}
	progress.ids += len(chunk.IDs)
	if chunk.Generated > 0 {
		t.uncounted = progress.uncounted + chunk.Generated - progress.ids
	}
	if chunk.CachedKnown {
		progress.cache = cacheUse{chunk.Cached, true}
	}
}

// measure records what a leg cost.
func (t *turn) measure(progress *legProgress) {
	if progress.ids == 0 {
		return
	}
	leg, isFirst := t.report.Legs[len(t.report.Legs)-1], len(t.report.Legs) == 1
	t.report.Decoding = time.Since(t.firstToken)
	if isFirst && !t.replicas.current.HidesCache() {
		t.usage.Cached, t.usage.CachedKnown = min(progress.cache.tokens, t.usage.Prompt), progress.cache.known
	}
	switch cost := (prefill{len(progress.leg.Prompt), leg.Wait, progress.cache}); {
	case isFirst && t.isNew:
		t.resumes.addCold(cost)
	case !isFirst && leg.Reason != telemetry.FailoverLeg:
		t.resumes.addResume(cost)
	}
}
