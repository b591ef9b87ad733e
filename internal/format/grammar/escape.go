package grammar

import (
	"fmt"
	"slices"

	"gasket/internal/format/grammar/gbnf"
)

var (
	// mustEscape are the characters that cannot stand in a JSON string as they are.
	mustEscape = gbnf.Chars(`"\`).Union([]gbnf.Range{{Low: 1, High: 0x1F}})
	// shortEscapes has the letter that stands for a character.
	shortEscapes = map[rune]rune{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}
	// A step that takes all of these is taken to be free, and allows every escape.
	unguarded = mustEscape.Union([]gbnf.Range{{Low: 0x80, High: 0xD7FF}})

	hexDigit = gbnf.OneOf(gbnf.Chars("0123456789abcdefABCDEF"))
)

// step returns the ways to write one of the characters, each followed by next.
func (b *builder) step(chars gbnf.Set, escaped bool, next gbnf.Expr) []gbnf.Expr {
	if !escaped {
		return []gbnf.Expr{gbnf.Seq(b.class(chars), next)}
	}
	var options []gbnf.Expr
	if plain := chars.Minus(mustEscape); len(plain) > 0 {
		options = append(options, gbnf.Seq(b.class(plain), next))
	}
	if len(unguarded.Minus(chars)) == 0 {
		return append(options, gbnf.Seq(b.anyEscape(), next))
	}
	var escapes []string
	for _, span := range chars.Intersect(mustEscape) {
		for char := span.Low; char <= span.High; char++ {
			if letter, ok := shortEscapes[char]; ok {
				escapes = append(escapes, `\`+string(letter))
			} else {
				escapes = append(escapes, fmt.Sprintf(`\u%04x`, char))
			}
		}
	}
	if escapes != nil {
		options = append(options, gbnf.Seq(b.share("escape", anyWord(escapes)), next))
	}
	return options
}

// anyEscape allows surrogates only in pairs.
func (b *builder) anyEscape() gbnf.Expr {
	if b.escape.IsEmpty() {
		class := func(chars string) gbnf.Expr { return gbnf.OneOf(gbnf.Chars(chars)) }
		single := gbnf.Alt(gbnf.Seq(class("0123456789abcefABCEF"), hexDigit), gbnf.Seq(class("dD"), class("01234567")))
		pair := gbnf.Seq(class("dD"), class("89abAB"), hexDigit, hexDigit, gbnf.Text(`\u`), class("dD"), class("cdefCDEF"))
		b.escape = b.share("escape", gbnf.Seq(gbnf.Text(`\`),
			gbnf.Alt(class(`"\/bfnrt`), gbnf.Seq(gbnf.Text("u"), gbnf.Alt(single, pair), hexDigit, hexDigit))))
	}
	return b.escape
}

// freeText returns any text that the guard allows, in xgrammar's own words.
func (b *builder) freeText(t text) gbnf.Expr {
	words := t.guard.words
	if !t.escaped {
		return b.share("free", gbnf.Expr{Kind: gbnf.FreeText, Words: words})
	}
	words = append(slices.Clone(words), `"`, `\`)
	for char := range rune(' ') {
		words = append(words, string(char))
	}
	run := b.share("free", gbnf.Expr{Kind: gbnf.FreeText, Words: words})
	return gbnf.Seq(run, b.repeat(gbnf.Seq(b.anyEscape(), run), 0, gbnf.Unbounded))
}
