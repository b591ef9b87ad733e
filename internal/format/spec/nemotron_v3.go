package spec

import "gasket/internal/format/prompt"

// nemotronV3 is NVIDIA's format for Nemotron 3: qwen3_xml with other padding.
var nemotronV3 = &Dialect{
	Name:  "nemotron_v3",
	Signs: []Sign{{Template: []string{"<function=", "truncate_history_thinking"}}},
	Prompt: prompt.Template{
		Switches:      []string{"enable_thinking"},
		Efforts:       []prompt.Effort{{Level: "low", Flag: "low_effort"}, {Level: "medium", Flag: "medium_effort"}, {Level: "high"}},
		DefaultEffort: "high",
		ThinkOpen:     "<think>", ThinkClose: "</think>",
	}.Format,
	StopTokens: []string{"<|im_end|>"},
	Tokens:     chatMLTokens,
	Reasoning:  thinkTags("\n</think>\n", openedByPrompt),
	Calls:      qwenXMLCalls("\n"),
	// Ultra and 3.5 put no newline around the closer.
	Layouts: []Layout{{Sign: Sign{Template: []string{`reasoning_content ~ "</think>"`}}, Leave: "</think>"}},
}
