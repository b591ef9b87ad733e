package pool

import (
	"slices"
	"sync"
	"time"

	"gasket/chat"
)

const (
	// A replica's death counts against a leg only if the leg failed within deathWindow of its start.
	deathWindow = 5 * time.Second
	// A request is given up after maxKills deaths that point at it, or maxDeaths at which it was present.
	maxKills, maxDeaths = 2, 3

	// A request's record outlasts it by recordLife, so that a resend does not start over.
	recordLife = time.Minute
	maxRecords = 4096
)

// strike is a leg that failed soon after its start. Whether its replica died may show only later.
type strike struct {
	replica *Replica
	// lived is when the engine was last known to work. That is before began if the leg may have met one that was dead already.
	lived, began, ended time.Duration
	// pointed says that the leg had no token yet, or was the replica's newest.
	pointed bool
	// cut says that the engine gave no status, as a process that ends does not.
	cut bool
}

func (s *strike) wasFatal() bool {
	until := s.ended + deathWindow
	return s.replica.faltered.between(s.began, until) || s.cut && s.replica.hungUp.between(s.began, until)
}

// overlaps reports whether two legs met the same death. An engine that is restarted at once can die again.
func (s *strike) overlaps(other strike) bool {
	return s.replica.member.hash == other.replica.member.hash && s.lived <= other.ended && other.lived <= s.ended
}

// record is what a request has done to the fleet.
type record struct {
	strikes []strike
	// kills and deaths count those that are known.
	kills, deaths []strike
	// failsEverywhere says that healthy replicas have failed it one after another.
	failsEverywhere bool
	changed         time.Duration
}

// settle counts the strikes that have proved fatal.
func (r *record) settle() {
	r.strikes = slices.DeleteFunc(r.strikes, func(s strike) bool {
		if !s.wasFatal() {
			return now() > s.ended+deathWindow
		}
		if !slices.ContainsFunc(r.deaths, s.overlaps) {
			r.deaths = append(r.deaths, s)
		}
		if s.pointed && !slices.ContainsFunc(r.kills, s.overlaps) {
			r.kills = append(r.kills, s)
		}
		return true
	})
}

func (r *record) isPoison() bool { return len(r.kills) >= maxKills || len(r.deaths) >= maxDeaths }

// inquest says whether a request has been found to explain a member's death.
type inquest struct {
	mu sync.Mutex
	// explained is the latest such request's leg, and verdict is closed when there is another.
	explained *strike
	verdict   chan struct{}
}

// suspect returns nil unless a death points at the request that no other has been found to explain.
func (r *record) suspect() *suspect {
	if len(r.kills) == 0 {
		return nil
	}
	kill := r.kills[len(r.kills)-1]
	i := &kill.replica.member.inquest
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.explained != nil && i.explained.overlaps(kill) {
		return nil
	}
	if i.verdict == nil {
		i.verdict = make(chan struct{})
	}
	return &suspect{began: kill.began, cleared: i.verdict}
}

// convict clears the other suspects of the deaths that point at the request. One that was only present explains nothing.
func (r *record) convict() {
	if len(r.kills) < maxKills {
		return
	}
	for _, kill := range r.kills {
		i := &kill.replica.member.inquest
		i.mu.Lock()
		if i.explained = &kill; i.verdict != nil {
			close(i.verdict)
			i.verdict = nil
		}
		i.mu.Unlock()
	}
}

var errPoison = &chat.Error{
	Kind: chat.ErrEngine, Message: "Engines died one after another as soon as they got this request, so gasket will not send it again for a minute.",
}

// records holds those of the requests that have failed lately, by fingerprint.
type records struct {
	mu  sync.Mutex
	all map[uint64]*record
}

// read returns a request's record. While there are none, no fingerprint is computed.
func (rs *records) read(fingerprint func() uint64) (found record) {
	rs.visit(fingerprint, func(key uint64) {
		if r := rs.all[key]; r != nil {
			r.settle()
			found = *r
			found.strikes = slices.Clone(r.strikes)
		}
	})
	return found
}

func (rs *records) forget(fingerprint func() uint64) {
	rs.visit(fingerprint, func(key uint64) { delete(rs.all, key) })
}

func (rs *records) visit(fingerprint func() uint64, f func(key uint64)) {
	rs.mu.Lock()
	none := len(rs.all) == 0
	rs.mu.Unlock()
	if none {
		return
	}
	key := fingerprint()
	rs.mu.Lock()
	defer rs.mu.Unlock()
	f(key)
}

func (rs *records) change(key uint64, f func(*record)) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.all == nil {
		rs.all = map[uint64]*record{}
	}
	if rs.all[key] == nil {
		// Those that have done the least harm make room.
		for other, r := range rs.all {
			if len(rs.all) < maxRecords {
				break
			} else if !r.isPoison() {
				delete(rs.all, other)
			}
		}
		if len(rs.all) >= maxRecords {
			return
		}
		rs.all[key] = &record{}
	}
	f(rs.all[key])
	rs.all[key].changed = now()
}

// sweep also settles strikes while the moment of a replica's death is still its latest.
func (rs *records) sweep() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for key, r := range rs.all {
		if r.settle(); now()-r.changed > recordLife {
			delete(rs.all, key)
		}
	}
}
