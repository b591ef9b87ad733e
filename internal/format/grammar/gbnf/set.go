package gbnf

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"unicode"
)

// Set is a set of characters, as ranges in rising order that do not touch.
type Set []Range

// Range includes both its ends.
type Range struct{ Low, High rune }

// AnyChar has every character that an engine can write: no NUL, at which llama.cpp ends a token, and no surrogates.
var AnyChar = Set{{1, 0xD7FF}, {0xE000, unicode.MaxRune}}

// Chars returns the set of the characters in text.
func Chars(text string) Set {
	var ranges []Range
	for _, char := range text {
		ranges = append(ranges, Range{char, char})
	}
	return Set(nil).Union(ranges)
}

// Has reports whether the set has the character.
func (s Set) Has(char rune) bool {
	i := s.search(char)
	return i < len(s) && s[i].Low <= char
}

// Union takes the other ranges in any order.
func (s Set) Union(other []Range) Set {
	ranges := slices.Concat(s, other)
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.Low, b.Low) })
	var union Set
	for _, r := range ranges {
		if last := len(union) - 1; last >= 0 && r.Low <= union[last].High+1 {
			union[last].High = max(union[last].High, r.High)
		} else {
			union = append(union, r)
		}
	}
	return union
}

// Minus returns the characters of s that other lacks.
func (s Set) Minus(other Set) Set {
	gaps, from := make(Set, 0, len(other)+1), rune(0)
	for _, r := range other {
		if r.Low > from {
			gaps = append(gaps, Range{from, r.Low - 1})
		}
		from = r.High + 1
	}
	return s.Intersect(append(gaps, Range{from, math.MaxInt32}))
}

// Intersect returns the characters that both sets have. Unicode's classes have hundreds of ranges, which it copies in runs.
func (s Set) Intersect(other Set) Set {
	if len(other) > len(s) {
		s, other = other, s
	}
	var both Set
	for _, r := range other {
		from, to := s.search(r.Low), s.search(r.High)
		if to < len(s) && s[to].Low <= r.High {
			to++
		}
		if first := len(both); from < to {
			both = append(both, s[from:to]...)
			both[first].Low, both[len(both)-1].High = max(s[from].Low, r.Low), min(s[to-1].High, r.High)
		}
	}
	if slices.Equal(both, s) && len(s) > 0 {
		return s // many edges can then share it
	}
	return both
}

// search returns the index of the first range that does not end before the character.
func (s Set) search(char rune) int {
	return sort.Search(len(s), func(i int) bool { return s[i].High >= char })
}
