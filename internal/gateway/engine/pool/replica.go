package pool

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"gasket/internal/gateway/engine"
)

// Replica is an engine from its admission until it goes down. One that comes back is a new Replica.
// Its fields do not change after Config.Admit.
type Replica struct {
	// URL is the engine's root, without /v1. Address is the same without credentials.
	URL, Address string
	Engine       engine.Engine
	Info         engine.Info
	Settings     engine.Settings
	// Grammars holds the kinds of resume on which the engine follows a grammar.
	Grammars Resumes

	member *member
	log    *slog.Logger
	// alive ends, with the reason as its cause, when the engine is found dead or frozen.
	alive context.Context
	// progressed is set by every chunk, and cleared by the health check.
	progressed atomic.Bool
	ejected    atomic.Bool
}

// Resumes is a set of kinds of resume, which the caller numbers from 0 to 31.
type Resumes uint32

// Add puts a kind into the set.
func (r *Resumes) Add(kind int) { *r |= 1 << kind }

// Has reports whether a kind is in the set.
func (r Resumes) Has(kind int) bool { return r&(1<<kind) != 0 }

// Fail reports that a leg broke or stalled here. The replica is passed over, while there is another,
// until it has been healthy for a while. Errors that are not the replica's fault are ignored.
func (r *Replica) Fail(err error) {
	failure, known := errors.AsType[*engine.Error](err)
	if known && failure.Cause != engine.Failed || errors.Is(err, context.Canceled) {
		return
	}
	if r.alive.Err() == nil && !r.ejected.Swap(true) {
		r.log.Warn("engine failed a request", "error", err)
	}
	select {
	case r.member.recheck <- struct{}{}:
	default:
	}
}

// NoteSalt is told the cache_salt of each request before it is sent.
func (r *Replica) NoteSalt(salt string) {
	if salt != "" && r.Info.Kind == engine.LlamaCpp {
		r.member.salted.Store(true)
	}
}

// HidesCache reports whether no client may learn how much of its prompt was cached. llama.cpp has one cache
// for all salts, so that count would let anyone guess a salted prompt a token at a time.
func (r *Replica) HidesCache() bool { return r.member.salted.Load() }

// WhenDown calls f if the engine is found dead or frozen, until stop is called.
func (r *Replica) WhenDown(f func()) (stop func() bool) { return context.AfterFunc(r.alive, f) }

// Start sends a leg. It may wait for its first token for as long as the engine is healthy;
// if the engine is found dead or frozen before that, the leg fails.
func (r *Replica) Start(ctx context.Context, leg *engine.Leg) (engine.Stream, error) {
	r.NoteSalt(leg.CacheSalt)
	s := &watchedStream{replica: r, caller: ctx}
	ctx, s.cancel = context.WithCancel(ctx)
	s.unwatch = context.AfterFunc(r.alive, s.cancel)
	var err error
	if s.stream, err = r.Engine.Start(ctx, leg); err != nil {
		s.unwatch()
		s.cancel()
		return nil, s.explain(err)
	}
	return s, nil
}

type watchedStream struct {
	stream  engine.Stream
	replica *Replica
	caller  context.Context
	cancel  context.CancelFunc
	unwatch func() bool
	started bool
}

func (s *watchedStream) Next() (*engine.Chunk, error) {
	chunk, err := s.stream.Next()
	if err != nil {
		return nil, s.explain(err)
	}
	if !s.started {
		// An engine that is shutting down fails its health check, but may finish its streams.
		s.started = true
		s.unwatch()
	}
	if progressed := &s.replica.progressed; !progressed.Load() {
		progressed.Store(true)
	}
	return chunk, nil
}

func (s *watchedStream) explain(err error) error {
	if errors.Is(err, context.Canceled) && s.caller.Err() == nil && s.replica.alive.Err() != nil {
		return context.Cause(s.replica.alive)
	}
	return err
}

func (s *watchedStream) Close() {
	s.unwatch()
	s.stream.Close()
	s.cancel()
}
