package parse

import (
	"unicode/utf8"

	"gasket/internal/format/mend"
)

// Event is one result of parsing, in the order of the output.
type Event struct {
	Kind EventKind
	// Text is valid UTF-8, and may be overwritten by the next call that feeds the parser.
	Text []byte
	// Name is the tool of a Call or an Arguments.
	Name   string
	Repair mend.Repair
}

// EventKind is the kind of an Event.
type EventKind uint8

// The kinds of an Event. The first two are also the sections of the output.
const (
	Content EventKind = iota
	Reasoning
	// Call is a whole call; Text holds its arguments as a JSON object.
	Call
	// Arguments is the next piece of a call that is still being written, under Options.Preview.
	// The pieces never close the object. If the call turns out healthy they are a prefix of its Call.
	Arguments
	// Draft is a whole call in the reasoning. If it turns out to count, it comes again as a Call.
	Draft
	// Repaired reports what was mended or dropped.
	Repaired
)

// queue holds the events that the caller has yet to take.
type queue struct {
	events []Event
	text   []byte
}

func (q *queue) take() []Event {
	events := q.events
	q.events, q.text = q.events[:0], q.text[:0]
	return events
}

func (q *queue) add(event Event) { q.events = append(q.events, event) }

func (q *queue) repair(repairs ...mend.Repair) {
	for _, repair := range repairs {
		q.add(Event{Kind: Repaired, Repair: repair})
	}
}

// write adds text to a section, joined to the last event where it can be.
func (q *queue) write(section EventKind, text []byte) {
	if len(text) == 0 {
		return
	}
	start := len(q.text)
	q.text = appendValid(q.text, text)
	q.cover(section, start)
}

// cover makes the queue's text from start on part of an event.
func (q *queue) cover(section EventKind, start int) {
	if last := len(q.events) - 1; last >= 0 && q.events[last].Kind == section {
		q.events[last].Text = q.text[start-len(q.events[last].Text):]
		return
	}
	q.events = append(q.events, Event{})
	event := &q.events[len(q.events)-1]
	event.Kind, event.Text = section, q.text[start:]
}

// appendValid replaces each bad byte on its own, so that chunking cannot change the result.
func appendValid(dst, text []byte) []byte {
	if utf8.Valid(text) {
		return append(dst, text...)
	}
	for _, r := range string(text) {
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}
