package api

import "gasket/chat"

// builtIns gives the function that a model sees for each built-in tool. Its arguments are the members of the call's
// action or operation. All are strict, since the client has no way to take a call of another shape.
var builtIns = map[string]struct {
	kind                ToolKind
	description, schema string
}{
	"shell": {
		Shell, "Runs shell commands, one after the other, and returns the output of each.",
		`{"type":"object","properties":{"commands":{"type":"array","items":{"type":"string"},"description":"The command lines to run."},` +
			`"timeout_ms":{"type":"integer","description":"The time limit in milliseconds."},` +
			`"max_output_length":{"type":"integer","description":"The most characters of output to return."}},` +
			`"required":["commands"],"additionalProperties":false}`,
	},
	"local_shell": {
		LocalShell, "Runs a program and returns its output.",
		`{"type":"object","properties":{"command":{"type":"array","items":{"type":"string"},"description":"The program, and then each of its arguments."},` +
			`"working_directory":{"type":"string"},"timeout_ms":{"type":"integer","description":"The time limit in milliseconds."},` +
			`"env":{"type":"object","additionalProperties":{"type":"string"},"description":"Environment variables to set."},` +
			`"user":{"type":"string","description":"The user to run it as."}},"required":["command"],"additionalProperties":false}`,
	},
	"apply_patch": {
		ApplyPatch, "Creates, updates or deletes one file.",
		`{"type":"object","properties":{"type":{"type":"string","enum":["create_file","update_file","delete_file"]},"path":{"type":"string"},` +
			`"diff":{"type":"string","description":"For create_file, every line of the file with + before it. ` +
			`For update_file, hunks with no file header and no line numbers: a line of @@, then lines that start with a space (context), - or +. ` +
			`For delete_file, empty."}},"required":["type","path","diff"],"additionalProperties":false}`,
	},
}

// BuiltIn returns the built-in tool of that type.
func BuiltIn(name string) ToolRef { return ToolRef{Kind: builtIns[name].kind, Name: name} }

// builtIn appends a built-in tool, unless it is to run in a container of OpenAI's.
func (d *Decoder) builtIn(name string, declared []Declaration) []Declaration {
	tool := chat.Tool{Name: name, Description: builtIns[name].description, Parameters: []byte(builtIns[name].schema), Strict: true, Adapted: true}
	hosted := false
	for member := range d.Object() {
		if string(member) != "environment" {
			continue
		}
		hosted = d.Tag("type") != "local"
		for member := range d.Object() {
			if string(member) != "skills" {
				continue
			}
			if skills := string(d.Raw()); skills != "[]" {
				tool.Description += "\n\nEach of these skills has its instructions in a SKILL.md under its path: " + skills
			}
		}
	}
	if hosted {
		d.LeaveOut(name)
		return declared
	}
	return append(declared, Declaration{BuiltIn(name), tool})
}
