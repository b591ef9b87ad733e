package prompt

import (
	"cmp"

	"gasket/internal/chat"
)

// BuiltIn is a Renderer written in Go, which reads no chat template.
type BuiltIn interface {
	Renderer
	// Reasoning returns the thinking mode and the effort that the prompt for req would ask for.
	Reasoning(req *chat.Request) (on bool, effort string)

	ignoresTemplate()
}

// builtIn marks a renderer as BuiltIn.
type builtIn struct{}

func (builtIn) ignoresTemplate() {}

// Thinking returns what a request asks of the model's reasoning, through its own fields or else its template
// arguments. on is nil, and effort empty, where it leaves that to the model. Asking for an effort switches
// reasoning on, and the effort "none" switches it off. An effort that was given as a number comes as its digits.
func Thinking(req *chat.Request) (on *bool, effort string) {
	args := parseJSONNode(string(req.TemplateArgs))
	on = cmp.Or(req.Thinking, args.get("thinking").boolean(), args.get("enable_thinking").boolean())
	effort = req.Effort
	if arg := args.get("reasoning_effort"); effort == "" && (arg.isString() || arg.kind == '0') {
		effort = arg.text
	}
	switch effort {
	case "":
		return on, ""
	case "none":
		return cmp.Or(on, new(false)), ""
	}
	return cmp.Or(on, new(true)), effort
}

func (n jsonNode) boolean() *bool {
	if n.kind != 't' && n.kind != 'f' {
		return nil
	}
	return new(n.kind == 't')
}
