package responses

import (
	"cmp"
	"slices"

	"gasket/chat"
	"gasket/internal/gateway/api"
)

// updates are what the configuration_update items leave in force. They outrank the request's own settings.
type updates struct {
	effort string
	format *chat.Format
	// toolsAt is the place in the history of the last change of tools.
	toolsAt int
	// switched counts the tools that updates of many at once have gone through.
	switched int
}

func (d *decoder) update() {
	req := d.Request
	effort, format := req.Effort, req.Format
	req.Effort = ""
	for name := range d.Object() {
		switch string(name) {
		case "reasoning":
			d.reasoningMembers()
			d.updates.effort = cmp.Or(req.Effort, d.updates.effort)
		case "text":
			if req.Format = (chat.Format{}); d.textMembers() {
				d.updates.format = new(req.Format)
			}
		case "tools":
			d.updateTools()
		}
	}
	req.Effort, req.Format = effort, format
}

func (d *decoder) applyUpdates() {
	d.Request.Effort = cmp.Or(d.updates.effort, d.Request.Effort)
	if d.updates.format != nil {
		d.Request.Format = *d.updates.format
	}
	if notes := d.Toolbox.Withdrawals(); !notes.Empty() {
		messages := d.History.Messages
		d.History.Messages = slices.Insert(messages, min(d.updates.toolsAt, len(messages)), notes.Message(chat.System))
	}
}

func (d *decoder) updateTools() {
	d.NeedTools()
	var content api.Content
	for name := range d.Object() {
		switch string(name) {
		case "remove":
			for range d.Array() {
				d.switchTools(false)
			}
		case "replace":
			d.switchAll(func(api.ToolRef) bool { return true }, false)
			fallthrough
		case "add":
			for range d.Array() {
				d.addTool(&content)
			}
		}
	}
	if !content.Empty() {
		d.History.Add(content.Message(chat.System))
	}
	d.updates.toolsAt = len(d.History.Messages)
}

func (d *decoder) addTool(content *api.Content) {
	found := false
	for name := range d.Object() {
		switch string(name) {
		case "definition":
			declared := d.Tool(nil)
			for _, entry := range declared {
				d.Toolbox.Redefine(entry.Ref, entry.Tool)
			}
			d.DeclareInline(declared, content)
			found = true
		case "reference":
			d.switchTools(true)
			found = true
		}
	}
	d.Require(found, "definition")
}

// switchTools reads a reference to a tool or a namespace.
func (d *decoder) switchTools(available bool) {
	kind := d.Tag("type")
	ref := d.ToolRef()
	switch {
	case kind == "namespace":
		d.switchAll(func(tool api.ToolRef) bool { return tool.Namespace == ref.Name }, available)
	case kind != "mcp" && d.Toolbox.Switch(ref, available) || !available:
	case kind == "function" || kind == "custom":
		d.Failf("names a tool that has not been declared")
	default:
		d.LeaveOut(kind)
	}
}

func (d *decoder) switchAll(match func(api.ToolRef) bool, available bool) {
	if d.updates.switched += len(d.Toolbox.Names); d.updates.switched > d.Limits.MaxItems {
		d.Failf("is beyond the limit of %d items in a request (--max-items)", d.Limits.MaxItems)
	}
	for _, ref := range d.Toolbox.Names {
		if match(ref) {
			d.Toolbox.Switch(ref, available)
		}
	}
}
