package gbnf

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// GBNF returns the grammar as llama.cpp reads it. A token rule that would make it abort is written as its spelling.
func (g *Grammar) GBNF() string {
	safe := g.Reachable()
	safe.SpellOutFreeText()
	for _, token := range safe.exposedTokens() {
		if token.Kind == Token && token.Text != "" {
			*token = Text(token.Text)
		}
	}
	return (&printer{llama: true}).grammar(safe)
}

// EBNF returns the grammar as xgrammar reads it.
func (g *Grammar) EBNF() string { return new(printer).grammar(g.Reachable()) }

// String returns the expression in EBNF.
func (e Expr) String() string {
	var p printer
	p.expr(&e)
	return p.String()
}

type printer struct {
	strings.Builder
	llama bool
}

func (p *printer) grammar(g *Grammar) string {
	for i := range g.Rules {
		p.WriteString(g.Rules[i].Name + " ::= ")
		p.expr(&g.Rules[i].Body)
		p.WriteByte('\n')
	}
	return p.String()
}

func (p *printer) expr(e *Expr) {
	switch e.Kind {
	case Sequence, Choice:
		p.list(e)
	case Repetition:
		item := &e.Items[0]
		p.item(item, len(item.Items) > 0)
		p.WriteString(suffix(e.Min, e.Max))
	case Reference:
		p.WriteString(e.Text)
	case Literal:
		p.literal(e.Text)
	case FreeText:
		p.WriteString(freeTextOpen)
		for i, word := range e.Words {
			if i > 0 {
				p.WriteString(", ")
			}
			p.literal(word)
		}
		p.WriteString("))")
	case Class:
		p.class(e.Chars)
	case Token, OtherToken:
		p.tokens(e)
	}
}

func (p *printer) literal(text string) {
	p.WriteByte('"')
	for _, char := range text {
		if char != 0 || !p.llama {
			p.char(char, `"`)
		}
	}
	p.WriteByte('"')
}

func (p *printer) list(e *Expr) {
	if len(e.Items) == 0 {
		p.WriteString(`""`)
	}
	separator := " "
	if e.Kind == Choice {
		separator = " | "
	}
	for i := range e.Items {
		if i > 0 {
			p.WriteString(separator)
		}
		p.item(&e.Items[i], e.Items[i].Kind == Choice)
	}
}

func (p *printer) item(e *Expr, grouped bool) {
	if grouped {
		p.WriteByte('(')
		defer p.WriteByte(')')
	}
	p.expr(e)
}

func suffix(least, most int) string {
	switch {
	case least == 0 && most == 1:
		return "?"
	case least == 0 && most == Unbounded:
		return "*"
	case least == 1 && most == Unbounded:
		return "+"
	case most == Unbounded:
		return fmt.Sprintf("{%d,}", least)
	}
	return fmt.Sprintf("{%d,%d}", least, most)
}

// class never negates: llama.cpp then refuses tokens that hold part of an allowed character.
func (p *printer) class(chars Set) {
	p.WriteByte('[')
	for _, r := range chars {
		p.char(r.Low, "[]^-")
		if r.High > r.Low {
			p.WriteByte('-')
			p.char(r.High, "[]^-")
		}
	}
	p.WriteByte(']')
}

// char avoids \x, after which xgrammar reads on through every hexadecimal digit.
func (p *printer) char(char rune, special string) {
	switch {
	case char == '\n':
		p.WriteString(`\n`)
	case char == '\\' || char == '"':
		p.WriteString(`\` + string(char))
	case unicode.IsPrint(char) && !strings.ContainsRune(special, char):
		p.WriteRune(char)
	case char <= 0xFFFF:
		fmt.Fprintf(p, `\u%04X`, char)
	default:
		fmt.Fprintf(p, `\U%08X`, char)
	}
}

func (p *printer) tokens(e *Expr) {
	ids := make([]string, len(e.IDs))
	for i, id := range e.IDs {
		ids[i] = strconv.Itoa(int(id))
	}
	switch {
	case p.llama && e.Kind == OtherToken:
		p.WriteString("!<[" + ids[0] + "]>")
	case p.llama && len(ids) == 1:
		p.WriteString("<[" + ids[0] + "]>")
	case p.llama:
		p.WriteString("(<[" + strings.Join(ids, "]> | <[") + "]>)")
	case e.Kind == OtherToken:
		p.WriteString("ExcludeToken(" + strings.Join(ids, ", ") + ")")
	default:
		p.WriteString("Token(" + strings.Join(ids, ", ") + ")")
	}
}
