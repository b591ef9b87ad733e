package parser

import "gasket/internal/dialect"

// debris is what is left of a call that cannot be read: its words are kept as prose, and its tags dropped.
type debris struct {
	// open lasts until the call's wrapper closes or another call opens.
	open bool
	// until is where the fault was found. Tags before it do nothing.
	until int
	// inValue is set inside a value, where an opener is quoted and starts no call.
	inValue bool
}

// reject gives up on the call, at the offset where its fault became certain.
func (p *Parser) reject(fault Fault, at int) {
	c := &p.call
	if c.tentative {
		p.revert(at)
		return
	}
	if p.mayPause(Function) {
		p.pauseAt(Broken, fault)
		return
	}
	p.repair(UnreadableCall)
	p.pos, p.mode = c.body, inProse
	p.block.open = p.block.heldCall
	p.debris = debris{open: true, until: at}
	p.quotes.forgetCode(p.buf, Span{c.body, at})
}

// dropTag steps over a tag. Between the words of a broken call it leaves a space, and the name that it carried.
func (p *Parser) dropTag(t *tag) {
	p.pos = t.End
	p.markSpeech()
	if !p.debris.open {
		return
	}
	if len(p.speech.gap) == 0 && p.speech.started[p.section] {
		p.hold([]byte(" "))
	}
	if t.named && !t.cut {
		p.say(p.buf[t.name.Start:t.name.End])
		p.markSpeech()
		p.hold([]byte(" "))
	}
	switch {
	case t.role == dialect.ParameterOpen || t.role == dialect.ValueOpen:
		p.debris.inValue = true
	case t.closer:
		p.debris.inValue = false
	}
	if p.isOutermost(t) && t.Start >= p.debris.until {
		p.debris = debris{}
	}
}
