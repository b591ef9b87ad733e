package pool

import (
	"context"
	"errors"
	"log/slog"

	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/connect"
)

// permanentRetry is the number of health-check intervals after a permanent refusal.
const permanentRetry = 3

// watch admits the engine of one member whenever it is up.
func (p *Pool) watch(ctx context.Context, member *member) {
	defer member.endpoint.Close()
	member.endpoint.OnHangUp(func() { p.noteHangUp(member) })
	log := p.config.Log.With("engine", member.endpoint.Address())
	var logged string
	for pause := p.config.Interval / 32; ; pause = min(2*pause, p.config.Interval/2) {
		if member.shelf != nil {
			p.awaitDemand(ctx, member)
		}
		admitted, err := p.serve(ctx, member, log)
		if errors.Is(err, connect.ErrShelf) {
			log.Info("the engine is a llama-server in router mode, whose models are checked as they are loaded")
			err = p.watchShelf(ctx, member)
		}
		changed := errors.As(err, new(changedError))
		err = named(member.endpoint.Address(), err)
		if ctx.Err() != nil {
			return
		}
		if admitted {
			pause = p.config.Interval / 32
		}
		if admitted || err.Error() != logged {
			logged = err.Error()
			report(log, admitted, changed, err)
		}
		if IsPermanent(err) {
			pause = permanentRetry * p.config.Interval
		}
		if !changed && sleep(ctx, pause) != nil {
			return
		}
	}
}

func report(log *slog.Logger, admitted, changed bool, err error) {
	switch {
	case changed:
		log.Warn("engine has changed, and is checked anew", "reason", err)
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
	replica := &Replica{URL: member.endpoint.URL(), Address: member.endpoint.Address(), member: member, log: log, reading: make(chan struct{}, 1)}
	alive, end := context.WithCancelCause(context.WithoutCancel(ctx))
	replica.alive = alive
	replica.passed.mark()
	defer func() {
		p.update(func() {
			member.replica, member.err = nil, named(replica.Address, err)
			member.examined, member.wanted = !errors.Is(err, connect.ErrShelf), false
			member.returning = admitted && errors.As(err, new(changedError))
			member.answer(&member.checking)
			member.answer(&member.question)
		})
		end(err)
		replica.background.Wait()
	}()
	// The identity is read first, so that a change during the admission is noticed too.
	identity, _ := p.identify(ctx, member) // Connecting finds the same fault, and explains it.
	if replica.Engine, replica.Info, err = p.connect(ctx, member); err != nil {
		return false, err
	}
	if err := p.claim(ctx, replica); err != nil {
		return false, err
	}
	// Health is watched from here on, so that an engine that freezes cannot hang its admission.
	ctx, stop := context.WithCancelCause(ctx)
	monitored := make(chan struct{})
	go func() {
		defer close(monitored)
		stop(p.monitor(ctx, replica, identity))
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
	p.update(func() {
		member.replica, member.examined, member.wasUp = replica, true, true
		member.returning, member.wanted, member.unloaded = false, false, false
	})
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
	p.announce()
}

func (p *Pool) announce() {
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *Pool) connect(ctx context.Context, member *member) (engine.Engine, engine.Info, error) {
	patience, reach := p.config.FrozenAfter, member.endpoint.Connect
	if member.shelf != nil {
		patience = maxLoadWait
	} else if p.config.ChatSuffices {
		reach = member.endpoint.ConnectChat
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	found, info, err := reach(ctx)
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
		return frozenError{p.config.FrozenAfter}
	}
	return err
}

// claim puts an engine into the group of the model that it has now.
func (p *Pool) claim(ctx context.Context, replica *Replica) error {
	ctx, cancel := context.WithTimeout(ctx, p.config.FrozenAfter)
	defer cancel()
	m, info := replica.member, replica.Info
	if replica.Model, replica.read = info.Name, now(); p.config.Name != nil {
		replica.Model = p.config.Name(info)
	}
	catalog, err := m.endpoint.Catalog(ctx, info)
	if err != nil {
		return p.explainTimeout(err)
	}
	replica.listed.Store(&catalog)
	p.update(func() {
		if m.stop != nil && !m.placed { // Its shelf has just dropped it.
			return
		}
		if p.place(m, replica.Model, catalog); m.root != "" && m.root != info.Root {
			m.renewed = now()
		}
		if m.root, m.kind = info.Root, info.Kind; !m.examined {
			m.err = &engine.Error{Address: replica.Address, Message: "it is being checked"}
		}
	})
	return nil
}
