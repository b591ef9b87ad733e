package gbnf

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

const maxNesting = 100

var (
	boundsPattern = regexp.MustCompile(`^\{\s*(\d{1,9})\s*(?:(,)\s*(\d{0,9})\s*)?\}`)
	tokenPattern  = regexp.MustCompile(`^(!?)(?:<\[(\d{1,9})\]>|(<[^\[>][^>]*>))`)
	idsPattern    = regexp.MustCompile(`^\(\s*(\d{1,9}(?:\s*,\s*\d{1,9})*)\s*\)`)
	codePattern   = regexp.MustCompile(`^(?:x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8})`)
)

// Parse reads a grammar in either spelling. A token named by its spelling, as in <think>, has no id until Resolve.
func Parse(source string) (*Grammar, error) {
	p := &parser{source: source, rest: source}
	g := &Grammar{}
	for p.skipSpace(); p.rest != ""; p.skipSpace() {
		name := p.ruleHead()
		if name == "" {
			p.fail("expected a rule, as in name ::= ...")
		}
		g.Rules = append(g.Rules, Rule{name, p.choice(0)})
	}
	if p.err != nil {
		return nil, p.err
	}
	return g, nil
}

// parser has no input left after its first error, which ends every loop.
type parser struct {
	source, rest string
	err          error
}

func (p *parser) fail(problem string) {
	if p.err == nil {
		line := 1 + strings.Count(p.source[:len(p.source)-len(p.rest)], "\n")
		p.err = fmt.Errorf("line %d: %s", line, problem)
	}
	p.rest = ""
}

func (p *parser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) match(pattern *regexp.Regexp) []string {
	groups := pattern.FindStringSubmatch(p.rest)
	if groups != nil {
		p.rest = p.rest[len(groups[0]):]
	}
	return groups
}

func (p *parser) skipSpace() {
	for p.rest = strings.TrimLeft(p.rest, " \t\r\n"); p.take("#"); p.rest = strings.TrimLeft(p.rest, " \t\r\n") {
		_, p.rest, _ = strings.Cut(p.rest, "\n")
	}
}

func (p *parser) name() string {
	rest := strings.TrimLeftFunc(p.rest, func(char rune) bool {
		return 'a' <= char && char <= 'z' || 'A' <= char && char <= 'Z' || '0' <= char && char <= '9' || char == '-' || char == '_'
	})
	name := p.rest[:len(p.rest)-len(rest)]
	p.rest = rest
	return name
}

// ruleHead returns the name before a ::=, or nothing if there is none.
func (p *parser) ruleHead() string {
	name := p.name()
	if p.skipSpace(); !p.take("::=") {
		return ""
	}
	return name
}

func (p *parser) atRule() bool {
	ahead := *p
	return ahead.ruleHead() != ""
}

func (p *parser) choice(depth int) Expr {
	if depth > maxNesting {
		p.fail("groups are nested too deeply")
	}
	options := []Expr{p.sequence(depth)}
	for p.take("|") {
		options = append(options, p.sequence(depth))
	}
	return Alt(options...)
}

func (p *parser) sequence(depth int) Expr {
	var items []Expr
	for p.skipSpace(); p.rest != "" && p.rest[0] != '|' && p.rest[0] != ')' && !p.atRule(); {
		items = append(items, p.repetitions(p.atom(depth)))
	}
	return Seq(items...)
}

func (p *parser) repetitions(item Expr) Expr {
	for range maxNesting {
		p.skipSpace()
		switch {
		case p.take("*"):
			item = Repeat(item, 0, Unbounded)
		case p.take("+"):
			item = Repeat(item, 1, Unbounded)
		case p.take("?"):
			item = Optional(item)
		case strings.HasPrefix(p.rest, "{"):
			least, most := p.bounds()
			item = Repeat(item, least, most)
		default:
			return item
		}
	}
	p.fail("repetitions are nested too deeply")
	return item
}

func (p *parser) bounds() (least, most int) {
	groups := p.match(boundsPattern)
	if groups == nil {
		p.fail("expected bounds, as in {2,5}")
		return 0, 0
	}
	least, most = number(groups[1]), number(groups[3])
	switch {
	case groups[2] == "":
		most = least
	case groups[3] == "":
		most = Unbounded
	case most < least:
		p.fail("the upper bound is below the lower")
	}
	return least, most
}

// number takes digits that a pattern has matched.
func number(digits string) int {
	n, _ := strconv.Atoi(strings.TrimSpace(digits))
	return n
}

func (p *parser) atom(depth int) Expr {
	switch {
	case p.take(`"`):
		return Text(p.quoted())
	case p.take(freeTextOpen):
		return p.freeText()
	case p.take("["):
		return p.class()
	case p.take("."):
		return OneOf(AnyChar)
	case p.take("("):
		group := p.choice(depth + 1)
		if !p.take(")") {
			p.fail("expected )")
		}
		return group
	}
	name := p.name()
	if name == "Token" || name == "ExcludeToken" {
		if groups := p.match(idsPattern); groups != nil {
			return tokenRule(name != "Token", groups[1], "")
		}
	}
	if name != "" {
		return Ref(name)
	}
	if groups := p.match(tokenPattern); groups != nil {
		return tokenRule(groups[1] != "", groups[2], groups[3])
	}
	p.fail("expected a string, a class, a token, a rule's name or a group")
	return Expr{}
}

func (p *parser) quoted() string {
	var text []rune
	for p.err == nil && !p.take(`"`) {
		text = append(text, p.char())
	}
	return string(text)
}

func (p *parser) freeText() Expr {
	e := Expr{Kind: FreeText}
	for ; p.take(`"`); p.skipSpace() {
		e.Words = append(e.Words, p.quoted())
		p.take(",")
	}
	if !p.take("))") {
		p.fail("expected a list of strings")
	}
	return e
}

func tokenRule(negated bool, ids, spelling string) Expr {
	e := Expr{Kind: Token, Text: spelling}
	if negated {
		e.Kind = OtherToken
	}
	for id := range strings.FieldsFuncSeq(ids, func(r rune) bool { return r == ',' }) {
		e.IDs = append(e.IDs, int32(number(id)))
	}
	return e
}

func (p *parser) class() Expr {
	negated := p.take("^")
	var ranges []Range
	for p.err == nil && !p.take("]") {
		low := p.char()
		high := low
		if !strings.HasPrefix(p.rest, "-]") && p.take("-") {
			high = p.char()
		}
		if high < low {
			p.fail("a range of characters runs backwards")
		}
		ranges = append(ranges, Range{low, high})
	}
	if negated {
		return OneOf(AnyChar.Minus(Set(nil).Union(ranges)))
	}
	return OneOf(AnyChar.Intersect(Set(nil).Union(ranges)))
}

func (p *parser) char() rune {
	escaped := p.take(`\`)
	if escaped {
		if code := p.match(codePattern); code != nil {
			value, _ := strconv.ParseUint(code[0][1:], 16, 31) // It saturates.
			return min(rune(value), utf8.MaxRune)
		}
	}
	char, size := utf8.DecodeRuneInString(p.rest)
	p.rest = p.rest[size:]
	switch i := strings.IndexRune("nrtbfv", char); {
	case size == 0:
		p.fail("a string or class is not closed")
	case escaped && i >= 0:
		return rune("\n\r\t\b\f\v"[i])
	case escaped && !strings.ContainsRune(`\"'[](){}^$.*+?|/-`, char):
		p.fail("unknown escape")
	}
	return char
}
