package mend

import (
	"bytes"
	"strings"

	"gasket/internal/format/reader"
	"gasket/internal/format/scan"
	"gasket/internal/format/spec"
)

// readParameters reads the tagged arguments of a frame.
func (m *mender) readParameters() Fault {
	c, tags := m.c, &m.Calls.Parameter
	_, padding := reader.Padding(tags.Open)
	if start := c.At; m.sure { // the call is closed before its arguments
		early := *m
		early.Repairs = nil
		if found, _ := early.takePieces(m.frame.tail, ""); !found || !m.Awaits(m.keyAt(c.At)) {
			c.At = start
		}
		m.Repairs.Note(StrayMarker, c.At > start)
	}
	for {
		match, ok := m.Opener(c, m.Tool.Keys(), len(m.Arguments) > 0)
		a := reader.Argument{Key: m.Key(c.Bytes(match.Word), m.Tool), Form: match.Form, MayNest: tags.Nested()}
		if ok {
			c.Take(padding)
			ok = m.readValue(&a)
		} else if a, ok = m.readUnopened(); !ok {
			if t := m.next(m.Tool.Keys()); t.Role.OpensArgument() {
				return BadArguments
			}
			return ""
		}
		if !ok || m.add(a) != "" {
			return BadArguments
		}
	}
}

// readUnopened reads a value of which only the closer has the key: ]<]minimax[>[Moorings]<]minimax[>[</title>
func (m *mender) readUnopened() (a reader.Argument, ok bool) {
	c, start := m.c, m.c.At
	if m.Sigil != "" && strings.Contains(m.Calls.Parameter.Close, "{key}") && c.Take(m.Sigil) && !c.Sees("<") {
		from := c.At
		for !c.AtEnd() && !c.Sees(m.Sigil) {
			c.At++
		}
		a.Value = c.Text[from:c.At]
		t := m.Lexicon.Tag(c, m.Tool.Keys())
		a.Key = string(c.Bytes(t.name))
		// What is left of a damaged opener would pass for a part of the value.
		if t.Exact && t.Role == spec.ValueClose && m.Awaits(a.Key) && len(a.Value) > 0 && !bytes.Contains(a.Value[:min(len(a.Value), len(a.Key)+4)], []byte(">")) {
			m.Repairs.Note(MissingOpener, true)
			c.At = t.End
			return a, true
		}
	}
	c.At = start
	return a, false
}

// readValue finds the end of a value. Markers in it are data if they are mentioned in a sentence, or make a whole call.
func (m *mender) readValue(a *reader.Argument) bool {
	c, start, tags := m.c, m.c.At, &m.Calls.Parameter
	if tags.CDATA && c.Take(spec.CDATAOpen) {
		from, scanned := c.At, c.At
		end, ok := m.CDATA(c, a.Key, &scanned)
		a.Form, a.Value = reader.String, reader.JoinCDATA(c.Text[from:max(from, end)])
		return ok
	}
	if tags.Nested() {
		if nested, ok := m.Nested(c, a.Key, a.Form); ok {
			*a = nested
			return true
		}
	}
	for c.At = start; ; {
		for c.At < len(c.Text) && !m.Starts[c.Text[c.At]] {
			c.At++
		}
		if c.AtEnd() {
			return false
		}
		t := m.Lexicon.Tag(c, m.Tool.Keys())
		isMarkup := t.Certain && (t.Role.InCall() || t.Marker == nil || t.Marker.Part) || t.Exact && t.Role.InCall() && !t.plainText
		switch {
		case !isMarkup && !t.Exact:
			c.At++
		case !isMarkup:
			c.At = t.End
		case m.isInSentence(&t):
			c.At = t.End
		case !t.Role.OpensCall() || !m.skipCalls():
			return m.endValue(a, start, &t)
		}
	}
}

func (m *mender) isInSentence(t *Tag) bool {
	after := m.c.From(t.End)
	before, next := m.c.Text[t.Start-1], after.Peek()
	m.c.RanOut = m.c.RanOut || after.RanOut
	return t.Exact && (before == '`' && next == '`' || before == ' ' && next == ' ')
}

// skipCalls steps over well-formed calls, with their block.
func (m *mender) skipCalls() bool {
	c := m.c
	for at, inBlock := c.At, false; ; inBlock = true {
		r := reader.NewCallReader(m.Syntax, m.tools, at, inBlock)
		if status := r.Read(c.Output); status != reader.Done {
			c.RanOut = c.RanOut || status == reader.More || c.Cut
			return false
		}
		rest := c.From(r.At)
		isOver := !r.Continues || m.BlockEnd(&rest)
		if at, c.RanOut = rest.At, c.RanOut || rest.RanOut; isOver {
			c.At = at
			return true
		}
	}
}

// endValue ends the value at t, which must be its closer, or else the markup that follows a closer that was lost.
func (m *mender) endValue(a *reader.Argument, start int, t *Tag) bool {
	c, tags := m.c, &m.Calls.Parameter
	a.Value, c.At = c.Text[start:t.Start], t.Start
	if !m.HasCloser() {
		a.Value = m.Unpadded(c, a.Value)
		return t.Exact && (t.Role.OpensArgument() || t.Role.ClosesCall() || t.Role == spec.ValueClose)
	}
	before, after := reader.Padding(tags.Close)
	switch isExact := m.Closer(c, a.Key); {
	case isExact:
		for m.Closer(c, a.Key) { // </value></value>
			m.Repairs.Note(StrayMarker, true)
		}
	case t.Role == spec.ValueClose && !t.Exact && !tags.Nested():
		m.Repairs.Note(MisspelledMarker, true) // <|close|>argument<|open|>
		c.At = t.End
	case t.Exact && (t.Role.ClosesCall() || t.Role.OpensArgument() && m.Awaits(m.keyAt(t.Start)) && !tags.Nested()):
		m.Repairs.Note(MissingCloser, true)
		a.Value = bytes.TrimSuffix(a.Value, []byte(after))
		// The end of the value may be what is left of its closer.
		closer := strings.TrimSpace(tags.CloseOf(a.Key))
		end := bytes.TrimSpace(a.Value[max(0, len(a.Value)-len(closer)-len(before)-4):])
		if len(a.Value) == 0 || !m.Tool.Has(a.Key) || bytes.IndexByte(end, closer[0]) >= 0 || bytes.IndexByte(end, closer[len(closer)-1]) >= 0 || m.keyAt(t.Start) == a.Key {
			return false
		}
	default:
		return false
	}
	a.Value = bytes.TrimSuffix(a.Value, []byte(before))
	return true
}

func (m *mender) keyAt(at int) string {
	c := m.c.From(at)
	match, ok := m.Opener(&c, m.Tool.Keys(), false)
	if m.c.RanOut = m.c.RanOut || c.Waits(); !ok {
		match.Word = scan.Span{}
	}
	return string(c.Bytes(match.Word))
}

// checkParameters refuses tagged arguments that may not be all there. isOver says that no more of the call can come.
func (m *mender) checkParameters(isOver bool) Fault {
	isCut := m.c.Cut && m.c.RanOut
	switch {
	case m.complete, m.closed && (!isCut && m.lost == 0 || !m.LacksRequired()):
		return ""
	case isOver && m.Tool != nil && !m.LacksRequired() && (len(m.Arguments) > 0 || len(m.Tool.Keys()) == 0):
		return ""
	}
	return UnclosedCall
}
