package api

import (
	"cmp"
	"fmt"

	"gasket/chat"
)

// messageFields are the members of a message besides its content.
type messageFields struct {
	role                             chat.Role
	name, callID, reasoning, details string
	// spoken is text that stands in the place of content: a refusal, or the transcript of a sound.
	spoken string
	calls  []chat.Call
	tools  []Declaration
}

// Message adds a message of any API to the history. Clients send one API's members to another, so all are read.
//
// whole says that each message stands for itself, as in Chat Completions. Elsewhere an assistant's message joins the
// reasoning and calls around it, and an empty system message is none. other, if not nil, is called at any other member.
func (d *Decoder) Message(whole bool, other func(name []byte)) {
	role := d.Tag("role")
	if role == "assistant" && whole {
		d.History.Add(chat.Message{Role: chat.Assistant})
	}
	var fields messageFields
	var content Content
	var inline []chat.Call
	hasContent, before := false, len(d.History.Messages)
	for name := range d.Object() {
		if string(name) != "content" {
			if !d.messageField(name, &fields) && other != nil {
				other(name)
			}
			continue
		}
		switch hasContent = true; role {
		case "assistant":
			inline = d.assistantContent()
		case "tool", "function":
			d.Output(&content)
		default:
			d.userContent(&content)
		}
	}
	d.Require(fields.role != "", "role")
	d.Require(hasContent || fields.role != chat.User, "content")
	content.AddText(fields.spoken)
	if len(fields.tools) > 0 {
		d.DeclareInline(fields.tools, &content)
	}
	if fields.role == chat.Assistant {
		d.History.Say(&content)
		d.endReply(&fields, inline)
		return
	}
	if fields.calls != nil {
		d.Failf("has calls, which only a message of the assistant can have")
	}
	if fields.reasoning != "" || fields.details != "" {
		d.LeaveOut("reasoning")
	}
	onlyResults := len(d.History.Messages) > before
	if content.Empty() && (onlyResults || fields.role == chat.System && (!whole || fields.tools != nil)) {
		return
	}
	message := content.Message(fields.role)
	if message.Name = fields.name; message.Role == chat.ToolResult {
		message.CallID, d.History.legacyID = cmp.Or(fields.callID, d.History.legacyID), ""
	}
	d.History.Add(message)
}

func (d *Decoder) messageField(name []byte, fields *messageFields) bool {
	switch string(name) {
	case "role":
		fields.role = d.Role()
	case "name":
		fields.name = d.String()
	case "reasoning", "reasoning_content", "reasoning_text":
		if fields.reasoning == "" {
			fields.reasoning = d.thoughts()
		}
	case "reasoning_details", "thinking_blocks":
		if fields.details == "" {
			fields.details = d.thoughts()
		}
	case "refusal":
		if d.Peek() == '"' {
			fields.spoken = d.String()
		}
	case "tool_calls":
		for range d.Array() {
			fields.calls = append(fields.calls, d.toolCall())
		}
	case "function_call":
		// Some templates and upstreams demand an id, and Mistral's one of nine letters and digits.
		id := fmt.Sprintf("call%05d", d.History.CallCount())
		if call := d.function(id); call.Name != "" {
			fields.calls, d.History.legacyID = append(fields.calls, call), id
		}
	case "tool_call_id":
		fields.callID = d.String()
	case "tools":
		fields.tools = d.Tools()
	case "audio":
		if transcript := d.Tag("transcript"); transcript != "" {
			fields.spoken = transcript
		} else if d.Asks() {
			d.Failf("refers to stored sound: gasket stores nothing, so send its transcript as the content")
		}
	default:
		return false
	}
	return true
}

// endReply adds the members of an assistant's message. A converted history may have the same things among its parts.
func (d *Decoder) endReply(fields *messageFields, inline []chat.Call) {
	if reasoning := cmp.Or(fields.reasoning, fields.details); reasoning != "" && d.History.assistant().Reasoning == "" {
		d.History.Think(reasoning)
	}
	given := make(map[[2]string]bool, len(inline))
	for _, call := range inline {
		given[[2]string{call.ID, call.Name}] = true
	}
	for _, call := range fields.calls {
		if !given[[2]string{call.ID, call.Name}] {
			d.History.Call(call)
		}
	}
	d.History.sign(fields.name)
}

func (d *Decoder) toolCall() (call chat.Call) {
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

func (d *Decoder) function(id string) chat.Call {
	call := chat.Call{ID: id, Arguments: NoArguments}
	for name := range d.Object() {
		switch string(name) {
		case "name":
			call.Name = d.String()
		case "arguments":
			call.Arguments = d.Arguments()
		case "input":
			call.Arguments = FreeformArguments(d.String())
		}
	}
	return call
}
