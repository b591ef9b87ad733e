package parser

import (
	"bytes"
	"strings"
	"sync"

	"gasket/internal/dialect"
)

// lexicon is a dialect's markers, taken apart for matching.
type lexicon struct {
	entries []entry
	// literals are the markers that do not have the shape of a tag.
	literals []dialect.Marker
	sigils   []sigil
	bar      string
	// starts marks the first byte of every marker.
	starts [256]bool
	inert  [256]bool
	// label is the word that follows the opener of the reasoning.
	label string
	// padded is set where newlines around markers are framing, not text.
	padded bool
}

type entry struct {
	dialect.Marker
	shape
	// distinctive words are compounds, which prose does not hold by chance.
	distinctive bool
}

type sigil struct {
	text string
	// core is text without its bars.
	core   string
	barred bool
}

var lexicons sync.Map

func lexiconOf(d *dialect.Dialect) *lexicon {
	if known, ok := lexicons.Load(d); ok {
		return known.(*lexicon)
	}
	l := &lexicon{bar: d.Markers.Bar, padded: len(d.Markers.List) > 0 && d.Messages == nil}
	l.starts['<'] = true
	for _, text := range d.Markers.Sigils {
		core := strings.Trim(text, wideBar)
		l.sigils = append(l.sigils, sigil{text, core, core != text})
		if core != text {
			l.starts[text[0]] = true
		}
	}
	for _, marker := range d.Markers.List {
		l.add(marker)
		if label, ok := strings.CutPrefix(d.Reasoning.Open, marker.Text); ok && marker.Role == dialect.ThinkOpen {
			l.label = label
		}
	}
	l.markInert()
	lexicons.Store(d, l)
	return l
}

func (l *lexicon) add(marker dialect.Marker) {
	s := l.scanShape([]byte(marker.Text))
	if s.wordLen == 0 {
		l.literals = append(l.literals, marker)
		l.starts[marker.Text[0]] = true
		return
	}
	l.entries = append(l.entries, entry{marker, s, strings.Contains(marker.Text, "_")})
}

// likeness is how close a word is to a marker's.
type likeness uint8

const (
	unlike likeness = iota
	// shortened is the start of the marker's word, and extended has more after it.
	shortened
	extended
	near
	same
)

// closest returns the marker that s most resembles. The start of two different markers is ambiguous.
func (l *lexicon) closest(s *shape) (best *entry, how likeness, ambiguous bool) {
	least := 0
	for i := range l.entries {
		e := &l.entries[i]
		if s.slash != e.slash && (!s.slash || !e.closesByBar()) {
			continue
		}
		like, cost := compare(s, e)
		if like == unlike {
			continue
		}
		ambiguous = ambiguous || best != nil && like == shortened && how == shortened && e.Role != best.Role
		if s.leftBar != e.leftBar {
			cost++
		}
		if s.closed && s.rightBar != e.rightBar {
			cost++
		}
		if best == nil || cost < least {
			best, how, least = e, like, cost
		}
	}
	return best, how, ambiguous && how == shortened
}

func compare(s *shape, e *entry) (like likeness, cost int) {
	const wordCost = 3 // outweighs both bars
	got, want := s.word(), e.word()
	switch {
	case bytes.Equal(got, want):
		return same, 0
	case len(got) < minShortened:
		return unlike, 0
	case bytes.HasPrefix(want, got) && !s.closed:
		return shortened, wordCost * (1 + len(want) - len(got))
	}
	allowed := 1
	if len(want) >= 8 {
		allowed = 2
	}
	if edits := editDistance(got, want, allowed); edits <= allowed {
		return near, wordCost * edits
	}
	switch {
	case bytes.HasPrefix(got, want):
		return extended, wordCost * (len(got) - len(want))
	case bytes.HasPrefix(want, got) && (len(got) >= 5 || s.decorated()):
		return shortened, wordCost * (len(want) - len(got))
	}
	return unlike, 0
}

// minShortened is the fewest letters that are taken for the start of a marker's word.
const minShortened = 3

// editDistance counts insertions, deletions, substitutions and swaps. It may stop at more than limit.
func editDistance(a, b []byte, limit int) int {
	if len(a) > maxWord || len(b) > maxWord || len(a)-len(b) > limit || len(b)-len(a) > limit {
		return limit + 1
	}
	var rows [3][maxWord + 1]int
	for j := range len(b) + 1 {
		rows[0][j] = j
	}
	for i := 1; i <= len(a); i++ {
		row, above, twoAbove := &rows[i%3], &rows[(i-1)%3], &rows[(i+1)%3]
		row[0] = i
		for j := 1; j <= len(b); j++ {
			change := 1
			if a[i-1] == b[j-1] {
				change = 0
			}
			row[j] = min(above[j]+1, row[j-1]+1, above[j-1]+change)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], twoAbove[j-2]+1)
			}
		}
	}
	return rows[len(a)%3][len(b)]
}
