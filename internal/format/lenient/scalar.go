package lenient

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/format/scan"
)

// delimited reads a string between two Quotes. One that a control token opens, only a control token closes.
func (r *Reader) delimited() bool {
	isPlainText := func(quote string) bool { return r.IsPlainText(quote, scan.Span{Start: r.At - len(quote), End: r.At}) }
	r.Take(r.Quote)
	start, plainText := r.At, isPlainText(r.Quote)
	for {
		n := bytes.Index(r.Text[r.At:], []byte(r.QuoteClose))
		if n < 0 {
			r.At, r.RanOut = len(r.Text), true
			return false
		}
		if r.At += n + len(r.QuoteClose); plainText || !isPlainText(r.QuoteClose) {
			text := r.Text[start : r.At-len(r.QuoteClose)]
			r.Out = AppendString(r.Out, text)
			// A second opener shows that a closer was lost, or the first doubled.
			return r.Quote == r.QuoteClose || !bytes.Contains(text, []byte(r.Quote))
		}
	}
}

// quoted reads a string of JSON's or Python's. One with both good and bad escapes is unreadable:
// in "C:\new\data", is \n a line break?
func (r *Reader) quoted() bool {
	quote := r.Peek()
	r.At++
	r.Out, r.Mended = append(r.Out, '"'), r.Mended || quote != '"' || r.Quote != ""
	for good, bad := false, false; !good || !bad; {
		plain := r.TakeWhile(len(r.Text), func(c byte) bool { return c != quote && c != '\\' })
		written := len(r.Out)
		r.Out = AppendEscaped(r.Out, plain)
		r.Mended = r.Mended || len(r.Out) > written+len(plain)
		switch {
		case r.AtEnd():
			return false
		case r.Peek() == quote:
			r.At++
			r.Out = append(r.Out, '"')
			return true
		}
		isGood, isBad := r.escape(quote)
		good, bad = good || isGood, bad || isBad
	}
	return false
}

// escape reads a backslash and what it escapes. good is set if that stands for another character.
func (r *Reader) escape(quote byte) (good, bad bool) {
	start := r.At
	r.At++
	switch c := r.Peek(); {
	case r.Take("'"):
		r.Out, r.Mended = append(r.Out, c), true
		return false, false
	case strings.IndexByte(`"/\bfnrt`, c) >= 0:
		r.At++
		r.Out = append(r.Out, '\\', c)
		return c != '"' && c != '/', false
	case r.Take("u") && len(r.TakeWhile(4, isHexDigit)) == 4:
		r.Out = append(r.Out, r.Text[start:r.At]...)
		return true, false
	default:
		r.At, r.Out, r.Mended = start+1, append(r.Out, `\\`...), true
		// These mean something in Python and nothing in JSON.
		return quote == '\'' && strings.IndexByte("01234567avxNU\n", c) >= 0, true
	}
}

func isHexDigit(c byte) bool { return scan.IsDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }

func isWordByte(c byte) bool {
	return scan.IsLetter(c) || scan.IsDigit(c) || strings.IndexByte("_-+.", c) >= 0
}

// Word steps over a value that has no quotes or brackets, and returns it.
func (r *Reader) Word() []byte {
	if r.Quote == "" {
		return r.TakeWhile(len(r.Text), isWordByte)
	}
	return r.TakeWhile(len(r.Text), func(c byte) bool { return c >= ' ' && strings.IndexByte(",}])<", c) < 0 })
}

func (r *Reader) word() bool {
	word := r.Word()
	if r.Quote != "" && !bytes.Contains(word, []byte(r.Quote[len(r.Quote)-2:])) && r.Take(r.QuoteClose) { // port:Saint Malo<|"|>
		r.Out, r.Mended = AppendString(r.Out, word), true
		return true
	}
	word = bytes.TrimRight(word, " ")
	value, ok := scalar(word)
	r.Out, r.Mended = append(r.Out, value...), r.Mended || !bytes.Equal(value, word)
	return ok
}

// scalar returns the JSON for a number, or for a literal of JSON's or Python's.
func scalar(word []byte) ([]byte, bool) {
	switch string(word) {
	case "True", "False":
		return bytes.ToLower(word), true
	case "None":
		return []byte("null"), true
	}
	if !jsontext.Value(word).IsValid() {
		return nil, false
	}
	return word, true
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

// Unquote returns the text of a JSON string, and nothing for any other value. A lone surrogate becomes U+FFFD.
func Unquote(value []byte) string {
	text, _ := jsontext.AppendUnquote(nil, value)
	return string(text)
}
