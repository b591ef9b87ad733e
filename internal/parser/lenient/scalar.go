package lenient

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// text is the state of the open string.
type text struct {
	quote byte // 0 for Reader.Quote
	token bool
	// A string with both is unreadable: in "C:\new\data", is \n a line break?
	escaped, badEscape bool
}

func (r *Reader) beginString(quote byte, at int, token bool) {
	r.text, r.from, r.next = text{quote: quote, token: token}, at, inString
	r.Out = append(r.Out, '"')
}

func (r *Reader) readString(in []byte, at int) (int, Status) {
	for at < len(in) {
		plain := at
		for at < len(in) && !special[in[at]] {
			at++
		}
		r.Out = append(r.Out, in[plain:at]...)
		if at == len(in) {
			break
		}
		width, closed := r.readSpecial(in, at)
		if width == 0 {
			break
		}
		if r.text.escaped && r.text.badEscape {
			return at, Invalid
		}
		if at += width; closed {
			r.Out = append(r.Out, '"')
			return at, r.end()
		}
	}
	return at, More
}

var special = func() (table [256]bool) {
	for c := range table {
		table[c] = c < ' ' || strings.IndexByte(`"'\<`, byte(c)) >= 0
	}
	return table
}()

// readSpecial returns the bytes that it used, which are none if it needs more.
func (r *Reader) readSpecial(in []byte, at int) (width int, closed bool) {
	c := in[at]
	switch {
	case r.text.quote == 0:
		found, undecided := r.quoteAt(in, at)
		if undecided {
			return 0, false
		}
		if found && (!r.text.token || r.IsToken(at)) {
			return len(r.Quote), true
		}
	case c == r.text.quote:
		return 1, true
	case c == '\\':
		return r.readEscape(in[at:]), false
	case c < ' ':
		r.Mended = true
	}
	r.Out = AppendEscaped(r.Out, in[at:at+1])
	return 1, false
}

func (r *Reader) readEscape(in []byte) (width int) {
	if len(in) < 2 {
		return 0
	}
	switch c := in[1]; {
	case c == '\'':
		r.Out, r.Mended = append(r.Out, c), true
		return 2
	case c == '"' || c == '/':
		width = 2
	case strings.IndexByte(`\bfnrt`, c) >= 0:
		width, r.text.escaped = 2, true
	case c == 'u':
		digits := in[2:min(len(in), 6)]
		if len(bytes.TrimLeft(digits, "0123456789abcdefABCDEF")) == 0 {
			if len(digits) < 4 {
				return 0
			}
			width, r.text.escaped = 6, true
		}
	case r.text.quote == '\'' && strings.IndexByte("01234567avxNU\n", c) >= 0:
		// These mean something in Python and nothing in JSON.
		r.text.escaped = true
	}
	if width == 0 {
		r.Out, r.Mended, r.text.badEscape = append(r.Out, `\\`...), true, true
		return 1
	}
	r.Out = append(r.Out, in[:width]...)
	return width
}

// AppendEscaped appends text as the inside of a JSON string.
func AppendEscaped(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	plain := 0
	for i, c := range text {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, plain = append(dst, text[plain:i]...), i+1
		if short := strings.IndexByte("\n\"\\\t\r", c); short >= 0 {
			dst = append(dst, '\\', `n"\tr`[short])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		}
	}
	return append(dst, text[plain:]...)
}

// AppendString appends text as a JSON string.
func AppendString(dst, text []byte) []byte {
	return append(AppendEscaped(append(dst, '"'), text), '"')
}

func (r *Reader) endsWord(c byte) bool {
	switch {
	case r.Quote == "":
		return !isWordByte(c)
	case r.isKey:
		return c < ' ' || strings.IndexByte(`:=,{}[]()<"`, c) >= 0
	}
	return c < ' ' || strings.IndexByte(",}])<", c) >= 0
}

func isWordByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || strings.IndexByte("_-+.", c) >= 0
}

var literals = map[string]string{
	"true": "true", "false": "false", "null": "null",
	"True": "true", "False": "false", "None": "null",
}

func (r *Reader) readWord(in []byte, at int) (int, Status) {
	for at < len(in) && !r.endsWord(in[at]) {
		at++
	}
	if at == len(in) {
		return at, More
	}
	quoted, undecided := r.quoteAt(in, at)
	word := bytes.TrimRight(in[r.from:at], " ")
	switch literal, isLiteral := literals[string(word)]; {
	case undecided:
		return at, More
	case r.isKey:
		r.Out, r.Mended = AppendString(r.Out, word), r.Mended || r.Quote == ""
	case quoted && !bytes.Contains(word, []byte(r.Quote[len(r.Quote)-2:])):
		// The string has lost its opening delimiter.
		r.Out, r.Mended = AppendString(r.Out, in[r.from:at]), true
		at += len(r.Quote)
	case isLiteral:
		r.Out, r.Mended = append(r.Out, literal...), r.Mended || literal != string(word)
	case jsontext.Value(word).Kind() == '0' && jsontext.Value(word).IsValid():
		r.Out = append(r.Out, word...)
	case r.BareString && len(r.open) == 1 && (in[at] == ',' || in[at] == '}') && !bytes.ContainsAny(word, `{[("|>`):
		r.Out, r.Mended, r.SawBareString = AppendString(r.Out, word), true, true
	default:
		return r.from, Invalid
	}
	return at, r.end()
}
