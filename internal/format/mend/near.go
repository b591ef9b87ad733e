package mend

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"gasket/internal/format/scan"
	"gasket/internal/format/spec"
)

// takeStem reads what begins as a marker of several control tokens does: <|close|>think with no <|sep|>, <|open|>respnse<|sep|>
func (l *Lexicon) takeStem(c *scan.Cursor) (t Tag, ok bool) {
	start, stem := c.At, ""
	for i := range l.entries {
		if e := &l.entries[i]; len(e.stem) > len(stem) && c.Sees(e.stem) {
			stem, t.Marker, t.Role = e.stem, e.Marker, e.Role
		}
	}
	c.At += len(stem)
	if stem == "" || c.IsPlainText(l.TokenOf(stem), scan.Span{Start: start, End: c.At}) {
		c.At = start
		return Tag{}, false
	}
	end := c.At
	words := c.TakeUntil("<\n")
	closer := t.Marker.Pattern[strings.LastIndexByte(t.Marker.Pattern, '<'):]
	switch {
	case c.Take(closer):
	case c.Cut && c.RanOut:
		c.At = len(c.Text)
	case !c.Sees("<") || !bytes.HasSuffix(words, []byte(`"`)):
		if c.At = start; !c.Take(t.Marker.Text) {
			c.At = end
		}
	}
	if quoted := bytes.Split(c.Text[end:c.At], []byte(`"`)); len(quoted) > 2 {
		t.name.Start = end + len(quoted[0]) + 1
		t.name.End = t.name.Start + len(quoted[1])
	}
	t.Certain = true
	return t, true
}

// takeSigil reads a sigil that begins no whole marker, with as much of one as is there: ]<]minimax[>[<invoke name="
func (l *Lexicon) takeSigil(c *scan.Cursor) (t Tag, ok bool) {
	start := c.At
	if l.Sigil == "" || !c.Take(l.Sigil) || c.IsPlainText(l.Sigil, scan.Span{Start: start, End: c.At}) {
		c.At = start
		return t, false
	}
	for i := range l.entries {
		if e := &l.entries[i]; e.Role == spec.NamedCallOpen && strings.HasPrefix(e.Text, l.Sigil) && c.Take(e.Text[len(l.Sigil):]) {
			return Tag{Marker: e.Marker, Role: e.Role, Certain: true}, true
		}
	}
	return Tag{Certain: true}, true
}

// takeWords steps over the rest of a marker of several control tokens, whose words are those of no known one.
func (l *Lexicon) takeWords(c *scan.Cursor) {
	start := c.At
	if len(c.TakeWhile(maxWord, scan.IsLetter)) > 0 {
		c.TakeUntil("<\n")
		for i := range l.entries {
			if e := &l.entries[i]; e.stem != "" && c.Take(e.Pattern[strings.LastIndexByte(e.Pattern, '<'):]) {
				return
			}
		}
	}
	c.At = start
}

// takeNear reads a near spelling of a call's marker of any shape: <｜tool_calls_begin｜>, [TOOL_CALL]
func (l *Lexicon) takeNear(c *scan.Cursor) (t Tag) {
	start, end, least := c.At, c.At, maxWord
	for i := range l.entries {
		e := &l.entries[i]
		if c.At = start; e.first == "" || !c.Take(e.first) {
			continue
		}
		var room [maxWord]byte
		word, closed := room[:0], false
		for !closed && c.At-start < len(e.Text)+8 && len(word) < maxWord && !c.AtEnd() && c.Peek() != '\n' && !c.Sees(e.first) {
			if closed = c.Take(e.last); !closed {
				word = appendLetters(word, c.Text[c.At:c.At+1])
				c.At++
			}
		}
		if !closed {
			continue
		}
		if distance := editDistance(word, e.letters); distance < least && distance <= 1+len(e.letters)/8 {
			t, end, least = Tag{Marker: e.Marker, Role: e.Role}, c.At, distance
		}
	}
	c.At = end
	return t
}

// findEnds says by what brackets a near spelling of the marker is known, if it may have one.
func (e *entry) findEnds() {
	first, _ := utf8.DecodeRuneInString(e.Text)
	last, _ := utf8.DecodeLastRuneInString(e.Text)
	if e.Role.InCall() && e.Text == e.Pattern && 4 <= len(e.letters) && len(e.letters) <= maxWord && !unicode.IsLetter(first) && !unicode.IsLetter(last) {
		e.first, e.last = string(first), string(last)
	}
}

func isNear(written []byte, marker string) bool {
	a, b := appendLetters(nil, written), appendLetters(nil, []byte(marker))
	return max(len(a), len(b)) <= maxWord && editDistance(a, string(b)) <= 2
}

// appendLetters keeps what tells one marker from another.
func appendLetters(kept, marker []byte) []byte {
	for _, b := range marker {
		if scan.IsLetter(b) || b == '/' {
			kept = append(kept, b|0x20)
		}
	}
	return kept
}
