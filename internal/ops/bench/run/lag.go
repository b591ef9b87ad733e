package run

import (
	"runtime"
	"slices"
	"time"

	"gasket/internal/ops/bench/result"
)

const lagInterval = 10 * time.Millisecond

// Lag is how long the client kept ready work waiting. A token that arrives meanwhile is stamped that late.
type Lag time.Duration

// watchLag starts to measure the lag. The function that it returns stops, and gives the 99th percentile over time.
func watchLag() (stop func() Lag) {
	done, found := make(chan struct{}), make(chan Lag)
	go func() {
		var lags []time.Duration
		for {
			start := time.Now()
			select {
			case <-done:
				found <- highLag(append(lags, max(0, time.Since(start)-lagInterval)))
				return
			case <-time.After(lagInterval):
			}
			// A goroutine woken by a timer jumps the queue that the streams wait in.
			runtime.Gosched()
			lags = append(lags, time.Since(start)-lagInterval)
		}
	}()
	return func() Lag {
		close(done)
		return <-found
	}
}

// highLag weighs each lag by its length: one stall of a second delays as many tokens as a hundred short ones.
func highLag(lags []time.Duration) Lag {
	slices.Sort(lags)
	var total, above time.Duration
	for _, lag := range lags {
		total += lag + lagInterval
	}
	for _, lag := range slices.Backward(lags) {
		if above += lag + lagInterval; above > total/100 {
			return Lag(lag)
		}
	}
	return 0
}

// Doubt judges a figure that was timed over that span.
func (l Lag) Doubt(span time.Duration) result.Doubt {
	switch lag := time.Duration(l); {
	case lag <= lagInterval:
	case lag > span/4:
		return result.Withhold("the client is the limit: it ran late by over a quarter of the time measured. Give it a free core")
	case lag > span/20:
		return result.Flag("the client ran late by over 5%% of the time measured")
	}
	return result.Doubt{}
}
