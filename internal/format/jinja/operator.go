package jinja

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

type operator func(r *run, a, b Value) Value

var operators = map[string]operator{
	"+": add, "*": multiply, "%": remainder,
	"-": numeric("-"), "/": numeric("/"), "//": numeric("//"), "**": numeric("**"),
	"~": func(r *run, a, b Value) Value { return r.concat(r.str(a), r.str(b)) },
}

var comparisons = map[string]operator{
	"==":     func(r *run, a, b Value) Value { return Bool(r.equal(a, b)) },
	"!=":     func(r *run, a, b Value) Value { return Bool(!r.equal(a, b)) },
	"<":      func(r *run, a, b Value) Value { return Bool(r.compare(a, b) < 0) },
	"<=":     func(r *run, a, b Value) Value { return Bool(r.compare(a, b) <= 0) },
	">":      func(r *run, a, b Value) Value { return Bool(r.compare(a, b) > 0) },
	">=":     func(r *run, a, b Value) Value { return Bool(r.compare(a, b) >= 0) },
	"in":     func(r *run, a, b Value) Value { return Bool(r.contains(b, a)) },
	"not in": func(r *run, a, b Value) Value { return Bool(!r.contains(b, a)) },
}

// parseNumber reads a number of JSON or of a template.
func parseNumber(s string) Value {
	if strings.ContainsAny(s, ".eE") {
		f, _ := strconv.ParseFloat(s, 64) // Out of range is an infinity, as in Python.
		return Float(f)
	}
	if n, err := strconv.ParseInt(s, 10, 64); err == nil {
		return Int(n)
	}
	return bigInt(s)
}

func asInt(v Value) (int64, bool) {
	switch v := v.(type) {
	case Int:
		return int64(v), true
	case Bool:
		if v {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}

func asFloat(v Value) (float64, bool) {
	switch v := v.(type) {
	case Float:
		return float64(v), true
	case bigInt:
		f, _ := strconv.ParseFloat(string(v), 64) // as above
		return f, true
	}
	n, ok := asInt(v)
	return float64(n), ok
}

func add(r *run, a, b Value) Value {
	switch a := a.(type) {
	case *text:
		if b, ok := b.(*text); ok {
			if a.markup || b.markup {
				r.spend((a.size() + b.size()) / bytesPerStep)
				return r.concat(a.escaped(), b.escaped()).asMarkup()
			}
			return r.concat(a, b)
		}
	case *List:
		if b, ok := b.(*List); ok && a.kind == b.kind {
			return r.extended(a, b)
		}
	}
	return r.calculate("+", a, b)
}

// extended reuses the room behind a, so that a list that grows in a loop takes linear time.
func (r *run) extended(a, b *List) Value {
	items := a.Items
	if a.growable {
		a.growable = false
	} else {
		items = slices.Clip(items)
		r.spend(len(items))
	}
	if !r.spend(len(b.Items)) {
		return missing
	}
	return &List{Items: append(items, b.Items...), kind: a.kind, growable: true}
}

func multiply(r *run, a, b Value) Value {
	if _, ok := asInt(a); ok {
		a, b = b, a
	}
	if n, ok := asInt(b); ok {
		times := int(min(max(n, 0), math.MaxInt32))
		switch a := a.(type) {
		case *text:
			if !r.fits(a.size()*times) || !r.spend(times) {
				return missing
			}
			return r.join(slices.Repeat([]Value{a}, times), emptyText)
		case *List:
			if !r.spend(len(a.Items) * times) {
				return missing
			}
			return &List{Items: slices.Repeat(a.Items, times), kind: a.kind}
		}
	}
	return r.calculate("*", a, b)
}

func remainder(r *run, a, b Value) Value {
	format, ok := a.(*text)
	if !ok {
		return r.calculate("%", a, b)
	}
	if list, ok := b.(*List); ok && list.kind == tuple {
		return r.percentFormat(format, list.Items)
	}
	return r.percentFormat(format, []Value{b})
}

func numeric(sign string) operator {
	return func(r *run, a, b Value) Value { return r.calculate(sign, a, b) }
}

func (r *run) calculate(sign string, a, b Value) Value {
	x, okX := asFloat(a)
	y, okY := asFloat(b)
	if !okX || !okY {
		return r.refuse(sign, a, b)
	}
	if y == 0 && (sign[0] == '/' || sign == "%") {
		return r.fail("division by zero")
	}
	result := calculateFloats(sign, x, y)
	if is[Float](a) || is[Float](b) || sign == "/" || sign == "**" && y < 0 {
		return Float(result)
	}
	m, okM := asInt(a)
	n, okN := asInt(b)
	if !okM || !okN || math.Abs(result) >= math.MaxInt64 {
		return r.fail("arithmetic beyond 64 bits is not supported")
	}
	return Int(calculateInts(sign, m, n))
}

func calculateFloats(sign string, x, y float64) float64 {
	switch sign {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "/":
		return x / y
	case "//":
		return math.Floor(x / y)
	case "%":
		return x - y*math.Floor(x/y)
	}
	return math.Pow(x, y)
}

func calculateInts(sign string, m, n int64) int64 {
	switch sign {
	case "+":
		return m + n
	case "-":
		return m - n
	case "*":
		return m * n
	case "**":
		return new(big.Int).Exp(big.NewInt(m), big.NewInt(n), nil).Int64()
	}
	quotient := m / n
	if m%n != 0 && (m < 0) != (n < 0) {
		quotient-- // Python rounds down.
	}
	if sign == "//" {
		return quotient
	}
	return m - quotient*n
}

func is[T Value](v Value) bool {
	_, ok := v.(T)
	return ok
}

func compareNumbers(a, b Value) (order int, ok bool) {
	if m, ok := asInt(a); ok {
		if n, ok := asInt(b); ok {
			return cmp.Compare(m, n), true
		}
	}
	x, okX := asFloat(a)
	y, okY := asFloat(b)
	return cmp.Compare(x, y), okX && okY
}

func scalarsEqual(a, b Value) bool {
	if order, ok := compareNumbers(a, b); ok {
		return order == 0
	}
	return a == b || isUndefined(a) && isUndefined(b)
}

func (r *run) equal(a, b Value) bool {
	switch a := a.(type) {
	case *text:
		b, ok := b.(*text)
		return ok && a.size() == b.size() && r.read(a) == r.read(b)
	case *List:
		b, ok := b.(*List)
		defer r.ascend()
		return r.descend() && ok && a.kind == b.kind && r.spend(min(len(a.Items), len(b.Items))) &&
			slices.EqualFunc(a.Items, b.Items, r.equal)
	case *Dict:
		b, ok := b.(*Dict)
		defer r.ascend()
		return r.descend() && ok && a.Len() == b.Len() && !slices.ContainsFunc(a.entries, func(e entry) bool {
			i := b.find(e.key)
			return i < 0 || !r.spend(1) || !r.equal(e.value, b.entries[i].value)
		})
	}
	return scalarsEqual(a, b)
}

func (r *run) compare(a, b Value) int {
	if order, ok := compareNumbers(a, b); ok {
		return order
	}
	switch a := a.(type) {
	case *text:
		if b, ok := b.(*text); ok {
			return strings.Compare(r.read(a), r.read(b))
		}
	case *List:
		if b, ok := b.(*List); ok {
			defer r.ascend()
			if !r.descend() {
				return 0
			}
			return slices.CompareFunc(r.items(a), b.Items, r.compare)
		}
	}
	r.refuse("a comparison", a, b)
	return 0
}

func (r *run) contains(container, item Value) bool {
	switch container := container.(type) {
	case *text:
		return strings.Contains(r.read(container), r.read(r.wantText(item)))
	case *Dict:
		return container.find(r.key(item)) >= 0
	}
	return slices.ContainsFunc(r.items(container), func(v Value) bool { return r.equal(v, item) })
}
