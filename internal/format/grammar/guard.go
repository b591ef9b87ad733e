package grammar

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"gasket/chat"
	"gasket/internal/format/grammar/gbnf"
	"gasket/internal/format/spec"
)

// guard keeps markup out of free text. An engine matches a control token by its spelling too,
// so keeping a word out refuses both the token and the word in pieces.
type guard struct {
	words  []string
	states []gbnf.State
	// starts has the characters that begin a word.
	starts gbnf.Set
}

var noGuard = newGuard(nil, target{})

func newGuard(words []string, target target) *guard {
	words = shortest(words)
	g := &guard{words: words}
	if target.freeText {
		// States are dear, and serve only until gbnf.FreeText takes over, so they refuse a word by its start.
		words = slices.Clone(words)
		for i, word := range words {
			chars := []rune(word)
			words[i] = string(chars[:min(len(chars), 4)])
		}
	}
	g.states = gbnf.Avoiding(words)
	g.starts = gbnf.AnyChar.Minus(g.states[0].Edges[0].Chars)
	return g
}

// shortest leaves out each word that begins with another.
func shortest(words []string) []string {
	var kept []string
	for _, word := range slices.Sorted(slices.Values(words)) {
		if len(kept) == 0 || !strings.HasPrefix(word, kept[len(kept)-1]) {
			kept = append(kept, word)
		}
	}
	return kept
}

// dataWords are what no value may hold. Values are often code, so the list is no wider than the markup.
func dataWords(d *spec.Dialect) []string {
	var words []string
	for _, marker := range d.OwnMarkers() {
		stem, _, _ := strings.Cut(strings.TrimRight(marker.Text, ">="), " ")
		word := strings.TrimLeft(stem, "</")
		switch namespace, _, isQualified := strings.Cut(word, ":"); {
		case marker.Role >= spec.TurnEnd && d.Messages == nil && spec.IsCommonTag(marker.Text):
			// <answer> is markup only at the ends of the answer.
		case marker.IsLoose():
			// It is a part of too many values. See looseWords.
		case marker.Text[0] != '<':
			// The few letters before a placeholder are no marker by themselves.
			if marker.Text == marker.Pattern || !unicode.IsLetter(rune(marker.Text[0])) {
				words = append(words, marker.Text)
			}
		case isQualified:
			words = append(words, "<"+namespace+":", "</"+namespace+":")
		case strings.HasPrefix(stem, "<｜"):
			words = append(words, "<｜")
		case strings.HasPrefix(stem, "<|"):
			// By itself, <| is an operator in several languages.
			for letter := 'a'; letter <= 'z'; letter++ {
				words = append(words, stem, "<|"+string(letter))
			}
		case strings.Trim(word, "abcdefghijklmnopqrstuvwxyz") != "":
			words = append(words, stem)
		default:
			// A plain word also begins other people's tags, such as <parameters>.
			for _, end := range ">=<|/ \t\n" {
				words = append(words, stem+string(end))
			}
		}
	}
	if core := strings.Trim(d.Sigil, "｜"); core != "" && !d.InTags() {
		words = append(words, d.Sigil)
	} else if core != "" {
		// A sigil means nothing else, and models misspell its bars.
		words = append(words, "｜"+core, "</｜", "<"+core, "</"+core, "<|"+core, "</|"+core)
	}
	return words
}

var schemaKey = regexp.MustCompile(`"([\w.-]+)"\s*:\s*\{`)

// looseWords are the tags that the tools' own names and keys make, in a dialect where nothing else sets a tag apart.
func looseWords(d *spec.Dialect, tools []chat.Tool) (words []string) {
	if !slices.ContainsFunc(d.Markers, func(m spec.Marker) bool { return m.IsLoose() }) {
		return nil
	}
	for _, tool := range tools {
		words = append(words, "<"+tool.Name+">", "</"+tool.Name+">")
		for _, key := range schemaKey.FindAllStringSubmatch(string(tool.Parameters), -1) {
			words = append(words, "<"+key[1]+">", "</"+key[1]+">")
		}
	}
	return words
}

// proseWords also has the first word of each tag, so that a misspelt opener cannot pass as prose.
func proseWords(d *spec.Dialect) []string {
	words := dataWords(d)
	if slices.Contains(words, "<|a") || d.Sigil != "" {
		words = append(words, "<|", "</|")
	}
	for _, marker := range d.Markers {
		name, isTag := strings.CutPrefix(marker.Text, "<")
		name = strings.TrimPrefix(name, "/")
		if end := strings.IndexFunc(name, func(char rune) bool { return !unicode.IsLetter(char) }); end >= 0 {
			name = name[:end]
		}
		if isTag && name != "" {
			words = append(words, "<"+name, "</"+name)
		}
	}
	return words
}
