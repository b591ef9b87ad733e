package contract

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gasket/internal/testing/e2e"
	"gasket/internal/testing/testenv"
)

// family is a large model as vLLM's front end meets it: the real vocabulary and the usual parser flags.
// The weights are random, so whatever is valid in a reply is a grammar's doing.
type family struct {
	dialect, vocabulary string
	size, eos           int
	flags               string
}

var (
	deepSeek = &family{"deepseek_v4", "deepseek_v4", 129280, 1,
		" --load-format dummy --tokenizer-mode deepseek_v4 --reasoning-parser deepseek_v4 --tool-call-parser deepseek_v4 --enable-auto-tool-choice"}
	gptOSS = &family{"harmony", "gptoss", 201088, 200002, " --load-format dummy --reasoning-parser openai_gptoss"}
)

func (f *family) folder(t *testing.T) string {
	folder := t.TempDir()
	for _, name := range []string{"tokenizer.json", "tokenizer_config.json"} {
		must(t, os.Symlink(testenv.Path(t, "tokenizers/"+f.vocabulary+"/"+name), filepath.Join(folder, name)))
	}
	config := fmt.Appendf(nil, `{"architectures":["LlamaForCausalLM"],"model_type":"llama","num_hidden_layers":1,"hidden_size":64,
		"intermediate_size":64,"num_attention_heads":1,"max_position_embeddings":4096,"vocab_size":%d,"eos_token_id":%d}`, f.size, f.eos)
	must(t, os.WriteFile(filepath.Join(folder, "config.json"), config, 0o600))
	return folder
}

func (e *running) familyThroughGasket(t *testing.T) {
	g := e.serve(t, "--dialect", e.family.dialect, "--reasoning-budget", "4")
	if strings.Contains(g.Log(), unenforced) {
		t.Error("the engine's parser holds grammars back")
	}
	for _, effort := range []string{"high", "none"} {
		t.Run("effort "+effort, func(t *testing.T) {
			reasoning := `"reasoning_effort":"` + effort + `"`
			wantCode(t, g.ask(t, e2e.Body("Say hi.", greedy, reasoning, format, `"max_tokens":200`), "stop").Content)
			g.wantCall(t, e2e.Body("Say hi.", greedy, reasoning, tools, `"tool_choice":"required"`, e2e.Streamed))
		})
	}
}
