package result

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestKnownValues(t *testing.T) {
	values := []float64{2, 4, 4, 4, 5, 5, 7, 9}
	for _, c := range [][2]float64{
		{Mean(values), 5}, {Deviation(values), 2},
		{Percentile(values, 50), 4.5}, {Percentile(values, 90), 7.6}, {Percentile(values, 100), 9}, {Percentile(values[:1], 99), 2},
		{student95(7), 2.365}, {student95(30), 2.042},
	} {
		if math.Abs(c[0]-c[1]) > 0.002 {
			t.Errorf("got %v, want %v", c[0], c[1])
		}
	}
}

func TestAnIntervalHoldsTheTruth95TimesIn100(t *testing.T) {
	const trials, truth = 4000, 1.5
	random := rand.New(rand.NewPCG(1, 2))
	for _, paired := range []bool{true, false} {
		held := 0
		for range trials {
			var a, b []float64
			for range 8 {
				shared := 1.0
				if paired {
					shared += 0.2 * random.NormFloat64()
				}
				a = append(a, shared*(100+5*random.NormFloat64()))
				b = append(b, shared*truth*(100+5*random.NormFloat64()))
			}
			factor, _ := ratioSpread(a, b, paired)
			if ratio := Mean(b) / Mean(a); ratio/factor < truth && truth < ratio*factor {
				held++
			}
		}
		if share := float64(held) / trials; share < 0.93 || share > 0.98 {
			t.Errorf("paired %v: the truth is inside %.3f of the intervals", paired, share)
		}
	}
}
