package parser

import "bytes"

// speech holds back whitespace that may turn out to be a marker's padding.
type speech struct {
	gap []byte
	// kept is how much of gap came before the first of a row of calls. What stands between calls is dropped.
	kept      int
	afterCall bool
	// framed is set while only whitespace has followed a marker, and marked once one has followed the last text.
	framed, marked bool
	started        [2]bool
}

// say passes text on to the current section.
func (p *Parser) say(text []byte) {
	s := &p.speech
	if s.framed {
		rest := bytes.TrimLeft(text, " \t\r\n")
		p.hold(text[:len(text)-len(rest)])
		if text = rest; len(text) == 0 {
			return
		}
		if p.onlyCalls {
			p.overrun()
			return
		}
		p.beginSpeech()
	}
	end := len(text)
	for p.lexicon.padded && end > 0 && text[end-1] == '\n' {
		end--
	}
	if end > 0 {
		p.emit(s.gap)
		p.emit(text[:end])
		s.gap, s.started[p.section] = s.gap[:0], true
	}
	p.hold(text[end:])
}

// beginSpeech is called at the first word after a marker.
func (p *Parser) beginSpeech() {
	s := &p.speech
	if !s.started[p.section] && p.lexicon.padded {
		s.gap = s.gap[bytes.LastIndexByte(s.gap, '\n')+1:]
	}
	s.framed, s.marked, s.afterCall = false, false, false
	p.dropDrafts()
}

func (p *Parser) hold(space []byte) {
	s := &p.speech
	s.gap = append(s.gap, space...)
	if excess := len(s.gap) - maxPadding; excess > 0 {
		if s.started[p.section] && !p.onlyCalls {
			p.emit(s.gap[:excess])
		}
		s.gap = append(s.gap[:0], s.gap[excess:]...)
	}
}

// markSpeech notes that a marker was dropped.
func (p *Parser) markSpeech() { p.speech.framed, p.speech.marked = true, true }

// pauseSpeech notes that a call begins.
func (p *Parser) pauseSpeech() {
	s := &p.speech
	if s.afterCall {
		s.gap = s.gap[:min(s.kept, len(s.gap))]
	}
	s.kept, s.afterCall = len(s.gap), true
	p.markSpeech()
}

// enter begins a section after a marker. Whitespace before the marker is padding.
func (p *Parser) enter(section EventKind, marker Span) {
	if p.section == Reasoning {
		p.thoughts = append(p.thoughts, Span{p.thought.Start, marker.End})
		p.thought.End = marker.Start
	}
	if section == Reasoning {
		p.thought.Start = marker.Start
	}
	p.section, p.pos, p.mode = section, marker.End, inProse
	p.speech.gap, p.speech.afterCall = nil, false
	p.markSpeech()
	p.quotes.reset(marker.End)
	p.debris, p.block = debris{}, block{}
}

// endSpeech sends the whitespace that the output ends with, unless it is padding.
func (p *Parser) endSpeech() {
	if s := &p.speech; s.started[p.section] && !s.marked && !p.onlyCalls {
		p.emit(s.gap)
	}
	p.speech.gap = nil
}

// overrun notes, once, that output after the end of the turn is dropped.
func (p *Parser) overrun() {
	if !p.overran {
		p.overran = true
		p.repair(AfterTurn)
	}
}
