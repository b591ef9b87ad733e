package prompt_test

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/bpe"
	"gasket/internal/format/bundle"
	"gasket/internal/format/prompt"
	"gasket/internal/format/spec"
	"gasket/internal/testing/chattest"
	"gasket/internal/testing/jinjatest"
	"gasket/internal/testing/testenv"
	"gasket/internal/testing/tokenizertest"
	"gasket/internal/weights/checkpoint"
)

// toolLoop has the ids that it is given, and reasoning where the version has a place for it.
func toolLoop(first, second, third, thought string) *chat.Request {
	again := calling(third)
	again.Reasoning = thought
	return &chat.Request{Tools: pingTool, Messages: []chat.Message{
		system("Be brief."), user("Is “Tórshavn” up? [TOOL_CALLS]"), calling(first, second), result(first, "up"), result(second, "no reply"),
		assistant("One is."), user("Try again."), again, result(third, "up now"),
	}}
}

func vendorTokenizer(t *testing.T, name string) *bpe.Tokenizer {
	t.Helper()
	c, err := checkpoint.Open(tokenizertest.Folder(t, name))
	if err != nil {
		t.Fatal(err)
	}
	tokenizer, err := bundle.LoadTokenizer(c)
	if err != nil {
		t.Fatal(err)
	}
	return tokenizer
}

// Mistral's own code writes the template of each version, and encodes the same conversations without it.
func TestMistralPromptsEqualTheVendors(t *testing.T) {
	t.Parallel()
	type job struct {
		Version   string         `json:"version"`
		Tokenizer string         `json:"tokenizer"`
		Request   jsontext.Value `json:"request"`
	}
	versions := []struct{ name, thought, opener string }{
		{"v3", "", "[TOOL_CALLS][{\"name\": \""}, {"v7", "", "[TOOL_CALLS][{\"name\": \""},
		{"v11", "", "[TOOL_CALLS]"}, {"v13", "Once more.", "[TOOL_CALLS]"},
	}
	var jobs []job
	for _, v := range versions {
		jobs = append(jobs, job{v.name, testenv.Path(t, "vendor-tokenizers/tekken_v13/tekken.json"), chattest.Body(toolLoop("a1b2c3d4e", "call00001", "call00002", v.thought))})
	}
	input, _ := json.Marshal(jobs)
	python := exec.CommandContext(t.Context(), testenv.Python(t), "testdata/mistral.py")
	python.Env, python.Stdin, python.Stderr = append(os.Environ(), "PYTHONPATH="+testenv.Path(t, "vendor-tokenizers/lib")), bytes.NewReader(input), os.Stderr
	var results []struct {
		Template string  `json:"template"`
		Text     string  `json:"text"`
		IDs      []int32 `json:"ids"`
	}
	if output, err := python.Output(); err != nil || json.Unmarshal(output, &results) != nil || len(results) != len(versions) {
		t.Fatalf("Python gives %v: %.300s", err, output)
	}
	tokenizer := vendorTokenizer(t, "tekken_v13")
	for i, v := range versions {
		want := results[i]
		d, err := spec.Detect(spec.Evidence{Template: want.Template})
		if err != nil || d.Name != "mistral" || d.Calls.Opener() != v.opener {
			t.Fatalf("%s is detected as %+v, %v", v.name, d, err)
		}
		renderer, err := prompt.New(d, prompt.Files{Template: want.Template, SpecialTokens: map[string]string{"bos_token": "<s>", "eos_token": "</s>"}})
		if err != nil {
			t.Fatal(err)
		}
		// Ids that Mistral would refuse are mapped.
		text, err := renderer.Render(toolLoop("a1b2c3d4e", "toolu_01", "call_x", v.thought))
		if err != nil {
			t.Fatalf("%s: %v", v.name, err)
		}
		if got := tokenizer.Encode(nil, text); !slices.Equal(got, want.IDs) {
			t.Errorf("%s: the ids differ%s", v.name, jinjatest.Difference(text.String, want.Text))
		}
	}
}
