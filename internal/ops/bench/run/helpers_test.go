package run

import (
	"math"
	"strings"
	"testing"

	"gasket/internal/ops/bench/result"
	"gasket/internal/ops/client"
	"gasket/internal/testing/clienttest"
)

// prepare returns a target for each server.
func prepare(t *testing.T, setup Setup, servers ...*clienttest.Server) (targets []*Target) {
	t.Helper()
	setup.SkipCoherence = true
	for _, server := range servers {
		c := server.Client(t, client.Chat)
		target, err := Prepare(t.Context(), c, c.Model, setup)
		if err != nil {
			t.Fatal(err)
		}
		targets = append(targets, target)
	}
	return targets
}

// countWords is the scripted server's tokenizer.
func countWords(text string) int { return len(strings.Fields(text)) }

// expectation is what a figure should be.
type expectation struct {
	Verdict result.Verdict
	// Reason is part of one of the reasons.
	Reason string
	// Mean must be met within 2%, unless it is 0.
	Mean float64
}

// valid wants a figure with no doubts.
func valid(mean float64) expectation { return expectation{Verdict: result.Valid, Mean: mean} }

// flagged wants a figure with a doubt.
func flagged(mean float64, reason string) expectation {
	return expectation{result.Flagged, reason, mean}
}

// withheld wants no figure.
func withheld(reason string) expectation {
	return expectation{Verdict: result.Withheld, Reason: reason}
}

// Check fails the test unless the figure is as wanted.
func (w expectation) Check(t *testing.T, name string, f *result.Figure) {
	t.Helper()
	switch {
	case f.Verdict != w.Verdict || !strings.Contains(strings.Join(f.Reasons, "; "), w.Reason):
		t.Errorf("%s is %s %q, want %s %q", name, f.Verdict, f.Reasons, w.Verdict, w.Reason)
	case f.Verdict == result.Withheld && (f.Mean != nil || f.Values != nil || f.Percentiles != nil):
		t.Errorf("%s is withheld, but has values", name)
	case w.Mean != 0 && !(math.Abs(*f.Mean/w.Mean-1) <= 0.02):
		t.Errorf("%s is %.2f, want %.2f", name, *f.Mean, w.Mean)
	}
}
