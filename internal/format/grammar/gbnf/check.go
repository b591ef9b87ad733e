package gbnf

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxExpansion is llama.cpp's bound on the rules that one repetition may unfold into.
const maxExpansion = 2000

// maxChain bounds the rules that can begin at one character, which llama.cpp follows by recursion.
const maxChain = 2000

// Vocabulary is what a grammar needs to know of a model's tokens.
type Vocabulary struct {
	// Control has the id of each control token, by its spelling.
	Control map[string]int32
	// Stop lists the tokens that end a turn.
	Stop []int32
	// Bytes returns a token's bytes, and none for an id outside the vocabulary.
	// If it is nil, a grammar can name only control tokens.
	Bytes func(id int32) []byte
}

func (v Vocabulary) spelling(id int32) string {
	if v.Bytes != nil {
		return string(v.Bytes(id))
	}
	for text, control := range v.Control {
		if control == id {
			return text
		}
	}
	return ""
}

// Resolve gives each token rule both an id and a spelling.
// It fails on a token that llama.cpp would abort on: a stop token, or a part of a character.
func (g *Grammar) Resolve(vocabulary Vocabulary) error {
	var err error
	for i := range g.Rules {
		g.Rules[i].Body.Walk(func(e *Expr) {
			if err == nil && (e.Kind == Token || e.Kind == OtherToken) {
				err = e.resolve(vocabulary)
			}
		})
	}
	return err
}

func (e *Expr) resolve(vocabulary Vocabulary) error {
	if len(e.IDs) == 0 {
		id, ok := vocabulary.Control[e.Text]
		if !ok {
			return fmt.Errorf("%.40q is not a control token of this model", e.Text)
		}
		e.IDs = []int32{id}
	}
	if e.Kind == Token && len(e.IDs) > 1 {
		// Walk comes to each of them next.
		choice := Expr{Kind: Choice}
		for _, id := range e.IDs {
			choice.Items = append(choice.Items, Expr{Kind: Token, IDs: []int32{id}})
		}
		*e = choice
		return nil
	}
	for _, id := range e.IDs {
		switch e.Text = vocabulary.spelling(id); {
		case e.Text == "":
			return fmt.Errorf("token %d is not in this model's vocabulary", id)
		case e.Kind == OtherToken:
		case slices.Contains(vocabulary.Stop, id):
			return fmt.Errorf("token %d is a stop token: a grammar must end before it", id)
		case !utf8.ValidString(e.Text) || strings.ContainsRune(e.Text, 0):
			return fmt.Errorf("token %d is not whole characters: write them as a string", id)
		}
	}
	return nil
}

// Check returns an error for a grammar that llama.cpp would drop, abort on or never finish, once GBNF has printed it.
// Resolve checks the tokens.
func (g *Grammar) Check() error {
	bodies := g.Bodies()
	if bodies[Root] == nil {
		return errors.New("there is no rule named root")
	}
	for i := range g.Rules {
		if err := checkRule(&g.Rules[i], bodies); err != nil {
			return fmt.Errorf("rule %.40s: %w", g.Rules[i].Name, err)
		}
	}
	if !g.solve(true)[Root] {
		return errors.New("no text can complete the grammar")
	}
	corners := leftCorners{bodies: bodies, nullable: g.solve(false), done: map[string]bool{}}
	for _, rule := range g.Rules {
		if err := corners.rule(rule.Name, &rule.Body, 0); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(g.exposedTokens(), func(e *Expr) bool { return e.Kind == OtherToken }) {
		return errors.New("a negated token rule follows text, on which llama.cpp aborts: put a token rule before it")
	}
	return nil
}

func checkRule(rule *Rule, bodies map[string]*Expr) (err error) {
	switch {
	case strings.Contains(rule.Name, "_"):
		return errors.New("llama.cpp takes no _ in a name")
	case bodies[rule.Name] != &rule.Body:
		return errors.New("it is defined twice")
	}
	rule.Body.Walk(func(e *Expr) {
		switch {
		case e.Kind == Reference && bodies[e.Text] == nil:
			err = fmt.Errorf("%.40s is not defined", e.Text)
		case e.Kind == Class && len(e.Chars) == 0, e.Kind == Choice && len(e.Items) == 0:
			err = errors.New("a class or choice is empty")
		case e.Kind == OtherToken && len(e.IDs) > 1:
			err = errors.New("llama.cpp can exclude only one token")
		case e.Kind == Repetition && max(e.Min, e.Max, 1)*max(generated(&e.Items[0]), 1) >= maxExpansion:
			err = fmt.Errorf("a repetition unfolds into %d rules or more", maxExpansion)
		}
	})
	return err
}

// generated is at least the number of rules that llama.cpp makes for an expression.
func generated(e *Expr) int {
	count := min(len(e.Items), 1)
	for i := range e.Items {
		count += generated(&e.Items[i])
	}
	if e.Kind == Repetition {
		count *= min(max(e.Min, e.Max, 1), maxExpansion)
	}
	return min(count, maxExpansion)
}

// solve returns the rules that match some text, or, without terminals, the empty text.
func (g *Grammar) solve(terminals bool) map[string]bool {
	solved, users := map[string]bool{}, map[string][]*Rule{}
	var queue []*Rule
	for i := range g.Rules {
		rule := &g.Rules[i]
		queue = append(queue, rule)
		rule.Body.Walk(func(e *Expr) {
			if e.Kind == Reference {
				users[e.Text] = append(users[e.Text], rule)
			}
		})
	}
	queued := map[*Rule]bool{}
	for i := 0; i < len(queue); i++ {
		rule := queue[i]
		if queued[rule] = false; solved[rule.Name] || !rule.Body.holds(solved, terminals) {
			continue
		}
		solved[rule.Name] = true
		for _, user := range users[rule.Name] {
			if !queued[user] {
				queue, queued[user] = append(queue, user), true
			}
		}
	}
	return solved
}

func (e *Expr) holds(rules map[string]bool, terminals bool) bool {
	switch e.Kind {
	case Sequence, Choice:
		for i := range e.Items {
			if holds := e.Items[i].holds(rules, terminals); holds == (e.Kind == Choice) {
				return holds
			}
		}
		return e.Kind == Sequence
	case Repetition:
		return e.Min == 0 || e.Items[0].holds(rules, terminals)
	case Reference:
		return rules[e.Text]
	case FreeText:
		return true
	case Literal:
		return terminals || strings.Trim(e.Text, "\x00") == ""
	}
	return terminals
}

// leftCorners follows what can begin a rule, to find recursion that reads nothing.
type leftCorners struct {
	bodies   map[string]*Expr
	nullable map[string]bool
	// done is false for a rule that is being followed.
	done map[string]bool
}

func (c leftCorners) rule(name string, body *Expr, depth int) (err error) {
	done, seen := c.done[name]
	if done {
		return nil
	}
	if seen || depth > maxChain {
		return fmt.Errorf("rule %.40s is left-recursive", name)
	}
	body.Walk(func(e *Expr) {
		if e.Kind == Repetition && e.Max == Unbounded && e.Items[0].holds(c.nullable, false) {
			err = fmt.Errorf("rule %.40s repeats something that can be empty, which is left recursion", name)
		}
	})
	if err != nil {
		return err
	}
	c.done[name] = false
	defer func() { c.done[name] = true }()
	return c.expr(body, depth)
}

func (c leftCorners) expr(e *Expr, depth int) error {
	if e.Kind == Reference {
		return c.rule(e.Text, c.bodies[e.Text], depth+1)
	}
	for i := range e.Items {
		if err := c.expr(&e.Items[i], depth); err != nil {
			return err
		}
		if e.Kind == Sequence && !e.Items[i].holds(c.nullable, false) {
			break
		}
	}
	return nil
}
