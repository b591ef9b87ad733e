// Package grammartest follows a grammar as an engine does, and writes text under one.
package grammartest

import (
	"slices"
	"unicode/utf8"

	"gasket/internal/grammar/gbnf"
)

// Matcher is a place in a grammar. It is a value: copy it to try a token out.
// Copies share their tables, and must stay on one goroutine.
type Matcher struct {
	tables *tables
	// stacks each have a terminal on top, or are nil where the grammar may end.
	stacks []*frame
	// partial is the start of a character.
	partial string
}

// frame says that expr is matched up to n (items, rounds or bytes), and that next comes after it.
type frame struct {
	expr *gbnf.Expr
	n    int
	next *frame
}

type tables struct {
	bodies   map[string]*gbnf.Expr
	frames   map[frame]*frame
	closures map[*frame][]*frame
	costs    map[string]int
}

// Compile returns the start of a grammar in either spelling, or an error if llama.cpp would not run it.
func Compile(source string, vocabulary gbnf.Vocabulary) (Matcher, error) {
	g, err := gbnf.Parse(source)
	if err == nil {
		err = g.Resolve(vocabulary)
	}
	if err == nil {
		err = g.Check()
	}
	if err != nil {
		return Matcher{}, err
	}
	g.SpellOutFreeText()
	t := &tables{bodies: g.Bodies(), frames: map[frame]*frame{}, closures: map[*frame][]*frame{}}
	return Matcher{tables: t, stacks: t.closure(t.push(t.bodies[gbnf.Root], 0, nil))}, nil
}

// Done reports whether the grammar may end here, so that a stop token is allowed.
func (m Matcher) Done() bool { return m.partial == "" && slices.Contains(m.stacks, nil) }

// Accept returns the place after a token, and whether the grammar allows it. A refusal returns m.
// With a negative id, text is any run of ordinary tokens.
func (m Matcher) Accept(id int32, text []byte) (Matcher, bool) {
	next := m.read(string(text))
	for _, top := range m.stacks {
		if m.partial == "" && matchesToken(top, id) {
			next.stacks, next.partial = m.tables.merge(next.stacks, top.next), ""
		}
	}
	if len(next.stacks) == 0 {
		return m, false
	}
	return next, true
}

// Aborts reports whether llama.cpp would offer the token here and then abort on it.
func (m Matcher) Aborts(id int32, text string) bool {
	if _, ok := m.Accept(id, []byte(text)); ok {
		return false
	}
	for i := range text {
		if i > 0 && slices.ContainsFunc(m.read(text[:i]).stacks, func(top *frame) bool { return matchesToken(top, id) }) {
			return true
		}
	}
	return false
}

func matchesToken(top *frame, id int32) bool {
	return top != nil && id >= 0 && (top.expr.Kind == gbnf.Token || top.expr.Kind == gbnf.OtherToken) &&
		slices.Contains(top.expr.IDs, id) == (top.expr.Kind == gbnf.Token)
}

func (m Matcher) read(text string) Matcher {
	text, m.partial = m.partial+text, ""
	for text != "" && len(m.stacks) > 0 {
		if !utf8.FullRuneInString(text) {
			m.partial = text
			m.stacks = slices.DeleteFunc(slices.Clone(m.stacks), func(top *frame) bool { return len(top.chars(text)) == 0 })
			break
		}
		char, size := utf8.DecodeRuneInString(text)
		var stacks []*frame
		for _, top := range m.stacks {
			if top.chars("").Has(char) && (char != utf8.RuneError || size > 1) {
				stacks = m.tables.merge(stacks, m.tables.advance(top, size))
			}
		}
		m.stacks, text = stacks, text[size:]
	}
	return m
}

// chars returns the characters that may come next and begin with the bytes of partial.
func (f *frame) chars(partial string) gbnf.Set {
	if f == nil {
		return nil
	}
	chars := f.expr.Chars
	if f.expr.Kind == gbnf.Literal {
		char, _ := utf8.DecodeRuneInString(f.expr.Text[f.n:])
		chars = gbnf.Set{{Low: char, High: char}}
	}
	if partial == "" {
		return chars
	}
	size := 2
	for partial[0]&(0x80>>size) != 0 {
		size++
	}
	span := gbnf.Range{Low: rune(partial[0] & (0xFF >> size))}
	for _, b := range []byte(partial[1:]) {
		span.Low = span.Low<<6 | rune(b&0x3F)
	}
	missing := 6 * (size - len(partial))
	span.High = span.Low<<missing | (1<<missing - 1)
	span.Low = max(span.Low<<missing, []rune{2: 0x80, 3: 0x800, 4: 0x10000}[size])
	return chars.Intersect(gbnf.Set{span})
}

func (t *tables) advance(top *frame, size int) *frame {
	if top.expr.Kind == gbnf.Literal && top.n+size < len(top.expr.Text) {
		return t.push(top.expr, top.n+size, top.next)
	}
	return top.next
}

// push gives equal stacks the same address.
func (t *tables) push(expr *gbnf.Expr, n int, next *frame) *frame {
	key := frame{expr, n, next}
	if t.frames[key] == nil {
		t.frames[key] = &key
	}
	return t.frames[key]
}

// merge adds the closure of f to stacks, which it does not change.
func (t *tables) merge(stacks []*frame, f *frame) []*frame {
	if len(stacks) == 0 {
		return t.closure(f)
	}
	stacks = slices.Clip(stacks)
	for _, top := range t.closure(f) {
		if !slices.Contains(stacks, top) {
			stacks = append(stacks, top)
		}
	}
	return stacks
}

// closure returns the stacks that f unfolds into before it reads anything.
func (t *tables) closure(f *frame) []*frame {
	stacks, ok := t.closures[f]
	if ok {
		return stacks
	}
	options := t.unfold(f)
	if options == nil {
		stacks = []*frame{f}
	}
	for _, option := range options {
		stacks = t.merge(stacks, option)
	}
	t.closures[f] = stacks
	return stacks
}

// unfold returns nothing for a terminal or the end.
func (t *tables) unfold(f *frame) (options []*frame) {
	if f == nil {
		return nil
	}
	switch e := f.expr; e.Kind {
	case gbnf.Sequence:
		// A last item takes the place of its sequence, so right recursion does not grow the stack.
		stack := f.next
		for i := range slices.Backward(e.Items) {
			stack = t.push(&e.Items[i], 0, stack)
		}
		return []*frame{stack}
	case gbnf.Choice:
		for i := range e.Items {
			options = append(options, t.push(&e.Items[i], 0, f.next))
		}
	case gbnf.Reference:
		return []*frame{t.push(t.bodies[e.Text], 0, f.next)}
	case gbnf.Repetition:
		if f.n >= e.Min {
			options = append(options, f.next)
		}
		if f.n != e.Max {
			options = append(options, t.push(&e.Items[0], 0, t.push(e, min(f.n+1, max(e.Min, e.Max)), f.next)))
		}
	}
	return options
}
