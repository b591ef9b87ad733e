package schema

import (
	"encoding/json"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"gasket/internal/codec/jsontree"
)

// Constant is a value of an enum. Its Type is a single one, which is Integer for 1.0 too.
type Constant struct {
	*jsontree.Value
	Type Types
}

var typeOfKind = map[jsontree.Kind]Types{
	jsontree.String: String, jsontree.Number: Integer, jsontree.Boolean: Boolean,
	jsontree.Null: Null, jsontree.Array: Array, jsontree.Object: Object,
}

func constant(v *jsontree.Value) Constant {
	if v.Is(jsontree.Number) && strings.ContainsAny(v.Text, ".eE") && !number(v).IsInt() {
		return Constant{v, Number}
	}
	return Constant{v, typeOfKind[v.Kind]}
}

// distinct returns the distinct strings of an array.
func distinct(v *jsontree.Value) []string { return union(v.Strings(), nil) }

// number returns nil unless v is a number.
func number(v *jsontree.Value) *big.Rat {
	if !v.Is(jsontree.Number) {
		return nil
	}
	number, _ := new(big.Rat).SetString(affordable(v.Text))
	return number
}

// count returns nil unless v is a whole number that could be a length.
func count(v *jsontree.Value) *int {
	number := number(v)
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
func plain(v *jsontree.Value) any {
	switch v.Kind {
	case jsontree.String:
		return v.Text
	case jsontree.Boolean:
		return v.IsTrue()
	case jsontree.Null:
		return nil
	case jsontree.Array:
		items := make([]any, len(v.Items))
		for i, item := range v.Items {
			items[i] = plain(item)
		}
		return items
	case jsontree.Object:
		members := make(map[string]any, len(v.Items))
		for _, member := range v.Items {
			members[member.Key] = plain(member)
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
