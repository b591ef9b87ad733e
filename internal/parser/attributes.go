package parser

import (
	"bytes"
	"strings"
)

// maxName bounds a name or key, and maxAttributes all that follows a tag's word.
const (
	maxName       = 192
	maxAttributes = 512
)

// attributes are what a tag says besides its word.
type attributes struct {
	name  Span
	named bool
	// ragged is set if the name's end had to be inferred.
	ragged     bool
	selfClosed bool
	declared   declaredType
	// garbled is set if what stands for the type is none, so that it may have run on into the value.
	garbled bool
}

// declaredType is what a value's own tag says of its type.
type declaredType uint8

const (
	undeclared declaredType = iota
	declaredString
	declaredJSON
)

// readAttributes reads from the end of t's word to the end of the tag, as in `=NAME>` or ` name="NAME" string="true">`.
func (p *Parser) readAttributes(t *tag, from int) finding {
	c := cursor{text: p.buf, at: from}
	t.unclosed = true
	if c.take("=") {
		t.readName(&c, "=")
		if c.take("=") {
			t.unclosed, t.exact = false, false
		}
	}
	for more := true; more && t.unclosed && c.at-from < maxAttributes; {
		more = t.readAttribute(&c)
	}
	t.End = c.at
	t.exact = t.exact && !t.unclosed && !t.ragged
	if c.ranOut && !p.eof {
		return undecided
	}
	if c.ranOut && p.cut {
		t.End, t.cut = len(p.buf), true
	}
	return found
}

// readAttribute returns false, and leaves c where it was, if the tag goes no further.
func (t *tag) readAttribute(c *cursor) bool {
	start := c.at
	c.takeWhile(8, isBlank)
	if t.selfClosed = c.take("/>"); t.selfClosed || c.take(">") {
		t.unclosed = false
		return true
	}
	wordStart := c.at
	word := string(c.takeWhile(16, isLetter))
	c.takeWhile(2, isBlank)
	switch assigned := word != "" && c.take("="); {
	case assigned && !t.named && word != "string":
		c.takeWhile(2, isBlank)
		t.readName(c, " ")
	case assigned:
		value, ragged := readAttributeValue(c, " ")
		t.ragged = t.ragged || ragged
		t.declare(word, c.text[value.Start:value.End])
	case word == "string" && c.peek() == '>':
	case !t.named && wordStart > start:
		// A name with no attribute counts only if the tag closes after it.
		c.at = wordStart
		value, _ := readAttributeValue(c, " ")
		if c.peek() != '>' || value.Start == value.End {
			c.at = start
			return false
		}
		t.name, t.named, t.exact = value, true, false
	default:
		c.at = start
		return false
	}
	return true
}

func (t *tag) readName(c *cursor, stops string) {
	t.name, t.ragged = readAttributeValue(c, stops)
	// With its closing quote missing, the name runs up to the next attribute's opening one.
	if name, ok := bytes.CutSuffix(c.text[t.name.Start:t.name.End], []byte(" string=")); ok {
		t.name.End, t.ragged = t.name.Start+len(name), true
		t.declare("string", c.takeWhile(5, isLetter))
		c.take(`"`)
	}
	t.named = t.name.End > t.name.Start
}

func (t *tag) declare(attribute string, value []byte) {
	switch {
	case attribute != "string":
	case bytes.EqualFold(value, []byte("true")):
		t.declared = declaredString
	case bytes.EqualFold(value, []byte("false")):
		t.declared = declaredJSON
	default:
		t.garbled = true
	}
}

// readAttributeValue reads a quoted value, or a bare one up to any of stops. Neither crosses a bracket or a line.
func readAttributeValue(c *cursor, stops string) (value Span, ragged bool) {
	quote := c.peek()
	quoted := quote == '"' || quote == '\''
	if quoted {
		c.at++
		stops = string(rune(quote))
	}
	value.Start = c.at
	text := c.takeWhile(maxName, func(b byte) bool {
		return b != '>' && b != '<' && b != '\n' && strings.IndexByte(stops, b) < 0
	})
	if !c.ranOut {
		c.at = value.Start + wholeCharacters(text)
	}
	value.End = c.at
	if quoted {
		return value, !c.take(stops)
	}
	if bytes.HasSuffix(text, []byte("/")) && c.peek() == '>' {
		c.at--
		value.End--
	}
	return value, false
}
