package spec

import (
	"gasket/internal/format/prompt"
)

// miniMaxM2 is MiniMax's format for M2 to M2.7.
var miniMaxM2 = &Dialect{
	Name:       "minimax_m2",
	Signs:      []Sign{{Template: []string{"<minimax:tool_call>"}}},
	Prompt:     prompt.Template{ThinkOpen: "<think>", ThinkClose: "</think>"}.Format,
	StopTokens: []string{"[e~["},
	Tokens:     []string{"]~b]", "]~!b["},
	Reasoning: Reasoning{
		Open: "<think>", Close: "</think>", Enter: "<think>\n", Leave: "\n</think>\n\n",
		OtherClosers: []string{"</mm:think>"}, PromptOpens: true,
	},
	Calls: Calls{
		Lead:       "\n",
		BlockOpen:  "<minimax:tool_call>\n",
		BlockClose: "\n</minimax:tool_call>",
		Head:       "<invoke name=\"{name}\">\n",
		Tail:       "</invoke>",
		Between:    "\n",
		PlainTags:  true,
		Style:      TaggedArguments,
		Parameter:  Parameter{Open: `<parameter name="{key}">`, Close: "</parameter>\n"},
	},
}
