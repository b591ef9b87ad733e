package dialect

import (
	"slices"

	"gasket/internal/prompt"
)

// miniMaxM2 is MiniMax's format for M2 to M2.7.
var miniMaxM2 = &Dialect{
	Name:       "minimax_m2",
	Signs:      []Sign{{Template: []string{"<minimax:tool_call>"}}},
	Prompt:     prompt.Template{ThinkOpen: "<think>", ThinkClose: "</think>"}.Format,
	StopTokens: []string{"[e~["},
	Markers: Markers{
		Sigils: []string{"minimax:"},
		List: slices.Concat(thinkMarkers, []Marker{
			{Text: "<minimax:tool_call>", Role: WrapOpen},
			{Text: "</minimax:tool_call>", Role: WrapClose},
			{Text: "<invoke", Role: NamedCallOpen, Kind: Common},
			{Text: "</invoke>", Role: CallClose, Kind: Common},
			{Text: "<parameter", Role: ParameterOpen, Kind: Common},
			{Text: "</parameter>", Role: ValueClose, Kind: Common},
			{Text: "[e~["}, {Text: "]~b]"}, {Text: "]~!b["},
		}),
	},
	Reasoning: thinkTags("\n</think>\n\n", openedByPrompt),
	Calls: Calls{
		Lead:       "\n",
		BlockOpen:  "<minimax:tool_call>\n",
		BlockClose: "\n</minimax:tool_call>",
		Head:       "<invoke name=\"{name}\">\n",
		Tail:       "</invoke>",
		Between:    "\n",
		Style:      TaggedArguments,
		Parameter:  Parameter{Open: `<parameter name="{key}">`, Close: "</parameter>\n"},
	},
}
