package parser

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/dialect"
	"gasket/internal/parser/lenient"
	"gasket/internal/schema"
)

// progress is a place in a call from which a leg can resume.
type progress struct {
	// at is the end of a value, and closer the markup that belongs after it.
	at     int
	closer string
	// keys is how many arguments are written by then.
	keys int
}

// confirm keeps the last argument: that another follows shows that it had ended.
func (c *call) confirm() {
	if !c.frozen {
		c.good = c.unconfirmed
	}
}

// addArgument appends a tagged argument that ends at end. It returns false if that settled the call's fate.
func (p *Parser) addArgument(key string, value []byte, end int, closer string) bool {
	c := &p.call
	c.arguments = append(appendKey(c.arguments, key), value...)
	return p.checkArgument(key, value, progress{end, closer, len(c.keys)})
}

// checkArgument finds a fault in the last argument at once, so that no tokens are spent on those after it.
func (p *Parser) checkArgument(key string, value []byte, after progress) bool {
	c := &p.call
	previous, repeated := c.values[key]
	switch {
	case !utf8.Valid(value) || repeated && !bytes.Equal(previous, value):
		p.reject(BadArguments, p.pos)
		return false
	case p.mustValidate() && c.tool != nil && !c.tool.isWrapperKey(key) && c.tool.schema.CheckArgument(key, value) != nil:
		p.pauseAt(Broken, FailsSchema)
		return false
	case repeated:
		c.note(MendedArguments)
		c.repeats, c.frozen = true, true
	}
	if c.values == nil {
		c.values = make(map[string][]byte)
	}
	c.values[key], c.unconfirmed = value, after
	return true
}

// typed spells a tagged value as JSON. The schema decides its type, then the tag, then its looks.
func (p *Parser) typed(text []byte, v *taggedValue) []byte {
	if !p.isSurelyString(v) {
		if value, _, ok := lenient.Parse(text); ok && fitsAsJSON(jsontext.Value(value), p.typesOf(v.key), v.declared) {
			return value
		}
	}
	return lenient.AppendString(make([]byte, 0, len(text)+len(text)/16+2), text)
}

func (p *Parser) typesOf(key string) schema.Types {
	if p.call.tool == nil {
		return 0
	}
	return p.call.tool.schema.Types(key)
}

func (p *Parser) isSurelyString(v *taggedValue) bool {
	types := p.typesOf(v.key)
	if v.declared == declaredString {
		return types == 0 || types&schema.String != 0
	}
	return v.declared == undeclared && types == schema.String
}

// fitsAsJSON reports whether text that reads as value should be taken so, and not as a string.
func fitsAsJSON(value jsontext.Value, types schema.Types, declared declaredType) bool {
	if !value.IsValid(jsontext.AllowInvalidUTF8(true)) {
		return false
	}
	written := typeOf(value)
	switch {
	case written == schema.String:
		return declared == declaredJSON
	case types == 0 || types&written != 0:
		return true
	}
	return types&schema.String == 0 && declared != declaredString
}

func typeOf(value jsontext.Value) schema.Types {
	switch value.Kind() {
	case '"':
		return schema.String
	case '{':
		return schema.Object
	case '[':
		return schema.Array
	case 'n':
		return schema.Null
	case '0':
		if bytes.ContainsAny(value, ".eE") {
			return schema.Number
		}
		return schema.Integer
	}
	return schema.Boolean
}

// finishArguments returns the call's arguments, or why they cannot be delivered.
func (p *Parser) finishArguments(closed bool) ([]byte, Fault) {
	c := &p.call
	if c.name == "" {
		return nil, BadName
	}
	arguments, isObject := c.object.arguments, true
	if arguments == nil {
		arguments, isObject = slices.Concat(c.arguments, []byte("}")), false
	}
	if c.repeats || len(c.keys) == 0 && !isObject {
		arguments = c.distinctArguments()
	}
	if isObject && !jsontext.Value(arguments).IsValid(jsontext.AllowInvalidUTF8(true)) || !utf8.Valid(arguments) {
		c.good = progress{}
		return nil, BadArguments
	}
	if inner := c.unwrapped(); inner != nil {
		c.note(UnwrappedArguments)
		return inner, ""
	}
	if !isObject {
		if fault := p.checkExtent(closed); fault != "" {
			return nil, fault
		}
	}
	c.confirm()
	return arguments, ""
}

// checkExtent refuses tagged arguments that may not be all there.
func (p *Parser) checkExtent(closed bool) Fault {
	c := &p.call
	if c.tool == nil {
		if !closed && len(c.keys) == 0 {
			return UnclosedCall
		}
		return ""
	}
	lacks := func(key string) bool { return !slices.Contains(c.keys, key) }
	keys := c.tool.schema.Keys()
	switch {
	case c.suspect && slices.ContainsFunc(keys, lacks):
		return BadArguments
	case !closed && (c.lacksRequired() || len(c.keys) == 0 && len(keys) > 0):
		c.confirm()
		return UnclosedCall
	case p.calls.Style != dialect.TaggedArguments && len(c.keys) == 0 && c.lacksRequired():
		return BadArguments
	}
	return ""
}

// awaits reports whether the tool declares key, and the call does not have it yet.
func (c *call) awaits(key string) bool {
	return c.tool != nil && c.tool.schema.Has(key) && !slices.Contains(c.keys, key)
}

func (c *call) lacksRequired() bool {
	return c.tool != nil && slices.ContainsFunc(c.tool.schema.Required(), func(key string) bool { return !slices.Contains(c.keys, key) })
}

// distinctArguments writes each key once.
func (c *call) distinctArguments() []byte {
	if len(c.keys) == 0 {
		return []byte("{}")
	}
	var object []byte
	written := make(map[string]bool, len(c.keys))
	for _, key := range c.keys {
		if !written[key] {
			object, written[key] = append(appendKey(object, key), c.values[key]...), true
		}
	}
	return append(object, '}')
}

// isWrapperKey reports whether key is one that models wrap all arguments in, and the tool lacks.
func (t *tool) isWrapperKey(key string) bool {
	return isArgumentsKey(key) && !t.schema.Has(key) && len(t.schema.Keys()) > 0
}

func isArgumentsKey(key string) bool {
	return key == "arguments" || key == "input" || key == "parameters" || key == "args"
}

// unwrapped returns what a lone wrapper holds, if that fits the schema. The tool's own name may stand beside it.
func (c *call) unwrapped() []byte {
	keys := c.keys
	if c.tool == nil || len(keys) == 0 || len(keys) > 2 {
		return nil
	}
	if len(keys) == 2 && keys[0] == "name" && !c.tool.schema.Has("name") && unquoted(c.values["name"]) == c.name {
		keys = keys[1:]
	}
	if len(keys) != 1 || !c.tool.isWrapperKey(keys[0]) {
		return nil
	}
	if inner := asObject(c.values[keys[0]]); inner != nil && c.tool.schema.Check(inner) == nil {
		return inner
	}
	return nil
}

// asObject returns a JSON object, or the one that a JSON string spells, or nil.
func asObject(value []byte) []byte {
	if jsontext.Value(value).Kind() == '"' {
		var ok bool
		if value, _, ok = lenient.Parse([]byte(unquoted(value))); !ok {
			return nil
		}
	}
	if object := jsontext.Value(value); object.Kind() != '{' || !object.IsValid(jsontext.AllowInvalidUTF8(true)) {
		return nil
	}
	return value
}

// unquoted returns the text of a JSON string, and nothing for any other value.
func unquoted(value []byte) string {
	text, err := jsontext.AppendUnquote(nil, value)
	if err != nil {
		return ""
	}
	return string(text)
}
