package spec

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/origin"
)

// Write returns what a model of the dialect writes for a message, from the start of its turn up to the stop token.
// Any reasoning is opened by the output itself, if the dialect has an opener.
func (d *Dialect) Write(m chat.Message) string {
	var out string
	if m.Reasoning != "" {
		out = d.Reasoning.Enter + m.Reasoning + d.Reasoning.Leave
	}
	switch {
	case m.Content == "" && !d.Answer.Always:
	case d.Messages == nil && (len(m.Calls) == 0 || m.Content == ""):
		out += d.Answer.Open + m.Content + d.Answer.Close
	case d.Messages == nil:
		out += d.Answer.Open + m.Content + d.Answer.Close + d.Calls.Lead
	case len(m.Calls) == 0:
		out += d.Messages.Answer + m.Content + d.Messages.AnswerClose
	default:
		out += d.Messages.Answer + m.Content + d.Messages.Close + d.Messages.Open
	}
	return out + d.WriteCalls(m.Calls...) + d.End
}

// WriteCalls returns the first calls of a conversation, in their block if the dialect has one.
func (d *Dialect) WriteCalls(calls ...chat.Call) string {
	var out origin.Builder
	d.AppendCalls(&out, calls, 0)
	return out.Text().String
}

// AppendCalls writes calls that follow the conversation's earlier ones. Only the dialect's own strings are trusted.
func (d *Dialect) AppendCalls(out *origin.Builder, calls []chat.Call, earlier int) {
	if len(calls) == 0 {
		return
	}
	between := d.Calls.Between
	if d.Calls.Single {
		between = d.Messages.Close + d.Messages.Open
	}
	out.Trusted(d.Calls.BlockOpen)
	for i, call := range calls {
		if i > 0 {
			out.Trusted(between)
		}
		values := callValues(call.Name, call.ID, earlier+i, i+1)
		Expand(out, d.Calls.Head, values...)
		d.Calls.appendArguments(out, call.Arguments)
		Expand(out, d.Calls.Tail, values...)
	}
	out.Trusted(d.Calls.BlockClose)
}

// appendArguments writes a JSON object in the dialect's syntax. Values that stay JSON keep their spelling.
func (c *Calls) appendArguments(out *origin.Builder, object string) {
	switch c.Style {
	case JSONArguments:
		out.Untrusted(object)
	case BareKeyArguments:
		c.appendBare(out, jsontext.Value(object))
	case TaggedArguments:
		c.appendTagged(out, jsontext.Value(object))
	case PythonArguments:
		keys, values := members(jsontext.Value(object))
		for i, key := range keys {
			keys[i] = key + "=" + c.literal(values[i])
		}
		out.Untrusted("(" + strings.Join(keys, ", ") + ")")
	}
}

// appendTagged writes the members of an object, or the items of an array.
func (c *Calls) appendTagged(out *origin.Builder, container jsontext.Value) {
	p := &c.Parameter
	keys, values := members(container)
	for i, value := range values {
		opener, closer, key := p.ItemOpen, p.ItemClose, ""
		if container.Kind() == '{' {
			opener, closer, key = p.Open, p.Close, keys[i]
		}
		if i > 0 {
			out.Trusted(p.Between)
		}
		Expand(out, opener, p.values(key, typeName(value))...)
		switch kind, text := value.Kind(), unquoted(value); {
		case p.Nested() && (kind == '{' || kind == '['):
			c.appendTagged(out, value)
		case kind != '"' || p.Quoted:
			out.Untrusted(c.literal(value))
		case p.CDATA && strings.ContainsAny(text, "<&\n"):
			Expand(out, CDATAOpen+"{value}"+CDATAClose, "{value}", text)
		default:
			out.Untrusted(text)
		}
		Expand(out, closer, "{key}", key)
	}
}

func typeName(value jsontext.Value) string {
	if kind := strings.IndexByte(`"{[ntf`, byte(value.Kind())); kind >= 0 {
		return [...]string{"string", "object", "array", "null", "boolean", "boolean"}[kind]
	}
	if strings.ContainsAny(string(value), ".eE") {
		return "number"
	}
	return "integer"
}

var stringOrLiteral = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|true|false|null`)

// PythonLiterals has Python's word for each of JSON's.
var PythonLiterals = map[string]string{"true": "True", "false": "False", "null": "None"}

// literal spells a value with the dialect's Literals.
func (c *Calls) literal(value jsontext.Value) string {
	if c.Literals != Python {
		return string(value)
	}
	return stringOrLiteral.ReplaceAllStringFunc(string(value), func(word string) string {
		return cmp.Or(PythonLiterals[word], strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(word, `\\`, "\x00"), `\/`, "/"), "\x00", `\\`))
	})
}

func (c *Calls) appendBare(out *origin.Builder, value jsontext.Value) {
	switch kind := value.Kind(); kind {
	case '"':
		out.Trusted(c.Quote)
		out.Untrusted(unquoted(value))
		out.Trusted(c.QuoteClose)
	case '{', '[':
		out.Untrusted(kind.String())
		keys, values := members(value)
		for i, member := range values {
			if i > 0 {
				out.Untrusted(",")
			}
			if kind == '{' {
				out.Untrusted(keys[i] + ":")
			}
			c.appendBare(out, member)
		}
		out.Untrusted(map[jsontext.Kind]string{'{': "}", '[': "]"}[kind])
	default:
		out.Untrusted(string(value))
	}
}

// Expand writes one of a dialect's strings, with an untrusted value for each placeholder. They come in pairs.
func Expand(out *origin.Builder, pattern string, pairs ...string) {
	if len(pairs) == 0 {
		out.Trusted(pattern)
		return
	}
	for i, part := range strings.Split(pattern, pairs[0]) {
		if i > 0 {
			out.Untrusted(pairs[1])
		}
		Expand(out, part, pairs[2:]...)
	}
}

// unquoted returns what a string holds, or the spelling of another value.
func unquoted(value jsontext.Value) string {
	if inside, err := jsontext.AppendUnquote(nil, value); err == nil {
		return string(inside)
	}
	return string(value)
}

// members returns the parts of a valid object or array. An array has no keys.
func members(container jsontext.Value) (keys []string, values []jsontext.Value) {
	decoder := jsontext.NewDecoder(strings.NewReader(string(container)), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_, _ = decoder.ReadToken()
	for {
		value, err := decoder.ReadValue()
		switch {
		case err != nil:
			return keys[:min(len(keys), len(values))], values
		case container.Kind() == '{' && len(keys) == len(values):
			keys = append(keys, unquoted(value))
		default:
			values = append(values, value.Clone())
		}
	}
}
