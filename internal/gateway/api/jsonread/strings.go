package jsonread

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// String reads a string. Invalid UTF-8 and lone surrogates, which come from text cut at a fixed length, become U+FFFD.
func (r *Reader) String() string {
	if r.Peek() != '"' {
		r.Expected("a string")
		return ""
	}
	text, _ := r.unquote()
	if !utf8.Valid(text) {
		return replaceInvalid(text)
	}
	return string(text)
}

// replaceInvalid writes U+FFFD for each stray byte, and allocates only its result.
func replaceInvalid(text []byte) string {
	size := 0
	for rest := text; len(rest) > 0; {
		char, n := utf8.DecodeRune(rest)
		size, rest = size+utf8.RuneLen(char), rest[n:]
	}
	var valid strings.Builder
	for valid.Grow(size); len(text) > 0; {
		char, n := utf8.DecodeRune(text)
		valid.WriteRune(char)
		text = text[n:]
	}
	return valid.String()
}

// unquote reads the string at the current quote. The result is borrowed from the document, or else lies in scratch.
func (r *Reader) unquote() (text []byte, borrowed bool) {
	data, start := r.data, r.pos+1
	i := plainEnd(data, start)
	if i < len(data) && data[i] == '"' {
		r.pos = i + 1
		return data[start:i], true
	}
	out := r.scratch[:0]
	out = append(out, data[start:i]...)
	for i+1 < len(data) && data[i] == '\\' {
		if c := shortEscapes[data[i+1]]; c != 0 {
			out, i = append(out, c), i+2
		} else if char, size := r.longEscape(i); size > 0 {
			out, i = utf8.AppendRune(out, char), i+size
		} else {
			break
		}
		out, i = copyPlain(out, data, i)
	}
	r.scratch = out
	r.closeString(i)
	return out, false
}

func (r *Reader) skipString() {
	if !r.need('"') {
		return
	}
	data := r.data
	i := plainEnd(data, r.pos)
	for i+1 < len(data) && data[i] == '\\' {
		size := 2
		if shortEscapes[data[i+1]] == 0 {
			if _, size = r.longEscape(i); size == 0 {
				break
			}
		}
		i = plainEnd(data, i+size)
	}
	r.closeString(i)
}

func (r *Reader) closeString(at int) {
	if r.pos = at; !r.accept('"') {
		r.malformed()
	}
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// longEscape reads an escape that has, or may have, a shorter spelling. Its size is 0 if it is invalid.
func (r *Reader) longEscape(at int) (char rune, size int) {
	r.loose = true
	if r.data[at+1] == '/' {
		return '/', 2
	}
	char, ok := codeUnit(r.data[at:])
	if !ok {
		return 0, 0
	}
	if !utf16.IsSurrogate(char) {
		return char, 6
	}
	low, _ := codeUnit(r.data[at+6:])
	if char = utf16.DecodeRune(char, low); char != utf8.RuneError {
		return char, 12
	}
	return utf8.RuneError, 6
}

func codeUnit(text []byte) (unit rune, ok bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	for _, c := range text[2:6] {
		switch lower := c | 0x20; {
		case c-'0' <= 9:
			unit = unit<<4 | rune(c-'0')
		case lower-'a' <= 5:
			unit = unit<<4 | rune(lower-'a'+10)
		default:
			return 0, false
		}
	}
	return unit, true
}

// specials sets the top bit of the first byte of word that is a quote, a backslash or a control character.
func specials(word uint64) uint64 {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	return ((word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones) | (word - ones*' ')) &^ word & tops
}

// plainEnd returns the end of the run of bytes from i that stand for themselves.
func plainEnd(data []byte, i int) int {
	for ; i+8 <= len(data); i += 8 {
		if found := specials(binary.LittleEndian.Uint64(data[i:])); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(data) && data[i] >= ' ' && data[i] != '"' && data[i] != '\\' {
		i++
	}
	return i
}

// copyPlain appends that run to out as it scans: in source code the runs are too short to pay for a copy of their own.
func copyPlain(out, data []byte, i int) ([]byte, int) {
	for ; i+8 <= len(data); i += 8 {
		word, n := binary.LittleEndian.Uint64(data[i:]), len(out)
		if cap(out)-n < 8 {
			out = slices.Grow(out, max(n, 1024))
		}
		out = out[:n+8]
		binary.LittleEndian.PutUint64(out[n:], word)
		if found := specials(word); found != 0 {
			plain := bits.TrailingZeros64(found) / 8
			return out[:n+plain], i + plain
		}
	}
	end := plainEnd(data, i)
	return append(out, data[i:end]...), end
}
