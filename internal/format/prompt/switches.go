package prompt

import (
	"cmp"

	"gasket/chat"
)

// Reasoner is a Renderer that can say what its prompts ask of the model's reasoning. All in this package can.
type Reasoner interface {
	// Reasoning returns the thinking mode and the effort in force for req.
	Reasoning(req *chat.Request) (on bool, effort string)
}

// builtIn marks a renderer that is written in Go.
type builtIn struct{}

func (builtIn) ignoresTemplate() {}

// IsBuiltIn reports whether r is written in Go, and so reads no chat template.
func IsBuiltIn(r Renderer) bool {
	_, ok := r.(interface{ ignoresTemplate() })
	return ok
}

// Thinking returns what a request asks of the model's reasoning, through its template arguments or else its own
// fields. on is nil, and effort empty, where it leaves that to the model. Asking for an effort switches
// reasoning on, and the effort "none" switches it off. An effort that was given as a number comes as its digits.
func Thinking(req *chat.Request) (on *bool, effort string) {
	args := parseJSONNode(string(req.TemplateArgs))
	on = cmp.Or(args.get("enable_thinking").boolean(), args.get("thinking").boolean(), req.Thinking)
	effort = req.Effort
	if arg := args.get("reasoning_effort"); arg.isString() || arg.kind == '0' {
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
