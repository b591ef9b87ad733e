package spec

import (
	"gasket/internal/format/prompt"
)

// qwen3XML is Alibaba's format for Qwen3-Coder, and for Qwen3.5 and later.
var qwen3XML = &Dialect{
	Name:  "qwen3_xml",
	Signs: []Sign{{Template: []string{"<tool_call>", "<function="}}},
	Prompt: prompt.Template{
		Switches: []string{"enable_thinking"},
		Efforts:  prompt.Levels("low", "medium", "xhigh"), DefaultEffort: "xhigh",
		ThinkOpen: "<think>", ThinkClose: "</think>",
	}.Format,
	StopTokens: chatMLStops,
	Tokens:     chatMLTokens,
	Reasoning:  thinkTags("\n</think>\n\n", openedByPrompt),
	Calls:      qwenXMLCalls("\n\n"),
}

func qwenXMLCalls(lead string) Calls {
	return Calls{
		Lead:      lead,
		Head:      "<tool_call>\n<function={name}>\n",
		Tail:      "</function>\n</tool_call>",
		Between:   "\n",
		Style:     TaggedArguments,
		Parameter: Parameter{Open: "<parameter={key}>\n", Close: "\n</parameter>\n"},
		PlainTags: true,
	}
}
