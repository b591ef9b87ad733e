package gbnf

import (
	"slices"
	"strconv"
	"unicode/utf8"
)

// An ambiguous grammar can have exponentially many stacks. A matcher gives up beyond these bounds.
const (
	maxStacks = 2000
	maxFrames = 500_000
)

// Matcher is a place in a grammar. It is a value: copy it to try a token out.
// Copies share their tables, and must stay on one goroutine.
type Matcher struct {
	tables *tables
	stacks []*Frame
	// partial is the start of a character.
	partial string
}

// Frame says that Done rounds or bytes of Expr are matched, and that Next comes after it.
type Frame struct {
	Expr *Expr
	Done int
	Next *Frame
}

type tables struct {
	bodies    map[string]*Expr
	frames    map[Frame]*Frame
	closures  map[*Frame][]*Frame
	exhausted bool
}

// Compile returns the start of a grammar in either spelling, or an error if llama.cpp would not run it.
func Compile(source string, vocabulary Vocabulary) (Matcher, error) {
	g, err := Parse(source)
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
	t := &tables{bodies: g.Bodies(), frames: map[Frame]*Frame{}, closures: map[*Frame][]*Frame{}}
	return Matcher{tables: t, stacks: t.closure(t.push(t.bodies[Root], 0, nil))}, nil
}

// Done reports whether the grammar may end here, so that a stop token is allowed.
func (m Matcher) Done() bool { return m.partial == "" && slices.Contains(m.stacks, nil) }

// Accept returns the place after a token, and whether the grammar allows it. A refusal returns m.
// With a negative id, text is any run of ordinary tokens.
func (m Matcher) Accept(id int32, text []byte) (Matcher, bool) {
	next := m.read(string(text))
	for _, top := range m.stacks {
		if m.partial == "" && top.Takes(id) {
			next.stacks, next.partial = m.tables.merge(next.stacks, top.Next), ""
		}
	}
	if len(next.stacks) == 0 || m.tables.exhausted {
		return m, false
	}
	return next, true
}

// GaveUp reports whether the grammar was too ambiguous to follow, so that a refusal says nothing.
func (m Matcher) GaveUp() bool { return m.tables.exhausted }

// Stacks returns the ways to go on, which the caller must not change. Each has a terminal on top,
// or is nil where the grammar may end.
func (m Matcher) Stacks() []*Frame { return m.stacks }

// Partial returns the start of a character that is not yet whole.
func (m Matcher) Partial() string { return m.partial }

// Rules returns each rule's body by its name.
func (m Matcher) Rules() map[string]*Expr { return m.tables.bodies }

// Takes reports whether the frame is a token rule that matches the id.
func (f *Frame) Takes(id int32) bool {
	return f != nil && id >= 0 && (f.Expr.Kind == Token || f.Expr.Kind == OtherToken) &&
		slices.Contains(f.Expr.IDs, id) == (f.Expr.Kind == Token)
}

func (m Matcher) read(text string) Matcher {
	text, m.partial = m.partial+text, ""
	for text != "" && len(m.stacks) > 0 && !m.tables.exhausted {
		if !utf8.FullRuneInString(text) {
			m.partial = text
			m.stacks = slices.DeleteFunc(slices.Clone(m.stacks), func(top *Frame) bool { return len(top.Chars(text)) == 0 })
			break
		}
		char, size := utf8.DecodeRuneInString(text)
		var stacks []*Frame
		for _, top := range m.stacks {
			if top.Chars("").Has(char) && (char != utf8.RuneError || size > 1) {
				stacks = m.tables.merge(stacks, m.tables.advance(top, size))
			}
		}
		m.stacks, text = stacks, text[size:]
	}
	return m
}

// Chars returns the characters that may come next and begin with the bytes of partial.
func (f *Frame) Chars(partial string) Set {
	if f == nil {
		return nil
	}
	chars := f.Expr.Chars
	if f.Expr.Kind == Literal {
		char, _ := utf8.DecodeRuneInString(f.Expr.Text[f.Done:])
		chars = Set{{Low: char, High: char}}
	}
	if partial == "" {
		return chars
	}
	size := 2
	for partial[0]&(0x80>>size) != 0 {
		size++
	}
	span := Range{Low: rune(partial[0] & (0xFF >> size))}
	for _, b := range []byte(partial[1:]) {
		span.Low = span.Low<<6 | rune(b&0x3F)
	}
	missing := 6 * (size - len(partial))
	span.High = span.Low<<missing | (1<<missing - 1)
	span.Low = max(span.Low<<missing, []rune{2: 0x80, 3: 0x800, 4: 0x10000}[size])
	return chars.Intersect(Set{span})
}

func (t *tables) advance(top *Frame, size int) *Frame {
	if top.Expr.Kind == Literal && top.Done+size < len(top.Expr.Text) {
		return t.push(top.Expr, top.Done+size, top.Next)
	}
	return top.Next
}

// push gives equal stacks the same address.
func (t *tables) push(expr *Expr, n int, next *Frame) *Frame {
	key := Frame{expr, n, next}
	if t.frames[key] == nil {
		t.frames[key] = &key
	}
	return t.frames[key]
}

// merge adds the closure of f to stacks, which it does not change.
func (t *tables) merge(stacks []*Frame, f *Frame) []*Frame {
	if t.exhausted = t.exhausted || len(stacks) > maxStacks || len(t.frames) > maxFrames; t.exhausted {
		return stacks
	}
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
func (t *tables) closure(f *Frame) []*Frame {
	stacks, ok := t.closures[f]
	if ok {
		return stacks
	}
	options := t.unfold(f)
	if options == nil {
		stacks = []*Frame{f}
	}
	for _, option := range options {
		stacks = t.merge(stacks, option)
	}
	t.closures[f] = stacks
	return stacks
}

// unfold returns nothing for a terminal or the end.
func (t *tables) unfold(f *Frame) (options []*Frame) {
	if f == nil {
		return nil
	}
	switch e := f.Expr; e.Kind {
	case Sequence:
		// A last item takes the place of its sequence, so right recursion does not grow the stack.
		stack := f.Next
		for i := range slices.Backward(e.Items) {
			stack = t.push(&e.Items[i], 0, stack)
		}
		return []*Frame{stack}
	case Choice:
		for i := range e.Items {
			options = append(options, t.push(&e.Items[i], 0, f.Next))
		}
	case Reference:
		return []*Frame{t.push(t.bodies[e.Text], 0, f.Next)}
	case Repetition:
		if f.Done >= e.Min {
			options = append(options, f.Next)
		}
		if f.Done != e.Max {
			options = append(options, t.push(&e.Items[0], 0, t.push(e, min(f.Done+1, max(e.Min, e.Max)), f.Next)))
		}
	}
	return options
}

// Rest returns the grammar of what may still come. The place must not be inside a character.
func (m Matcher) Rest() *Grammar {
	g, count := &Grammar{}, 0
	newName := func() string {
		for {
			if count++; m.tables.bodies["rest"+strconv.Itoa(count)] == nil {
				return "rest" + strconv.Itoa(count)
			}
		}
	}
	for name, body := range m.tables.bodies {
		g.Rules = append(g.Rules, Rule{name, body.clone()})
	}
	stacks := map[*Frame]Expr{nil: {}}
	var stack func(*Frame) Expr
	stack = func(f *Frame) Expr {
		if _, ok := stacks[f]; !ok {
			rule := Rule{newName(), Seq(f.rest(), stack(f.Next))}
			g.Rules, stacks[f] = append(g.Rules, rule), Ref(rule.Name)
		}
		return stacks[f]
	}
	var options []Expr
	for _, top := range m.stacks {
		options = append(options, stack(top))
	}
	// The old root may be referred to, so it keeps its rule under a new name.
	oldRoot := newName()
	g.Rename(func(name string) string {
		if name == Root {
			return oldRoot
		}
		return name
	})
	g.Rules = append(g.Rules, Rule{Root, Alt(options...)})
	return g.Reachable()
}

func (f *Frame) rest() Expr {
	switch e := f.Expr.clone(); {
	case e.Kind == Literal:
		return Text(e.Text[f.Done:])
	case e.Kind == Repetition && e.Max == Unbounded:
		return Repeat(e.Items[0], e.Min-f.Done, Unbounded)
	case e.Kind == Repetition:
		return Repeat(e.Items[0], max(e.Min-f.Done, 0), e.Max-f.Done)
	default:
		return e
	}
}
