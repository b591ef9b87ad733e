package schema

import (
	"errors"
	"fmt"
	"math/big"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"gasket/internal/codec/jsontree"
)

// A check may visit baseSteps subschemas, and stepsPerByte more for each byte of the value.
const (
	baseSteps    = 50_000
	stepsPerByte = 16
)

// ErrNotJSON is the fault of a value that cannot be read.
var ErrNotJSON = errors.New("it is not JSON")

var errOutOfSteps = errors.New("out of steps")

// Check returns an error if the arguments fail the schema. It names the keyword, and quotes nothing.
// Arguments that would take too long to check pass.
func (s *Schema) Check(arguments []byte) error {
	return s.check(arguments, []*Node{s.Root()})
}

// CheckArgument returns an error only if no valid arguments have this value for the key.
func (s *Schema) CheckArgument(key string, value []byte) error {
	var nodes []*Node
	for _, object := range s.Objects() {
		nodes = append(nodes, object.Property(key))
	}
	return s.check(value, nodes)
}

// check passes a value that fits any of the nodes.
func (s *Schema) check(raw []byte, nodes []*Node) error {
	if s == nil || len(s.raw) == 0 {
		return nil
	}
	value := jsontree.Parse(string(raw))
	if value == nil {
		return ErrNotJSON
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.checker == nil {
		s.checker = newChecker(s.load(), s.strict)
	}
	s.checker.steps = baseSteps + stepsPerByte*len(raw)
	s.graph.matching.Allow(matchStepsPerByte * len(raw))
	var err error
	instance := plain(value)
	for _, node := range nodes {
		if err = s.checker.compile(node).Validate(instance); err == nil || s.checker.steps < 0 || s.graph.matching.Left() < 0 {
			return nil
		}
	}
	return describe(err)
}

// describe returns nil where the fault is the schema's.
func describe(err error) error {
	var failure *jsonschema.ValidationError
	if !errors.As(err, &failure) {
		return err
	}
	if refersToItself(failure) {
		return nil
	}
	for len(failure.Causes) > 0 {
		failure = failure.Causes[0]
	}
	path := failure.ErrorKind.KeywordPath()
	if _, isNot := failure.ErrorKind.(*kind.Not); isNot {
		path = []string{"not"}
	}
	if len(path) > 0 {
		return fmt.Errorf("the value fails the schema's %q", path[0])
	}
	return errors.New("the schema forbids the value")
}

func refersToItself(failure *jsonschema.ValidationError) bool {
	for _, cause := range failure.Causes {
		if refersToItself(cause) {
			return true
		}
	}
	_, cyclic := failure.ErrorKind.(*kind.RefCycle)
	return cyclic
}

// checker hands nodes to the validator ready-made. The library's own compiler would refuse
// a whole schema for one odd keyword, and is the only part of it that can load a URL.
type checker struct {
	compiled map[*Node]*jsonschema.Schema
	patterns map[string]*Pattern
	// exact is false if anything was left out. A looser subschema would then make
	// keywords such as "not" stricter, so they go too.
	exact   bool
	formats bool
	// meter is given to each subschema as its format, which the validator tests before it descends.
	meter *jsonschema.Format
	steps int
}

func newChecker(g *graph, formats bool) *checker {
	c := &checker{compiled: map[*Node]*jsonschema.Schema{}, patterns: g.patterns, exact: !g.lossy, formats: formats}
	c.meter = &jsonschema.Format{Validate: func(any) error {
		if c.steps--; c.steps < 0 {
			return errOutOfSteps
		}
		return nil
	}}
	for _, node := range g.patterned {
		c.exact = g.pattern(node.own.Pattern) != nil && c.exact
	}
	return c
}

func (c *checker) blank() *jsonschema.Schema {
	return &jsonschema.Schema{DraftVersion: 2020, Format: c.meter}
}

func (c *checker) compile(node *Node) *jsonschema.Schema {
	if out, ok := c.compiled[node]; ok {
		return out
	}
	out := c.blank()
	c.compiled[node] = out
	switch {
	case node == nil:
	case node.own.Types == 0:
		out.Bool = new(false)
	case node.nullable:
		out.AnyOf = []*jsonschema.Schema{c.blank(), {Types: validatorTypes(Null)}}
		c.fill(out.AnyOf[0], node)
	default:
		c.fill(out, node)
	}
	return out
}

func (c *checker) optional(node *Node) *jsonschema.Schema {
	if node == nil {
		return nil
	}
	return c.compile(node)
}

func (c *checker) list(nodes []*Node) []*jsonschema.Schema {
	var list []*jsonschema.Schema
	for _, node := range nodes {
		list = append(list, c.compile(node))
	}
	return list
}

func (c *checker) byKey(nodes map[string]*Node) map[string]*jsonschema.Schema {
	schemas := make(map[string]*jsonschema.Schema, len(nodes))
	for key, node := range nodes {
		schemas[key] = c.compile(node)
	}
	return schemas
}

func (c *checker) fill(out *jsonschema.Schema, node *Node) {
	c.fillScalar(out, node)
	c.fillObject(out, node)
	c.fillArray(out, node)
	out.AllOf, out.AnyOf = c.list(node.all), c.list(node.anyOf)
	if !c.exact {
		choice := c.blank()
		choice.AnyOf = c.list(node.oneOf)
		out.AllOf = append(out.AllOf, choice)
		return
	}
	out.OneOf, out.Not = c.list(node.oneOf), c.optional(node.others["not"])
	out.If, out.Then, out.Else = c.optional(node.others["if"]), c.optional(node.others["then"]), c.optional(node.others["else"])
	out.UnevaluatedProperties = c.optional(node.others["unevaluatedProperties"])
	out.MaxContains = count(node.source.Get("maxContains"))
}

func (c *checker) fillScalar(out *jsonschema.Schema, node *Node) {
	own := &node.own
	out.Types = validatorTypes(own.Types)
	if len(own.Enum) > 0 {
		out.Extensions = []jsonschema.SchemaExt{enum(identities(own.Enum))}
	}
	out.MinLength, out.MaxLength = own.Length.ends()
	if pattern := c.patterns[own.Pattern]; pattern != nil {
		out.Pattern = pattern
	}
	if format := validators()[own.Format]; format != nil && c.formats {
		out.Extensions = append(out.Extensions, formatted{format})
	} else if hint := hints()[own.Format]; hint != nil {
		out.Extensions = append(out.Extensions, formatted{hint})
	}
	out.Minimum, out.ExclusiveMinimum = own.Min.keywords()
	out.Maximum, out.ExclusiveMaximum = own.Max.keywords()
	out.MultipleOf = own.Step
}

func (c *checker) fillObject(out *jsonschema.Schema, node *Node) {
	own := &node.own
	out.Properties, out.Required = c.byKey(own.properties), own.Required
	out.PatternProperties = map[jsonschema.Regexp]*jsonschema.Schema{}
	for _, property := range own.Patterns {
		out.PatternProperties[property.Pattern] = c.compile(property.Node)
	}
	if own.Additional != nil {
		out.AdditionalProperties = c.compile(own.Additional)
	}
	out.MinProperties, out.MaxProperties = own.Members.ends()
	out.PropertyNames, out.DependentSchemas = c.optional(own.Names), c.byKey(node.dependents)
	out.DependentRequired = map[string][]string{}
	for _, keyword := range []string{"dependencies", "dependentRequired"} {
		for key, needed := range node.source.Get(keyword).Members {
			out.DependentRequired[key] = append(out.DependentRequired[key], distinct(needed)...)
		}
	}
}

func (c *checker) fillArray(out *jsonschema.Schema, node *Node) {
	out.PrefixItems, out.Items2020 = c.list(node.own.Prefix), c.optional(node.own.Items)
	out.MinItems, out.MaxItems = node.own.Count.ends()
	out.UniqueItems = node.source.Get("uniqueItems").IsTrue()
	out.Contains, out.MinContains = c.optional(node.others["contains"]), count(node.source.Get("minContains"))
}

func validatorTypes(types Types) *jsonschema.Types {
	var set jsonschema.Types
	for _, name := range types.Names() {
		set.Add(name)
	}
	return &set
}

func (s Span) ends() (least, most *int) {
	if s.Min > 0 {
		least = &s.Min
	}
	if s.Max != Unbounded {
		most = &s.Max
	}
	return least, most
}

func (b Bound) keywords() (inclusive, exclusive *big.Rat) {
	if b.Exclusive {
		return nil, b.Value
	}
	return b.Value, nil
}

// enum is a set of identities. The library's own enum can only be made by its compiler.
type enum map[string]bool

// Validate implements jsonschema.SchemaExt.
func (e enum) Validate(ctx *jsonschema.ValidatorContext, value any) {
	if !e[identity(value)] {
		ctx.AddError(&kind.Enum{})
	}
}
