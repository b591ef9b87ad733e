package bundle_test

import (
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/format/bundle"
	"gasket/internal/testing/modeltest"
)

func TestEveryModelPassesItsCheck(t *testing.T) {
	forEveryModel(t, func(t *testing.T, m *bundle.Model) {
		read := 0
		for _, result := range m.Check() {
			if result.Differences != nil {
				t.Errorf("%s: %q: %q", result.Sample, result.Output, result.Differences)
			} else if result.Skipped == "" {
				read++
			}
		}
		if m.Template() != "" && (m.Dialect.HasCalls() && read < 8 || read == 0) {
			t.Errorf("only %d samples were tried", read)
		}
	})
}

func TestTheVocabularyDoesNotChangeWhatIsDerived(t *testing.T) {
	for _, name := range []string{"hermes", "qwen3_xml", "glm47", "minimax_m2", "gemma4", "kimi_k2"} {
		d, err := bundle.Derive(modeltest.SmallFolder(t, name), bundle.Options{})
		if known := modeltest.Small(t, name).Dialect; err != nil || d.Calls.Head != known.Calls.Head || d.Reasoning.Open != known.Reasoning.Open {
			t.Errorf("%s: got %+v, %v", name, d, err)
		}
	}
}

func TestOnlyGptOssIsToldThatItIsChatGPT(t *testing.T) {
	const template = `{% for m in messages %}<|start|>{{ m.role }}{{ '<|channel|>final' if m.role == 'assistant' }}<|message|>{{ m.content }}` +
		`{{ '<|return|>' if loop.last and m.role == 'assistant' else '<|end|>' }}{% endfor %}{{ '<|start|>assistant' if add_generation_prompt }}`
	for architecture, want := range map[string]bool{"GptOssForCausalLM": true, "OtherForCausalLM": false} {
		parts := modeltest.SmallParts(t, "harmony")
		parts.Dialect, parts.Checkpoint.Architectures, parts.Checkpoint.Template = nil, []string{architecture}, template
		m := modeltest.New(t, parts)
		p, err := m.Prompt(&chat.Request{Messages: []chat.Message{{Role: chat.User, Content: "Hi"}}})
		if err != nil || m.Dialect.Name != "harmony" || strings.Contains(p.Text.String, "ChatGPT") != want {
			t.Errorf("%s: %s gives %+v, %v", architecture, m.Dialect.Name, p, err)
		}
	}
}
