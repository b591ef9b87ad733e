package reply

import (
	"regexp"
	"strings"
)

// stopMatcher finds a client's stop strings in text that comes in pieces.
type stopMatcher struct {
	stops   []string
	include bool
	// held may be the start of a stop string.
	held    string
	matched string
}

// pass returns the text that can be sent, and whether a stop string has ended it.
func (m *stopMatcher) pass(text string) (string, bool) {
	if len(m.stops) == 0 {
		return text, false
	}
	text, m.held = m.held+text, ""
	// The match that ends first wins, as it would if the text came a byte at a time.
	end := len(text) + 1
	for _, stop := range m.stops {
		at := strings.Index(text, stop)
		if at >= 0 && stop != "" && (at+len(stop) < end || at+len(stop) == end && len(stop) > len(m.matched)) {
			end, m.matched = at+len(stop), stop
		}
	}
	switch {
	case m.matched == "":
		safe := m.safeLength(text)
		m.held = text[safe:]
		return text[:safe], false
	case m.include:
		return text[:end], true
	}
	return text[:end-len(m.matched)], true
}

// safeLength returns where the longest start of a stop string that ends text begins.
func (m *stopMatcher) safeLength(text string) int {
	safe := len(text)
	for _, stop := range m.stops {
		for at := max(0, len(text)-len(stop)+1); at < safe; at++ {
			if strings.HasPrefix(stop, text[at:]) {
				safe = at
			}
		}
	}
	return safe
}

// patternWindow bounds how far back a match of a stop pattern may begin.
const patternWindow = 1024

// patternMatcher finds a stop pattern. It holds nothing back, since the match belongs to the answer.
type patternMatcher struct {
	pattern *regexp.Regexp
	seen    []byte
}

// pass returns text up to the end of the first match, and whether there is one.
func (m *patternMatcher) pass(text string) (string, bool) {
	if m.pattern == nil {
		return text, false
	}
	m.seen = append(m.seen[max(0, len(m.seen)-patternWindow):], text...)
	match := m.pattern.FindIndex(m.seen)
	if match == nil {
		return text, false
	}
	return text[:max(0, len(text)-(len(m.seen)-match[1]))], true
}

func (m *stopMatcher) flush() string {
	held := m.held
	m.held = ""
	return held
}
