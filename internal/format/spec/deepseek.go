package spec

import (
	"gasket/internal/format/prompt"
)

// DeepSeek's DSML comes in three versions, which differ in the block's name and in a space after the sigil.
var (
	deepSeekV32 = dsml("deepseek_v32", "function_calls", "", prompt.DeepSeekV32,
		Sign{Tokens: []string{dsmlSigil}},
		Sign{Template: []string{dsmlSigil, "function_calls"}})
	deepSeekV4 = dsml("deepseek_v4", "tool_calls", "", prompt.DeepSeekV4,
		Sign{Architecture: "DeepseekV4"},
		Sign{Tokens: []string{dsmlSigil, "<｜latest_reminder｜>"}})
	deepSeekV41 = dsml("deepseek_v41", "calls", " ", prompt.DeepSeekV41,
		Sign{Architecture: "DeepseekV41"},
		Sign{Tokens: []string{dsmlSigil, "<｜System｜>"}})
)

const dsmlSigil = "｜DSML｜"

func dsml(name, block, space string, format prompt.Format, signs ...Sign) *Dialect {
	opener, closer := "<"+dsmlSigil+space, "</"+dsmlSigil+space
	// Each version is seen to use the others' block names.
	var variants []Calls
	for _, block := range []string{"tool_calls", "function_calls", "calls"} {
		variants = append(variants, Calls{BlockOpen: opener + block + ">", BlockClose: closer + block + ">", InnerTokens: true})
	}
	return &Dialect{
		Name:       name,
		Signs:      signs,
		Prompt:     format,
		StopTokens: []string{"<｜end▁of▁sentence｜>"},
		Tokens:     []string{"<｜begin▁of▁sentence｜>", "<｜User｜>", "<｜Assistant｜>", "<｜System｜>", "<｜latest_reminder｜>"},
		Sigil:      dsmlSigil,
		Variants:   variants,
		Reasoning:  thinkTags("</think>", openedByPrompt),
		Calls: Calls{
			Lead:        "\n\n",
			BlockOpen:   opener + block + ">\n",
			BlockClose:  "\n" + closer + block + ">",
			Head:        opener + "invoke name=\"{name}\">\n",
			Tail:        closer + "invoke>",
			Between:     "\n",
			InnerTokens: true,
			Style:       TaggedArguments,
			Parameter: Parameter{
				Open:  opener + `parameter name="{key}" string="{string}">`,
				Close: closer + "parameter>\n",
			},
		},
	}
}
