package reader

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"gasket/internal/format/scan"
	"gasket/internal/format/spec"
)

// Pattern matches one of the strings that a dialect writes by. White space in it, and before its tags, is optional.
type Pattern []element

// element is a placeholder, a run of white space, or exact text.
type element struct {
	kind elementKind
	text string
	// token is the control token that the text must hold, if the model has one.
	token string
	// forms has what each word for {type} says of a value.
	forms map[string]Form
}

type elementKind uint8

const (
	literal elementKind = iota
	space
	name
	key
	index
	isString
	typeWord
	id
)

var (
	placeholders = map[string]elementKind{"{name}": name, "{key}": key, "{index}": index, "{number}": index, "{string}": isString, "{type}": typeWord, "{id}": id}
	separators   = regexp.MustCompile(`\{(name|key|index|number|string|type|id)\}|\s+`)
)

// Compile returns the pattern of one of the dialect's strings, without the white space at its ends.
func Compile(d *spec.Dialect, written string) (p Pattern) {
	written, done := strings.TrimSpace(written), 0
	for _, tag := range d.Tags(written) {
		if p = p.extend(d, written[done:tag[0]]); len(p) > 0 && p[len(p)-1].kind != space {
			p = append(p, element{kind: space})
		}
		p, done = p.extend(d, written[tag[0]:tag[1]]), tag[1]
	}
	return p.extend(d, written[done:])
}

func (p Pattern) extend(d *spec.Dialect, written string) Pattern {
	done := 0
	for _, at := range append(separators.FindAllStringIndex(written, -1), []int{len(written), len(written)}) {
		if text := written[done:at[0]]; text != "" {
			p = append(p, element{text: text, token: d.TokenOf(text)})
		}
		if done = at[1]; at[0] < at[1] {
			p = append(p, element{kind: max(space, placeholders[written[at[0]:at[1]]])})
			if e := &p[len(p)-1]; e.kind == typeWord {
				e.forms = typeForms(&d.Calls.Parameter)
			}
		}
	}
	return p
}

func typeForms(tags *spec.Parameter) map[string]Form {
	forms := map[string]Form{}
	for _, name := range spec.TypeNames {
		form, isOwn := map[string]Form{"string": String, "array": Items, "object": Members}[name]
		if _, isShared := forms[tags.TypeWord(name)]; !isOwn || isShared || !tags.Nested() && form != String {
			form = NonString
		}
		forms[tags.TypeWord(name)] = form
	}
	return forms
}

// Match is what a pattern's placeholders stood for.
type Match struct {
	// Word is the name or the key.
	Word scan.Span
	Form Form
	// PlainText is set if a control token was written in ordinary tokens.
	PlainText bool
}

// Take steps over the pattern if it comes next. A declared name or key matches whatever it holds.
func (p Pattern) Take(c *scan.Cursor, declared []string) (m Match, ok bool) {
	start := c.At
	if ok = len(p) > 0 && p.take(c, declared, &m); !ok {
		c.At = start
	}
	return m, ok
}

// TakeWord is Take for a pattern whose name or key, if it has one, must be word.
func (p Pattern) TakeWord(c *scan.Cursor, word string) (Match, bool) {
	start := c.At
	m, ok := p.Take(c, []string{word})
	if ok && m.Word.End > 0 && string(c.Bytes(m.Word)) != word {
		c.At, ok = start, false
	}
	return m, ok
}

// Takes is Follows for a pattern with no placeholders.
func (p Pattern) Takes(c *scan.Cursor) bool {
	_, ok := p.Follows(c, nil)
	return ok
}

// Follows steps over white space and then the pattern, if its control tokens are real.
func (p Pattern) Follows(c *scan.Cursor, declared []string) (Match, bool) {
	start := c.At
	c.TakeSpace()
	m, ok := p.Take(c, declared)
	if !ok || m.PlainText {
		c.At = start
	}
	return m, ok && !m.PlainText
}

func (p Pattern) take(c *scan.Cursor, declared []string, m *Match) bool {
	for i := range p {
		e, start := &p[i], c.At
		switch e.kind {
		case literal:
			if !c.Take(e.text) {
				return false
			}
			m.PlainText = m.PlainText || c.IsPlainText(e.token, scan.Span{Start: start, End: c.At})
		case space:
			if len(c.TakeSpace()) == 0 && scan.IsNameByte(c.Text[start-1]) && scan.IsNameByte(c.Peek()) {
				return false
			}
		case index:
			if len(c.TakeWhile(scan.MaxName, scan.IsDigit)) == 0 {
				return false
			}
		case id:
			// An id may hold a name, so it ends at the last place from which the rest matches.
			for end := start + len(c.TakeWhile(scan.MaxName, scan.IsNameByte)); end > start; end-- {
				if c.At = end; p[i+1:].take(c, declared, m) {
					return true
				}
			}
			return false
		case typeWord:
			m.Form = e.forms[string(c.TakeWhile(scan.MaxName, scan.IsNameByte))]
		case isString:
			if m.Form = String; !c.Take("true") {
				if m.Form = NonString; !c.Take("false") {
					return false
				}
			}
		case name, key:
			if m.Word.End == 0 {
				return p[i+1:].takeWord(c, e.kind, declared, m)
			}
			if !c.Take(string(c.Bytes(m.Word))) {
				return false
			}
		}
	}
	return true
}

// takeWord takes the longest name or key after which the rest of the pattern, p, matches.
func (p Pattern) takeWord(c *scan.Cursor, kind elementKind, declared []string, m *Match) bool {
	start, before := c.At, *m
	fits := func() bool {
		*m = before
		m.Word = scan.Span{Start: start, End: c.At}
		return (len(p) > 0 || !scan.IsNameByte(c.Peek())) && p.take(c, nil, m)
	}
	if _, ok := c.TakeLongest(declared, fits); ok {
		return fits()
	}
	var word []byte
	if kind == name {
		word = c.TakeWhile(scan.MaxName, scan.IsNameByte)
	} else {
		stops := "<>\"'=\n"
		if i := slices.IndexFunc(p, func(e element) bool { return e.kind == literal }); i >= 0 && p[i].text[0] < utf8.RuneSelf && !scan.IsNameByte(p[i].text[0]) {
			stops += p[i].text[:1]
		} else if i >= 0 {
			word = untilText(c, p[i].text)
		}
		if word == nil {
			word = c.TakeUntil(stops)
		}
		if len(word) > 0 && word[0] == '/' { // a closer
			return false
		}
	}
	for end := len(word); end > 0 && !scan.IsSpace(word[0]) && !scan.IsSpace(word[len(word)-1]); end-- {
		if c.At = start + end; fits() {
			return true
		}
	}
	return false
}

// untilText steps over a key that ends at text, which no one byte can stand for.
func untilText(c *scan.Cursor, text string) []byte {
	return c.TakeWhile(scan.MaxName, func(b byte) bool { return b != '\n' && !c.Sees(text) })
}

// start returns the pattern up to its first placeholder.
func (p Pattern) start() Pattern {
	if i := slices.IndexFunc(p, func(e element) bool { return e.kind > space }); i >= 0 {
		return p[:i]
	}
	return p
}
