package grammar

import (
	"errors"

	"gasket/internal/format/grammar/gbnf"
	"gasket/internal/format/schema"
)

var anyLength = schema.Span{Max: schema.Unbounded}

// textKey is all that a string's rules depend on.
type textKey struct {
	length          schema.Span
	pattern, format string
	closer          string
	escaped         bool
	// exact puts the length and the pattern before the guard, where both cannot be had. Only a JSON string
	// can do without the guard, since no marker closes it.
	exact bool
}

// stringRest returns a string of the shape, from after its opener to the end of its closer.
func (v *values) stringRest(shape *schema.Shape, escaped bool, closer string) gbnf.Expr {
	key := textKey{length: anyLength, escaped: escaped, closer: closer}
	if v.affords(0) {
		key.length, key.pattern, key.format = shape.Length, shape.Pattern, v.schema.FormatPattern(shape)
	}
	longest := maxCount
	if !v.schema.IsStrict() {
		longest = v.target.maxHinted
	}
	if key.length.Min = min(key.length.Min, longest); key.length.Max < key.length.Min || key.length.Max > longest {
		key.length.Max = schema.Unbounded
	}
	key.exact = escaped && v.schema.IsStrict() && (key.pattern+key.format != "" || key.length.Min > 1 || key.length.Max != schema.Unbounded)
	return v.stringOf(key)
}

func (b *builder) stringOf(key textKey) gbnf.Expr {
	if known, ok := b.texts[key]; ok {
		return known
	}
	t := text{guard: b.dataGuard, escaped: key.escaped, closer: b.markup(key.closer)}
	var expr gbnf.Expr
	switch {
	case key.pattern+key.format != "":
		expr = b.patterned(t, key)
	case key.length != anyLength:
		expr = b.counted(t, key)
	default:
		t.states = []gbnf.State{freeState(0)}
		expr, _ = b.spell(t, unlimited)
	}
	b.texts[key] = expr
	return expr
}

// patterned gives up the length, then the format and then the pattern, for as long as the rules are too many.
func (b *builder) patterned(t text, key textKey) gbnf.Expr {
	limit := b.affordableStates()
	search := func(pattern string) []gbnf.State {
		if pattern == "" || limit <= 0 {
			return nil
		}
		states, err := b.patternStates(`(?s:.*)(?:`+pattern+`)(?s:.*)`, limit) // One that Go cannot read is left out.
		if errors.Is(err, errPatternTooLarge) {
			b.wasted += limit
		}
		return states
	}
	pattern, format := search(key.pattern), search(key.format)
	choices := [][]gbnf.State{pattern, format}
	if pattern != nil && format != nil {
		choices = [][]gbnf.State{b.intersect(pattern, format), pattern, format}
	}
	for _, states := range choices {
		if states == nil {
			continue
		}
		var counted []gbnf.State
		if key.length != anyLength {
			counted = b.ofLength(states, key.length)
		}
		for _, t.states = range [][]gbnf.State{counted, states} {
			if expr, ok := b.spellWithin(t, limit, key.exact); ok {
				return expr
			}
		}
	}
	key.pattern, key.format = "", ""
	return b.stringOf(key)
}

// spellWithin spells the text if the engine can afford it, and with no guard if only that will do.
func (b *builder) spellWithin(t text, limit int, mayDropGuard bool) (gbnf.Expr, bool) {
	if t.states == nil {
		return gbnf.Expr{}, false
	}
	if !mayDropGuard {
		return b.spell(t, limit)
	}
	// The guard multiplies the states that take most characters, which would use up the room of other values.
	if expr, ok := b.spell(t, min(limit, len(t.states)+2*len(t.guard.states))); ok {
		return expr, true
	}
	t.guard = noGuard
	return b.spell(t, limit)
}

// blockLength is the unit in which a long string is counted.
const blockLength = 32

// counted returns a string of the key's length. Unless it is exact, counting stops at a character that could begin
// markup: to go on would take a rule for each length and each state of the guard.
//
// xgrammar prepares for each rule of a chain, but tries the whole vocabulary for every token inside a repeated choice.
// So a long string is some blocks and then a chain, which is long enough to take any token that crosses a block's end.
func (b *builder) counted(t text, key textKey) gbnf.Expr {
	chars, exits := gbnf.AnyChar, []gbnf.Expr(nil)
	if !key.exact && len(t.guard.starts) > 0 {
		t.states = []gbnf.State{{Edges: []gbnf.Edge{{Chars: t.guard.starts, To: 1}}}, freeState(1)}
		uncounted, _ := b.spell(t, unlimited)
		chars, exits = chars.Minus(t.guard.starts), []gbnf.Expr{uncounted}
	}
	// chain returns n characters and then the end. Any of the exits may come in place of a character.
	chain := func(n int, end gbnf.Expr, exits ...gbnf.Expr) gbnf.Expr {
		for range n {
			end = b.share("text", gbnf.Alt(append(b.step(chars, t.escaped, end), exits...)...))
		}
		return end
	}
	blocksIn := func(length int) int { return max(length/blockLength-2, 0) }
	blocks := func(least, most int) gbnf.Expr {
		if most == 0 {
			return gbnf.Expr{}
		}
		return b.count(chain(blockLength, gbnf.Expr{}), least, most)
	}

	var rest gbnf.Expr
	least := key.length.Min
	if key.length.Max == schema.Unbounded {
		rest = b.stringOf(textKey{length: anyLength, escaped: key.escaped, closer: key.closer})
	} else {
		further := key.length.Max - least
		n := blocksIn(further)
		rest = b.share("text", gbnf.Seq(blocks(0, n), chain(further-n*blockLength, t.closer, append(exits, t.closer)...)))
	}
	n := blocksIn(least)
	whole := gbnf.Seq(blocks(n, n), chain(least-n*blockLength, rest, exits...))
	if n == 0 || exits == nil {
		return whole
	}
	return gbnf.Alt(whole, gbnf.Seq(blocks(0, n-1), chain(blockLength-1, exits[0], exits...)))
}
