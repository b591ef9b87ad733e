package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"gasket/internal/gateway/engine"
)

// These count health-check intervals.
const (
	// longestEjection caps the doubling for a replica that fails again and again.
	longestEjection = 16
	// longestBlip is how long checks may fail before the replica is down.
	longestBlip = 2
)

// maxVerdictWait bounds a request's wait for a health check or a new admission.
const maxVerdictWait = 2 * time.Second

type frozenError struct{ after time.Duration }

func (e frozenError) Error() string { return fmt.Sprintf("it has not answered for %v", e.after) }

// changedError says that something else now answers at the replica's URL.
type changedError struct{ error }

// monitor returns when the engine is dead, frozen or changed, and lets an ejected one back in.
func (p *Pool) monitor(ctx context.Context, replica *Replica, identity string) error {
	m, interval := replica.member, p.config.Interval
	tick := time.NewTicker(interval)
	defer tick.Stop()
	var ejection ejection
	var blip blip
	for round := 0; ; {
		var again <-chan time.Time
		if blip.since != 0 {
			again = time.After(interval / 16)
		}
		timely := false
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-m.recheck:
		case <-again:
		case <-tick.C:
			timely, round = true, round+1
		}
		p.mu.Lock()
		m.checking, m.question = m.question, nil
		admitted := m.replica == replica
		p.mu.Unlock()

		asked := now()
		err := p.checkHealth(ctx, replica)
		if err == nil && admitted {
			err = p.checkIdentity(ctx, replica, &identity, !timely || round%2 == 0)
		}
		if err == nil {
			replica.passed.at.Store(int64(asked))
		} else if blip.since == 0 {
			replica.faltered.mark()
		}
		if replica.ailing.Store(err != nil); blip.isDeath(err, longestBlip*interval) {
			return err
		}
		p.update(func() { m.answer(&m.checking) })
		if kind := replica.Info.Kind; err == nil && admitted && timely && (kind == engine.VLLM || kind == engine.SGLang) {
			replica.reread(ctx, now(), maxVerdictWait)
		}

		// An engine that says that it hangs stays out until it says otherwise.
		if timely && ejection.isOver(replica.ejected.Load()) && (replica.pulse.latest() != engine.Hung || replica.feelPulse(ctx, 4*interval) != engine.Hung) {
			replica.ejected.Store(false)
		}
		if err := sleep(ctx, min(interval, time.Second)/64); err != nil {
			return err
		}
	}
}

// blip is a run of failed health checks.
type blip struct {
	since    time.Duration
	refusals int
}

// isDeath takes a check's result. A port that refuses twice has no process behind it.
func (b *blip) isDeath(err error, longest time.Duration) bool {
	if err == nil {
		*b = blip{}
		return false
	}
	if b.since == 0 {
		b.since = now()
	}
	if failure, ok := errors.AsType[*engine.Error](err); ok && failure.Unsent {
		b.refusals++
	}
	return b.refusals > 1 || now()-b.since >= longest || errors.As(err, new(frozenError)) || errors.As(err, new(changedError))
}

// checkHealth forgives a check that times out while tokens are arriving: that engine is busy, not frozen.
// A check for which gasket had no file left says nothing of the engine either.
func (p *Pool) checkHealth(ctx context.Context, replica *Replica) error {
	ctx, cancel := context.WithTimeout(ctx, p.config.FrozenAfter)
	defer cancel()
	err := replica.Engine.Health(ctx)
	if errors.Is(err, context.DeadlineExceeded) && replica.member.heard.within(p.config.FrozenAfter) {
		return nil
	}
	if failure, ok := errors.AsType[*engine.Error](err); ok && failure.Unsent && failure.Cause == engine.Busy {
		return nil
	}
	return p.explainTimeout(err)
}

func (p *Pool) identify(ctx context.Context, m *member) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, p.config.FrozenAfter)
	defer cancel()
	return m.endpoint.Identity(ctx)
}

// checkIdentity fails only on evidence of a change. An engine that does not answer is the health check's to judge.
func (p *Pool) checkIdentity(ctx context.Context, replica *Replica, identity *string, thorough bool) error {
	if replica.Info.Kind == engine.ChatOnly {
		// Its list of models may be long, and changes with no harm done.
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, maxVerdictWait)
	defer cancel()
	present, _ := p.identify(ctx, replica.member) // With an error it is empty.
	if *identity = cmp.Or(*identity, present); present != "" && present != *identity {
		return changedError{errors.New("it has been started again, or with another model or other settings")}
	}
	if thorough && replica.Unchanged != nil {
		if err := replica.Unchanged(ctx); err != nil {
			return changedError{err}
		}
	}
	return nil
}

// noteHangUp takes the end of the idle connection for health checks as a sign that the engine's process has ended.
func (p *Pool) noteHangUp(m *member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r := m.replica; r != nil && !r.hangUps.recurs(longestBlip*p.config.Interval) {
		if !r.ailing.Load() {
			r.hungUp.mark()
		}
		m.ask()
	}
}

// habit tells a server that closes every idle connection from one that has been restarted.
type habit struct {
	last  moment
	times int
}

// recurs notes one more time, and reports whether there have been many, each within gap of the one before.
func (h *habit) recurs(gap time.Duration) bool {
	if !h.last.within(gap) {
		h.times = 0
	}
	h.last.mark()
	h.times++
	return h.times > maxDeaths
}

// ask returns a channel that is closed after a check that has not yet begun. The pool's mutex is held.
func (m *member) ask() <-chan struct{} {
	if m.question == nil {
		m.question = make(chan struct{})
		select {
		case m.recheck <- struct{}{}:
		default:
		}
	}
	return m.question
}

func (m *member) answer(question *chan struct{}) {
	if *question != nil {
		close(*question)
		*question = nil
	}
}

// inDoubt reports whether the replica, which is up, may no longer be what was admitted. The pool's mutex is held.
func (m *member) inDoubt() bool {
	return m.question != nil || m.checking != nil || m.replica.ailing.Load()
}

// verify has the replica checked now, and waits for that.
func (r *Replica) verify(ctx context.Context) {
	p := r.member.pool
	p.mu.Lock()
	if r.member.replica != r {
		p.mu.Unlock()
		return
	}
	answered := r.member.ask()
	p.mu.Unlock()
	hold(ctx, answered, maxVerdictWait)
}

func (m *member) isDown() bool {
	m.pool.mu.Lock()
	defer m.pool.mu.Unlock()
	return m.replica == nil
}

// ejection counts healthy checks. Each ejection that soon follows another lasts twice as long.
type ejection struct{ length, served, calm int }

func (e *ejection) isOver(ejected bool) bool {
	if !ejected {
		if e.calm++; e.calm > longestEjection {
			e.length = 0
		}
		return false
	}
	if e.served++; e.served <= max(e.length, 1) {
		return false
	}
	*e = ejection{length: min(2*max(e.length, 1), longestEjection)}
	return true
}
