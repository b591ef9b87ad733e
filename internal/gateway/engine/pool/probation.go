package pool

import (
	"context"
	"sync"
	"time"
)

// These bound the time for which a leg is held back because it might take a replica down: behind its request's first reply, and among suspects.
const maxHold, maxProbation = maxKills * deathWindow, time.Minute

// probation lets the suspects of a death onto a replica one at a time, so that another death points at one of them.
type probation struct {
	mu sync.Mutex
	// open counts the suspects with no outcome yet, and last is closed when the latest of them has one.
	open int
	last chan struct{}
}

// enter waits until the suspect before has an outcome, or the suspicion ends. The caller must call the result once it has its own outcome.
func (p *probation) enter(ctx context.Context, suspicion <-chan struct{}) func() {
	done := make(chan struct{})
	leave := func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.open--
		close(done)
	}
	p.mu.Lock()
	ahead, before := p.open, p.last
	p.open, p.last = ahead+1, done
	p.mu.Unlock()
	select {
	case <-before:
	case <-suspicion:
	case <-time.After(holdBehind(ahead)):
	case <-ctx.Done():
		if before != nil {
			// The next suspect must still wait for the one before.
			return func() { go func() { <-before; leave() }() }
		}
	}
	return leave
}

// holdBehind gives each suspect all the time in which a death would count against it.
func holdBehind(ahead int) time.Duration { return min(time.Duration(ahead)*deathWindow, maxProbation) }

// awaitLead keeps a request with several replies from taking down many replicas at once.
// Until it has a token, only its first reply goes beyond the replica on which that one started.
func (t *Ticket) awaitLead(ctx context.Context) {
	if r := t.request; !t.leads && !r.begun.Load() && (t.seat.member != r.home.Load() || t.moves > 0) {
		hold(ctx, r.cleared, maxHold)
	}
}

func hold(ctx context.Context, until <-chan struct{}, longest time.Duration) {
	select {
	case <-until:
	case <-time.After(longest):
	case <-ctx.Done():
	}
}
