package spec

import (
	"strconv"

	"gasket/internal/format/prompt"
)

// kimiK2 is Moonshot AI's format for Kimi K2 and K2.5.
var kimiK2 = &Dialect{
	Name:  "kimi_k2",
	Signs: []Sign{{Template: []string{"<|tool_calls_section_begin|>"}}},
	Prompt: prompt.Template{
		Switches:  []string{"thinking"},
		ThinkOpen: "<think>", ThinkClose: "</think>",
		// The id is the only place where a call names its tool, and the model copies the ids that it sees.
		CallID:          kimiCallID,
		TypeScriptTools: "tools_ts_str",
		// llama.cpp's edited templates, which GGUF files hold, keep the ids in a list that the sandbox may not change.
		// The results have those ids already.
		Edits: []string{
			"tool_response_queue.ids.append(formatted_id)", "none",
			"if tool_response_queue.ids", "if true",
			"tool_response_queue.ids.pop(0)", "message.tool_call_id",
		},
	}.Format,
	StopTokens: []string{"<|im_end|>", "[EOS]"},
	Tokens:     []string{"<|im_system|>", "<|im_user|>", "<|im_assistant|>", "<|im_middle|>"},
	Reasoning:  thinkTags("</think>", openedByPrompt),
	Calls: Calls{
		BlockOpen:   "<|tool_calls_section_begin|>",
		BlockClose:  "<|tool_calls_section_end|>",
		Head:        "<|tool_call_begin|>functions.{name}:{index}<|tool_call_argument_begin|>",
		Tail:        "<|tool_call_end|>",
		NamePrefix:  "functions.",
		InnerTokens: true,
	},
}

func kimiCallID(name string, index int) string {
	return "functions." + name + ":" + strconv.Itoa(index)
}
