package budget

import (
	"math"
	"syscall"
)

// Files is how many files the process may have open. Its zero value is no limit.
//
// A stream takes two: the client's connection and the engine's. A process that runs out cannot even check its engines
// or refuse a request, so some are left for that and for idle connections.
type Files int

// FindFiles returns the process's limit, which Go has raised as far as it may.
func FindFiles() Files {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return Files(min(limit.Cur, math.MaxInt32))
}

// Requests is how many may be open at once.
func (f Files) Requests() int { return f.streams(14) }

// Legs is more than Requests, since a silent leg stays open while another is tried.
func (f Files) Legs() int { return f.streams(15) }

func (f Files) streams(sixteenths int) int {
	if f == 0 {
		return math.MaxInt
	}
	return int(f) / 2 * sixteenths / 16
}
