package parser

import (
	"bytes"
	"slices"
	"strings"

	"gasket/internal/dialect"
)

// Models close a value or a call as XML would, by its own name, or with another format's word for it.
var (
	valueWords = []string{"", "parameter", "param", "value", "arg_value", "arg_key", "argument", "arg"}
	callWords  = []string{"invoke", "function", "tool", "call"}
)

// cutStandInCloser removes such a tag from the end of a value that lacks its own closer.
func (p *Parser) cutStandInCloser(value []byte) ([]byte, bool) {
	at, word, ok := lastClosingTag(value)
	if !ok || word != p.call.value.key && !slices.Contains(valueWords, word) || opens(value, word) || p.endsInFragment(value[:at]) {
		return value, false
	}
	return value[:at], true
}

// takeStandInCloser steps over such a tag after a call's arguments.
func (p *Parser) takeStandInCloser(c *cursor) bool {
	closes := func(word string) bool { return c.take("</" + word + ">") }
	return p.calls.Style == dialect.TaggedArguments && (closes(p.call.name) || slices.ContainsFunc(callWords, closes))
}

// endsInFragment reports whether value ends in what may be its own text, or may be the start of its closer.
func (p *Parser) endsInFragment(value []byte) bool {
	value = bytes.TrimRight(value, "\n")
	closer := strings.TrimSpace(p.calls.Parameter.Close)
	if bytes.HasSuffix(value, []byte(closer[len("</"):])) {
		return true
	}
	if _, word, ok := lastClosingTag(value); ok {
		return !opens(value, word)
	}
	at := bytes.LastIndexByte(value, '<')
	return at >= 0 && (strings.HasPrefix(closer, string(value[at:])) || string(value[at:]) == "<>")
}

// lastClosingTag finds the </word> that ends the last line of value.
func lastClosingTag(value []byte) (at int, word string, ok bool) {
	value = bytes.TrimRight(value, "\n")
	if at = bytes.LastIndexByte(value, '<'); at < 0 || len(value)-at > maxWord+len("</>") {
		return 0, "", false
	}
	word, isCloser := strings.CutPrefix(string(value[at:]), "</")
	word, isWhole := strings.CutSuffix(word, ">")
	return at, word, isCloser && isWhole
}

// opens reports whether value has an opening tag for word, so that the closing one is its own.
func opens(value []byte, word string) bool {
	return bytes.Contains(value, []byte("<"+word+">")) || word != "" && bytes.Contains(value, []byte("<"+word+" "))
}
