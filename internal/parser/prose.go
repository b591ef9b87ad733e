package parser

import (
	"bytes"

	"gasket/internal/dialect"
)

// readProse passes text on, up to the next marker.
func (p *Parser) readProse() bool {
	if p.options.PauseAtAnswer && p.section == Content {
		return p.awaitAnswer()
	}
	if result := p.dropLoneLabel(); result != absent {
		return result == found
	}
	if p.mayBeUnmarked() {
		if result := p.openUnmarked(); result != absent {
			return result == found
		}
	}
	end := p.plainEnd()
	if end > p.pos {
		p.sayUpTo(end)
		return end < len(p.buf) || p.eof
	}
	if p.pos == len(p.buf) {
		if p.eof {
			p.endOutput()
		}
		return false
	}
	t, result := p.tagAt(p.pos)
	if result == found {
		result = p.takeTag(&t)
	} else if result == absent && p.stripped {
		result = p.openStrippedHeader()
	}
	if result == absent {
		return p.sayCharacter()
	}
	return result == found
}

// plainEnd returns the end of the text from pos that cannot begin markup.
func (p *Parser) plainEnd() int {
	starts, end := &p.lexicon.starts, p.pos
	limit := len(p.buf)
	if p.calls.Unmarked && p.speech.framed && end < limit && isBlank(p.buf[end]) {
		return end + 1 // a call may follow the padding
	}
	if p.pos < p.debris.until {
		limit = p.debris.until
	}
	for end < limit && !starts[p.buf[end]] {
		c := p.buf[end]
		if p.stripped && c == p.options.Dialect.Messages.Role[0] {
			break
		}
		if end++; c == '\n' && p.calls.Unmarked {
			return end // the next line may be a call
		}
	}
	if end == len(p.buf) && !p.eof {
		return p.pos + wholeCharacters(p.buf[p.pos:])
	}
	return end
}

func (p *Parser) sayUpTo(end int) {
	p.say(p.buf[p.pos:end])
	p.pos = end
	p.quotes.advance(p.buf, end)
}

// sayCharacter takes the character that looked like the start of a marker for text.
func (p *Parser) sayCharacter() bool {
	end := p.characterEnd(p.pos)
	if end == p.pos {
		return false
	}
	p.sayUpTo(end)
	return true
}

// takeTag acts on a tag in prose, unless it is text there.
func (p *Parser) takeTag(t *tag) finding {
	switch {
	case t.Start < p.debris.until:
		p.dropTag(t)
		return found
	case p.isVerbatim(t):
		return absent
	}
	counts := p.countsInProse(t)
	if !counts && !p.mayOpenCall(t) {
		return absent
	}
	switch p.isQuoted(t) {
	case undecided:
		return undecided
	case found:
		return absent
	case absent:
	}
	switch {
	case !counts:
		p.tryCall(t)
	case p.options.Dialect.Messages != nil:
		p.takeMessageTag(t)
	default:
		p.takeProseTag(t)
	}
	return found
}

// isVerbatim reports whether t is part of an answer that a grammar has shaped.
func (p *Parser) isVerbatim(t *tag) bool {
	if !p.options.Verbatim || p.section != Content || !p.speech.started[Content] {
		return false
	}
	return !t.endsMessage() || t.trust != certain
}

func (p *Parser) countsInProse(t *tag) bool {
	switch t.trust {
	case certain:
		return true
	case bare:
		isEverydayWord := t.role == dialect.WrapOpen && !bytes.Contains(p.buf[t.Start:t.End], []byte("_")) ||
			t.role == dialect.WrapClose && !p.block.open && !p.debris.open
		return len(p.tools.declared) > 0 && !isEverydayWord
	case doubtful:
		return p.debris.open || t.role == dialect.ThinkClose && p.section == Reasoning && !p.isWordPlay(t)
	}
	return false
}

// isWordPlay reports whether t differs from the reasoning's closer by its last letter only, as </thing> does.
func (p *Parser) isWordPlay(t *tag) bool {
	closer := p.options.Dialect.Reasoning.Close
	return t.End-t.Start == len(closer) && commonPrefix(p.buf[t.Start:], closer) == len(closer)-2
}

// takeProseTag acts on a marker in a dialect that has no message headers.
func (p *Parser) takeProseTag(t *tag) {
	switch {
	case t.cut && t.opensCall():
		p.repair(CutCall)
		p.dropTag(t)
	case t.cut:
		p.repair(CutMarker)
		p.dropTag(t)
	case t.role == dialect.ThinkOpen && p.section == Content:
		p.noteSpelling(t)
		p.enter(Reasoning, t.Span)
		p.mode = inLabel
	case t.role == dialect.ThinkClose && p.section == Reasoning:
		p.noteSpelling(t)
		p.enter(Content, t.Span)
	case t.role == dialect.WrapClose && p.block.heldCall:
		p.closeWrapper(t)
	case p.debris.inValue && t.opensCall():
		p.dropTag(t)
	case t.opensCall() || t.role == dialect.Noise && t.named && !p.debris.open:
		p.openCall(t)
	case p.isHeadless(t):
		p.beginCall(t.Start)
		p.reject(BadName, t.Start)
	default:
		if !p.debris.open {
			p.repair(StrayMarker)
		}
		p.dropTag(t)
		if t.role == dialect.ThinkOpen {
			p.mode = inLabel
		}
	}
}

// isHeadless reports whether t begins the arguments of a call that never opened.
func (p *Parser) isHeadless(t *tag) bool {
	return !p.debris.open && (t.role == dialect.ParameterOpen && t.named || t.role == dialect.KeyOpen || t.role == dialect.ArgumentsOpen)
}

func (p *Parser) noteSpelling(t *tag) {
	if !t.exact {
		p.repair(MisspelledMarker)
	}
}

// readLabel drops the word that follows the reasoning's opener in some dialects.
func (p *Parser) readLabel() bool {
	c := cursor{text: p.buf, at: p.pos}
	switch {
	case c.take(p.lexicon.label):
		p.pos = c.at
	case c.ranOut && !p.eof:
		return false
	case c.ranOut && p.cut:
		p.pos = len(p.buf)
	}
	p.mode = inProse
	return true
}

// dropLoneLabel drops that word where it has a section's first line to itself, having lost its marker.
func (p *Parser) dropLoneLabel() finding {
	if p.lexicon.label == "" || p.speech.started[p.section] || p.options.Verbatim || p.pos == len(p.buf) || p.pos > 0 && isSpace(p.buf[p.pos-1]) {
		return absent
	}
	c := cursor{text: p.buf, at: p.pos}
	result := p.outcome(&c, c.take(p.lexicon.label) && c.take("\n"))
	if result == found {
		p.repair(StrayMarker)
		p.pos = c.at
	}
	return result
}

// endTurn drops whatever follows.
func (p *Parser) endTurn() {
	p.deliverDrafts()
	p.mode, p.onlyCalls = afterTurn, true
}

func (p *Parser) skipRest() {
	if len(bytes.Trim(p.buf[p.pos:], " \t\r\n")) > 0 {
		p.overrun()
	}
	p.pos = len(p.buf)
}

func (p *Parser) endOutput() {
	// Where a tag opens the call, a cut leaves it open whether the model would have gone on thinking.
	if p.cut && p.options.Dialect.Messages == nil {
		p.dropDrafts()
	}
	p.deliverDrafts()
	p.endSpeech()
}
