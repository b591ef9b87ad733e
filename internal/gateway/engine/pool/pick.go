package pool

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"gasket/internal/gateway/engine/placement"
)

// fullFor is how long a replica that had no room is the second choice.
const fullFor = time.Second

// rank orders the replicas that are up. Only those of the best rank are picked from.
type rank uint8

const (
	healthy rank = iota
	full
	ejected
	doubted
	avoided
	out
)

// seat is a replica in use, with the rank that it was picked at.
type seat struct {
	*Replica
	rank    rank
	release func()
}

var errOtherSetup = errors.New("the engine has just been changed to another model or template: send the request again")

// Need says which replicas of a group will do.
type Need struct {
	// Setup, unless nil, is that of the replica.
	Setup any
	// Variant, if set, is a name that its catalog has.
	Variant string
}

// demand is a need from some time on. An engine that has since come back with other weights under the old name does not meet it.
type demand struct {
	Need
	*Group
	since time.Duration
}

// Pick returns the replica for a conversation, and a function to call when it is no longer in use.
// A key keeps its replica, in every gasket that has the same URLs, unless that one is down, ejected, full or overloaded.
// Such a replica serves only if no other is up.
func (g *Group) Pick(key uint64, need Need) (*Replica, func(), error) {
	s, err := g.pool.pick(placement.Trail{Opening: key}, &demand{need, g, now()}, nil)
	return s.Replica, s.release, err
}

// pick takes a replica to avoid only if no other is up.
func (p *Pool) pick(conversation placement.Trail, d *demand, avoid []*Replica) (seat, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	best := out
	var members []*member
	var places []placement.Place
	for _, member := range p.members {
		ranked := member.rank(d, avoid)
		if ranked < best {
			best, members, places = ranked, members[:0], places[:0]
		}
		if ranked == best {
			members, places = append(members, member), append(places, placement.Place{ID: member.hash, Load: member.load})
		}
	}
	if best == out {
		if err := d.ready(); err != nil {
			return seat{}, err
		}
		if d.Variant != "" {
			return seat{}, fmt.Errorf("no engine that has %q is ready", d.Variant)
		}
		return seat{}, errOtherSetup
	}
	chosen := members[p.config.Past.choose(conversation, places)]
	chosen.load++
	p.load++
	return seat{chosen.replica, best, sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		chosen.load--
		p.load--
	})}, nil
}

func (m *member) rank(d *demand, avoid []*Replica) rank {
	switch r := m.replica; {
	case r == nil, !d.has(m), m.renewed > d.since, d.Setup != nil && r.Setup != d.Setup, d.Variant != "" && !m.catalog.Has(d.Variant):
		return out
	case slices.ContainsFunc(avoid, func(other *Replica) bool { return other.member == m }):
		return avoided
	case m.inDoubt():
		return doubted
	case r.ejected.Load():
		return ejected
	case r.busy.within(fullFor):
		return full
	}
	return healthy
}

// remember is for a replica that has the conversation in its cache by now.
func (p *Pool) remember(conversation placement.Trail, m *member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.config.Past.remember(conversation, m.hash, len(p.members))
}

// eject passes a replica over on suspicion, until it has been healthy for a while. At most half of a group are.
func (p *Pool) eject(r *Replica, why error) {
	p.mu.Lock()
	up, suspects := 0, 1
	for _, member := range p.members {
		if member.replica != nil && member.model == r.Model {
			if up++; member.replica.ejected.Load() {
				suspects++
			}
		}
	}
	ejects := r.member.replica == r && 2*suspects <= up && !r.ejected.Swap(true)
	p.mu.Unlock()
	if ejects {
		r.log.Warn("engine failed a request", "error", why)
	}
}

func (p *Pool) hasTooManyLegs() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.config.MaxLegs > 0 && p.load > p.config.MaxLegs
}

// isMuchIdler reports whether a has less than half of b's load, not counting the leg that is asking.
func (p *Pool) isMuchIdler(a, b *Replica) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return 2*(a.member.load-1) < b.member.load
}
