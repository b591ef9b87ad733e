// Package grammartest follows a grammar as an engine does, and writes text under one.
package grammartest

import (
	"slices"

	"gasket/internal/format/grammar/gbnf"
)

// Matcher is a place in a grammar, from which text can be written. It is a value, as gbnf.Matcher is.
type Matcher struct {
	gbnf.Matcher
	// costs has the length of each rule's shortest text, once it has been needed.
	costs map[string]int
}

// Compile returns the start of a grammar in either spelling, or an error if llama.cpp would not run it.
func Compile(source string, vocabulary gbnf.Vocabulary) (Matcher, error) {
	start, err := gbnf.Compile(source, vocabulary)
	return Matcher{start, map[string]int{}}, err
}

// Accept is gbnf.Matcher's.
func (m Matcher) Accept(id int32, text []byte) (_ Matcher, ok bool) {
	m.Matcher, ok = m.Matcher.Accept(id, text)
	return m, ok
}

// Aborts reports whether llama.cpp would offer the token here and then abort on it.
func (m Matcher) Aborts(id int32, text string) bool {
	for i := range text {
		inside, ok := m.Accept(-1, []byte(text[:i]))
		if !ok {
			break
		}
		if slices.ContainsFunc(inside.Stacks(), func(top *gbnf.Frame) bool { return top.Takes(id) }) {
			_, accepted := m.Accept(id, []byte(text))
			return !accepted
		}
	}
	return false
}
