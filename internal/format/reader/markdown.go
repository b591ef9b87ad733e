package reader

import (
	"strings"

	"gasket/internal/format/scan"
)

const minFence = 3

// Markdown follows the code spans and fences of a text. It is plain data, so a copy can look ahead.
type Markdown struct {
	// At is the offset of the next byte.
	At int
	// Markers, if set, marks the bytes besides < with which a marker can begin.
	Markers *[256]bool

	previous byte
	line     lineStart
	margin   margin

	// run counts the backticks or tildes just read, and runLine is what stood before them.
	run           int
	runLine       lineStart
	runMargin     margin
	runAfterBlank bool

	// opener is the length of the run that opened code, or 0.
	opener       int
	openerByte   byte
	openerMargin margin
	// nested counts the fences with a language that are open inside it, and closing is set after a run that closes one if its line ends there.
	nested  int
	closing bool
	// A fence is still on its firstLine. A loose opener has a blank after it, as a stray backtick has.
	fence, firstLine, loose bool
	// dangling is set after a fence that opened in mid-line. It quotes nothing, but its closer opens nothing either.
	dangling bool
}

// margin is the width and the quote markers of a line's start.
type margin struct{ width, quotes int }

// holds reports whether a run at other stands at the level of a fence that opened at m, and not in its text.
func (m margin) holds(other margin) bool { return other.quotes <= m.quotes && other.width < m.width+4 }

func (m margin) then(c byte) margin {
	switch c {
	case '\n':
		return margin{}
	case '\t':
		m.width += 3
	case '>':
		m.quotes++
	}
	return margin{m.width + 1, m.quotes}
}

// lineStart is what a line holds so far.
type lineStart uint8

const (
	// indented is blanks and quote markers, after which a fence may open or close. After a list's marker it may only open.
	indented lineStart = iota
	listed
	inNumber
	afterBullet
	midLine
)

func (l lineStart) then(c byte) lineStart {
	switch {
	case c == '\n':
		return indented
	case l == afterBullet && scan.IsBlank(c):
		return listed
	case l == inNumber && (c == '.' || c == ')'), l <= listed && (c == '-' || c == '*' || c == '+'):
		return afterBullet
	case l <= inNumber && scan.IsDigit(c):
		return inNumber
	case l <= listed && (c == '>' || scan.IsBlank(c)):
		return l
	}
	return midLine
}

// CodeEnd is the fate of an open code span or fence.
type CodeEnd uint8

// The values of a CodeEnd.
const (
	StillOpen CodeEnd = iota
	Closed
	// Abandoned is a span that its line ends, and Reopened a fence inside which another opens with a language.
	Abandoned
	Reopened
)

// InCode reports whether a span or a fence is open.
func (m *Markdown) InCode() bool { return m.opener > 0 }

// InFence reports whether a fence is open.
func (m *Markdown) InFence() bool { return m.opener > 0 && m.fence }

// Advance reads text up to an offset.
func (m *Markdown) Advance(text []byte, to int) {
	for m.At < to {
		if m.Step(text[m.At]); m.line == midLine && m.run == 0 && !m.closing {
			at := m.At
			for at < to && text[at] != '\n' && text[at] != '`' && text[at] != '~' {
				at++
			}
			m.At, m.previous = at, text[at-1]
		}
	}
}

// Step reads one byte, and says whether it has ended the code that was open.
func (m *Markdown) Step(c byte) (end CodeEnd) {
	if m.run > 0 && c != m.previous {
		end = m.endRun(c)
	}
	if m.closing && !scan.IsBlank(c) {
		end = m.closeFence(c)
	}
	switch {
	case c == '`' || c == '~':
		if m.run == 0 {
			m.runLine, m.runMargin, m.runAfterBlank = m.line, m.margin, scan.IsBlank(m.previous)
		}
		m.run++
	case c == '\n' && m.opener > 0 && !m.fence:
		if m.opener, m.dangling = 0, m.dangling || m.opener >= minFence; end == StillOpen {
			end = Abandoned
		}
	}
	m.previous, m.line, m.margin, m.firstLine = c, m.line.then(c), m.margin.then(c), m.firstLine && c != '\n'
	m.At++
	return end
}

// endRun judges the run of backticks or tildes before next.
func (m *Markdown) endRun(next byte) (end CodeEnd) {
	run, mark := m.run, m.previous
	if m.run = 0; m.opener > 0 {
		if end = m.closedBy(run, mark, next); end == StillOpen || end == Reopened {
			return end
		}
		if m.opener = 0; end == Closed {
			return end
		}
	}
	fence := run >= minFence && m.runLine <= listed
	if fence && m.dangling {
		if m.dangling = false; !scan.IsLetter(next) {
			return end
		}
	}
	if fence || mark == '`' {
		m.opener, m.openerByte, m.fence, m.firstLine, m.loose = run, mark, fence, true, scan.IsBlank(next)
		m.openerMargin, m.nested = m.runMargin, 0
	}
	return end
}

func (m *Markdown) closedBy(run int, mark, next byte) CodeEnd {
	switch {
	case mark != m.openerByte || run < m.opener:
		return StillOpen
	case m.fence && m.runLine == indented && !m.openerMargin.holds(m.runMargin):
		return StillOpen
	case m.fence && m.runLine == indented && scan.IsLetter(next):
		m.nested++
		return Reopened
	case m.fence && m.runLine == indented:
		m.closing = true
		return StillOpen
	case run != m.opener || !m.firstLine:
		return StillOpen
	case m.loose && m.runAfterBlank && (scan.IsLetter(next) || scan.IsDigit(next) || next == '<'):
		return Abandoned // the run can only be opening other code
	}
	return Closed
}

// closeFence judges a closing run by the first byte after it that is no blank. A marker may follow it as a line break does.
func (m *Markdown) closeFence(next byte) CodeEnd {
	switch m.closing = false; {
	case next != '\n' && next != '<' && (m.Markers == nil || !m.Markers[next] || scan.IsLetter(next)):
	case m.nested > 0:
		m.nested--
	default:
		m.opener = 0
		return Closed
	}
	return StillOpen
}

// OpenCode returns a short text that leaves the same code open as text does.
func OpenCode(text string) string {
	var m Markdown
	m.Advance([]byte(text+"."), len(text)+1)
	opener := strings.Repeat(string(rune(m.openerByte)), m.opener)
	if m.InFence() {
		return strings.Repeat(">", m.openerMargin.quotes) + strings.Repeat(" ", m.openerMargin.width-m.openerMargin.quotes) + opener + "\n"
	}
	return opener
}
