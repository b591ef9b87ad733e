package jinja

import (
	"sort"
	"strings"

	"gasket/internal/format/origin"
)

// text is a string. Most have one origin throughout; the others have a mixture.
type text struct {
	s         string
	mixture   *mixture
	untrusted bool
	// markup is what the safe filter sets. As in Python, it escapes whatever is added to it.
	markup bool
}

// mixture starts as a list of parts, so that joining copies nothing.
// The first operation that needs the bytes turns it into a string and spans.
type mixture struct {
	parts     []*text
	size      int
	untrusted []origin.Span
}

var emptyText = &text{}

// Trusted returns a string in which control tokens count.
func Trusted(s string) Value { return &text{s: s} }

// Untrusted returns a string from a request.
func Untrusted(s string) Value { return &text{s: s, untrusted: true} }

// Marked returns a string of mixed origin.
func Marked(t origin.Text) Value { return marked(t) }

func marked(t origin.Text) *text {
	switch {
	case len(t.Untrusted) == 0:
		return &text{s: t.String}
	case t.Untrusted[0] == origin.Span{End: len(t.String)}:
		return &text{s: t.String, untrusted: true}
	}
	return &text{s: t.String, mixture: &mixture{size: len(t.String), untrusted: t.Untrusted}}
}

// joined keeps parts, none of which may be empty.
func joined(parts []*text, size int) *text {
	both := &struct {
		text    text
		mixture mixture
	}{mixture: mixture{parts: parts, size: size}}
	both.text.mixture = &both.mixture
	return &both.text
}

func (t *text) size() int {
	if t.mixture != nil {
		return t.mixture.size
	}
	return len(t.s)
}

func (t *text) pending() bool { return t.mixture != nil && t.mixture.parts != nil }

func (t *text) String() string {
	if t.pending() {
		flat := flatten(t.mixture.parts, t.mixture.size)
		t.s, t.mixture.untrusted, t.mixture.parts = flat.String, flat.Untrusted, nil
	}
	return t.s
}

// flatten needs no recursion, since a string that grew in a loop is as deep as the loop was long.
func flatten(parts []*text, size int) origin.Text {
	var out origin.Builder
	out.Grow(size)
	rest := make([][]*text, 0, 16)
	for len(parts) > 0 || len(rest) > 0 {
		if len(parts) == 0 {
			parts, rest = rest[len(rest)-1], rest[:len(rest)-1]
			continue
		}
		part := parts[0]
		parts = parts[1:]
		switch {
		case part.pending():
			parts, rest = part.mixture.parts, append(rest, parts)
		case part.mixture != nil:
			out.Append(origin.Text{String: part.s, Untrusted: part.mixture.untrusted})
		default:
			writeAs(&out, part.s, part.untrusted)
		}
	}
	return out.Text()
}

func writeAs(out *origin.Builder, s string, untrusted bool) {
	if untrusted {
		out.Untrusted(s)
	} else {
		out.Trusted(s)
	}
}

// cut returns the bytes from start up to end.
func (t *text) cut(start, end int) *text {
	s := t.String()
	switch {
	case start >= end:
		return emptyText
	case end-start == len(s):
		return t
	case t.mixture == nil:
		return &text{s: s[start:end], untrusted: t.untrusted}
	}
	var inside []origin.Span
	spans := t.mixture.untrusted
	for _, span := range spans[sort.Search(len(spans), func(i int) bool { return spans[i].End > start }):] {
		if span.Start >= end {
			break
		}
		inside = append(inside, origin.Span{Start: max(span.Start, start) - start, End: min(span.End, end) - start})
	}
	return marked(origin.Text{String: s[start:end], Untrusted: inside})
}

// runs yields each stretch of one origin.
func (t *text) runs(yield func(s string, untrusted bool) bool) {
	s := t.String()
	if t.mixture == nil {
		yield(s, t.untrusted)
		return
	}
	at := 0
	for _, span := range t.mixture.untrusted {
		if at < span.Start && !yield(s[at:span.Start], false) || !yield(s[span.Start:span.End], true) {
			return
		}
		at = span.End
	}
	if at < len(s) {
		yield(s[at:], false)
	}
}

// mapped changes each stretch on its own, so that it keeps its origin.
func (t *text) mapped(change func(string) string) *text {
	if t.mixture == nil {
		return &text{s: change(t.s), untrusted: t.untrusted}
	}
	var out origin.Builder
	for s, untrusted := range t.runs {
		writeAs(&out, change(s), untrusted)
	}
	return marked(out.Text())
}

// redacted is fit for an error message.
func (t *text) redacted() string {
	var out strings.Builder
	for s, untrusted := range t.runs {
		if untrusted {
			s = "…"
		}
		out.WriteString(s)
	}
	return out.String()
}

func (t *text) asMarkup() *text {
	safe := *t.cut(0, t.size())
	safe.markup = true
	return &safe
}

var htmlEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "'", "&#39;", `"`, "&#34;")

func (t *text) escaped() *text {
	if t.markup {
		return t
	}
	return t.mapped(htmlEscaper.Replace).asMarkup()
}

// rope collects the parts of a new string.
type rope struct {
	parts []*text
	size  int
}

func (p *rope) add(t *text) {
	if size := t.size(); size > 0 {
		p.parts = append(p.parts, t)
		p.size += size
	}
}

// finish makes the string, within the limit of size.
func (r *run) finish(p rope) *text {
	switch {
	case len(p.parts) == 0 || !r.fits(p.size) || !r.spend(len(p.parts)):
		return emptyText
	case len(p.parts) == 1 && !p.parts[0].markup:
		return p.parts[0]
	}
	return joined(p.parts, p.size)
}

func (r *run) concat(a, b *text) *text {
	p := rope{parts: make([]*text, 0, 2)}
	p.add(a)
	p.add(b)
	return r.finish(p)
}

// read returns the bytes of t, and charges for going through them.
func (r *run) read(t *text) string {
	if !r.spend(t.size() / bytesPerStep) {
		return ""
	}
	return t.String()
}
