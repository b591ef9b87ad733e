package identity

import (
	"context"
	"errors"
	"strings"
	"testing"

	"gasket/internal/testing/enginetest"
)

func TestMismatch(t *testing.T) {
	for _, c := range []struct {
		name, root string
		warns      bool
	}{
		{"openai/gpt-oss-120b", "Qwen/Qwen3-0.6B", true},
		{"gpt-oss", "/hub/models--Qwen--Qwen3-0.6B/snapshots/c1899de", true},
		{"deepseek-v4", "/srv/deepseek/gemma-4-e2b.gguf", true},
		{"gpt-oss-120b", "openai/gpt-oss-120b", false},
		{"gpt-oss-120b", "/model", false},
		{"default", "Qwen/Qwen3-8B", false},
		{"qwen-small", "deepseek-ai/DeepSeek-R1-Distill-Qwen-7B", false},
		{"qwen3", "/opt/llama.cpp/models/q8.gguf", false},
		{"qwen3", "/home/sophie/.ollama/blobs/sha256-00", false},
	} {
		if warning := Mismatch(c.name, c.root); (warning != "") != c.warns {
			t.Errorf("%s over %s: %q", c.name, c.root, warning)
		}
	}
}

func TestCompareTokenizers(t *testing.T) {
	controls := []string{"<think>", "</think>"}
	compareWith := func(encode func(string) []int32, failure error) error {
		tokenize := func(_ context.Context, text string) ([]int32, error) { return encode(text), failure }
		return CompareTokenizers(t.Context(), tokenize, enginetest.ByteTokenizer(controls...).EncodeString, controls)
	}
	same := enginetest.ByteTokenizer(controls...).EncodeString
	if err := compareWith(same, nil); err != nil {
		t.Error(err)
	}
	if err := compareWith(same, errors.New("down")); err == nil || errors.Is(err, ErrOtherTokenizer) {
		t.Errorf("an engine that is down: %v", err)
	}
	for culprit, other := range map[string][]string{
		`"</think>"`: {"<think>", "<other>", "</think>"},
		"1234":       {"<think>", "</think>", "123"},
		"你好":         {"<think>", "</think>", "世界"},
	} {
		if err := compareWith(enginetest.ByteTokenizer(other...).EncodeString, nil); !errors.Is(err, ErrOtherTokenizer) || !strings.Contains(err.Error(), culprit) {
			t.Errorf("want %s named: %v", culprit, err)
		}
	}
}
