package trim

import (
	"runtime"
	"testing"
)

func TestTrimsOnceAfterEachBurst(t *testing.T) {
	const mb = 1 << 20
	var w watcher
	w.trimmed(usage{100 * mb, 40 * mb, 10})
	for _, step := range []struct {
		what string
		now  usage
		due  bool
	}{
		{"a little work", usage{120 * mb, 60 * mb, 10}, false},
		{"quiet after a little work", usage{120 * mb, 60 * mb, 10}, false},
		{"a burst", usage{900 * mb, 300 * mb, 8000}, false},
		{"its streams go on", usage{901 * mb, 300 * mb, 8000}, true},
		{"and on", usage{902 * mb, 300 * mb, 8000}, false},
		{"they end", usage{950 * mb, 300 * mb, 10}, false},
		{"quiet", usage{950 * mb, 300 * mb, 10}, true},
		{"still quiet", usage{951 * mb, 300 * mb, 10}, false},
	} {
		if got := w.isDue(step.now); got != step.due {
			t.Fatalf("%s: due is %t", step.what, got)
		} else if got {
			w.trimmed(step.now)
		}
	}
}

func TestReadsTheRuntime(t *testing.T) {
	before := read()
	block := make([]byte, 2*spareBytes)
	if after := read(); after.allocated < before.allocated+2*spareBytes || after.held < 2*spareBytes || after.goroutines == 0 {
		t.Errorf("%+v, and then %+v", before, after)
	}
	runtime.KeepAlive(block)
}
