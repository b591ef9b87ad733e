package fingerprint

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gasket/internal/format/identity"
)

var (
	totalSize  = regexp.MustCompile(`(?i)(?:^|[-_:/ ])(\d+(?:\.\d+)?)([bm])(?:$|[^a-z0-9])`)
	activeSize = regexp.MustCompile(`(?i)[-_:]a(\d+(?:\.\d+)?)(b)(?:$|[^a-z0-9])`)
	// In these the one size is not the whole model's: 17B-128E.
	expertCount = regexp.MustCompile(`(?i)\db-\d+e(?:$|[^a-z0-9])`)
	weightBits  = regexp.MustCompile(`(?i)(?:^|[^a-z0-9])(?:i?q|b?fp?|int|w)(\d{1,2})(?:$|[^0-9])|(\d)(?:\.\d+)?.?(?:bit|bpw)`)
)

// size reads a count of parameters from the last part of the name that has one.
func size(pattern *regexp.Regexp, name string) float64 {
	for _, part := range slices.Backward(strings.Split(name, "/")) {
		match := pattern.FindStringSubmatch(part)
		if match == nil {
			continue
		}
		count, _ := strconv.ParseFloat(match[1], 64)
		if strings.EqualFold(match[2], "b") {
			return count * 1e9
		}
		// A few million is a context length: Qwen2.5-1M.
		if count >= 50 {
			return count * 1e6
		}
	}
	return 0
}

// parameters returns the size that a name claims, or 0.
func parameters(name string) float64 {
	if expertCount.MatchString(name) {
		return 0
	}
	return size(totalSize, name)
}

// ActiveParameters returns how many parameters the named model reads for each token, or 0 if the name does not tell.
func ActiveParameters(name string) float64 {
	if active := size(activeSize, name); active > 0 {
		return active
	}
	if m := identity.ReleaseOf(name); m.Sparse {
		return m.Active * 1e9
	}
	return size(totalSize, name)
}

// BitsPerWeight returns the width that the name states, or else that of the narrowest format in common use.
func BitsPerWeight(name string) float64 {
	// Four bits, and a byte of scale for every 32 weights.
	const fourBit = 4.25
	if match := weightBits.FindStringSubmatch(name); match != nil {
		if bits, _ := strconv.Atoi(match[1] + match[2]); bits > 0 && bits != 4 && bits <= 32 {
			return float64(bits)
		}
	}
	return fourBit
}
