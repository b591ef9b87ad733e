package dialect

import (
	"time"

	"gasket/internal/prompt"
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
	Markers: Markers{
		Bar: "|",
		List: []Marker{
			{Text: "<|start|>", Role: HeaderOpen},
			{Text: "<|channel|>", Role: ChannelField},
			{Text: "<|constrain|>", Role: TypeField},
			{Text: "<|message|>", Role: BodyOpen},
			{Text: "<|end|>", Role: MessageClose},
			{Text: "<|call|>", Role: CallStop},
			{Text: "<|return|>", Role: TurnEnd},
			{Text: "<|endoftext|>", Role: TurnEnd},
		},
	},
	Messages: &Messages{
		Close:      "<|end|>",
		Open:       "<|start|>assistant",
		Answer:     "<|channel|>final<|message|>",
		Role:       "assistant",
		OtherRoles: []string{"user", "system", "developer"},
		Channels: []Channel{
			{Name: "analysis", Reasoning: true}, {Name: "commentary"}, {Name: "final"},
		},
		Recipient:    "to=",
		ContentTypes: []string{"json", "code"},
		BuiltIns:     []string{"browser", "python"},
	},
	Reasoning: Reasoning{Open: "<|channel|>analysis<|message|>", Close: "<|end|>", Leave: "<|end|><|start|>assistant"},
	Calls: Calls{
		Head:       "<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>",
		Single:     true,
		NamePrefix: "functions.",
	},
}
