package completions

import (
	"cmp"

	"gasket/chat"
	"gasket/internal/gateway/api"
)

// toolUse is what a request says of tools, besides their declarations.
type toolUse struct {
	choice api.Choice
}

// conversation reads the top-level fields that hold messages or speak of tools.
func (d *decoder) conversation(name []byte) bool {
	switch string(name) {
	case "messages":
		for range d.Array() {
			d.message()
		}
	case "tool_choice":
		d.choice = d.ToolChoice()
	case "functions":
		if string(d.Raw()) != "[]" {
			d.Failf("is not supported: use tools")
		}
	case "function_call":
		d.Failf("is not supported: use tool_choice")
	default:
		return false
	}
	return true
}

func (d *decoder) chooseTools() { d.Choose(d.choice) }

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
	parts := content.Message(message.Role)
	message.Content, message.Media = parts.Content, parts.Media
	d.History.Add(message)
}

func (d *decoder) call() chat.Call {
	call := chat.Call{Arguments: api.NoArguments}
	found := false
	for name := range d.Object() {
		switch string(name) {
		case "id":
			call.ID = d.String()
		case "function", "custom":
			found = true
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
		}
	}
	d.Require(found, "function")
	return call
}
