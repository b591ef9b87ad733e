package mend

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"gasket/internal/format/scan"
	"gasket/internal/format/spec"
)

// MaxHeld bounds how far the output is held back to find out what something is.
const MaxHeld = 4096

// Words returns the words of a call that cannot be read, without its markers, and moves the cursor to its end. That is
// after its outermost closer, before what ends its section or begins another call, or limit bytes after its last marker.
// Markers in a value end nothing, since an example there must not become a call.
func (l *Lexicon) Words(c *scan.Cursor, inReasoning bool, limit int) (words []byte) {
	values, quoted, last := 0, false, c.At
	for !c.AtEnd() && (values > 0 || quoted || c.At-last < limit || !utf8.RuneStart(c.Peek())) {
		t := l.Tag(c, nil)
		isOutermost := t.Role == spec.WrapOpen || t.Role == spec.WrapClose || !l.HasRole(spec.WrapOpen)
		switch inValue := values > 0 || quoted; {
		case !t.Certain && !t.Exact && (!t.Role.InCall() || inValue && t.Role != spec.ValueClose):
			words = append(words, c.Peek())
			c.At++
			continue
		case t.Certain && (t.Role == spec.ThinkClose && inReasoning || t.Role.EndsMessage() || t.Role.OpensHeader()),
			t.Certain && t.Role.OpensCall() && isOutermost && !inValue && len(bytes.TrimSpace(words)) > 0:
			return words
		case (t.Role == spec.ParameterOpen || t.Role == spec.ValueOpen) && l.HasRole(spec.ValueClose):
			values++
		case t.Role == spec.ValueClose:
			values = max(0, values-1)
		case t.Exact && (t.Marker.Text == l.Calls.Quote || t.Marker.Text == l.Calls.QuoteClose):
			quoted = !quoted
		case !inValue && t.Role.ClosesCall() && (isOutermost || l.Calls.BlockOpen != ""):
			c.At = t.End
			c.TakeSpace()
			if next := l.Tag(c, nil); !next.Exact || !next.Role.OpensArgument() {
				c.At = t.End
				return words
			}
		}
		words, c.At, last = append(words, c.Bytes(t.name)...), t.End, t.End
		if n := len(words); n > 0 && !scan.IsSpace(words[n-1]) && strings.IndexByte(" \n,}\x00", c.Peek()) < 0 {
			words = append(words, ' ')
		}
	}
	return words
}
