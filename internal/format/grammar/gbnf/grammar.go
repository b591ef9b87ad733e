// Package gbnf holds a context-free grammar over characters and tokens. It reads and
// writes llama.cpp's GBNF and xgrammar's EBNF, and knows what llama.cpp cannot run.
package gbnf

import "slices"

// Root is the name of the rule that a grammar starts from.
const Root = "root"

// Unbounded is the Max of a repetition that has none.
const Unbounded = -1

// Grammar is a list of rules.
type Grammar struct {
	Rules []Rule
}

// Rule gives an expression a name.
type Rule struct {
	Name string
	Body Expr
}

// Expr is an expression. Its zero value matches the empty text.
type Expr struct {
	Kind Kind
	// Text is a Literal's text, the name that a Reference refers to, or a Token's spelling where it is known.
	Text  string
	Chars Set
	IDs   []int32
	Words []string
	Items []Expr
	// Min and Max belong to Repetition.
	Min, Max int
}

// Kind is the kind of an Expr.
type Kind uint8

// The kinds of expression.
const (
	// Sequence matches its Items in order, and Choice one of them.
	Sequence Kind = iota
	Choice
	// Repetition matches its one item from Min to Max times.
	Repetition
	// Reference matches what a rule does.
	Reference
	// Literal matches Text, however it is split into tokens, and Class one of Chars.
	Literal
	Class
	// Token matches one token among IDs, and OtherToken one that is not.
	Token
	OtherToken
	// FreeText matches any text that has none of Words in it. Only xgrammar has it, as the whole body of a rule.
	FreeText
)

// Text returns an expression for exactly this text.
func Text(text string) Expr {
	if text == "" {
		return Expr{}
	}
	return Expr{Kind: Literal, Text: text}
}

// OneOf returns an expression for one character of the set.
func OneOf(chars Set) Expr { return Expr{Kind: Class, Chars: chars} }

// Ref returns an expression for the named rule.
func Ref(name string) Expr { return Expr{Kind: Reference, Text: name} }

// Seq returns an expression for the items in order.
func Seq(items ...Expr) Expr { return join(Sequence, items) }

// Alt returns an expression for one of the items.
func Alt(items ...Expr) Expr { return join(Choice, items) }

// Repeat returns an expression for least to most of the item.
func Repeat(item Expr, least, most int) Expr {
	if most == 0 || item.IsEmpty() {
		return Expr{}
	}
	if least == 1 && most == 1 {
		return item
	}
	return Expr{Kind: Repetition, Items: []Expr{item}, Min: least, Max: most}
}

// Optional returns an expression for the item or nothing.
func Optional(item Expr) Expr { return Repeat(item, 0, 1) }

func join(kind Kind, items []Expr) Expr {
	flat := make([]Expr, 0, len(items))
	for _, item := range items {
		if item.Kind == kind {
			flat = append(flat, item.Items...)
		} else {
			flat = append(flat, item)
		}
	}
	if len(flat) == 1 {
		return flat[0]
	}
	return Expr{Kind: kind, Items: flat}
}

// IsEmpty reports whether e is the zero value.
func (e Expr) IsEmpty() bool { return e.Kind == Sequence && len(e.Items) == 0 }

// Walk visits e and every expression inside it.
func (e *Expr) Walk(visit func(*Expr)) {
	visit(e)
	for i := range e.Items {
		e.Items[i].Walk(visit)
	}
}

func (e Expr) clone() Expr {
	e.Items = slices.Clone(e.Items)
	for i, item := range e.Items {
		e.Items[i] = item.clone()
	}
	return e
}

// Bodies returns each rule's body by its name.
func (g *Grammar) Bodies() map[string]*Expr {
	bodies := make(map[string]*Expr, len(g.Rules))
	for i := range g.Rules {
		bodies[g.Rules[i].Name] = &g.Rules[i].Body
	}
	return bodies
}

// Reachable returns a copy of the rules that Root leads to, Root first.
func (g *Grammar) Reachable() *Grammar {
	bodies, kept := g.Bodies(), &Grammar{}
	keep := func(e *Expr) {
		if body := bodies[e.Text]; e.Kind == Reference && body != nil {
			delete(bodies, e.Text)
			kept.Rules = append(kept.Rules, Rule{e.Text, body.clone()})
		}
	}
	keep(new(Ref(Root)))
	for i := 0; i < len(kept.Rules); i++ {
		body := kept.Rules[i].Body
		body.Walk(keep)
	}
	return kept
}

// Rename changes the name of each rule, and each reference to it.
func (g *Grammar) Rename(newName func(string) string) {
	for i := range g.Rules {
		g.Rules[i].Name = newName(g.Rules[i].Name)
		g.Rules[i].Body.Walk(func(e *Expr) {
			if e.Kind == Reference {
				e.Text = newName(e.Text)
			}
		})
	}
}
