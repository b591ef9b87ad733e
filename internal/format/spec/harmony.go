package spec

import (
	"time"

	"gasket/internal/format/prompt"
)

// harmony is OpenAI's format for gpt-oss.
var harmony = &Dialect{
	Name: "harmony",
	Signs: []Sign{
		{Architecture: "GptOss"},
		{Architecture: "gpt-oss"},
		{Tokens: []string{"<|channel|>", "<|constrain|>"}},
	},
	Prompt: prompt.Harmony(time.Now),
	// <|end|> closes a message and must not stop the engine.
	StopTokens: []string{"<|return|>", "<|call|>", "<|endoftext|>"},
	Messages: &Messages{
		Close:        "<|end|>",
		Open:         "<|start|>assistant",
		Answer:       "<|channel|>final<|message|>",
		OtherAnswers: []string{"<|channel|>commentary<|message|>", "<|channel|>final <|constrain|>json<|message|>"},
		CallStop:     "<|call|>",
		Role:         "assistant",
		OtherRoles:   []string{"user", "system", "developer"},
		Channels: []Channel{
			{Name: "analysis", Reasoning: true}, {Name: "commentary"}, {Name: "final"},
		},
		Recipient:    "to=",
		ContentTypes: []string{"json", "code"},
		BuiltIns:     []string{"browser", "python"},
	},
	Reasoning: Reasoning{
		Open: "<|channel|>analysis<|message|>", Close: "<|end|>",
		Enter: "<|channel|>analysis<|message|>", Leave: "<|end|><|start|>assistant",
	},
	Calls: Calls{
		Head: "<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>",
		OtherHeads: []string{
			"<|channel|>commentary to=functions.{name} json<|message|>",
			"<|channel|>commentary to=functions.{name}<|message|>",
			" to=functions.{name}<|channel|>commentary <|constrain|>json<|message|>",
			" to=functions.{name}<|channel|>commentary json<|message|>",
			" to=functions.{name}<|channel|>commentary<|message|>",
		},
		Single:     true,
		NamePrefix: "functions.",
	},
}
