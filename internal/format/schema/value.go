package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Value is a JSON value that keeps the order of its keys and every digit of its numbers.
type Value struct {
	// Type is a single type.
	Type Types
	// Text is the content of a string, or the spelling of another scalar.
	Text string
	// Items are the elements of an array, or the values of an object's Keys.
	Keys  []string
	Items []*Value

	index map[string]int
}

var errTrailingText = errors.New("text follows the value")

func parseValue(raw []byte) (*Value, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(raw),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	value, err := readValue(decoder)
	if err != nil {
		return nil, err
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errTrailingText
	}
	return value, nil
}

// readValue recurses only as deep as the decoder's own limit on nesting.
func readValue(decoder *jsontext.Decoder) (*Value, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '"':
		return &Value{Type: String, Text: token.String()}, nil
	case 't', 'f':
		return &Value{Type: Boolean, Text: token.String()}, nil
	case 'n':
		return &Value{Type: Null, Text: "null"}, nil
	case '0':
		value := &Value{Type: Integer, Text: token.String()}
		if strings.ContainsAny(value.Text, ".eE") && !value.number().IsInt() {
			value.Type = Number
		}
		return value, nil
	case '[':
		return readMembers(decoder, &Value{Type: Array}, ']')
	}
	return readMembers(decoder, &Value{Type: Object}, '}')
}

func readMembers(decoder *jsontext.Decoder, value *Value, end jsontext.Kind) (*Value, error) {
	for decoder.PeekKind() != end {
		if value.Type == Object {
			key, err := decoder.ReadToken()
			if err != nil {
				return nil, err
			}
			value.Keys = append(value.Keys, key.String())
		}
		item, err := readValue(decoder)
		if err != nil {
			return nil, err
		}
		value.Items = append(value.Items, item)
	}
	_, err := decoder.ReadToken()
	return value, err
}

func (v *Value) is(types Types) bool { return v != nil && v.Type&types != 0 }

func (v *Value) isTrue() bool { return v.is(Boolean) && v.Text == "true" }

// get returns the last member of that name, or nil.
func (v *Value) get(key string) *Value {
	if !v.is(Object) {
		return nil
	}
	const worthIndexing = 16
	if len(v.Keys) < worthIndexing {
		for i, name := range slices.Backward(v.Keys) {
			if name == key {
				return v.Items[i]
			}
		}
		return nil
	}
	if v.index == nil {
		v.index = make(map[string]int, len(v.Keys))
		for i, name := range v.Keys {
			v.index[name] = i
		}
	}
	if i, ok := v.index[key]; ok {
		return v.Items[i]
	}
	return nil
}

// elements returns nothing unless v is an array.
func (v *Value) elements() []*Value {
	if !v.is(Array) {
		return nil
	}
	return v.Items
}

// members visits each key of an object once.
func (v *Value) members(yield func(string, *Value) bool) {
	if !v.is(Object) {
		return
	}
	for i, key := range v.Keys {
		if v.get(key) == v.Items[i] && !yield(key, v.Items[i]) {
			return
		}
	}
}

// strings returns the distinct strings of an array.
func (v *Value) strings() []string {
	var list []string
	for _, item := range v.elements() {
		if item.is(String) {
			list = append(list, item.Text)
		}
	}
	return union(list, nil)
}

// number returns nil unless v is a number.
func (v *Value) number() *big.Rat {
	if !v.is(Integer | Number) {
		return nil
	}
	number, _ := new(big.Rat).SetString(affordable(v.Text))
	return number
}

// count returns nil unless v is a whole number that could be a length.
func (v *Value) count() *int {
	number := v.number()
	if number == nil || !number.IsInt() || number.Sign() < 0 || number.Num().BitLen() > 31 {
		return nil
	}
	return new(int(number.Num().Int64()))
}

// affordable keeps a number exact unless it has thousands of digits, when arithmetic on it would take too long.
func affordable(number string) string {
	const maxDigits = 2000
	mantissa, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	power, _ := strconv.Atoi(exponent) // Atoi saturates.
	if len(mantissa) <= maxDigits && -maxDigits <= power && power <= maxDigits {
		return number
	}
	return mantissa[:min(len(mantissa), maxDigits)] + "0e" + strconv.Itoa(max(-maxDigits, min(power, maxDigits)))
}

// plain returns the value as the validator takes it.
func (v *Value) plain() any {
	switch v.Type {
	case String:
		return v.Text
	case Boolean:
		return v.isTrue()
	case Null:
		return nil
	case Array:
		items := make([]any, len(v.Items))
		for i, item := range v.Items {
			items[i] = item.plain()
		}
		return items
	case Object:
		members := make(map[string]any, len(v.Keys))
		for i, key := range v.Keys {
			members[key] = v.Items[i].plain()
		}
		return members
	}
	return json.Number(affordable(v.Text))
}

// identity is the same for values that JSON Schema holds equal.
func identity(plain any) string {
	var parts []string
	switch value := plain.(type) {
	case string:
		return strconv.Quote(value)
	case bool:
		return strconv.FormatBool(value)
	case json.Number:
		number, _ := new(big.Rat).SetString(string(value))
		return number.RatString()
	case []any:
		for _, item := range value {
			parts = append(parts, identity(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case map[string]any:
		for key, item := range value {
			parts = append(parts, strconv.Quote(key)+":"+identity(item))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	}
	return "null"
}

func setOf(list []string) map[string]bool {
	set := make(map[string]bool, len(list))
	for _, item := range list {
		set[item] = true
	}
	return set
}

// union keeps the first of each string.
func union(a, b []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Concat(a, b), func(item string) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}

func intersection(a, b []string) []string {
	wanted := setOf(b)
	return slices.DeleteFunc(slices.Clone(a), func(item string) bool { return !wanted[item] })
}
