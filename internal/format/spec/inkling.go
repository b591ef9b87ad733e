package spec

import "gasket/internal/format/prompt"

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
	Tokens:     []string{"<|message_user|>", "<|message_system|>", "<|message_tool|>"},
	Messages: &Messages{
		Close:        "<|end_message|>",
		Open:         "<|message_model|>",
		Answer:       "<|content_text|>",
		OtherAnswers: []string{"<|content_invoke_tool_text|>", "<|content_tool_error|>"},
		AnswerClose:  "<|end_message|>",
	},
	Reasoning: Reasoning{
		Open: "<|content_thinking|>", Close: "<|end_message|>",
		Enter: "<|content_thinking|>", Leave: "<|end_message|><|message_model|>",
	},
	Calls: Calls{
		Head:      `{name}<|content_invoke_tool_json|>{"name":"{name}","args":`,
		Tail:      "}<|end_message|>",
		Between:   "<|message_model|>",
		Enveloped: true,
	},
}
