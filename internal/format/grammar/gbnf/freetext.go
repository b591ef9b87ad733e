package gbnf

import (
	"fmt"
	"slices"
	"strings"
)

const freeTextOpen = "TagDispatch(excludes=("

// State is one state of an automaton over characters. The first state of a list is the start.
type State struct {
	Edges []Edge
	Final bool
	// Pending, in an automaton from Avoiding, is the start of a word that the text ends with.
	Pending string
}

// Edge leads to another state on any of its characters.
type Edge struct {
	Chars Set
	To    int
}

// Avoiding returns an automaton for text that has none of the words in it.
func Avoiding(words []string) []State {
	// follows has the characters that take each start of a word further.
	follows, whole := map[string]string{"": ""}, map[string]bool{}
	for _, word := range words {
		whole[word] = true
		for i, char := range word {
			follows[word[:i]] += string(char)
		}
	}
	states, index := []State{{Final: true}}, map[string]int{"": 0}
	for i := 0; i < len(states); i++ {
		var chars string
		for _, suffix := range suffixes(states[i].Pending) {
			chars += follows[suffix]
		}
		edges := []Edge{{AnyChar.Minus(Chars(chars)), 0}}
		for _, char := range slices.Compact(slices.Sorted(slices.Values([]rune(chars)))) {
			endings := suffixes(states[i].Pending + string(char))
			if slices.ContainsFunc(endings, func(ending string) bool { return whole[ending] }) {
				continue
			}
			pending := endings[slices.IndexFunc(endings, func(ending string) bool { return follows[ending] != "" })]
			if _, ok := index[pending]; !ok {
				index[pending] = len(states)
				states = append(states, State{Final: true, Pending: pending})
			}
			edges = append(edges, Edge{Set{{char, char}}, index[pending]})
		}
		states[i].Edges = edges
	}
	return states
}

// suffixes returns the longest first, and the empty one last.
func suffixes(text string) []string {
	var list []string
	for i := range text {
		list = append(list, text[i:])
	}
	return append(list, "")
}

// SpellOutFreeText replaces each FreeText by ordinary rules.
func (g *Grammar) SpellOutFreeText() {
	var added []Rule
	for _, rule := range g.Rules {
		if rule.Body.Kind != FreeText {
			continue
		}
		name := func(state int) string { return strings.TrimSuffix(fmt.Sprint(rule.Name, "--", state), "--0") }
		for i, state := range Avoiding(rule.Body.Words) {
			options := []Expr{{}}
			for _, edge := range state.Edges {
				options = append(options, Seq(OneOf(edge.Chars), Ref(name(edge.To))))
			}
			added = append(added, Rule{name(i), Alt(options...)})
		}
	}
	g.Rules = append(slices.DeleteFunc(g.Rules, func(rule Rule) bool { return rule.Body.Kind == FreeText }), added...)
}
