// Package parser reads a model's raw output, in any dialect, into reasoning, content and calls.
//
// No output is an error, and chunking changes nothing: a state that cannot decide
// waits for more bytes, and every look-ahead is bounded. docs/parsing.md gives the rules.
package parser

import (
	"gasket/internal/chat"
	"gasket/internal/dialect"
	"gasket/internal/schema"
)

// Options describe one output.
type Options struct {
	Dialect *dialect.Dialect
	Tools   []chat.Tool
	// NoCalls drops every call, as having no tools does.
	NoCalls bool
	// SingleCall ends the turn where a second call begins.
	SingleCall bool
	Start      Start
	// IsControl says whether text is a control token of the model. It is nil where ids are not known.
	IsControl func(text string) bool
	// Endless lets nothing end the turn.
	Endless bool
	// Preview reports a call's arguments as they come. Such a call never pauses the parser.
	Preview bool

	// Strictness says on which faults the parser pauses.
	Strictness Strictness
	// PauseAtAnswer and PauseAtCall pause once, where the answer or its first call begins.
	// A forbidden call pauses only if no answer has come before it.
	PauseAtAnswer, PauseAtCall bool
	// Verbatim takes all that follows the answer's first character for text.
	Verbatim bool
	// EarlierCalls is the number of calls in the conversation so far.
	EarlierCalls int
	SchemaLimits schema.Limits
}

// Start says where the output begins.
type Start uint8

const (
	// Fresh output begins a message; in a dialect with headers, inside the first header.
	Fresh Start = iota
	// BeforeHeader output begins a message whose header the prompt has not opened.
	BeforeHeader
	// InReasoning output goes on with an open block of reasoning.
	InReasoning
	// InAnswer output goes on with an answer.
	InAnswer
)

// Parser reads one output. It keeps all of it, so that it can step back.
type Parser struct {
	options Options
	lexicon *lexicon
	calls   *dialect.Calls
	tools   toolset

	buf []byte
	// controls are the control tokens in buf.
	controls []Span
	// eof is set when buf is complete, and cut if the token limit made it so.
	eof, cut bool

	state
	// saved is the state from before the current call or header.
	saved state
	call  call

	pause *Pause
	// waived is the start of the call that must not pause again.
	waived int
	// rescans counts the values whose end was found only by going back.
	rescans int

	events []Event
	out    []byte
}

// Span is the bytes of the output from Start up to End.
type Span struct{ Start, End int }

// state is plain data, so that a copy is a checkpoint.
type state struct {
	mode    mode
	pos     int
	section EventKind

	speech speech
	quotes quoteTracker
	debris debris
	block  block
	// textUntil is where the last attempt to read an unmarked call failed.
	textUntil int

	// drafts are whole calls in the reasoning, which count only if the output ends with them.
	drafts []draft
	// delivered counts the calls so far.
	delivered int
	// onlyCalls is set after a CallStop, and overran once something else has followed it or the turn's end.
	onlyCalls, overran bool

	// thoughts are the finished stretches of reasoning, closers included; thought is the latest one without.
	thoughts []Span
	thought  Span

	// intro is the markup that belongs before the current header.
	intro string
	// stripped is set when the engine has removed the control tokens from the headers.
	stripped bool
}

type mode uint8

const (
	inProse mode = iota
	inLabel
	inHeader
	inWrapper
	afterCall
	inName
	betweenArguments
	inKey
	inValue
	inObject
	afterObject
	inDroppedBody
	afterTurn
)

// New returns a parser at the start of an output.
func New(options Options) *Parser {
	p := &Parser{
		options: options,
		lexicon: lexiconOf(options.Dialect),
		calls:   &options.Dialect.Calls,
		tools:   toolset{declared: options.Tools, limits: options.SchemaLimits},
		waived:  -1,
	}
	p.speech.framed = options.Start != InAnswer
	switch messages := options.Dialect.Messages; {
	case options.Start == InReasoning:
		p.section = Reasoning
	case options.Start == InAnswer:
		p.speech.started[Content] = true
	case messages != nil && options.Start == BeforeHeader:
		p.beginHeader(messages.Open)
	case messages != nil:
		p.beginHeader("")
	}
	return p
}

// Feed parses more output. control says that text is exactly one control token.
func (p *Parser) Feed(text []byte, control bool) {
	if control {
		p.controls = append(p.controls, Span{len(p.buf), len(p.buf) + len(text)})
	} else if p.passWords(text) {
		return
	}
	p.buf = append(p.buf, text...)
	p.run()
}

// Finish says that the output is complete, and whether the token limit cut it. The parser may still pause.
func (p *Parser) Finish(cut bool) {
	p.eof, p.cut = true, cut
	if cut {
		p.buf = p.buf[:max(p.pos, wholeCharacters(p.buf))]
	}
	p.run()
}

func (p *Parser) run() {
	for more := true; more && p.pause == nil; {
		more = p.step()
	}
}

// step returns false when it needs more output. At the end, each mode leads to inProse or afterTurn.
func (p *Parser) step() bool {
	switch p.mode {
	case inProse:
		return p.readProse()
	case inLabel:
		return p.readLabel()
	case inHeader:
		return p.readHeader()
	case inWrapper:
		return p.readWrapper()
	case afterCall:
		return p.readAfterCall()
	case inName:
		return p.readName()
	case betweenArguments:
		return p.readBetweenArguments()
	case inKey:
		return p.readKey()
	case inValue:
		return p.readValue()
	case inObject:
		return p.readObject()
	case afterObject:
		return p.readAfterObject()
	case inDroppedBody:
		return p.skipBody()
	default:
		p.skipRest()
		return false
	}
}

// Place is where in the output the parser stands.
type Place uint8

// The places.
const (
	// Thinking is in the reasoning's prose, and Drafted is there right after a whole call.
	Thinking Place = iota
	Drafted
	// Answering is in the answer's prose.
	Answering
	// Calling is inside a call.
	Calling
	// Undecided is in a header, or after a marker that may be quoted.
	Undecided
	// Ended is after the end of the turn.
	Ended
)

// Place says where the parser stands, and in which section.
func (p *Parser) Place() (Place, EventKind) {
	switch {
	case p.mode == afterTurn:
		return Ended, p.section
	case p.mode == inHeader || p.mode == inLabel || p.quotes.waiting:
		return Undecided, p.section
	case p.mode != inProse:
		return Calling, p.section
	case p.section == Content:
		return Answering, p.section
	case len(p.drafts) > 0:
		return Drafted, p.section
	}
	return Thinking, p.section
}

// Output returns all that was fed and kept.
func (p *Parser) Output() []byte { return p.buf }

// Settled returns the length of the output that is final. The rest is held.
func (p *Parser) Settled() int {
	if p.pause == nil && (p.mode == inProse || p.mode == inLabel || p.mode == afterCall || p.mode == afterTurn) {
		return p.pos
	}
	return p.saved.pos
}

// Answered reports whether there has been any content or call.
func (p *Parser) Answered() bool { return p.speech.started[Content] || p.delivered > 0 }

// Thoughts returns the stretches of the output that are reasoning, with their markers.
func (p *Parser) Thoughts() []Span {
	if p.section == Reasoning && p.mode != inHeader {
		return append(p.thoughts[:len(p.thoughts):len(p.thoughts)], Span{p.thought.Start, len(p.buf)})
	}
	return p.thoughts
}

// FinishReason says why the turn ended. It is for after Finish, or once the turn has Ended.
func (p *Parser) FinishReason() chat.Finish {
	switch {
	case p.cut && !p.onlyCalls:
		return chat.FinishLength
	case p.delivered > 0:
		return chat.FinishToolCalls
	}
	return chat.FinishStop
}
