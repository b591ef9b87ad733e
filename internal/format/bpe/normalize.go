package bpe

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// spaceMark is how a vocabulary with byte fallback spells a space.
const spaceMark = "▁"

// unmarkSpaces is the reference's replacement turned round. Tokens are stored with
// real spaces, so only the rare text that holds the mark itself needs a copy.
func unmarkSpaces(s string) string { return strings.ReplaceAll(s, spaceMark, " ") }

// nfc returns s in Normalization Form C. Unlike norm.NFC, it puts no U+034F into a long run of combining marks.
// The tables are those of Go's Unicode version, so marks newer than that stay where they are.
func nfc(s string) string {
	var out []byte
	done := 0
	for i := asciiEnd(s, 0); i < len(s); i = asciiEnd(s, i) {
		// Nothing combines with an ASCII character that follows it, so each stretch between them stands alone.
		start := max(i-1, done)
		for i < len(s) && s[i] >= utf8.RuneSelf {
			i++
		}
		if stretch := s[start:i]; norm.NFC.QuickSpanString(stretch) < len(stretch) {
			out, done = appendNFC(append(out, s[done:start]...), stretch), i
		}
	}
	if done == 0 {
		return s
	}
	return string(append(out, s[done:]...))
}

func asciiEnd(s string, i int) int {
	for len(s)-i >= 8 && word(s[i:])&highBits == 0 {
		i += 8
	}
	for i < len(s) && s[i] < utf8.RuneSelf {
		i++
	}
	return i
}

// character is a code point or a stray byte, with its canonical combining class.
type character struct {
	text  string
	order uint8
}

func appendNFC(dst []byte, s string) []byte {
	for _, c := range compose(decompose(s)) {
		dst = append(dst, c.text...)
	}
	return dst
}

func decompose(s string) []character {
	characters := make([]character, 0, utf8.RuneCountInString(s))
	for s != "" {
		_, size := utf8.DecodeRuneInString(s)
		for parts := norm.NFD.String(s[:size]); parts != ""; {
			_, size := utf8.DecodeRuneInString(parts)
			characters = append(characters, character{parts[:size], norm.NFD.PropertiesString(parts[:size]).CCC()})
			parts = parts[size:]
		}
		s = s[size:]
	}
	for start := 0; start < len(characters); start++ {
		end := start
		for end < len(characters) && characters[end].order != 0 {
			end++
		}
		slices.SortStableFunc(characters[start:end], func(a, b character) int { return cmp.Compare(a.order, b.order) })
		start = end
	}
	return characters
}

func compose(characters []character) []character {
	out, starter := characters[:0], -1
	for _, c := range characters {
		if last := len(out) - 1; starter >= 0 && (last == starter || out[last].order < c.order) {
			if both := norm.NFC.String(out[starter].text + c.text); utf8.RuneCountInString(both) == 1 {
				out[starter].text = both
				continue
			}
		}
		if c.order == 0 {
			starter = len(out)
		}
		out = append(out, c)
	}
	return out
}
