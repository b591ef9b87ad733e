package jinja

import (
	"slices"
	"strings"
)

// tuple reads one item, or several with commas and no brackets.
func (p *parser) tuple(item func() expression) expression {
	items := []expression{item()}
	if !p.peek(0).is(",") {
		return items[0]
	}
	for p.accept(",") && p.peek(0).kind != tokenClose && !p.peek(0).is(")") {
		items = append(items, item())
	}
	return listOf(items, tuple)
}

func (p *parser) expression() expression {
	defer p.nest()()
	e := p.or()
	for p.accept("if") {
		p.deeper()
		choice := &conditional{then: e, condition: p.or(), otherwise: &constant{missing}}
		if p.accept("else") {
			choice.otherwise = p.expression()
		}
		e = choice
	}
	return e
}

func (p *parser) or() expression  { return p.logical("or", p.and) }
func (p *parser) and() expression { return p.logical("and", p.not) }

func (p *parser) logical(word string, operand func() expression) expression {
	defer p.nest()()
	e := operand()
	for p.accept(word) {
		p.deeper()
		e = &logical{e, operand(), word == "or"}
	}
	return e
}

func (p *parser) not() expression {
	if p.accept("not") {
		defer p.nest()()
		return &negation{p.not()}
	}
	return p.comparison()
}

// comparison reads a < b < c as a < b and b < c.
func (p *parser) comparison() expression {
	defer p.nest()()
	left := p.arithmetic(0)
	var all expression
	for {
		word := p.peek(0).text
		if p.peek(0).is("not") && p.peek(1).is("in") {
			p.next()
			word = "not in"
		} else if comparisons[word] == nil || !p.peek(0).is(word) {
			break
		}
		p.next()
		p.deeper()
		right := p.arithmetic(0)
		var one expression = &binary{left, right, comparisons[word]}
		if all != nil {
			one = &logical{left: all, right: one}
		}
		all, left = one, right
	}
	if all == nil {
		return left
	}
	return all
}

// precedence runs from the loosest operators to the tightest.
var precedence = [][]string{{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}

func (p *parser) arithmetic(level int) expression {
	if level == len(precedence) {
		return p.filters(p.unary())
	}
	defer func(depth int) { p.depth = depth }(p.depth)
	e := p.arithmetic(level + 1)
	for slices.ContainsFunc(precedence[level], p.peek(0).is) {
		p.deeper()
		apply := operators[p.next().text]
		e = &binary{e, p.arithmetic(level + 1), apply}
	}
	return e
}

func (p *parser) unary() expression {
	defer p.nest()()
	switch {
	case p.accept("-"):
		return &binary{&constant{Int(-1)}, p.unary(), numeric("*")}
	case p.accept("+"):
		return &binary{&constant{Int(1)}, p.unary(), numeric("*")}
	}
	return p.postfix(p.primary())
}

var keywords = map[string]Value{
	"true": Bool(true), "True": Bool(true), "false": Bool(false), "False": Bool(false), "none": None, "None": None,
}

func (p *parser) primary() expression {
	switch t := p.next(); {
	case t.kind == tokenName:
		if value, found := keywords[t.text]; found {
			return &constant{value}
		}
		return p.variable(t.text)
	case t.kind == tokenString:
		parts := []string{t.text}
		for p.peek(0).kind == tokenString {
			parts = append(parts, p.next().text)
		}
		return &constant{Trusted(strings.Join(parts, ""))}
	case t.kind == tokenNumber:
		return &constant{parseNumber(strings.ReplaceAll(t.text, "_", ""))}
	case t.is("("):
		if p.accept(")") {
			return listOf(nil, tuple)
		}
		e := p.tuple(p.expression)
		p.expect(")")
		return e
	case t.is("["):
		var items []expression
		p.commas("]", func() { items = append(items, p.expression()) })
		return listOf(items, plainList)
	case t.is("{"):
		d := &dictLiteral{}
		p.commas("}", func() {
			d.keys = append(d.keys, p.expression())
			p.expect(":")
			d.values = append(d.values, p.expression())
		})
		return d
	default:
		p.fail("expected an expression, found %q", t.text)
		return nil
	}
}

func (p *parser) variable(name string) *variable { return &variable{p.id(name), &undefined{name}} }

// listOf builds a list of constants once, and any other each time.
func listOf(items []expression, kind listKind) expression {
	fixed := &List{kind: kind}
	for _, item := range items {
		c, ok := item.(*constant)
		if !ok {
			return &listLiteral{items, kind}
		}
		fixed.Items = append(fixed.Items, c.value)
	}
	return &constant{fixed}
}

func (p *parser) postfix(e expression) expression {
	for ; p.err == nil; p.deeper() {
		switch {
		case p.accept("."):
			e = p.dotted(e)
		case p.accept("["):
			e = p.subscript(e)
			p.expect("]")
		case p.peek(0).is("("):
			e = &call{e, p.arguments()}
		default:
			return e
		}
	}
	return e
}

func (p *parser) dotted(e expression) expression {
	if p.peek(0).kind == tokenNumber {
		return &subscript{e, &constant{parseNumber(p.next().text)}}
	}
	name := p.name()
	m := methods[name]
	if !p.peek(0).is("(") {
		return &attribute{e, name, m, &undefined{name}}
	}
	if m == nil {
		p.fail("unsupported method %q", name)
	}
	return &methodCall{e, name, m, p.arguments()}
}

func (p *parser) subscript(e expression) expression {
	var bounds [3]expression
	for i := range bounds {
		if !p.peek(0).is(":") && (i == 0 || !p.peek(0).is("]")) {
			bounds[i] = p.expression()
		}
		if i < 2 && p.accept(":") {
			continue
		}
		if i == 0 {
			return &subscript{e, bounds[0]}
		}
		break
	}
	return &slicing{e, bounds}
}

// arguments reads a bracketed list, if there is one.
func (p *parser) arguments() (list argumentList) {
	if !p.accept("(") {
		return list
	}
	p.commas(")", func() {
		if p.peek(1).is("=") {
			list.names = append(list.names, p.name())
			p.next()
		} else if len(list.names) > 0 {
			p.fail("a positional argument follows a keyword argument")
		}
		list.values = append(list.values, p.expression())
	})
	return list
}

func (p *parser) filters(e expression) expression {
	defer p.nest()()
	for ; p.err == nil; p.deeper() {
		switch {
		case p.accept("|"):
			e = p.filter(e)
		case p.accept("is"):
			e = p.test(e)
		default:
			return e
		}
	}
	return e
}

func (p *parser) filter(e expression) expression {
	name := p.name()
	if filters[name] == nil {
		p.fail("unsupported filter %q", name)
	}
	return &application{e, filters[name], p.arguments()}
}

func (p *parser) test(e expression) expression {
	negated := p.accept("not")
	name := p.name()
	if tests[name] == nil {
		p.fail("unsupported test %q", name)
	}
	a := &application{subject: e, apply: tests[name]}
	switch t := p.peek(0); {
	case t.is("("):
		a.arguments = p.arguments()
	case t.is("else") || t.is("or") || t.is("and"):
	case t.kind == tokenName || t.kind == tokenString || t.kind == tokenNumber || t.is("[") || t.is("{"):
		a.arguments.values = []expression{p.postfix(p.primary())}
	}
	if negated {
		return &negation{a}
	}
	return a
}
