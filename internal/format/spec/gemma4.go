package spec

import (
	"strconv"

	"gasket/internal/format/prompt"
)

// gemma4 is Google's format for Gemma 4.
var gemma4 = &Dialect{
	Name:  "gemma4",
	Signs: []Sign{{Template: []string{"<|tool_call>"}}},
	Prompt: prompt.Template{
		Switches:  []string{"enable_thinking"},
		ThinkOpen: "<|channel>thought", ThinkClose: "<channel|>",
		// The template names a result by its id, which some clients repeat.
		CallID: func(_ string, index int) string { return "call_" + strconv.Itoa(index) },
		// Text sent with a call is written after the results and closes the turn, and then no header follows.
		// The last ending is that of a call with no result.
		DeadEnds:  []string{"<turn|>\n", "<turn|>\n<|channel>thought\n", "<|tool_response>"},
		TurnClose: "<turn|>\n",
	}.Format,
	// A turn that calls a tool ends by opening the result.
	StopTokens: []string{"<turn|>", "<|tool_response>", "<eos>"},
	Tokens:     []string{"<|turn>", "<|think|>", "<|tool>", "<tool|>", "<tool_response|>"},
	Reasoning:  Reasoning{Open: "<|channel>thought", Close: "<channel|>", Enter: "<|channel>thought\n", Leave: "\n<channel|>"},
	Calls: Calls{
		Head:       "<|tool_call>call:{name}",
		Tail:       "<tool_call|>",
		Style:      BareKeyArguments,
		Quote:      `<|"|>`,
		NamePrefix: "call:",
		Unmarked:   true,
	},
}
