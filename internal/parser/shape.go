package parser

import "bytes"

const (
	// maxWord bounds the name of a tag.
	maxWord = 48
	wideBar = "｜"
	// wideUnderscore joins the words of DeepSeek's tokens.
	wideUnderscore = "▁"
)

// shape is a tag taken apart, whatever it means:
//
//	<  /  bars  sigil  bars  word  bars  /  >
type shape struct {
	slash, leftBar, rightBar, closed bool
	// ownBar is set if the left bar is the dialect's.
	ownBar bool
	sigil  *sigil
	// letters holds the word in lower case, without its separators or a namespace.
	letters [maxWord]byte
	wordLen int
	// separated is set if the word had an underscore.
	separated bool
	// wordStart, wordEnd and end are offsets in the text.
	wordStart, wordEnd, end int
	// ranOut is set if the text ended where the shape could have gone on.
	ranOut bool
}

func (s *shape) word() []byte      { return s.letters[:s.wordLen] }
func (s *shape) decorated() bool   { return s.sigil != nil || s.leftBar || s.rightBar }
func (s *shape) closesByBar() bool { return s.rightBar && !s.leftBar }

// cursor walks over text that may be incomplete.
type cursor struct {
	text []byte
	at   int
	// ranOut is set once an answer depended on bytes that are not there.
	ranOut bool
}

// take steps over s if it comes next.
func (c *cursor) take(s string) bool {
	n := min(len(s), len(c.text)-c.at)
	if string(c.text[c.at:c.at+n]) != s[:n] {
		return false
	}
	if n < len(s) {
		c.ranOut = true
		return false
	}
	c.at += n
	return true
}

// peek returns the next byte, or 0 at the end.
func (c *cursor) peek() byte {
	if c.at == len(c.text) {
		c.ranOut = true
		return 0
	}
	return c.text[c.at]
}

// takeWhile steps over at most limit bytes that pass the test, and returns them.
func (c *cursor) takeWhile(limit int, test func(byte) bool) []byte {
	start := c.at
	for c.at-start < limit {
		if next := c.peek(); c.at == len(c.text) || !test(next) {
			break
		}
		c.at++
	}
	return c.text[start:c.at]
}

func (c *cursor) takeBars() bool {
	start := c.at
	for range 3 {
		if !c.take("|") && !c.take(wideBar) {
			break
		}
	}
	return c.at > start
}

// scanShape reads the tag at the start of text. A barred sigil starts one even without a bracket.
func (l *lexicon) scanShape(text []byte) (s shape) {
	c := cursor{text: text}
	bracket := c.take("<")
	s.slash = bracket && c.take("/")
	s.ownBar = l.bar != "" && bytes.HasPrefix(text[c.at:], []byte(l.bar))
	s.leftBar = c.takeBars()
	l.scanSigil(&c, &s)
	if s.sigil == nil && !bracket {
		return shape{ranOut: c.ranOut}
	}
	s.scanWord(&c)
	s.rightBar = c.takeBars()
	s.end = c.at
	if s.wordLen > 0 || s.sigil != nil {
		c.takeWhile(2, isBlank)
	}
	if c.take(">") || c.take("/>") {
		s.closed, s.end = true, c.at
	}
	s.ranOut = c.ranOut
	return s
}

func (l *lexicon) scanSigil(c *cursor, s *shape) {
	for i := range l.sigils {
		sigil, start := &l.sigils[i], c.at
		if !c.take(sigil.core) {
			continue
		}
		if sigil.barred {
			if !c.takeBars() && !s.leftBar {
				c.at = start
				continue
			}
			s.leftBar = false
			if c.take(" ") && !isLetter(c.peek()) {
				c.at--
			}
		}
		s.sigil = sigil
		return
	}
}

func (s *shape) scanWord(c *cursor) {
	s.wordStart = c.at
	for c.at-s.wordStart < maxWord {
		switch b := c.peek(); {
		case isLetter(b) || isDigit(b):
			s.letters[s.wordLen] = b | 0x20
			s.wordLen++
		case b == ':' && s.wordLen > 0 && !s.decorated():
			s.wordLen = 0
		case (b == '_' || b == '-') && s.wordLen > 0:
			s.separated = s.separated || b == '_'
		case b == wideUnderscore[0] && c.take(wideUnderscore):
			continue
		default:
			s.wordEnd = c.at
			return
		}
		c.at++
	}
	s.wordEnd = c.at
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isBlank(c byte) bool  { return c == ' ' || c == '\t' || c == '\r' }
func isSpace(c byte) bool  { return isBlank(c) || c == '\n' }
