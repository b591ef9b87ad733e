package responses

import (
	"cmp"
	"strings"

	"gasket/chat"
	"gasket/internal/gateway/api"
)

// otherItem reads an item of a tool that gasket does not offer, or of a type that it does not know.
// A history that began on another server has them, and its answers rest on what they hold.
func (d *decoder) otherItem(kind string) {
	switch {
	case strings.HasSuffix(kind, "_call") || kind == "program":
		d.hostedCall(kind)
	case strings.HasSuffix(kind, "_output") && d.Tag("call_id") != "":
		d.hostedOutput(kind)
	case d.Tag("role") != "" && d.Has(func(name string) bool { return name == "content" }):
		d.Message(false, nil)
	default:
		var content api.Content
		if d.UnknownPart(kind, &content); !content.Empty() {
			d.History.Add(content.Message(chat.User))
		}
	}
}

// hostedItem is a call, a result, or both.
type hostedItem struct {
	tool                          api.ToolRef
	id, callID, status, arguments string
	// details is an object of the members that have no other place.
	details api.Buffer
	output  api.Content
	failed  bool
}

func (d *decoder) hostedItem(kind string) *hostedItem {
	it := &hostedItem{tool: api.ToolRef{Name: strings.TrimSuffix(kind, "_call")}}
	it.details.Raw("{")
	for name := range d.Object() {
		member, isText := string(name), d.Peek() == '"'
		switch {
		case member == "type" || member == "caller" || member == "created_by" || api.IsOpaque(member):
		case member == "id" && isText:
			it.id = d.String()
		case member == "call_id" && isText:
			it.callID = d.String()
		case member == "status" && isText:
			it.status = d.String()
		case member == "name" && isText:
			it.tool.Name = cmp.Or(d.String(), it.tool.Name)
		case member == "server_label" && isText:
			it.tool.Namespace = d.String()
		case member == "arguments":
			it.arguments = d.Arguments()
		case member == "result" && isText && kind == "image_generation_call":
			it.output.AddMedia(chat.Image, api.DataURI("image/png", d.String()))
		case member == "output" || member == "outputs" || member == "result" || member == "results" || member == "error":
			it.failed = it.failed || member == "error"
			d.HostedOutput(&it.output)
		default:
			value, _ := d.Readable()
			it.details.Comma().String(member).Raw(":").Raw(value)
		}
	}
	it.details.Raw("}")
	return it
}

func (it *hostedItem) result() chat.Message {
	if it.output.Empty() {
		it.output.AddText(it.status)
	}
	result := it.output.Result(cmp.Or(it.callID, it.id))
	if it.failed {
		api.MarkFailed(&result)
	}
	return result
}

// hostedCall adds the result too, unless a call_id says that an item of its own will bring that.
func (d *decoder) hostedCall(kind string) {
	it := d.hostedItem(kind)
	arguments := cmp.Or(it.arguments, string(it.details.Bytes))
	if it.callID == "" && arguments == api.NoArguments && it.output.Empty() {
		d.LeaveOut(kind)
		return
	}
	d.addCall(chat.Call{ID: cmp.Or(it.callID, it.id), Arguments: arguments}, it.tool)
	if it.callID == "" || !it.output.Empty() {
		d.History.HostedResult(it.result())
	}
}

func (d *decoder) hostedOutput(kind string) {
	it := d.hostedItem(kind)
	if details := string(it.details.Bytes); details != "{}" {
		it.output.AddText(details)
	}
	d.History.Add(it.result())
}
