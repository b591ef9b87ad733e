package jinja

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// stringOperation serves as a method of strings, and as a filter of anything that prints.
type stringOperation func(r *run, t *text, args arguments) Value

func (op stringOperation) builtin(r *run, subject Value, args arguments) Value {
	t := r.str(subject)
	if r.read(t); r.err != nil {
		return missing
	}
	return op(r, t, args)
}

func stripper(left, right bool) stringOperation {
	return func(r *run, t *text, args arguments) Value {
		unwanted := isSpace
		if chars := args.get(0, "chars"); given(chars) {
			set := r.read(r.wantText(chars))
			unwanted = func(c rune) bool { return r.spend(len(set)/bytesPerStep) && strings.ContainsRune(set, c) }
		}
		start, end := 0, len(t.s)
		if left {
			start = end - len(strings.TrimLeftFunc(t.s, unwanted))
		}
		if right {
			end = len(strings.TrimRightFunc(t.s, unwanted))
		}
		return t.cut(start, end)
	}
}

func affixTest(has func(s, affix string) bool) stringOperation {
	return func(r *run, t *text, args arguments) Value {
		affix := r.required(args, 0, "affix")
		if len(args.values) > 1 {
			return r.fail("startswith and endswith take one argument here")
		}
		matches := func(v Value) bool { return has(t.s, r.read(r.wantText(v))) }
		if choices, ok := affix.(*List); ok {
			return Bool(slices.ContainsFunc(r.items(choices), matches))
		}
		return Bool(matches(affix))
	}
}

func removePrefix(r *run, t *text, args arguments) Value {
	return t.cut(len(t.s)-len(strings.TrimPrefix(t.s, r.stringArgument(args, "prefix"))), len(t.s))
}

func removeSuffix(r *run, t *text, args arguments) Value {
	return t.cut(0, len(strings.TrimSuffix(t.s, r.stringArgument(args, "suffix"))))
}

func (r *run) stringArgument(args arguments, name string) string {
	return r.read(r.wantText(r.required(args, 0, name)))
}

func finder(index func(s, part string) int) stringOperation {
	return func(r *run, t *text, args arguments) Value {
		from, _ := place(r.wantInt(args.or(1, "start", Int(0))), utf8.RuneCountInString(t.s))
		start := offsetOf(t.s, max(from, 0))
		at := index(t.s[start:], r.stringArgument(args, "sub"))
		if at < 0 {
			return Int(-1)
		}
		return Int(utf8.RuneCountInString(t.s[:start+at]))
	}
}

func split(r *run, t *text, args arguments) Value {
	limit := r.wantInt(args.or(1, "maxsplit", Int(-1)))
	if !given(args.get(0, "sep")) {
		return NewList(r.words(t, limit)...)
	}
	return NewList(r.pieces(t, r.stringArgument(args, "sep"), limit)...)
}

// pieces cuts t at the first limit separators, or at all if limit is negative.
func (r *run) pieces(t *text, separator string, limit int) (pieces []Value) {
	if separator == "" {
		r.fail("a separator is empty")
	}
	start := 0
	for ; limit != 0 && r.spend(1); limit-- {
		at := strings.Index(t.s[start:], separator)
		if at < 0 {
			break
		}
		pieces = append(pieces, t.cut(start, start+at))
		start += at + len(separator)
	}
	return append(pieces, t.cut(start, len(t.s)))
}

func (r *run) words(t *text, limit int) (words []Value) {
	for start := 0; r.spend(1); limit-- {
		rest := strings.TrimLeftFunc(t.s[start:], isSpace)
		if rest == "" {
			break
		}
		length := strings.IndexFunc(rest, isSpace)
		if length < 0 || limit == 0 {
			length = len(rest)
		}
		start = len(t.s) - len(rest) + length
		words = append(words, t.cut(start-length, start))
	}
	return words
}

func rsplit(r *run, t *text, args arguments) Value {
	limit := r.wantInt(args.or(1, "maxsplit", Int(-1)))
	separator := r.stringArgument(args, "sep")
	var pieces []Value
	end := len(t.s)
	for ; limit != 0 && separator != "" && r.spend(1); limit-- {
		at := strings.LastIndex(t.s[:end], separator)
		if at < 0 {
			break
		}
		pieces, end = append(pieces, t.cut(at+len(separator), end)), at
	}
	pieces = append(pieces, t.cut(0, end))
	slices.Reverse(pieces)
	return NewList(pieces...)
}

func partition(r *run, t *text, args arguments) Value {
	start, end := len(t.s), len(t.s)
	separator := r.stringArgument(args, "sep")
	if at := strings.Index(t.s, separator); at >= 0 {
		start, end = at, at+len(separator)
	}
	return &List{Items: []Value{t.cut(0, start), t.cut(start, end), t.cut(end, len(t.s))}, kind: tuple}
}

func (r *run) lines(t *text) (lines []Value) {
	for start := 0; start < t.size() && r.spend(1); {
		rest := t.String()[start:]
		length := strings.IndexAny(rest, "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029")
		if length < 0 {
			length = len(rest)
		}
		lines = append(lines, t.cut(start, start+length))
		_, ending := utf8.DecodeRuneInString(rest[length:])
		if strings.HasPrefix(rest[length:], "\r\n") {
			ending = 2
		}
		start += length + ending
	}
	return lines
}

func replace(r *run, t *text, args arguments) Value {
	old, with := r.read(r.str(r.required(args, 0, "old"))), r.str(r.required(args, 1, "new"))
	limit := -1
	if count := args.get(2, "count"); given(count) {
		limit = r.wantInt(count)
	}
	if old == "" {
		return r.join(slices.Concat([]Value{emptyText}, r.items(t), []Value{emptyText}), with)
	}
	return r.join(r.pieces(t, old, limit), with)
}

func (r *run) join(items []Value, separator *text) *text {
	var all rope
	for i := 0; i < len(items) && r.fits(all.size); i++ {
		if i > 0 {
			all.add(separator)
		}
		all.add(r.str(items[i]))
	}
	return r.finish(all)
}

func indent(r *run, t *text, args arguments) Value {
	padding := r.indentation(args.or(0, "width", Int(4)))
	first, blank := Truth(args.get(1, "first")), Truth(args.get(2, "blank"))
	newline := &text{s: "\n", untrusted: true}
	var all rope
	for i, line := range r.lines(r.concat(t, newline)) {
		if i > 0 {
			all.add(newline)
		}
		if i == 0 && first || i > 0 && (blank || Truth(line)) {
			all.add(padding)
		}
		all.add(r.str(line))
	}
	return r.finish(all)
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(c rune) bool { return c > unicode.MaxASCII })
}

// upper and lower use Unicode's full mappings, as Python does: ß becomes SS.
func upper(s string) string {
	if isASCII(s) {
		return strings.ToUpper(s)
	}
	return cases.Upper(language.Und).String(s)
}

func lower(s string) string {
	if isASCII(s) {
		return strings.ToLower(s)
	}
	return cases.Lower(language.Und).String(s)
}

func caseChanger(change func(string) string) stringOperation {
	return func(r *run, t *text, _ arguments) Value {
		r.spend(len(t.s) / 8) // slower than a scan
		return t.mapped(change)
	}
}

func capitalize(r *run, t *text, _ arguments) Value {
	first := offsetOf(t.s, 1)
	return r.concat(t.cut(0, first).mapped(upper), t.cut(first, len(t.s)).mapped(lower))
}

// titler capitalizes what follows each character that ends a word.
func titler(endsWord func(rune) bool) stringOperation {
	return func(r *run, t *text, _ arguments) Value {
		r.spend(len(t.s) / 8)
		atStart := true
		return t.mapped(func(s string) string {
			return strings.Map(func(c rune) rune {
				change := unicode.ToLower
				if atStart {
					change = unicode.ToTitle
				}
				atStart = endsWord(c)
				return change(c)
			}, s)
		})
	}
}

func allOf(class func(rune) bool) stringOperation {
	return func(_ *run, t *text, _ arguments) Value {
		return Bool(t.s != "" && strings.TrimLeftFunc(t.s, class) == "")
	}
}

// substitute replaces each match of a pattern in t.
func (r *run) substitute(t *text, pattern *regexp.Regexp, with func(match string) Value) Value {
	if !r.spend(t.size()) {
		return missing
	}
	var all rope
	at := 0
	for _, match := range pattern.FindAllStringIndex(t.String(), -1) {
		all.add(t.cut(at, match[0]))
		if field := t.s[match[0]:match[1]]; field == "%%" || field == "{{" || field == "}}" {
			all.add(t.cut(match[0], match[0]+1))
		} else {
			all.add(r.str(with(field)))
		}
		at = match[1]
	}
	all.add(t.cut(at, len(t.s)))
	return r.finish(all)
}

var (
	percentField = regexp.MustCompile(`%-?.`)
	braceField   = regexp.MustCompile(`\{\{|\}\}|\{[^{}]*\}`)
)

func (r *run) percentFormat(format *text, values []Value) Value {
	return r.substitute(format, percentField, func(field string) Value {
		if len(values) == 0 || field != "%s" && field != "%d" {
			return r.fail("a format needs a value for each field, and only %%s and %%d are supported")
		}
		value := values[0]
		if values = values[1:]; field == "%d" {
			return toInt(r, value, arguments{})
		}
		return value
	})
}

func braceFormat(r *run, format *text, args arguments) Value {
	next := 0
	return r.substitute(format, braceField, func(field string) Value {
		name := field[1 : len(field)-1]
		value := args.named(name)
		if i, err := strconv.ParseUint(name, 10, 16); err == nil {
			value = args.get(int(i), "")
		} else if name == "" {
			value = args.get(next, "")
			next++
		}
		if value == nil {
			return r.fail("a format needs a value for each field, and only {}, {0} and {name} are supported")
		}
		return value
	})
}
