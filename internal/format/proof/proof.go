// Package proof holds sample turns, and reads them back to show whether a dialect describes its markup.
package proof

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/parse"
	"gasket/internal/format/spec"
)

// Sample is one turn of a model.
type Sample struct {
	Name string
	chat.Message
	// Literal is set if every writer spells the turn alike, since its calls have arguments that are all plain strings.
	Literal bool
}

// Tools declares what the samples call.
var Tools = []chat.Tool{
	{Name: "get_time", Description: "Tells the time.", Parameters: []byte(`{"type": "object", "properties": {}}`)},
	{Name: "save_note", Description: "Saves a note.", Parameters: []byte(`{"type": "object", "properties": {
		"body": {"type": "string"}, "count": {"type": "integer"}, "done": {"type": "boolean"}, "meta": {"type": "object"},
		"ratio": {"type": "number"}, "tags": {"type": "array"}, "title": {"type": "string"}}}`)},
}

// Samples returns the turns to try. Their keys are sorted, since some templates sort them.
func Samples() []Sample {
	const thought = "The user wants help."
	calling := func(arguments ...string) (m chat.Message) {
		for i, object := range arguments {
			m.Calls = append(m.Calls, chat.Call{ID: fmt.Sprintf("sample00%d", i), Name: "save_note", Arguments: object})
		}
		return m
	}
	note := calling(`{"body": "Buy milk", "title": "Shop"}`)
	return []Sample{
		{"an answer", chat.Message{Content: "It is noon."}, true},
		{"reasoning and an answer", chat.Message{Reasoning: thought, Content: "It is noon."}, true},
		{"a call", note, true},
		{"reasoning and a call", chat.Message{Reasoning: thought, Calls: note.Calls}, true},
		{"text and a call", chat.Message{Content: "I will save it.", Calls: note.Calls}, true},
		{"two calls", calling(`{"title": "One"}`, `{"title": "Two"}`), true},
		{"no arguments", chat.Message{Calls: []chat.Call{{ID: "sample000", Name: "get_time", Arguments: `{}`}}}, false},
		{"each type", calling(`{"count": -3, "done": true, "ratio": 0.5, "title": "42"}`), false},
		{"nested values", calling(`{"meta": {"by": {"id": 7}, "on": false}, "tags": ["a", 1, ["b"]]}`), false},
		{"awkward strings", calling(`{"body": "if a < b && \"c\" {\n\tprint('\\d', <b>é 世界</b>)\n}", "title": ""}`), false},
	}
}

// Read parses an output, and returns each way in which the result differs from the message that was written.
func Read(d *spec.Dialect, start chat.Start, output string, want chat.Message) (differences []string) {
	got := parse.Parse(parse.Options{Dialect: d, Tools: Tools, Start: start}, []byte(output), false, 0)
	if differences = Compare(got, want); len(got.Repairs) > 0 {
		differences = append(differences, fmt.Sprintf("it needs the repairs %v", slices.Compact(got.Repairs)))
	}
	return differences
}

// Compare returns each way in which a result differs from the message, whatever repairs it took.
// The parser leaves a space beside a marker to the text.
func Compare(got parse.Result, want chat.Message) (differences []string) {
	compare := func(what, got, want string) {
		if got != want {
			differences = append(differences, fmt.Sprintf("%s read as %q, not %q", what, got, want))
		}
	}
	compare("the reasoning is", strings.Trim(got.Reasoning, " "), want.Reasoning)
	compare("the answer is", strings.Trim(got.Content, " "), want.Content)
	compare("the calls are", spell(got.Calls), spell(want.Calls))
	return differences
}

func spell(calls []chat.Call) string {
	spelled := make([]string, len(calls))
	for i, call := range calls {
		arguments := jsontext.Value(call.Arguments)
		_ = arguments.Format() // What is not JSON stays as it is.
		spelled[i] = call.Name + string(arguments)
	}
	return strings.Join(spelled, " ")
}

// Own writes the samples by the dialect's own strings, in each of its layouts, and returns an error if one is misread.
func Own(d *spec.Dialect) error {
	if err := own(d, "reasoning", "calls"); err != nil {
		return err
	}
	for i, form := range d.EachForm()[1:] {
		key := fmt.Sprintf("forms[%d]", i)
		if err := own(form, key, key); err != nil {
			return err
		}
	}
	for i, layout := range d.Layouts {
		key := fmt.Sprintf("layouts[%d]", i)
		if err := own(layout.Dialect, key, key); err != nil {
			return err
		}
	}
	return nil
}

func own(d *spec.Dialect, reasoningKey, callsKey string) error {
	for _, sample := range Samples() {
		key := reasoningKey
		if len(sample.Calls) > 0 {
			key = callsKey
		}
		if sample.Reasoning != "" && !d.HasReasoning() || len(sample.Calls) > 0 && !d.HasCalls() {
			continue
		}
		if sample.Content != "" && len(sample.Calls) > 0 && d.Calls.Bare && !d.Calls.AfterText {
			continue
		}
		output, start := d.Write(sample.Message), chat.Fresh
		if sample.Reasoning != "" && d.Reasoning.Open == "" {
			start = chat.InReasoning
		}
		if differences := Read(d, start, output, sample.Message); differences != nil {
			return d.Errorf(key, "describes markup that gasket cannot read back: in %q, %s", output, differences[0])
		}
	}
	return nil
}
