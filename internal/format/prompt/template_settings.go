package prompt

import (
	"cmp"
	"errors"
	"slices"

	"gasket/chat"
	"gasket/internal/format/jinja"
)

// Effort is one level of reasoning that a template may know.
type Effort struct {
	Level string
	// Flag is the variable that selects the level by being true. Without one, reasoning_effort is set to Level.
	Flag string
}

// Levels returns efforts that are selected by name.
func Levels(names ...string) []Effort {
	efforts := make([]Effort, len(names))
	for i, name := range names {
		efforts[i].Level = name
	}
	return efforts
}

const templateEffortVariable = "reasoning_effort"

var templateEffortScale = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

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
	}
	if budget := req.ThinkingBudget; r.family.Budget != "" {
		if on != nil && !*on {
			budget = new(0)
		}
		if budget != nil {
			variables.Set(jinja.Trusted(r.family.Budget), jinja.Int(*budget))
		}
	}
	effort.set(variables)
	for key, value := range args.All() {
		name, _ := jinja.AsString(key)
		level, _ := jinja.AsString(value)
		translated := name == templateEffortVariable && slices.Contains(templateEffortScale, level)
		if !translated && value != jinja.None && !slices.Contains(templateReserved, name) {
			variables.Set(key, value)
		}
	}
	return variables, nil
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
	return args, nil
}

// wishes lets a template argument win over the request's own field.
func (r *templateRenderer) wishes(req *chat.Request, args *jinja.Dict) (*bool, Effort) {
	asked := chat.Request{Thinking: req.Thinking, Effort: req.Effort}
	for _, name := range append([]string{"thinking", "enable_thinking"}, r.family.Switches...) {
		if value, ok := args.Get(name).(jinja.Bool); ok {
			asked.Thinking = new(bool(value))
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

// nearestEffort takes the higher of two that are equally near. It gives the zero Effort if there is none.
func (r *templateRenderer) nearestEffort(level string) Effort {
	wanted := slices.Index(templateEffortScale, level)
	if wanted < 0 || len(r.traits.efforts) == 0 {
		return Effort{}
	}
	distance := func(e Effort) int {
		above := slices.Index(templateEffortScale, e.Level) - wanted
		return max(2*above, 1-2*above)
	}
	return slices.MinFunc(r.traits.efforts, func(a, b Effort) int { return distance(a) - distance(b) })
}

func (e Effort) set(variables *jinja.Dict) {
	if e.Flag != "" {
		variables.Set(jinja.Trusted(e.Flag), jinja.Bool(true))
	} else if e.Level != "" {
		variables.Set(jinja.Trusted(templateEffortVariable), jinja.Trusted(e.Level))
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
	return on, cmp.Or(level.Level, r.family.DefaultEffort)
}
