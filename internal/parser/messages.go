package parser

import (
	"slices"
	"strings"

	"gasket/internal/dialect"
)

// takeMessageTag acts on a marker in the body of a message.
func (p *Parser) takeMessageTag(t *tag) {
	m := p.options.Dialect.Messages
	switch {
	case t.cut:
		p.repair(CutMarker)
		p.dropTag(t)
	case t.endsMessage():
		p.noteSpelling(t)
		p.endMessage(t)
	case t.role == dialect.HeaderOpen || t.role == dialect.ChannelField || t.role == dialect.ThinkOpen || t.role == dialect.ArgumentsOpen:
		p.repair(MissingCloser)
		p.endSpeech()
		p.enter(Content, Span{t.Start, t.Start})
		p.beginHeader(m.Close + m.Open)
	case t.role == dialect.BodyOpen && len(m.Channels) == 0 && p.section == Reasoning:
		p.repair(MissingCloser)
		p.enter(Content, t.Span)
	default:
		p.repair(StrayMarker)
		p.dropTag(t)
	}
}

func (p *Parser) endMessage(t *tag) {
	p.endSpeech()
	p.enter(Content, t.Span)
	switch {
	case p.options.Endless:
	case t.role == dialect.TurnEnd:
		p.endTurn()
		return
	case t.role == dialect.CallStop:
		p.deliverDrafts()
		p.onlyCalls = p.delivered > 0
	}
	p.beginHeader(p.options.Dialect.Messages.Open)
}

func (p *Parser) readHeader() bool {
	h, result := p.scanHeader()
	if result == undecided {
		return false
	}
	p.skipBlank(&h)
	isCall := (h.recipient != "" && len(p.options.Dialect.Messages.Channels) > 0 || h.body == dialect.ArgumentsOpen) && !h.foreign
	isReasoning := h.body == dialect.ThinkOpen || h.channel != nil && h.channel.Reasoning
	switch {
	case p.call.tentative && (!isCall || h.bodyless):
		p.revert(h.end)
	case h.foreign && !p.options.Endless || isCall && p.isSurplusCall() && !p.call.tentative:
		p.endTurn()
	case p.options.PauseAtAnswer && (isCall || !isReasoning) && !h.bodyless:
		p.pauseAt(AnswerBegins, "")
	case isCall:
		p.openMessageCall(&h, isReasoning)
	default:
		p.openBody(&h, isReasoning)
	}
	return true
}

func (p *Parser) openBody(h *header, isReasoning bool) {
	switch {
	case h.bodyless && p.cut && h.end > p.pos:
		p.repair(CutMarker)
	case h.bodyless && h.end == p.pos:
	case !p.isRegular(h):
		p.repair(BadHeader)
	}
	p.stripped = p.stripped || h.stripped
	section := Content
	if isReasoning && !h.bodyless {
		section = Reasoning
	}
	p.enter(section, Span{p.pos, h.end})
}

func (p *Parser) isRegular(h *header) bool {
	m, openers := p.options.Dialect.Messages, 1
	if p.intro == "" {
		openers = 0
	}
	hasChannel := h.channel != nil || len(m.Channels) == 0
	// Where a header has no channel, the prompt may or may not have opened the first one.
	return !h.irregular && h.body != dialect.Noise && hasChannel && (h.openers == openers || p.pos == 0 && len(m.Channels) == 0)
}

func (p *Parser) openMessageCall(h *header, isReasoning bool) {
	c, start := &p.call, p.pos
	if !p.isRegular(h) {
		c.note(BadHeader)
	}
	section := Content
	if isReasoning {
		section = Reasoning
	}
	p.dropDrafts()
	p.enter(section, Span{start, h.end})
	c.body, p.mode = h.end, betweenArguments
	switch {
	case h.bodyless && p.cut:
		p.dropCutCall()
	case p.isBuiltIn(h.recipient):
		p.repair(ForbiddenCall)
		p.mode = inDroppedBody
	case h.ambiguous:
		p.reject(BadName, h.end)
	case h.recipient != "" && !p.setName([]byte(h.recipient), h.end):
	case p.pausesAtCall() && !c.tentative:
		p.pauseAt(CallBegins, "")
	}
}

// isBuiltIn reports whether recipient is a tool of the model's own that the request does not offer.
func (p *Parser) isBuiltIn(recipient string) bool {
	namespace, _, _ := strings.Cut(recipient, ".")
	return slices.Contains(p.options.Dialect.Messages.BuiltIns, namespace) && p.tools.find(recipient) == nil
}

// skipBody drops the rest of a message.
func (p *Parser) skipBody() bool {
	for ; p.pos < len(p.buf); p.pos++ {
		t, result := p.tagAt(p.pos)
		if result == undecided {
			return false
		}
		if result == found && t.trust == certain && (t.endsMessage() || t.role == dialect.HeaderOpen) {
			p.quotes.reset(p.pos)
			p.mode = inProse
			return true
		}
	}
	if p.eof {
		p.mode = inProse
	}
	return p.eof
}
