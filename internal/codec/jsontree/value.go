// Package jsontree holds JSON as a tree that keeps the order of its keys and every digit of its numbers,
// since prompts and grammars must follow both.
package jsontree

import (
	"slices"
	"strings"
)

// Kind is a kind of JSON value, or a set of them.
type Kind uint8

// The kinds.
const (
	String Kind = 1 << iota
	Number
	Boolean
	Null
	Array
	Object
)

// Value is a JSON value. A nil Value stands for a missing one, and the methods that read accept it.
// Get and Members are not safe for concurrent use.
type Value struct {
	Kind Kind
	// Key is the value's name in the object that holds it.
	Key string
	// Text is the content of a string, or the spelling of another scalar.
	Text string
	// Items are the elements of an array or the members of an object, with any repeated key.
	Items []*Value

	index map[string]*Value
}

// NewString returns a member of an object.
func NewString(key, text string) *Value { return &Value{Kind: String, Key: key, Text: text} }

// NewObject returns an object of members that have their keys.
func NewObject(members ...*Value) *Value { return &Value{Kind: Object, Items: members} }

// Named returns a copy that is a member of an object.
func (v *Value) Named(key string) *Value {
	return &Value{Kind: v.Kind, Key: key, Text: v.Text, Items: v.Items}
}

// Is reports whether v has one of the kinds.
func (v *Value) Is(kinds Kind) bool { return v != nil && v.Kind&kinds != 0 }

// IsTrue reports whether v is the boolean true.
func (v *Value) IsTrue() bool { return v.Is(Boolean) && v.Text == "true" }

// Get returns the last member of that name, or nil.
func (v *Value) Get(key string) *Value {
	if !v.Is(Object) {
		return nil
	}
	const worthIndexing = 16
	if len(v.Items) < worthIndexing {
		for _, member := range slices.Backward(v.Items) {
			if member.Key == key {
				return member
			}
		}
		return nil
	}
	if v.index == nil {
		v.index = make(map[string]*Value, len(v.Items))
		for _, member := range v.Items {
			v.index[member.Key] = member
		}
	}
	return v.index[key]
}

// Members visits each key of an object once, where it last occurs.
func (v *Value) Members(yield func(string, *Value) bool) {
	if !v.Is(Object) {
		return
	}
	for _, member := range v.Items {
		if v.Get(member.Key) == member && !yield(member.Key, member) {
			return
		}
	}
}

// Elements returns nothing unless v is an array.
func (v *Value) Elements() []*Value {
	if !v.Is(Array) {
		return nil
	}
	return v.Items
}

// Strings returns the strings among the elements of an array.
func (v *Value) Strings() []string {
	var texts []string
	for _, item := range v.Elements() {
		if item.Is(String) {
			texts = append(texts, item.Text)
		}
	}
	return texts
}

// SortKeys orders the members of an object by name and, if deep, those of all objects within.
func (v *Value) SortKeys(deep bool) {
	if v.Is(Object) {
		slices.SortStableFunc(v.Items, func(a, b *Value) int { return strings.Compare(a.Key, b.Key) })
	}
	for i := 0; deep && i < len(v.Items); i++ {
		v.Items[i].SortKeys(deep)
	}
}
