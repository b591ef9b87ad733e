package parser

import (
	"bytes"
	"slices"

	"gasket/internal/dialect"
	"gasket/internal/parser/lenient"
)

// call is the call that is being read.
type call struct {
	// start is where its markup begins, and body where its words do.
	start, body int
	// follows is set for a later call of a block.
	follows bool
	// A tentative call has no trusted opener, and an unmarked one has none at all.
	tentative, unmarked bool
	// loose is set if the name stands outside any tag, until arguments follow it.
	loose bool
	// listed is set inside a JSON array of calls.
	listed bool

	name string
	// inferredName is set if the name's own tag does not say where it ends.
	inferredName bool
	// tool is nil unless the name is declared.
	tool *tool
	// arguments is JSON. Tagged ones lack the closing brace until the call ends.
	arguments []byte
	keys      []string
	values    map[string][]byte
	// repeats is set if a key came twice with the same value.
	repeats bool
	// good is how far the call is certainly right, and unconfirmed how far it is if another argument follows.
	good, unconfirmed progress
	// frozen is set when nothing further can be kept for a resume.
	frozen bool
	// suspect is set if a value may have swallowed another argument.
	suspect bool

	value  taggedValue
	object object

	repairs []Repair
	// previewed is how much of the arguments went out under Options.Preview.
	previewed int
}

// block is the wrapper around calls.
type block struct{ open, heldCall bool }

type draft struct {
	event   Event
	repairs []Repair
}

func (c *call) note(repair Repair) {
	if !slices.Contains(c.repairs, repair) {
		c.repairs = append(c.repairs, repair)
	}
}

func (c *call) noteSpelling(t *tag) {
	if !t.exact {
		c.note(MisspelledMarker)
	}
}

// checkpoint copies the state, with its own whitespace.
func (p *Parser) checkpoint() state {
	saved := p.state
	saved.speech.gap = bytes.Clone(saved.speech.gap)
	return saved
}

// beginCall starts a call whose markup begins at start.
func (p *Parser) beginCall(start int) {
	p.pos = start
	p.saved = p.checkpoint()
	p.call = call{start: start, body: start}
	p.pauseSpeech()
	p.debris = debris{}
}

// openCall starts a call at its opener in prose.
func (p *Parser) openCall(t *tag) {
	p.beginCall(t.Start)
	switch {
	case p.isSurplusCall():
		p.endTurn()
	case p.section == Content && p.pausesAtCall():
		p.pauseAt(CallBegins, "")
	default:
		p.takeOpener(t)
	}
}

func (p *Parser) isSurplusCall() bool { return p.options.SingleCall && p.delivered > 0 }

func (p *Parser) takeOpener(t *tag) {
	c := &p.call
	c.noteSpelling(t)
	p.pos = t.End
	if t.role == dialect.WrapOpen {
		p.block.open, p.mode = true, inWrapper
		return
	}
	if !p.block.open && p.lexicon.hasRole(dialect.WrapOpen) {
		c.note(MissingOpener)
		p.block.open = true
	}
	c.inferredName = t.ragged || t.unclosed || !t.named && t.role != dialect.CallOpen
	switch {
	case t.cut:
		p.dropCutCall()
	case !t.named:
		p.mode = inName
	case p.setName(p.buf[t.name.Start:t.name.End], t.End):
		p.mode = betweenArguments
		if t.selfClosed {
			p.closeCall(t.End, true)
		}
	}
}

func (l *lexicon) hasRole(role dialect.Role) bool {
	return slices.ContainsFunc(l.entries, func(e entry) bool { return e.Role == role })
}

// readWrapper looks for the call that an opener promised.
func (p *Parser) readWrapper() bool {
	at, t, result := p.next(p.pos)
	switch {
	case result == undecided:
		return false
	case result == found && !t.cut:
		p.takeWrapperTag(&t)
	case result == found || at == len(p.buf):
		p.endInCall(NoCall)
	default:
		return p.readWrapperText(at)
	}
	return true
}

func (p *Parser) takeWrapperTag(t *tag) {
	switch {
	case t.role == dialect.WrapOpen || t.role == dialect.Noise && !t.named:
		p.call.note(StrayMarker)
		p.pos = t.End
	case t.opensCall() || t.role == dialect.Noise:
		p.takeOpener(t)
	default:
		p.reject(NoCall, t.Start)
	}
}

func (p *Parser) readWrapperText(at int) bool {
	c := cursor{text: p.buf, at: at}
	switch {
	case c.take("{"):
		p.beginObject(at)
	case p.takeCodeFence(&c):
		p.call.note(StrayMarker)
		p.pos = c.at
	case p.calls.Enveloped && !p.call.listed && c.take("["):
		p.call.note(MendedArguments)
		p.call.listed, p.pos = true, c.at
	case c.ranOut && !p.eof:
		return false
	default:
		p.beginLooseName(at)
	}
	return true
}

func (p *Parser) beginLooseName(at int) {
	p.call.note(MissingOpener)
	p.call.loose, p.pos, p.mode = true, at, inName
}

// takeCodeFence steps over the fence that some models put around a call's JSON.
func (p *Parser) takeCodeFence(c *cursor) bool {
	start := c.at
	if c.take("```") {
		c.take("json")
	}
	if c.ranOut && !p.eof {
		c.at = start
	}
	return c.at > start
}

// endInCall handles an output that ends before the call is whole.
func (p *Parser) endInCall(fault Fault) {
	if p.cut {
		p.dropCutCall()
	} else {
		p.reject(fault, len(p.buf))
	}
}

func (p *Parser) dropCutCall() {
	if p.call.tentative {
		p.revert(len(p.buf))
		return
	}
	p.repair(CutCall)
	p.pos, p.mode, p.onlyCalls = len(p.buf), inProse, false
}

// closeCall delivers the call, which ends at end. closed says whether its own closer was there.
func (p *Parser) closeCall(end int, closed bool) {
	c := &p.call
	if !closed {
		c.note(MissingCloser)
	}
	arguments, fault := p.finishArguments(closed)
	if fault == "" && c.tentative && p.options.Dialect.Messages == nil {
		// It is a call after all. If it must be written again, that is from a proper opener.
		c.tentative, c.good = false, progress{}
	}
	switch {
	case fault != "":
		p.reject(fault, end)
		return
	case p.mustValidate() && c.tool != nil && c.tool.schema.Check(arguments) != nil && p.pauseForSchema():
		return
	}
	p.deliver(Event{Kind: Call, Name: c.name, Text: arguments})
	p.pos, p.mode = end, inProse
	p.quotes.reset(end)
	if p.block.open {
		p.mode = afterCall
	}
}

func (p *Parser) mayCall() bool { return len(p.tools.declared) > 0 && !p.options.NoCalls }

func (p *Parser) deliver(event Event) {
	switch {
	case !p.mayCall():
		p.repair(ForbiddenCall)
	case p.section == Reasoning:
		p.drafts = append(p.drafts, draft{event, p.call.repairs})
		p.events = append(p.events, Event{Kind: Draft, Name: event.Name, Text: event.Text})
	default:
		p.dropDrafts()
		p.send(event, p.call.repairs)
		p.block.heldCall = p.calls.BlockOpen != ""
	}
}

func (p *Parser) send(event Event, repairs []Repair) {
	if p.isSurplusCall() {
		p.overrun()
		return
	}
	for _, repair := range repairs {
		p.repair(repair)
	}
	p.events = append(p.events, event)
	p.delivered++
}

func (p *Parser) dropDrafts() {
	for range p.drafts {
		p.repair(DraftedCall)
	}
	p.drafts = nil
}

func (p *Parser) deliverDrafts() {
	if p.options.PauseAtAnswer {
		// The answer must come from a grammar.
		p.dropDrafts()
	}
	for _, d := range p.drafts {
		p.send(d.event, append(d.repairs, CallInReasoning))
	}
	p.drafts = nil
}

// readAfterCall looks, inside a wrapper, for its closer or for another call.
func (p *Parser) readAfterCall() bool {
	at, t, result := p.next(p.pos)
	c := cursor{text: p.buf, at: at}
	isBareHead := p.calls.NamePrefix != "" && c.take(p.calls.NamePrefix)
	switch {
	case result == undecided || c.ranOut && !p.eof:
		return false
	case (t.opensCall() || isBareHead) && p.isSurplusCall():
		p.endTurn()
	case isBareHead:
		p.beginFurtherCall(at)
		p.beginLooseName(at)
	case result == absent && at < len(p.buf) && p.buf[at] == '{' && p.calls.Enveloped:
		p.beginFurtherCall(at)
		p.beginObject(at)
	case result == absent || t.cut || t.role == dialect.ThinkClose || t.role == dialect.ThinkOpen:
		if !p.cut && !slices.Contains(p.call.repairs, MissingCloser) {
			p.repair(MissingCloser)
		}
		p.block.open, p.mode = p.block.heldCall, inProse
	case t.role == dialect.WrapClose:
		p.noteSpelling(&t)
		p.closeWrapper(&t)
	case t.opensCall() || t.role == dialect.Noise && t.named:
		p.beginFurtherCall(at)
		p.takeOpener(&t)
	case t.closer || t.role == dialect.Noise:
		p.repair(StrayMarker)
		p.pos = t.End
	default:
		p.mode = inProse
	}
	return true
}

// beginFurtherCall starts a call that follows another in the same wrapper.
func (p *Parser) beginFurtherCall(at int) {
	listed, inBlock := p.call.listed, p.calls.BlockOpen != ""
	if inBlock {
		at = p.pos
	}
	p.beginCall(at)
	p.call.follows, p.call.listed = inBlock, listed
}

func (p *Parser) closeWrapper(t *tag) {
	endsTurn := p.block.heldCall && !p.options.Endless
	p.pos, p.mode, p.block = t.End, inProse, block{}
	p.markSpeech()
	p.quotes.reset(t.End)
	if endsTurn {
		p.endTurn()
	}
}

// preview reports the arguments so far, once it is sure that they are the call's own.
func (p *Parser) preview(arguments []byte) {
	c := &p.call
	if !p.options.Preview || c.tool == nil || c.tool.Strict || c.tentative || p.section != Content || !p.mayCall() ||
		len(c.keys) == 0 || c.tool.isWrapperKey(c.keys[0]) {
		return
	}
	if c.previewed < len(arguments) {
		piece := arguments[c.previewed:]
		piece = piece[:wholeCharacters(piece)]
		c.previewed += len(piece)
		p.events = append(p.events, Event{Kind: Arguments, Name: c.name, Text: appendValid(nil, piece)})
	}
}

// appendKey begins a member of a JSON object whose closing brace is still to come.
func appendKey(object []byte, key string) []byte {
	if len(object) == 0 {
		object = append(object, '{')
	} else {
		object = append(object, ", "...)
	}
	return append(lenient.AppendString(object, []byte(key)), ": "...)
}
