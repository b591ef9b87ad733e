package parser

// passWords is a short way through readProse for most of what a model writes: ASCII that can begin nothing,
// in the middle of a line that is already being sent. It takes text only where the long way would just pass it on.
func (p *Parser) passWords(text []byte) bool {
	s, line := &p.speech, &p.quotes.here
	if p.mode != inProse || p.pos != len(p.buf) || p.pause != nil || len(text) == 0 ||
		s.framed || len(s.gap) > 0 || !s.started[p.section] || line.at != p.pos || !line.midLine || line.run > 0 ||
		p.stripped || p.pos < p.debris.until || p.options.PauseAtAnswer && p.section == Content || len(p.events) > 0 {
		return false
	}
	for _, c := range text {
		if !p.lexicon.inert[c] {
			return false
		}
	}
	p.buf = append(p.buf, text...)
	p.pos = len(p.buf)
	line.at, line.previous = p.pos, text[len(text)-1]
	p.out = append(p.out[:0], text...)
	p.events = append(p.events, Event{Kind: p.section, Text: p.out})
	return true
}

// markInert finds the bytes that mean nothing to the markers, to Markdown's code or to the framing of lines.
func (l *lexicon) markInert() {
	for c := byte(' '); c <= '~'; c++ {
		l.inert[c] = !l.starts[c] && c != '`' && c != '~'
	}
}
