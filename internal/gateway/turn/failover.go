package turn

import (
	"slices"

	"gasket/chat"
	"gasket/internal/format/parse"
	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/pool"
	"gasket/internal/gateway/telemetry"
)

const (
	maxFailovers  = 8
	maxBadOutputs = 2
)

// replicas is where a turn runs, and where it has failed.
type replicas struct {
	current *pool.Replica
	free    func()
	// failed lists those that have failed since the last token.
	failed                []*pool.Replica
	failovers, badOutputs int
}

func (r *replicas) release() {
	if r.free != nil {
		r.free()
		r.free = nil
	}
}

// pickReplica chooses where the turn's legs run from now on, so that they share a prefix cache.
func (t *turn) pickReplica() error {
	r := &t.replicas
	r.release()
	replica, free, err := t.pool.Pick(t.affinity, r.failed...)
	if err != nil {
		return backend.Unavailable(err)
	}
	r.current, r.free = replica, free
	return nil
}

// recoverFrom plans the leg that follows one that failed, or returns the error that the client gets.
func (t *turn) recoverFrom(failure *engine.Error, progress *legProgress) error {
	switch failure.Cause {
	case engine.GrammarRefused:
		if t.plan.grammar != nil {
			return t.takeRefusal(failure)
		}
	case engine.Overflow:
		if t.output.count() == 0 {
			return chat.Overflow(len(t.prompt), t.replicas.current.Info.ContextLength)
		}
		t.incoming.end = engine.OutOfTokens
		return nil
	case engine.Rejected:
		if t.plan.grammar == nil || t.runsFormat() {
			return failure.ForClient()
		}
		// The engine may not say that it is the grammar. If it is not, the next leg is rejected too.
		return t.takeRefusal(failure)
	case engine.BadOutput:
		t.skipBadOutput()
		return nil
	case engine.Failed, engine.Denied, engine.Unexplained:
	}
	reason := telemetry.BrokeOff
	if progress.ids == 0 {
		reason = telemetry.NoOutput
	}
	err := t.failOver(failure, reason, progress)
	if err != nil && failure.Cause == engine.Unexplained && !t.runsFormat() {
		// The grammar may be the cause, and the bare engine would have run none.
		t.goUnconstrained(grammarRefused)
		return nil
	}
	return err
}

// takeRefusal goes on without a grammar that the engine refused, unless the client asked for it.
func (t *turn) takeRefusal(failure *engine.Error) error {
	if t.runsFormat() {
		return t.refusedFormat(failure)
	}
	t.goUnconstrained(grammarRefused)
	return nil
}

// skipBadOutput samples again where llama.cpp gave up on bytes that are no character.
func (t *turn) skipBadOutput() {
	if t.replicas.badOutputs++; t.replicas.badOutputs > maxBadOutputs {
		t.cutShort(telemetry.BadOutput)
		return
	}
	t.report.Guards.Add(telemetry.BadOutput)
	t.sampling = t.sampling.Reseeded(max(t.request.Choices, 1))
	t.resumeLeg(telemetry.FallbackLeg)
}

// failOver goes on from the last whole character, on another replica.
func (t *turn) failOver(failure *engine.Error, reason string, progress *legProgress) error {
	r := &t.replicas
	r.current.Fail(failure)
	if place, _ := t.parser.Place(); place == parse.Ended {
		t.done = true
		return nil
	}
	if progress.ids > 0 {
		r.failed = r.failed[:0]
	}
	r.failed, r.failovers = append(r.failed, r.current), r.failovers+1
	// A leg that never began may have met a stale connection, so even the same replica gets one more.
	mayRepeat := progress.ids == 0 && r.failovers == 1
	if r.failovers > maxFailovers || t.pickReplica() != nil || slices.Contains(r.failed, r.current) && !mayRepeat {
		return failure.ForClient()
	}
	t.report.Failovers.Add(reason)
	t.resumeLeg(telemetry.FailoverLeg)
	return nil
}

// resumeLeg plans the rest of the leg that broke off.
func (t *turn) resumeLeg(reason string) {
	next := t.plan
	next.reason = reason
	t.abandonLeg(next)
	t.truncate(t.output.within(len(t.parser.Output())))
	if next.grammar == nil || t.output.count() == next.from {
		return
	}
	rest, err := next.grammar.After(t.vocabulary, t.output.ids[next.from:])
	switch {
	case err == nil:
		t.plan.grammar, t.plan.from, t.plan.prefill = &rest, t.output.count(), ""
	case t.runsFormat():
		t.writer.FailFormat(errNoResume)
		t.react()
	default:
		t.goUnconstrained(grammarRefused)
	}
}
