package completions

import (
	"cmp"
	"fmt"

	"gasket/chat"
	"gasket/internal/gateway/api"
)

// toolUse is what a request says of tools, besides their declarations.
type toolUse struct {
	choice api.Choice
	// functions are declared in the older field of that name.
	functions []api.Declaration
	// legacy is set if those are the only tools. The reply then has room for one call.
	legacy bool
	// legacyID is the id of the last function_call in the history.
	legacyID string
}

// conversation reads the top-level fields that hold messages or speak of tools.
func (d *decoder) conversation(name []byte) bool {
	switch string(name) {
	case "messages":
		for range d.Array() {
			d.message()
		}
	case "tool_choice", "function_call":
		d.choice = d.ToolChoice()
	case "functions":
		d.functions = d.Tools()
	default:
		return false
	}
	return true
}

func (d *decoder) chooseTools() {
	d.legacy = len(d.functions) > 0 && len(d.Toolbox.Tools) == 0
	d.Request.SingleCall = d.Request.SingleCall || d.legacy
	api.Undefer(d.functions)
	d.Declare(d.functions)
	d.Choose(d.choice)
}

func (d *decoder) tools() {
	declared := d.Tools()
	api.Undefer(declared)
	d.Declare(declared)
}

func (d *decoder) message() {
	var message chat.Message
	var content api.Content
	var declared []api.Declaration
	hasContent := false
	for name := range d.Object() {
		switch string(name) {
		case "role":
			message.Role = d.Role()
		case "content":
			hasContent = true
			thoughts := d.Parts(&content)
			message.Reasoning = cmp.Or(message.Reasoning, thoughts)
		case "name":
			message.Name = d.String()
		case "reasoning", "reasoning_content", "reasoning_text":
			if d.Peek() == '"' && message.Reasoning == "" {
				message.Reasoning = d.String()
			}
		case "tool_calls":
			for range d.Array() {
				message.Calls = append(message.Calls, d.call())
			}
		case "function_call":
			// Some templates and upstreams demand an id, and Mistral's one of nine letters and digits.
			d.legacyID = fmt.Sprintf("call%05d", len(d.History.Messages))
			message.Calls = append(message.Calls, d.function(d.legacyID))
		case "tool_call_id":
			message.CallID = d.String()
		case "tools":
			declared = d.Tools()
		}
	}
	d.Require(message.Role != "", "role")
	d.Require(hasContent || message.Role != chat.User, "content")
	if len(declared) > 0 {
		if d.DeclareInline(declared, &content); content.Empty() && message.Role == chat.System {
			return
		}
	}
	if message.Role != chat.Assistant {
		message.Reasoning, message.Calls = "", nil
	}
	if message.Role == chat.ToolResult {
		message.CallID, d.legacyID = cmp.Or(message.CallID, d.legacyID), ""
	}
	parts := content.Message(message.Role)
	message.Content, message.Media = parts.Content, parts.Media
	d.History.Add(message)
}

func (d *decoder) call() (call chat.Call) {
	found := false
	for name := range d.Object() {
		switch string(name) {
		case "id":
			call.ID = d.String()
		case "function", "custom":
			call, found = d.function(call.ID), true
		}
	}
	d.Require(found, "function")
	return call
}

func (d *decoder) function(id string) chat.Call {
	call := chat.Call{ID: id, Arguments: api.NoArguments}
	for name := range d.Object() {
		switch string(name) {
		case "name":
			call.Name = d.String()
		case "arguments":
			call.Arguments = d.Arguments()
		case "input":
			call.Arguments = api.FreeformArguments(d.String())
		}
	}
	return call
}
