package data

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/ops/bench/result"
	"gasket/internal/ops/client"
)

// Request is one entry, ready to send.
type Request struct {
	// MaxTokens is 0 if the entry gives no limit.
	MaxTokens int
	// Shared is the part of the prompt, from 0 to 1, that another request of the sample also starts with.
	Shared float64

	messages []turn
	fields   client.Fields
}

// Fields returns the members of the request's body, with the mark before its first words.
func (r *Request) Fields(mark string) client.Fields {
	messages := slices.Clone(r.messages)
	if first := &messages[0]; mark != "" {
		var parts []jsontext.Value
		if first.Content.Kind() == '[' && json.Unmarshal(first.Content, &parts, lenient) == nil {
			first.Content = encode(slices.Insert(parts, 0, encode(map[string]string{"type": "text", "text": mark})))
		} else {
			first.Content = quote(mark + first.text())
		}
	}
	fields := client.Fields{"messages": encode(messages)}
	maps.Copy(fields, r.fields)
	return fields
}

// encode cannot fail on what was decoded from JSON.
func encode(value any) jsontext.Value {
	data, _ := json.Marshal(value, lenient)
	return data
}

// prompt stands for the text that the model will see, in its order.
func (r *Request) prompt() []byte {
	text := slices.Clone(r.fields["tools"])
	for _, message := range r.messages {
		text = append(append(text, message.text()...), message.Rest["tool_calls"]...)
	}
	return text
}

// Digest identifies the requests, however their file was laid out.
func (s *Dataset) Digest() string {
	var digests []byte
	for _, request := range s.Requests {
		body := encode(request.Fields(""))
		_ = body.Canonicalize(lenient)
		digests = fmt.Append(digests, result.Digest(body), request.MaxTokens)
	}
	return result.Digest(digests)
}
