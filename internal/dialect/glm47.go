package dialect

import (
	"slices"

	"gasket/internal/prompt"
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
	Markers: Markers{
		Bar: "|",
		List: slices.Concat(thinkMarkers, []Marker{
			{Text: "<tool_call>", Role: CallOpen},
			{Text: "</tool_call>", Role: CallClose},
			{Text: "<arg_key>", Role: KeyOpen},
			{Text: "</arg_key>", Role: KeyClose},
			{Text: "<arg_value>", Role: ValueOpen},
			{Text: "</arg_value>", Role: ValueClose},
		}),
	},
	Reasoning: thinkTags("</think>", openedByPrompt),
	Calls: Calls{
		Head:      "<tool_call>{name}",
		Tail:      "</tool_call>",
		Style:     TaggedArguments,
		Parameter: Parameter{Open: "<arg_key>{key}</arg_key><arg_value>", Close: "</arg_value>"},
		Unmarked:  true,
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
			Unmarked:  true,
		},
	}},
}
