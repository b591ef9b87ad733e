package jinja

// newTests returns what may follow "is".
func newTests() map[string]builtin {
	tests := map[string]builtin{
		"odd":  func(r *run, v Value, _ arguments) Value { return r.leaves(v, Int(2), 1) },
		"even": func(r *run, v Value, _ arguments) Value { return r.leaves(v, Int(2), 0) },
		"divisibleby": func(r *run, v Value, args arguments) Value {
			return r.leaves(v, r.required(args, 0, "num"), 0)
		},
		"sameas": func(r *run, v Value, args arguments) Value { return Bool(v == r.required(args, 0, "other")) },
		"lower":  caseTest(lower, upper),
		"upper":  caseTest(upper, lower),
	}
	for name, holds := range map[string]func(Value) bool{
		"defined": func(v Value) bool { return !isUndefined(v) }, "undefined": isUndefined,
		"none": is[none], "boolean": is[Bool], "float": is[Float], "string": is[*text], "mapping": is[*Dict],
		"true":     func(v Value) bool { return v == Bool(true) },
		"false":    func(v Value) bool { return v == Bool(false) },
		"integer":  func(v Value) bool { return is[Int](v) || is[bigInt](v) },
		"number":   func(v Value) bool { return is[Int](v) || is[bigInt](v) || is[Float](v) || is[Bool](v) },
		"callable": func(v Value) bool { return is[*macro](v) || is[*function](v) || isUndefined(v) },
		"iterable": isIterable,
		"sequence": func(v Value) bool {
			list, ok := v.(*List)
			return isIterable(v) && (!ok || list.kind != generator)
		},
	} {
		tests[name] = func(_ *run, v Value, _ arguments) Value { return Bool(holds(v)) }
	}
	for sign, names := range map[string][]string{
		"==": {"eq", "equalto"}, "!=": {"ne"}, "<": {"lt", "lessthan"}, "<=": {"le"},
		">": {"gt", "greaterthan"}, ">=": {"ge"}, "in": nil,
	} {
		compare := comparisons[sign]
		for _, name := range append(names, sign) {
			tests[name] = func(r *run, v Value, args arguments) Value { return compare(r, v, r.required(args, 0, "other")) }
		}
	}
	return tests
}

func isIterable(v Value) bool {
	switch v.(type) {
	case *text, *List, *Dict, *numbers, *undefined:
		return true
	}
	return false
}

// leaves reports whether a division has that remainder.
func (r *run) leaves(dividend, divisor Value, remainder Int) Value {
	return Bool(scalarsEqual(r.calculate("%", dividend, divisor), remainder))
}

func caseTest(same, other func(string) string) builtin {
	return stringOperation(func(_ *run, t *text, _ arguments) Value {
		return Bool(same(t.s) == t.s && other(t.s) != t.s)
	}).builtin
}
