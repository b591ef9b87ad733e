// Package identity checks that an engine runs the model that it is taken to run.
package identity

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrOtherTokenizer is wrapped by the error for a tokenizer that differs. Waiting will not mend it.
var ErrOtherTokenizer = errors.New("its tokenizer is not the one that gasket loaded")

// samples tell vocabularies apart, and avoid the odd whitespace on which honest implementations differ.
var samples = []string{
	"The quick brown fox doesn't jump over internationalization.",
	"1234567890 3.14159",
	"你好，世界。こんにちは 안녕하세요",
	"Привет, café 🦩",
	"def main(args):\n    return {\"ok\": True}",
}

// CompareTokenizers encodes telling samples, and the given control tokens, with an engine and with encode.
// Both must match control tokens and add nothing. Give the markers that the model's format uses.
func CompareTokenizers(ctx context.Context, tokenize func(context.Context, string) ([]int32, error), encode func(string) []int32, controls []string) error {
	for _, text := range samples {
		if err := compare(ctx, tokenize, encode, text); err != nil {
			return err
		}
	}
	if len(controls) == 0 {
		return nil
	}
	// The control tokens go in one request, and one by one only to name the one that differs.
	if err := compare(ctx, tokenize, encode, strings.Join(controls, "")); !errors.Is(err, ErrOtherTokenizer) {
		return err
	}
	for _, control := range controls {
		if err := compare(ctx, tokenize, encode, control); err != nil {
			return err
		}
	}
	return nil
}

func compare(ctx context.Context, tokenize func(context.Context, string) ([]int32, error), encode func(string) []int32, text string) error {
	theirs, err := tokenize(ctx, text)
	if err != nil {
		return fmt.Errorf("cannot compare tokenizers: %w", err)
	}
	if ours := encode(text); !slices.Equal(theirs, ours) {
		return fmt.Errorf("%w: %q is %v there and %v here; point --model at the model that the engine runs", ErrOtherTokenizer, text, theirs, ours)
	}
	return nil
}
