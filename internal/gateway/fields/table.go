// Package fields decides what becomes of the request fields that belong to one engine and not to an API.
// None that can change an answer is dropped without a word. docs/fields.md has the same table.
package fields

import (
	"slices"
	"strings"
)

// Engine is a set of engines.
type Engine uint8

// The engines whose fields are known.
const (
	VLLM Engine = 1 << iota
	SGLang
	LlamaCpp
)

// Treatment is what gasket does with a field.
type Treatment uint8

const (
	// Inert fields cannot change an answer.
	Inert Treatment = iota
	// Served fields are carried out by gasket, on any engine.
	Served
	// Sampler fields go on to the engines that have them. On any other, the reply names them as left out.
	Sampler
	// Restriction fields go on to the engines that have them, and are refused on any other.
	Restriction
	// Guarded fields act on the engine itself, and are refused unless the operator allows them.
	Guarded
	// ChatRoute fields mean something only to the engine's own template or parser, and are refused in raw mode.
	ChatRoute
	// Refused fields ask for a kind of prompt or reply that gasket does not make.
	Refused
)

// Field is one row of the table.
type Field struct {
	Treatment Treatment
	// on is the engines that take a Sampler or a Restriction.
	on Engine
	// idle lists the values that ask for nothing, if they are not the empty ones.
	idle []string
	// Advice is what to do in place of a Refused field.
	Advice string
}

var empty = []string{"false", "[]", "{}", `""`}

// Asks reports whether a value, as compact JSON, asks for anything.
func (f Field) Asks(value []byte) bool {
	if f.idle != nil {
		return !slices.Contains(f.idle, string(value))
	}
	return !slices.Contains(empty, string(value))
}

// Table has every top-level field of the three engines and of OpenAI's SDK that no API's decoder reads itself.
var Table = table(
	rows(Field{Treatment: Inert}, `
		metadata prediction prompt_cache_key prompt_cache_options prompt_cache_retention safety_identifier service_tier store user
		request_id session_id rid stream_interval mm_payload return_mm_kwargs length_penalty spaces_between_special_tokens
		routed_experts_prompt_start routed_experts_start_len stream_reasoning return_cached_tokens_details return_spec_tokens_details
		sampling_logprobs_mode return_flat_raw_top_logprobs_b64 return_flat_raw_sampling_mask_b64
		verbose timings_per_token return_progress return_tokens response_fields sse_ping_interval reasoning_control`),

	rows(Field{Treatment: Served}, `
		grammar json_schema regex ebnf stop_regex no_stop_trim n_predict repeat_penalty extra_key
		truncate_prompt_tokens truncation_side reasoning_budget_tokens thinking_budget_tokens`),

	rows(Field{Treatment: Sampler, on: LlamaCpp}, `
		repeat_last_n typical_p top_n_sigma min_keep samplers backend_sampling dynatemp_range dynatemp_exponent
		xtc_probability xtc_threshold mirostat mirostat_tau mirostat_eta adaptive_target adaptive_decay
		dry_multiplier dry_base dry_allowed_length dry_penalty_last_n dry_sequence_breakers
		cache_prompt n_cache_reuse n_keep n_discard n_indent t_max_predict_ms`),
	rows(Field{Treatment: Sampler, on: VLLM}, "repetition_detection watermarking"),
	rows(Field{Treatment: Sampler, on: SGLang}, "watermark"),
	rows(Field{Treatment: Sampler}, "verbosity"),
	rows(Field{Treatment: Sampler, idle: []string{}}, "web_search_options"),
	rows(Field{Treatment: Restriction, on: VLLM}, "bad_words allowed_token_ids"),

	rows(Field{Treatment: Guarded}, `
		vllm_xargs kv_transfer_params ec_transfer_params lora lora_path custom_logit_processor custom_params session_params
		bootstrap_host bootstrap_port bootstrap_room routed_dp_rank disagg_prefill_dp_rank data_parallel_rank`),
	rows(Field{Treatment: Guarded, idle: []string{"-1"}}, "id_slot"),

	rows(Field{Treatment: ChatRoute}, `
		moderation add_special_tokens media_io_kwargs mm_processor_kwargs task max_dynamic_patch min_dynamic_patch use_audio_in_video
		images_config video_config doc_split_options grammar_lazy grammar_triggers grammar_type preserved_tokens generation_prompt
		chat_format chat_parser reasoning_budget_start_tag reasoning_budget_end_tag reasoning_budget_end_tags reasoning_budget_message`),
	rows(Field{Treatment: ChatRoute, idle: []string{"true"}}, "skip_special_tokens separate_reasoning parse_tool_calls"),
	rows(Field{Treatment: ChatRoute, idle: []string{`"auto"`, `"deepseek"`}}, "reasoning_format"),

	refuse("start gasket with --chat-template", "chat_template"),
	refuse("put the documents in a message", "documents"),
	refuse("use /v1/completions", "prompt_logprobs use_beam_search input_ids logprob_token_ids post_sampling_probs return_tokens_as_token_ids"),
	refuse("use return_token_ids", "return_prompt_token_ids return_input_ids_in_sglext return_output_ids_in_sglext"),
	refuse("leave it out", `
		echo audio return_prompt_text return_token_offsets return_weight_versions return_hidden_states return_routed_experts
		return_meta_info return_sampling_mask return_flat_raw_output_top_logprobs return_flat_raw_sampling_mask`),
	rows(Field{Treatment: Refused, idle: []string{`["text"]`, "[]"}, Advice: "gasket's replies are text"}, "modalities"),
)

type row struct {
	field Field
	names string
}

func rows(field Field, names string) row { return row{field, names} }
func refuse(advice, names string) row    { return row{Field{Treatment: Refused, Advice: advice}, names} }

func table(all ...row) map[string]Field {
	fields := map[string]Field{}
	for _, row := range all {
		for name := range strings.FieldsSeq(row.names) {
			fields[name] = row.field
		}
	}
	return fields
}
