package mend

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"gasket/internal/format/lenient"
	"gasket/internal/format/reader"
	"gasket/internal/format/scan"
	"gasket/internal/format/spec"
)

// frame is the strings of one form of calls, in pieces. A dialect that is not InTags is mended by it: the pieces must
// come in their order, but any may be lost, and a marker may be doubled or misspelled.
type frame struct {
	// An envelope's own braces and keys are in neither head nor tail.
	blockOpen, head, tail, between, blockClose []piece
	// wholeHead is empty for an envelope.
	wholeHead reader.Pattern
}

// piece is a marker, a placeholder, a word or one other character.
type piece struct {
	text     string
	pattern  reader.Pattern
	isMarker bool
}

var (
	textPiece = regexp.MustCompile(`\{\w+\}|\w+|\S`)
	brace     = regexp.MustCompile(`\{\w+\}|[{}]`)
)

func newFrame(d *spec.Dialect) *frame {
	c := &d.Calls
	f, head, tail := &frame{}, c.Head, c.Tail
	if c.Enveloped {
		braces := func(text string) [][]int {
			return slices.DeleteFunc(brace.FindAllStringIndex(text, -1), func(at []int) bool { return at[1] > at[0]+1 })
		}
		head = head[:braces(head)[0][0]]
		if closers := braces(tail); len(closers) > 0 {
			tail = tail[closers[len(closers)-1][1]:]
		}
	} else {
		f.wholeHead, head = reader.Compile(d, head), strings.Replace(head, c.NamePrefix+"{name}", "{name}", 1)
		if at := strings.Index(c.Head, "{name}"); slices.ContainsFunc(d.Tags(c.Head), func(tag []int) bool { return tag[0] < at && at < tag[1] }) {
			head = c.Head
		}
	}
	f.blockOpen, f.head, f.tail, f.between, f.blockClose = split(d, c.BlockOpen), split(d, head), split(d, tail), split(d, c.Between), split(d, c.BlockClose)
	return f
}

func split(d *spec.Dialect, written string) (pieces []piece) {
	done := 0
	for _, at := range append(d.Tags(written), []int{len(written), len(written)}) {
		for _, text := range textPiece.FindAllString(written[done:at[0]], -1) {
			pieces = append(pieces, piece{text, reader.Compile(d, text), false})
		}
		if done = at[1]; at[0] < at[1] {
			pieces = append(pieces, piece{written[at[0]:at[1]], reader.Compile(d, written[at[0]:at[1]]), true})
		}
	}
	return pieces
}

// readFramed tries each form, and takes the reading that needs least mending.
func (l *Lexicon) readFramed(output *scan.Output, tools *reader.Tools, place Place) Result {
	var best *mender
	for _, form := range l.forms {
		m := &mender{Lexicon: form, c: new(output.From(place.At)), tools: tools, place: place, sure: !place.Tentative}
		// A call that opens in ordinary tokens may be spelt so throughout.
		if t := l.Tag(m.c, tools.Names()); t.plainText {
			spelt := *output
			spelt.IsControl, m.c.Output = nil, &spelt
			m.Repairs.Note(MisspelledMarker, true)
		}
		if m.tryForm(); m.c.Waits() {
			return Result{}
		}
		if best == nil || m.rank() > best.rank() {
			best = m
		}
	}
	return best.Result
}

func (m *mender) rank() int {
	rank := map[Verdict]int{Whole: 3 << 20, Cut: 2 << 20}[m.Verdict] - m.lost - len(m.Repairs)
	if m.Tool != nil {
		rank += 1 << 19
	}
	if m.Verdict != Whole {
		rank += 16 * min(m.Body-m.place.At, 1<<10)
	}
	return rank
}

func (m *mender) tryForm() {
	c := m.c
	m.Form, m.Fault = &m.Calls, m.readForm()
	m.End = c.At
	isWhole := m.Fault == "" && (m.sure || m.Tool != nil && (m.complete || m.closed) && (m.marked || m.nearOpener || m.endsAnswer()))
	if m.Fault == BadArguments && c.At == len(c.Text) && c.RanOut && !m.closed {
		m.Fault = UnclosedCall
	}
	switch m.Scanned = max(m.Scanned, c.At); {
	case isWhole:
		m.Verdict = Whole
	case c.Cut && c.RanOut && (m.sure || m.marked) && m.Fault != NoCall:
		m.Verdict = Cut
	case m.sure:
		m.Verdict = Unreadable
	default:
		m.Verdict = Text
	}
}

// endsAnswer reports whether only calls of declared tools follow a call that has no marker.
func (m *mender) endsAnswer() bool {
	c := m.c
	for ending := m.Ending; ending == CallFollows; {
		next := mender{Lexicon: m.Lexicon, c: c, tools: m.tools, place: Place{At: c.At, Tentative: true, Alone: true, InWrapper: true}}
		if next.readForm() != "" || next.Tool == nil || !next.complete {
			return false
		}
		ending = next.Ending
	}
	for range 3 {
		if t := m.next(nil); t.Exact && (t.Role == spec.AnswerClose || t.Role == spec.TurnEnd) {
			c.At = t.End
		}
	}
	return c.AtEnd() && !c.Cut
}

func (m *mender) readForm() Fault {
	f, c := m.frame, m.c
	m.Body = c.At
	if m.place.InWrapper {
		m.takePieces(f.between, "")
		m.Body = c.At
	}
	if t := m.next(nil); !m.place.InWrapper || t.Role == spec.WrapOpen {
		m.takePieces(f.blockOpen, MissingOpener)
	}
	fault := m.readFramedHead()
	mayBeBare := (m.Calls.Bare || m.Calls.Unmarked) && (m.place.Alone || m.Calls.AfterText && m.lost == 0)
	if fault == "" && !m.sure && !m.marked && !m.nearOpener && !mayBeBare {
		return NoCall
	}
	if fault == "" {
		fault = m.readBody()
	}
	if fault == "" {
		fault = m.readClosers()
	}
	return fault
}

// takePieces steps over those of the pieces that are there, and notes a repair for any that is not.
func (m *mender) takePieces(pieces []piece, missing Repair) (foundMarker, foundLast bool) {
	for i := range pieces {
		if pieces[i].text == "{name}" && m.Name == "" {
			if m.takeName(); m.Name == "" {
				return foundMarker, false
			}
			continue
		}
		// An id is any word, so it is looked for only where its place is certain.
		foundLast = (pieces[i].text != "{id}" || foundLast) && m.takePiece(&pieces[i])
		if foundMarker = foundMarker || foundLast && pieces[i].isMarker; !foundLast && missing != "" {
			m.Repairs.Note(missing, true)
			m.lost++
		}
	}
	return foundMarker, foundLast
}

func (m *mender) takePiece(p *piece) bool {
	c, start := m.c, m.c.At
	c.TakeSpace()
	at := c.At
	match, ok := p.pattern.Take(c, m.tools.Names())
	word := string(c.Bytes(match.Word))
	switch t := (Tag{}); {
	case !p.isMarker:
		// "function" does not begin function_table, nor "[" a marker.
		isWord := scan.IsLetter(p.text[0])
		ok = ok && (!isWord || !scan.IsLetter(c.Peek()) && c.Peek() != '_') && (isWord || !m.seesMarker(at))
	case ok:
		m.marked = true
		m.Repairs.Note(MisspelledMarker, match.PlainText)
		for end := c.At; ; end = c.At { // [TOOL_CALLS][TOOL_CALLS]
			again, isDoubled := p.pattern.Take(c, m.tools.Names())
			if !isDoubled || string(c.Bytes(again.Word)) != word {
				c.At = end
				break
			}
			m.Repairs.Note(StrayMarker, true)
		}
	default:
		// Where keys name the tags, a misspelled opener looks like an argument's.
		if t = m.Lexicon.Tag(c, m.tools.Names()); m.Name == "" && t.Role == spec.ParameterOpen && isNear(c.Bytes(t.Span), p.text) {
			t.Marker, t.Role, t.Exact = &spec.Marker{Pattern: p.text}, spec.WrapOpen, false
		}
		if t.Exact && !t.respelled || t.Marker == nil || t.Marker.Pattern != p.text || c.Cut && t.End == len(c.Text) {
			break
		}
		m.Repairs.Note(MisspelledMarker, true) // <｜tool_calls_begin｜>
		c.At, ok, word, m.nearOpener, m.lost = t.End, true, string(c.Bytes(t.name)), m.nearOpener || t.Role.OpensCall(), m.lost+1
	}
	if ok && strings.Contains(p.text, "{name}") && word != m.Name {
		ok = m.Name == "" && m.name(word, false) == ""
	}
	if !ok {
		c.At = start
	} else if p.isMarker && m.Name == "" && m.Arguments == nil {
		m.Body = c.At
	}
	return ok
}

func (m *mender) seesMarker(at int) bool {
	c := m.c.From(at)
	found := m.Marker(&c) != nil
	m.c.RanOut = m.c.RanOut || c.RanOut
	return found
}

// takeName reads a name that stands in no marker.
func (m *mender) takeName() {
	c := m.c
	c.TakeSpace()
	start := c.At
	m.nameAt = start
	c.Take(m.Calls.NamePrefix)
	if name, ok := c.TakeLongest(m.tools.Names(), func() bool { return !scan.IsNameByte(c.Peek()) }); ok {
		m.name(name, false)
		return
	}
	if m.sure || m.marked {
		c.TakeWhile(scan.MaxName, func(b byte) bool { return scan.IsNameByte(b) || b == '"' || b == '\'' })
		m.name(string(c.Text[start:c.At]), false)
	}
}

func (m *mender) name(written string, delimited bool) Fault {
	if m.Tool = m.tools.Find(written); m.Tool != nil {
		m.Name = written
		return ""
	}
	return m.setName(written, delimited)
}

// readFramedHead reads up to the arguments, or up to their envelope.
func (m *mender) readFramedHead() Fault {
	c, start := m.c, m.c.At
	// A head that is all there may name a tool that is not declared.
	if m.sure {
		if match, ok := m.frame.wholeHead.Follows(c, m.tools.Names()); ok && m.seesBody() && !m.seesHead() && m.name(string(c.Bytes(match.Word)), true) == "" {
			return ""
		}
		c.At = start
	}
	m.nameAt = len(c.Text)
	m.takePieces(m.frame.head, MissingOpener)
	if c.TakeSpace(); m.Name != "" || m.Calls.Enveloped && c.Sees("{") {
		return ""
	}
	// The token limit may cut a name, but words that it cuts are still words.
	isCutName := c.Cut && (m.seesMarker(c.At) || !bytes.ContainsAny(c.Text[min(c.At, m.nameAt):], " \n")) && c.RanOut
	if c.At = m.Body; m.sure && m.Tool == nil { // A name that runs away still says which tool to write again.
		m.setName(string(bytes.TrimSpace(c.TakeUntil("\n"))), false)
		m.Name, c.At = "", m.Body
	}
	if t := m.next(nil); isCutName || m.sure && (t.Certain || m.Tool != nil || m.restOfCallFollows()) {
		return BadName
	}
	return NoCall
}

// seesHead reports whether a head has been doubled.
func (m *mender) seesHead() bool {
	start := m.c.At
	_, ok := m.frame.wholeHead.Follows(m.c, m.tools.Names())
	m.c.At = start
	return ok
}

func (m *mender) seesBody() bool {
	c, start := m.c, m.c.At
	defer func() { c.At = start }()
	c.TakeSpace()
	switch m.Calls.Style {
	case spec.PythonArguments:
		return c.Sees("(")
	case spec.TaggedArguments:
		return true
	}
	return c.Sees("{")
}

func (m *mender) readBody() (fault Fault) {
	c, start := m.c, m.c.At
	r := lenient.Reader{Cursor: c, Quote: m.Calls.Quote, QuoteClose: m.Calls.QuoteClose, DoubledBraces: true}
	switch c.TakeSpace(); {
	case m.Calls.Style == spec.TaggedArguments:
		return m.readParameters()
	case m.Calls.Enveloped:
		fault = m.readEnvelope(&r)
	case m.Calls.Style == spec.PythonArguments:
		fault = m.readKeywords()
	case c.Sees("{") || m.sure && (c.Sees(`"`) || c.Sees("null")):
		fault = m.readMembers(&r)
	case m.Tool != nil && len(m.Tool.Keys()) == 0 && (m.sure || m.marked) && (c.AtEnd() && !c.Cut || m.Lexicon.Tag(c, nil).Role.ClosesCall()):
		c.At, m.Object, r.Mended = start, []byte("{}"), true // [TOOL_CALLS]list_printers
	default:
		fault = BadArguments
	}
	m.Repairs.Note(MendedArguments, r.Mended)
	m.complete = fault == ""
	return fault
}

// readKeywords reads the parentheses of a Python call.
func (m *mender) readKeywords() Fault {
	c := m.c
	if !c.Take("(") {
		return BadArguments
	}
	for c.TakeSpace(); !c.Take(")"); c.TakeSpace() {
		key, ok := lenient.Keyword(c, m.Tool.Keys())
		r := lenient.Reader{Cursor: c, Python: true}
		if !ok || !r.Value() || !isJSON(r.Out) || m.add(reader.Argument{Key: key, Value: r.Out, Form: reader.JSON}) != "" {
			return BadArguments
		}
		if c.TakeSpace(); !c.Take(",") && !c.Sees(")") {
			return BadArguments
		}
	}
	return ""
}

// readClosers reads the tail, and finds out what comes after the call.
func (m *mender) readClosers() Fault {
	f, c := m.frame, m.c
	for m.Object != nil && (m.sure || m.marked) && c.Take("}") { // {"days": 5}}
		m.Repairs.Note(MendedArguments, true)
	}
	m.closed, _ = m.takePieces(f.tail, MissingCloser)
	end := c.At
	if m.Name == "" {
		return BadName
	}
	if !m.complete && m.keyAt(end) != "" {
		return BadArguments // which call does it belong to?
	}
	isListed := m.Calls.Listed
	if isListed && m.callFollows() {
		m.Ending, c.At = CallFollows, end
		return m.checkParameters(true)
	}
	c.At = end
	isClosed := m.Calls.BlockClose == ""
	if !isClosed {
		m.takePieces(f.between, "") // [f(),]
		hasMarker, hasLast := m.takePieces(f.blockClose, MissingCloser)
		if isClosed = hasMarker || hasLast; isClosed || c.At > end && !reader.SeesCode(c) {
			end, m.closed = c.At, m.closed || hasMarker
		}
	}
	if c.At = end; !isClosed {
		m.Ending = WrapperLeftOpen
	}
	t := m.next(nil)
	rest := c.From(c.At)
	switch isOver := c.AtEnd(); {
	case c.Cut && m.lost > 0 && !isOver && (m.Marker(&rest) == nil || t.End == len(c.Text) && !t.Exact || t.Marker != nil && t.Marker.Part) && (rest.RanOut || t.End == len(c.Text)):
		m.Repairs.Note(CutMarker, true) // {"port": "Oban"}<｜tool▁ca
		opener := strings.TrimSpace(m.Calls.Parameter.Between + m.Calls.Parameter.Open)
		m.closed = m.closed || strings.HasPrefix(strings.TrimSpace(m.Calls.Tail), string(c.Text[c.At:])) && !strings.HasPrefix(opener, string(c.Text[c.At:]))
		c.At = len(c.Text)
		return m.checkParameters(false)
	case !m.closed && !isOver && !t.Certain && (reader.SeesCode(c) || c.Sees(":") || !m.complete):
		return BadArguments // {"a": 1}, "b": 2}
	case m.closed && !m.complete && !isOver && !t.Certain && (reader.SeesCode(c) || !m.HasCloser()):
		return BadArguments // the tail may be part of a value
	case isListed && !isClosed && m.closed && !isOver && m.restOfCallFollows():
		m.Ending = CallFollows
	}
	isOver := c.AtEnd() && !c.Cut || t.Role.OpensCall() || t.Role == spec.ThinkClose || t.Role == spec.TurnEnd
	c.At = end
	return m.checkParameters(isOver)
}

func (m *mender) callFollows() bool {
	if m.SeesCall(m.c, m.tools) {
		return true
	}
	m.takePieces(m.frame.between, "")
	t := m.next(m.tools.Names())
	return t.Role.OpensCall() && (t.Exact || t.Certain || m.closed)
}
