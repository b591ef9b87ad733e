package parser

import (
	"unicode/utf8"

	"gasket/internal/dialect"
)

// A call with no trusted opener is tentative: if it does not turn out whole, it was text all along.

// mayOpenCall reports whether a tag that is text by itself could begin a tentative call.
func (p *Parser) mayOpenCall(t *tag) bool {
	if t.Start < p.textUntil || len(p.tools.declared) == 0 || t.cut {
		return false
	}
	return t.opensCall() || t.role == dialect.HeaderOpen || t.role == dialect.ChannelField
}

func (p *Parser) tryCall(t *tag) {
	before := p.checkpoint()
	if messages := p.options.Dialect.Messages; messages != nil {
		p.markSpeech()
		p.beginHeader(messages.Close + messages.Open)
	} else {
		p.beginCall(t.Start)
		p.takeOpener(t)
	}
	p.saved, p.call.tentative = before, true
}

// mayBeUnmarked reports whether a call with no opener at all could begin at pos.
func (p *Parser) mayBeUnmarked() bool {
	if !p.calls.Unmarked || p.pos == len(p.buf) {
		return false
	}
	atLineStart := p.speech.framed || p.pos > 0 && p.buf[p.pos-1] == '\n'
	return atLineStart && p.section == Content && len(p.tools.declared) > 0 && !p.options.Verbatim &&
		p.pos >= p.textUntil && p.quotes.here.opener == 0 && !p.debris.open
}

func (p *Parser) openUnmarked() finding {
	if result := p.unmarkedAt(p.pos); result != found {
		return result
	}
	before := p.checkpoint()
	p.beginCall(p.pos)
	p.saved, p.call.tentative, p.call.unmarked = before, true, true
	p.call.note(MissingOpener)
	if p.mode = inName; p.calls.Enveloped {
		p.beginObject(p.pos)
	}
	return found
}

// unmarkedAt looks for a brace, or for a declared name and the start of its arguments.
func (p *Parser) unmarkedAt(at int) finding {
	if p.calls.Enveloped {
		if p.buf[at] == '{' {
			return found
		}
		return absent
	}
	c := cursor{text: p.buf, at: at}
	if !c.take(p.calls.NamePrefix) {
		return p.outcome(&c, false)
	}
	start := c.at
	for i := range p.tools.declared {
		if c.at = start; c.take(p.tools.declared[i].Name) && (c.take("{") || c.take("<") || c.take("\n<")) {
			return found
		}
	}
	return p.outcome(&c, false)
}

// outcome is undecided if c needed bytes that may still come.
func (p *Parser) outcome(c *cursor, isThere bool) finding {
	switch {
	case isThere:
		return found
	case c.ranOut && !p.eof:
		return undecided
	}
	return absent
}

// revert takes a tentative call back. Nothing before failedAt is tried again, which keeps the work linear.
func (p *Parser) revert(failedAt int) {
	p.state = p.saved
	p.textUntil = max(failedAt, p.pos+1)
	p.call = call{}
}

// characterEnd returns the end of the character at buf[at], or at if it is not all there yet.
func (p *Parser) characterEnd(at int) int {
	if !p.eof && !utf8.FullRune(p.buf[at:]) {
		return at
	}
	_, size := utf8.DecodeRune(p.buf[at:])
	return at + size
}
