package mend

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"gasket/internal/format/reader"
	"gasket/internal/format/scan"
	"gasket/internal/format/spec"
)

// maxGuesses and maxArguments keep the time for one call linear.
const maxGuesses, maxArguments = 64, 4096

// opener is the markup before a tagged value.
type opener struct {
	key string
	end int
	// exact is set if every tag has its own bytes, and whole if none is missing.
	exact, whole bool
}

// opener reads the opener that begins with t, or with a bare key at the cursor. The cursor stays where it is.
func (m *mender) opener(t *Tag) (o opener, ok bool) {
	c, start := m.c, m.c.At
	defer func() { c.At = start }()
	switch {
	case t.Role == spec.ParameterOpen:
		o, c.At = opener{key: string(c.Bytes(t.name)), exact: t.Exact, whole: true}, t.End
		ok = !t.selfClosed && (!t.unclosed || t.name.End == t.End && c.Take("=") || c.Sees("\n")) // <parameter=port=Leith</parameter>
	case t.Role == spec.KeyOpen || !t.isThere() && m.HasRole(spec.KeyOpen): // dry_run</arg_key>
		c.At = t.End
		if _, ok := c.TakeLongest(m.Tool.Keys(), func() bool { return c.Sees("<") }); !ok {
			c.TakeUntil("<\n")
		}
		o.key = strings.TrimSpace(string(c.Text[t.End:c.At]))
		keyEnd, valueOpen := m.Tag(c, nil), Tag{}
		if keyEnd.closer && !keyEnd.unclosed && !keyEnd.Role.ClosesCall() { // <arg_key>line</arg_value>
			c.At = keyEnd.End
			if valueOpen = m.next(nil); valueOpen.unclosed || valueOpen.Role != spec.ValueOpen && (c.Sees("<") || m.holdsFragment()) {
				return o, false
			}
			if c.At, ok = keyEnd.End, true; valueOpen.Role != spec.ValueOpen { // <arg_key>port</arg_key>Leith
				c.Take("\n")
			}
		} else {
			valueOpen, ok = keyEnd, keyEnd.Role == spec.ValueOpen && keyEnd.Exact
		}
		if valueOpen.Role == spec.ValueOpen {
			c.At = valueOpen.End
		}
		o.whole = t.isThere() && keyEnd.Role == spec.KeyClose && valueOpen.Role == spec.ValueOpen
		o.exact = o.whole && t.Exact && keyEnd.Exact
	}
	o.end = c.At
	return o, ok && o.key != "" && (o.exact || m.Tool.Has(o.key) || len(m.Tool.Keys()) == 0 && t.Certain && !t.unclosed)
}

// holdsFragment reports whether what is left of a value's opener comes next: arg_value>
func (m *mender) holdsFragment() bool {
	start := m.c.At
	m.c.TakeWhile(maxWord, func(b byte) bool { return scan.IsLetter(b) || b == '_' })
	isFragment := m.c.Sees(">")
	m.c.At = start
	return isFragment
}

func (m *mender) opensArgument(t *Tag) bool {
	_, ok := m.opener(t)
	return ok || t.Role.OpensArgument() && (t.Exact || t.Certain || strings.HasSuffix(t.Marker.Text, "=") && m.c.Sees(t.Marker.Text))
}

// parameter returns how the dialect, or the variant that it has slipped into, pads a value.
func (m *mender) parameter() *spec.Parameter {
	if m.Calls.Style != spec.TaggedArguments && len(m.Variants) > 0 {
		return &m.Variants[0].Parameter
	}
	return &m.Calls.Parameter
}

// readTagged reads the argument that begins with t.
func (m *mender) readTagged(t *Tag) Fault {
	o, ok := m.opener(t)
	if !ok {
		return BadArguments
	}
	m.Repairs.Note(MisspelledMarker, o.whole && (!o.exact || !t.isRegular())) // <parameter name=days>
	m.Repairs.Note(MissingOpener, !o.whole)
	m.sure = m.sure || m.Tool != nil && o.exact && !t.plainText && (m.marked && m.beginsLine() || t.Certain)
	m.c.At = o.end
	isCRLF := m.parameter().Padded() && !m.c.Take("\n") && m.c.Take("\r\n")
	start := m.c.At
	end, ok := m.findEnd(o.key)
	if !ok {
		return BadArguments
	}
	if m.Repairs.Note(MendedArguments, isCRLF); isCRLF && end > start && m.c.Text[end-1] == '\r' { // <parameter=line>\r\nls\r\n
		end--
	}
	return m.add(reader.Argument{Key: o.key, Value: m.c.Text[start:end], Form: t.form, End: end})
}

// add records an argument. A key may come twice only with the same value.
func (m *mender) add(a reader.Argument) Fault {
	i := slices.IndexFunc(m.Arguments, func(earlier reader.Argument) bool { return earlier.Key == a.Key })
	switch {
	case !utf8.Valid(a.Value) || !utf8.ValidString(a.Key) || len(m.Arguments) == maxArguments || i >= 0 && (a.Children != nil || m.Arguments[i].Children != nil || !bytes.Equal(m.Arguments[i].Value, a.Value)):
		return BadArguments
	case i < 0:
		m.Arguments = append(m.Arguments, a)
	}
	m.Repairs.Note(MendedArguments, i >= 0) // {"days": 2, "days": 2}
	return ""
}

// search is the state of the search for a value's end.
type search struct {
	key   string
	start int
	// values and calls count the openers in the value that have had no closer.
	values, calls int
	// guess is the first place at which the value may end if no closer is left over for it, and barred is set
	// once no later place can be trusted.
	guess  Tag
	barred bool
	// stray is where the first closer stands that had neither a partner nor structure after it.
	stray int
}

func (s *search) offer(t *Tag) {
	if !s.guess.isThere() && !s.barred {
		s.guess = *t
	}
}

// findEnd returns the end of the value at the cursor, and moves past its closer. A reading in which every tag of
// the value has a partner wins over one in which a closer was lost.
func (m *mender) findEnd(key string) (end int, ok bool) {
	c, s := m.c, search{key: key, start: m.c.At}
	for isOver := false; !isOver; {
		n := bytes.IndexByte(c.Text[c.At:], '<')
		if n < 0 {
			c.At, c.RanOut = len(c.Text), true
			break
		}
		c.At += n
		t := m.Tag(c, m.Tool.Keys())
		switch {
		case t.Role == spec.ValueClose && m.closesValue(&s, &t):
			m.suspect = m.suspect || s.stray > 0
			return m.endAt(&s, &t)
		case t.Role.OpensArgument() || t.Role == spec.ValueOpen:
			m.noteOpener(&s, &t)
		case t.Role.OpensCall() && !t.selfClosed:
			s.calls++
		case t.Role.ClosesCall() && s.calls > 0:
			s.calls--
		case t.Role.ClosesCall() && (t.Exact || t.Certain):
			var isOutermost bool
			if isOutermost, isOver = m.closersFrom(t.Start, false); isOver || isOutermost && c.Text[t.Start-1] == '\n' {
				s.offer(&t) // <parameter=days>10</function>
			}
		}
		c.At = max(t.End, t.Start+1)
	}
	m.Scanned = max(m.Scanned, c.At)
	if m.guesses++; !s.guess.isThere() || c.Cut && c.RanOut || m.guesses > maxGuesses || s.stray > 0 && s.stray < s.guess.Start {
		return 0, false
	}
	return m.endAt(&s, &s.guess)
}

// isMentioned reports whether a tag stands in a sentence or between quotes, as no marker of a call does.
func (m *mender) isMentioned(t *Tag) (mentioned, quoted bool) {
	line := m.c.Text[max(0, t.Start-scan.MaxPadding):t.Start]
	before, after := line[len(line)-1], m.c.From(t.End)
	next := after.Peek()
	m.c.RanOut = m.c.RanOut || after.RanOut
	quoted = strings.IndexByte("`\"'", before) >= 0 && next == before
	return quoted || before == ' ' && !bytes.HasSuffix(bytes.TrimRight(line, " "), []byte("\n")) && next != '\n' && next != '<', quoted
}

func (m *mender) noteOpener(s *search, t *Tag) {
	o, ok := m.opener(t)
	mentioned, quoted := m.isMentioned(t)
	isDue := o.key != s.key && (m.Awaits(o.key) || len(m.Tool.Keys()) == 0 && !m.Has(o.key))
	switch {
	case t.Role == spec.ValueOpen && t.Start == s.start:
		s.barred = true
	case !ok || quoted || !o.exact && !t.Certain:
	case s.calls == 0 && isDue && !mentioned:
		s.offer(t) // <parameter=sku>NUT-3<parameter=from_bin>
	case isDue || !mentioned:
		s.barred = true
	}
	rest := m.c.Text[t.End:min(len(m.c.Text), t.End+scan.MaxPadding)]
	if t.unclosed { // <parameter name="browser" value="firefox"/>
		attributes, _, found := bytes.Cut(rest, []byte(">"))
		t.selfClosed, m.c.RanOut = bytes.HasSuffix(attributes, []byte("/")), m.c.RanOut || !found && len(rest) < scan.MaxPadding
	}
	if t.Role != spec.KeyOpen && !t.selfClosed {
		s.values++
	}
}

// closesValue reports whether t is the closer of the value itself.
func (m *mender) closesValue(s *search, t *Tag) bool {
	c, hasPartner := m.c, s.values > 0
	if s.values = max(0, s.values-1); !t.Exact {
		return false
	}
	before, _ := reader.Padding(m.parameter().Close)
	isPadded := bytes.HasSuffix(c.Text[s.start-len(before):t.Start], []byte(before))
	c.At = t.End
	next := m.next(m.Tool.Keys())
	if next.Exact && next.Role == spec.ValueClose && isPadded && !hasPartner { // </parameter></parameter>
		c.At = next.End
		next = m.next(m.Tool.Keys())
	}
	rest := string(c.Text[c.At:min(len(c.Text), c.At+maxWord)])
	isCutTail := c.Cut && len(rest) > len("</") && strings.HasPrefix(m.Calls.Tail, rest)
	isOutermost, isOver := m.closersFrom(c.At, true)
	isStructure := m.opensArgument(&next) || isOutermost || isOver || isCutTail
	switch mentioned, _ := m.isMentioned(t); {
	case isStructure && !hasPartner:
		return !t.plainText || isOver || next.plainText || next.Certain
	case isPadded && next.Exact && (isStructure || !hasPartner && next.Role.ClosesCall()):
		s.offer(t) // the value mentions an opener, or the call's last closer is lost
	case !hasPartner && !mentioned && !t.plainText && s.stray == 0 && (isPadded || c.At > t.End):
		s.stray = t.Start
	}
	return false
}

// closersFrom looks over the closers of a call. It says whether they include the outermost, and whether they are
// over for certain: the output ends, or another call begins. After a value's closer, unknown ones count too.
func (m *mender) closersFrom(at int, afterValue bool) (isOutermost, isOver bool) {
	c, start := m.c, m.c.At
	defer func() { c.At = start }()
	c.At = at
	for range 8 {
		t := m.next(m.Tool.Keys())
		switch isKnown := t.Role.ClosesCall(); {
		case c.AtEnd():
			return isOutermost, !c.Cut || afterValue && c.At > at
		case isKnown && afterValue && t.Exact && !t.Marker.Inner && (t.Role == spec.WrapClose || !m.HasRole(spec.WrapOpen)):
			c.At = t.End
			return m.Calls.BlockOpen != "" || !reader.SeesCode(c), false
		case isKnown || t.closer && t.Marker == nil && afterValue:
			c.At, isOutermost = t.End, isOutermost || t.Certain
		default:
			isNext := t.Role.OpensCall() || afterValue && (t.Role == spec.ThinkClose || t.Role.OpensArgument())
			return isOutermost, isNext && (t.Exact || t.Certain)
		}
	}
	return false, false
}

// endAt ends the value at its closer, or at the marker that follows a lost one.
func (m *mender) endAt(s *search, t *Tag) (end int, ok bool) {
	before, after := reader.Padding(m.parameter().Close)
	text := m.c.Text[s.start:t.Start]
	if m.c.At = t.Start; t.Role == spec.ValueClose {
		m.take(t)
	} else if text, ok = m.withoutDamagedCloser(bytes.TrimSuffix(text, []byte(after)), s.key); !ok {
		return 0, false
	}
	return s.start + len(bytes.TrimSuffix(text, []byte(before))), true
}

// standIns are the words with which models close a value, whatever their format.
var standIns = []string{"", "value", "param", "parameter", "arg_key", "arg_value"}

// withoutDamagedCloser looks at the end of a value that had no exact closer. It fails if that end is in doubt.
func (m *mender) withoutDamagedCloser(value []byte, key string) ([]byte, bool) {
	closer, text := strings.TrimSpace(m.parameter().Close), bytes.TrimRight(value, " \t\r\n")
	last := bytes.LastIndexByte(text, '<')
	c := (&scan.Output{Text: text, Done: true}).From(max(0, last))
	t := m.Tag(&c, nil)
	word, isLast := string(c.Bytes(t.word)), t.isThere() && t.End == len(text)
	hasPartner := word != "" && bytes.Contains(text[:c.At], []byte("<"+word))
	switch {
	case isLast && t.closer && hasPartner && !t.Certain && !t.unclosed, isLast && !t.closer && t.Marker == nil && !t.Certain && !t.unclosed:
		// <line>ls</line> and List<int> are the value's own.
	case isLast && t.closer && (t.Certain || t.Role == spec.ValueClose || t.Role == spec.KeyClose || !t.unclosed && (word == key || slices.Contains(standIns, word))),
		isLast && string(c.Bytes(t.Span)) == strings.Replace(closer, "/", "", 1):
		m.Repairs.Note(MisspelledMarker, true) // </parameter1>, </｜DSML｜>, </line>, <parameter>
		return text[:last], true
	case last >= 0 && len(text)-last <= len(closer)+2 && (text[len(text)-1] == '>' || strings.HasPrefix(closer, string(text[last:]))),
		bytes.HasSuffix(text, []byte(closer[min(len(closer), len("</")):])), isLast && t.closer, m.Sigil != "" && bytes.Contains(text, []byte(m.Sigil)):
		return nil, false
	}
	m.Repairs.Note(MissingCloser, true)
	return value, true
}
