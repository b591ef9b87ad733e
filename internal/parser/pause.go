package parser

import (
	"slices"
	"strings"

	"gasket/internal/chat"
	"gasket/internal/dialect"
)

// Strictness says which faults are worth another leg.
type Strictness uint8

const (
	// Off pauses only for the arguments of a strict tool.
	Off Strictness = iota
	// Function pauses on a call that cannot be read.
	Function
	// Parameter also pauses on an undeclared name, and on arguments that fail the schema.
	Parameter
	// Never does not pause on any fault: there is no engine to ask again.
	Never
)

// Fault says why a call cannot be delivered. The names appear in metrics.
type Fault string

// The faults of a call.
const (
	NoCall         Fault = "no_call"
	BadName        Fault = "bad_name"
	BadArguments   Fault = "bad_arguments"
	UnclosedCall   Fault = "unclosed_call"
	UndeclaredTool Fault = "undeclared_tool"
	FailsSchema    Fault = "fails_schema"
)

// Cause is why the parser paused.
type Cause uint8

// The causes of a Pause.
const (
	Broken Cause = iota
	AnswerBegins
	CallBegins
)

// Pause is a place from which the output should be generated again, under a grammar.
// The parser does nothing further until it is told to Rewind or to Waive.
type Pause struct {
	Cause Cause
	Fault Fault
	// Start is where the call or the answer begins. All from there on is still held.
	Start int

	// At is the end of the output that is good as it stands, and Markup is what belongs after it.
	At     int
	Markup string
	// Tool is set if Markup leads into a call, which has the Written arguments by then.
	Tool    *chat.Tool
	Written []string
	// InBlock is set if an earlier call stands in a block that is still open.
	InBlock bool
	// Index is the number of calls in the conversation before this one.
	Index int
}

// Paused returns the pause that the parser is in, or nil.
func (p *Parser) Paused() *Pause { return p.pause }

// mayPause reports whether a fault that matters from level on should pause the current call.
func (p *Parser) mayPause(level Strictness) bool {
	c := &p.call
	isDraft := p.section == Reasoning && p.options.Dialect.Messages == nil
	if p.options.Strictness == Never || isDraft || c.tentative || c.previewed > 0 || c.start == p.waived || !p.mayCall() {
		return false
	}
	return p.options.Strictness >= level || c.tool != nil && c.tool.Strict
}

func (p *Parser) pausesAtCall() bool { return p.options.PauseAtCall && (p.mayCall() || !p.Answered()) }

func (p *Parser) mustValidate() bool { return p.mayPause(Parameter) }

// pauseForSchema pauses on whole arguments that fail together, though none fails alone.
func (p *Parser) pauseForSchema() bool {
	c := &p.call
	if !c.lacksRequired() || slices.ContainsFunc(c.keys, c.tool.isWrapperKey) {
		c.good = progress{}
	}
	p.pauseAt(Broken, FailsSchema)
	return true
}

func (p *Parser) pauseAt(cause Cause, fault Fault) {
	c := &p.call
	pause := &Pause{
		Cause: cause, Fault: fault, Start: c.start, At: c.start, Markup: p.saved.intro,
		InBlock: c.follows, Index: p.options.EarlierCalls + p.delivered,
	}
	p.pause = pause
	if c.tool == nil || cause == AnswerBegins || !p.mayCall() {
		return
	}
	pause.Tool = c.tool.Tool
	switch {
	case c.good.keys > 0:
		pause.At, pause.Markup, pause.Written = c.good.at, c.good.closer, c.keys[:c.good.keys]
	case c.follows:
		pause.Markup = p.calls.Between + p.calls.HeadOf(c.tool.Name, pause.Index)
	case p.saved.block.heldCall:
		pause.Markup = p.calls.HeadOf(c.tool.Name, pause.Index)
	default:
		pause.Markup += p.calls.BlockOpen + p.calls.HeadOf(c.tool.Name, pause.Index)
	}
}

// awaitAnswer pauses at the answer, unless reasoning opens first.
func (p *Parser) awaitAnswer() bool {
	if p.options.Dialect.Messages != nil {
		return p.skipToHeader()
	}
	if len(p.thoughts) == 0 {
		_, t, result := p.next(p.pos)
		if result == undecided {
			return false
		}
		if result == found && t.role == dialect.ThinkOpen {
			p.takeProseTag(&t)
			return true
		}
	}
	if !p.cut {
		p.BeginAnswer()
	}
	return false
}

// BeginAnswer pauses at the answer without waiting for the model to begin it. Any reasoning must have been closed.
func (p *Parser) BeginAnswer() {
	if p.pause != nil {
		return
	}
	p.dropDrafts()
	switch m := p.options.Dialect.Messages; {
	case m == nil:
		p.beginCall(p.pos)
	case p.mode != inHeader:
		p.beginHeader(m.Close + m.Open)
	}
	p.pauseAt(AnswerBegins, "")
	if reasoning := p.options.Dialect.Reasoning; len(p.thoughts) > 0 && p.options.Dialect.Messages == nil {
		_, p.pause.Markup, _ = strings.Cut(reasoning.Leave, reasoning.Close)
	}
}

// skipToHeader steps over the closer of a message that had no body.
func (p *Parser) skipToHeader() bool {
	t, result := p.tagAt(p.pos)
	if result != found {
		return false
	}
	p.takeMessageTag(&t)
	return true
}

// Rewind forgets the output from offset on, or from the pause's Start if that is later, and ends the pause.
// It returns the length of the output that is left.
func (p *Parser) Rewind(offset int) int {
	p.state = p.saved
	p.truncate(max(offset, p.pos))
	p.resume()
	return len(p.buf)
}

// Waive ends the pause and lets the rules decide the paused call.
func (p *Parser) Waive() {
	if p.state = p.saved; p.pause.Cause == Broken {
		p.waived = p.pause.Start
	}
	p.resume()
}

// Retry forgets the call that is being read, and lets the rules decide whatever is fed in its place.
func (p *Parser) Retry() {
	p.waived = p.saved.pos
	p.Rewind(0)
}

func (p *Parser) resume() {
	if p.pause != nil && p.pause.Cause != Broken {
		p.options.PauseAtAnswer, p.options.PauseAtCall = false, false
	}
	p.pause, p.call = nil, call{start: p.pos, listed: p.call.listed}
	p.saved = p.checkpoint()
	p.run()
}

func (p *Parser) truncate(length int) {
	p.buf, p.eof, p.cut = p.buf[:length], false, false
	p.controls = slices.DeleteFunc(p.controls, func(token Span) bool { return token.End > length })
}

// Reasoned reports whether the output has any reasoning to go back to.
func (p *Parser) Reasoned() bool { return p.section == Reasoning || len(p.thoughts) > 0 }

// ReopenReasoning forgets what follows the last thought, so that a hand-over can be fed there.
// It returns the length of the output that is left. The output must have Reasoned, and not Answered since.
func (p *Parser) ReopenReasoning() int {
	end := p.pos
	if p.section != Reasoning {
		end, p.thoughts = p.thought.End, p.thoughts[:len(p.thoughts)-1]
	}
	p.dropDrafts()
	p.truncate(end)
	p.section, p.mode, p.pos, p.onlyCalls = Reasoning, inProse, end, false
	p.speech.gap, p.debris, p.block = nil, debris{}, block{}
	p.quotes.reset(end)
	return end
}
