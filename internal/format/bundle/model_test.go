package bundle_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gasket/internal/format/bundle"
	"gasket/internal/format/spec"
	"gasket/internal/testing/modeltest"
	"gasket/internal/testing/testenv"
	"gasket/internal/testing/tokenizertest"
	"gasket/internal/weights/checkpoint"
)

func load(t *testing.T, path string) (*bundle.Model, error) {
	t.Helper()
	return bundle.Open(path, bundle.Options{})
}

func TestEveryDialectIsDetectedInItsFolder(t *testing.T) {
	for _, name := range spec.Names() {
		t.Run(name, func(t *testing.T) {
			m, err := load(t, modeltest.SmallFolder(t, name))
			if err != nil || m.Dialect.Name != name || m.ContextLength != modeltest.ContextLength {
				t.Fatalf("loaded %+v, %v", m, err)
			}
			t.Run("real", func(t *testing.T) {
				parts := modeltest.RealParts(t, name)
				parts.Dialect = nil
				if got := modeltest.New(t, parts).Dialect.Name; got != name {
					t.Errorf("detected %s", got)
				}
				// A GGUF names its architecture otherwise.
				if parts.Checkpoint.Architectures = nil; modeltest.New(t, parts).Dialect.Name != name {
					t.Error("it is not detected without its architecture")
				}
			})
		})
	}
}

func TestLoadReadsAGGUF(t *testing.T) {
	m, err := load(t, testenv.Path(t, "gguf/smollm2-135m.gguf"))
	if err != nil {
		t.Fatal(err)
	}
	if got := m.Tokenizer.Decode(m.StopIDs); m.Dialect != spec.Plain() || !strings.Contains(got, "<|im_end|>") {
		t.Errorf("%s stops at %s", m.Dialect.Name, got)
	}
}

func TestOtherFamiliesAreUnsupported(t *testing.T) {
	folder := testenv.Path(t, "templates/llama.cpp")
	for file, want := range map[string]string{
		"Qwen-QwQ-32B": "hermes", "Qwen-Qwen2.5-7B-Instruct": "hermes", "Qwen3-Coder": "qwen3_xml", "GLM-4.6": "glm47",
		"MiniMax-M2": "minimax_m2", "NVIDIA-Nemotron-3-Nano-30B-A3B-BF16": "nemotron_v3", "deepseek-ai-DeepSeek-V3.2": "deepseek_v32",
		"google-gemma-2-2b-it": "plain", "microsoft-Phi-3.5-mini-instruct": "plain",
		"meta-llama-Llama-3.1-8B-Instruct": "llama3_json", "mistralai-Mistral-Nemo-Instruct-2407": "mistral", "mistralai-Ministral-3-14B-Reasoning-2512": "mistral",
		"deepseek-ai-DeepSeek-R1-Distill-Qwen-32B": "deepseek_v3", "deepseek-ai-DeepSeek-V3.1": "deepseek_v31", "Kimi-K3": "kimi_k3", "MiniMax-M3": "minimax_m3", "MiniMax-M1": "",
		"muse-glimmer": "", "NVIDIA-Nemotron-Nano-v2": "", "Cohere2MoE": "", "LFM2-8B-A1B": "pythonic", "tencent-Hy3": "",
		"unsloth-Apriel-1.5": "",
	} {
		source, err := os.ReadFile(filepath.Join(folder, file+".jinja"))
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		if d, err := spec.Detect(spec.Evidence{Template: string(source)}); err == nil {
			got = d.Name
		}
		if got != want {
			t.Errorf("%s is taken for %q, not %q", file, got, want)
		}
	}
}

func TestErrorsSayWhy(t *testing.T) {
	for want, c := range map[string]struct {
		change      func(*bundle.Parts)
		unsupported bool
	}{
		`vocabulary has "[TOOL_CALLS]"`: {func(p *bundle.Parts) { p.Tokenizer = tokenizertest.Small("<|im_end|>", "[TOOL_CALLS]") }, true},
		`template has "tools"`:          {func(p *bundle.Parts) { p.Checkpoint.Template += "{{ tools }}" }, true},
		"no chat template":              {func(p *bundle.Parts) { p.Checkpoint.Template = "" }, true},
		"template cannot be read":       {func(p *bundle.Parts) { p.Checkpoint.Template = "{% include 'x' %}" }, true},
		"no end-of-sequence token":      {func(p *bundle.Parts) { p.Checkpoint.SpecialTokens = nil }, true},
		"--chat-template: ":             {func(p *bundle.Parts) { p.ChatTemplate = "{% if" }, false},
		"kwargs must be a JSON object":  {func(p *bundle.Parts) { p.DefaultTemplateArgs = []byte(`[1]`) }, false},
		"top_p must be":                 {func(p *bundle.Parts) { p.GenerationOverride = []byte(`{"top_p":2}`) }, false},
		"max_new_tokens must be":        {func(p *bundle.Parts) { p.GenerationOverride = []byte(`{"max_new_tokens":0}`) }, false},
	} {
		parts := modeltest.SmallParts(t, "plain")
		parts.Dialect, parts.OptionName = nil, func(field string) string {
			return map[string]string{"ChatTemplate": "--chat-template", "DefaultTemplateArgs": "--default-chat-template-kwargs"}[field]
		}
		c.change(&parts)
		if _, err := bundle.New(parts); !strings.Contains(fmt.Sprint(err), want) || errors.Is(err, bundle.ErrUnsupported) != c.unsupported {
			t.Errorf("got %v, want %q (unsupported: %v)", err, want, c.unsupported)
		}
	}
}

func TestOnlyASoundTokenizerIsUnsupported(t *testing.T) {
	for source, unsupported := range map[string]bool{`{"model":{"type":"Unigram","vocab":[]}}`: true, `{"model":`: false} {
		folder := modeltest.SmallFolder(t, "plain")
		if err := os.WriteFile(filepath.Join(folder, "tokenizer.json"), []byte(source), 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := load(t, folder); err == nil || errors.Is(err, bundle.ErrUnsupported) != unsupported {
			t.Errorf("%s gives %v", source, err)
		}
	}
}

func TestStopIDs(t *testing.T) {
	for name, c := range map[string]struct{ listed, want []string }{
		"harmony": {[]string{"<|end|>", "<|return|>"}, []string{"<|return|>", "<|call|>", "<|endoftext|>"}},
		"inkling": {[]string{"<|end_message|>"}, []string{"<|content_model_end_sampling|>"}},
		"hermes":  {[]string{"<|im_start|>"}, []string{"<|im_end|>", "<|endoftext|>", "<|im_start|>"}},
	} {
		parts := modeltest.SmallParts(t, name)
		parts.Checkpoint.EOS = append(parts.Tokenizer.EncodeString(strings.Join(c.listed, "")), 1<<30)
		if m := modeltest.New(t, parts); !slices.Equal(m.StopIDs, m.Tokenizer.EncodeString(strings.Join(c.want, ""))) {
			t.Errorf("%s stops at %s", name, m.Tokenizer.Decode(m.StopIDs))
		}
	}
}

func TestDescribeGivesWhatIsInForce(t *testing.T) {
	parts := modeltest.SmallParts(t, "deepseek_v4")
	parts.Checkpoint.Generation = checkpoint.Generation{Temperature: new(0.6), TopP: new(0.95), TopK: new(20), RepetitionPenalty: new(0.0)}
	parts.GenerationOverride = []byte(`{"temperature":0,"top_k":-1,"max_new_tokens":512,"do_sample":true}`)
	parts.DefaultTemplateArgs = []byte(`{"reasoning_effort":"max"}`)
	m := modeltest.New(t, parts)
	s := m.Sampling
	const want = "[dialect=deepseek_v4 thinking=on effort=max] 0 0.95 0 0 1 0 0 512"
	got := fmt.Sprint(m.Describe(), *s.Temperature, *s.TopP, *s.TopK, *s.MinP, *s.RepetitionPenalty, *s.PresencePenalty, *s.FrequencyPenalty, m.MaxTokens)
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := fmt.Sprint(modeltest.Small(t, "deepseek_v32").Describe()); !strings.Contains(got, "thinking=off") {
		t.Errorf("got %s", got)
	}
}
