// Package trim gives memory back to the system after a burst of load. Go collects only as a process allocates,
// or every two minutes, so on its own a quiet gateway would keep its peak for many minutes.
package trim

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	interval = 5 * time.Second
	// quietBytes is more than health checks and a scrape of the metrics allocate in an interval.
	quietBytes = 2 << 20
	// spareBytes of growth are left alone, since memory that was given back is slower to use again.
	spareBytes = 32 << 20
)

// Run watches the process until ctx ends.
func Run(ctx context.Context) {
	tick := time.NewTicker(interval)
	defer tick.Stop()
	var w watcher
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		if w.isDue(read()) {
			runtime.GC() // a sync.Pool lets go only at the second collection
			debug.FreeOSMemory()
			w.trimmed(read())
		}
	}
}

// usage is the bytes that were ever allocated, those that the process holds now, and its goroutines.
type usage struct{ allocated, held, goroutines uint64 }

func read() usage {
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"}, {Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"}, {Name: "/sched/goroutines:goroutines"},
	}
	metrics.Read(samples)
	return usage{samples[0].Value.Uint64(), samples[1].Value.Uint64() - samples[2].Value.Uint64(), samples[3].Value.Uint64()}
}

// watcher has the last reading, and the one after the last trim.
type watcher struct{ last, lean usage }

func (w *watcher) isDue(now usage) bool {
	quiet := now.allocated-w.last.allocated < quietBytes
	w.last = now
	// Open streams allocate next to nothing, so a trim may have come while they still held their memory.
	return quiet && (now.held > w.lean.held+spareBytes || now.goroutines < w.lean.goroutines/2)
}

func (w *watcher) trimmed(now usage) { w.last, w.lean = now, now }
