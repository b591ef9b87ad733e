package modeltest

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gasket/internal/format/spec"
)

// family is what the dialect's file does not say about a family's real checkpoints.
type family struct {
	// vocabulary and template name the installed files.
	vocabulary, template string
	architecture         string
	// controls lists the control tokens beside the dialect's stop tokens, with spaces between them.
	controls string

	// The rest shapes the small template. A family with a renderer in Go has no headers.
	headers headers
	turnEnd string
	// reasons is the Jinja expression that chooses between the two ways to end a prompt.
	reasons               string
	openingOn, openingOff string
	// padding follows the marker that opens reasoning.
	padding string
}

type headers struct{ system, user, assistant, tool string }

func headersLike(before, after string) headers {
	return headers{before + "system" + after, before + "user" + after, before + "assistant" + after, before + "tool" + after}
}

const (
	unlessOff      = "enable_thinking | default(true)"
	chatMLControls = "<|im_start|> <think> </think> <tool_call> </tool_call> <tool_response> </tool_response>"
	dsmlControls   = "<｜begin▁of▁sentence｜> <｜User｜> <｜Assistant｜> <think> </think> ｜DSML｜"
)

var chatML = headersLike("<|im_start|>", "\n")

var families = map[string]family{
	"harmony": {
		vocabulary: "gptoss", architecture: "GptOssForCausalLM",
		controls: "<|start|> <|end|> <|channel|> <|constrain|> <|message|>",
	},
	"deepseek_v32": {vocabulary: "deepseek_v32", architecture: "DeepseekV32ForCausalLM", controls: dsmlControls},
	"deepseek_v4":  {vocabulary: "deepseek_v4", architecture: "DeepseekV4ForCausalLM", controls: dsmlControls + " <｜latest_reminder｜>"},
	"deepseek_v41": {vocabulary: "deepseek_v41", architecture: "DeepseekV41ForCausalLM", controls: dsmlControls + " <｜latest_reminder｜> <｜System｜>"},
	"inkling": {
		vocabulary: "inkling", architecture: "InklingForConditionalGeneration",
		controls: "<|message_user|> <|message_model|> <|message_system|> <|message_tool|> <|content_text|> <|content_thinking|> " +
			"<|content_xml|> <|content_invoke_tool_json|> <|content_invoke_tool_text|> <|content_tool_error|> <|end_message|>",
	},
	"plain": {
		vocabulary: "smollm2", template: "smollm2", architecture: "LlamaForCausalLM",
		controls: "<|im_start|> <|im_end|>", headers: chatML, turnEnd: "<|im_end|>\n",
	},
	"hermes": {
		vocabulary: "qwen3", template: "qwen3", architecture: "Qwen3ForCausalLM",
		controls: chatMLControls, headers: chatML, turnEnd: "<|im_end|>\n",
		reasons: unlessOff, openingOff: "<think>\n\n</think>\n\n", padding: "\n",
	},
	"qwen3_xml": {
		vocabulary: "qwen3_5", template: "qwen3_6", architecture: "Qwen3_5ForConditionalGeneration",
		controls: chatMLControls, headers: chatML, turnEnd: "<|im_end|>\n",
		reasons: unlessOff, openingOn: "<think>\n", openingOff: "<think>\n\n</think>\n\n", padding: "\n",
	},
	"nemotron_v3": {
		vocabulary: "nemotron", template: "nemotron_3_super", architecture: "NemotronHForCausalLM",
		controls: chatMLControls, headers: chatML, turnEnd: "<|im_end|>\n",
		reasons: unlessOff, openingOn: "<think>\n", openingOff: "<think></think>", padding: "\n",
	},
	"glm47": {
		vocabulary: "glm5", template: "glm4_7", architecture: "Glm4MoeForCausalLM",
		controls: "<|system|> <|assistant|> <think> </think> <tool_call> </tool_call> <arg_key> </arg_key> <arg_value> </arg_value>",
		headers:  headers{"<|system|>", "<|user|>", "<|assistant|>", "<|observation|>"},
		reasons:  unlessOff, openingOn: "<think>", openingOff: "</think>",
	},
	"kimi_k2": {
		vocabulary: "kimi_k2", template: "kimi_k2_5", architecture: "KimiK25ForConditionalGeneration",
		controls: "<|im_system|> <|im_user|> <|im_assistant|> <|im_middle|> <think> </think> <|tool_calls_section_begin|> " +
			"<|tool_calls_section_end|> <|tool_call_begin|> <|tool_call_argument_begin|> <|tool_call_end|>",
		headers: headers{
			"<|im_system|>system<|im_middle|>", "<|im_user|>user<|im_middle|>",
			"<|im_assistant|>assistant<|im_middle|>", "<|im_system|>tool<|im_middle|>",
		},
		turnEnd: "<|im_end|>", reasons: "thinking | default(true)", openingOn: "<think>", openingOff: "<think></think>",
	},
	"minimax_m2": {
		vocabulary: "minimax_m2", template: "minimax_m2_7", architecture: "MiniMaxM2ForCausalLM",
		controls: "]~!b[ ]~b] <think> </think> <minimax:tool_call> </minimax:tool_call>",
		headers:  headers{"]~b]system\n", "]~b]user\n", "]~b]ai\n", "]~b]tool\n"}, turnEnd: "[e~[\n",
		reasons: "true", openingOn: "<think>\n", padding: "\n",
	},
	"gemma4": {
		vocabulary: "gemma4", template: "gemma4_31b", architecture: "Gemma4ForConditionalGeneration",
		controls: `<bos> <|turn> <|think|> <|channel> <channel|> <|tool> <tool|> <|tool_call> <tool_call|> <tool_response|> <|"|>`,
		headers:  headers{"<|turn>system\n", "<|turn>user\n", "<|turn>model\n", "<|turn>tool\n"}, turnEnd: "<turn|>\n",
		reasons: "enable_thinking | default(false)", openingOff: "<|channel>thought\n<channel|>", padding: "\n",
	},
	"seed_oss": {
		template: "seed_oss", architecture: "SeedOssForCausalLM",
		controls: "<seed:bos> <seed:think> </seed:think> <seed:tool_call> </seed:tool_call>",
		headers:  headersLike("<seed:bos>", "\n"), turnEnd: "<seed:eos>",
		reasons: "thinking_budget | default(-1) != 0", openingOff: "<seed:think></seed:think>",
	},
}

// familyOf makes up a checkpoint for a family that has only its file, so that a new one inherits the tests.
func familyOf(d *spec.Dialect) family {
	controls := append([]string{"<|im_start|>"}, d.Signs[0].Tokens...)
	for _, marker := range d.OwnMarkers() {
		if !marker.Inner && (marker.Text == marker.Pattern || d.Sigil != "") && !strings.Contains(marker.Text, " ") {
			controls = append(controls, d.TokenOf(marker.Text))
		}
	}
	controls = slices.DeleteFunc(controls, func(token string) bool { return slices.Contains(d.StopTokens, token) })
	slices.Sort(controls)
	r := &d.Reasoning
	f := family{
		architecture: d.Signs[0].Architecture + "ForCausalLM", controls: strings.Join(slices.Compact(controls), " "),
		headers: chatML, turnEnd: d.StopTokens[0], reasons: "true", padding: strings.TrimPrefix(r.Enter, r.Open),
	}
	if len(d.Prompt.Switches) > 0 {
		f.reasons, f.openingOff = d.Prompt.Switches[0]+" | default(true)", r.Enter+r.Leave
	}
	if r.PromptOpens {
		f.openingOn = r.Enter
	}
	return f
}

//go:embed small.jinja
var smallBody string

// plainTemplate knows nothing of tools or reasoning, as SmolLM2's does not.
const plainTemplate = `{% for message in messages %}{{ '<|im_start|>' + message.role + '\n' + message.content + '<|im_end|>\n' }}{% endfor %}` +
	`{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}`

// smallTemplate writes calls and reasoning as the dialect's table says, and shows the signs that it is detected by.
func (f *family) smallTemplate(d *spec.Dialect) string {
	switch {
	case f.headers == headers{}:
		return ""
	case !d.HasCalls():
		return plainTemplate
	}
	var source strings.Builder
	h, calls := f.headers, &d.Calls
	fmt.Fprintf(&source, "{#- %s -#}\n", strings.Join(d.Signs[0].Template, " "))
	fmt.Fprintf(&source, "{%%- set headers = {'system': %q, 'user': %q, 'assistant': %q, 'tool': %q} -%%}\n", h.system, h.user, h.assistant, h.tool)
	var tags spec.Parameter
	if calls.Style == spec.TaggedArguments {
		tags = calls.Parameter
	}
	for _, variable := range [][2]string{
		{"reasons", f.reasons}, {"opening_on", strconv.Quote(f.openingOn)}, {"opening_off", strconv.Quote(f.openingOff)},
		{"think_open", strconv.Quote(d.Reasoning.Open + f.padding)}, {"think_leave", strconv.Quote(d.Reasoning.Leave)},
		{"turn_end", strconv.Quote(f.turnEnd)}, {"lead", strconv.Quote(calls.Lead)}, {"between", strconv.Quote(calls.Between)},
		{"block_open", strconv.Quote(calls.BlockOpen)}, {"block_close", strconv.Quote(calls.BlockClose)},
		{"head", strconv.Quote(calls.Head)}, {"tail", strconv.Quote(calls.Tail)}, {"quote", strconv.Quote(calls.Quote)},
		{"parameter_open", strconv.Quote(tags.Open)}, {"parameter_close", strconv.Quote(tags.Close)},
		{"item_open", strconv.Quote(tags.ItemOpen)}, {"item_close", strconv.Quote(tags.ItemClose)},
		{"python", strconv.FormatBool(calls.Style == spec.PythonArguments)},
		{"answer_open", strconv.Quote(d.Answer.Open)}, {"answer_close", strconv.Quote(d.Answer.Close)}, {"end", strconv.Quote(d.End)},
	} {
		fmt.Fprintf(&source, "{%%- set %s = %s -%%}\n", variable[0], variable[1])
	}
	return source.String() + smallBody
}
