package gbnf

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSetsAgreeWithBits(t *testing.T) {
	setOf := func(bits uint64) Set {
		var chars []rune
		for char := range rune(64) {
			if bits>>char&1 != 0 {
				chars = append(chars, char)
			}
		}
		return Chars(string(chars))
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		x, y := random.Uint64()>>random.IntN(65), (random.Uint64()|random.Uint64())<<random.IntN(65)
		a, b, char := setOf(x), setOf(y), random.Int32N(64)
		if !slices.Equal(a.Intersect(b), setOf(x&y)) || !slices.Equal(a.Minus(b), setOf(x&^y)) || a.Has(char) != (x>>char&1 != 0) {
			t.Fatalf("%v and %v", a, b)
		}
	}
}
