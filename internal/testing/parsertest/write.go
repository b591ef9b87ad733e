package parsertest

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/spec"
)

// Write returns what a model of the dialect writes for a message, from the start of its turn up to the stop token.
// Any reasoning is opened by the output itself.
func Write(d *spec.Dialect, m chat.Message) string {
	var out strings.Builder
	if m.Reasoning != "" {
		out.WriteString(d.Reasoning.Enter + m.Reasoning + d.Reasoning.Leave)
	}
	switch {
	case m.Content == "":
	case d.Messages == nil && len(m.Calls) == 0:
		out.WriteString(m.Content)
	case d.Messages == nil:
		out.WriteString(m.Content + d.Calls.Lead)
	case len(m.Calls) == 0:
		out.WriteString(d.Messages.Answer + m.Content + d.Messages.AnswerClose)
	default:
		out.WriteString(d.Messages.Answer + m.Content + d.Messages.Close + d.Messages.Open)
	}
	return out.String() + Calls(d, m.Calls...)
}

// Calls returns the calls as the dialect writes them, in their block if it has one.
func Calls(d *spec.Dialect, calls ...chat.Call) string {
	if len(calls) == 0 {
		return ""
	}
	between := d.Calls.Between
	if d.Calls.Single {
		between = d.Messages.Close + d.Messages.Open
	}
	written := make([]string, len(calls))
	for i, call := range calls {
		written[i] = d.Calls.HeadOf(call.Name, i) + Arguments(d, call.Arguments) + d.Calls.Tail
	}
	return d.Calls.BlockOpen + strings.Join(written, between) + d.Calls.BlockClose
}

// Arguments returns a JSON object in the dialect's syntax.
func Arguments(d *spec.Dialect, object string) string {
	switch d.Calls.Style {
	case spec.BareKeyArguments:
		return bareKeys(jsontext.Value(object), d.Calls.Quote)
	case spec.TaggedArguments:
		var out strings.Builder
		keys, values := members(jsontext.Value(object))
		for i, value := range values {
			isString := value.Kind() == '"'
			out.WriteString(d.Calls.Parameter.OpenOf(keys[i], isString) + text(value) + d.Calls.Parameter.Close)
		}
		return out.String()
	case spec.JSONArguments:
	}
	return object
}

// text returns what a string holds, or the spelling of another value.
func text(value jsontext.Value) string {
	if inside, err := jsontext.AppendUnquote(nil, value); err == nil {
		return string(inside)
	}
	return string(value)
}

// members returns the parts of a valid object or array. An array has no keys.
func members(container jsontext.Value) (keys []string, values []jsontext.Value) {
	decoder := jsontext.NewDecoder(strings.NewReader(string(container)))
	_, _ = decoder.ReadToken()
	for {
		value, err := decoder.ReadValue()
		switch {
		case err != nil:
			return keys, values
		case container.Kind() == '{' && len(keys) == len(values):
			keys = append(keys, text(value))
		default:
			values = append(values, value.Clone())
		}
	}
}

func bareKeys(value jsontext.Value, quote string) string {
	kind := value.Kind()
	if kind == '"' {
		return quote + text(value) + quote
	}
	if kind != '{' && kind != '[' {
		return string(value)
	}
	keys, values := members(value)
	parts := make([]string, len(values))
	for i, member := range values {
		if parts[i] = bareKeys(member, quote); kind == '{' {
			parts[i] = keys[i] + ":" + parts[i]
		}
	}
	if kind == '{' {
		return "{" + strings.Join(parts, ",") + "}"
	}
	return "[" + strings.Join(parts, ",") + "]"
}
