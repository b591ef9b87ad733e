package pool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"gasket/internal/gateway/engine"
)

// These count health-check intervals.
const (
	// longestEjection caps the doubling for a replica that fails again and again.
	longestEjection = 16
	// permanentRetry is the wait after a permanent refusal.
	permanentRetry = 15
)

// watch admits the engine of one member whenever it is up.
func (p *Pool) watch(ctx context.Context, member *member) {
	defer member.endpoint.Close()
	log := p.config.Log.With("engine", member.endpoint.Address())
	var logged string
	for pause := p.config.Interval / 32; ; pause = min(2*pause, p.config.Interval/2) {
		admitted, err := p.serve(ctx, member, log)
		if ctx.Err() != nil {
			return
		}
		if admitted {
			pause = p.config.Interval / 32
		}
		if admitted || err.Error() != logged {
			logged = err.Error()
			report(log, admitted, err)
		}
		if IsPermanent(err) {
			pause = permanentRetry * p.config.Interval
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

func report(log *slog.Logger, admitted bool, err error) {
	switch {
	case admitted:
		log.Error("engine is down", "error", err)
	case IsPermanent(err):
		log.Error("engine cannot be used", "error", err)
	default:
		log.Info("waiting for engine", "reason", err)
	}
}

// serve follows one life of an engine, and returns why it ended or could not begin.
func (p *Pool) serve(ctx context.Context, member *member, log *slog.Logger) (admitted bool, err error) {
	replica := &Replica{URL: member.endpoint.URL(), Address: member.endpoint.Address(), member: member, log: log}
	alive, end := context.WithCancelCause(context.WithoutCancel(ctx))
	replica.alive = alive
	defer func() {
		err = named(replica.Address, err)
		p.update(func() { member.replica, member.claim, member.err = nil, nil, err })
		end(err)
	}()
	if replica.Engine, replica.Info, err = p.connect(ctx, member); err != nil {
		return false, err
	}
	if err := p.claim(member, replica.Info); err != nil {
		return false, err
	}
	// Health is watched from here on, so that an engine that freezes cannot hang its admission.
	ctx, stop := context.WithCancelCause(ctx)
	monitored := make(chan struct{})
	go func() {
		defer close(monitored)
		stop(p.monitor(ctx, replica))
	}()
	defer func() {
		stop(nil)
		<-monitored
	}()
	if p.config.Admit != nil {
		err = p.config.Admit(ctx, replica)
	}
	switch {
	case ctx.Err() != nil:
		return false, context.Cause(ctx)
	case err != nil:
		return false, err
	}
	info := replica.Info
	log.Info("engine is ready", "kind", info.Kind, "model", info.Name, "root", info.Root, "context", info.ContextLength)
	p.update(func() { member.replica = replica })
	<-ctx.Done()
	return true, context.Cause(ctx)
}

// named makes err an *engine.Error that names the engine, and keeps it permanent if it was.
func named(address string, err error) error {
	if errors.As(err, new(*engine.Error)) {
		return err
	}
	failure := &engine.Error{Address: address, Message: err.Error()}
	if IsPermanent(err) {
		return Permanent(failure)
	}
	return failure
}

func (p *Pool) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *Pool) connect(ctx context.Context, member *member) (engine.Engine, engine.Info, error) {
	ctx, cancel := context.WithTimeout(ctx, p.config.FrozenAfter)
	defer cancel()
	connect := member.endpoint.Connect
	if p.config.ChatSuffices {
		connect = member.endpoint.ConnectChat
	}
	found, info, err := connect(ctx)
	if err == nil {
		err = found.Health(ctx)
	}
	if failure, ok := errors.AsType[*engine.Error](err); ok && failure.Cause == engine.Denied {
		err = Permanent(err)
	}
	return found, info, p.explainTimeout(err)
}

func (p *Pool) explainTimeout(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it has not answered for %v", p.config.FrozenAfter)
	}
	return err
}

// claim refuses an engine whose model is not that of the others.
func (p *Pool) claim(member *member, info engine.Info) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, other := range p.members {
		if theirs := other.claim; theirs != nil && !sameModel(*theirs, info) {
			return fmt.Errorf("it serves %q (%s), but engine %s serves %q (%s); replicas must run one model",
				info.Name, info.Root, other.endpoint.Address(), theirs.Name, theirs.Root)
		}
	}
	member.claim = &info
	return nil
}

// sameModel lets either the names or the roots differ, since copies of one model often lie at different paths.
func sameModel(a, b engine.Info) bool {
	return a.Name == b.Name || a.Root != "" && a.Root == b.Root
}

// monitor returns when the engine is dead, frozen or replaced, and lets an ejected one back in.
func (p *Pool) monitor(ctx context.Context, replica *Replica) error {
	tick := time.NewTicker(p.config.Interval)
	defer tick.Stop()
	var ejection ejection
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-replica.member.recheck:
			if err := p.checkHealth(ctx, replica); err != nil {
				return err
			}
			continue
		case <-tick.C:
		}
		if err := p.checkHealth(ctx, replica); err != nil {
			return err
		}
		if ejection.isOver(replica.ejected.Load()) {
			// The failure may have been a restart, too quick for a health check to see.
			if _, info, err := p.connect(ctx, replica.member); err == nil && info != replica.Info {
				return errors.New("it was started again with other settings")
			}
			replica.ejected.Store(false)
		}
	}
}

// checkHealth forgives a check that times out while tokens are arriving: that engine is busy, not frozen.
func (p *Pool) checkHealth(ctx context.Context, replica *Replica) error {
	ctx, cancel := context.WithTimeout(ctx, p.config.FrozenAfter)
	defer cancel()
	replica.progressed.Store(false)
	err := replica.Engine.Health(ctx)
	if errors.Is(err, context.DeadlineExceeded) && replica.progressed.Load() {
		return nil
	}
	return p.explainTimeout(err)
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
