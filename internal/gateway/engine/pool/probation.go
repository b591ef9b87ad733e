package pool

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// maxHold bounds the time for which a leg is held back because it might take a replica down.
const maxHold = maxKills * deathWindow

// probation lets the suspects of a death onto a replica one at a time, so that another death points at one of them.
// There may be too many for that, so of those that wait the likeliest goes next: the one that came last before the death.
type probation struct {
	mu sync.Mutex
	// running counts the suspects that have been let on and have no outcome yet.
	running int
	waiting []*suspect
}

type suspect struct {
	// began is when its leg went to the replica that died.
	began time.Duration
	// cleared is closed when another request has been found to be poison.
	cleared <-chan struct{}
	turn    chan struct{}
}

// enter waits for the suspect's turn. The caller must call leave once it has its outcome.
func (p *probation) enter(ctx context.Context, s suspect) (leave func()) {
	s.turn = make(chan struct{})
	p.mu.Lock()
	p.waiting = append(p.waiting, &s)
	p.letOn()
	p.mu.Unlock()
	select {
	case <-s.turn:
	case <-s.cleared:
	case <-time.After(maxHold):
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.start(&s)
	end := sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.running--
		p.letOn()
	})
	// A later death would not count against it.
	timer := time.AfterFunc(deathWindow, end)
	return func() {
		timer.Stop()
		end()
	}
}

func (p *probation) letOn() {
	if p.running == 0 && len(p.waiting) > 0 {
		p.start(slices.MaxFunc(p.waiting, func(a, b *suspect) int { return cmp.Compare(a.began, b.began) }))
	}
}

// start does nothing for a suspect that is running already.
func (p *probation) start(s *suspect) {
	if i := slices.Index(p.waiting, s); i >= 0 {
		p.running, p.waiting = p.running+1, slices.Delete(p.waiting, i, i+1)
		close(s.turn)
	}
}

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
