package gbnf

import (
	"cmp"
	"slices"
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
	return slices.ContainsFunc(s, func(r Range) bool { return r.Low <= char && char <= r.High })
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
	var rest Set
	for _, r := range s {
		for _, hole := range other {
			if hole.High < r.Low || hole.Low > r.High {
				continue
			}
			if hole.Low > r.Low {
				rest = append(rest, Range{r.Low, hole.Low - 1})
			}
			r.Low = hole.High + 1
		}
		if r.Low <= r.High {
			rest = append(rest, r)
		}
	}
	return rest
}

// Intersect returns the characters that both sets have.
func (s Set) Intersect(other Set) Set { return s.Minus(s.Minus(other)) }
