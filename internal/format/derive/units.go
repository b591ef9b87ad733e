package derive

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A marker that no vocabulary names is known by its brackets.
const (
	tagPattern       = `<[^<>\s][^<>\n]*>`
	squarePattern    = `\[[/|]?[A-Za-z][\w:|/=.-]*(?: [A-Z]+)*(?:\{\w+\})?\]|\[[a-z]~\[|\]~!?[a-z][\[\]]`
	symbol, inside   = `[^\x00-\x7f\pL\pN\s]`, `[/|]?\pL[\w▁:|/.-]*`
	exoticPattern    = `(?:` + symbol + `|[@%$~^=+!&#]){2}` + inside + `(?:` + symbol + `|[@%$~^=+!&#]){2}|` + symbol + inside + symbol
	bracketedPattern = `<<[^<>\n]+>>|` + tagPattern + `|\[\[[^\[\]{}",\s]+\]\]|` + squarePattern + `|` + exoticPattern
)

var (
	wholeTag    = regexp.MustCompile(`^<[^<>]+>$`)
	placeholder = regexp.MustCompile(`\{\w+\}`)
	word        = regexp.MustCompile(`\pL+`)
)

// lexer cuts what a template wrote into units that are never divided: markers, placeholders, words and runs of space.
type lexer struct {
	marker, unit *regexp.Regexp
	// spellings are markers of several parts, in which {words} stands for any text.
	spellings []string
}

// newLexer knows the control tokens that stand in the text. A vocabulary has too many to look for all.
func newLexer(text string, tokens, spellings []string) *lexer {
	var options []string
	for _, token := range tokens {
		if strings.TrimSpace(token) == token && len(token) > 1 && strings.Contains(text, token) {
			options = append(options, regexp.QuoteMeta(token))
		}
	}
	slices.SortStableFunc(options, func(a, b string) int { return len(b) - len(a) })
	for _, spelling := range spellings {
		options = slices.Insert(options, 0, strings.ReplaceAll(regexp.QuoteMeta(spelling), `\{words\}`, `[^<>\n]*?`))
	}
	marker := strings.Join(append(options, bracketedPattern), "|")
	return &lexer{regexp.MustCompile(marker), regexp.MustCompile(marker + `|\{\w+\}|\w+|\s+|.`), spellings}
}

func (l *lexer) units(text string) []string   { return l.unit.FindAllString(text, -1) }
func (l *lexer) markers(text string) []string { return l.marker.FindAllString(text, -1) }

func (l *lexer) firstMarker(text string) string { return l.marker.FindString(text) }

func (l *lexer) lastMarker(text string) string {
	if all := l.markers(text); len(all) > 0 {
		return all[len(all)-1]
	}
	return ""
}

// leadingMarker returns the marker with which the text begins, after any space.
func (l *lexer) leadingMarker(text string) string {
	if marker := l.firstMarker(text); strings.HasPrefix(strings.TrimSpace(text), marker) {
		return marker
	}
	return ""
}

// commonStart returns as much of a as b begins with too, however b is spaced.
func (l *lexer) commonStart(a, b string) string {
	others, end := slices.DeleteFunc(l.units(b), blank), 0
	for _, unit := range l.units(a) {
		if !blank(unit) {
			if len(others) == 0 || others[0] != unit {
				break
			}
			others = others[1:]
		}
		end += len(unit)
	}
	return a[:end]
}

// commonEnd returns the units with which both texts end, without the space before them.
func (l *lexer) commonEnd(a, b string) string {
	units := l.units(a)
	_, n := shared(units, l.units(b))
	return trimLeft(strings.Join(units[len(units)-n:], ""))
}

// shared counts the units that a and b have in common at each end.
func shared(a, b []string) (start, end int) {
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	for end < min(len(a), len(b)) && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	return start, end
}

// series is the markup of a list: before open ITEM close between open ITEM close after.
type series struct{ before, open, close, between, after string }

// divide finds a series in the text before the first of two items, between them, and after the second.
func (l *lexer) divide(first, middle, last string) series {
	units := l.units(middle)
	closeEnd, _ := shared(units, l.units(last))
	_, opening := shared(units, l.units(first))
	openStart := len(units) - opening
	if openStart < closeEnd {
		// What both may claim goes to the opener from where it begins as the whole list does.
		if at := slices.Index(units[openStart:closeEnd], l.units(trimLeft(first))[0]); at >= 0 {
			closeEnd = openStart + at
		}
		openStart = closeEnd
	}
	for openStart < len(units) && blank(units[openStart]) {
		openStart++
	}
	s := series{close: strings.Join(units[:closeEnd], ""), between: strings.Join(units[closeEnd:openStart], ""), open: strings.Join(units[openStart:], "")}
	s.before, s.after = strings.TrimSuffix(first, s.open), strings.TrimPrefix(last, s.close)
	return s
}

func blank(text string) bool       { return strings.TrimSpace(text) == "" }
func trimLeft(text string) string  { return strings.TrimLeftFunc(text, unicode.IsSpace) }
func trimRight(text string) string { return strings.TrimRightFunc(text, unicode.IsSpace) }

func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }

// leadingSpace returns the white space with which the text begins.
func leadingSpace(text string) string { return text[:len(text)-len(trimLeft(text))] }

// cutStart takes a prefix off the text, which may be spaced otherwise.
func cutStart(text, prefix string) (rest string, found bool) {
	if rest, found = strings.CutPrefix(text, prefix); found {
		return rest, true
	}
	for _, field := range strings.Fields(prefix) {
		if rest, found = strings.CutPrefix(trimLeft(rest), field); !found {
			return text, false
		}
	}
	return rest, true
}

// cutEnd takes a suffix off the text, with the space after it.
func cutEnd(text, suffix string) (rest string, found bool) {
	if rest, found = strings.CutSuffix(trimRight(text), strings.TrimSpace(suffix)); !found || blank(suffix) {
		return text, false
	}
	return rest, true
}

var (
	openingWords = []string{"start", "begin", "open", "prefix"}
	closingWords = []string{"end", "stop", "close", "suffix"}
)

// closes reports whether two markers are a pair by their spelling, as <a> and </a>, or A_START and A_END.
func closes(opener, closer string) bool {
	name := func(marker string, side []string) []string {
		return slices.DeleteFunc(word.FindAllString(strings.ToLower(marker), -1), func(w string) bool { return slices.Contains(side, w) })
	}
	own := name(opener, openingWords)
	return opener != closer && len(own) > 0 && !strings.Contains(opener, "/") && slices.Equal(own, name(closer, closingWords))
}
