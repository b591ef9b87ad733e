package mend

import (
	"bytes"
	"regexp"
	"strings"

	"gasket/internal/format/reader"
	"gasket/internal/format/scan"
	"gasket/internal/format/spec"
)

// maxWord bounds the word of a tag.
const maxWord = 40

// Lexicon knows a dialect's markers, and what resembles them.
type Lexicon struct {
	*reader.Syntax
	entries []entry
	// forms has a lexicon with a frame for each form of a dialect that is Framed.
	forms []*Lexicon
	frame *frame
}

type entry struct {
	*spec.Marker
	pattern reader.Pattern
	word    string
	closer  bool
	// piped is set for <|word|>, where only the word tells an opener from a closer.
	piped bool
	// stem is the first control token and word of a marker that has several, and letters are all that it has.
	stem, letters string
	// first and last are its brackets.
	first, last string
	// respelled is set if pattern is a known slip, and not the marker's own.
	respelled bool
}

var stemPattern = regexp.MustCompile(`^<\|\w+\|>\w+`)

// NewLexicon compiles a dialect.
func NewLexicon(d *spec.Dialect) *Lexicon {
	l := &Lexicon{Syntax: reader.NewSyntax(d)}
	for i := range d.Markers {
		marker := &d.Markers[i]
		c := (&scan.Output{Text: []byte(marker.Pattern), Done: true}).From(0)
		t, _ := l.shape(&c)
		l.entries = append(l.entries, entry{
			Marker: marker, pattern: reader.Compile(d, marker.Pattern), word: string(fold(nil, c.Bytes(t.word))), closer: t.closer,
			piped: strings.HasPrefix(marker.Text, "<|") && strings.HasSuffix(marker.Text, "|>"), letters: string(appendLetters(nil, []byte(marker.Text))),
		})
		e := &l.entries[len(l.entries)-1]
		e.findEnds()
		if match := stemPattern.FindString(marker.Text); match != "" && strings.HasSuffix(marker.Pattern, ">") {
			e.stem = match
		}
		if rest, ok := strings.CutPrefix(marker.Pattern, d.Sigil+"<"); ok && d.Sigil != "" && marker.Role.OpensCall() { // ]<]minimax[>[invoke
			l.entries = append(l.entries, entry{Marker: marker, pattern: reader.Compile(d, d.Sigil+rest), respelled: true})
		}
	}
	if l.Framed {
		for _, form := range l.Forms {
			l.forms = append(l.forms, &Lexicon{Syntax: form, entries: l.entries, frame: newFrame(form.Dialect)})
		}
	}
	return l
}

// Tag is a marker, or something of the same shape. The zero Tag is none.
type Tag struct {
	scan.Span
	// Marker is the one that the tag is or resembles, if any, and Role is that marker's.
	Marker *spec.Marker
	Role   spec.Role
	// Exact is set if the bytes are the marker's, and Certain if the tag is markup wherever it stands.
	Exact, Certain bool

	word, name scan.Span
	form       reader.Form
	// An unclosed tag lacks its last bracket.
	closer, selfClosed, unclosed, plainText, respelled bool
}

func (t *Tag) isThere() bool { return t.End > t.Start }

// isRegular reports whether the dialect itself writes the tag so.
func (t *Tag) isRegular() bool { return t.Exact && !t.plainText && !t.Marker.Variant }

// Tag returns the tag at the cursor, which stays where it is. Declared names or keys are read whatever they hold.
func (l *Lexicon) Tag(c *scan.Cursor, declared []string) Tag {
	start := c.At
	t := l.takeTag(c, declared)
	t.Span, c.At = scan.Span{Start: start, End: c.At}, start
	return t
}

func (l *Lexicon) takeTag(c *scan.Cursor, declared []string) Tag {
	start, first := c.At, c.Peek()
	for i := range l.entries {
		if e := &l.entries[i]; e.Text[0] == first {
			if e.Part {
				if t, ok := l.takeStem(c); ok {
					return t
				}
			}
			if m, ok := e.pattern.Take(c, declared); ok {
				_, isControl := c.ControlIn(scan.Span{Start: start, End: start + 1})
				if e.Part {
					l.takeWords(c)
				}
				return Tag{
					Marker: e.Marker, Role: e.Role, Exact: true, Certain: (!e.Inner || l.Framed && isControl) && !m.PlainText, respelled: e.respelled,
					name: m.Word, form: m.Form, closer: e.closer, plainText: m.PlainText,
				}
			}
		}
	}
	if l.Framed {
		if t, ok := l.takeSigil(c); ok {
			return t
		}
	}
	if token, ok := c.ControlIn(scan.Span{Start: start, End: start + 1}); ok {
		c.At = token.End
		return Tag{Certain: true}
	}
	if l.Framed {
		return l.takeNear(c)
	}
	t, ok := l.shape(c)
	if !ok {
		c.At = start
		t = Tag{Certain: l.Sigil != "" && c.IsControl == nil && c.Take(l.Sigil)}
		return t
	}
	if t.Marker = l.nearest(c.Bytes(t.word), t.closer); t.Marker != nil {
		t.Role = t.Marker.Role
	}
	if t.Role == spec.NamedCallOpen || t.Role == spec.ParameterOpen {
		t.takeAttributes(c, declared)
	}
	t.selfClosed = c.Take("/>")
	t.unclosed = !t.selfClosed && !c.Take(">")
	return t
}

// shape reads a tag up to the end of its word: <｜｜DSML｜｜invoke, </wf:parameter, <tool_call|
func (l *Lexicon) shape(c *scan.Cursor) (t Tag, ok bool) {
	start := c.At
	if !c.Take("<") {
		return t, false
	}
	t.closer = c.Take("/")
	barred := takeBars(c)
	if l.Sigil != "" && c.Take(strings.Trim(l.Sigil, "｜")) {
		takeBars(c)
		span := scan.Span{Start: start, End: c.At}
		t.Certain = bytes.Contains(c.Bytes(span), []byte(l.Sigil)) && !c.IsPlainText(l.Sigil, span)
		c.Take(" ")
	}
	t.closer = c.Take("/") || t.closer
	word := c.TakeWhile(maxWord, func(b byte) bool { return scan.IsNameByte(b) && b != '/' && b != '.' })
	t.word = scan.Span{Start: c.At - len(word) + bytes.LastIndexByte(word, ':') + 1, End: c.At}
	t.closer = takeBars(c) && !barred || t.closer
	return t, len(word) > 0 || t.closer || t.Certain
}

func takeBars(c *scan.Cursor) (found bool) {
	for n := 0; n < 3 && (c.Take("|") || c.Take("｜")); n++ {
		found = true
	}
	return found
}

// takeAttributes reads =run_shell, or name='port' string=
func (t *Tag) takeAttributes(c *scan.Cursor, declared []string) {
	if c.Take("=") {
		t.name = takeAttribute(c, declared)
	}
	for end := c.At; ; end = c.At {
		c.TakeWhile(maxWord, scan.IsBlank)
		switch {
		case t.name.End == 0 && c.Take("name="):
			t.name = takeAttribute(c, declared)
		case c.Take("string="):
			switch string(c.Bytes(takeAttribute(c, nil))) {
			case "true":
				t.form = reader.String
			case "false":
				t.form = reader.NonString
			case "":
			default:
				c.At = end
				return
			}
		default:
			if !c.Sees(">") && !c.Sees("/>") {
				c.At = end
			}
			return
		}
	}
}

func takeAttribute(c *scan.Cursor, declared []string) scan.Span {
	quote, stops := "", "<>=\"' \n"
	if c.Take(`"`) || c.Take("'") {
		quote, stops = string(c.Text[c.At-1:c.At]), "<>\"'\n"
	}
	start := c.At
	if _, ok := c.TakeLongest(declared, func() bool { return strings.IndexByte(stops, c.Peek()) >= 0 || c.Sees("/>") }); !ok {
		c.TakeUntil(stops)
	}
	value := scan.Span{Start: start, End: c.At}
	c.Take(quote)
	return value
}

// nearest returns the marker whose word is closest, or the only one that begins so: toolcalls, paramxter, param.
func (l *Lexicon) nearest(written []byte, closer bool) (nearest *spec.Marker) {
	var room [maxWord]byte
	word, least := fold(room[:0], written), maxWord
	for i := range l.entries {
		e := &l.entries[i]
		if len(word) < 2 || e.word == "" || e.closer != closer && !e.piped {
			continue
		}
		distance, allowed := editDistance(word, e.word), 1+len(e.word)/8
		if distance > allowed {
			if len(word) < 3 || len(word) > len(e.word) || e.word[:len(word)] != string(word) {
				continue
			}
			distance = maxWord - 1
		}
		if distance < least {
			nearest, least = e.Marker, distance
		} else if distance == least && nearest != nil && nearest.Role != e.Role {
			nearest = nil
		}
	}
	return nearest
}

func fold(dst, word []byte) []byte {
	for _, b := range word {
		if b != '_' && b != '-' {
			dst = append(dst, b|0x20)
		}
	}
	return dst
}

// editDistance is Levenshtein's, for words of at most maxWord bytes that are about as long as each other.
func editDistance(a []byte, b string) int {
	if max(len(a)-len(b), len(b)-len(a)) > 3 {
		return maxWord
	}
	var row [maxWord + 1]int
	for j := range len(b) + 1 {
		row[j] = j
	}
	for i := range a {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
