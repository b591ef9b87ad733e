package responses

import (
	"cmp"

	"gasket/chat"
	"gasket/internal/gateway/api"
)

func (d *decoder) input() {
	switch d.Peek() {
	case '"':
		d.History.Add(chat.Message{Role: chat.User, Content: d.String()})
	case '[':
		for range d.Array() {
			d.item()
		}
	default:
		d.Expected("a string or an array of items")
	}
}

// item reads one item. Those of unknown types, such as a hosted tool's calls, are left out.
func (d *decoder) item() {
	switch d.Tag("type") {
	case "":
		if d.Tag("role") == "" && d.Tag("id") != "" { // a reference may leave out its type
			d.Failf("refers to a stored item: " + stateless)
		}
		d.message()
	case "message":
		d.message()
	case "reasoning":
		d.thoughts()
	case "function_call", "custom_tool_call":
		d.call("")
	case "tool_search_call":
		if d.Tag("execution") != "server" {
			d.call(api.SearchName)
		}
	case "function_call_output", "custom_tool_call_output":
		d.result()
	case "tool_search_output":
		if d.Tag("execution") != "server" {
			d.result()
		}
	case "additional_tools":
		d.additionalTools()
	case "item_reference":
		d.Failf("refers to a stored item: " + stateless)
	}
}

func (d *decoder) message() {
	var role chat.Role
	var content api.Content
	var thoughts string
	for name := range d.Object() {
		switch string(name) {
		case "role":
			role = d.Role()
		case "content":
			thoughts = d.Parts(&content)
		}
	}
	d.Require(role != "", "role")
	switch {
	case role == chat.Assistant:
		d.History.Think(thoughts)
		d.History.Say(content.Text())
	case role != chat.System || !content.Empty():
		d.History.Add(content.Message(role))
	}
}

func (d *decoder) thoughts() {
	var content, summary api.Content
	var sealed string
	for name := range d.Object() {
		switch string(name) {
		case "content":
			d.Parts(&content)
		case "summary":
			d.Parts(&summary)
		case "encrypted_content":
			if content.Empty() && d.Peek() == '"' {
				sealed = d.String()
			}
		}
	}
	if content.Empty() {
		content.AddText(cmp.Or(api.Unseal(sealed), summary.Text()))
	}
	d.History.Think(content.Text())
}

func (d *decoder) call(name string) {
	call := chat.Call{Name: name, Arguments: api.NoArguments}
	var namespace, itemID string
	for name := range d.Object() {
		switch string(name) {
		case "id":
			itemID = d.String()
		case "call_id":
			call.ID = d.String()
		case "name":
			call.Name = d.String()
		case "namespace":
			namespace = d.String()
		case "arguments":
			call.Arguments = d.Arguments()
		case "input":
			call.Arguments = api.FreeformArguments(d.String())
		}
	}
	d.Require(call.Name != "", "name")
	call.ID = cmp.Or(call.ID, itemID)
	d.History.Call(call)
	d.namespaces = append(d.namespaces, namespace)
}

func (d *decoder) result() {
	var callID string
	var content api.Content
	for name := range d.Object() {
		switch string(name) {
		case "call_id":
			callID = d.String()
		case "output":
			if c := d.Peek(); c == '"' || c == '[' {
				d.Parts(&content)
			} else {
				content.AddText(string(d.Raw()))
			}
		case "tools":
			if d.Load(d.Tools(), &content); content.Empty() {
				content.AddText("No tools were found.")
			}
		}
	}
	d.History.Result(callID, &content)
}

func (d *decoder) additionalTools() {
	var content api.Content
	for name := range d.Object() {
		if string(name) == "tools" {
			d.DeclareInline(d.Tools(), &content)
		}
	}
	if !content.Empty() {
		d.History.Add(content.Message(chat.System))
	}
}
