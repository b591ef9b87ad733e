package prompt

import (
	"cmp"
	"strconv"

	"gasket/chat"
	"gasket/internal/codec/jsontree"
)

// Reasoner is a Renderer that can say what its prompts ask of the model's reasoning. All in this package can.
type Reasoner interface {
	// Reasoning returns the thinking mode and the effort in force for req.
	Reasoning(req *chat.Request) (on bool, effort string)
}

// Thinking returns what a request asks of the model's reasoning, through its template arguments or else its own
// fields. on is nil, and effort empty, where it leaves that to the model. Asking for an effort switches
// reasoning on, and the effort "none" switches it off. An effort that was given as a number comes as its digits.
func Thinking(req *chat.Request) (on *bool, effort string) {
	args := jsontree.Parse(string(req.TemplateArgs))
	on = cmp.Or(boolean(args.Get("enable_thinking")), boolean(args.Get("thinking")), req.Thinking)
	effort = req.Effort
	if arg := args.Get("reasoning_effort"); arg.Is(jsontree.String | jsontree.Number) {
		effort = arg.Text
	}
	switch effort {
	case "":
		return on, ""
	case "none":
		return cmp.Or(on, new(false)), ""
	}
	return cmp.Or(on, new(true)), effort
}

// boolean reads a switch as a shell script or a form may spell it, since a template would take "false" for true.
func boolean(v *jsontree.Value) *bool {
	if !v.Is(jsontree.Boolean | jsontree.String | jsontree.Number) {
		return nil
	}
	on, err := strconv.ParseBool(v.Text)
	if err != nil {
		return nil
	}
	return &on
}

// thinkingSwitches are the template arguments that switch reasoning in every dialect.
var thinkingSwitches = []string{"thinking", "enable_thinking"}

// checkSwitch refuses a switch that is neither on nor off.
func checkSwitch(args *jsontree.Value, name string) error {
	if arg := args.Get(name); arg.Is(^jsontree.Null) && boolean(arg) == nil {
		return chat.BadRequest("chat_template_kwargs", "`chat_template_kwargs.%s` must be true or false.", name)
	}
	return nil
}

// checkSwitches refuses template arguments in which Thinking would pass over a switch.
func checkSwitches(templateArgs []byte) error {
	args := jsontree.Parse(string(templateArgs))
	return cmp.Or(checkSwitch(args, thinkingSwitches[0]), checkSwitch(args, thinkingSwitches[1]))
}
