package testenv

import (
	"os"
	"runtime"
	"testing"
	"time"
)

// Patience bounds every wait. Nothing is timed: it only turns a hang into a failure.
const Patience = 3 * time.Minute

// Eventually waits until something holds.
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline, pause := time.Now().Add(Patience), time.Millisecond; !holds(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting: %s", what)
		}
		time.Sleep(pause)
	}
}

// Text returns a file that the test cannot do without.
func Text(tb testing.TB, path string) string {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

// Allocated returns the bytes that the process allocates while run runs.
func Allocated(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}
