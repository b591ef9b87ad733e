package parser

import "unicode/utf8"

// Event is one result of parsing, in the order of the output.
type Event struct {
	Kind EventKind
	// Text is valid UTF-8, and may be overwritten by the next call that feeds the parser.
	Text []byte
	// Name is the tool of a Call or an Arguments.
	Name   string
	Repair Repair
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

// Repair names one kind of thing that the parser mends or drops.
type Repair string

// The repairs. Their names appear in metrics and in the output of gasket parse.
const (
	CutMarker          Repair = "cut_marker"
	CutCall            Repair = "cut_call"
	StrayMarker        Repair = "stray_marker"
	MisspelledMarker   Repair = "misspelled_marker"
	MissingOpener      Repair = "missing_opener"
	MissingCloser      Repair = "missing_closer"
	BadHeader          Repair = "bad_header"
	MendedName         Repair = "mended_name"
	MendedArguments    Repair = "mended_arguments"
	UnwrappedArguments Repair = "unwrapped_arguments"
	UnreadableCall     Repair = "unreadable_call"
	ForbiddenCall      Repair = "forbidden_call"
	DraftedCall        Repair = "drafted_call"
	CallInReasoning    Repair = "call_in_reasoning"
	AfterTurn          Repair = "after_turn"
)

// Events returns what was parsed since it was last called.
func (p *Parser) Events() []Event {
	events := p.events
	p.events, p.out = p.events[:0], p.out[:0]
	return events
}

func (p *Parser) repair(repair Repair) {
	p.events = append(p.events, Event{Kind: Repaired, Repair: repair})
}

// emit adds text to the current section, joined to the last event where it can be.
func (p *Parser) emit(text []byte) {
	if len(text) == 0 {
		return
	}
	start := len(p.out)
	p.out = appendValid(p.out, text)
	if last := len(p.events) - 1; last >= 0 && p.events[last].Kind == p.section {
		p.events[last].Text = p.out[start-len(p.events[last].Text):]
		return
	}
	p.events = append(p.events, Event{Kind: p.section, Text: p.out[start:]})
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

// wholeCharacters returns the length of text without a character that is still incomplete.
func wholeCharacters(text []byte) int {
	for i := len(text) - 1; i >= 0 && i > len(text)-utf8.UTFMax && text[i] >= utf8.RuneSelf; i-- {
		if utf8.RuneStart(text[i]) {
			if !utf8.FullRune(text[i:]) {
				return i
			}
			break
		}
	}
	return len(text)
}
