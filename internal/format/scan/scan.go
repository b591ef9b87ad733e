// Package scan walks over a model's output, which may be incomplete.
//
// Code that uses a Cursor reads as if the output were whole. The cursor notes whether any answer depended on
// bytes that are not there, and the caller asks once, at the end, whether to wait for them.
package scan

import (
	"sort"
	"strings"
	"unicode/utf8"
)

const (
	// MaxName bounds a tool's name or a key that is not declared.
	MaxName = 192
	// MaxPadding bounds the white space between two markers.
	MaxPadding = 256
)

// Span is the bytes of the output from Start up to End.
type Span struct{ Start, End int }

// Output is what a model has written so far.
type Output struct {
	Text []byte
	// Controls are the control tokens in Text, in order.
	Controls []Span
	// IsControl says whether text is a control token of the model. It is nil where ids are not known.
	IsControl func(text string) bool
	// Done is set when Text is complete, and Cut if the token limit made it so.
	Done, Cut bool
	// Stop is the stop token that followed Text, where that is known.
	Stop string
}

// Bytes returns the text of a span.
func (o *Output) Bytes(span Span) []byte { return o.Text[span.Start:span.End] }

// ControlIn returns the first control token that starts in the span.
func (o *Output) ControlIn(span Span) (Span, bool) {
	i := sort.Search(len(o.Controls), func(i int) bool { return o.Controls[i].Start >= span.Start })
	if i == len(o.Controls) || o.Controls[i].Start >= span.End {
		return Span{}, false
	}
	return o.Controls[i], true
}

// IsPlainText reports whether the span holds token in ordinary tokens, though the model has a control token for it.
func (o *Output) IsPlainText(token string, span Span) bool {
	if o.IsControl == nil || token == "" {
		return false
	}
	_, isThere := o.ControlIn(span)
	return !isThere && o.IsControl(token)
}

// From returns a cursor at an offset.
func (o *Output) From(at int) Cursor { return Cursor{Output: o, At: at} }

// Cursor is a place in an output.
type Cursor struct {
	*Output
	At int
	// RanOut is set once an answer depended on bytes that are not there.
	RanOut bool
}

// Waits reports whether more output could change what the cursor has found.
func (c *Cursor) Waits() bool { return c.RanOut && !c.Done }

// AtEnd reports whether no byte is left.
func (c *Cursor) AtEnd() bool {
	c.RanOut = c.RanOut || c.At == len(c.Text)
	return c.At == len(c.Text)
}

// Peek returns the next byte, or 0 at the end.
func (c *Cursor) Peek() byte {
	if c.AtEnd() {
		return 0
	}
	return c.Text[c.At]
}

// Sees reports whether s comes next.
func (c *Cursor) Sees(s string) bool {
	n := min(len(s), len(c.Text)-c.At)
	if string(c.Text[c.At:c.At+n]) != s[:n] {
		return false
	}
	c.RanOut = c.RanOut || n < len(s)
	return n == len(s)
}

// Take steps over s if it comes next.
func (c *Cursor) Take(s string) bool {
	isThere := c.Sees(s)
	if isThere {
		c.At += len(s)
	}
	return isThere
}

// TakeLongest steps over the longest of the words that comes next and is followed as it should be.
func (c *Cursor) TakeLongest(words []string, followed func() bool) (longest string, ok bool) {
	start := c.At
	for _, word := range words {
		if c.At = start; len(word) > len(longest) && c.Take(word) && followed() {
			longest, ok = word, true
		}
	}
	c.At = start + len(longest)
	return longest, ok
}

// TakeWhile steps over at most limit bytes that pass the test, and returns them.
func (c *Cursor) TakeWhile(limit int, test func(byte) bool) []byte {
	start := c.At
	for c.At-start < limit && !c.AtEnd() && test(c.Text[c.At]) {
		c.At++
	}
	return c.Text[start:c.At]
}

// TakeUntil steps over at most MaxName bytes that are none of stops, and returns them.
func (c *Cursor) TakeUntil(stops string) []byte {
	return c.TakeWhile(MaxName, func(b byte) bool { return strings.IndexByte(stops, b) < 0 })
}

// TakeSpace steps over white space, and returns it.
func (c *Cursor) TakeSpace() []byte { return c.TakeWhile(MaxPadding, IsSpace) }

// IsLetter reports whether c is an ASCII letter.
func IsLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// IsDigit reports whether c is an ASCII digit.
func IsDigit(c byte) bool { return '0' <= c && c <= '9' }

// IsBlank reports whether c is white space within a line.
func IsBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\r' }

// IsSpace reports whether c is white space.
func IsSpace(c byte) bool { return IsBlank(c) || c == '\n' }

// IsNameByte reports whether c may stand in the name of a tool that is not declared.
func IsNameByte(c byte) bool { return IsLetter(c) || IsDigit(c) || strings.IndexByte("_-.:/", c) >= 0 }

// WholeCharacters returns the length of text without a character that is still incomplete.
func WholeCharacters(text []byte) int {
	for i := len(text) - 1; i >= 0 && i > len(text)-utf8.UTFMax && text[i] >= utf8.RuneSelf; i-- {
		if utf8.RuneStart(text[i]) {
			if !utf8.FullRune(text[i:]) {
				return i
			}
			break
		}
	}
	return len(text)
}
