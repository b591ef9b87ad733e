package pool

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gasket/chat"
	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/placement"
)

const (
	// maxTries bounds the replicas that refuse a reply, or fail it in a row with little or no output.
	maxTries = 3
	// maxMoves bounds the failures of one reply altogether. A rolling restart can cause one for each replica.
	maxMoves = 32
	// maxCrowdings is enough for a leg to ask for a whole context of any size.
	maxCrowdings = 8

	firstPause, longestPause = 25 * time.Millisecond, 4 * time.Second
	// maxWaitForRoom bounds a later leg's wait for an engine, and maxWaitForBudget a retry's wait for the budget.
	maxWaitForRoom, maxWaitForBudget = 10 * time.Minute, 30 * time.Second
)

// Request is what the replies to one request share.
type Request struct {
	demand
	affinity    placement.Trail
	fingerprint func() uint64
	// begun is set by the first token of any reply. From then on the client has paid, and a full engine is waited for.
	begun atomic.Bool
	// home is where the first reply started. cleared is closed by clear, once the others may go elsewhere.
	home    atomic.Pointer[member]
	cleared chan struct{}
	clear   func()
}

// NewRequest refuses a request that has just taken replicas down. Equal requests have equal fingerprints.
func (g *Group) NewRequest(affinity placement.Trail, need Need, fingerprint func() uint64) (*Request, error) {
	r := &Request{demand: demand{need, g, now()}, affinity: affinity, fingerprint: sync.OnceValue(fingerprint), cleared: make(chan struct{})}
	r.clear = sync.OnceFunc(func() { close(r.cleared) })
	if record := g.pool.records.read(r.fingerprint); record.isPoison() {
		return nil, errPoison
	}
	return r, nil
}

// Ticket is one reply's place in the fleet. Its legs stay on one replica, to share its cache, for as long as that serves them.
type Ticket struct {
	request *Request
	seat    seat
	// leg is what is known of the latest one.
	leg struct {
		began  time.Duration
		number uint64
		begun  bool
	}
	// tried lists the replicas that have failed or refused since the last leg that ran well.
	tried                    []*Replica
	moves, crowdings, pauses int
	waitingSince             time.Duration
	// blamed are failures that count against their replicas if another one does better.
	blamed []blame
	// owed counts the retries to pay back on success.
	owed int
	// suspect is set if the next leg is on probation.
	suspect *suspect
	// leads says that this is the request's first reply.
	leads bool
}

type blame struct {
	replica *Replica
	failure error
	// early failures are settled by a first token, and the others by the reply's end.
	early bool
}

// Ticket picks a replica. The caller must End the ticket.
func (r *Request) Ticket() (*Ticket, error) {
	r.pool.earn(retriesPerReply)
	s, err := r.pool.pick(r.affinity, &r.demand, nil)
	if err != nil {
		return nil, backend.Unavailable(err)
	}
	leads := r.home.CompareAndSwap(nil, s.member)
	past := r.pool.records.read(r.fingerprint)
	return &Ticket{request: r, seat: s, leads: leads, suspect: past.suspect()}, nil
}

// Replica is where the next leg runs.
func (t *Ticket) Replica() *Replica { return t.seat.Replica }

// Conversation is the next leg's [engine.Affinity]. For a router it changes with each failure, to reach another worker.
func (t *Ticket) Conversation() placement.Trail {
	conversation := t.request.affinity
	if t.seat.Info.Router {
		conversation.Opening += uint64(t.moves)
	}
	return conversation
}

// Crowdings counts the legs that a shared context has had no room for.
func (t *Ticket) Crowdings() int { return t.crowdings }

// End gives the replica back. A reply that is whole clears its request.
func (t *Ticket) End(whole bool) {
	if t.seat.release(); whole {
		t.settle(false)
		t.request.clear()
		t.request.pool.records.forget(t.request.fingerprint)
	}
}

// settle ejects the replicas that failed where another has now succeeded.
func (t *Ticket) settle(onlyEarly bool) {
	p := t.request.pool
	t.blamed = slices.DeleteFunc(t.blamed, func(b blame) bool {
		if onlyEarly && !b.early {
			return false
		}
		if b.replica.member != t.seat.member {
			p.eject(b.replica, b.failure)
		}
		return true
	})
	if t.owed > 0 {
		p.earn(float64(t.owed))
		t.owed = 0
	}
}

// begin notes a leg's first output.
func (t *Ticket) begin() {
	t.leg.begun, t.waitingSince = true, 0
	// A rewind, or another reply to the same request, is no further use of the conversation.
	if !t.request.begun.Swap(true) || t.leads && t.request.home.Load() != t.seat.member {
		t.request.pool.remember(t.request.affinity, t.seat.member)
	}
	t.request.clear()
	t.settle(true)
}

// move takes the best replica that has not been tried, or else the best that has. It reports false if that is worse than worst.
func (t *Ticket) move(worst rank) bool {
	avoid := t.tried
	if t.seat.ailing.Load() {
		avoid = append(slices.Clip(avoid), t.seat.Replica)
	}
	s, err := t.request.pool.pick(t.request.affinity, &t.request.demand, avoid)
	if err != nil {
		return false
	}
	if s.rank > worst {
		s.release()
		return false
	}
	t.seat.release()
	t.seat = s
	return true
}

// pause grows with each use, and varies so that the legs that failed together do not come back together.
func (t *Ticket) pause(ctx context.Context, first time.Duration) error {
	longest := min(first<<min(2*t.pauses, 16), longestPause)
	t.pauses++
	return sleep(ctx, longest/2+rand.N(longest/2))
}

// Retry finds the place for the next leg after a failure, waiting as need be. If there is none it returns the client's error.
func (t *Ticket) Retry(ctx context.Context, failure *engine.Error) error {
	switch failure.Cause {
	case engine.Busy:
		return t.findRoom(ctx, failure)
	case engine.Crowded:
		t.seat.noteCrowding()
		if t.crowdings++; t.crowdings > maxCrowdings {
			return failure.ForClient()
		}
		return t.pause(ctx, firstPause)
	}
	if variant := t.request.Variant; variant != "" && failure.Status == http.StatusNotFound && t.seat.hasDropped(ctx, variant) {
		if t.move(doubted) {
			return nil
		}
		return &chat.Error{Kind: chat.ErrNotFound, Param: "model", Message: fmt.Sprintf("The adapter %q has just been unloaded.", variant)}
	}
	return t.failOver(ctx, failure)
}

// findRoom never blames a replica for being busy. A new request gets a quick refusal, which its client can act on.
func (t *Ticket) findRoom(ctx context.Context, failure *engine.Error) error {
	if t.seat.busy.mark(); !t.request.begun.Load() {
		if t.tried = append(t.tried, t.seat.Replica); len(t.tried) >= maxTries || !t.move(healthy) || !t.request.pool.spend() {
			return failure.ForClient()
		}
		return t.pause(ctx, firstPause)
	}
	if t.waitingSince == 0 {
		// The first wait is for the replica that has the prompt in its cache.
		t.waitingSince, t.pauses = now(), 0
		return t.awaitRoom(ctx)
	}
	for now()-t.waitingSince <= maxWaitForRoom {
		if err := t.awaitRoom(ctx); err != nil || t.move(avoided) || !t.seat.member.isDown() {
			return err
		}
	}
	return failure.ForClient()
}

// awaitRoom checks a replica whose health has failed, since a 503 may also be an engine that is loading another model.
func (t *Ticket) awaitRoom(ctx context.Context) error {
	err := t.pause(ctx, 10*firstPause)
	if t.seat.ailing.Load() {
		t.seat.verify(ctx)
	}
	return err
}

func (t *Ticket) failOver(ctx context.Context, failure *engine.Error) error {
	p, failed, ended := t.request.pool, t.seat.Replica, now()
	young := ended-t.leg.began < deathWindow
	if t.leg.begun && !young {
		t.tried, t.pauses = nil, 0
	}
	s := strike{failed, t.leg.began, t.leg.began, ended, !t.leg.begun || failed.member.legs.Load() == t.leg.number, failure.Status == 0}
	if !t.leg.begun {
		s.lived = min(s.began, failed.passed.load())
	}
	if young && !failure.Unsent {
		p.records.change(t.request.fingerprint(), func(r *record) {
			r.strikes = append(r.strikes[max(0, len(r.strikes)-maxMoves):], s)
		})
	}
	if err := t.pause(ctx, firstPause); err != nil {
		return err
	}
	// An earlier replica may have died slowly.
	for _, r := range append(slices.Clip(t.tried), failed) {
		r.verify(ctx)
	}
	died := failure.Unsent || failed.alive.Err() != nil || failed.ailing.Load() || s.wasFatal()
	if !died {
		t.tried = append(t.tried, failed)
		if failure.Cause != engine.Unexplained {
			t.blamed = append(t.blamed, blame{failed, failure, !t.leg.begun})
		}
	}
	past := p.records.read(t.request.fingerprint)
	t.suspect = past.suspect()
	t.moves++
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case past.isPoison():
		past.convict()
		failed.log.Error("a request is given up, since replicas died as soon as they got it", "replicas", len(past.deaths))
		return errPoison
	case t.moves > maxMoves, past.failsEverywhere && !died:
		return failure.ForClient()
	case !t.moveOn(ctx):
		several := failed.Info.Router || slices.ContainsFunc(t.tried, func(r *Replica) bool { return r != failed })
		if several && !died && failure.Cause != engine.Unexplained {
			p.records.change(t.request.fingerprint(), func(r *record) { r.failsEverywhere = true })
		}
		return failure.ForClient()
	case died:
		// A death causes one retry for each open leg, and no more.
		return nil
	}
	return t.awaitBudget(ctx, failure.ForClient())
}

// moveOn reports whether there is another place to try.
func (t *Ticket) moveOn(ctx context.Context) bool {
	if len(t.tried) >= maxTries {
		return false
	}
	t.request.Settle(ctx)
	// A leg that never began may have met a stale connection, so even the same replica gets one more.
	// So does a router, which has other workers, and a shelf, which loads again what it has unloaded.
	if !t.leg.begun && t.moves == 1 || t.seat.Info.Router || t.seat.IsShelved() {
		return t.move(avoided)
	}
	return t.move(doubted)
}

func (t *Ticket) awaitBudget(ctx context.Context, otherwise *chat.Error) error {
	for since := now(); !t.request.pool.spend(); {
		if now()-since > maxWaitForBudget {
			return otherwise
		}
		if err := sleep(ctx, 4*firstPause+rand.N(4*firstPause)); err != nil {
			return err
		}
	}
	t.owed++
	return nil
}

// IsPoison reports whether an error of Retry says that the request must not be sent again in any form.
func IsPoison(err error) bool { return errors.Is(err, errPoison) }
