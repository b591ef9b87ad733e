package spec

import (
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/origin"
)

// Write returns what a model of the dialect writes for a message, from the start of its turn up to the stop token.
// Any reasoning is opened by the output itself.
func (d *Dialect) Write(m chat.Message) string {
	var out string
	if m.Reasoning != "" {
		out = d.Reasoning.Enter + m.Reasoning + d.Reasoning.Leave
	}
	switch {
	case m.Content == "":
	case d.Messages == nil && len(m.Calls) == 0:
		out += m.Content
	case d.Messages == nil:
		out += m.Content + d.Calls.Lead
	case len(m.Calls) == 0:
		out += d.Messages.Answer + m.Content + d.Messages.AnswerClose
	default:
		out += d.Messages.Answer + m.Content + d.Messages.Close + d.Messages.Open
	}
	return out + d.WriteCalls(m.Calls...)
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
		Expand(out, d.Calls.Head, "{name}", call.Name, "{index}", strconv.Itoa(earlier+i))
		d.Calls.appendArguments(out, call.Arguments)
		out.Trusted(d.Calls.Tail)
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
		keys, values := members(jsontext.Value(object))
		for i, key := range keys {
			Expand(out, c.Parameter.Open, "{key}", key, "{string}", strconv.FormatBool(values[i].Kind() == '"'))
			out.Untrusted(unquoted(values[i]))
			out.Trusted(c.Parameter.Close)
		}
	}
}

func (c *Calls) appendBare(out *origin.Builder, value jsontext.Value) {
	switch kind := value.Kind(); kind {
	case '"':
		out.Trusted(c.Quote)
		out.Untrusted(unquoted(value))
		out.Trusted(c.Quote)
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
