package parser

import (
	"bytes"
	"slices"
	"strings"

	"gasket/internal/dialect"
	"gasket/internal/parser/lenient"
)

// Nothing escapes a marker inside a tagged value, so only what follows a closer says whether it ends the value.
// An end that is certain is taken at once. The best of the others is taken if the output stops with none.

// maxRescans bounds how often the parser goes back to an uncertain end, which keeps the work linear.
const maxRescans = 16

// taggedValue is the value that is being read.
type taggedValue struct {
	key      string
	declared declaredType
	start    int
	// trust is that of its opener. A tag with less does not speak for the structure.
	trust trust
	// parameters and calls count the openers quoted in the value that have not closed.
	parameters, calls int
	// quotedCall is set once such a call has closed. The closers of its wrapper end nothing.
	quotedCall bool

	// best is the likeliest end so far, and doubt the first place where the value might end.
	best  ending
	doubt int
	// lastTag is where the last tag in the value starts.
	lastTag int
	// thinkClose is where a draft may have been given up.
	thinkClose int
	// swallowed is set if the value holds a closer that stands as its own would.
	swallowed bool
	// callEnded is set if the call's closer came after one of the value's own.
	callEnded bool
	// proseFollows is set if no markup at all comes after its closer.
	proseFollows bool

	// shown is how far the value went out under Options.Preview, and preview the arguments with it.
	shown   int
	preview []byte
}

// ending is a place where a value may end.
type ending struct {
	// at is the end of the value, and next where parsing goes on.
	at, next int
	closer   closerKind
	// atOpener is set if another call opens there.
	atOpener bool
}

// closerKind ranks the evidence for an ending.
type closerKind uint8

const (
	noEnding closerKind = iota
	missingCloser
	misspelledCloser
	exactCloser
)

func (p *Parser) beginValue(key string, opener *tag) {
	c := &p.call
	c.value = taggedValue{key: key, declared: opener.declared, start: opener.End, trust: opener.trust}
	c.keys = append(c.keys, key)
	if p.calls.Style != dialect.TaggedArguments {
		// A grammar could not go on in this syntax.
		c.note(MendedArguments)
		c.frozen = true
	}
	p.pos, p.mode = opener.End, inValue
}

func (p *Parser) readValue() bool {
	starts := &p.lexicon.starts
	for p.mode == inValue && p.pause == nil {
		for p.pos < len(p.buf) && !starts[p.buf[p.pos]] {
			p.pos++
		}
		if p.pos == len(p.buf) && p.eof {
			p.endUnclosedValue()
			return true
		}
		t, result := p.tagAt(p.pos)
		if result == found {
			result = p.weigh(&t)
		}
		if result == undecided || p.pos == len(p.buf) && p.mode == inValue {
			p.previewValue()
			return false
		}
		if result == absent {
			p.pos = max(p.pos+1, t.End)
		}
	}
	return true
}

// weigh ends the value at t and returns found, or returns absent if t is data for now.
func (p *Parser) weigh(t *tag) finding {
	v := &p.call.value
	if t.End == len(p.buf) && !p.eof {
		return undecided
	}
	p.restoreSlash(t)
	result := absent
	switch {
	case t.cut:
	case t.role == dialect.ThinkClose:
		if p.section == Reasoning && v.thinkClose == 0 && t.trust == certain {
			v.thinkClose = t.Start
		}
		return absent
	case t.opensArgument():
		result = p.weighOpener(t)
	case t.opensCall():
		if v.calls == 0 && p.speaksForStructure(t) && (t.role != dialect.WrapOpen || p.calls.BlockOpen == "") {
			v.consider(ending{at: t.Start, next: t.Start, closer: missingCloser, atOpener: true})
		}
		if t.role != dialect.WrapOpen || p.calls.Enveloped {
			v.calls++
		}
	case t.role == dialect.KeyClose && p.closesDueKey(t):
		p.takeEnding(v.best)
		return found
	case t.role == dialect.KeyClose:
		v.swallowed = v.swallowed || v.best.closer == exactCloser && v.parameters == 0 && v.calls == 0
	case t.closer:
		result = p.weighCloser(t)
	}
	if result == absent {
		v.lastTag = t.Start
	}
	return result
}

// closesDueKey reports whether all that stands between the value's closer and t is a key that lost its opener.
func (p *Parser) closesDueKey(t *tag) bool {
	v := &p.call.value
	return v.best.closer == exactCloser && v.lastTag == v.best.at && v.parameters == 0 && v.calls == 0 &&
		p.speaksForStructure(t) && p.call.awaits(string(bytes.TrimSpace(p.buf[v.best.next:t.Start])))
}

// restoreSlash reads "/｜DSML｜parameter>" as the closer that it is.
func (p *Parser) restoreSlash(t *tag) {
	if p.buf[t.Start] != '<' && t.Start > p.call.value.start && p.buf[t.Start-1] == '/' && !t.named {
		t.Start--
		t.role, t.closer, t.exact = dialect.Noise, true, false
	}
}

// speaksForStructure reports whether t is as much markup as the value's opener, and not in quotation marks.
func (p *Parser) speaksForStructure(t *tag) bool {
	v := &p.call.value
	isQuoted := t.Start > v.start && p.buf[t.Start-1] == '`' && t.End < len(p.buf) && p.buf[t.End] == '`'
	return t.trust >= v.trust && !isQuoted
}

// weighOpener ends the value if the next argument opens: one that the tool has and the call still lacks.
func (p *Parser) weighOpener(t *tag) finding {
	c, v := &p.call, &p.call.value
	key, result := p.keyOf(t)
	if result == undecided {
		return undecided
	}
	isEmpty := t.Start-v.start <= 1 && len(bytes.TrimSpace(p.buf[v.start:t.Start])) == 0
	isDue := key != "" && !slices.Contains(c.keys, key) && !c.isForeignKey(key)
	switch {
	case key == v.key && isEmpty && t.exact && t.role == dialect.ParameterOpen:
		c.note(StrayMarker)
		v.start, p.pos = t.End, t.End
		return found
	case (isDue || v.callEnded) && v.calls == 0 && v.parameters == 0 && p.speaksForStructure(t):
		p.takeEnding(ending{at: t.Start, next: t.Start, closer: missingCloser})
		return found
	case t.role == dialect.ParameterOpen && !t.named && v.calls == 0 && v.parameters == 0 && p.speaksForStructure(t):
		if result := p.weighSlashless(t); result != absent {
			return result
		}
	}
	if t.sameWord && t.trust >= v.trust {
		v.parameters++
	}
	return absent
}

// weighSlashless takes an opener with no key for a closer that lost its slash, if only structure can follow it.
func (p *Parser) weighSlashless(t *tag) finding {
	follow, result := p.followingTags(t)
	if result == undecided {
		return undecided
	}
	if !follow.structural || !follow.confirms(misspelledCloser, true, p.cut) {
		return absent
	}
	p.takeEnding(ending{at: t.Start, next: t.End, closer: misspelledCloser})
	return found
}

// keyOf returns the key that an argument's opener carries or is followed by.
func (p *Parser) keyOf(t *tag) (string, finding) {
	if t.role != dialect.KeyOpen {
		return strings.TrimSpace(string(p.buf[t.name.Start:t.name.End])), found
	}
	c := cursor{text: p.buf, at: t.End}
	key := c.takeWhile(maxName, func(b byte) bool { return b != '<' })
	return strings.TrimSpace(string(key)), p.outcome(&c, !c.ranOut)
}

func (p *Parser) weighCloser(t *tag) finding {
	v := &p.call.value
	follow, result := p.followingTags(t)
	if result == undecided {
		return undecided
	}
	e := ending{at: t.Start, next: t.End, closer: misspelledCloser}
	switch {
	case t.closesCall() && v.quotedCall && v.calls == 0:
		return absent
	case t.closesCall():
		e = ending{at: t.Start, next: t.Start, closer: missingCloser}
	case t.role == dialect.ValueClose && t.sameWord && !t.unclosed && t.trust >= v.trust:
		e.closer = exactCloser
	case t.role != dialect.ValueClose && t.role != dialect.Noise:
		return absent
	}
	if v.calls > 0 {
		if e.closer != exactCloser || v.parameters > 0 {
			v.leaveQuotedCall(t, e, follow)
			return absent
		}
		v.calls = 0 // only its opener was quoted
	}
	if e.closer == exactCloser && v.parameters > 0 {
		v.parameters--
		if !follow.nextKeyIsDue {
			v.consider(e)
			return absent
		}
	}
	if follow.confirms(e.closer, p.speaksForStructure(t), p.cut) {
		p.takeEnding(e)
		return found
	}
	if !follow.realCloser && p.speaksForStructure(t) || follow.structural {
		v.consider(e)
	}
	v.callEnded = v.callEnded || t.closesCall() && t.sound && v.swallowed && v.lastTag == v.best.at
	v.swallowed = v.swallowed || e.closer == exactCloser && p.standsAsCloser(t)
	return absent
}

// standsAsCloser reports whether t has the padding that the dialect gives a value's closer.
func (p *Parser) standsAsCloser(t *tag) bool {
	return strings.HasSuffix(p.calls.Parameter.Close, "\n") && bytes.HasPrefix(p.buf[t.End:], []byte("\n"))
}

// leaveQuotedCall counts a closer inside a call that the value quotes.
func (v *taggedValue) leaveQuotedCall(t *tag, e ending, follow followers) {
	switch {
	case e.closer == exactCloser:
		v.parameters--
	case t.role == dialect.CallClose:
		v.calls--
		v.quotedCall = true
		if follow.last == endsInText && v.best.atOpener {
			// Words go on after the inner call, so it did not begin where this one broke off.
			v.best = ending{}
		}
	}
}

func (v *taggedValue) consider(e ending) {
	if v.doubt == 0 {
		v.doubt = e.at
	}
	if e.closer > v.best.closer {
		v.best = e
	}
}

// takeEnding ends the value at e, unless a closer of its own came earlier and junk followed that.
func (p *Parser) takeEnding(e ending) {
	c, v := &p.call, &p.call.value
	if v.best.closer == exactCloser && e.closer == missingCloser {
		e, v.swallowed = v.best, false
	}
	if e.at < p.pos-1 {
		if p.rescans++; p.rescans > maxRescans {
			p.reject(BadArguments, p.pos)
			return
		}
	}
	value := p.buf[v.start:e.at]
	switch e.closer {
	case misspelledCloser:
		c.note(MisspelledMarker)
		if p.buf[e.at] != '<' && bytes.HasSuffix(bytes.TrimRight(value, "/ "), []byte("<")) {
			p.reject(BadArguments, e.at) // the bracket may be the value's or the closer's
			return
		}
	case missingCloser:
		if bare, ok := p.cutStandInCloser(value); ok {
			c.note(MisspelledMarker)
			value = bare
			break
		}
		c.note(MissingCloser)
		if !p.calls.Parameter.Padded() && strings.HasSuffix(p.calls.Parameter.Close, "\n") {
			value = bytes.TrimSuffix(value, []byte("\n"))
		}
		if p.endsInFragment(value) {
			p.reject(BadArguments, e.at)
			return
		}
	case noEnding, exactCloser:
	}
	p.endValue(Span{v.start, v.start + len(value)}, e.next)
}

// endUnclosedValue handles an output that ends with no certain end of the value.
func (p *Parser) endUnclosedValue() {
	v := &p.call.value
	switch {
	case v.thinkClose > 0 && (v.best.closer == noEnding || v.best.at > v.thinkClose || p.cut):
		p.reject(UnclosedCall, v.thinkClose)
	case v.best.closer == noEnding || p.cut:
		p.endInCall(UnclosedCall)
	default:
		v.proseFollows = v.lastTag == v.best.at && bytes.HasPrefix(p.buf[v.best.next:], []byte("\n"))
		v.swallowed = false
		p.takeEnding(v.best)
	}
}

// endValue adds the value in span to the arguments, and goes on from next.
func (p *Parser) endValue(span Span, next int) {
	c, v := &p.call, &p.call.value
	text := p.unpadded(p.buf[span.Start:span.End])
	p.pos, p.mode = next, betweenArguments
	if p.calls.Parameter.Padded() && bytes.HasSuffix(p.buf[span.Start:span.End], []byte("\n")) && span.End > span.Start+1 {
		span.End--
	}
	c.frozen = c.frozen || v.swallowed
	c.suspect = c.suspect || v.swallowed
	if p.addArgument(v.key, p.typed(text, v), span.End, p.calls.Parameter.Close) {
		p.preview(c.arguments)
	}
}

// unpadded removes the newline that the dialect puts on each side of a value.
func (p *Parser) unpadded(text []byte) []byte {
	if !p.calls.Parameter.Padded() {
		return text
	}
	return bytes.TrimSuffix(bytes.TrimPrefix(text, []byte("\n")), []byte("\n"))
}

// previewValue shows as much of a string as no ending can take back.
func (p *Parser) previewValue() {
	c, v := &p.call, &p.call.value
	if !p.options.Preview || !p.isSurelyString(v) {
		return
	}
	if v.preview == nil {
		if p.pos == v.start {
			return
		}
		v.preview, v.shown = append(appendKey(bytes.Clone(c.arguments), v.key), '"'), v.start
		if p.calls.Parameter.Padded() && p.buf[v.start] == '\n' {
			v.shown++
		}
	}
	end := p.pos
	if v.doubt > 0 {
		end = v.doubt
	}
	if end > v.shown && p.buf[end-1] == '\n' {
		end--
	}
	if end > v.shown {
		v.preview, v.shown = lenient.AppendEscaped(v.preview, p.buf[v.shown:end]), end
	}
	p.preview(v.preview)
}
