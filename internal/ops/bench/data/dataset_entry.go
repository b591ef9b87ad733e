package data

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/ops/client"
)

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))

const (
	// bytesPerToken stands in for a tokenizer, so that every model gets the same sample and the same limits.
	bytesPerToken = 4
	leastLimit    = 4
)

// entry is a recorded conversation, a Chat Completions request, or a line of an OpenAI batch that holds one.
type entry struct {
	Conversations []turn         `json:"conversations"`
	Messages      []turn         `json:"messages"`
	Prompt        *string        `json:"prompt"`
	Body          jsontext.Value `json:"body"`
	// A data frame writes 256 as 256.0 once its column has a gap.
	MaxTokens           float64       `json:"max_tokens"`
	MaxCompletionTokens float64       `json:"max_completion_tokens"`
	Rest                client.Fields `json:",embed"`
}

// turn is a message in ShareGPT's words or in OpenAI's.
type turn struct {
	From    string         `json:"from,omitempty"`
	Value   jsontext.Value `json:"value,omitzero"`
	Role    string         `json:"role"`
	Content jsontext.Value `json:"content,omitzero"`
	Rest    client.Fields  `json:",embed"`
}

func (t turn) speaker() string { return strings.ToLower(cmp.Or(t.Role, t.From)) }

func (t turn) content() jsontext.Value {
	if t.Content == nil {
		return t.Value
	}
	return t.Content
}

// text returns the content's words, whether it is a string or a list of parts.
func (t turn) text() (text string) {
	var parts []struct {
		Text string `json:"text"`
	}
	if json.Unmarshal(t.content(), &text, lenient) != nil && json.Unmarshal(t.content(), &parts, lenient) == nil {
		for _, part := range parts {
			text += part.Text
		}
	}
	return text
}

// ownFields are the benchmark's to set, or name an entry.
var ownFields = []string{"model", "stream", "stream_options", "n", "id", "custom_id"}

// parse returns nil for an entry that is valid but has no prompt to use.
func parse(data jsontext.Value, maxPromptTokens int) (*Request, error) {
	if data.Kind() != '{' {
		return nil, errors.New("an entry must be a JSON object")
	}
	var e entry
	if err := json.Unmarshal(data, &e, lenient); err != nil {
		if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
			return nil, fmt.Errorf("%q has the wrong type: it must be %s", semantic.JSONPointer, kindName(semantic.GoType))
		}
		return nil, err
	}
	if limit := e.limit(); limit != math.Trunc(limit) || limit > math.MaxInt32 {
		return nil, fmt.Errorf("%v is not a number of tokens", limit)
	}
	turns := slices.Concat(e.Conversations, e.Messages)
	for i, t := range turns {
		if t.speaker() == "" || t.content() == nil && t.Rest["tool_calls"] == nil {
			return nil, fmt.Errorf(`turn %d needs "from" and "value", or "role" and "content"`, i+1)
		}
	}
	switch {
	case e.Conversations != nil, len(turns) > 0 && (turns[0].Role == "" || turns[len(turns)-1].Role == "assistant"):
		return opening(turns, maxPromptTokens), nil
	case e.Messages != nil:
		return e.request(turns), nil
	case e.Prompt != nil && strings.TrimSpace(*e.Prompt) == "":
		return nil, nil
	case e.Prompt != nil:
		return e.request([]turn{{Role: "user", Content: quote(*e.Prompt)}}), nil
	case e.Body.Kind() == '{' && e.Rest["url"] != nil:
		return parse(e.Body, maxPromptTokens)
	}
	return nil, errors.New(`an entry needs "conversations", "messages" or "prompt"`)
}

func kindName(t reflect.Type) string {
	names := map[reflect.Kind]string{reflect.Float64: "a number", reflect.String: "a string", reflect.Slice: "a list"}
	if t != nil && names[t.Kind()] != "" {
		return names[t.Kind()]
	}
	return "an object"
}

func (e *entry) limit() float64 { return max(0, cmp.Or(e.MaxCompletionTokens, e.MaxTokens)) }

func (e *entry) request(turns []turn) *Request {
	if len(turns) == 0 {
		return nil
	}
	for _, name := range ownFields {
		delete(e.Rest, name)
	}
	return &Request{messages: turns, fields: e.Rest, MaxTokens: int(e.limit())}
}

// opening makes a request of a recorded conversation: its first turn is the prompt, whoever spoke it,
// and the second gives the length of the reply.
func opening(turns []turn, maxPromptTokens int) *Request {
	request, size := &Request{}, 0
	for ; len(turns) > 0 && (turns[0].speaker() == "system" || turns[0].speaker() == "developer"); turns = turns[1:] {
		request.messages = append(request.messages, turn{Role: "system", Content: turns[0].content()})
		size += len(turns[0].text())
	}
	if len(turns) < 2 {
		return nil
	}
	prompt := turns[0].text()
	if strings.TrimSpace(prompt) == "" || maxPromptTokens > 0 && (size+len(prompt))/bytesPerToken > maxPromptTokens {
		return nil
	}
	request.messages = append(request.messages, turn{Role: "user", Content: turns[0].content()})
	request.MaxTokens = max(leastLimit, len(turns[1].text())/bytesPerToken)
	return request
}

func quote(text string) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, text)
	return quoted
}
