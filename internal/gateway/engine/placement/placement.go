// Package placement chooses the replica, or the data-parallel rank, whose cache has a conversation.
//
// Balance is bought where it is cheap: a new conversation avoids a place that is a little busier than the others,
// while one with a history leaves only a place that is far busier, since a move costs a whole prefill.
package placement

import (
	"cmp"
	"slices"
)

// Place is one that can take a leg.
type Place struct {
	// ID is the same in every gasket.
	ID uint64
	// Load counts its open legs.
	Load int
}

const (
	// SpareLegs is a load that an engine batches at little cost. No place that has fewer is avoided for its load.
	SpareLegs = 4
	// turnsPerPlace is about how many an engine's cache can hold.
	turnsPerPlace = 1024
	// Each place's count of turns loses a quarter whenever the places have had this many each.
	turnsPerFading = 8
)

// Memory knows where the latest turns ran. Its zero value is empty. It is not safe for concurrent use.
type Memory struct {
	// recent replaces older when it is full.
	recent, older map[uint64]home
	// turns counts the latest ones of each place. That shows how many conversations its cache has to hold, which the load of a moment does not.
	turns   map[uint64]int
	unfaded int
}

// home is where a turn last ran, and how often it has.
type home struct {
	id   uint64
	runs int
}

// isShared is for a history that many requests begin with, such as a prompt's examples. Each place may as well have it.
func (h home) isShared() bool { return h.runs > SpareLegs }

func (m *Memory) find(turn uint64) home { return cmp.Or(m.recent[turn], m.older[turn]) }

// Choose returns an index into places, which is not empty.
//
// A conversation stays where its last turn ran. If that went through another gasket, or the place is gone,
// rendezvous hashing decides, so that all gaskets agree and a place that comes or goes moves only its own share.
func (m *Memory) Choose(trail Trail, places []Place) int {
	total, others := 0, len(places)-1
	for _, place := range places {
		total += place.Load
	}
	if last := m.find(trail.Before); !trail.IsNew() && !last.isShared() && !m.find(trail.Turn).isShared() {
		at := slices.IndexFunc(places, func(p Place) bool { return last.runs > 0 && p.ID == last.id })
		if at < 0 {
			at = favourite(trail.Opening, places, func(Place) bool { return true })
		}
		// It leaves only if its place has over twice the mean load of the others, and over twice SpareLegs more.
		load := places[at].Load
		if rest := total - load; load*others <= rest+max(rest, 2*SpareLegs*others) {
			return at
		}
	}
	hasRoom := func(p Place) bool { return p.Load < max(total/len(places)+1, SpareLegs) }
	if total < SpareLegs*len(places) {
		return favourite(trail.Opening, places, hasRoom)
	}
	// Only a busy fleet's caches are worth a choice on which gaskets may differ.
	turns, count := 0, 0
	for _, place := range places {
		if hasRoom(place) {
			turns, count = turns+m.turns[place.ID], count+1
		}
	}
	return favourite(trail.Opening, places, func(p Place) bool { return hasRoom(p) && m.turns[p.ID]*count <= turns })
}

// Remember notes that a turn runs at one of so many places.
func (m *Memory) Remember(trail Trail, id uint64, places int) {
	runs := m.find(trail.Turn).runs + 1
	if m.recent == nil || len(m.recent) >= turnsPerPlace*places {
		m.recent, m.older = map[uint64]home{}, m.recent
	}
	m.recent[trail.Turn] = home{id, runs}
	m.count(id, places)
}

func (m *Memory) count(id uint64, places int) {
	if m.turns == nil {
		m.turns = map[uint64]int{}
	}
	m.turns[id]++
	if m.unfaded++; m.unfaded < turnsPerFading*places {
		return
	}
	m.unfaded = 0
	for id, turns := range m.turns {
		if m.turns[id] = turns * 3 / 4; m.turns[id] == 0 {
			delete(m.turns, id)
		}
	}
}

// favourite returns the place with the highest score among those that will do.
func favourite(key uint64, places []Place, willDo func(Place) bool) (chosen int) {
	var best uint64
	for i, place := range places {
		if score := mix(key ^ place.ID); score >= best && willDo(place) {
			chosen, best = i, score
		}
	}
	return chosen
}

// mix is SplitMix64's finalizer.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
