package spec

import (
	"gasket/internal/format/prompt"
)

// hermes is Nous Research's format, as Qwen2.5 and Qwen3 use it.
var hermes = &Dialect{
	Name:  "hermes",
	Signs: []Sign{{Template: []string{"<tool_call>"}}},
	Prompt: prompt.Template{
		Switches:  []string{"enable_thinking"},
		Efforts:   prompt.Levels("low", "medium", "high"),
		ThinkOpen: "<think>", ThinkClose: "</think>",
		ToolText: hermesToolText,
	}.Format,
	StopTokens: chatMLStops,
	Tokens:     chatMLTokens,
	Variants: []Calls{
		qwenXMLCalls(""),
		// The prompt lists the tools between these, and small models copy them.
		{BlockOpen: "<tools>", BlockClose: "</tools>"},
	},
	Reasoning: thinkTags("\n</think>\n\n", openedByModel),
	Calls: Calls{
		Lead:      "\n",
		Head:      "<tool_call>\n{\"name\": \"{name}\", \"arguments\": ",
		Tail:      "}\n</tool_call>",
		Between:   "\n",
		Enveloped: true,
		Unmarked:  true,
		PlainTags: true,
	},
}

var (
	chatMLStops  = []string{"<|im_end|>", "<|endoftext|>"}
	chatMLTokens = []string{"<|im_start|>"}
)

// hermesToolText teaches the format to a model whose template has no tools. Small models need the example,
// and answer in prose unless they are told to call.
var hermesToolText = &prompt.ToolText{
	ListOpen: "You are an assistant that calls functions. You have these:\n<tools>\n",
	ListClose: "</tools>\n\nIf a function can do what the user asks, reply only with a call, in exactly this format:\n" +
		"<tool_call>\n{\"name\": \"function_name\", \"arguments\": {\"argument_name\": \"value\"}}\n</tool_call>",
	CallOpen: "<tool_call>\n{\"name\": \"", CallArguments: "\", \"arguments\": ", CallClose: "}\n</tool_call>",
	ResultOpen: "<tool_response>\n", ResultClose: "\n</tool_response>",
	// Without this, SmolLM2 answers a result with another call.
	AfterResults: "\nIf that is enough, answer my question in words now.",
}
