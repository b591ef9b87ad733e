package jinja

import (
	"fmt"
	"slices"
)

// maxNesting bounds the syntax tree, and so the stack that one macro call can use.
const maxNesting = 500

// parser keeps its first error, and sees only the end of the template from then on.
type parser struct {
	tokens []token
	at     int
	names  map[string]int
	depth  int
	inLoop bool
	err    error
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = &Error{p.tokens[max(p.at-1, 0)].line, fmt.Sprintf(format, args...)}
	}
	p.at = len(p.tokens) - 1
}

func (p *parser) peek(ahead int) token { return p.tokens[min(p.at+ahead, len(p.tokens)-1)] }

func (p *parser) next() token {
	t := p.peek(0)
	p.at = min(p.at+1, len(p.tokens)-1)
	return t
}

// is reports whether t is that keyword or operator.
func (t token) is(word string) bool {
	return t.text == word && (t.kind == tokenName || t.kind == tokenOperator)
}

func (p *parser) accept(word string) bool {
	found := p.peek(0).is(word)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(word string) {
	if t := p.next(); !t.is(word) {
		p.fail("expected %q, found %q", word, t.text)
	}
}

func (p *parser) closeTag() {
	if t := p.next(); t.kind != tokenClose {
		p.fail("expected the end of the tag, found %q", t.text)
	}
}

func (p *parser) name() string {
	t := p.next()
	if t.kind != tokenName {
		p.fail("expected a name, found %q", t.text)
	}
	return t.text
}

func (p *parser) id(name string) int {
	if _, found := p.names[name]; !found {
		p.names[name] = len(p.names)
	}
	return p.names[name]
}

// deeper counts one level, until the function that called nest returns.
func (p *parser) deeper() {
	if p.depth++; p.depth > maxNesting {
		p.fail("nested more than %d levels deep", maxNesting)
	}
}

func (p *parser) nest() (restore func()) {
	depth := p.depth
	p.deeper()
	return func() { p.depth = depth }
}

// commas reads items up to a closing bracket.
func (p *parser) commas(closer string, item func()) {
	for p.err == nil && !p.accept(closer) {
		item()
		if !p.peek(0).is(closer) {
			p.expect(",")
		}
	}
}

// body reads statements up to a tag that begins with one of ends, and says which.
func (p *parser) body(ends ...string) (body []statement, end string) {
	defer p.nest()()
	for {
		var a action
		t := p.next()
		switch t.kind {
		case tokenData:
			a = &printAction{&constant{Trusted(t.text)}}
		case tokenPrintOpen:
			a = &printAction{p.tuple(p.expression)}
			p.closeTag()
		case tokenBlockOpen:
			keyword := p.name()
			if slices.Contains(ends, keyword) {
				return body, keyword
			}
			a = p.action(keyword)
			p.closeTag()
		default:
			if len(ends) > 0 {
				p.fail("%q is missing", ends[len(ends)-1])
			}
			return body, ""
		}
		body = append(body, statement{a, t.line})
	}
}

// inner closes the current tag and reads the body that it opens.
func (p *parser) inner(inLoop bool, ends ...string) ([]statement, string) {
	defer func(outer bool) { p.inLoop = outer }(p.inLoop)
	p.inLoop = inLoop
	p.closeTag()
	return p.body(ends...)
}

// action reads a statement, all but the closer of its last tag.
func (p *parser) action(keyword string) action {
	switch keyword {
	case "if":
		return p.ifAction()
	case "for":
		return p.forAction()
	case "set":
		return p.setAction()
	case "macro":
		return p.macroAction()
	case "filter":
		block := &captured{}
		filtered := p.filters(p.filter(block))
		block.body, _ = p.inner(false, "endfilter")
		return &printAction{filtered}
	case "generation":
		body, _ := p.inner(false, "endgeneration")
		return &printAction{&captured{body}}
	case "break", "continue":
		if !p.inLoop {
			p.fail("%q is outside a loop", keyword)
		}
		if keyword == "break" {
			return breakLoop
		}
		return continueLoop
	}
	p.fail("unexpected or unsupported statement %q", keyword)
	return nil
}

func (p *parser) ifAction() action {
	a := &ifAction{}
	end := "elif"
	for end == "elif" {
		b := branch{line: p.peek(0).line, condition: p.tuple(p.or)}
		b.body, end = p.inner(p.inLoop, "elif", "else", "endif")
		a.branches = append(a.branches, b)
	}
	if end == "else" {
		a.otherwise, _ = p.inner(p.inLoop, "endif")
	}
	return a
}

func (p *parser) forAction() action {
	a := &forAction{target: p.target(), loopID: p.id("loop")}
	p.expect("in")
	a.over = p.tuple(p.or)
	if p.accept("if") {
		a.filter = p.expression()
	}
	var end string
	if a.body, end = p.inner(true, "else", "endfor"); end == "else" {
		a.otherwise, _ = p.inner(p.inLoop, "endfor")
	}
	a.findIdleGuard()
	return a
}

func (p *parser) target() target {
	defer p.nest()()
	var parts []target
	for {
		if p.accept("(") {
			parts = append(parts, p.target())
			p.expect(")")
		} else {
			parts = append(parts, target{id: p.id(p.name())})
		}
		if !p.accept(",") {
			break
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return target{parts: parts}
}

func (p *parser) setAction() action {
	if p.peek(1).is(".") {
		space := p.variable(p.name())
		p.next()
		return &setFieldAction{space, Trusted(p.name()), p.assigned()}
	}
	return &setAction{p.target(), p.assigned()}
}

func (p *parser) assigned() expression {
	if p.accept("=") {
		return p.tuple(p.expression)
	}
	block := &captured{}
	filtered := p.filters(block)
	block.body, _ = p.inner(false, "endset")
	return filtered
}

func (p *parser) macroAction() action {
	a := &macroAction{name: p.name()}
	a.id = p.id(a.name)
	p.expect("(")
	p.commas(")", func() {
		name := p.name()
		param := parameter{name: name, id: p.id(name), fallback: &constant{&undefined{name}}}
		if p.accept("=") {
			param.fallback = p.expression()
		}
		a.parameters = append(a.parameters, param)
	})
	a.body, _ = p.inner(false, "endmacro")
	return a
}
