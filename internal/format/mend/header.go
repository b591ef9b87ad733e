package mend

import (
	"bytes"
	"slices"
	"strings"

	"gasket/internal/format/reader"
	"gasket/internal/format/scan"
	"gasket/internal/format/spec"
)

// maxHeader bounds a message's header.
const maxHeader = 1024

// Header is what stands before a message's body.
type Header struct {
	// End is where the body begins. If that is where the header should have, the message is plain text.
	End int
	// Recipient is what a call addresses, and Tool the declared tool that this means.
	Recipient           string
	Tool                *reader.Tool
	IsCall, IsReasoning bool
	// Bodyless is set if the message ends with its header, and OtherSpeaker if someone else speaks.
	Bodyless, OtherSpeaker bool
	// Irregular is set if a marker or word is damaged or out of place, and Stripped if the engine has removed the markers.
	Irregular, Stripped bool

	// field is the last marker, while no word has followed it.
	field                         spec.Role
	marked, hasChannel, ambiguous bool
	// authored is set if the recipient was written where the author belongs.
	authored bool
}

// Header reads a header by the words in it. opened says whether the prompt has written its opener.
func (l *Lexicon) Header(c *scan.Cursor, tools *reader.Tools, opened, stripped bool) Header {
	m, start := mender{Lexicon: l, c: c, tools: tools}, c.At
	h := Header{End: start, Stripped: stripped}
	if opened {
		h.field = spec.HeaderOpen
	}
	hasOpener, hasBody := opened, false
	for more := true; more && !hasBody && h.End-start < maxHeader; {
		t := m.next(nil)
		switch isTag := t.Exact || t.Certain || t.Marker != nil && (h.marked || c.Sees("<|")); {
		case c.AtEnd() || c.Cut && c.RanOut:
			h.End, h.Bodyless, more = len(c.Text), true, false
		case isTag && t.Role.EndsMessage() && t.Certain:
			h.End, h.Bodyless, h.marked, more = t.Start, true, true, false
		case isTag:
			if t.Role == spec.HeaderOpen { // <|start|><|start|>assistant
				h, hasOpener = Header{Irregular: h.Irregular || h.marked || opened && len(l.Messages.Channels) > 0}, true
			}
			// <|channel|>commentary to=assistant<|channel|>analysis
			h.Irregular = h.Irregular || !t.isRegular() || t.Role == spec.Noise || t.Role == spec.ChannelField && h.hasChannel
			h.IsCall, h.IsReasoning = h.IsCall || t.Role == spec.ArgumentsOpen, h.IsReasoning || t.Role == spec.ThinkOpen
			h.End, h.field, h.marked, hasBody = t.End, t.Role, true, t.Role.OpensBody()
		default:
			more = m.takeHeaderWord(&h, c.At == 0)
		}
		c.At = h.End
	}
	if h.IsCall {
		_, h.Tool, _ = l.resolve(tools, h.Recipient)
	}
	switch isCut := h.Bodyless && c.Cut && !h.hasChannel; {
	case !h.marked && !h.Stripped && h.Tool == nil && !isCut:
		h = Header{End: start}
	case !hasBody && !h.Bodyless:
		c.Take(" ") // <|channel|>final The library opens at nine.
		h.End, h.Irregular = c.At, true
	case hasBody:
		h.Irregular = h.Irregular || !hasOpener || !h.hasChannel && len(l.Messages.Channels) > 0 // <|end|><|channel|>final
	}
	c.At = h.End
	return h
}

// takeHeaderWord returns false if the body begins with the word at the cursor.
func (m *mender) takeHeaderWord(h *Header, isFirst bool) bool {
	c, messages, start := m.c, m.Messages, m.c.At
	isAddress := messages.Recipient != "" && c.Take(messages.Recipient)
	from := c.At
	c.Take(m.Calls.NamePrefix)
	if _, ok := c.TakeLongest(m.tools.Names(), func() bool { return strings.IndexByte(" \n<{", c.Peek()) >= 0 }); !ok {
		c.TakeUntil(" \t\r\n<{")
	}
	word, end := string(c.Text[from:c.At]), c.At
	c.TakeWhile(4, scan.IsBlank)
	next := m.Tag(c, nil)
	isCut := c.Cut && c.RanOut
	beforeMarker := next.Marker != nil && !next.Role.EndsMessage() && (next.Exact || h.marked)
	beforeMore := beforeMarker || c.Sees("{") || messages.Recipient != "" && c.Sees(messages.Recipient)
	channel, known := m.knownWord(h, word, isFirst)
	switch {
	case end == start:
		return false
	case len(messages.Channels) == 0:
		// The only word of such a header is the name of a tool: run_shell{"name": …
		isBare := c.Sees("{") && m.tools.Find(word) != nil
		if next.Role != spec.ArgumentsOpen && !isBare && (!isCut || !h.marked && !m.mayBeginName(word)) {
			return false
		}
		h.Recipient, h.IsCall, h.Irregular = word, true, h.Irregular || isBare
	case isAddress:
		h.address(word, messages)
	case strings.HasPrefix(word, ":") && beforeMore && !h.hasChannel && !h.IsCall: // assistant:planner, as a history may name it
	case known > 0 && channel == nil: // assistant
		end, h.Irregular = start+known, h.Irregular || h.field != spec.HeaderOpen
	case known > 0: // <|start|>final, <|channel|>finall
		end, h.hasChannel, h.IsReasoning = start+known, true, channel.Reasoning
		h.Irregular = h.Irregular || h.field != spec.ChannelField || known != len(channel.Name)
	case h.IsCall && strings.HasPrefix(m.Calls.NamePrefix, h.Recipient) && m.tools.Find(word) != nil: // to=functions run_shell
		h.Recipient, h.Irregular = m.Calls.NamePrefix+word, true
	case strings.HasPrefix(word, m.Calls.NamePrefix) && beforeMore: // <|channel|>commentary functions.run_shell
		h.authored, h.Irregular = h.field == spec.HeaderOpen, true
		h.address(word, messages)
	case slices.Contains(messages.ContentTypes, word) && (beforeMarker || h.IsCall), h.field == spec.TypeField && beforeMarker:
	case isCut && (h.field != spec.Noise && h.marked || h.IsCall || strings.HasPrefix(messages.Recipient, word)):
	case slices.Contains(messages.OtherRoles, word) && h.field == spec.HeaderOpen && h.marked && beforeMarker:
		h.OtherSpeaker = true
	case beforeMore && h.field == spec.ChannelField && !h.hasChannel:
		// An unknown channel is taken for reasoning: a thought shown as the answer cannot be taken back.
		h.hasChannel, h.IsReasoning, h.Irregular = true, true, true
	case beforeMore && (h.marked || h.IsCall): // to=functions.Delete Draft, where only Delete is declared
		h.ambiguous, h.Irregular = h.ambiguous || h.IsCall && h.field == spec.Noise, true
	default:
		return false
	}
	h.End, h.field = end, spec.Noise
	return true
}

// knownWord returns how much of word is a channel's name, or with no channel, the model's role.
func (m *mender) knownWord(h *Header, word string, isFirst bool) (*spec.Channel, int) {
	messages := m.Messages
	// What follows must begin another word, as in assistantfinal and finalThe.
	begins := func(known string) bool {
		rest, ok := strings.CutPrefix(word, known)
		return ok && (rest == "" || h.Stripped || rest[0] < 'a' || rest[0] > 'z' || strings.HasPrefix(rest, messages.Recipient) ||
			slices.ContainsFunc(messages.Channels, func(c spec.Channel) bool { return strings.HasPrefix(rest, c.Name) }))
	}
	if messages.Role != "" && !h.hasChannel && begins(messages.Role) {
		return nil, len(messages.Role)
	}
	for i := range messages.Channels {
		switch channel := &messages.Channels[i]; {
		case begins(channel.Name) && (h.field == spec.ChannelField || !h.hasChannel):
			h.Stripped = h.Stripped || isFirst && channel.Reasoning && len(word) > len(channel.Name) && m.strippedHeaderFollows()
			return channel, len(channel.Name)
		case h.field == spec.ChannelField && editDistance(fold(nil, []byte(word)), channel.Name) <= len(channel.Name)/4:
			return channel, len(word)
		}
	}
	return nil, 0
}

// strippedHeaderFollows looks for the evidence that an engine has removed the markers: analysisThe user…assistantfinal
func (m *mender) strippedHeaderFollows() bool {
	held := m.c.Text[:min(len(m.c.Text), MaxHeld)]
	found := slices.ContainsFunc(m.Messages.Channels, func(c spec.Channel) bool { return bytes.Contains(held, []byte(m.Messages.Role+c.Name)) })
	m.c.RanOut = m.c.RanOut || !found && len(held) < MaxHeld && !m.c.Done
	return found
}

func (h *Header) address(name string, m *spec.Messages) {
	switch {
	case name == m.Role && h.authored: // <|start|>functions.run_shell to=assistant
		h.OtherSpeaker = true
	case name == m.Role || name == "all" || name == "" || slices.Contains(m.OtherRoles, name):
		h.Irregular = true
	default:
		h.Irregular, h.ambiguous = h.Irregular || h.IsCall, h.ambiguous || h.IsCall && h.Recipient != name
		h.Recipient, h.IsCall = name, true
	}
}

func (l *Lexicon) isHeaderWord(word string) bool {
	m := l.Messages
	return m != nil && (slices.Contains(m.ContentTypes, word) || slices.ContainsFunc(m.Channels, func(c spec.Channel) bool { return c.Name == word }))
}

// readHeader reads the head of a call that is a message.
func (m *mender) readHeader() Fault {
	h := m.Header(m.c, m.tools, m.place.Opened, false)
	m.Body = h.End
	m.Repairs.Note(BadHeader, h.Irregular || m.place.Tentative)
	switch {
	case !h.IsCall || h.OtherSpeaker:
		return NoCall
	case h.ambiguous:
		return BadName
	case h.Recipient == "":
		return ""
	}
	return m.setName(h.Recipient, true)
}
