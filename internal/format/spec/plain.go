package spec

import "gasket/internal/format/prompt"

// Plain is for a model with no markup: all that it writes is the answer.
var Plain = &Dialect{
	Name: "plain",
	Prompt: prompt.Template{
		Switches: []string{"enable_thinking", "thinking"},
		Efforts:  prompt.Levels("low", "medium", "high"),
		NoTools:  true,
		// A conversation that began on another model may still hold calls.
		ToolText: &prompt.ToolText{CallOpen: "I called the tool ", CallArguments: " with ", ResultOpen: "A tool returned:\n"},
	}.Format,
}
