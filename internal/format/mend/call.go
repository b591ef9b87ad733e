package mend

import (
	"bytes"
	"slices"
	"strings"

	"gasket/internal/format/reader"
	"gasket/internal/format/scan"
	"gasket/internal/format/spec"
)

// Place is where a call may begin.
type Place struct {
	At int
	// Tentative is set where nothing shows yet that this is markup, and Alone if no prose has come before it.
	Tentative, Alone bool
	// InWrapper is set after another call in the same wrapper, and Opened where the prompt has begun the header.
	InWrapper, Opened bool
}

// Verdict is what the held bytes are.
type Verdict uint8

// The verdicts.
const (
	More Verdict = iota
	Text
	Whole
	Cut
	Unreadable
)

// Ending is what comes at the end of a whole call.
type Ending uint8

// The endings.
const (
	WrapperClosed Ending = iota
	WrapperLeftOpen
	CallFollows
)

// Result is a verdict, with as much of the call as could be read.
type Result struct {
	reader.Call
	Verdict Verdict
	Fault   Fault
	Repairs Repairs
	Ending  Ending
	// Body is where its last opener or its header leaves off. End is where a whole call ends, and Scanned how far it took to be sure.
	Body, End, Scanned int
}

// mender is one attempt at a call.
type mender struct {
	*Lexicon
	Result
	c     *scan.Cursor
	tools *reader.Tools
	place Place
	// marked is set if an exact opener was read, and sure once the call is certainly markup.
	marked, sure bool
	lacksSigil   bool
	// complete is set if the arguments had an end of their own, and closed if a marker has closed the call.
	complete, closed bool
	// suspect is set if a value may have swallowed an argument. guesses counts values whose end was found by going back.
	suspect bool
	guesses int
	// lost counts the pieces of a frame that were not there, and nearOpener is set if an opener was misspelled.
	lost       int
	nearOpener bool
	// nameAt is where a name that stands in no marker begins.
	nameAt int
}

// ReadCall reads the call that begins at a place.
func (l *Lexicon) ReadCall(output *scan.Output, tools *reader.Tools, place Place) Result {
	if l.Framed {
		return l.readFramed(output, tools, place)
	}
	m := mender{Lexicon: l, c: new(output.From(place.At)), tools: tools, place: place, sure: !place.Tentative}
	if m.Fault = m.readHead(); m.Fault == "" {
		m.Fault = m.readArguments()
	}
	if m.Fault == "" {
		m.Fault = m.checkExtent()
	}
	if m.Fault == BadArguments && m.c.At == len(output.Text) && m.c.RanOut && !m.closed {
		m.Fault = UnclosedCall
	}
	m.End, m.Scanned = m.c.At, max(m.Scanned, m.c.At)
	isWhole := m.Fault == "" && (m.sure || m.Tool != nil && m.showsItself())
	switch {
	case m.c.Waits():
		m.Verdict = More
	case isWhole:
		m.Verdict = Whole
	case m.c.Cut && m.c.RanOut && (m.sure || m.marked):
		m.Verdict = Cut
	case m.sure:
		m.Verdict = Unreadable
	default:
		m.Verdict = Text
	}
	return m.Result
}

// showsItself reports whether a tentative call is more than words that name a tool: ls, or Set to=functions.ls<|return|>
func (m *mender) showsItself() bool {
	switch {
	case m.closed && m.Messages != nil:
		endsAnswer := m.next(nil).Role == spec.TurnEnd || m.c.AtEnd() && m.c.Stop != "" && m.c.Stop != m.Messages.CallStop
		return m.Object != nil && (m.beginsLine() || !endsAnswer)
	case m.closed: // two near misses around a name are not a call that lacks all its arguments
		return m.marked || m.Object != nil || len(m.Arguments) > 0 || !m.LacksRequired()
	case !m.place.Alone || m.Object == nil && len(m.Arguments) == 0 && !m.marked:
		return false
	}
	m.c.TakeSpace()
	return m.c.AtEnd() && !m.c.Cut
}

func (m *mender) beginsLine() bool {
	before := m.c.Text[max(0, m.place.At-scan.MaxPadding):m.place.At]
	return m.place.Alone || bytes.HasSuffix(bytes.TrimRight(before, " \t"), []byte("\n"))
}

// Tag takes tags without their sigil for markers in a call that opened with one: <invoke name="tide_table">
func (m *mender) Tag(c *scan.Cursor, declared []string) Tag {
	t := m.Lexicon.Tag(c, declared)
	if m.lacksSigil && !t.Exact && t.Marker != nil && !t.unclosed && strings.Contains(t.Marker.Text, string(c.Bytes(t.word))) {
		t.Exact, t.plainText = true, true
	}
	return t
}

// next returns the tag after any white space.
func (m *mender) next(declared []string) Tag {
	m.c.TakeSpace()
	return m.Tag(m.c, declared)
}

// take steps over a tag that counts as a marker.
func (m *mender) take(t *Tag) {
	m.Repairs.Note(MisspelledMarker, !t.isRegular()) // <｜DSML｜toolcalls>
	m.c.At, m.sure = t.End, m.sure || t.Certain && m.Tool != nil
}

func (m *mender) drop(t *Tag) {
	m.Repairs.Note(StrayMarker, true) // </function></function>
	m.c.At = t.End
}

// readHead reads the openers and the name. An envelope holds its own name, and is left for readArguments.
func (m *mender) readHead() Fault {
	c := m.c
	if m.Messages != nil {
		return m.readHeader()
	}
	wrapped, opened := m.place.InWrapper, false
	for range maxWord {
		m.Body = c.At
		t := m.next(m.tools.Names())
		m.marked = m.marked || t.isRegular() || t.Role == spec.NamedCallOpen && strings.HasPrefix(string(c.Bytes(t.Span)), t.Marker.Text)
		isRepeated := t.Role == spec.WrapOpen && wrapped || t.Role == spec.CallOpen && opened
		switch {
		case !m.sure && t.Certain && c.At > m.place.At && (isRepeated || t.Role == spec.WrapOpen):
			return NoCall // the call begins there, and what came before was text
		case isRepeated || t.Role == spec.Noise && t.Certain:
			m.drop(&t)
		case t.Role == spec.WrapOpen:
			m.take(&t)
			wrapped = true
		case t.Role.OpensCall():
			m.Repairs.Note(MissingOpener, !wrapped && m.HasRole(spec.WrapOpen)) // <function=…> with no <tool_call>
			if m.take(&t); t.Role == spec.NamedCallOpen {
				m.lacksSigil = m.Sigil != "" && !t.Certain
				m.complete, m.closed = t.selfClosed, t.selfClosed // <invoke name="list_printers"/>
				return m.setName(string(c.Bytes(t.name)), t.Exact)
			}
			opened = true
		case t.Role.OpensArgument() || t.Role == spec.ArgumentsOpen:
			return BadName
		case wrapped && m.takeListOrFence():
			m.Repairs.Note(StrayMarker, true)
			return ""
		case c.Sees("{"):
			m.Repairs.Note(MissingOpener, !wrapped && !opened) // an answer that is only {"name": …}
			return ""
		default:
			m.Repairs.Note(MissingOpener, !opened) // <tool_call>run_shell<parameter=line>
			return m.readBareName(opened)
		}
	}
	return NoCall
}

// takeListOrFence steps over what some models put before a call's JSON: <tool_call>```json
func (m *mender) takeListOrFence() bool {
	c, start := m.c, m.c.At
	if c.Take("```json") || c.Take("```") || m.Calls.Enveloped && c.Take("[") {
		if c.TakeSpace(); c.Sees("{") {
			return true
		}
	}
	c.At = start
	return false
}

// readArguments reads the arguments, and the closers after them.
func (m *mender) readArguments() Fault {
	c := m.c
	for end := c.At; ; end = c.At {
		t := m.next(m.Tool.Keys())
		var fault Fault
		switch isEmpty := len(m.Arguments) == 0 && m.Object == nil; {
		case c.Cut && t.unclosed && t.End == len(c.Text): // </parameter></func
			m.closed = m.closed || t.Role.ClosesCall() || t.closer && t.Marker == nil && !isEmpty
			return m.endWithoutCloser(&t, end)
		case m.Messages != nil && (t.Role.EndsMessage() || t.Role.OpensHeader()):
			m.closed, m.complete = true, m.complete || isEmpty && m.Tool != nil && len(m.Tool.Keys()) == 0
			if t.Role.EndsMessage() && !t.Certain {
				m.take(&t)
			}
			return ""
		case m.opensArgument(&t):
			if o, _ := m.opener(&t); m.Object != nil || m.closed && (!isEmpty || !m.Awaits(o.key)) || m.Name == "" {
				return BadArguments // which call does it belong to?
			}
			m.Repairs.Note(StrayMarker, m.closed) // <function=run_shell></function><parameter=line>
			m.closed, fault = false, m.readTagged(&t)
		case isEmpty && !m.closed && (t.Role.OpensBody() && m.Messages != nil || t.Role == spec.NamedCallOpen && string(c.Bytes(t.name)) == m.Name):
			m.drop(&t)
		case isEmpty && !m.closed && t.Role.OpensBody():
			m.take(&t)
		case t.Role == spec.ValueClose && m.Object != nil:
			return BadArguments // the object was a value
		case isEmpty && !m.closed && (c.Sees("{") || c.Sees("(") && c.Text[c.At-1] != ' ' || c.Sees(`"`) || c.Sees("null")):
			fault = m.readObject()
		case t.Role == spec.WrapClose || t.Role == spec.CallClose && !m.HasRole(spec.WrapOpen):
			m.Repairs.Note(MissingCloser, !m.closed && m.lacksOwnCloser(&t)) // </parameter></tool_call>
			m.take(&t)
			if m.closed = true; !isEmpty || !m.LacksRequired() || !m.argumentFollows() {
				return ""
			}
		case t.Role == spec.CallClose && !m.closed:
			m.take(&t)
			m.closed = true
		case t.closer && t.Marker == nil && !m.closed && len(m.Arguments) > 0: // </run_shell>
			m.take(&t)
			m.closed = true
		case t.closer && t.Role != spec.ThinkClose || t.Certain && t.Role == spec.Noise:
			m.drop(&t)
		case m.Object != nil && (c.Take("}") || c.Take("]") || c.Take(")") || m.sure && c.Take("```")): // {"days": 5}}}
			m.Repairs.Note(MendedArguments, true)
		default:
			return m.endWithoutCloser(&t, end)
		}
		if fault != "" {
			return fault
		}
	}
}

// lacksOwnCloser reports whether a call has an inner closer that should have come before t.
func (m *mender) lacksOwnCloser(t *Tag) bool {
	return t.Role == spec.WrapClose && !m.Calls.Enveloped
}

func (m *mender) argumentFollows() bool {
	end := m.c.At
	t := m.next(m.Tool.Keys())
	follows := m.opensArgument(&t)
	m.c.At = end
	return follows
}

// endWithoutCloser ends the call at end, before t or other text, while its wrapper is still open.
func (m *mender) endWithoutCloser(t *Tag, end int) Fault {
	c := m.c
	hasNext := m.Calls.Enveloped && m.Object != nil && (c.Sees("{") || c.Take(", {") || c.Take(",{") || c.Take(",\n"))
	switch prefix := m.Calls.NamePrefix; {
	case m.Messages != nil: // the engine keeps the stop token
		m.Ending, m.closed = WrapperLeftOpen, m.complete && !c.Cut && c.AtEnd()
	case hasNext: // <tool_call>[{…}, {…}]
		m.Ending, end = CallFollows, c.At-strings.Count(string(c.Text[c.At-1:c.At]), "{")
	case t.Role.OpensCall() && (t.Exact || t.Certain || m.closed) || m.closed && prefix != "" && c.Sees(prefix),
		m.closed && m.Calls.BlockOpen != "" && m.restOfCallFollows():
		m.Ending = CallFollows
	default:
		m.Ending = WrapperLeftOpen
	}
	isCut := c.Cut && c.RanOut
	switch {
	case isCut && (m.closed || m.complete) && m.Ending == WrapperLeftOpen && (t.End == len(c.Text) || len(c.Text)-c.At < 3):
		m.Repairs.Note(CutMarker, c.At < len(c.Text))
		end = len(c.Text)
	case m.Ending == WrapperLeftOpen && !c.AtEnd() && t.Role != spec.ThinkClose && (!m.closed && !m.complete || m.mayGoOn()):
		return BadArguments
	case m.Messages == nil:
		m.Repairs.Note(MissingCloser, m.Ending != CallFollows || !m.closed || m.Calls.BlockOpen == "") // the output stops after {…}
	}
	c.At = end
	return ""
}

// mayGoOn reports whether the text after an object may be more of it: {"a": 1}, "b": 2}
func (m *mender) mayGoOn() bool {
	return m.Object != nil && !m.closed && (m.Messages != nil || m.Calls.Style == spec.TaggedArguments || strings.IndexByte(`,"':`, m.c.Peek()) >= 0 ||
		!scan.IsSpace(m.c.Text[m.c.At-1]) && m.c.Peek() != '<')
}

// checkExtent refuses arguments that may not be all there.
func (m *mender) checkExtent() Fault {
	isCut, keys := m.c.Cut && m.c.RanOut, m.Tool.Keys()
	switch {
	case m.Name == "":
		return NoCall
	case m.suspect && (len(keys) == 0 || slices.ContainsFunc(keys, m.Awaits)):
		return BadArguments
	case m.complete:
		return ""
	case m.Calls.Style != spec.TaggedArguments && len(m.Arguments) == 0 && (m.Tool == nil || m.LacksRequired()):
		return BadArguments
	case isCut && (!m.closed || m.LacksRequired()):
		return UnclosedCall
	case !m.closed && (m.LacksRequired() || len(m.Arguments) == 0 && (m.Tool == nil || len(keys) > 0)):
		return UnclosedCall
	}
	return ""
}
