package engine

import "sync/atomic"

// Affinity ties the legs of one turn to each other, and to their conversation.
type Affinity struct {
	// Conversation is the same for each of its requests, in every gasket.
	Conversation uint64
	// rank is one more than the data-parallel rank of the turn's first leg.
	rank atomic.Int64
}

// Rank returns the data-parallel rank that has the turn's cache, if it has been given one.
func (a *Affinity) Rank() (rank int, ok bool) {
	stored := int(a.rank.Load())
	return stored - 1, stored > 0
}

// SetRank keeps the turn's later legs on a rank.
func (a *Affinity) SetRank(rank int) { a.rank.Store(int64(rank) + 1) }

// A place is overloaded at a quarter above the mean load, but never by a handful of legs:
// engines batch those at little cost, while a move costs a whole prefill.
const (
	loadPercent = 125
	// SpareLegs is that handful.
	SpareLegs = 4
)

// LoadLimit returns the load from which one of so many replicas or ranks is passed over, given the load of them all.
func LoadLimit(total, places int) int {
	return max(total*loadPercent/100/places+1, total/places+SpareLegs)
}
