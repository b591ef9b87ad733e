package jinja

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

type method struct {
	belongsTo func(Value) bool
	// apply is nil for a method that would change its value.
	apply builtin
}

// function is a global function, or a method with its subject.
type function struct {
	subject Value
	apply   builtin
}

func (*function) typeName() string { return "function" }

// bind returns nil unless subject has the method.
func (m *method) bind(subject Value) Value {
	switch {
	case m == nil || !m.belongsTo(subject):
		return nil
	case m.apply == nil:
		return missing
	}
	return &function{subject, m.apply}
}

// The tables are filled by init, because their entries refer back to them.
var (
	methods   = map[string]*method{}
	functions = map[string]*function{}
)

func init() {
	for name, op := range map[string]stringOperation{
		"strip": stripper(true, true), "lstrip": stripper(true, false), "rstrip": stripper(false, true),
		"startswith": affixTest(strings.HasPrefix), "endswith": affixTest(strings.HasSuffix),
		"removeprefix": removePrefix, "removesuffix": removeSuffix,
		"find": finder(strings.Index), "rfind": finder(strings.LastIndex),
		"split": split, "rsplit": rsplit, "partition": partition, "replace": replace, "format": braceFormat,
		"upper": caseChanger(upper), "lower": caseChanger(lower), "capitalize": capitalize,
		"title":   titler(func(c rune) bool { return !unicode.IsUpper(c) && !unicode.IsLower(c) }),
		"isdigit": allOf(unicode.IsDigit), "isalpha": allOf(unicode.IsLetter), "isspace": allOf(isSpace),
		"splitlines": func(r *run, t *text, _ arguments) Value { return NewList(r.lines(t)...) },
		"join":       func(r *run, t *text, args arguments) Value { return r.join(r.items(r.required(args, 0, "items")), t) },
		"count": func(r *run, t *text, args arguments) Value {
			return Int(strings.Count(t.s, r.stringArgument(args, "sub")))
		},
	} {
		methods[name] = &method{is[*text], op.builtin}
	}
	for name, apply := range map[string]builtin{
		"get": dictGet, "values": dictValues,
		"items":  func(r *run, v Value, _ arguments) Value { return NewList(r.pairs(v)...) },
		"keys":   toList,
		"copy":   func(_ *run, v Value, _ arguments) Value { return v },
		"update": nil, "setdefault": nil, "popitem": nil,
	} {
		methods[name] = &method{is[*Dict], apply}
	}
	for _, name := range []string{"append", "extend", "insert", "remove", "reverse", "sort"} {
		methods[name] = &method{belongsTo: is[*List]}
	}
	for _, name := range []string{"pop", "clear"} {
		methods[name] = &method{belongsTo: func(v Value) bool { return is[*List](v) || is[*Dict](v) }}
	}
	methods["cycle"] = &method{is[*loop], cycle}

	for name, apply := range map[string]builtin{
		"range": newRange, "dict": newDict, "raise_exception": raise, "strftime_now": strftimeNow,
		"namespace": func(r *run, _ Value, args arguments) Value { return &namespace{r.dictOf(args)} },
	} {
		functions[name] = &function{apply: apply}
	}
}

func dictGet(r *run, subject Value, args arguments) Value {
	dict := subject.(*Dict)
	if i := dict.find(r.key(r.required(args, 0, "key"))); i >= 0 {
		return dict.entries[i].value
	}
	return args.or(1, "default", None)
}

func dictValues(r *run, subject Value, _ arguments) Value {
	values := r.pairs(subject)
	for i, pair := range values {
		values[i] = pair.(*List).Items[1]
	}
	return NewList(values...)
}

func (r *run) pairs(v Value) []Value {
	dict, ok := v.(*Dict)
	if !ok {
		r.refuse("items", v)
	}
	if !r.spend(dict.Len()) {
		return nil
	}
	return dict.pairs()
}

func cycle(r *run, subject Value, args arguments) Value {
	return r.required(args, subject.(*loop).index%max(len(args.values), 1), "item")
}

func newRange(r *run, _ Value, args arguments) Value {
	start, stop := 0, r.wantInt(r.required(args, 0, "stop"))
	if second := args.get(1, ""); second != nil {
		start, stop = stop, r.wantInt(second)
	}
	return new(r.span(start, stop, r.wantInt(args.or(2, "step", Int(1)))))
}

func newDict(r *run, _ Value, args arguments) Value { return new(r.dictOf(args)) }

func (r *run) dictOf(args arguments) Dict {
	dict := Dict{entries: make([]entry, 0, len(args.names))}
	if source := args.get(0, ""); source != nil {
		if is[*Dict](source) {
			source = NewList(r.pairs(source)...)
		}
		for _, pair := range r.items(source) {
			dict.Set(r.key(r.item(pair, Int(0))), r.item(pair, Int(1)))
		}
	}
	for _, name := range args.names {
		dict.Set(Trusted(name), args.named(name))
	}
	return dict
}

func raise(r *run, _ Value, args arguments) Value {
	return r.fail("%s", r.str(r.required(args, 0, "message")).redacted())
}

var timeLayouts = map[string]string{
	"%Y": "2006", "%y": "06", "%m": "01", "%-m": "1", "%d": "02", "%-d": "2", "%e": "_2", "%j": "002",
	"%B": "January", "%b": "Jan", "%A": "Monday", "%a": "Mon", "%F": time.DateOnly, "%T": time.TimeOnly,
	"%H": "15", "%I": "03", "%-I": "3", "%M": "04", "%S": "05", "%p": "PM",
}

func strftimeNow(r *run, _ Value, args arguments) Value {
	now := time.Now()
	return r.substitute(r.wantText(r.required(args, 0, "format")), percentField, func(field string) Value {
		if layout, found := timeLayouts[field]; found {
			return Untrusted(now.Format(layout))
		}
		if field == "%s" {
			return Untrusted(strconv.FormatInt(now.Unix(), 10))
		}
		if slices.Contains([]string{"%z", "%Z"}, field) {
			return emptyText // The time that transformers formats has no zone.
		}
		return r.fail("strftime_now is given an unsupported field")
	})
}
