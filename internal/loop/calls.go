package loop

import "hash/maphash"

var callSeed = maphash.MakeSeed()

// Calls stops a model that keeps making the same calls. Its zero value is ready to use.
//
// A call that equals an earlier one is held. It is released when a new call follows or the turn ends, since the
// repeat was then deliberate. If a held call comes again first, it or its group has come round a third time.
type Calls[T any] struct {
	// rounds gives each call that was seen the round in which it was last held. A new call begins a round.
	rounds map[uint64]int
	round  int
	held   []T
}

// Add takes the next call, with a key that is the same for equal calls, and returns the calls to deliver now.
// On a runaway the held calls are dropped, so each was delivered once, and the turn should end.
func (c *Calls[T]) Add(key string, call T) (release []T, runaway bool) {
	hash := maphash.String(callSeed, key)
	switch round, seen := c.rounds[hash]; {
	case !seen:
		if c.rounds == nil {
			c.rounds = map[uint64]int{}
		}
		c.rounds[hash] = c.round
		return append(c.Flush(), call), false
	case round == c.round:
		c.held = nil
		return nil, true
	}
	c.rounds[hash] = c.round
	c.held = append(c.held, call)
	return nil, false
}

// Flush returns the held calls, at the end of the turn.
func (c *Calls[T]) Flush() []T {
	held := c.held
	c.held = nil
	c.round++
	return held
}
