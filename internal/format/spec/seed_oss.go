package spec

import "gasket/internal/format/prompt"

// seedOSS is ByteDance's format for Seed-OSS: qwen3_xml in other wrappers, with no padding on values.
var seedOSS = &Dialect{
	Name:       "seed_oss",
	Signs:      []Sign{{Template: []string{"<seed:tool_call>"}}},
	Prompt:     prompt.Template{Budget: "thinking_budget", ThinkOpen: "<seed:think>", ThinkClose: "</seed:think>"}.Format,
	StopTokens: []string{"<seed:eos>"},
	Tokens:     []string{"<seed:bos>", "<seed:cot_budget_reflect>", "</seed:cot_budget_reflect>"},
	Reasoning: Reasoning{
		Open: "<seed:think>", Close: "</seed:think>", Enter: "<seed:think>", Leave: "</seed:think>\n",
		OtherClosers: []string{"</think>"},
	},
	Calls: Calls{
		Lead:      "\n\n",
		Head:      "<seed:tool_call>\n<function={name}>\n",
		Tail:      "</function>\n</seed:tool_call>",
		Between:   "\n",
		PlainTags: true,
		Style:     TaggedArguments,
		Parameter: Parameter{Open: "<parameter={key}>", Close: "</parameter>\n"},
	},
}
