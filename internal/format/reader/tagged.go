package reader

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"gasket/internal/format/scan"
	"gasket/internal/format/schema"
	"gasket/internal/format/spec"
)

// Opener steps over the opener of a tagged argument. later says that another argument has come before it.
func (s *Syntax) Opener(c *scan.Cursor, declared []string, later bool) (Match, bool) {
	start := c.At
	if later {
		s.parameterBetween.Follows(c, nil)
	}
	m, ok := s.parameter.Follows(c, declared)
	if !ok {
		c.At = start
	}
	if s.Calls.Parameter.Quoted {
		m.Form = NonString
	}
	return m, ok
}

var attributeEscapes = strings.NewReplacer("&amp;", "&", "&quot;", `"`)

// Key returns the key that an opener has. A declared one may be escaped as an attribute is.
func (s *Syntax) Key(written []byte, tool *Tool) string {
	key := string(written)
	if s.Framed && strings.Contains(key, "&") && !tool.Has(key) && tool.Has(attributeEscapes.Replace(key)) {
		return attributeEscapes.Replace(key)
	}
	return key
}

// Closer steps over the closer of the value of that key.
func (s *Syntax) Closer(c *scan.Cursor, key string) bool {
	m, ok := s.valueClose.TakeWord(c, key)
	return ok && !m.PlainText
}

// readOpener reads a tagged argument's opener, or finds that there are no more.
func (r *CallReader) readOpener(c *scan.Cursor) (state, bool) {
	m, ok := r.syntax.Opener(c, r.Call.Tool.Keys(), len(r.Call.Arguments) > 0)
	if !ok {
		return inTail, true
	}
	tags := &r.syntax.Calls.Parameter
	_, padding := Padding(tags.Open)
	ok = c.Take(padding)
	r.value = value{key: r.syntax.Key(c.Bytes(m.Word), r.Call.Tool), form: m.Form, isCDATA: tags.CDATA && c.Take(spec.CDATAOpen)}
	r.value.scanned = c.At
	return inValue, ok
}

// nextMarker moves the cursor, and scanned with it, to the next marker that belongs in a call. It fails at a piece of one.
func (s *Syntax) nextMarker(c *scan.Cursor, scanned *int) bool {
	for ; ; *scanned++ {
		for *scanned < len(c.Text) && !s.Starts[c.Text[*scanned]] {
			*scanned++
		}
		c.At = *scanned
		switch marker := s.Marker(c); {
		case c.AtEnd() || c.Waits() || marker == nil && (s.seesSigil(c) || c.RanOut) || marker != nil && marker.Part:
			return false
		case marker != nil && marker.Role.InCall():
			return true
		case marker != nil && s.Framed:
			*scanned += len(marker.Text) - 1
		}
	}
}

func (s *Syntax) seesSigil(c *scan.Cursor) bool {
	return s.Sigil != "" && c.Sees(s.Sigil) && !c.IsPlainText(s.Sigil, scan.Span{Start: c.At, End: c.At + len(s.Sigil)})
}

// seesStructure reports whether the next argument or the tail follows.
func (s *Syntax) seesStructure(c *scan.Cursor) bool {
	return (sees(c, s.parameter.start()) || sees(c, s.parameterBetween) || sees(c, s.tail.start())) && !c.Waits()
}

// readTagged reads up to the exact closer that the next opener or the tail follows.
// Any other marker of the call's is a fault, since a lost closer can make a wrong reading look exact.
func (r *CallReader) readTagged(c *scan.Cursor) bool {
	s, v := r.syntax, &r.value
	switch {
	case v.isCDATA:
		return r.readCDATA(c)
	case s.Calls.Parameter.Nested():
		return r.readNested(c)
	}
	for ; s.nextMarker(c, &v.scanned); v.scanned++ {
		text := c.Text[r.At:v.scanned]
		if r.seesData(c, v.key) {
			continue
		}
		if len(s.valueClose) == 0 {
			text = s.Unpadded(c, text)
			return s.seesStructure(c) && r.add(text, r.At+len(text))
		}
		if !s.Closer(c, v.key) {
			return false
		}
		if text, ok := bytes.CutSuffix(text, []byte(s.valuePadding)); ok {
			return s.seesStructure(c) && r.add(text, r.At+len(text))
		}
	}
	return false
}

// seesData reports whether the marker at the cursor is a loose one that names nothing in this call, and so is a part of the value.
func (r *CallReader) seesData(c *scan.Cursor, key string) bool {
	marker := r.syntax.Marker(c)
	if marker == nil || !marker.IsLoose() || r.tools == nil {
		return false
	}
	ahead := c.From(c.At + len(marker.Text))
	_, isNamed := ahead.TakeLongest(slices.Concat(r.Call.Tool.Keys(), r.tools.Names(), []string{key}), func() bool { return ahead.Peek() == '>' })
	c.RanOut = c.RanOut || ahead.RanOut
	return !isNamed && !c.Waits()
}

// Unpadded takes the padding off a value that has no closer, and ends at the cursor.
func (s *Syntax) Unpadded(c *scan.Cursor, text []byte) []byte {
	tags := &s.Calls.Parameter
	next := tags.Between + tags.Open
	if sees(c, s.tail.start()) {
		next = s.Calls.Tail
	}
	padding, _ := Padding(tags.Close + next)
	return bytes.TrimSuffix(text, []byte(padding))
}

// readCDATA reads up to the end of the section that the value's closer follows.
func (r *CallReader) readCDATA(c *scan.Cursor) bool {
	v := &r.value
	end, ok := r.syntax.CDATA(c, v.key, &v.scanned)
	v.form = String
	return ok && r.add(JoinCDATA(c.Text[r.At:end]), end+len(spec.CDATAClose))
}

// CDATA looks for the end of a section from scanned on, and steps over the value's closer.
func (s *Syntax) CDATA(c *scan.Cursor, key string, scanned *int) (end int, ok bool) {
	for ; ; *scanned++ {
		n := bytes.IndexByte(c.Text[*scanned:], spec.CDATAClose[0])
		if n < 0 {
			*scanned, c.At, c.RanOut = len(c.Text), len(c.Text), true
			return 0, false
		}
		*scanned += n
		if c.At = *scanned; c.Take(spec.CDATAClose) {
			c.TakeSpace()
			ok = s.Closer(c, key)
		}
		if ok || c.Waits() {
			return *scanned, !c.Waits()
		}
	}
}

// JoinCDATA joins the sections in which XML writes a text that holds their closer.
func JoinCDATA(text []byte) []byte {
	return bytes.ReplaceAll(text, []byte("]]"+spec.CDATAClose+spec.CDATAOpen+">"), []byte(spec.CDATAClose))
}

// maxDepth bounds nested tags, as the APIs do JSON.
const maxDepth = 128

// readNested reads a value that may be made of further tags. They hold either tags or text, never both.
func (r *CallReader) readNested(c *scan.Cursor) bool {
	s, v := r.syntax, &r.value
	if v.open == nil {
		v.open, v.textFrom = []Argument{{Key: v.key, Form: v.form}}, r.At
	}
	for s.nextMarker(c, &v.scanned) {
		last, text := &v.open[len(v.open)-1], c.Text[v.textFrom:v.scanned]
		isBlank := len(bytes.TrimSpace(text)) == 0
		name := last.Key
		if last.IsItem {
			name = strings.Trim(s.Calls.Parameter.ItemClose, "</> \n")
		}
		child, opens := s.child(c)
		afterChild := c.At
		c.At = v.scanned
		isText := !isBlank || !opens || len(v.open) == 1 && r.Call.Tool.Types(v.key) == schema.String
		if isText && last.Children == nil && r.seesData(c, name) {
			v.scanned++
			continue
		}
		c.At = afterChild
		switch closes := !opens && (last.IsItem && s.itemClose.Takes(c) || s.Closer(c, last.Key)); {
		case c.Waits():
			return false
		case opens && isBlank && len(v.open) < maxDepth:
			v.open = append(v.open, child)
		case !closes || last.Children != nil && (!isBlank || !last.IsArray() && !hasKeys(last.Children)) || !utf8.Valid(text):
			return false
		case len(v.open) == 1:
			text = bytes.TrimSuffix(text, []byte(s.valuePadding))
			if !s.seesStructure(c) || !r.add(text, v.textFrom+len(text)) {
				return false
			}
			r.Call.Arguments[len(r.Call.Arguments)-1].Children = last.Children
			return true
		default:
			last.Value = bytes.TrimSuffix(text, []byte(s.valuePadding))
			parent := &v.open[len(v.open)-2]
			parent.Children, v.open = append(parent.Children, *last), v.open[:len(v.open)-1]
		}
		v.scanned, v.textFrom = c.At, c.At
	}
	return false
}

// child steps over the opener of a member or an item. <item> may be either.
func (s *Syntax) child(c *scan.Cursor) (a Argument, ok bool) {
	start, written := c.At, s.Calls.Parameter.Open
	item, isItem := s.itemOpen.Take(c, nil)
	end := c.At
	c.At = start
	m, ok := s.parameter.Take(c, nil)
	if !ok && isItem {
		m, c.At, written = item, end, s.Calls.Parameter.ItemOpen
	}
	if _, padding := Padding(written); ok || isItem {
		c.Take(padding)
	}
	return Argument{Key: string(c.Bytes(m.Word)), Form: m.Form, IsItem: isItem, MayNest: true}, ok || isItem
}

// IsArray reports whether all of a value's children can be items.
func (a *Argument) IsArray() bool {
	return !slices.ContainsFunc(a.Children, func(child Argument) bool { return !child.IsItem })
}

// hasKeys reports whether each child has a key of its own.
func hasKeys(children []Argument) bool {
	seen := map[string]bool{"": true}
	for _, child := range children {
		if seen[child.Key] || !utf8.ValidString(child.Key) {
			return false
		}
		seen[child.Key] = true
	}
	return true
}

// Nested reads the value at the cursor if it is made of well-formed tags, and steps over its closer.
func (s *Syntax) Nested(c *scan.Cursor, key string, form Form) (Argument, bool) {
	r := CallReader{syntax: s, At: c.At, value: value{key: key, form: form, scanned: c.At}}
	// What follows the closer is for the caller to judge.
	if r.readNested(c); len(r.value.open) == 1 && r.value.open[0].Children != nil {
		a := r.value.open[0]
		c.At = r.value.textFrom
		c.TakeSpace()
		return a, s.Closer(c, key) && (a.IsArray() || hasKeys(a.Children))
	}
	c.At = r.At
	return Argument{}, false
}
