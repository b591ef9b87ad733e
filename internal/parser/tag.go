package parser

import (
	"bytes"
	"sort"
	"strings"

	"gasket/internal/dialect"
)

// tag is a marker found in the output, perhaps damaged.
type tag struct {
	Span
	role  dialect.Role
	trust trust
	// closer is set for any closing tag, even one whose word is unknown.
	closer bool
	// exact is set if the spelling is the dialect's own, and unclosed if the last bracket is missing.
	exact, unclosed bool
	// sameWord is set if at most the decoration differs, and sound if it is also closed, or has a sigil.
	sameWord, sound bool
	// cut is set if the token limit fell inside it.
	cut bool
	attributes
}

// trust is how sure it is that a tag is markup.
type trust uint8

const (
	// spelt is a control token written in ordinary tokens.
	spelt trust = iota
	// doubtful is markup inside a call, and text elsewhere.
	doubtful
	// bare has lost its sigil: markup where tools were declared.
	bare
	certain
)

// finding is the result of looking for something in output that may be incomplete.
type finding uint8

const (
	absent finding = iota
	found
	// undecided needs more output.
	undecided
)

// tagAt reads the marker that starts at buf[at].
func (p *Parser) tagAt(at int) (t tag, result finding) {
	if at == len(p.buf) || !p.lexicon.starts[p.buf[at]] {
		return t, absent
	}
	if t, result = p.literalAt(at); result == absent && len(p.lexicon.entries) > 0 {
		t, result = p.shapedAt(at)
	}
	if result == absent {
		if token, ok := p.controlIn(at, at+1); ok && token.Start == at {
			return tag{Span: token, trust: certain, exact: true}, found
		}
	}
	return t, result
}

func (p *Parser) literalAt(at int) (tag, finding) {
	for _, marker := range p.lexicon.literals {
		c := cursor{text: p.buf, at: at}
		switch {
		case c.take(marker.Text):
			t := tag{Span: Span{at, c.at}, role: marker.Role, trust: certain, exact: true}
			p.checkSpelling(&t, marker.Text)
			return t, found
		case c.ranOut && !p.eof:
			return tag{}, undecided
		case c.ranOut && p.cut && len(p.buf)-at > 1:
			return p.cutTag(at, false), found
		}
	}
	return tag{}, absent
}

func (p *Parser) shapedAt(at int) (tag, finding) {
	s := p.lexicon.scanShape(p.buf[at:])
	switch {
	case s.ranOut && !p.eof:
		return tag{}, undecided
	case s.ranOut && p.cut && p.lexicon.mayBegin(&s, p.buf[at:]):
		return p.cutTag(at, s.slash || s.wordLen > 0 && !s.leftBar && p.lexicon.closesByBar()), found
	}
	t := tag{Span: Span{at, at + s.end}, closer: s.slash, unclosed: !s.closed}
	e, how, ambiguous := p.lexicon.closest(&s)
	if e == nil || how == extended && !s.closed {
		if glued := p.gluedAt(at, &s, &t); glued != nil {
			e, how = glued, shortened
			ambiguous = t.End-t.Start < e.wordStart+minShortened
		}
	}
	var ok bool
	if t.trust, ok = p.lexicon.trustOf(&s, e, how); !ok {
		return tag{}, absent
	}
	if e != nil && !ambiguous {
		t.role, t.closer, t.sameWord = e.Role, s.slash || e.closesByBar(), how == same
		t.exact = bytes.HasPrefix(p.buf[at:], []byte(strings.TrimSuffix(e.Text, "="))) && how == same
	}
	if t.takesAttributes(&s) {
		if result := p.readAttributes(&t, at+s.wordEnd); result != found {
			return tag{}, result
		}
		if s.sigil == nil && t.unclosed && !t.named && !t.cut {
			t.trust = min(t.trust, doubtful)
		}
	}
	t.sound = t.sameWord && !t.unclosed || s.sigil != nil
	p.checkSpellingOf(&t, &s, e)
	return t, found
}

func (t *tag) takesAttributes(s *shape) bool {
	return t.role == dialect.NamedCallOpen || t.role == dialect.ParameterOpen ||
		t.role == dialect.Noise && s.sigil != nil && !s.slash && !s.closed
}

func (p *Parser) cutTag(at int, closer bool) tag {
	return tag{Span: Span{at, len(p.buf)}, trust: certain, closer: closer, cut: true}
}

// mayBegin reports whether text, which ends inside the shape s, could be the start of a marker.
func (l *lexicon) mayBegin(s *shape, text []byte) bool {
	if s.sigil != nil || s.leftBar && (l.bar != "" || len(l.sigils) > 0) {
		return true
	}
	if text[0] != '<' {
		return len(text) > len(wideBar)
	}
	for i := range l.entries {
		e := &l.entries[i]
		if strings.HasPrefix(e.Text, string(text)) || e.slash == s.slash && !e.leftBar && bytes.HasPrefix(e.word(), s.word()) {
			return true
		}
	}
	return false
}

// closesByBar reports whether the dialect's closers are written <word|>.
func (l *lexicon) closesByBar() bool {
	for i := range l.entries {
		if l.entries[i].closesByBar() {
			return true
		}
	}
	return false
}

// gluedAt finds a marker that lost its end and runs into the text after it, as in "<|messageHello".
func (p *Parser) gluedAt(at int, s *shape, t *tag) *entry {
	var best *entry
	longest := 0
	for i := range p.lexicon.entries {
		e := &p.lexicon.entries[i]
		n := commonPrefix(p.buf[at:at+s.wordEnd], e.Text)
		letters := n - e.wordStart
		enough := letters >= minShortened && s.sigil != nil || letters >= 5 && e.Kind == dialect.Own ||
			letters >= 0 && e.leftBar && s.wordLen > 0 && !s.rightBar && (letters >= minShortened || !s.separated)
		if !s.closed && enough && n > longest {
			best, longest = e, n
		}
	}
	if best != nil {
		t.End = at + longest
	}
	return best
}

func commonPrefix(text []byte, s string) int {
	n := 0
	for n < len(text) && n < len(s) && text[n] == s[n] {
		n++
	}
	return n
}

// trustOf weighs a shape that resembles e, which may be nil. It returns false for plain text.
func (l *lexicon) trustOf(s *shape, e *entry, how likeness) (trust, bool) {
	switch {
	case s.sigil != nil:
		return certain, true
	case e == nil:
		return certain, l.isBarred(s)
	case s.decorated():
		return certain, s.closed || s.leftBar || how >= near
	case e.leftBar || e.rightBar:
		// Without its bars, <end> is anyone's tag.
		return certain, e.distinctive && how >= near
	case e.sigil != nil && how == same:
		return bare, true
	case e.sigil != nil || e.Kind == dialect.Borrowed:
		return doubtful, true
	case how == same && (s.closed || s.slash || e.distinctive || e.Kind == dialect.Common):
		return certain, true
	case e.distinctive && (how != shortened || !s.closed && (s.slash || s.wordLen >= 5)):
		return certain, true
	}
	return doubtful, true
}

// isBarred reports whether an unknown word is dressed as the dialect's control tokens are.
func (l *lexicon) isBarred(s *shape) bool {
	if l.bar == "" || s.wordLen == 0 {
		return false
	}
	if s.closed && l.closesByBar() {
		return s.leftBar || s.rightBar
	}
	return s.ownBar && (s.rightBar || s.separated)
}

func (p *Parser) checkSpellingOf(t *tag, s *shape, e *entry) {
	switch {
	case p.options.IsControl == nil:
	case s.sigil != nil && s.sigil.barred:
		if bytes.Contains(p.buf[t.Start:t.End], []byte(s.sigil.text)) {
			p.checkSpelling(t, s.sigil.text)
		}
	case e != nil && t.exact:
		p.checkSpelling(t, e.Text)
	case s.closed:
		p.checkSpelling(t, string(p.buf[t.Start:t.End]))
	case s.leftBar && t.role == dialect.Noise:
		t.trust = spelt // as in "f <|x", which is text where markers are tokens
	}
}

// checkSpelling distrusts a tag that holds token in ordinary tokens.
func (p *Parser) checkSpelling(t *tag, token string) {
	if p.options.IsControl == nil {
		return
	}
	if _, ok := p.controlIn(t.Start, t.End); !ok && p.options.IsControl(token) {
		t.trust = spelt
	}
}

// controlIn returns the first control token that starts in buf[from:to].
func (p *Parser) controlIn(from, to int) (Span, bool) {
	i := sort.Search(len(p.controls), func(i int) bool { return p.controls[i].Start >= from })
	if i == len(p.controls) || p.controls[i].Start >= to {
		return Span{}, false
	}
	return p.controls[i], true
}

// maxPadding bounds the whitespace that a look-ahead steps over.
const maxPadding = 256

// next looks past whitespace. It returns where that ends, and the tag there if there is one.
func (p *Parser) next(from int) (at int, t tag, result finding) {
	c := cursor{text: p.buf, at: from}
	c.takeWhile(maxPadding, isSpace)
	if c.at == len(p.buf) && !p.eof {
		return c.at, t, undecided
	}
	t, result = p.tagAt(c.at)
	return c.at, t, result
}

// opensCall reports whether the tag can begin a call, and closesCall whether it can end one.
func (t *tag) opensCall() bool {
	return t.role == dialect.WrapOpen || t.role == dialect.CallOpen || t.role == dialect.NamedCallOpen
}

func (t *tag) closesCall() bool {
	return t.role == dialect.CallClose || t.role == dialect.WrapClose || t.endsMessage()
}

func (t *tag) endsMessage() bool {
	return t.role == dialect.MessageClose || t.role == dialect.CallStop || t.role == dialect.TurnEnd
}

func (t *tag) opensArgument() bool {
	return t.role == dialect.ParameterOpen || t.role == dialect.KeyOpen || t.role == dialect.Noise && t.named
}
