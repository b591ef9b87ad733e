package dialect

import "gasket/internal/prompt"

// inkling is Thinking Machines' format.
var inkling = &Dialect{
	Name: "inkling",
	Signs: []Sign{
		{Architecture: "Inkling"},
		{Template: []string{"<|content_invoke_tool_json|>"}},
		{Tokens: []string{"<|content_invoke_tool_json|>"}},
	},
	Prompt:     prompt.Inkling,
	StopTokens: []string{"<|content_model_end_sampling|>"},
	Markers: Markers{
		Bar: "|",
		List: []Marker{
			{Text: "<|message_model|>", Role: HeaderOpen},
			{Text: "<|content_thinking|>", Role: ThinkOpen},
			{Text: "<|content_text|>", Role: BodyOpen},
			{Text: "<|content_invoke_tool_text|>", Role: BodyOpen},
			{Text: "<|content_tool_error|>", Role: BodyOpen},
			{Text: "<|content_invoke_tool_json|>", Role: ArgumentsOpen},
			{Text: "<|end_message|>", Role: MessageClose},
			{Text: "<|content_model_end_sampling|>", Role: TurnEnd},
		},
	},
	Messages: &Messages{
		Close:       "<|end_message|>",
		Open:        "<|message_model|>",
		Answer:      "<|content_text|>",
		AnswerClose: "<|end_message|>",
	},
	Reasoning: Reasoning{
		Open: "<|content_thinking|>", Close: "<|end_message|>", Leave: "<|end_message|><|message_model|>",
	},
	Calls: Calls{
		Head:      `{name}<|content_invoke_tool_json|>{"name":"{name}","args":`,
		Tail:      "}<|end_message|>",
		Between:   "<|message_model|>",
		Enveloped: true,
	},
}
