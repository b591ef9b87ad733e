package dialect

import "slices"

// hermes is Nous Research's format, as Qwen2.5 and Qwen3 use it.
var hermes = &Dialect{
	Name:       "hermes",
	Signs:      []Sign{{Template: []string{"<tool_call>"}}},
	StopTokens: chatMLStops,
	Markers: Markers{
		Bar: "|",
		List: slices.Concat(thinkMarkers, toolCallWrapper, functionMarkers(Borrowed), []Marker{
			// The prompt lists the tools between these, and small models copy them.
			{Text: "<tools>", Role: WrapOpen, Kind: Borrowed},
			{Text: "</tools>", Role: WrapClose, Kind: Borrowed},
		}),
	},
	Reasoning: thinkTags("\n</think>\n\n"),
	Calls: Calls{
		Lead:      "\n",
		Head:      "<tool_call>\n{\"name\": \"{name}\", \"arguments\": ",
		Tail:      "}\n</tool_call>",
		Between:   "\n",
		Enveloped: true,
		Unmarked:  true,
	},
}

var (
	chatMLStops     = []string{"<|im_end|>", "<|endoftext|>"}
	toolCallWrapper = []Marker{{Text: "<tool_call>", Role: WrapOpen}, {Text: "</tool_call>", Role: WrapClose}}
)
