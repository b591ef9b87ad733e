package spec

import (
	"gasket/internal/format/prompt"
)

// glm47 is Z.ai's format for GLM 4.5 to 5.
var glm47 = &Dialect{
	Name:  "glm47",
	Signs: []Sign{{Template: []string{"<arg_key>"}}},
	Prompt: prompt.Template{
		Switches: []string{"enable_thinking"},
		Efforts:  prompt.Levels("low", "high", "max"), DefaultEffort: "max",
		ThinkOpen: "<think>", ThinkClose: "</think>",
	}.Format,
	// There is no end-of-turn token: the model opens the next speaker's turn.
	StopTokens: []string{"<|user|>", "<|observation|>", "<|endoftext|>"},
	Tokens:     []string{"<|system|>", "<|assistant|>"},
	Reasoning:  thinkTags("</think>", openedByPrompt),
	Calls: Calls{
		Head:      "<tool_call>{name}",
		Tail:      "</tool_call>",
		Style:     TaggedArguments,
		Parameter: Parameter{Open: "<arg_key>{key}</arg_key><arg_value>", Close: "</arg_value>"},
		Unmarked:  true, InnerTokens: true, PlainTags: true,
	},
	// 4.5 and 4.6 give each tag a line.
	Layouts: []Layout{{
		Sign:  Sign{Template: []string{"</arg_key>\n<arg_value>"}},
		Leave: "</think>\n",
		Calls: &Calls{
			Lead:      "\n",
			Head:      "<tool_call>{name}\n",
			Tail:      "</tool_call>",
			Between:   "\n",
			Style:     TaggedArguments,
			Parameter: Parameter{Open: "<arg_key>{key}</arg_key>\n<arg_value>", Close: "</arg_value>\n"},
			Unmarked:  true, InnerTokens: true, PlainTags: true,
		},
	}},
}
