package report

import (
	"slices"
	"testing"

	"github.com/go-analyze/charts"

	"gasket/internal/ops/bench/result"
)

// testAt has one value for all of its figures, or withholds them for 0.
func testAt(depth int, value float64) result.Test {
	var tally result.Tally
	if value > 0 {
		tally.Add(value)
	}
	f := tally.Figure()
	return result.Test{Shape: result.Shape{Depth: depth}, Prefill: f, Decode: f, TTFT: f}
}

func TestAWithheldFigureIsAGapThatFavoursNoServer(t *testing.T) {
	all := new(document).charts(&result.Result{
		Workload: result.Workload{Sweep: &result.SweepWorkload{Depth: []int{8, 0}}},
		Targets:  []result.Target{{Tests: []result.Test{testAt(8, 50), testAt(0, 0)}}, {Tests: []result.Test{testAt(8, 60), testAt(0, 10)}}},
	})
	if len(all) != 3 {
		t.Fatalf("%d charts", len(all))
	}
	speed, firstToken := all[0], all[2]
	if !slices.Equal(speed.Lines[0].values, []float64{charts.GetNullValue(), 50}) || !slices.Equal(speed.Lines[1].values, []float64{10, 60}) {
		t.Errorf("%+v", speed.Lines)
	}
	if fastest := firstToken.Lines[1].values[0]; fastest != 60 {
		t.Errorf("B's distribution starts at %v, from a shape that A lacks", fastest)
	}
	for _, c := range all {
		if len(c.Doubts) != 1 || c.Doubts[0].Verdict != result.Withheld {
			t.Errorf("%s has the doubts %+v", c.Title, c.Doubts)
		}
	}
}
