// Package pyjson writes JSON as Python's json.dumps(ensure_ascii=False) does,
// since that is the spelling that models saw in training.
package pyjson

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Append writes the JSON value raw with ", " and ": ", its keys in order and its numbers respelled.
// A repeated key is written each time. On an error dst comes back as it was.
func Append(dst []byte, raw jsontext.Value) ([]byte, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	out := dst
	for {
		if kind, count := dec.StackIndex(dec.StackDepth()); dec.StackDepth() > 0 && count > 0 {
			switch next := dec.PeekKind(); {
			case next == '}' || next == ']':
			case kind == '{' && count%2 == 1:
				out = append(out, ": "...)
			default:
				out = append(out, ", "...)
			}
		}
		var err error
		if out, err = appendToken(out, dec); err != nil {
			if errors.Is(err, io.EOF) {
				err = io.ErrUnexpectedEOF
			}
			return dst, err
		}
		if dec.StackDepth() == 0 {
			break
		}
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return dst, errors.New("text follows the JSON value")
	}
	return out, nil
}

func appendToken(dst []byte, dec *jsontext.Decoder) ([]byte, error) {
	if kind := dec.PeekKind(); kind != '"' && kind != '0' {
		token, err := dec.ReadToken()
		if err != nil {
			return dst, err
		}
		return append(dst, token.String()...), nil
	}
	raw, err := dec.ReadValue()
	switch {
	case err != nil:
		return dst, err
	case raw[0] != '"':
		return AppendNumber(dst, string(raw)), nil
	case bytes.IndexByte(raw, '\\') < 0 && utf8.Valid(raw):
		return append(dst, raw...), nil
	}
	text, _ := jsontext.AppendUnquote(nil, raw) // Its only complaint is bad UTF-8, which it replaces.
	return AppendString(dst, string(text)), nil
}

// AppendString writes s between quotes.
func AppendString(dst []byte, s string) []byte {
	return append(AppendEscaped(append(dst, '"'), s), '"')
}

// AppendEscaped writes the inside of a JSON string.
func AppendEscaped(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	start := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst = append(dst, s[start:i]...)
		start = i + 1
		if short := shortEscapes[c]; short != 0 {
			dst = append(dst, '\\', short)
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(dst, s[start:]...)
}

var shortEscapes = [128]byte{'"': '"', '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't', '\b': 'b', '\f': 'f'}

// AppendNumber respells a valid JSON number: an integer stays whole at any size, and 1e2 becomes 100.0.
func AppendNumber(dst []byte, number string) []byte {
	for i := range len(number) {
		if c := number[i]; c == '.' || c == 'e' || c == 'E' {
			f, _ := strconv.ParseFloat(number, 64) // Out of range is an infinity, as in Python.
			return AppendFloat(dst, f)
		}
	}
	if number == "-0" {
		number = "0"
	}
	return append(dst, number...)
}

// AppendFloat writes the shortest digits that read back as f, always with a point or an exponent.
func AppendFloat(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size >= 1e16 || size < 1e-4 && size != 0:
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.AppendFloat(dst, f, 'f', 1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}
