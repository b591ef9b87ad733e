package dialect

// gemma4 is Google's format for Gemma 4.
var gemma4 = &Dialect{
	Name:  "gemma4",
	Signs: []Sign{{Template: []string{"<|tool_call>"}}},
	// A turn that calls a tool ends by opening the result.
	StopTokens: []string{"<turn|>", "<|tool_response>", "<eos>"},
	Markers: Markers{
		Bar: "|",
		List: []Marker{
			{Text: "<|channel>", Role: ThinkOpen},
			{Text: "<channel|>", Role: ThinkClose},
			{Text: "<|tool_call>", Role: CallOpen},
			{Text: "<tool_call|>", Role: CallClose},
			{Text: `<|"|>`},
			{Text: "<|turn>"}, {Text: "<turn|>"},
			{Text: "<|tool>"}, {Text: "<tool|>"},
			{Text: "<|tool_response>"}, {Text: "<tool_response|>"},
		},
	},
	Reasoning: Reasoning{Open: "<|channel>thought", Close: "<channel|>", Leave: "\n<channel|>"},
	Calls: Calls{
		Head:       "<|tool_call>call:{name}",
		Tail:       "<tool_call|>",
		Style:      BareKeyArguments,
		Quote:      `<|"|>`,
		NamePrefix: "call:",
		Unmarked:   true,
	},
}
