// Package benchtest holds what the tests of both benchmarks share.
package benchtest

import (
	"math"
	"strings"
	"testing"

	"gasket/internal/ops/bench/measure"
	"gasket/internal/ops/bench/result"
	"gasket/internal/ops/client"
	"gasket/internal/testing/clienttest"
)

// Targets prepares a target for each server.
func Targets(t *testing.T, setup measure.Setup, servers ...*clienttest.Server) (targets []*measure.Target) {
	t.Helper()
	setup.SkipCoherence = true
	for _, server := range servers {
		c := server.Client(t, client.Chat)
		target, err := measure.Prepare(t.Context(), c, c.Model, setup)
		if err != nil {
			t.Fatal(err)
		}
		targets = append(targets, target)
	}
	return targets
}

// Words is the scripted server's tokenizer.
func Words(text string) int { return len(strings.Fields(text)) }

// Want is what a figure should be.
type Want struct {
	Verdict result.Verdict
	// Reason is part of one of the reasons.
	Reason string
	// Mean must be met within 2%, unless it is 0.
	Mean float64
}

// Valid wants a figure with no doubts.
func Valid(mean float64) Want { return Want{Verdict: result.Valid, Mean: mean} }

// Flagged wants a figure with a doubt.
func Flagged(mean float64, reason string) Want { return Want{result.Flagged, reason, mean} }

// Withheld wants no figure.
func Withheld(reason string) Want { return Want{Verdict: result.Withheld, Reason: reason} }

// Check fails the test unless the figure is as wanted.
func (w Want) Check(t *testing.T, name string, f *result.Figure) {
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
