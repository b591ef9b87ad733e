package spec

// Prompt says how a family's prompts are made. What differs between its releases is found by trying the template.
type Prompt struct {
	// Renderer names a renderer in Go, for a format that has no sound template. Nothing else is then set.
	Renderer string `yaml:"renderer"`

	// Switches are the template's variables that turn reasoning on and off.
	Switches []string `yaml:"switches"`
	// Mode is a variable that turns reasoning on and off with words.
	Mode *Mode `yaml:"mode"`
	// Budget is the variable that takes a number of reasoning tokens, where 0 turns reasoning off.
	Budget string `yaml:"budget"`
	// Efforts are the levels that some release knows, and DefaultEffort is the one in force unasked.
	Efforts       []string `yaml:"efforts"`
	DefaultEffort string   `yaml:"default_effort"`
	// EffortVariable takes the level in place of reasoning_effort.
	EffortVariable string `yaml:"effort_variable"`
	// EffortFlags holds the variable that selects a level by being true. Without one, reasoning_effort is set.
	EffortFlags map[string]string `yaml:"effort_flags"`

	// CallID, if set, replaces the clients' ids. It has the placeholders of Calls.Head. KeepValidIDs replaces only some.
	CallID string `yaml:"call_id"`
	// StatesDemands is set if the template takes tool_choice and response_format, and tells the model of them.
	StatesDemands bool `yaml:"states_demands"`
	// TypeScriptTools is the variable that takes the tools as TypeScript.
	TypeScriptTools string `yaml:"typescript_tools"`
	// ToolText stands in where the template ignores tools.
	ToolText *ToolText `yaml:"tool_text"`

	// Edits are for faults in copies of a template that are widely used.
	Edits []Edit `yaml:"edits"`
	// DeadEnds are endings after which the model cannot answer. TurnClose and a new header take their place.
	DeadEnds  []string `yaml:"dead_ends"`
	TurnClose string   `yaml:"turn_close"`
}

// Mode is a template's variable, with its values for reasoning that is on and off.
type Mode struct {
	Variable string `yaml:"variable"`
	On       string `yaml:"on"`
	Off      string `yaml:"off"`
}

// ToolText writes tools, calls and results into the text of messages, for a template that has no place for them.
type ToolText struct {
	// List follows the system message. {tools} stands for a line of JSON for each.
	List string `yaml:"list"`
	// Call has {name} and {arguments}. It is for a dialect that has no calls of its own.
	Call string `yaml:"call"`
	// Result has {result}, and goes in a user's message.
	Result string `yaml:"result"`
}

// Edit replaces text in a template's source.
type Edit struct {
	From string `yaml:"from"`
	To   string `yaml:"to"`
}

// KeepValidIDs is the CallID that keeps an id of nine letters and digits.
const KeepValidIDs = "{id}"

// The renderers in Go.
const (
	HarmonyRenderer     = "harmony"
	DeepSeekV32Renderer = "deepseek_v32"
	DeepSeekV4Renderer  = "deepseek_v4"
	DeepSeekV41Renderer = "deepseek_v41"
	InklingRenderer     = "inkling"
)

// Renderers lists them.
var Renderers = []string{HarmonyRenderer, DeepSeekV32Renderer, DeepSeekV4Renderer, DeepSeekV41Renderer, InklingRenderer}

// EffortScale lists the levels of reasoning, from the lowest.
var EffortScale = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}
