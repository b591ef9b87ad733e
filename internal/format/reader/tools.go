package reader

import (
	"slices"

	"gasket/chat"
	"gasket/internal/format/schema"
)

// Tools are those that a request declares. A tool's schema is read only when it is called.
type Tools struct {
	Declared []chat.Tool
	Limits   schema.Limits

	names []string
	used  []*Tool
}

// Tool is a declared tool. A nil one is undeclared, and has no keys.
type Tool struct {
	*chat.Tool
	Schema *schema.Schema
	keys   []string
}

// Names returns the declared names.
func (t *Tools) Names() []string {
	for i := len(t.names); i < len(t.Declared); i++ {
		t.names = append(t.names, t.Declared[i].Name)
	}
	return t.names
}

// Find returns the tool of that name, or nil.
func (t *Tools) Find(name string) *Tool {
	if i := slices.IndexFunc(t.used, func(tool *Tool) bool { return tool.Name == name }); i >= 0 {
		return t.used[i]
	}
	i := slices.Index(t.Names(), name)
	if i < 0 {
		return nil
	}
	tool := &Tool{Tool: &t.Declared[i], Schema: schema.OfTool(t.Declared[i].Parameters, t.Declared[i].Strict, t.Limits)}
	tool.keys, t.used = tool.Schema.Keys(), append(t.used, tool)
	return tool
}

// Keys returns the keys that the tool declares.
func (t *Tool) Keys() []string {
	if t == nil {
		return nil
	}
	return t.keys
}

// Has reports whether the tool declares key.
func (t *Tool) Has(key string) bool { return slices.Contains(t.Keys(), key) }

// Lacks reports whether the tool declares keys, and not this one.
func (t *Tool) Lacks(key string) bool { return len(t.Keys()) > 0 && !t.Has(key) }

// Types returns the types that an argument may have, or 0 if that is not known.
func (t *Tool) Types(key string) schema.Types {
	if t == nil {
		return 0
	}
	return t.Schema.Types(key)
}
