// Package schema reads a client's JSON Schema: the types that the parser needs, the shapes that
// grammars are built from, and validation.
//
// Nothing here fails on a schema. What cannot be understood is left out, so the result
// allows more than the client meant and never less. Only references into the schema itself are followed.
package schema

import (
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/format/regex"
)

// DefaultExpansion is the default of Limits.Expansion.
const DefaultExpansion = 100_000

// Limits bound the work that one schema can cause. A zero field takes its default.
type Limits struct {
	// Expansion is the most subschemas that a schema may have once each $ref is written out.
	Expansion int
	// Work, if set, is a meter that several schemas share for their patterns and for merging their alternatives.
	Work *regex.Meter
}

func (l Limits) expansion() int {
	if l.Expansion <= 0 {
		return DefaultExpansion
	}
	return l.Expansion
}

// Schema describes a tool's arguments or a formatted answer. It is safe for concurrent use.
// A nil Schema allows anything.
type Schema struct {
	raw    jsontext.Value
	limits Limits
	// loose marks the parameters of a tool that is not strict.
	strict, loose bool

	mu      sync.Mutex
	graph   *graph
	checker *checker
}

// New returns the schema that raw spells. It reads raw on first use.
func New(raw []byte, limits Limits) *Schema {
	return &Schema{raw: raw, limits: limits}
}

// Strict returns the schema as one that the client relies on. Its formats are then demands, and not only hints.
func (s *Schema) Strict() *Schema {
	return &Schema{raw: s.raw, limits: s.limits, strict: true}
}

// OfTool returns the schema of a tool's arguments. Unless the tool is strict, it demands no key that it does not describe:
// that is a slip of the tool's author, and a model that is made to write the key has to invent its value.
func OfTool(raw []byte, strict bool, limits Limits) *Schema {
	return &Schema{raw: raw, limits: limits, strict: strict, loose: !strict}
}

// IsStrict reports whether the schema came from Strict.
func (s *Schema) IsStrict() bool { return s != nil && s.strict }

// load needs the lock.
func (s *Schema) load() *graph {
	if s.graph == nil {
		s.graph = newGraph(s.raw, s.limits, true)
		if root := s.graph.root; s.loose && root != nil && len(root.own.Keys) > 0 && len(root.all)+len(root.anyOf)+len(root.oneOf)+len(root.own.Patterns) == 0 {
			root.own.Required = intersection(root.own.Required, root.own.Keys)
		}
	}
	return s.graph
}

// Root returns the node that describes the whole value.
func (s *Schema) Root() *Node {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.load().root
}

// Shapes returns the alternatives of one of the schema's nodes: each valid value has one of them.
// There are none if no value is valid. The caller must not change them.
func (s *Schema) Shapes(node *Node) []*Shape {
	if s == nil || node == nil {
		return anyShapes
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.load().shapes(node)
}

// Objects returns the shapes that a call's arguments may have. There is at least one.
func (s *Schema) Objects() []*Shape {
	var objects []*Shape
	for _, shape := range s.Shapes(s.Root()) {
		if shape.Types&Object != 0 {
			objects = append(objects, shape)
		}
	}
	if objects == nil {
		return anyShapes
	}
	return objects
}

// Keys returns the declared top-level properties, in the schema's order.
func (s *Schema) Keys() []string {
	var keys []string
	seen := map[string]bool{}
	for _, shape := range s.Objects() {
		for _, key := range shape.Keys {
			if !seen[key] {
				seen[key] = true
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// Has reports whether key is a declared top-level property.
func (s *Schema) Has(key string) bool {
	return slices.ContainsFunc(s.Objects(), func(shape *Shape) bool { return shape.Declares(key) })
}

// Required returns the keys that all valid arguments have.
func (s *Schema) Required() []string {
	objects := s.Objects()
	required := slices.Clone(objects[0].Required)
	for _, shape := range objects[1:] {
		required = intersection(required, shape.Required)
	}
	return required
}

// Types returns the types that the argument may have, or 0 if the schema does not say.
func (s *Schema) Types(key string) Types {
	declared := s.Has(key)
	var types Types
	for _, object := range s.Objects() {
		// An alternative that does not mention the key says nothing of what the client means by it.
		if object.Declares(key) == declared {
			types |= s.TypesOf(object.Property(key))
		}
	}
	if types == Any {
		return 0
	}
	return types
}

// TypesOf returns the types of all of a node's shapes.
func (s *Schema) TypesOf(node *Node) Types {
	var types Types
	for _, shape := range s.Shapes(node) {
		types |= shape.Likely()
	}
	return types
}
