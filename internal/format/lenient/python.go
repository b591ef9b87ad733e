package lenient

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"gasket/internal/format/scan"
)

// PythonQuote returns the quotes that open a string at the cursor, or "".
func PythonQuote(c *scan.Cursor) string {
	for _, quote := range []string{`"""`, `'''`, `"`, `'`} {
		if c.Sees(quote) {
			return quote
		}
	}
	return ""
}

// Keyword steps over the key= of a keyword argument. A declared key is read whatever it holds.
func Keyword(c *scan.Cursor, declared []string) (key string, ok bool) {
	if key, ok = c.TakeLongest(declared, func() bool { c.TakeSpace(); return c.Sees("=") }); !ok {
		key = string(c.TakeWhile(scan.MaxName, func(b byte) bool { return isWordByte(b) || b == '$' || b == '@' || b >= utf8.RuneSelf }))
	}
	c.TakeSpace()
	ok = key != "" && c.Take("=")
	c.TakeSpace()
	return key, ok
}

// tuple reads what follows an opening parenthesis. (1) is no tuple.
func (r *Reader) tuple() bool {
	items := 0
	return r.items("[]", ")", func() bool { items++; return r.Value() }) &&
		(items != 1 || bytes.HasSuffix(bytes.TrimSpace(r.Text[:r.At-1]), []byte(",")))
}

// pythonString reads a string as Python does, but takes line breaks in any. JSON's \/ and surrogate pairs are read too.
func (r *Reader) pythonString() bool {
	isRaw := r.Take("r")
	quote := PythonQuote(r.Cursor)
	r.At += len(quote)
	var text []byte
	for !r.Take(quote) {
		b := r.Peek()
		if r.AtEnd() {
			return false
		}
		r.At++
		switch {
		case b != '\\' || r.AtEnd():
			text = append(text, b)
		case isRaw:
			text = append(text, b, r.Peek())
			r.At++
		default:
			var ok bool
			if text, ok = r.pythonEscape(text, quote == `"`); !ok {
				return false
			}
		}
	}
	r.Out = AppendString(r.Out, text)
	return true
}

// pythonEscape appends what the backslash before the cursor stands for. One that escapes nothing stays.
func (r *Reader) pythonEscape(text []byte, mayBeJSON bool) (_ []byte, ok bool) {
	b := r.Peek()
	if short := strings.IndexByte(`\'"abfnrtv/`, b); short >= 0 && (b != '/' || mayBeJSON) {
		r.At++
		return append(text, "\\'\"\a\b\f\n\r\t\v/"[short]), true
	}
	var code rune
	switch {
	case r.Take("\n"):
		return text, true
	case r.Take("x"):
		code, ok = r.hex(2)
	case r.Take("U"):
		code, ok = r.hex(8)
	case r.Take("u"):
		if code, ok = r.hex(4); ok && utf16.IsSurrogate(code) && r.Take(`\u`) {
			low, _ := r.hex(4)
			code = utf16.DecodeRune(code, low)
			ok = code != utf8.RuneError
		}
	case '0' <= b && b <= '7':
		for _, digit := range r.TakeWhile(3, func(b byte) bool { return '0' <= b && b <= '7' }) {
			code, ok = code*8+rune(digit-'0'), true
		}
	default:
		return append(text, '\\'), !r.Sees("N{")
	}
	return utf8.AppendRune(text, code), ok && utf8.ValidRune(code)
}

func (r *Reader) hex(length int) (rune, bool) {
	digits := r.TakeWhile(length, isHexDigit)
	code, err := strconv.ParseInt(string(digits), 16, 32)
	return rune(code), err == nil && len(digits) == length
}
