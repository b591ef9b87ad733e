package responses

import (
	"cmp"

	"github.com/go-json-experiment/json"

	"gasket/internal/gateway/api"
)

// builtInArguments reads the action or operation of an earlier call, as the arguments that the model would have written.
func (d *decoder) builtInArguments(kind api.ToolKind) string {
	var b api.Buffer
	b.Raw("{")
	hasDiff := false
	for name := range d.Object() {
		member, value := string(name), d.Raw()
		hasDiff = hasDiff || member == "diff"
		if added := kind == api.LocalShell && (member == "type" || string(value) == "{}"); !added {
			b.Comma().String(member).Raw(":").JSON(value)
		}
	}
	if kind == api.ApplyPatch && !hasDiff {
		b.Comma().Raw(`"diff":""`)
	}
	return string(b.Raw("}").Bytes)
}

func (d *decoder) builtInResult(kind string) {
	var content api.Content
	if kind == "apply_patch_call_output" { // only its status need say whether the patch applied
		content.AddText(d.Tag("status"))
	}
	var id, callID string
	for name := range d.Object() {
		switch string(name) {
		case "id":
			id = d.String()
		case "call_id":
			callID = d.String()
		case "output":
			d.Output(&content)
		}
	}
	d.History.Add(content.Result(cmp.Or(callID, d.callIDs[id], id)))
}

// action is what a call of a built-in tool asks the client to do, in the members that its item has.
type action interface {
	// complete adds what the API demands and the model need not write, and reports whether the rest is there.
	complete() bool
}

type shellAction struct {
	Commands        []string `json:"commands"`
	TimeoutMS       *int     `json:"timeout_ms"`
	MaxOutputLength *int     `json:"max_output_length"`
}

func (a *shellAction) complete() bool { return a.Commands != nil }

type localShellAction struct {
	Type             string            `json:"type"`
	Command          []string          `json:"command"`
	WorkingDirectory *string           `json:"working_directory"`
	TimeoutMS        *int              `json:"timeout_ms"`
	Env              map[string]string `json:"env"`
	User             *string           `json:"user"`
}

func (a *localShellAction) complete() bool {
	a.Type = "exec"
	return a.Command != nil
}

type patchOperation struct {
	Type string  `json:"type"`
	Path *string `json:"path"`
	Diff *string `json:"diff,omitzero"`
}

func (o *patchOperation) complete() bool {
	if o.Type == "delete_file" {
		o.Diff = nil
		return o.Path != nil
	}
	return (o.Type == "create_file" || o.Type == "update_file") && o.Path != nil && o.Diff != nil
}

// actionOf returns nil for arguments of any other shape. Such a call goes out as a function's, which no client will run as the tool.
func actionOf(kind api.ToolKind, arguments []byte) action {
	var a action = &patchOperation{}
	switch kind {
	case api.Shell:
		a = &shellAction{}
	case api.LocalShell:
		a = &localShellAction{}
	}
	if json.Unmarshal(arguments, a, json.RejectUnknownMembers(true)) != nil || !a.complete() {
		return nil
	}
	return a
}

func builtInMembers(b *api.Buffer, it *item) {
	shown := it.action
	if shell, ok := shown.(*shellAction); ok && it.status == inProgress {
		shown = &shellAction{TimeoutMS: shell.TimeoutMS, MaxOutputLength: shell.MaxOutputLength} // events bring the commands
	}
	member := `_call","action":`
	if it.tool.Kind == api.ApplyPatch {
		member = `_call","operation":`
	}
	value, _ := json.Marshal(shown, json.Deterministic(true)) // it was read from JSON
	b.Raw(`"`).Raw(it.tool.Name).Raw(member).JSON(value)
}

// commandEvents streams the commands of a shell call, each in one piece.
func (e *encoder) commandEvents(b *api.Buffer, commands []string) {
	for i, command := range commands {
		event := func(step string) *api.Buffer {
			return e.event(b, "response.shell_call_command."+step).Raw(`,"output_index":`).Int(e.open.index).Raw(`,"command_index":`).Int(i)
		}
		event("added").Raw(`,"command":""`).CloseEvent()
		event("delta").Raw(`,"delta":`).String(command).CloseEvent()
		event("done").Raw(`,"command":`).String(command).CloseEvent()
	}
}
