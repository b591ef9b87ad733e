package parser

import (
	"strings"

	"gasket/internal/dialect"
)

// readBetweenArguments reads what follows a call's name or one of its tagged arguments.
func (p *Parser) readBetweenArguments() bool {
	c := &p.call
	at, t, result := p.next(p.pos)
	switch {
	case result == undecided:
		return false
	case result == absent && at < len(p.buf):
		return p.readArgumentText(at)
	case c.loose && !t.opensArgument() && t.role != dialect.ArgumentsOpen:
		p.reject(NoCall, at)
	case t.role == dialect.CallClose && !t.cut:
		return p.takeCallCloser(&t)
	case result == absent && p.cut:
		p.dropCutCall()
	case result == absent:
		// The stop token that the engine kept to itself is a message's closer.
		p.closeCall(at, p.options.Dialect.Messages != nil)
	case t.cut && t.closer && c.tool != nil && !c.lacksRequired():
		c.note(CutMarker)
		p.closeCall(t.End, true)
	case t.cut:
		p.dropCutCall()
	default:
		c.loose = false
		p.takeArgumentTag(&t)
	}
	return true
}

// takeCallCloser ends the call, unless an argument that it lacks follows the closer.
// A call that could stand as it is does not wait for what follows its outermost closer.
func (p *Parser) takeCallCloser(t *tag) bool {
	c, isEarly := &p.call, absent
	if c.tool != nil && (!p.isOutermost(t) || c.lacksRequired()) {
		isEarly = p.dueArgumentAt(t.End)
	}
	switch {
	case isEarly == undecided:
		return false
	case isEarly == absent:
		c.noteSpelling(t)
		p.closeCall(t.End, t.exact || len(c.keys) > 0)
	case c.lacksRequired():
		c.note(StrayMarker)
		p.pos = t.End
	default:
		p.reject(BadArguments, t.Start) // it may be this call's, or that of one whose opener is lost
	}
	return true
}

func (p *Parser) dueArgumentAt(from int) finding {
	_, t, result := p.next(from)
	if result == undecided {
		return undecided
	}
	if t.role != dialect.ParameterOpen && t.role != dialect.KeyOpen {
		return absent
	}
	key, result := p.keyOf(&t)
	if result == found && !t.cut && !p.call.awaits(key) {
		return absent
	}
	return result
}

func (p *Parser) takeArgumentTag(t *tag) {
	c := &p.call
	switch {
	case t.opensArgument():
		c.confirm()
		c.noteSpelling(t)
		if p.pos = t.End; t.role == dialect.KeyOpen {
			p.mode = inKey
		} else {
			p.beginParameter(t)
		}
	case t.role == dialect.ArgumentsOpen:
		c.noteSpelling(t)
		p.pos = t.End
	case t.role == dialect.Noise && t.unclosed && !t.closer:
		p.reject(BadArguments, t.Start) // it may have been an argument's opener
	case p.repeatsOpener(t) || t.role == dialect.ValueClose || t.role == dialect.Noise || t.role == dialect.BodyOpen && p.lexicon.hasRole(dialect.ChannelField):
		c.note(StrayMarker)
		p.pos = t.End
	case t.role == dialect.KeyClose || t.role == dialect.ValueOpen:
		p.reject(BadArguments, t.Start)
	default:
		p.closeCall(p.pos, t.endsMessage())
	}
}

// repeatsOpener reports whether t is the call's own opener again.
func (p *Parser) repeatsOpener(t *tag) bool {
	return t.role == dialect.NamedCallOpen && len(p.call.keys) == 0 && string(p.buf[t.name.Start:t.name.End]) == p.call.name
}

// readArgumentText handles text where a tag is due: a JSON body, a key that lost its opener, or junk.
func (p *Parser) readArgumentText(at int) bool {
	call, c := &p.call, cursor{text: p.buf, at: at}
	isFirst := len(call.keys) == 0
	switch {
	case isFirst && (c.take("{") || p.calls.Style == dialect.BareKeyArguments && c.take("(")):
		p.beginObject(at)
	case isFirst && p.calls.Style == dialect.JSONArguments && !p.calls.Enveloped && !call.loose && (c.take(`"`) || c.take("null")):
		p.beginObject(at)
	case isFirst && p.takeCodeFence(&c) || !call.loose && p.takeStandInCloser(&c):
		call.note(StrayMarker)
		p.pos = c.at
	case c.ranOut && !p.eof:
		return false
	case call.value.proseFollows:
		p.closeCall(p.pos, false)
	case p.lexicon.hasRole(dialect.KeyOpen) && !call.loose && !call.unmarked:
		call.note(MissingOpener)
		p.pos, p.mode = at, inKey
	default:
		p.reject(BadArguments, at)
	}
	return true
}

func (p *Parser) beginParameter(t *tag) {
	key := strings.Trim(string(p.buf[t.name.Start:t.name.End]), ` "'`)
	if key == "" || !p.showsValueStart(t) || !t.exact && t.trust != bare && p.call.isForeignKey(key) {
		p.reject(BadArguments, t.Start)
		return
	}
	p.beginValue(key, t)
	if t.selfClosed {
		p.endValue(Span{t.End, t.End}, t.End)
	}
}

// showsValueStart reports whether it is certain where t ends and its value begins.
func (p *Parser) showsValueStart(t *tag) bool {
	switch {
	case !t.unclosed:
		// A quote that never closed may have run on to a bracket in the value.
		return !t.ragged || t.declared != undeclared || p.call.tool != nil && p.call.tool.schema.Has(string(p.buf[t.name.Start:t.name.End])) && t.name.End == t.End-1
	case t.End == len(p.buf) || t.garbled:
		return false
	case p.calls.Parameter.Padded():
		return p.buf[t.End] == '\n'
	}
	return !t.ragged && p.buf[t.End-1] == '"' && !isSpace(p.buf[t.End]) && p.buf[t.End] != '"'
}

// isForeignKey reports whether the tool declares keys, and not this one.
func (c *call) isForeignKey(key string) bool {
	return c.tool != nil && len(c.tool.schema.Keys()) > 0 && !c.tool.schema.Has(key)
}

// readKey reads from after a KeyOpen to the start of the value.
func (p *Parser) readKey() bool {
	call, c := &p.call, cursor{text: p.buf, at: p.pos}
	key := strings.TrimSpace(string(c.takeWhile(maxName, func(b byte) bool { return b != '<' })))
	if c.ranOut && !p.eof {
		return false
	}
	opener, result := p.valueOpener(c.at)
	switch {
	case result == undecided:
		return false
	case opener.cut && !strings.ContainsAny(key, " \n"):
		p.dropCutCall()
	case key == "" && opener.role == dialect.KeyOpen:
		call.note(StrayMarker)
		p.pos = opener.End
	case key == "" || strings.Contains(key, ">") || result == absent || !opener.exact && call.isForeignKey(key):
		p.reject(BadArguments, p.pos)
	default:
		call.confirm()
		if !opener.exact {
			call.note(MissingOpener)
		}
		p.beginValue(key, &opener)
	}
	return true
}

// valueOpener reads the tags between a key and its value as one, which is exact if both are there.
// If it finds neither, it returns the tag that stands there.
func (p *Parser) valueOpener(from int) (opener tag, result finding) {
	const mostTags = 4
	var closers, openers int
	opener = tag{Span: Span{from, from}, role: dialect.ValueOpen, trust: certain, exact: true, sameWord: true}
	for range mostTags {
		at, t, result := p.next(opener.End)
		switch {
		case result == undecided:
			return t, undecided
		case t.cut || at == len(p.buf) && p.cut:
			return p.cutTag(at, false), absent
		case result == found && openers == 0 && (t.unclosed && (t.role == dialect.KeyClose || t.role == dialect.ValueOpen) || t.role == dialect.ValueClose && closers == 0):
			// Its end may have eaten the start of the value, and a value's closer may follow a key and value that ran together.
			if _, after, next := p.next(t.End); next == undecided {
				return t, undecided
			} else if after.role != dialect.ValueOpen {
				return t, absent
			}
			closers, opener.exact = closers+1, false
		case result == found && t.role == dialect.KeyClose && openers == 0:
			closers++
		case result == found && t.role == dialect.ValueOpen && (openers == 0 || at == opener.End && t.trust == certain):
			openers++
		case closers+openers == 0:
			return t, absent
		default:
			if openers == 0 && t.role != dialect.ValueClose {
				if remains := p.remainsOfOpener(opener.End); remains == undecided {
					return t, undecided
				} else if remains == found {
					return t, absent
				}
			}
			opener.exact = opener.exact && closers == 1 && openers == 1
			return opener, found
		}
		if opener.End, opener.exact = t.End, opener.exact && t.exact; t.trust == spelt {
			opener.trust = spelt
		}
	}
	return tag{}, absent
}

// remainsOfOpener looks for the start or the end of a value's opener, where the whole of it is missing.
func (p *Parser) remainsOfOpener(at int) finding {
	c := cursor{text: p.buf, at: at}
	if c.take("<") {
		return found
	}
	opener := p.calls.Parameter.Open
	for from := strings.LastIndexByte(opener, '<') + 1; from < len(opener); from++ {
		if c.take(opener[from:]) {
			return found
		}
	}
	return p.outcome(&c, false)
}
