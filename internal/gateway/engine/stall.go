package engine

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// Watchdog notices an engine that falls silent between tokens. It costs no timer operation for a token,
// and time spent writing to a slow client does not count.
type Watchdog struct {
	timeout time.Duration
	onStall func()
	began   time.Time
	// waiting is when the current wait began, counted from began, or 0.
	waiting atomic.Int64
	stalled atomic.Bool

	mu      sync.Mutex
	timer   *time.Timer
	stopped bool
}

// NewWatchdog returns a watchdog that calls onStall once a wait has lasted timeout. A timeout of 0 never does.
func NewWatchdog(timeout time.Duration, onStall func()) *Watchdog {
	w := &Watchdog{timeout: timeout, onStall: onStall, began: time.Now()}
	if timeout > 0 {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.timer = time.AfterFunc(timeout, w.check)
	}
	return w
}

// Wait marks the start of a wait for the next token.
func (w *Watchdog) Wait() { w.waiting.Store(max(1, int64(time.Since(w.began)))) }

// Rest marks its end.
func (w *Watchdog) Rest() { w.waiting.Store(0) }

// Stalled reports whether onStall has been called.
func (w *Watchdog) Stalled() bool { return w.stalled.Load() }

// Stop ends the watch.
func (w *Watchdog) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped = true; w.timer != nil {
		w.timer.Stop()
	}
}

func (w *Watchdog) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	left := w.timeout
	if since := w.waiting.Load(); since > 0 {
		left -= time.Since(w.began) - time.Duration(since)
	}
	switch {
	case w.stopped:
	case left > 0:
		w.timer.Reset(left)
	default:
		w.stalled.Store(true)
		w.onStall()
	}
}

// Stall returns the failure of an engine that sent no token for so long.
func Stall(address string, timeout time.Duration) *Error {
	return &Error{Address: address, Message: fmt.Sprintf("no token came for %s (see --stall-timeout)", timeout)}
}
