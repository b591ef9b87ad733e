package jsontree

import (
	"math"
	"strconv"
	"strings"

	"gasket/internal/codec/pyjson"
)

// Style is one library's way to spell JSON.
type Style struct {
	comma, colon string
	number       func(dst []byte, number string) []byte
}

// The styles of Python's json.dumps and of Rust's serde_json, whose older releases write 1e21 for 1e+21.
var (
	Python      = Style{", ", ": ", pyjson.AppendNumber}
	SpacedSerde = Style{", ", ": ", serdeNumbers("e+")}
	Serde       = Style{",", ":", serdeNumbers("e+")}
	OldSerde    = Style{",", ":", serdeNumbers("e")}
)

// Text returns what Append writes.
func (s Style) Text(v *Value) string { return string(s.Append(nil, v)) }

// Append writes v with its keys in order and its numbers respelled. A repeated key is written each time.
func (s Style) Append(dst []byte, v *Value) []byte {
	switch v.Kind {
	case String:
		return pyjson.AppendString(dst, v.Text)
	case Number:
		return s.number(dst, v.Text)
	case Object:
		return append(s.appendItems(append(dst, '{'), v), '}')
	case Array:
		return append(s.appendItems(append(dst, '['), v), ']')
	}
	return append(dst, v.Text...)
}

func (s Style) appendItems(dst []byte, v *Value) []byte {
	for i, item := range v.Items {
		if i > 0 {
			dst = append(dst, s.comma...)
		}
		if v.Kind == Object {
			dst = append(pyjson.AppendString(dst, item.Key), s.colon...)
		}
		dst = s.Append(dst, item)
	}
	return dst
}

// serdeNumbers respells numbers as serde_json does. Integers stay whole at any size, where it would round them.
func serdeNumbers(positiveExponent string) func([]byte, string) []byte {
	exponents := strings.NewReplacer("e+", positiveExponent, "e-0", "e-")
	return func(dst []byte, number string) []byte {
		if !strings.ContainsAny(number, ".eE") {
			return append(dst, number...)
		}
		f, err := strconv.ParseFloat(number, 64)
		switch size := math.Abs(f); {
		case err != nil:
			return append(dst, number...)
		case size >= 1e16 || size < 1e-5 && size != 0:
			return append(dst, exponents.Replace(strconv.FormatFloat(f, 'e', -1, 64))...)
		case f == math.Trunc(f):
			return strconv.AppendFloat(dst, f, 'f', 1, 64)
		}
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
}
