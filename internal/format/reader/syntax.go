// Package reader reads well-formed output, by the same strings that a dialect's grammar writes by.
//
// It knows no edit distance and no letter case, and it cannot change what it reads. A marker is the control token where
// ids are known and the vocabulary has one, and otherwise its exact bytes. All else is text, or a fault for the mender.
package reader

import (
	"strings"

	"gasket/internal/format/scan"
	"gasket/internal/format/spec"
)

// Syntax is a dialect, compiled for reading.
type Syntax struct {
	*spec.Dialect
	// Starts marks the first byte of every marker.
	Starts [256]bool
	// Forms are the dialect's ways to write calls, this one among them. Framed is set unless the dialect is InTags.
	Forms  []*Syntax
	Framed bool

	between, parameterBetween, itemOpen, itemClose Pattern
	blockOpen, blockClose, tail, parameter         Pattern
	heads                                          []Pattern
	// valueClose is the closer of a tagged value, and valuePadding what stands between it and the value.
	valueClose   Pattern
	valuePadding string

	headerOpen, thinking Pattern
	answers              []Pattern
}

// NewSyntax compiles a dialect.
func NewSyntax(d *spec.Dialect) *Syntax {
	var forms []*Syntax
	for _, form := range d.EachForm() {
		forms = append(forms, compileForm(form))
	}
	for _, form := range forms {
		form.Forms, form.Framed = forms, !d.InTags()
	}
	return forms[0]
}

func compileForm(d *spec.Dialect) *Syntax {
	calls := &d.Calls
	s := &Syntax{
		Dialect: d, blockOpen: Compile(d, calls.BlockOpen), blockClose: Compile(d, calls.BlockClose), tail: Compile(d, calls.Tail),
		parameter: Compile(d, calls.Parameter.Open), valueClose: Compile(d, calls.Parameter.Close),
		parameterBetween: Compile(d, calls.Parameter.Between), itemOpen: Compile(d, calls.Parameter.ItemOpen), itemClose: Compile(d, calls.Parameter.ItemClose),
	}
	if calls.Listed {
		s.between = Compile(d, calls.Between)
	}
	s.valuePadding, _ = Padding(calls.Parameter.Close)
	for _, head := range append([]string{calls.Head}, calls.OtherHeads...) {
		s.heads = append(s.heads, Compile(d, head))
	}
	for _, marker := range d.Markers {
		s.Starts[marker.Text[0]] = true
	}
	if d.Sigil != "" {
		s.Starts[d.Sigil[0]] = true
	}
	if m := d.Messages; m != nil {
		// A call's message is closed as any other is.
		s.tail = Compile(d, strings.TrimSuffix(calls.Tail, m.Close))
		s.headerOpen, s.thinking = Compile(d, m.Open), Compile(d, d.Reasoning.Enter)
		for _, answer := range append([]string{m.Answer}, m.OtherAnswers...) {
			s.answers = append(s.answers, Compile(d, answer))
		}
	}
	return s
}

// Markdown returns the state of prose that begins at an offset.
func (s *Syntax) Markdown(at int) Markdown {
	if len(s.Spellings) == 0 {
		return Markdown{At: at}
	}
	return Markdown{At: at, Markers: &s.Starts}
}

// Padding returns the white space at the two ends of one of a dialect's strings.
func Padding(written string) (before, after string) {
	const space = " \t\r\n"
	return written[:len(written)-len(strings.TrimLeft(written, space))], written[len(strings.TrimRight(written, space)):]
}

// Marker returns the marker that starts at the cursor, or nil. For one that carries a name, its start is enough.
func (s *Syntax) Marker(c *scan.Cursor) *spec.Marker {
	if !s.Starts[c.Peek()] {
		return nil
	}
	for i := range s.Markers {
		m, ahead := &s.Markers[i], c.From(c.At)
		if !ahead.Take(m.Text) && !ahead.RanOut {
			continue
		}
		if ahead.RanOut {
			c.RanOut = true
		} else if !m.Variant && !c.IsPlainText(s.TokenOf(m.Text), scan.Span{Start: c.At, End: ahead.At}) {
			return m
		}
	}
	return nil
}

// Section is what the body of a message holds.
type Section uint8

// The sections.
const (
	Answer Section = iota
	Thought
	ToolCall
)

// Header steps over the header of a message that holds text. For that of a call it stops where the call's head begins.
// opened says whether the prompt has written the header's opener; one that has no channel may have it again.
func (s *Syntax) Header(c *scan.Cursor, opened bool, tools *Tools) (section Section, ok bool) {
	if !opened || len(s.Messages.Channels) == 0 {
		if _, ok := s.headerOpen.Follows(c, nil); !ok && !opened {
			return 0, false
		}
	}
	if _, ok := s.thinking.Follows(c, nil); ok {
		return Thought, true
	}
	for _, answer := range s.answers {
		if _, ok := answer.Follows(c, nil); ok {
			return Answer, true
		}
	}
	start := c.At
	_, ok = s.head(c, tools)
	c.At = start
	return ToolCall, ok
}

// BlockEnd steps over the closer of a block of calls, in whichever form has the longest.
func (s *Syntax) BlockEnd(c *scan.Cursor) bool {
	start, end := c.At, c.At
	for _, form := range s.Forms {
		if c.At = start; form.blockClose.Takes(c) {
			end = max(end, c.At)
		}
	}
	c.At = end
	return end > start
}

// HasCloser reports whether a tagged value has a closer of its own.
func (s *Syntax) HasCloser() bool { return len(s.valueClose) > 0 }

// head steps over a call's head, and returns the name in it.
func (s *Syntax) head(c *scan.Cursor, tools *Tools) (name string, found bool) {
	start, end := c.At, c.At
	for _, head := range s.heads {
		c.At = start
		// A head that has a declared name wins: f.call( is no call of "f.call".
		if m, ok := head.Follows(c, tools.Names()); ok {
			word := string(c.Bytes(m.Word))
			if tools.Find(word) != nil {
				return word, true
			}
			if !found {
				name, found, end = word, true, c.At
			}
		}
	}
	c.At = end
	return name, found
}

// SeesCall reports whether the next call of a block begins after the cursor.
func (s *Syntax) SeesCall(c *scan.Cursor, tools *Tools) bool {
	start := c.At
	defer func() { c.At = start }()
	isSeparated := s.between.Takes(c)
	first := s.heads[0].start()
	switch {
	case s.Calls.Bare && s.Calls.Enveloped, s.Calls.Enveloped && isSeparated, s.Calls.Enveloped && len(s.blockClose) > 0 && s.Framed:
		return sees(c, Pattern{{text: "{"}}) || sees(c, first)
	case len(first) > 0:
		return sees(c, first)
	}
	// The call begins with its name, and so may prose.
	name, ok := s.head(c, tools)
	return ok && (s.seesBody(c) || c.AtEnd()) && (isSeparated || len(s.blockClose) > 0 || tools.Find(name) != nil)
}

// seesBody steps over white space, and reports whether the arguments can begin there.
func (s *Syntax) seesBody(c *scan.Cursor) bool {
	switch c.TakeSpace(); s.Calls.Style {
	case spec.TaggedArguments:
		return sees(c, s.parameter.start()) || sees(c, s.tail.start())
	case spec.PythonArguments:
		return c.Sees("(")
	}
	return c.Sees("{")
}

func sees(c *scan.Cursor, p Pattern) bool {
	start := c.At
	_, ok := p.Follows(c, nil)
	c.At = start
	return ok
}

// Skip steps over the marker at the cursor, with its name or key, or over all of a header that is well formed.
func (s *Syntax) Skip(c *scan.Cursor, marker *spec.Marker, tools *Tools) {
	if s.Messages != nil {
		header := c.From(c.At)
		if section, ok := s.Header(&header, !c.Sees(s.Messages.Open), tools); ok && section != ToolCall {
			c.At = header.At
			return
		}
	}
	if _, ok := Compile(s.Dialect, marker.Pattern).Take(c, tools.Names()); !ok {
		c.At += max(1, len(marker.Text))
		if c.TakeUntil("<>\n "); marker.Text == "" && c.Take(" ") {
			c.TakeUntil("<>\n ")
		}
		c.Take(">")
	}
}
