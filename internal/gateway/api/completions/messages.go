package completions

import "gasket/internal/gateway/api"

// toolUse is what a request says of tools, besides their declarations.
type toolUse struct {
	choice api.Choice
	// functions are declared in the older field of that name.
	functions []api.Declaration
	// legacy is set if those are the only tools. The reply then has room for one call.
	legacy bool
}

// conversation reads the top-level fields that hold messages or speak of tools.
func (d *decoder) conversation(name []byte) bool {
	switch string(name) {
	case "messages":
		for range d.Array() {
			d.Message(true, nil)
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
