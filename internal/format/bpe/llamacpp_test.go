package bpe_test

import (
	"bytes"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"gasket/internal/format/bpe"
	"gasket/internal/testing/testenv"
	"gasket/internal/weights/gguf"
)

const separator = "<|endoftext|>"

// compareGGUF writes a GGUF, and has llama.cpp and gasket encode the texts with it.
func compareGGUF(t *testing.T, v bpe.Vocabulary, texts []string) {
	t.Helper()
	var file gguf.Builder
	file.String("general.architecture", "llama")
	file.String("general.name", v.Name)
	file.String("tokenizer.ggml.model", v.Model)
	file.String("tokenizer.ggml.pre", v.Pre)
	file.Strings("tokenizer.ggml.tokens", append(slices.Clone(v.Tokens), separator))
	file.Int32s("tokenizer.ggml.token_type", append(slices.Clone(v.Types), 3))
	if v.Scores != nil {
		file.Float32s("tokenizer.ggml.scores", append(slices.Clone(v.Scores), 0))
	} else {
		file.Strings("tokenizer.ggml.merges", v.Merges)
	}
	if v.NoPrefixSpace {
		file.Number("tokenizer.ggml.add_space_prefix", gguf.Bool, 0)
	}
	var data, log bytes.Buffer
	must(0, file.Write(&data))
	path := filepath.Join(folderOf(t, map[string]string{"model.gguf": data.String()}), "model.gguf")

	program := filepath.Join(filepath.Dir(testenv.LlamaServer(t)), "llama-tokenize")
	cmd := exec.CommandContext(t.Context(), program, "--model", path, "--stdin", "--ids", "--no-bos", "--no-escape")
	cmd.Stdin, cmd.Stderr = strings.NewReader(strings.Join(texts, separator)+separator), &log
	answer, err := cmd.Output()
	if strings.Contains(log.String(), "unknown pre-tokenizer type") {
		t.Skip("the installed llama.cpp is older than this name")
	} else if err != nil {
		t.Fatalf("%v\n%s", err, &log)
	}
	var want [][]int32
	for ids := parse[[]int32](answer); len(ids) > 0; {
		end := slices.Index(ids, int32(len(v.Tokens)))
		want, ids = append(want, ids[:end]), ids[end+1:]
	}
	compare(t, open(t, path), texts, want)
}

func TestSentencePieceInGGUF(t *testing.T) {
	v := must(bpe.ReadPieces(mistralModel(t)))
	v.Model = "llama"
	v.Tokens, v.Types, v.Scores = append(v.Tokens, "<|end|>", "Qa"), append(v.Types, 3, 4), append(v.Scores, 0, 0)
	for _, v.Name = range []string{"Mistral", "Phi-3 Mini", "Gemma"} {
		v.NoPrefixSpace = v.Name == "Gemma"
		t.Run(v.Name, func(t *testing.T) { compareGGUF(t, v, spacedTexts([]string{"<s>", "</s>", "<|end|>", "Qa"})) })
	}
}

func TestPreTokenizerNamesEqualLlamaCpp(t *testing.T) {
	r := rand.New(rand.NewPCG(8, 9))
	texts := append(slices.Clone(passages), "a  1234567 12345,678x"+strings.Repeat(" ", 600)+"y", "<sentinel:12>IMGIMGABZ (a|b) 'LL")
	for range 500 {
		texts = append(texts, atomSoup(r, 10))
	}
	// llama.cpp does not fold the long s, and its Unicode is older.
	texts = slices.DeleteFunc(texts, func(s string) bool { return strings.ContainsAny(s, "ſ\u1c89🫩") })
	ascii := slices.DeleteFunc(slices.Clone(texts), func(s string) bool { return strings.ContainsFunc(s, func(r rune) bool { return r > 0x7f }) })
	v := pairVocabulary(texts)
	v.Tokens = append(v.Tokens, "Ġquick") // only ignore_merges finds it
	v.Types = slices.Repeat([]int32{1}, len(v.Tokens))
	for _, name := range bpe.PreTokenizerNames() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v, texts := v, texts
			v.Pre = name
			// Where llama.cpp only approximates a vendor's rules, gasket follows the vendor.
			switch name {
			case "pixtral":
				t.Skip("llama.cpp splits it as Llama 3, and Mistral as tekken")
			case "gpt-4o", "llama4", "glm4", "chatglm-bpe", "smaug-bpe": // their tokenizer.json has ignore_merges
				texts = ascii[1:]
			case "qwen2", "deepseek-r1-qwen", "qwen35", "seed-coder", "minimax-m2", // it has NFC
				"tekken", "kanana2", "talkie", "granite-embed-multi-97m", // llama.cpp knows case only in ASCII
				"deepseek-llm", "deepseek-coder": // and takes any wide space for a narrow one
				texts = ascii
			case "kimi-k2", "youtu", "tiny_aya", "cohere2moe": // here it knows no case at all
				texts = slices.DeleteFunc(slices.Clone(texts), func(s string) bool {
					return strings.ContainsFunc(s, func(r rune) bool { return unicode.In(r, unicode.Lu, unicode.Lt, unicode.M, unicode.Han) })
				})
			}
			compareGGUF(t, v, texts)
		})
	}
}
