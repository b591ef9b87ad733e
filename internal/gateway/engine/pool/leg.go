package pool

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"gasket/internal/gateway/engine"
)

// Stream is an engine's output. Each chunk shows that the engine is working.
type Stream[C any] interface {
	Next() (C, error)
	Close()
}

// Opener sends a leg to a replica.
type Opener[C any] func(context.Context, *Replica) (Stream[C], error)

const (
	// A leg is sent to at most maxHedges other replicas. The second is for when the first hangs too, after hedgePatience timeouts.
	maxHedges, hedgePatience = 2, 10
	// abandonAfter bounds the wait on a replica that shows no life at all, unless the stall timeout is longer.
	abandonAfter = 10 * time.Minute
	downGrace    = 250 * time.Millisecond
	// claimed is the value of Leg.waiting while another goroutine looks for a better place.
	claimed = -1
)

// Leg is a stream on a ticket's replica. If it falls silent, the rest is asked of another replica while it stays open,
// and whichever answers first is kept. A healthy leg costs no goroutine, and no timer operation for a token.
type Leg[C any] struct {
	ctx     context.Context
	ticket  *Ticket
	timeout time.Duration
	open    Opener[C]
	rest    func() Opener[C]
	current attempt[C]
	// waiting is when the present wait began, 0 if there is none, or claimed. Time spent on a slow client is no wait.
	waiting atomic.Int64

	mu      sync.Mutex
	timer   *time.Timer
	unwatch func()
	closed  bool
	search  *search[C]
}

// attempt is the leg on one replica.
type attempt[C any] struct {
	ctx    context.Context
	cancel context.CancelFunc
	stream Stream[C]
}

func newAttempt[C any](ctx context.Context) (a attempt[C]) {
	a.ctx, a.cancel = context.WithCancel(ctx)
	return a
}

func (a *attempt[C]) next(open Opener[C], replica *Replica) (chunk C, err error) {
	if a.stream == nil {
		if replica.alive.Err() != nil {
			// Another model may answer at its URL by now.
			return chunk, &engine.Error{Address: replica.Address, Message: "it has gone down, or has been changed", Unsent: true}
		}
		stream, err := open(a.ctx, replica)
		if err != nil {
			return chunk, err
		}
		a.stream = stream
	}
	if chunk, err = a.stream.Next(); err == nil {
		replica.member.heard.mark()
	}
	return chunk, err
}

func (a *attempt[C]) close() {
	if a.stream != nil {
		a.stream.Close()
	}
	a.cancel()
}

// search is the outcome of looking for a better place. It may be read once done is closed.
type search[C any] struct {
	stop context.CancelFunc
	done chan struct{}
	// winner has answered with chunk, if seat is set. failure says that the leg was given up.
	seat    seat
	winner  attempt[C]
	chunk   C
	failure error
}

// NewLeg sends nothing before the first Next. rest returns the opener of what is still to be written, or nil if the leg cannot
// move; it is called only while Next is waiting. With a timeout of 0 a leg moves only if its replica goes down before it has begun.
func NewLeg[C any](ctx context.Context, t *Ticket, timeout time.Duration, open Opener[C], rest func() Opener[C]) *Leg[C] {
	return &Leg[C]{ctx: ctx, ticket: t, timeout: timeout, open: open, rest: rest, current: newAttempt[C](ctx)}
}

// Next waits for more output. If moved is set, the chunk is the first of what rest opened, on the ticket's new replica.
func (l *Leg[C]) Next() (chunk C, moved bool, err error) {
	t := l.ticket
	if l.current.stream == nil {
		if t.awaitLead(l.ctx); t.suspect != nil {
			defer t.seat.member.probation.enter(l.ctx, *t.suspect)()
			defer func() {
				// If this leg has killed the replica, that must be known before the next suspect meets it.
				if err != nil {
					t.seat.verify(l.ctx)
				}
			}()
		}
		// The end of the request also ends those waits, a moment before the attempt's own context learns of it.
		if err := l.ctx.Err(); err != nil {
			return chunk, false, err
		}
		l.noteStart()
		l.watch()
	}
	replica := t.seat.Replica
	l.waiting.Store(int64(now()))
	chunk, err = l.current.next(l.open, replica)
	if l.waiting.Swap(0) == claimed {
		chunk, moved, err = l.endSearch(chunk, err)
	}
	if err == nil && !t.leg.begun {
		// An engine that is shutting down fails its health check, but may finish its streams.
		l.unwatch()
		t.begin()
	}
	return chunk, moved, err
}

func (l *Leg[C]) noteStart() {
	t := l.ticket
	t.leg.began, t.leg.number, t.leg.begun = now(), t.seat.member.legs.Add(1), false
}

func (l *Leg[C]) watch() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timeout > 0 {
		l.timer = time.AfterFunc(l.timeout, l.checkSilence)
	}
	old := l.ticket.leg.began + deathWindow
	watched, end := context.WithCancel(l.current.ctx)
	stop := context.AfterFunc(l.ticket.seat.alive, func() {
		// A dead engine's connections fail by themselves, and that is the way to learn who killed it.
		// So a leg that may have done so is left there until a death would no longer count against it.
		if sleep(watched, max(downGrace, old-now())) == nil {
			l.claim(downGrace)
		}
	})
	l.unwatch = func() {
		stop()
		end()
	}
}

func (l *Leg[C]) checkSilence() {
	left := l.claim(l.timeout)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.timer.Reset(left)
	}
}

// claim searches if the present wait has lasted so long. It returns the time until that is worth asking again.
func (l *Leg[C]) claim(silence time.Duration) time.Duration {
	since := l.waiting.Load()
	if since <= 0 {
		return silence
	}
	if left := silence - (now() - time.Duration(since)); left > 0 {
		return left
	}
	ctx, stop := context.WithCancel(l.ctx)
	defer stop()
	s := &search[C]{stop: stop, done: make(chan struct{})}
	defer close(s.done)
	l.mu.Lock()
	won := l.waiting.CompareAndSwap(since, claimed)
	if won {
		l.search = s
	}
	l.mu.Unlock()
	if won {
		l.findPlace(ctx, s, time.Duration(since))
	}
	return silence
}

// findPlace has the ticket and the caller's state to itself, since Next does not return before it has.
func (l *Leg[C]) findPlace(ctx context.Context, s *search[C], silentSince time.Duration) {
	t, p := l.ticket, l.ticket.request.pool
	home, window := t.seat.Replica, max(l.timeout, 10*time.Millisecond)
	avoid, open, hedges, lastLife := []*Replica{home}, l.rest(), 0, silentSince
	for refused := false; ; {
		down := home.member.isDown()
		alive := !down && home.showsLife(ctx, window)
		if alive {
			lastLife = now()
		}
		// On a replica that works, a new request is only in the queue, and a paused one moves only to a much better place.
		if open != nil && hedges < maxHedges && ctx.Err() == nil && (!alive || t.leg.begun) {
			if spare, ok := l.pickSpare(avoid, alive, refused); ok {
				if !alive {
					p.eject(home, stalled(home, now()-silentSince))
				}
				err := l.hedge(ctx, s, spare, open, hedges == 0)
				if err == nil {
					l.current.cancel()
					return
				}
				if failure, ok := errors.AsType[*engine.Error](err); ok && failure.Cause == engine.Busy {
					spare.busy.mark()
				} else {
					avoid, hedges = append(avoid, spare.Replica), hedges+1
				}
				refused = true
			}
		}
		if down && errors.As(context.Cause(home.alive), new(frozenError)) {
			s.failure = named(home.Address, context.Cause(home.alive))
		} else if (down || t.leg.begun) && now()-lastLife > max(abandonAfter, l.timeout) {
			s.failure = stalled(home, now()-silentSince)
		}
		if s.failure != nil {
			l.current.cancel()
		}
		if s.failure != nil || sleep(ctx, min(max(window, fullFor/4), fullFor)) != nil {
			return
		}
	}
}

func (l *Leg[C]) pickSpare(avoid []*Replica, homeIsAlive, refused bool) (seat, bool) {
	r := l.ticket.request
	spare, err := r.pool.pick(r.affinity, &r.demand, avoid)
	if err != nil {
		return spare, false
	}
	// The first try to leave a replica that shows no life is free, as after a death.
	if spare.rank != healthy || r.pool.hasTooManyLegs() || homeIsAlive && !r.pool.isMuchIdler(spare.Replica, avoid[0]) || (homeIsAlive || refused) && !r.pool.spend() {
		spare.release()
		return spare, false
	}
	return spare, true
}

// hedge waits for a spare's first chunk, until the search ends or the spare goes down.
func (l *Leg[C]) hedge(ctx context.Context, s *search[C], spare seat, open Opener[C], impatient bool) error {
	if impatient && l.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, hedgePatience*l.timeout)
		defer cancel()
	}
	a := newAttempt[C](l.ctx)
	keep, keepAlive := context.AfterFunc(ctx, a.cancel), context.AfterFunc(spare.alive, a.cancel)
	chunk, err := a.next(open, spare.Replica)
	if kept, up := keep(), keepAlive(); err == nil && (!kept || !up) {
		err = context.Canceled
	}
	if err != nil {
		a.close()
		spare.release()
		return err
	}
	s.seat, s.winner, s.chunk = spare, a, chunk
	return nil
}

// endSearch chooses between what the first replica has given and what the search has.
func (l *Leg[C]) endSearch(chunk C, err error) (C, bool, error) {
	l.mu.Lock()
	s := l.search
	l.mu.Unlock()
	s.stop()
	<-s.done
	switch t := l.ticket; {
	case s.failure != nil && l.ctx.Err() == nil:
		return chunk, false, s.failure
	case s.seat.Replica != nil:
		l.current.close()
		t.seat.release()
		t.seat, l.current = s.seat, s.winner
		l.noteStart()
		return s.chunk, true, nil
	}
	return chunk, false, err
}

// Close stops the engine if it is still generating.
func (l *Leg[C]) Close() {
	l.mu.Lock()
	if l.closed = true; l.timer != nil {
		l.timer.Stop()
	}
	if l.unwatch != nil {
		l.unwatch()
	}
	l.mu.Unlock()
	l.current.close()
}

func stalled(r *Replica, silence time.Duration) *engine.Error {
	return &engine.Error{Address: r.Address, Message: fmt.Sprintf("it has shown no sign of life for %s (see --stall-timeout)", silence.Round(time.Second))}
}
