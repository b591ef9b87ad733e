package parser

import (
	"bytes"
	"slices"
	"strings"

	"gasket/internal/dialect"
)

// maxHeader bounds a message's header.
const maxHeader = 1024

// header is what stands before a message's body.
type header struct {
	// end is where the body begins.
	end int
	// body is the marker that ended the header, or Noise if there was none.
	body dialect.Role
	// field is the last marker, while no word has followed it.
	field dialect.Role
	// marked is set once any marker has been read, and bodyless if the message ends with its header.
	marked, bodyless bool

	channel   *dialect.Channel
	recipient string
	// ambiguous is set if two recipients differ, and foreign if someone else speaks.
	ambiguous, foreign bool
	// authored is set if the recipient was written where the author belongs.
	authored bool
	stripped bool
	// irregular is set if a marker or word is damaged or out of place, and openers counts HeaderOpen.
	irregular bool
	openers   int
}

// unknownChannel is taken for reasoning: a thought shown as the answer cannot be taken back.
var unknownChannel = &dialect.Channel{Reasoning: true}

// beginHeader starts a message at pos. intro is the markup that belongs before its channel.
func (p *Parser) beginHeader(intro string) {
	p.mode, p.intro = inHeader, intro
	p.saved = p.checkpoint()
	p.call = call{start: p.pos}
}

// scanHeader reads the header at pos from its start; it is short, so nothing is kept between calls.
func (p *Parser) scanHeader() (h header, result finding) {
	h.end = p.pos
	if p.intro == "" {
		h.field = dialect.HeaderOpen
	}
	for h.end-p.pos < maxHeader {
		at, t, result := p.next(h.end)
		switch {
		case result == undecided:
			return h, undecided
		case at == len(p.buf) || t.cut:
			h.end, h.bodyless = len(p.buf), true
			return h, found
		case result == found && (t.trust == certain || p.call.tentative || h.marked):
			if !h.takeMarker(&t) {
				return h, found
			}
		default:
			if result = p.takeHeaderWord(&h, at); result != found {
				return h, result
			}
		}
	}
	return h, found
}

// takeMarker returns false if the header ends at t.
func (h *header) takeMarker(t *tag) bool {
	if t.endsMessage() {
		h.end, h.bodyless = t.Start, true
		return false
	}
	h.end, h.marked, h.irregular = t.End, true, h.irregular || !t.exact
	switch t.role {
	case dialect.BodyOpen, dialect.ThinkOpen, dialect.ArgumentsOpen:
		h.body = t.role
		return false
	case dialect.HeaderOpen:
		*h = header{end: t.End, marked: true, irregular: h.irregular || h.channel != nil, openers: h.openers + 1}
	case dialect.ChannelField:
		h.irregular = h.irregular || h.channel != nil || h.field == t.role
	case dialect.Noise:
		h.irregular = true
		return true
	}
	h.field = t.role
	return true
}

// takeHeaderWord returns absent if the body begins with the word at buf[at].
func (p *Parser) takeHeaderWord(h *header, at int) finding {
	c := cursor{text: p.buf, at: at}
	if c.take("<") {
		return p.takeFragment(h, &c)
	}
	word := string(c.takeWhile(maxName, func(b byte) bool { return !isSpace(b) && b != '<' && b != '{' }))
	after, result := p.afterWord(&c)
	if result == undecided {
		return undecided
	}
	used := p.readHeaderWord(h, word, after)
	if used == 0 {
		return absent
	}
	h.end, h.field = at+used, dialect.Noise
	return found
}

// takeFragment drops the first characters of a marker if a whole one comes right after them.
func (p *Parser) takeFragment(h *header, c *cursor) finding {
	c.take(p.lexicon.bar)
	if c.ranOut {
		return p.outcome(c, false)
	}
	t, result := p.tagAt(c.at)
	if result == found && t.trust != certain {
		return absent
	}
	if result == found {
		h.end, h.irregular = c.at, true
	}
	return result
}

// successor is what follows a word in a header.
type successor uint8

const (
	byText successor = iota
	// byCut means that the token limit fell in or after the word.
	byCut
	byObject
	byRecipient
	// byField is a marker that comes later in a header, and byBody one that ends it.
	byField
	byBody
)

func (p *Parser) afterWord(c *cursor) (successor, finding) {
	c.takeWhile(4, isBlank)
	t, result := p.tagAt(c.at)
	recipient := p.options.Dialect.Messages.Recipient
	switch {
	case result == undecided:
		return byText, undecided
	case t.cut || c.at == len(p.buf) && p.cut:
		return byCut, found
	case t.role == dialect.ChannelField || t.role == dialect.TypeField:
		return byField, found
	case t.role == dialect.BodyOpen || t.role == dialect.ThinkOpen || t.role == dialect.ArgumentsOpen:
		return byBody, found
	case c.take("{"):
		return byObject, found
	case recipient != "" && c.take(recipient):
		return byRecipient, found
	case c.ranOut && p.cut:
		return byCut, found
	}
	return byText, p.outcome(c, !c.ranOut)
}

// readHeaderWord returns how many bytes of word belong to the header.
func (p *Parser) readHeaderWord(h *header, word string, after successor) int {
	m := p.options.Dialect.Messages
	if word == "" {
		return 0
	}
	if len(m.Channels) == 0 {
		// The only word of such a header is the name of a tool.
		if after == byBody || after == byCut && (h.marked || p.mayBeginName([]byte(word))) {
			h.recipient = word
			return len(word)
		}
		if after == byObject && p.tools.find(word) != nil {
			h.recipient, h.body, h.irregular = word, dialect.ArgumentsOpen, true
			return len(word)
		}
		return 0
	}
	isDue := h.marked && h.field != dialect.Noise || after >= byRecipient
	if name, ok := strings.CutPrefix(word, m.Recipient); ok {
		h.address(name, m)
		return len(word)
	}
	if used := p.readKnownWord(h, word, isDue); used > 0 {
		return used
	}
	switch {
	case h.recipient != "" && strings.HasPrefix(p.calls.NamePrefix, h.recipient) && p.tools.find(h.recipient) == nil && p.tools.find(word) != nil:
		h.recipient, h.irregular = p.calls.NamePrefix+word, true // a space had parted the name from its namespace
	case strings.HasPrefix(word, p.calls.NamePrefix) && (h.marked || isDue):
		h.authored, h.irregular = h.field == dialect.HeaderOpen, true
		h.address(word, m)
	case h.field == dialect.TypeField || slices.Contains(m.ContentTypes, word) && (after >= byField || h.recipient != ""):
	case after == byCut && (h.marked && h.field != dialect.Noise || h.recipient != "" || p.mayBeginHeaderWord(word)):
	case slices.Contains(m.OtherRoles, word) && h.field == dialect.HeaderOpen && h.marked && after >= byField:
		h.foreign = true
	case after >= byRecipient && (h.marked || h.recipient != ""):
		h.irregular = true
		if h.field == dialect.ChannelField && h.channel == nil {
			h.channel = unknownChannel
		}
	default:
		return 0
	}
	return len(word)
}

// readKnownWord reads the model's role or a channel from the start of word.
func (p *Parser) readKnownWord(h *header, word string, isDue bool) int {
	m := p.options.Dialect.Messages
	if rest, ok := strings.CutPrefix(word, m.Role); ok && (isDue || p.stripped) && p.isGlued(rest) {
		h.irregular = h.irregular || h.field != dialect.HeaderOpen
		return len(m.Role)
	}
	for i := range m.Channels {
		channel := &m.Channels[i]
		rest, ok := strings.CutPrefix(word, channel.Name)
		// With the control tokens stripped, the output starts "analysisThe user...".
		isStripped := ok && !h.marked && p.pos == 0 && rest != "" && isLetter(rest[0]) && p.isGlued(rest)
		isMisspelt := h.field == dialect.ChannelField && editDistance([]byte(strings.ToLower(word)), []byte(channel.Name), 2) <= len(channel.Name)/4
		if ok && (isDue || isStripped || (h.marked || p.stripped) && h.channel == nil) && (p.isGlued(rest) || p.stripped) {
			h.channel, h.stripped = channel, h.stripped || isStripped
			h.irregular = h.irregular || h.field != dialect.ChannelField
			return len(channel.Name)
		}
		if isMisspelt {
			h.channel, h.irregular = channel, true
			return len(word)
		}
	}
	return 0
}

// isGlued reports whether rest begins a new word, and does not go on with the one before it.
func (p *Parser) isGlued(rest string) bool {
	m := p.options.Dialect.Messages
	return rest == "" || rest[0] < 'a' || rest[0] > 'z' || strings.HasPrefix(rest, m.Recipient) ||
		slices.ContainsFunc(m.Channels, func(c dialect.Channel) bool { return strings.HasPrefix(rest, c.Name) })
}

func (p *Parser) isHeaderWord(word string) bool {
	m := p.options.Dialect.Messages
	return m != nil && (slices.Contains(m.ContentTypes, word) ||
		slices.ContainsFunc(m.Channels, func(c dialect.Channel) bool { return c.Name == word }))
}

func (p *Parser) mayBeginHeaderWord(word string) bool {
	m := p.options.Dialect.Messages
	return strings.HasPrefix(m.Recipient, word) || strings.HasPrefix(m.Role, word) ||
		slices.ContainsFunc(m.ContentTypes, func(name string) bool { return strings.HasPrefix(name, word) })
}

func (h *header) address(name string, m *dialect.Messages) {
	switch {
	case name == m.Role && h.authored:
		h.foreign = true
	case name == m.Role || name == "all" || name == "" || slices.Contains(m.OtherRoles, name):
		h.irregular = true
	default:
		if h.recipient != "" {
			h.irregular, h.ambiguous = true, h.recipient != name
		}
		h.recipient = name
	}
}

// openStrippedHeader finds "assistantfinal" and its kin.
func (p *Parser) openStrippedHeader() finding {
	m, c := p.options.Dialect.Messages, cursor{text: p.buf, at: p.pos}
	isThere := c.take(m.Role) && slices.ContainsFunc(m.Channels, func(channel dialect.Channel) bool { return c.take(channel.Name) })
	if isThere {
		p.enter(Content, Span{p.pos, p.pos})
		p.beginHeader(m.Close + m.Open)
	}
	return p.outcome(&c, isThere)
}

// skipBlank steps over the one blank that parts a header's last word from a body with no marker.
func (p *Parser) skipBlank(h *header) {
	if h.body == dialect.Noise && h.end > p.pos && bytes.HasPrefix(p.buf[h.end:], []byte(" ")) {
		h.end++
	}
}
