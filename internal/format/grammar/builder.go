package grammar

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"gasket/internal/format/grammar/gbnf"
	"gasket/internal/format/regex"
	"gasket/internal/format/spec"
)

// target is what an engine can afford. xgrammar tries the whole vocabulary, for some 30 ms,
// on each rule that takes most characters; llama.cpp prepares nothing.
type target struct {
	// freeText is set where gbnf.FreeText is the cheap way to keep words out of text.
	freeText bool
	// maxWide bounds the rules of that kind for one pattern.
	maxWide int
	// maxHinted is the longest string whose length is enforced where its schema is not strict.
	maxHinted int
}

var (
	llamaCPP = target{maxWide: maxStates, maxHinted: maxCount}
	xgrammar = target{freeText: true, maxWide: 300, maxHinted: 32}
)

// builder collects the rules of one grammar.
type builder struct {
	dialect    *spec.Dialect
	vocabulary Vocabulary
	rest       *Rest
	target     target

	grammar gbnf.Grammar
	names   int
	// byBody has the name of each shared rule.
	byBody map[string]string
	// size is about the length of the printed rules. Schemas may take it up to budget, and the present one to ceiling.
	size, budget, ceiling int
	// wasted counts the states of automata that turned out too large.
	wasted int
	// work is left for automata, whether they are kept or not.
	work *regex.Meter

	classes   map[string]gbnf.Expr
	markups   map[string]gbnf.Expr
	texts     map[textKey]gbnf.Expr
	anyValues map[syntax]gbnf.Expr
	escape    gbnf.Expr
	dataGuard *guard
}

func newBuilder(ctx context.Context, d *spec.Dialect, vocabulary Vocabulary, rest *Rest, target target, budget int) *builder {
	return &builder{
		dialect: d, vocabulary: vocabulary, rest: rest, target: target, budget: budget,
		work: regex.NewMeter(ctx, maxWork), classes: map[string]gbnf.Expr{},
		byBody: map[string]string{}, markups: map[string]gbnf.Expr{},
		texts: map[textKey]gbnf.Expr{}, anyValues: map[syntax]gbnf.Expr{},
		dataGuard: newGuard(append(dataWords(d), looseWords(d, rest.Tools)...), target),
	}
}

// allot gives the next schema one of so many equal shares of what is left.
func (b *builder) allot(shares int) { b.ceiling = b.size + (b.budget-b.size)/shares }

func (b *builder) affords(bytes int) bool {
	return b.size+bytes < b.ceiling && b.work.Left() > -maxWork
}

func (b *builder) newName(kind string) string {
	b.names++
	return kind + strconv.Itoa(b.names)
}

func (b *builder) define(name string, body gbnf.Expr) gbnf.Expr {
	b.grammar.Rules = append(b.grammar.Rules, gbnf.Rule{Name: name, Body: body})
	b.size += len(name) + len(body.String())
	return gbnf.Ref(name)
}

// share returns a reference to a rule with this body, which equal bodies have in common.
func (b *builder) share(kind string, body gbnf.Expr) gbnf.Expr {
	if body.Kind == gbnf.Reference || body.IsEmpty() {
		return body
	}
	key := body.String()
	b.work.Spend(len(key) / bytesPerStep)
	if _, ok := b.byBody[key]; !ok {
		b.byBody[key] = b.newName(kind)
		b.define(b.byBody[key], body)
	}
	return gbnf.Ref(b.byBody[key])
}

// repeat names the item, since llama.cpp multiplies a bound by the size of a group.
func (b *builder) repeat(item gbnf.Expr, least, most int) gbnf.Expr {
	return gbnf.Repeat(b.share("item", item), least, most)
}

// maxCount is the greatest length of a string or an array that is enforced.
const maxCount = 100_000

// count is repeat for any bounds. llama.cpp takes none of 2,000 or more, so a long run is made of blocks.
func (b *builder) count(item gbnf.Expr, least, most int) gbnf.Expr {
	const block = 1999
	least = min(least, maxCount)
	switch {
	case most > maxCount:
		return gbnf.Seq(b.count(item, least, least), b.repeat(item, 0, gbnf.Unbounded))
	case most <= block:
		return b.repeat(item, least, most)
	}
	rest := gbnf.Seq(b.share("block", b.repeat(item, block, block)), b.count(item, max(least-block, 0), most-block))
	if least >= block {
		return rest
	}
	return b.share("count", gbnf.Alt(b.share("block", b.repeat(item, least, block-1)), rest))
}

// markup returns the dialect's own text, with a token rule for each control token in it.
func (b *builder) markup(text string) gbnf.Expr {
	if known, ok := b.markups[text]; ok {
		return known
	}
	var parts []gbnf.Expr
	plain := 0
	for i := range text {
		if token, ok := b.controlToken(text[i:]); ok && i >= plain {
			parts = append(parts, gbnf.Text(text[plain:i]), token)
			plain = i + len(token.Text)
		}
	}
	b.markups[text] = gbnf.Seq(append(parts, gbnf.Text(text[plain:]))...)
	return b.markups[text]
}

// controlToken returns the longest one that text begins with. Some vocabularies add runs of
// whitespace as tokens, which are no markup.
func (b *builder) controlToken(text string) (gbnf.Expr, bool) {
	const longest = 64
	if first, _ := utf8.DecodeRuneInString(text); !unicode.IsPunct(first) && !unicode.IsSymbol(first) {
		return gbnf.Expr{}, false
	}
	for end := min(len(text), longest); end > 1; end-- {
		if id, ok := b.vocabulary.Control[text[:end]]; ok && !slices.Contains(b.vocabulary.Stop, id) {
			return gbnf.Expr{Kind: gbnf.Token, Text: text[:end], IDs: []int32{id}}, true
		}
	}
	return gbnf.Expr{}, false
}

// fill returns markup with its {placeholders} replaced.
func (b *builder) fill(template string, values map[string]gbnf.Expr) gbnf.Expr {
	for placeholder, value := range values {
		if before, after, ok := strings.Cut(template, placeholder); ok {
			return gbnf.Seq(b.fill(before, values), value, b.fill(after, values))
		}
	}
	return b.markup(template)
}

// branch is a word and what follows it.
type branch struct {
	word string
	then gbnf.Expr
}

// oneOf returns one of the branches, with common beginnings merged so that an engine follows few at once.
func oneOf(branches []branch) gbnf.Expr {
	branches = slices.Clone(branches)
	slices.SortStableFunc(branches, func(a, b branch) int { return strings.Compare(a.word, b.word) })
	return trie(branches, 0, 0)
}

func trie(sorted []branch, from, depth int) gbnf.Expr {
	const maxDepth = 8
	var options []gbnf.Expr
	for len(sorted) > 0 {
		word, n := sorted[0].word, 1
		for depth < maxDepth && n < len(sorted) && commonPrefix(word, sorted[n].word) > from {
			n++
		}
		if n == 1 {
			options = append(options, gbnf.Seq(gbnf.Text(word[from:]), sorted[0].then))
		} else {
			shared := commonPrefix(word, sorted[n-1].word)
			options = append(options, gbnf.Seq(gbnf.Text(word[from:shared]), trie(sorted[:n], shared, depth+1)))
		}
		sorted = sorted[n:]
	}
	return gbnf.Alt(options...)
}

// commonPrefix returns the length in bytes of the whole characters that both begin with.
func commonPrefix(a, b string) int {
	for i, char := range a {
		if !strings.HasPrefix(b[i:], string(char)) {
			return i
		}
	}
	return len(a)
}

func anyWord(words []string) gbnf.Expr {
	branches := make([]branch, len(words))
	for i, word := range words {
		branches[i].word = word
	}
	return oneOf(branches)
}
