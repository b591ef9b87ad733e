package result

import "math"

// Mean returns the average of at least one value.
func Mean(values []float64) float64 {
	var sum float64
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

// Deviation returns the population's standard deviation.
func Deviation(values []float64) float64 { return math.Sqrt(covariance(values, values)) }

func covariance(a, b []float64) float64 {
	meanA, meanB := Mean(a), Mean(b)
	var sum float64
	for i := range a {
		sum += (a[i] - meanA) * (b[i] - meanB)
	}
	return sum / float64(len(a))
}

// Percentile interpolates between sorted values, as NumPy does.
func Percentile(sorted []float64, percent float64) float64 {
	rank := percent / 100 * float64(len(sorted)-1)
	below := int(rank)
	if below >= len(sorted)-1 {
		return sorted[len(sorted)-1]
	}
	return sorted[below] + (rank-float64(below))*(sorted[below+1]-sorted[below])
}

// ratioSpread returns the factor by which mean(b)/mean(a) is uncertain either way, at 95% confidence.
// Paired values were measured side by side, so what they share cancels. It needs two values of each.
func ratioSpread(a, b []float64, paired bool) (factor float64, known bool) {
	if len(a) < 2 || len(b) < 2 || Mean(a) <= 0 || Mean(b) <= 0 {
		return 0, false
	}
	// The delta method: the variance of a mean's logarithm is that of the mean over its square.
	relative := func(x, y []float64) float64 { return covariance(x, y) / float64(len(x)-1) / (Mean(x) * Mean(y)) }
	variance := relative(a, a) + relative(b, b)
	if paired {
		variance -= 2 * relative(a, b)
	}
	return math.Exp(student95(min(len(a), len(b))-1) * math.Sqrt(max(0, variance))), true
}

// student95 is the two-sided 95% point of Student's t.
func student95(freedom int) float64 {
	if exact := []float64{12.706, 4.303, 3.182, 2.776, 2.571, 2.447}; freedom <= len(exact) {
		return exact[freedom-1]
	}
	// The Cornish-Fisher expansion about the normal's.
	n := float64(freedom)
	return 1.960 + 2.372/n + 2.823/(n*n) + 2.556/(n*n*n)
}
