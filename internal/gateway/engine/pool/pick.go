package pool

import (
	"slices"
	"sync"
)

// A replica is overloaded at a quarter above the mean load, but never by a handful of legs:
// engines batch those at little cost, while a move costs a whole prefill.
const (
	loadPercent = 125
	spareLegs   = 4
)

// rank orders the replicas that are up. Only those of the best rank are picked from.
type rank uint8

const (
	healthy rank = iota
	ejected
	avoided
	out
)

// Pick returns the replica for a conversation, and a function to call when it is no longer in use.
// A key keeps its replica, in every gasket that has the same URLs, unless that one is down, ejected or overloaded.
// An ejected replica serves only if no other is up, and one to avoid only after those.
func (p *Pool) Pick(key uint64, avoid ...*Replica) (*Replica, func(), error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	best, count, load := out, 0, 0
	for _, member := range p.members {
		switch rank := member.rank(avoid); {
		case rank < best:
			best, count, load = rank, 1, member.load
		case rank == best:
			count, load = count+1, load+member.load
		}
	}
	if best == out {
		return nil, nil, p.ready()
	}
	limit := max(load*loadPercent/100/count+1, load/count+spareLegs)
	var chosen *member
	for _, member := range p.members {
		if member.rank(avoid) == best && member.load < limit && (chosen == nil || member.weight(key) > chosen.weight(key)) {
			chosen = member
		}
	}
	chosen.load++
	return chosen.replica, sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		chosen.load--
	}), nil
}

func (m *member) rank(avoid []*Replica) rank {
	switch {
	case m.replica == nil:
		return out
	case slices.ContainsFunc(avoid, func(r *Replica) bool { return r != nil && r.member == m }):
		return avoided
	case m.replica.ejected.Load():
		return ejected
	}
	return healthy
}

// weight is the rendezvous score: SplitMix64's finalizer over the key and the address.
func (m *member) weight(key uint64) uint64 {
	x := key ^ m.hash
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
