package wire

import (
	"bytes"
	"iter"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// These functions pick values out of an engine's JSON with no allocation. They stop at malformed input, but do not
// validate: vLLM echoes the prompt's ids with the first token, and a decoder takes twenty times as long to pass over them.

// Members yields the raw keys and values of an object. A value is never empty.
func Members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for rest := inside(object, '{'); ; {
			var key, value []byte
			key, rest = nextValue(rest)
			value, rest = nextValue(rest)
			if len(key) < 2 || len(value) == 0 || !yield(key[1:len(key)-1], value) {
				return
			}
		}
	}
}

// Elements yields the raw values of an array.
func Elements(array []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := inside(array, '['); ; {
			var value []byte
			if value, rest = nextValue(rest); len(value) == 0 || !yield(value) {
				return
			}
		}
	}
}

// Member returns one raw value of an object, or nil.
func Member(object []byte, name string) []byte {
	for key, value := range Members(object) {
		if string(key) == name {
			return value
		}
	}
	return nil
}

// IsNull reports whether a raw value is null or absent.
func IsNull(value []byte) bool { return len(value) == 0 || value[0] == 'n' }

// Int reads a whole number from 0 to the highest id.
func Int(value []byte) (int, bool) {
	var n int64
	for _, b := range value {
		if n = n*10 + int64(b-'0'); b < '0' || b > '9' || n > math.MaxInt32 {
			return 0, false
		}
	}
	return int(n), len(value) > 0
}

// AppendIDs appends an array of ids. Null holds none.
func AppendIDs(ids []int32, array []byte) ([]int32, error) {
	for value := range Elements(array) {
		id, ok := Int(value)
		if !ok {
			return ids, ErrMalformed
		}
		ids = append(ids, int32(id))
	}
	return ids, nil
}

// Logprob reads a log-probability. JSON has no minus infinity, so that gets the value that OpenAI uses.
func Logprob(value []byte) float64 {
	const lowest = -9999
	if logprob, err := strconv.ParseFloat(string(value), 64); err == nil && logprob > lowest {
		return min(logprob, 0)
	}
	return lowest
}

// AppendString appends the text of a raw string, with U+FFFD for invalid UTF-8.
func AppendString(text, value []byte) []byte {
	text, _ = jsontext.AppendUnquote(text, value) // What is no string adds nothing.
	return text
}

func inside(value []byte, opener byte) []byte {
	if value = bytes.TrimLeft(value, " \t\r\n"); len(value) == 0 || value[0] != opener {
		return nil
	}
	return value[1:]
}

func separates(b byte) bool { return b == ',' || b == ':' || b <= ' ' }

// nextValue returns an empty value at the end of the enclosing object or array.
func nextValue(data []byte) (value, rest []byte) {
	for len(data) > 0 && separates(data[0]) {
		data = data[1:]
	}
	if len(data) == 0 {
		return nil, nil
	}
	end := 0
	switch data[0] {
	case '"':
		end = stringLength(data)
	case '{', '[':
		end = nestedLength(data)
	default:
		for end < len(data) && !separates(data[end]) && data[end] != '}' && data[end] != ']' {
			end++
		}
	}
	return data[:end], data[end:]
}

// stringLength is 0 for a string that does not end.
func stringLength(data []byte) int {
	for i := 1; i < len(data); i++ {
		switch data[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return 0
}

// nestedLength is 0 for an object or array that does not end.
func nestedLength(data []byte) int {
	depth := 0
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			n := stringLength(data[i:])
			if n == 0 {
				return 0
			}
			i += n - 1
		case '[':
			depth++
			i += numbersLength(data[i+1:])
		case '{':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}

// numbersLength is the length of an array's inside if that is only numbers, and otherwise 0.
func numbersLength(data []byte) int {
	if len(data) == 0 || data[0] < '0' || data[0] > '9' {
		return 0
	}
	numbers := data[:max(0, bytes.IndexByte(data, ']'))]
	if bytes.IndexByte(numbers, '[') >= 0 || bytes.IndexByte(numbers, '"') >= 0 {
		return 0
	}
	return len(numbers)
}
