package probe

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/schema"
	"gasket/internal/ops/client"
	"gasket/internal/ops/markup"
)

var (
	noteTool = chat.Tool{Name: "save_note", Description: "Save a note.", Parameters: []byte(
		`{"type":"object","properties":{"title":{"type":"string"},"body":{"type":"string"}},"required":["title","body"]}`)}
	alarmTool = chat.Tool{Name: "set_alarm", Description: "Set an alarm.", Parameters: []byte(
		`{"type":"object","properties":{"hour":{"type":"integer"},"repeat":{"type":"boolean"},` +
			`"days":{"type":"array","items":{"type":"string"}},"label":{"type":"string"}},` +
			`"required":["hour","repeat","days","label"],"additionalProperties":false}`)}

	firstNote  = note("alpha", "first draft")
	secondNote = note("omega", "last word")
	// longNote has room for a cut inside its last value.
	longNote = note("alpha", "one two three four five six seven eight nine ten eleven twelve")
)

func note(title, body string) markup.Call {
	return markup.Call{Name: noteTool.Name, Arguments: []markup.Argument{{Key: "title", Value: title}, {Key: "body", Value: body}}}
}

func values(note markup.Call) string {
	return fmt.Sprintf("title %q and body %q", note.Arguments[0].Value, note.Arguments[1].Value)
}

// offerNote makes a request as agents make them: a tool that is not strict, and no tool_choice.
func offerNote(text string) client.Request {
	return client.Request{Messages: client.Ask(text), Tools: []chat.Tool{noteTool}}
}

func orderNote(note markup.Call) client.Request {
	return offerNote("Call save_note with " + values(note) + ".")
}

func canonical(arguments string) string {
	value := jsontext.Value(arguments)
	if value.Canonicalize() != nil {
		return arguments
	}
	return string(value)
}

// made reports whether the reply has exactly these calls.
func (x exchange) made(want ...markup.Call) bool {
	return slices.EqualFunc(x.Calls, want, func(got chat.Call, want markup.Call) bool {
		return got.Name == want.Name && canonical(got.Arguments) == canonical(want.JSON())
	})
}

func (x exchange) tool(name string) *chat.Tool {
	if i := slices.IndexFunc(x.request.Tools, func(tool chat.Tool) bool { return tool.Name == name }); i >= 0 {
		return &x.request.Tools[i]
	}
	return nil
}

// offSchema describes the first call that fails its tool's schema, or returns "".
func (x exchange) offSchema() string {
	for _, call := range x.Calls {
		tool := x.tool(call.Name)
		if tool == nil {
			return quote(call.Name) + " is not a declared tool"
		}
		if err := schema.New(tool.Parameters, schema.Limits{}).Check([]byte(call.Arguments)); err != nil {
			return fmt.Sprintf("the arguments %s fail the schema: %v", quote(call.Arguments), err)
		}
	}
	return ""
}

// describe says in a few words what a reply held in place of the calls that were asked for.
func (x exchange) describe() string {
	switch {
	case len(x.Calls) > 0:
		return fmt.Sprintf("the model made %d call(s), first %s", len(x.Calls), quote(x.Calls[0].Name+x.Calls[0].Arguments))
	case x.cut():
		return "the reply was cut before any call (see --max-tokens)"
	}
	return "the model made no call"
}
