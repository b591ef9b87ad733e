package dialect

import "gasket/internal/prompt"

// seedOSS is ByteDance's format for Seed-OSS: qwen3_xml in other wrappers, with no padding on values.
var seedOSS = &Dialect{
	Name:       "seed_oss",
	Signs:      []Sign{{Template: []string{"<seed:tool_call>"}}},
	Prompt:     prompt.Template{Budget: "thinking_budget", ThinkOpen: "<seed:think>", ThinkClose: "</seed:think>"}.Format,
	StopTokens: []string{"<seed:eos>"},
	Markers: Markers{
		Sigils: []string{"seed:"},
		List: append(functionMarkers(Common),
			Marker{Text: "<seed:think>", Role: ThinkOpen},
			Marker{Text: "</seed:think>", Role: ThinkClose},
			Marker{Text: "<seed:tool_call>", Role: WrapOpen},
			Marker{Text: "</seed:tool_call>", Role: WrapClose}),
	},
	Reasoning: Reasoning{Open: "<seed:think>", Close: "</seed:think>", Leave: "</seed:think>\n"},
	Calls: Calls{
		Lead:      "\n\n",
		Head:      "<seed:tool_call>\n<function={name}>\n",
		Tail:      "</function>\n</seed:tool_call>",
		Between:   "\n",
		Style:     TaggedArguments,
		Parameter: Parameter{Open: "<parameter={key}>", Close: "</parameter>\n"},
	},
}
