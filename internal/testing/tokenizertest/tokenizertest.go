// Package tokenizertest provides tokenizers for tests: a small one that needs no files, and the installed real ones.
package tokenizertest

import (
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"gasket/internal/format/bpe"
	"gasket/internal/testing/testenv"
)

// Names lists the tokenizers that Real can load.
var Names = []string{
	"gptoss", "deepseek_v4", "deepseek_v41", "deepseek_v32", "qwen3", "smollm2", "qwen3_5",
	"glm5", "kimi_k2", "minimax_m2", "gemma4", "nemotron", "inkling",
}

var loaders sync.Map

// Real returns an installed tokenizer, which it loads once in a process. See testenv.Path for when it is missing.
func Real(tb testing.TB, name string) *bpe.Tokenizer {
	tb.Helper()
	path := testenv.Path(tb, "tokenizers/"+name+"/tokenizer.json")
	load, _ := loaders.LoadOrStore(name, sync.OnceValues(func() (*bpe.Tokenizer, error) {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		return bpe.FromJSON(data)
	}))
	t, err := load.(func() (*bpe.Tokenizer, error))()
	if err != nil {
		tb.Fatalf("%s: %v", path, err)
	}
	return t
}

// Folder returns an installed folder that holds a tokenizer in its vendor's own layout, and no template:
// "tekken" (Mistral Nemo's), "tekken_v13", "mistral_v1", "mistral_v3", "mistral_v7", "llama3" or "llama4".
func Folder(tb testing.TB, name string) string {
	tb.Helper()
	return testenv.Path(tb, "vendor-tokenizers/"+name)
}

// Small returns a byte-level BPE with Qwen's split pattern and a few hundred merges. Ids below 256 are
// the bytes, and the control tokens come last, in the order given. Like a real vocabulary, it has
// tokens that straddle the edges of markup, such as `">` and `.` with a newline, and `.</`.
func Small(controls ...string) *bpe.Tokenizer {
	t, err := bpe.FromJSON(SmallJSON(controls...))
	if err != nil {
		panic(err)
	}
	return t
}

const smallFile = `{"version":"1.0","added_tokens":ADDED,"normalizer":null,"post_processor":null,
"pre_tokenizer":{"type":"Sequence","pretokenizers":[
{"type":"Split","behavior":"Isolated","invert":false,"pattern":{"Regex":
"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"}},
{"type":"ByteLevel","add_prefix_space":false,"trim_offsets":false,"use_regex":false}]},
"decoder":{"type":"ByteLevel","add_prefix_space":false,"trim_offsets":false,"use_regex":false},
"model":{"type":"BPE","ignore_merges":false,"vocab":VOCAB,"merges":MERGES}}`

type addedToken struct {
	ID         int    `json:"id"`
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"`
	LStrip     bool   `json:"lstrip"`
	RStrip     bool   `json:"rstrip"`
	Normalized bool   `json:"normalized"`
	Special    bool   `json:"special"`
}

// SmallJSON returns the tokenizer.json of Small.
func SmallJSON(controls ...string) []byte {
	vocabulary := smallVocabulary()
	var added []addedToken
	seen := map[string]bool{"": true}
	for _, control := range controls {
		if !seen[control] {
			seen[control] = true
			added = append(added, addedToken{ID: len(vocabulary.ids) + len(added), Content: control, Special: true})
		}
	}
	return []byte(strings.NewReplacer(
		"ADDED", marshal(added), "VOCAB", marshal(vocabulary.ids), "MERGES", marshal(vocabulary.merges),
	).Replace(smallFile))
}

func marshal(value any) string {
	data, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		panic(err)
	}
	return string(data)
}
