package bpe

import (
	"fmt"
	"slices"
	"strings"
)

// Meta's files hold no control tokens. These are the names that its code gives them, in order of id.

func llama3Controls() []string {
	return slices.Concat(
		named("begin_of_text end_of_text"), reserved("", 0, 1),
		named("finetune_right_pad_id step_id start_header_id end_header_id eom_id eot_id python_tag image"), reserved("", 2, 245))
}

func llama4Controls() []string {
	return slices.Concat(
		named("begin_of_text end_of_text fim_prefix fim_middle fim_suffix header_start header_end eom eot step"),
		reserved("text_post_train_", 0, 5), named("python_start python_end finetune_right_pad"), reserved("text_post_train_", 8, 68),
		named("image_start image_end"), reserved("vision_", 0, 1), named("tile_x_separator tile_y_separator"), reserved("vision_", 2, 5),
		named("image"), reserved("vision_", 6, 6), named("patch"), reserved("vision_", 7, 1047),
		reserved("reasoning_", 0, 7), named("reasoning_thinking_start reasoning_thinking_end"), reserved("", 0, 903))
}

func named(words string) (tokens []string) {
	for word := range strings.FieldsSeq(words) {
		tokens = append(tokens, "<|"+word+"|>")
	}
	return tokens
}

func reserved(group string, first, last int) (tokens []string) {
	for i := first; i <= last; i++ {
		tokens = append(tokens, fmt.Sprintf("<|%sreserved_special_token_%d|>", group, i))
	}
	return tokens
}
