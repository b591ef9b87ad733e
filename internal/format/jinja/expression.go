package jinja

import (
	"slices"
	"unicode/utf8"
)

// expression never evaluates to nil.
type expression interface{ eval(r *run) Value }

type constant struct{ value Value }

func (e *constant) eval(*run) Value { return e.value }

type variable struct {
	id     int
	absent *undefined
}

func (e *variable) eval(r *run) Value {
	if value := r.lookup(e.id); value != nil {
		return value
	}
	return e.absent
}

// captured is the text of a block.
type captured struct{ body []statement }

func (e *captured) eval(r *run) Value {
	defer r.closeScope(r.openScope())
	return r.capture(e.body)
}

type listLiteral struct {
	items []expression
	kind  listKind
}

func (e *listLiteral) eval(r *run) Value {
	list := &List{Items: make([]Value, len(e.items)), kind: e.kind}
	r.spend(len(e.items))
	for i, item := range e.items {
		list.Items[i] = item.eval(r)
	}
	return list
}

type dictLiteral struct{ keys, values []expression }

func (e *dictLiteral) eval(r *run) Value {
	dict := NewDict(len(e.keys))
	r.spend(len(e.keys))
	for i, key := range e.keys {
		dict.Set(r.key(key.eval(r)), e.values[i].eval(r))
	}
	return dict
}

// key charges for hashing v.
func (r *run) key(v Value) Value {
	if t, ok := v.(*text); ok && !r.spend(t.size()/bytesPerStep) {
		return missing
	}
	return v
}

type conditional struct{ condition, then, otherwise expression }

func (e *conditional) eval(r *run) Value {
	if Truth(e.condition.eval(r)) {
		return e.then.eval(r)
	}
	return e.otherwise.eval(r)
}

type logical struct {
	left, right expression
	or          bool
}

func (e *logical) eval(r *run) Value {
	if left := e.left.eval(r); Truth(left) == e.or {
		return left
	}
	return e.right.eval(r)
}

type negation struct{ operand expression }

func (e *negation) eval(r *run) Value { return Bool(!Truth(e.operand.eval(r))) }

type binary struct {
	left, right expression
	apply       operator
}

func (e *binary) eval(r *run) Value {
	if !r.spend(1) {
		return missing
	}
	return e.apply(r, e.left.eval(r), e.right.eval(r))
}

// attribute is a.name, for which Python prefers a method to a key.
type attribute struct {
	subject expression
	name    string
	method  *method
	absent  *undefined
}

func (e *attribute) eval(r *run) Value {
	subject := e.subject.eval(r)
	if bound := e.method.bind(subject); bound != nil {
		return bound
	}
	if value := r.field(subject, e.name); value != nil {
		return value
	}
	return e.absent
}

func (r *run) field(subject Value, name string) Value {
	switch subject := subject.(type) {
	case *Dict:
		return subject.Get(name)
	case *namespace:
		return subject.fields.Get(name)
	case *loop:
		return subject.field(name)
	case *undefined:
		return r.refuse("a look-up", subject)
	}
	return nil
}

// subscript is a[key], for which Python prefers a key to a method.
type subscript struct{ subject, key expression }

func (e *subscript) eval(r *run) Value { return r.item(e.subject.eval(r), e.key.eval(r)) }

func (r *run) item(subject, key Value) Value {
	if name, ok := key.(*text); ok {
		if value := r.field(subject, r.read(name)); value != nil {
			return value
		}
		if bound := methods[name.s].bind(subject); bound != nil {
			return bound
		}
		return missing
	}
	index, isInt := asInt(key)
	switch subject := subject.(type) {
	case *undefined:
		return r.refuse("a look-up", subject)
	case *Dict:
		if i := subject.find(key); i >= 0 {
			return subject.entries[i].value
		}
	case *List, *numbers:
		s := r.sequence(subject)
		if i, ok := place(int(index), s.count); ok && isInt {
			return s.at(i)
		}
	case *text:
		s := r.read(subject)
		if i, ok := place(int(index), utf8.RuneCountInString(s)); ok && isInt {
			return subject.cut(offsetOf(s, i), offsetOf(s, i+1))
		}
	}
	return missing
}

// place counts a negative index from the end.
func place(index, length int) (int, bool) {
	if index < 0 {
		index += length
	}
	return index, index >= 0 && index < length
}

// offsetOf returns where the character at an index starts.
func offsetOf(s string, index int) int {
	for offset := range s {
		if index == 0 {
			return offset
		}
		index--
	}
	return len(s)
}

// characters returns where each character of t starts, and then its size.
func (r *run) characters(t *text) []int {
	if !r.spend(t.size()) {
		return nil
	}
	var offsets []int
	for offset := range t.String() {
		offsets = append(offsets, offset)
	}
	return append(offsets, t.size())
}

type slicing struct {
	subject expression
	// bounds are the start, stop and step, or nil.
	bounds [3]expression
}

func (e *slicing) eval(r *run) Value {
	subject := e.subject.eval(r)
	var bounds [3]Value
	for i, bound := range e.bounds {
		if bound != nil {
			bounds[i] = bound.eval(r)
		}
	}
	switch subject := subject.(type) {
	case *text:
		s := r.read(subject)
		picked := r.indexes(bounds, utf8.RuneCountInString(s))
		if picked.step == 1 {
			return subject.cut(offsetOf(s, picked.start), offsetOf(s, picked.start+picked.count))
		}
		return r.join(r.pick(r.items(subject), picked), emptyText)
	case *List:
		return &List{Items: r.pick(subject.Items, r.indexes(bounds, len(subject.Items))), kind: subject.kind}
	case *numbers:
		picked := r.indexes(bounds, subject.count)
		return &numbers{subject.start + picked.start*subject.step, picked.step * subject.step, picked.count}
	}
	return r.refuse("a slice", subject)
}

// indexes is Python's slice.indices.
func (r *run) indexes(bounds [3]Value, length int) numbers {
	step := 1
	if given(bounds[2]) {
		step = r.wantInt(bounds[2])
	}
	low, high := 0, length
	ends := [2]int{low, high}
	if step < 0 {
		low, high = -1, length-1
		ends = [2]int{high, low}
	}
	for i := range ends {
		if given(bounds[i]) {
			at, _ := place(r.wantInt(bounds[i]), length)
			ends[i] = min(max(at, low), high)
		}
	}
	return r.span(ends[0], ends[1], step)
}

func (r *run) span(start, stop, step int) numbers {
	switch {
	case step > 0 && start < stop:
		return numbers{start, step, int(min(uint(stop-start-1)/uint(step), maxCount) + 1)}
	case step < 0 && start > stop:
		return numbers{start, step, int(min(uint(start-stop-1)/uint(-step), maxCount) + 1)}
	case step == 0:
		r.fail("a step is zero")
	}
	return numbers{step: 1}
}

// maxCount keeps the length of a range from overflowing.
const maxCount = 1 << 40

func (r *run) pick(items []Value, picked numbers) []Value {
	if r.err != nil || picked.count == 0 {
		return nil
	}
	if picked.step == 1 {
		return slices.Clip(items[picked.start : picked.start+picked.count])
	}
	r.spend(picked.count)
	out := make([]Value, picked.count)
	for i := range out {
		out[i] = items[picked.start+i*picked.step]
	}
	return out
}

// builtin is a filter, a test or a method.
type builtin func(r *run, subject Value, args arguments) Value

type argumentList struct {
	values []expression
	names  []string
}

func (l *argumentList) pass(r *run, subject Value, to builtin) Value {
	base := len(r.operands)
	for _, e := range l.values {
		value := e.eval(r)
		r.operands = append(r.operands, value)
	}
	result := missing
	if r.spend(1) {
		result = to(r, subject, arguments{r.operands[base:], l.names})
	}
	r.operands = r.operands[:base]
	return result
}

// application is a filter or a test.
type application struct {
	subject   expression
	apply     builtin
	arguments argumentList
}

func (e *application) eval(r *run) Value { return e.arguments.pass(r, e.subject.eval(r), e.apply) }

type methodCall struct {
	subject   expression
	name      string
	method    *method
	arguments argumentList
}

func (e *methodCall) eval(r *run) Value {
	switch subject := e.subject.eval(r); {
	case !e.method.belongsTo(subject):
		return r.refuse("the method "+e.name, subject)
	case e.method.apply == nil:
		return r.fail("the method %s would change a %s, which the sandbox forbids", e.name, subject.typeName())
	default:
		return e.arguments.pass(r, subject, e.method.apply)
	}
}

type call struct {
	callee    expression
	arguments argumentList
}

func (e *call) eval(r *run) Value { return e.arguments.pass(r, e.callee.eval(r), invoke) }

func invoke(r *run, callee Value, args arguments) Value {
	switch callee := callee.(type) {
	case *macro:
		return callee.call(r, args)
	case *function:
		return callee.apply(r, callee.subject, args)
	}
	return r.refuse("a call", callee)
}
