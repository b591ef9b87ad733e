package prompt

import (
	"cmp"
	"errors"
	"slices"

	"gasket/chat"
	"gasket/internal/codec/jsontree"
	"gasket/internal/format/jinja"
	"gasket/internal/format/spec"
)

const templateEffortVariable = "reasoning_effort"

// templateReserved lists what template arguments cannot set.
var templateReserved = []string{"messages", "tools", "add_generation_prompt", "bos_token", "eos_token"}

// settings returns the request's template arguments, and the family's variables for its wishes about reasoning.
func (r *templateRenderer) settings(req *chat.Request) (*jinja.Dict, error) {
	args, err := r.arguments(req)
	if err != nil {
		return nil, err
	}
	variables := jinja.NewDict(args.Len() + len(r.files.SpecialTokens) + 8)
	variables.Set(jinja.Trusted("tools"), r.traits.noTools)
	variables.Set(jinja.Trusted("documents"), jinja.None)
	on, effort := r.wishes(req, args)
	if on != nil {
		for _, name := range r.family.Switches {
			variables.Set(jinja.Trusted(name), jinja.Bool(*on))
		}
		if mode := r.family.Mode; mode != nil {
			variables.Set(jinja.Trusted(mode.Variable), jinja.Trusted(map[bool]string{true: mode.On, false: mode.Off}[*on]))
		}
	}
	if r.family.StatesDemands {
		r.stateDemands(req, variables)
	}
	if budget := req.ThinkingBudget; r.family.Budget != "" {
		if on != nil && !*on {
			budget = new(0)
		}
		if budget != nil {
			variables.Set(jinja.Trusted(r.family.Budget), jinja.Int(*budget))
		}
	}
	r.setEffort(effort, variables)
	for key, value := range args.All() {
		name, _ := jinja.AsString(key)
		level, _ := jinja.AsString(value)
		translated := name == templateEffortVariable && slices.Contains(spec.EffortScale, level)
		if !translated && value != jinja.None && !slices.Contains(templateReserved, name) {
			variables.Set(key, value)
		}
	}
	return variables, nil
}

// stateDemands gives the template tool_choice and response_format, as Chat Completions has them.
func (r *templateRenderer) stateDemands(req *chat.Request, variables *jinja.Dict) {
	if req.ToolChoice.Forced() {
		variables.Set(jinja.Trusted("tool_choice"), jinja.Trusted("required"))
	} else if req.ToolChoice.Mode == chat.ChoiceNone && len(req.Tools) > 0 {
		variables.Set(jinja.Trusted("tool_choice"), jinja.Trusted("none"))
	}
	format := `{"type": "json_object"}`
	if req.Format.Kind == chat.FormatJSONSchema {
		format = `{"type": "json_schema", "json_schema": {"schema": ` + string(req.Format.Schema) + `}}`
	} else if req.Format.Kind != chat.FormatJSONObject {
		return
	}
	// The grammar holds the answer to a schema that is too deep to show.
	if value, err := jinja.FromJSON(format, r.files.Limits.OrDefault().Depth); err == nil {
		variables.Set(jinja.Trusted("response_format"), value)
	}
}

func (r *templateRenderer) arguments(req *chat.Request) (*jinja.Dict, error) {
	if len(req.TemplateArgs) == 0 {
		return nil, nil
	}
	value, err := jinja.FromJSON(string(req.TemplateArgs), r.files.Limits.OrDefault().Depth)
	if _, tooDeep := errors.AsType[*jinja.LimitError](err); tooDeep {
		return nil, err
	}
	args, ok := value.(*jinja.Dict)
	if !ok && value != jinja.None {
		return nil, chat.BadRequest("chat_template_kwargs", "chat_template_kwargs must be a JSON object.")
	}
	tree := jsontree.Parse(string(req.TemplateArgs))
	for _, name := range slices.Concat(thinkingSwitches, r.family.Switches) {
		if on := boolean(tree.Get(name)); on != nil {
			args.Set(jinja.Trusted(name), jinja.Bool(*on))
		} else if err := checkSwitch(tree, name); err != nil && !r.hasModes(name) {
			return nil, err
		}
	}
	return args, nil
}

// hasModes reports whether the template has a variable of that name which is no mere switch, and may take words.
func (r *templateRenderer) hasModes(name string) bool {
	return r.template.Mentions(name) && !r.traits.switchable
}

// wishes lets a template argument win over the request's own field.
func (r *templateRenderer) wishes(req *chat.Request, args *jinja.Dict) (*bool, string) {
	asked := chat.Request{Thinking: req.Thinking, Effort: req.Effort}
	for _, name := range slices.Concat(thinkingSwitches, r.family.Switches) {
		if value, ok := args.Get(name).(jinja.Bool); ok {
			asked.Thinking = new(bool(value))
		}
	}
	if mode := r.family.Mode; mode != nil {
		if word, ok := jinja.AsString(args.Get(mode.Variable)); ok {
			asked.Thinking = new(word != mode.Off)
		}
	}
	if budget, ok := args.Get(r.family.Budget).(jinja.Int); ok && r.family.Budget != "" {
		asked.Thinking = new(budget != 0)
	} else if r.family.Budget != "" && req.ThinkingBudget != nil && *req.ThinkingBudget == 0 {
		asked.Thinking = new(false)
	}
	if level, ok := jinja.AsString(args.Get(templateEffortVariable)); ok {
		asked.Effort = level
	}
	on, level := Thinking(&asked)
	if on != nil && !*on && !r.traits.switchable {
		level = "none" // As little as the template allows.
	}
	return on, r.nearestEffort(level)
}

// nearestEffort takes the higher of two that are equally near. It gives "" if there is none.
func (r *templateRenderer) nearestEffort(level string) string {
	wanted := slices.Index(spec.EffortScale, level)
	if wanted < 0 || len(r.traits.efforts) == 0 {
		return ""
	}
	distance := func(known string) int {
		above := slices.Index(spec.EffortScale, known) - wanted
		return max(2*above, 1-2*above)
	}
	return slices.MinFunc(r.traits.efforts, func(a, b string) int { return distance(a) - distance(b) })
}

func (r *templateRenderer) setEffort(level string, variables *jinja.Dict) {
	if flag := r.family.EffortFlags[level]; flag != "" {
		variables.Set(jinja.Trusted(flag), jinja.Bool(true))
	} else if level != "" {
		variables.Set(jinja.Trusted(cmp.Or(r.family.EffortVariable, templateEffortVariable)), jinja.Trusted(level))
	}
}

// Reasoning says whether the prompt for req has the model reason, and at which of the template's levels.
func (r *templateRenderer) Reasoning(req *chat.Request) (on bool, effort string) {
	args, _ := r.arguments(req) // Render reports the error.
	wish, level := r.wishes(req, args)
	if on = r.traits.reasons; wish != nil && r.traits.switchable {
		on = *wish
	}
	if !on || len(r.traits.efforts) == 0 {
		return on, ""
	}
	return on, cmp.Or(level, r.family.DefaultEffort)
}
