package bpe

import (
	"fmt"
	"regexp"
	"strings"
)

// patternToken matches the next unit of a pattern.
var patternToken = regexp.MustCompile(`(?s)\\[pPx]\{[^}]*\}|\\.|&&\[\^(?:\\.|[^\[\]\\])*\]\]|&&|\{[0-9,]+\}\+|\(\?[a-z]*m|.`)

// Oniguruma's word characters. Outside a set, they include Latin-1's superscripts and fractions.
const (
	wordMembers  = `\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}Ⓐ-ⓩ🄰-🅉🅐-🅩🅰-🆉`
	wordSet      = `[` + wordMembers + `²³¹¼-¾]`
	wordBoundary = `(?:(?<=` + wordSet + `)(?!` + wordSet + `)|(?<!` + wordSet + `)(?=` + wordSet + `))`
)

var wordEscapes = map[string]string{`\w`: wordSet, `\W`: `[^` + wordSet[1:], `\b`: wordBoundary, `\B`: `(?!` + wordBoundary + `)`}

// translate turns a pattern from the syntax of Oniguruma, which the reference uses, into the library's.
// It refuses what the library would read in another way: sets within sets, a count that repeats, and the flag m.
// A plus after a count repeats it, but in tiktoken makes it possessive.
func translate(pattern string, possessiveCounts bool) (string, error) {
	var out strings.Builder
	inSet := false
	for _, token := range patternToken.FindAllString(pattern, -1) {
		switch {
		case inSet && strings.HasPrefix(token, "&&[^"):
			token, inSet = "-["+token[len("&&[^"):], false
		case inSet && token == `\w`:
			token = wordMembers
		case !inSet && token[0] == '{' && possessiveCounts:
		case !inSet && strings.HasPrefix(token, "{1,"):
			token = "+"
		case inSet && (token == "[" || token == "&&" || token == `\W`), !inSet && len(token) > 1 && (token[0] == '{' || token[0] == '('):
			return "", fmt.Errorf("libraries differ on what %#q means there", token)
		case token == "[", token == "]":
			inSet = token == "["
		case !inSet && wordEscapes[token] != "":
			token = wordEscapes[token]
		}
		out.WriteString(token)
	}
	return out.String(), nil
}
