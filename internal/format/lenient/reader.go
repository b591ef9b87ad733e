// Package lenient turns the JSON that models write into strict JSON. It accepts only what has one reading:
// Python's quotes and literals, bare keys, raw line breaks in strings and trailing commas.
package lenient

import (
	"bytes"
	"slices"

	"gasket/internal/format/scan"
)

// maxDepth bounds nesting, as the APIs do for requests.
const maxDepth = 128

// Reader reads values at a cursor. Its methods return false where the input cannot go on.
type Reader struct {
	*scan.Cursor
	// Quote, if set, and QuoteClose delimit strings that have no escapes. Keys are then bare.
	Quote, QuoteClose string
	// DoubledBraces reads {{...}} as one object: Qwen2.5's template shows a call so.
	DoubledBraces bool
	// Python reads strings by that language's rules, and tuples. Mended then means nothing.
	Python bool

	// Out is the strict JSON so far, with the input's own spacing.
	Out []byte
	// Mended is set once the input differs from its own syntax, and Reshaped if its brackets do.
	Mended, Reshaped bool
	// Last is where the last key or value began.
	Last  int
	depth int
}

// Parse reads text as exactly one value, and says whether that needed mending.
func Parse(text []byte) (strict []byte, mended, ok bool) {
	output := scan.Output{Text: text, Done: true}
	r := Reader{Cursor: new(output.From(0))}
	r.space()
	r.Out = nil
	ok = r.Value()
	strict = r.Out
	r.space()
	return strict, r.Mended, ok && r.AtEnd()
}

// Value reads one value.
func (r *Reader) Value() bool {
	switch r.Last = r.At; {
	case r.Quote != "" && r.Sees(r.Quote):
		return r.delimited()
	case r.Python && (r.Sees(`"`) || r.Sees(`'`) || r.Sees(`r"`) || r.Sees(`r'`)):
		return r.pythonString()
	case r.Python && r.Take("("):
		return r.tuple()
	case r.Sees(`"`) || r.Sees(`'`):
		return r.quoted()
	case r.Sees("{"):
		return r.Object(nil, func(string) bool { return r.Value() })
	case r.Take("["):
		return r.items("[]", "]", r.Value)
	}
	return r.word()
}

// Object reads an object, and calls member to read the value of each key.
// A bare key that is declared is read whatever it holds.
func (r *Reader) Object(declared []string, member func(key string) bool) bool {
	closer := "}"
	switch {
	case r.Quote != "" && r.depth == 0 && r.Take("("): // call:run(cmd:...)
		closer, r.Mended, r.Reshaped = ")", true, true
	case r.DoubledBraces && r.Take("{{"):
		closer, r.Mended, r.Reshaped = "}}", true, true
	case !r.Take("{"):
		return false
	}
	return r.items("{}", closer, func() bool {
		key, ok := r.key(declared)
		if r.space(); !ok || !r.Take(":") && (r.Quote == "" || !r.Take("=")) {
			return false
		}
		r.Out = append(r.Out, ':')
		r.space()
		return member(key)
	})
}

func (r *Reader) items(brackets, closer string, item func() bool) bool {
	if r.depth++; r.depth > maxDepth {
		return false
	}
	r.Out = append(r.Out, brackets[0])
	for comma := -1; ; {
		if r.space(); r.Take(closer) {
			if comma >= 0 { // [1, 2,]
				r.Out, r.Mended = slices.Delete(r.Out, comma, comma+1), true
			}
			r.Out = append(r.Out, brackets[1])
			r.depth--
			return true
		}
		if !item() {
			return false
		}
		if r.space(); r.Take(",") {
			comma, r.Out = len(r.Out), append(r.Out, ',')
		} else if comma = -1; !r.Sees(closer) {
			r.Last = r.At
			return false
		}
	}
}

func (r *Reader) space() {
	for {
		r.Out = append(r.Out, r.TakeWhile(len(r.Text), scan.IsSpace)...)
		if !r.Take(`\n`) && !r.Take(`\t`) { // "span": \n[4, 9]
			return
		}
		r.Mended = true
	}
}

func (r *Reader) key(declared []string) (string, bool) {
	var key []byte
	switch r.Last = r.At; {
	case r.Quote != "" && r.seesDeclared(declared) || r.Quote != "" && !r.Sees(r.Quote) && !r.Sees(`"`) && !r.Sees(`'`):
		key = r.BareKey(declared)
	case r.Quote != "" || r.Sees(`"`) || r.Sees(`'`):
		start := len(r.Out)
		ok := r.Value()
		return Unquote(r.Out[start:]), ok
	default:
		key, r.Mended = r.TakeWhile(scan.MaxName, isWordByte), true
	}
	r.Out = AppendString(r.Out, key)
	return string(key), len(key) > 0
}

func (r *Reader) seesDeclared(declared []string) bool {
	start := r.At
	_, ok := r.TakeLongest(declared, func() bool { return r.Sees(":") })
	r.At = start
	return ok
}

// BareKey reads a key that has no quotes. It ends at the colon before a value, so og:title is one key.
func (r *Reader) BareKey(declared []string) []byte {
	start, first := r.At, -1
	if _, ok := r.TakeLongest(declared, func() bool { return r.Sees(":") }); ok {
		return r.Text[start:r.At]
	}
	for ; r.At-start < scan.MaxName && r.Peek() >= ' ' && !r.Sees(r.Quote); r.At++ {
		c := r.Peek()
		if c == ':' && r.valueFollows() {
			return bytes.TrimRight(r.Text[start:r.At], " ")
		}
		if first >= 0 && (c == ',' || c == '}') {
			break
		}
		if first < 0 && (c == ':' || c == '=') {
			first = r.At
		}
	}
	r.At = max(start, first)
	return bytes.TrimRight(r.Text[start:r.At], " ")
}

// valueFollows looks past a colon for the start of a string or container, or for a whole number or literal.
func (r *Reader) valueFollows() bool {
	colon := r.At
	defer func() { r.At = colon }()
	r.At++
	r.TakeSpace()
	if r.Sees(r.Quote) || r.Sees("{") || r.Sees("[") || r.Sees(`"`) {
		return true
	}
	_, isScalar := scalar(r.TakeWhile(scan.MaxName, isWordByte))
	return isScalar && (r.Sees(",") || r.Sees("}"))
}
