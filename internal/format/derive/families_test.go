package derive_test

import (
	"os"
	"testing"

	"gasket/internal/format/derive"
	"gasket/internal/format/spec"
	"gasket/internal/testing/testenv"
)

// A family's file knows more than its template shows, so none of these may give way to a derived dialect.
func TestFamiliesOfOtherShapesPassTheirProof(t *testing.T) {
	for file, want := range map[string]string{
		"mistralai-Mistral-Nemo-Instruct-2407": "mistral", "Mistral-Small-3.2-24B-Instruct-2506": "mistral",
		"unsloth-mistral-Devstral-Small-2507": "mistral", "mistralai-Ministral-3-14B-Reasoning-2512": "mistral",
		"meta-llama-Llama-3.1-8B-Instruct": "llama3_json", "meta-llama-Llama-3.3-70B-Instruct": "llama3_json",
		"LFM2-8B-A1B": "pythonic", "LFM2.5-8B-A1B": "pythonic",
		"deepseek-ai-DeepSeek-R1-Distill-Llama-8B": "deepseek_v3", "deepseek-ai-DeepSeek-R1-Distill-Qwen-32B": "deepseek_v3",
		"deepseek-ai-DeepSeek-V3.1": "deepseek_v31", "Kimi-K3": "kimi_k3", "MiniMax-M3": "minimax_m3",
	} {
		template, err := os.ReadFile(testenv.Path(t, "templates/llama.cpp/"+file+".jinja"))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := derive.Choose(derive.Source{Template: string(template)}, spec.Evidence{Template: string(template)}); err != nil {
			t.Errorf("%s: %v", file, err)
		} else if got.Name != want {
			t.Errorf("%s gets %s: %v", file, got.Name, got.Displaced)
		}
	}
}
