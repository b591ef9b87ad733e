package parse

import (
	"slices"
	"strings"

	"gasket/internal/format/mend"
	"gasket/internal/format/reader"
	"gasket/internal/format/scan"
	"gasket/internal/format/spec"
)

// beginHeader starts a message. intro is the markup that belongs before its channel.
func (p *Parser) beginHeader(intro string) {
	p.mode, p.intro = inHeader, intro
	// Where a header has no channel, the model may or may not open the first one itself.
	opened := intro == "" || p.pos == 0 && len(p.options.Dialect.Messages.Channels) == 0
	p.saved, p.call = p.state, call{Place: mend.Place{At: p.pos, Opened: opened}, intro: intro}
}

func (p *Parser) readHeader() bool {
	c := p.at(p.pos)
	section, isExact := p.lexicon.Syntax.Header(c, p.call.Opened, &p.tools)
	h, head := mend.Header{End: c.At, IsReasoning: section == reader.Thought}, c.At
	if !c.Waits() && (!isExact || section == reader.ToolCall) {
		h = p.lexicon.Header(p.at(p.pos), &p.tools, p.call.Opened, p.stripped)
	}
	if c.Waits() {
		return false
	}
	kind := Content
	if h.IsReasoning && !h.Bodyless {
		kind = Reasoning
	}
	switch {
	case h.OtherSpeaker && !p.options.Endless || h.IsCall && p.isSurplusCall():
		p.endTurn()
	case p.options.PauseAtAnswer && (h.IsCall || !h.IsReasoning) && !h.Bodyless:
		p.pauseAt(AnswerBegins, "", nil, 0)
	case h.IsCall && !h.OtherSpeaker:
		p.dropDrafts()
		p.enter(kind, scan.Span{Start: p.pos, End: h.End}, "")
		p.openMessageCall(&h, head, isExact)
	default:
		if h.Bodyless && p.output.Cut && h.End > p.pos {
			p.queue.repair(mend.CutMarker)
		} else if h.End > p.pos && (h.Irregular || h.Bodyless) {
			p.queue.repair(mend.BadHeader)
		}
		if p.stripped = p.stripped || h.Stripped; p.stripped {
			p.stops[p.options.Dialect.Messages.Role[0]] |= markerStart
		}
		p.enter(kind, scan.Span{Start: p.pos, End: h.End}, "")
	}
	return true
}

// openMessageCall starts on the call that a header addresses. If that was exact, the call's head begins at head.
func (p *Parser) openMessageCall(h *mend.Header, head int, isExact bool) {
	p.mode, p.call.reader = inCall, reader.NewCallReader(p.lexicon.Syntax, &p.tools, head, false)
	if !isExact {
		p.call.reader.Status = reader.Fault
	}
	switch namespace, _, _ := strings.Cut(h.Recipient, "."); {
	case slices.Contains(p.options.Dialect.Messages.BuiltIns, namespace) && p.tools.Find(h.Recipient) == nil:
		p.mode, p.call.forbidden = inUnreadableCall, true
	case p.pausesAtCall() && !h.Bodyless:
		p.pauseAt(CallBegins, "", h.Tool, 0)
	}
}

// takeMessageMarker acts on a marker in the body of a message.
func (p *Parser) takeMessageMarker(t *mend.Tag) {
	m := p.options.Dialect.Messages
	switch {
	case t.Role.EndsMessage():
		p.endMessage(t)
	case t.Role.OpensHeader() || t.Role == spec.ThinkOpen || t.Role == spec.ArgumentsOpen: // Half of ninety.<|channel|>final
		p.queue.repair(mend.MissingCloser)
		p.enter(Content, scan.Span{Start: t.Start, End: t.Start}, "")
		p.beginHeader(m.Close + m.Open)
	case t.Role == spec.BodyOpen && len(m.Channels) == 0 && p.text.section == Reasoning:
		p.queue.repair(mend.MissingCloser)
		p.enter(Content, t.Span, "")
	default:
		p.queue.repair(mend.StrayMarker)
		p.dropUpTo(t.End)
	}
}

func (p *Parser) endMessage(t *mend.Tag) {
	p.enter(Content, t.Span, "")
	switch {
	case p.options.Endless:
	case t.Role == spec.TurnEnd:
		p.endTurn()
		return
	case t.Role == spec.CallStop:
		p.deliverDrafts()
		p.onlyCalls = p.delivered > 0
	}
	p.beginHeader(p.options.Dialect.Messages.Open)
}

// takeStrippedHeader finds assistantfinal and its kin.
func (p *Parser) takeStrippedHeader(c *scan.Cursor) bool {
	m := p.options.Dialect.Messages
	if !c.Take(m.Role) || !slices.ContainsFunc(m.Channels, func(channel spec.Channel) bool { return c.Sees(channel.Name) }) {
		return false
	}
	p.enter(Content, scan.Span{Start: p.pos, End: p.pos}, "")
	p.beginHeader(m.Close + m.Open)
	return true
}
