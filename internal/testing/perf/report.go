package perf

import "fmt"

// Report prints one line of make bench's table. A miss is a finding, and fails nothing.
func Report(what string, figure float64, unit, target string, met bool, basis string, args ...any) {
	verdict := "met"
	if !met {
		verdict = "MISSED"
	}
	fmt.Printf("%-58s %7.3g %-2s  target %-7s %-6s  %s\n", what, figure, unit, target, verdict, fmt.Sprintf(basis, args...))
}
