package parser

// maxQuoted is how much output may follow a marker before its code span or fence must have closed.
const maxQuoted = 4096

const minFence = 3

// quoteTracker decides which markers stand inside Markdown code.
type quoteTracker struct {
	// here follows the parser, and ahead looks for the end of the code that is open here.
	here, ahead markdown
	// verdict is what ahead found. It holds for every marker before ahead.at.
	verdict codeEnd
	// waiting is set while a marker is held for it.
	waiting bool
}

// codeEnd is the fate of an open code span or fence.
type codeEnd uint8

const (
	stillOpen codeEnd = iota
	closed
	abandoned
)

func (q *quoteTracker) reset(at int) {
	*q = quoteTracker{here: markdown{at: at}}
}

// forgetCode goes on after the words of a broken call. Code that they left open quotes nothing.
func (q *quoteTracker) forgetCode(buf []byte, words Span) {
	q.reset(min(words.Start, words.End))
	q.advance(buf, words.End)
	m := &q.here
	m.opener, m.dangling = 0, m.dangling || m.opener >= minFence
}

func (q *quoteTracker) advance(buf []byte, to int) {
	for m := &q.here; m.at < to; m.at++ {
		if c := buf[m.at]; m.run == 0 && c > ' ' && c != '`' && c != '~' {
			m.midLine, m.previous = true, c
		} else {
			m.step(c)
		}
	}
}

// isQuoted says whether t is inside code that closes.
func (p *Parser) isQuoted(t *tag) finding {
	q := &p.quotes
	q.advance(p.buf, t.Start+1)
	q.waiting = false
	if q.here.opener == 0 {
		return absent
	}
	if q.ahead.at <= t.Start {
		q.ahead, q.verdict = q.here, stillOpen
	}
	limit := t.End + maxQuoted
	for ; q.verdict == stillOpen && q.ahead.at < min(limit, len(p.buf)); q.ahead.at++ {
		q.verdict = q.ahead.step(p.buf[q.ahead.at])
	}
	if q.verdict == stillOpen && q.ahead.at < limit {
		if !p.eof {
			q.waiting = true
			return undecided
		}
		if q.verdict = q.ahead.step('\n'); q.verdict == stillOpen {
			q.verdict = abandoned
		}
	}
	if q.verdict == closed {
		return found
	}
	return absent
}

// markdown is a scanner for code spans and fences.
type markdown struct {
	at       int
	previous byte
	midLine  bool

	// run counts the backticks or tildes just read.
	run                          int
	runBeginsLine, runAfterBlank bool

	// opener is the length of the run that opened code, or 0.
	opener     int
	openerByte byte
	// A fence is still on its firstLine. A loose opener has a blank after it, as a stray backtick has.
	fence, firstLine, loose bool
	// dangling is set after a fence that opened in mid-line. It quotes nothing, but its closer opens nothing either.
	dangling bool
}

func (m *markdown) step(c byte) (end codeEnd) {
	if m.run > 0 && c != m.previous {
		end = m.endRun(c)
	}
	switch {
	case c == '`' || c == '~':
		if m.run == 0 {
			m.runBeginsLine, m.runAfterBlank = !m.midLine, isBlank(m.previous)
		}
		m.run++
		m.midLine = true
	case c == '\n':
		if m.opener > 0 && !m.fence {
			m.opener, m.dangling = 0, m.dangling || m.opener >= minFence
			if end == stillOpen {
				end = abandoned
			}
		}
		m.midLine, m.firstLine = false, false
	case !isBlank(c):
		m.midLine = true
	}
	m.previous = c
	return end
}

// endRun weighs the run of backticks or tildes before next.
func (m *markdown) endRun(next byte) (end codeEnd) {
	run, mark := m.run, m.previous
	m.run = 0
	if m.opener > 0 {
		if end = m.closedBy(run, mark, next); end == stillOpen {
			return end
		}
		if m.opener = 0; end == closed {
			return end
		}
	}
	fence := run >= minFence && m.runBeginsLine
	if fence && m.dangling {
		if m.dangling = false; !isLetter(next) {
			return end
		}
	}
	if fence || mark == '`' {
		m.opener, m.openerByte, m.fence, m.firstLine, m.loose = run, mark, fence, true, isBlank(next)
	}
	return end
}

// closedBy abandons the open code if the run can only be opening other code.
func (m *markdown) closedBy(run int, mark, next byte) codeEnd {
	switch {
	case mark != m.openerByte || run < m.opener:
		return stillOpen
	case m.fence && m.runBeginsLine && isLetter(next) && run == m.opener:
		return abandoned
	case m.fence && m.runBeginsLine:
		return closed
	case run != m.opener || !m.firstLine:
		return stillOpen
	case m.loose && m.runAfterBlank && (isLetter(next) || isDigit(next) || next == '<'):
		return abandoned
	}
	return closed
}
