package jinja

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"gasket/internal/codec/pyjson"
	"gasket/internal/format/origin"
)

// Str is Python's str(v).
func Str(v Value) string {
	r := &run{limits: Limits{}.OrDefault(), steps: DefaultSteps}
	return r.str(v).String()
}

// JSON is Python's json.dumps(v, ensure_ascii=False).
func JSON(v Value) string {
	r := &run{limits: Limits{}.OrDefault(), steps: DefaultSteps}
	return r.str(toJSON(r, v, arguments{})).String()
}

func (r *run) str(v Value) *text {
	switch v := v.(type) {
	case *text:
		return v
	case *undefined:
		return emptyText
	}
	p := printer{run: r, comma: ", ", colon: ": "}
	return p.print(v)
}

// printer spells out a value as Python's repr or json.dumps does. The shape of a value may come
// from a request, so all that it writes is untrusted but the insides of trusted strings.
type printer struct {
	*run
	json, ascii, sorted bool
	comma, colon        string
	// indent is nil for one line.
	indent *string
	level  int

	buffer    []byte
	untrusted []origin.Span
	// trustedEnd is where the last trusted stretch of buffer ends.
	trustedEnd int
}

func toJSON(r *run, v Value, args arguments) Value {
	p := printer{
		run: r, json: true, comma: ", ", colon: ": ",
		ascii: Truth(args.get(0, "ensure_ascii")), sorted: Truth(args.get(3, "sort_keys")),
	}
	if indent := args.get(1, "indent"); given(indent) {
		p.indent, p.comma = new(r.read(r.indentation(indent))), ","
	}
	if separators := args.get(2, "separators"); given(separators) {
		p.comma, p.colon = r.read(r.wantText(r.item(separators, Int(0)))), r.read(r.wantText(r.item(separators, Int(1))))
	}
	return p.print(v)
}

// indentation takes a string, or a number of spaces.
func (r *run) indentation(v Value) *text {
	if t, ok := v.(*text); ok {
		return t
	}
	return r.wantText(multiply(r, Trusted(" "), v))
}

func (p *printer) print(v Value) *text {
	p.buffer = p.scratch[:0]
	p.value(v)
	p.endForeign()
	p.scratch = p.buffer
	if !p.fits(len(p.buffer)) || !p.spend(len(p.buffer)/bytesPerStep) {
		return emptyText
	}
	return marked(origin.Text{String: string(p.buffer), Untrusted: p.untrusted})
}

func (p *printer) endForeign() {
	if p.trustedEnd < len(p.buffer) {
		p.untrusted = append(p.untrusted, origin.Span{Start: p.trustedEnd, End: len(p.buffer)})
	}
}

func (p *printer) put(s string) { p.buffer = append(p.buffer, s...) }

func (p *printer) either(python, json string) {
	if p.json {
		python = json
	}
	p.put(python)
}

func (p *printer) value(v Value) {
	switch v := v.(type) {
	case *text:
		p.quoted(v)
	case none:
		p.either("None", "null")
	case Bool:
		if v {
			p.either("True", "true")
		} else {
			p.either("False", "false")
		}
	case Int:
		p.buffer = strconv.AppendInt(p.buffer, int64(v), 10)
	case bigInt:
		p.put(string(v))
	case Float:
		digits := string(pyjson.AppendFloat(nil, float64(v)))
		p.either(strings.ToLower(strings.TrimSuffix(digits, "inity")), digits)
	case *List:
		p.list(v)
	case *Dict:
		p.dict(v)
	default:
		switch {
		case p.json:
			p.refuse("tojson", v)
		case isUndefined(v):
			p.put("Undefined")
		default:
			p.put("<" + v.typeName() + ">")
		}
	}
}

func (p *printer) list(l *List) {
	opener, closer := "[", "]"
	if l.kind == tuple && !p.json {
		if opener, closer = "(", ")"; len(l.Items) == 1 {
			closer = ",)"
		}
	}
	p.members(opener, closer, len(l.Items), func(i int) { p.value(l.Items[i]) })
}

func (p *printer) dict(d *Dict) {
	entries := d.entries
	if p.sorted {
		entries = slices.Clone(entries)
		slices.SortFunc(entries, func(a, b entry) int { return p.compare(a.key, b.key) })
	}
	p.members("{", "}", len(entries), func(i int) {
		key := entries[i].key
		if p.json && !is[*text](key) {
			p.put(`"`)
			p.value(key)
			p.put(`"`)
		} else {
			p.value(key)
		}
		p.put(p.colon)
		p.value(entries[i].value)
	})
}

func (p *printer) members(opener, closer string, count int, member func(int)) {
	defer p.ascend()
	if !p.descend() {
		return
	}
	p.put(opener)
	p.level++
	for i := 0; i < count && p.spend(1) && p.fits(len(p.buffer)); i++ {
		if i > 0 {
			p.put(p.comma)
		}
		p.newline()
		member(i)
	}
	if p.level--; count > 0 {
		p.newline()
	}
	p.put(closer)
}

func (p *printer) newline() {
	if p.indent != nil && p.fits(len(p.buffer)+p.level*len(*p.indent)) {
		p.put("\n")
		p.put(strings.Repeat(*p.indent, p.level))
	}
}

func (p *printer) quoted(t *text) {
	quote := `"`
	if whole := t.String(); !p.json && (!strings.Contains(whole, "'") || strings.Contains(whole, `"`)) {
		quote = "'"
	}
	p.put(quote)
	for s, untrusted := range t.runs {
		trusted := !untrusted && s != ""
		if trusted {
			p.endForeign()
		}
		switch {
		case !p.json:
			p.buffer = appendRepr(p.buffer, s, rune(quote[0]))
		case p.ascii:
			p.buffer = appendASCII(p.buffer, string(pyjson.AppendEscaped(nil, s)))
		default:
			p.buffer = pyjson.AppendEscaped(p.buffer, s)
		}
		if trusted {
			p.trustedEnd = len(p.buffer)
		}
	}
	p.put(quote)
}

func appendASCII(dst []byte, s string) []byte {
	for _, c := range s {
		if c < unicode.MaxASCII {
			dst = append(dst, byte(c))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			dst = fmt.Appendf(dst, `\u%04x`, unit)
		}
	}
	return dst
}

func appendRepr(dst []byte, s string, quote rune) []byte {
	for _, c := range s {
		switch {
		case c == quote || c == '\\':
			dst = append(dst, '\\', byte(c))
		case unicode.IsPrint(c):
			dst = append(dst, string(c)...)
		case c == '\n':
			dst = append(dst, `\n`...)
		case c == '\r':
			dst = append(dst, `\r`...)
		case c == '\t':
			dst = append(dst, `\t`...)
		case c <= 0xff:
			dst = fmt.Appendf(dst, `\x%02x`, c)
		case c <= 0xffff:
			dst = fmt.Appendf(dst, `\u%04x`, c)
		default:
			dst = fmt.Appendf(dst, `\U%08x`, c)
		}
	}
	return dst
}
