package parse

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"gasket/chat"
	"gasket/internal/format/mend"
	"gasket/internal/format/scan"
	"gasket/internal/format/spec"
)

// stop says what may begin with a byte.
type stop uint8

const (
	markerStart stop = 1 << iota
	bareStart
)

func (p *Parser) findStops() {
	switch d := p.options.Dialect; {
	case len(p.options.Tools) == 0:
	case d.Messages != nil && d.Messages.Recipient != "":
		p.bare = []string{d.Messages.Recipient + d.Calls.NamePrefix}
	case p.lexicon.Framed:
		for _, form := range p.lexicon.Forms {
			p.bare = append(p.bare, p.bareStarts(&form.Calls)...)
		}
	case !d.Calls.Unmarked:
	case d.Calls.Enveloped:
		p.bare = []string{"{"}
	case d.Calls.NamePrefix != "":
		p.bare = []string{d.Calls.NamePrefix}
	default:
		p.bare = slices.DeleteFunc(slices.Clone(p.tools.Names()), func(name string) bool { return name == "" })
	}
	for _, start := range p.bare {
		p.stops[start[0]] |= bareStart
	}
	for b, starts := range p.lexicon.Starts {
		if starts {
			p.stops[b] |= markerStart
		}
	}
}

// bareStarts returns the ways in which a form's calls can begin if they have no marker.
func (p *Parser) bareStarts(calls *spec.Calls) (starts []string) {
	if !calls.Bare && !calls.Unmarked {
		return nil
	}
	for _, written := range []string{calls.BlockOpen + calls.Head, calls.Head} {
		written = strings.TrimSpace(written)
		if tags := p.options.Dialect.Tags(written); len(tags) > 0 && tags[0][0] == 0 {
			written = strings.TrimSpace(written[tags[0][1]:])
		}
		if strings.HasPrefix(written, "{name}") {
			starts = append(starts, p.tools.Names()...)
		} else {
			starts = append(starts, written[:min(1, len(written))])
		}
	}
	return slices.DeleteFunc(starts, func(start string) bool { return start == "" })
}

// passWords is the short way for most tokens: ASCII in the middle of prose, in which no markup can begin.
func (p *Parser) passWords(from int) bool {
	if p.mode != inProse || p.pos != from || from == 0 || from == p.rewound || p.text.framed || p.text.newlines > 0 || p.pause != nil || p.options.PauseAtAnswer {
		return false
	}
	text := p.output.Text
	for i := from; i < len(text); i++ {
		if b := text[i]; b >= utf8.RuneSelf || p.stops[b] != 0 && (p.stops[b] != bareStart || !scan.IsLetter(text[i-1]) && (p.seesBareCall(p.at(i)) || p.cursor.RanOut)) {
			return false
		}
	}
	if from == len(text) || text[len(text)-1] == '\n' && p.text.mostNewlines > 0 {
		return false
	}
	start := len(p.queue.text)
	p.queue.text = append(p.queue.text, text[from:]...)
	p.queue.cover(p.text.section, start)
	p.pos, p.text.started[p.text.section] = len(text), true
	return true
}

// readProse passes text on, up to the next place where markup may begin.
func (p *Parser) readProse() bool {
	if p.options.PauseAtAnswer && p.text.section == Content {
		return p.awaitAnswer()
	}
	if p.pos == 0 && p.textUntil == 0 && p.readLoneLabel() {
		return p.pos > 0
	}
	text := p.output.Text
	end := p.plainEnd()
	if end == len(text) {
		if !p.output.Done || p.output.Cut {
			end = p.pos + scan.WholeCharacters(text[p.pos:])
		}
		if p.say(end); p.output.Done {
			p.endOutput()
		}
		return false
	}
	p.say(end)
	c := p.at(end)
	if !p.takeMarkup(c) && !c.Waits() && !p.quotes.waiting {
		p.textUntil = max(p.textUntil, end+1)
	}
	return !c.Waits() && !p.quotes.waiting
}

// plainEnd returns the end of the text that cannot begin markup.
func (p *Parser) plainEnd() int {
	text, end := p.output.Text, max(p.pos, p.textUntil)
	if n := len(p.output.Controls); n > 0 && p.output.Controls[n-1].Start >= end {
		token, _ := p.output.ControlIn(scan.Span{Start: end, End: len(text)})
		text = text[:token.Start]
	}
	for ; end < len(text); end++ {
		if stop := p.stops[text[end]]; stop != 0 && (stop&markerStart != 0 || p.seesBareCall(p.at(end)) || p.cursor.Waits()) {
			break
		}
	}
	return end
}

// seesBareCall reports whether a call with no opener may begin at the cursor: a recipient anywhere, and all else on a new line.
func (p *Parser) seesBareCall(c *scan.Cursor) bool {
	if p.followsRewind(c.At) {
		return slices.ContainsFunc(p.bare, c.Sees)
	}
	if c.At > 0 && scan.IsLetter(c.Text[c.At-1]) {
		return false
	}
	start := c.At
	for start > 0 && c.At-start < scan.MaxPadding && scan.IsBlank(c.Text[start-1]) {
		start--
	}
	d := p.options.Dialect
	inPlace := start == 0 || p.text.framed && start <= p.pos || d.Messages != nil
	if d.Calls.AfterText && !inPlace {
		// Only the dialect's own spacing tells a call from the last words of a sentence, or from indented code.
		lead := d.Calls.Lead
		inPlace = c.Text[c.At-1] == '\n' || bytes.HasSuffix(c.Text[:c.At], []byte(lead)) && (lead != "" || start == c.At)
	} else if !inPlace {
		inPlace = c.Text[start-1] == '\n'
	}
	return inPlace && slices.ContainsFunc(p.bare, c.Sees)
}

func (p *Parser) followsRewind(at int) bool {
	return 0 <= p.rewound && p.rewound <= at && at-p.rewound < scan.MaxPadding && len(bytes.TrimSpace(p.output.Text[p.rewound:at])) == 0
}

func (p *Parser) say(end int) {
	start := p.pos
	if p.pos = end; p.text.framed {
		start = p.text.hold(&p.output, scan.Span{Start: start, End: end})
	}
	if start < end {
		p.sayWords(p.output.Text[start:end])
	}
}

func (p *Parser) sayWords(words []byte) {
	if p.onlyCalls {
		p.overrun()
		return
	}
	p.dropDrafts()
	p.text.write(&p.queue, &p.output, words)
}

// takeMarkup acts on what stands at the cursor. It returns false if that is text, or cannot be told yet.
func (p *Parser) takeMarkup(c *scan.Cursor) bool {
	isVerbatim := p.options.Verbatim && p.text.section == Content && p.text.started[Content]
	t, isCut := p.tagAt(c)
	t.Certain = t.Certain && !p.isOnlyWords(c, &t)
	mayOpenCall := len(p.options.Tools) > 0 && p.longScans < maxLongScans &&
		(t.Role.OpensCall() || t.Role.OpensHeader() && t.Exact || p.seesBareCall(c))
	switch {
	case c.Waits() || isVerbatim && (!t.Certain || !t.Role.EndsMessage() && t.Role != spec.AnswerClose):
		return false
	case p.stripped && !t.Certain && !mayOpenCall && !isCut:
		return p.takeStrippedHeader(c)
	case !t.Certain && !mayOpenCall && !isCut:
		return false
	}
	if t.Certain && p.isCommonTag(c, &t) || c.Waits() {
		return false
	}
	code := p.quotes.around(&p.output, c.At)
	endsSection := t.Certain && (t.Role.EndsMessage() || t.Role == spec.ThinkClose && p.text.section == Reasoning || t.Role == spec.AnswerClose || t.Role == spec.Joint)
	if code.InFence() && !endsSection {
		if mayOpenCall {
			p.tryCall(true)
		}
		return mayOpenCall
	}
	if code.InCode() {
		if endsSection && p.text.section == Reasoning {
			p.textUntil = p.quotes.reasoningCloser(&p.output, c.At+1, t.Marker.Text)
		} else {
			p.textUntil = p.quotes.closer(&p.output, c.At+1, false)
		}
		if p.textUntil > 0 || p.quotes.waiting {
			return false
		}
	}
	switch {
	case isCut:
		p.queue.repair(mend.CutMarker)
		p.dropUpTo(len(c.Text))
	case !t.Certain:
		p.tryCall(false)
	case p.options.Dialect.Messages != nil:
		p.takeMessageMarker(&t)
	default:
		p.takeMarker(c, &t)
	}
	return true
}

// isOnlyWords reports whether a marker that is a phrase, such as "Action:", stands where it may be part of a sentence.
func (p *Parser) isOnlyWords(c *scan.Cursor, t *mend.Tag) bool {
	if t.Marker == nil || !t.Marker.IsPhrase() {
		return false
	}
	if _, isControl := c.ControlIn(t.Span); isControl {
		return false
	}
	if !t.Role.OpensCall() {
		return p.text.section == Content && p.text.started[Content] && (t.Role == spec.ThinkOpen || t.Role == spec.ThinkClose || t.Role == spec.AnswerOpen)
	}
	rest := c.From(t.End)
	rest.TakeSpace()
	rest.Take(p.options.Dialect.Calls.NamePrefix)
	callFollows := slices.ContainsFunc([]string{"{", "[", "<", `"`}, rest.Sees) || slices.ContainsFunc(p.tools.Names(), rest.Sees) || c.Cut && rest.RanOut
	c.RanOut = c.RanOut || rest.RanOut
	return !callFollows
}

// isCommonTag reports whether a wrapper such as <answer> stands where it is only text: in the middle of the answer.
func (p *Parser) isCommonTag(c *scan.Cursor, t *mend.Tag) bool {
	isWrapper := t.Role == spec.AnswerOpen || t.Role == spec.AnswerClose || t.Role == spec.TurnEnd && p.options.Dialect.Messages == nil
	if !isWrapper || !spec.IsCommonTag(t.Marker.Text) {
		return false
	}
	if _, isControl := c.ControlIn(t.Span); isControl {
		return false
	}
	if t.Role == spec.AnswerOpen {
		return p.text.started[p.text.section]
	}
	rest := c.From(t.End)
	rest.TakeSpace()
	next := p.lexicon.Marker(&rest)
	isLast := rest.AtEnd() || next != nil && next != t.Marker || next == nil && c.Cut && rest.RanOut || p.options.Dialect.Calls.Bare && slices.ContainsFunc(p.bare, rest.Sees)
	c.RanOut = c.RanOut || rest.RanOut
	return !isLast || p.text.section == Reasoning
}

// tagAt returns the exact marker at the cursor. It asks the mender only where that may find evidence of another.
// isCut is set if the token limit fell inside a marker.
func (p *Parser) tagAt(c *scan.Cursor) (t mend.Tag, isCut bool) {
	marker, d := p.lexicon.Marker(c), p.options.Dialect
	// Where ids are known, a marker is mostly one token, and a last < is more likely text.
	isCut = (marker == nil || marker.Part) && c.Cut && c.RanOut && (marker != nil || c.IsControl == nil && !scan.IsLetter(c.Peek()) || len(c.Text)-c.At > len("</t"))
	_, isControl := c.ControlIn(scan.Span{Start: c.At, End: c.At + 1})
	switch {
	case marker != nil && !marker.Inner && !marker.Part && marker.Text == marker.Pattern:
		t = mend.Tag{Span: scan.Span{Start: c.At, End: c.At + len(marker.Text)}, Marker: marker, Role: marker.Role, Exact: true, Certain: true}
	case isControl || d.Sigil != "" || len(p.options.Tools) > 0 || marker != nil && !marker.Inner:
		t = p.lexicon.Tag(c, p.tools.Names())
	}
	isCut = isCut || p.lexicon.Framed && marker != nil && !marker.Inner && !t.Exact && c.Cut && c.RanOut
	isBorrowed := t.Marker != nil && t.Marker.Borrowed && p.text.section == Content
	if t.Marker != nil && t.Marker.Borrowed && t.Role == spec.ThinkOpen {
		isBorrowed = p.Answered() || p.Reasoned()
	}
	if isBorrowed && !isControl || t.Role.InCall() && p.options.callsAreText() {
		return mend.Tag{}, false
	}
	return t, isCut
}

// takeMarker acts on a marker in a dialect that has no message headers.
func (p *Parser) takeMarker(c *scan.Cursor, t *mend.Tag) {
	reasoning := &p.options.Dialect.Reasoning
	switch {
	case t.Role == spec.ThinkOpen:
		if c.At = t.End; !c.Take(p.label()) && c.Cut && c.RanOut {
			c.At = len(c.Text)
		}
		if c.Waits() {
			return
		}
		if p.text.section == Content && !p.Answered() {
			p.enter(Reasoning, scan.Span{Start: t.Start, End: c.At}, reasoning.Enter)
			return
		}
		p.queue.repair(mend.StrayMarker)
		p.dropUpTo(c.At)
	case t.Role == spec.ThinkClose && p.text.section == Reasoning:
		if !t.Exact {
			p.queue.repair(mend.MisspelledMarker)
		}
		p.enter(Content, t.Span, reasoning.Leave)
	case t.Role == spec.ThinkClose && (reasoning.LoneCloser || reasoning.Open == "") && !p.Answered() && len(p.thoughts) == 0:
		p.enter(Content, t.Span, reasoning.Leave)
	case t.Role == spec.AnswerOpen || t.Role == spec.AnswerClose:
		p.takeWrapper(t)
	case t.Role == spec.TurnEnd:
		p.enter(Content, t.Span, p.options.Dialect.End)
		if !p.options.Endless {
			p.endTurn()
		}
	case t.Role == spec.Joint || t.Exact && strings.Contains(p.options.Dialect.Calls.Lead, t.Marker.Text):
		p.dropUpTo(t.End)
	case t.Role == spec.WrapClose && p.inBlock:
		p.closeWrapper(t.End)
	case t.Role.OpensCall() || t.Role.OpensArgument() || t.Role == spec.ArgumentsOpen:
		p.openCall(mend.Place{At: t.Start, InWrapper: p.inBlock && t.Role != spec.WrapOpen}, false)
	default:
		p.queue.repair(mend.StrayMarker)
		p.dropUpTo(t.End)
	}
}

// takeWrapper acts on a marker of the answer's wrapper, which also ends any reasoning that is still open.
func (p *Parser) takeWrapper(t *mend.Tag) {
	written := p.options.Dialect.Answer.Close
	if t.Role == spec.AnswerOpen {
		written = p.options.Dialect.Answer.Open
	}
	switch {
	case p.text.section == Reasoning && t.Role == spec.AnswerOpen:
		p.queue.repair(mend.MissingCloser)
	case p.text.section == Reasoning || t.Role == spec.AnswerOpen && p.text.started[Content] && p.delivered == 0:
		p.queue.repair(mend.StrayMarker)
		p.dropUpTo(t.End)
		return
	}
	p.enter(Content, t.Span, written)
}

func (p *Parser) dropUpTo(end int) {
	p.pos = end
	p.text.mark()
}

// label returns the word that follows the reasoning's marker in some dialects.
func (p *Parser) label() string {
	return p.options.Dialect.Reasoning.Label
}

// readLoneLabel reads an output that begins with that word, if the reasoning's closer or a call shows that the marker
// was lost: thought\nTrace it.<channel|>. It returns false if the word is text.
func (p *Parser) readLoneLabel() bool {
	c, d := p.at(0), p.options.Dialect
	if p.label() == "" || p.options.Start != chat.Fresh || p.options.Verbatim || !c.Take(p.label()+"\n") {
		return c.Waits()
	}
	held := c.Text[:min(len(c.Text), mend.MaxHeld)]
	switch marker := p.lexicon.Marker(c); {
	case marker != nil && marker.Role.OpensCall():
		p.queue.repair(mend.StrayMarker)
		p.dropUpTo(c.At)
	case bytes.Contains(held, []byte(d.Reasoning.Close)):
		p.queue.repair(mend.MissingOpener)
		p.enter(Reasoning, scan.Span{End: c.At}, "")
	default:
		return !c.Done && len(held) < mend.MaxHeld
	}
	return true
}

// enter begins a section after a marker, which the dialect writes with the padding that written has.
func (p *Parser) enter(section EventKind, marker scan.Span, written string) {
	if p.text.end(&p.queue, written); p.text.section == Reasoning {
		p.thoughts = append(p.thoughts, scan.Span{Start: p.thought.Start, End: marker.End})
		p.thought.End = marker.Start
	}
	if section == Reasoning {
		p.thought.Start = marker.Start
	}
	p.text.section, p.pos, p.mode, p.inBlock = section, marker.End, inProse, false
	p.quotes.reset(marker.End)
}

// endTurn drops whatever follows.
func (p *Parser) endTurn() {
	p.deliverDrafts()
	p.mode, p.onlyCalls = afterTurn, true
}

func (p *Parser) skipRest() {
	rest, end := bytes.Trim(p.output.Text[p.pos:], " \t\r\n"), strings.TrimSpace(p.options.Dialect.End)
	isEnd := p.awaitsEnd && len(rest) <= len(end) && end[:len(rest)] == string(rest)
	if isEnd && len(rest) < len(end) && !p.output.Done && len(p.output.Text)-p.pos < scan.MaxPadding {
		return
	}
	if p.awaitsEnd = false; len(rest) > 0 && !isEnd {
		p.overrun()
	}
	p.pos = len(p.output.Text)
}

func (p *Parser) endOutput() {
	// Where a tag opens the call, a cut leaves it open whether the model would have gone on thinking.
	if p.output.Cut && p.options.Dialect.Messages == nil {
		p.dropDrafts()
	}
	p.deliverDrafts()
	p.text.end(&p.queue, "")
}

// overrun notes, once, that output after the end of the turn is dropped.
func (p *Parser) overrun() {
	if !p.overran {
		p.overran = true
		p.queue.repair(mend.AfterTurn)
	}
}
