package jinja

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The tables are filled by init, because map and select refer back to them.
var filters, tests map[string]builtin

func init() {
	filters = map[string]builtin{
		"default": withDefault, "d": withDefault, "length": length, "count": length,
		"list": toList, "int": toInt, "float": toFloat, "tojson": toJSON, "from_json": fromJSON,
		"string": func(r *run, v Value, _ arguments) Value { return r.str(v) },
		"abs":    absolute, "round": round, "sum": sum,
		"items": items, "dictsort": dictSort, "sort": sorted, "unique": unique, "reverse": reversed,
		"first": end(0), "last": end(-1), "min": extreme(-1), "max": extreme(1),
		"join": join, "map": mapEach,
		"select": selector(true, false), "selectattr": selector(true, true),
		"reject": selector(false, false), "rejectattr": selector(false, true),
	}
	escape := func(_ *run, t *text, _ arguments) Value { return t.escaped() }
	for name, op := range map[string]stringOperation{
		"trim": stripper(true, true), "replace": replace, "indent": indent,
		"upper": caseChanger(upper), "lower": caseChanger(lower), "capitalize": capitalize,
		"title":  titler(func(c rune) bool { return isSpace(c) || strings.ContainsRune("-({[<", c) }),
		"escape": escape, "e": escape,
		"safe":   func(_ *run, t *text, _ arguments) Value { return t.asMarkup() },
		"format": func(r *run, t *text, args arguments) Value { return r.percentFormat(t, args.positional()) },
	} {
		filters[name] = op.builtin
	}
	tests = newTests()
}

func withDefault(_ *run, v Value, args arguments) Value {
	if isUndefined(v) || Truth(args.get(1, "boolean")) && !Truth(v) {
		return args.or(0, "default_value", emptyText)
	}
	return v
}

func length(r *run, v Value, _ arguments) Value {
	switch v := v.(type) {
	case *text:
		return Int(utf8.RuneCountInString(r.read(v)))
	case *Dict:
		return Int(v.Len())
	case *List, *numbers, *undefined:
		return Int(r.sequence(v).count)
	}
	return r.refuse("length", v)
}

func toList(r *run, v Value, _ arguments) Value { return NewList(r.items(v)...) }

func toFloat(r *run, v Value, args arguments) Value {
	if t, ok := v.(*text); ok {
		if f, err := strconv.ParseFloat(strings.TrimFunc(r.read(t), isSpace), 64); err == nil {
			return Float(f)
		}
	} else if f, ok := asFloat(v); ok {
		return Float(f)
	} else if isUndefined(v) {
		return r.refuse("a conversion", v)
	}
	return args.or(0, "default", Float(0))
}

func toInt(r *run, v Value, args arguments) Value {
	if is[Int](v) || is[bigInt](v) {
		return v
	}
	if f, ok := toFloat(r, v, arguments{values: []Value{None}}).(Float); ok && math.Abs(float64(f)) < math.MaxInt64 {
		return Int(f)
	}
	return args.or(0, "default", Int(0))
}

// fromJSON is not in transformers, but templates that were written for other servers use it.
func fromJSON(r *run, v Value, _ arguments) Value {
	source := r.wantText(v)
	if !r.spend(source.size() / 4) {
		return missing
	}
	value, err := FromJSON(source.String(), r.limits.Depth)
	if err != nil {
		return r.fail("from_json: %v", err)
	}
	return value
}

func absolute(r *run, v Value, _ arguments) Value {
	if r.compare(v, Int(0)) < 0 {
		return r.calculate("*", Int(-1), v)
	}
	return v
}

func round(r *run, v Value, args arguments) Value {
	f, ok := v.(Float)
	if !ok {
		return r.calculate("*", Int(1), v)
	}
	digits := min(max(r.wantInt(args.or(0, "precision", Int(0))), 0), 300)
	switch how, _ := AsString(args.get(1, "method")); how {
	case "ceil":
		return Float(math.Ceil(float64(f)*math.Pow10(digits)) / math.Pow10(digits))
	case "floor":
		return Float(math.Floor(float64(f)*math.Pow10(digits)) / math.Pow10(digits))
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(float64(f), 'f', digits, 64), 64) // It reads what it wrote.
	return Float(rounded)
}

func sum(r *run, v Value, args arguments) Value {
	total := args.or(1, "start", Int(0))
	for _, item := range r.items(v) {
		total = add(r, total, r.follow(item, args.get(0, "attribute")))
	}
	return total
}

func items(r *run, v Value, _ arguments) Value {
	if isUndefined(v) {
		return &List{kind: generator}
	}
	return &List{Items: r.pairs(v), kind: generator}
}

// follow looks up a path such as "function.name". No path leads to v itself.
func (r *run) follow(v, path Value) Value {
	if !given(path) {
		return v
	}
	dotted, ok := path.(*text)
	if !ok {
		return r.item(v, path)
	}
	for name := range strings.SplitSeq(r.read(dotted), ".") {
		if !r.spend(1) {
			break
		}
		if index, err := strconv.ParseUint(name, 10, 31); err == nil {
			v = r.item(v, Int(index))
		} else {
			v = r.item(v, &text{s: name})
		}
	}
	return v
}

// keyed pairs each item with what it is compared by. Jinja ignores case unless it is told not to.
func (r *run) keyed(items []Value, caseSensitive, path Value) []entry {
	entries := make([]entry, len(items))
	for i, item := range items {
		key := r.follow(item, path)
		if t, ok := key.(*text); ok && !Truth(caseSensitive) {
			if folded := lower(r.read(t)); folded != t.s {
				key = Untrusted(folded)
			}
		}
		entries[i] = entry{key, item}
	}
	return entries
}

func (r *run) sort(entries []entry, reverse Value) Value {
	slices.SortStableFunc(entries, func(a, b entry) int {
		if Truth(reverse) {
			a, b = b, a
		}
		return r.compare(a.key, b.key)
	})
	items := make([]Value, len(entries))
	for i, e := range entries {
		items[i] = e.value
	}
	return NewList(items...)
}

func sorted(r *run, v Value, args arguments) Value {
	return r.sort(r.keyed(r.items(v), args.get(1, "case_sensitive"), args.get(2, "attribute")), args.get(0, "reverse"))
}

func dictSort(r *run, v Value, args arguments) Value {
	side := Int(0)
	if by, _ := AsString(args.get(1, "by")); by == "value" {
		side = 1
	}
	return r.sort(r.keyed(r.pairs(v), args.get(0, "case_sensitive"), side), args.get(2, "reverse"))
}

func unique(r *run, v Value, args arguments) Value {
	var seen Dict
	kept := &List{kind: generator}
	for _, e := range r.keyed(r.items(v), args.get(0, "case_sensitive"), args.get(1, "attribute")) {
		if !is[*text](e.key) && !r.spend(seen.Len()) {
			break
		}
		if seen.find(r.key(e.key)) < 0 {
			seen.Set(e.key, None)
			kept.Items = append(kept.Items, e.value)
		}
	}
	return kept
}

func extreme(sign int) builtin {
	return func(r *run, v Value, args arguments) Value {
		entries := r.keyed(r.items(v), args.get(0, "case_sensitive"), args.get(1, "attribute"))
		if len(entries) == 0 {
			return missing
		}
		return slices.MaxFunc(entries, func(a, b entry) int { return sign * r.compare(a.key, b.key) }).value
	}
}

func reversed(r *run, v Value, _ arguments) Value {
	items := slices.Clone(r.items(v))
	slices.Reverse(items)
	if is[*text](v) {
		return r.join(items, emptyText)
	}
	return &List{Items: items, kind: generator}
}

func end(index int) builtin {
	return func(r *run, v Value, _ arguments) Value {
		s := r.sequence(v)
		if i, ok := place(index, s.count); ok {
			return s.at(i)
		}
		return missing
	}
}

func join(r *run, v Value, args arguments) Value {
	items := slices.Clone(r.items(v))
	for i := range items {
		items[i] = r.follow(items[i], args.get(1, "attribute"))
	}
	return r.join(items, r.str(args.or(0, "d", emptyText)))
}

// byName finds the filter or test that an argument names.
func (r *run) byName(table map[string]builtin, name Value) builtin {
	t := r.wantText(name)
	if found := table[r.read(t)]; found != nil {
		return found
	}
	r.fail("unsupported filter or test %q", t.redacted())
	return withDefault
}

// eachOf is items for the filters that take anything false as empty.
func (r *run) eachOf(v Value) []Value {
	if !Truth(v) {
		return nil
	}
	return r.items(v)
}

func mapEach(r *run, v Value, args arguments) Value {
	defer r.ascend()
	r.descend()
	out := &List{Items: slices.Clone(r.eachOf(v)), kind: generator}
	for i, item := range out.Items {
		if name := args.get(0, ""); name != nil {
			item = r.byName(filters, name)(r, item, args.from(1))
		} else if item = r.follow(item, args.named("attribute")); isUndefined(item) && given(args.named("default")) {
			item = args.named("default")
		}
		out.Items[i] = item
	}
	return out
}

func selector(keep, byAttribute bool) builtin {
	return func(r *run, v Value, args arguments) Value {
		var path Value
		if byAttribute {
			path, args = r.required(args, 0, "attribute"), args.from(1)
		}
		out := &List{kind: generator}
		for _, item := range r.eachOf(v) {
			verdict := r.follow(item, path)
			if name := args.get(0, ""); name != nil {
				verdict = r.byName(tests, name)(r, verdict, args.from(1))
			}
			if Truth(verdict) == keep {
				out.Items = append(out.Items, item)
			}
		}
		return out
	}
}
