package regex

import (
	"context"
	"math"
	"sync/atomic"
)

// Meter bounds work by counting steps, so that the same request gets the same result on any machine.
// A step is some tens of nanoseconds, or 16 bytes. It is safe for concurrent use.
type Meter struct {
	left atomic.Int64
	done <-chan struct{}
}

// NewMeter allows so many steps, and none once ctx has ended.
func NewMeter(ctx context.Context, steps int) *Meter {
	m := &Meter{done: ctx.Done()}
	m.Allow(steps)
	return m
}

// Allow adds steps.
func (m *Meter) Allow(steps int) { m.left.Add(int64(steps)) }

// Spend counts steps, and reports whether they were there.
func (m *Meter) Spend(steps int) bool {
	m.left.Add(-int64(steps))
	return m.Left() >= 0
}

// Left is negative by as much as has been overspent.
func (m *Meter) Left() int {
	select {
	case <-m.done:
		return math.MinInt32
	default:
		return int(m.left.Load())
	}
}
