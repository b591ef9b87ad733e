package jinja

import (
	"iter"
	"slices"
)

// Value is what a variable holds. Nothing that a template does changes one that it was given.
type Value interface {
	// typeName is Python's name for the type.
	typeName() string
}

type (
	// Bool is Python's bool.
	Bool bool
	// Int is Python's int, as far as 64 bits reach.
	Int int64
	// Float is Python's float.
	Float float64

	// bigInt holds the digits of a larger int. It can be printed, and compared as a float.
	bigInt string
	none   struct{}
	// undefined is a missing variable or field. It has the name from the template's source, if there is one.
	undefined struct{ name string }
	namespace struct{ fields Dict }
	// numbers is a range, which is never spelled out.
	numbers struct{ start, step, count int }
)

// None is Python's None.
var None Value = none{}

var missing Value = &undefined{}

// List is a Python list or one of its kin.
type List struct {
	Items []Value
	kind  listKind
	// growable is set while the room behind Items belongs to this list alone.
	growable bool
}

type listKind uint8

const (
	plainList listKind = iota
	tuple
	// generator is what map and select give. It is true even when empty.
	generator
)

// NewList returns a list of the items.
func NewList(items ...Value) *List { return &List{Items: items} }

func (Bool) typeName() string       { return "bool" }
func (Int) typeName() string        { return "int" }
func (Float) typeName() string      { return "float" }
func (bigInt) typeName() string     { return "int" }
func (none) typeName() string       { return "None" }
func (*undefined) typeName() string { return "undefined" }
func (*namespace) typeName() string { return "namespace" }
func (*numbers) typeName() string   { return "range" }
func (*text) typeName() string      { return "str" }
func (*Dict) typeName() string      { return "dict" }
func (l *List) typeName() string    { return [...]string{"list", "tuple", "generator"}[l.kind] }

// Dict is a Python dict, which keeps its keys in order. Its zero value is empty.
type Dict struct {
	entries []entry
	// index finds string keys once there are too many to search.
	index map[string]int
}

type entry struct{ key, value Value }

const searchedKeys = 16

// NewDict returns a dict with room for size keys.
func NewDict(size int) *Dict { return &Dict{entries: make([]entry, 0, size)} }

// Len returns the number of keys.
func (d *Dict) Len() int {
	if d == nil {
		return 0
	}
	return len(d.entries)
}

// Get returns the value of a string key, or nil. A nil Dict is empty.
func (d *Dict) Get(name string) Value {
	if d != nil {
		if i := d.findName(name); i >= 0 {
			return d.entries[i].value
		}
	}
	return nil
}

// Set adds a key, or replaces its value in place.
func (d *Dict) Set(key, value Value) {
	if i := d.find(key); i >= 0 {
		d.entries[i].value = value
		return
	}
	d.entries = append(d.entries, entry{key, value})
	if len(d.entries) <= searchedKeys {
		return
	}
	from := len(d.entries) - 1
	if d.index == nil {
		d.index, from = map[string]int{}, 0
	}
	for i := from; i < len(d.entries); i++ {
		if name, ok := d.entries[i].key.(*text); ok {
			d.index[name.s] = i
		}
	}
}

// All yields the keys and values in order.
func (d *Dict) All() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		for i := range d.Len() {
			if !yield(d.entries[i].key, d.entries[i].value) {
				return
			}
		}
	}
}

func (d *Dict) findName(name string) int {
	if d.index != nil {
		if i, found := d.index[name]; found {
			return i
		}
		return -1
	}
	for i := range d.entries {
		if key, ok := d.entries[i].key.(*text); ok && key.s == name {
			return i
		}
	}
	return -1
}

func (d *Dict) find(key Value) int {
	if name, ok := key.(*text); ok {
		return d.findName(name.String())
	}
	return slices.IndexFunc(d.entries, func(e entry) bool { return scalarsEqual(e.key, key) })
}

// AsString returns the bytes of a string, and whether v is one.
func AsString(v Value) (string, bool) {
	if t, ok := v.(*text); ok {
		return t.String(), true
	}
	return "", false
}

// Truth is Python's bool(v). Nil is false.
func Truth(v Value) bool {
	switch v := v.(type) {
	case Bool:
		return bool(v)
	case *text:
		return v.size() > 0
	case nil, none, *undefined:
		return false
	case Int:
		return v != 0
	case Float:
		return v != 0
	case *List:
		return len(v.Items) > 0 || v.kind == generator
	case *Dict:
		return v.Len() > 0
	case *numbers:
		return v.count > 0
	}
	return true
}

func isUndefined(v Value) bool {
	_, ok := v.(*undefined)
	return ok
}

// given reports whether an optional argument is neither left out nor None.
func given(v Value) bool { return v != nil && v != None }

// sequence is something to loop over: items, or else a range.
type sequence struct {
	items []Value
	numbers
}

func (s *sequence) at(i int) Value {
	if s.items != nil {
		return s.items[i]
	}
	return Int(s.start + i*s.step)
}

func (r *run) sequence(v Value) sequence {
	switch v := v.(type) {
	case *numbers:
		return sequence{numbers: *v}
	case *List:
		return sequence{v.Items, numbers{count: len(v.Items)}}
	}
	items := r.items(v)
	return sequence{items, numbers{count: len(items)}}
}

// items is Python's list(v). The result must not be changed.
func (r *run) items(v Value) []Value {
	var items []Value
	switch v := v.(type) {
	case *undefined:
	case *List:
		if r.spend(len(v.Items)) {
			items = v.Items
		}
	case *Dict:
		for i := 0; i < v.Len() && r.spend(1); i++ {
			items = append(items, v.entries[i].key)
		}
	case *numbers:
		for i := 0; i < v.count && r.spend(1); i++ {
			items = append(items, Int(v.start+i*v.step))
		}
	case *text:
		offsets := r.characters(v)
		for i := 1; i < len(offsets); i++ {
			items = append(items, v.cut(offsets[i-1], offsets[i]))
		}
	default:
		r.fail("cannot loop over %s", v.typeName())
	}
	return items
}

func (d *Dict) pairs() []Value {
	values, lists, pairs := make([]Value, 2*d.Len()), make([]List, d.Len()), make([]Value, d.Len())
	for i, e := range d.entries {
		values[2*i], values[2*i+1] = e.key, e.value
		lists[i] = List{Items: values[2*i : 2*i+2], kind: tuple}
		pairs[i] = &lists[i]
	}
	return pairs
}
