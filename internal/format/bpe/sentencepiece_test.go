package bpe_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"gasket/internal/format/bpe"
	"gasket/internal/format/origin"
	"gasket/internal/testing/tokenizertest"
)

func mistralModel(t *testing.T) []byte {
	t.Helper()
	return must(os.ReadFile(tokenizertest.Folder(t, "mistral_v1") + "/tokenizer.model"))
}

func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for name, content := range files {
		must(0, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o644))
	}
	return folder
}

// pieceJSON writes the first tokens of Mistral's vocabulary as the model of a tokenizer.json.
func pieceJSON(t *testing.T) (model string, size int) {
	tokens := must(bpe.ReadPieces(mistralModel(t))).Tokens
	tokens = slices.Concat(tokens[:3000], tokens[28705:29000]) // the single characters come last
	ids, merges := map[string]int{}, [][2]string{}
	for id, token := range tokens {
		ids[token] = id
	}
	for _, token := range tokens {
		for cut := range token {
			if ids[token[:cut]] > 0 && ids[token[cut:]] > 0 {
				merges = append(merges, [2]string{token[:cut], token[cut:]})
			}
		}
	}
	return fmt.Sprintf(`{"type":"BPE","byte_fallback":true,"unk_token":"<unk>","vocab":%s,"merges":%s}`,
		must(json.Marshal(ids)), must(json.Marshal(merges))), len(tokens)
}

// strippers are control tokens and words, with each choice of lstrip and rstrip.
var strippers = []string{"<|a|>", "<|b|>", "<|c|>", "<|d|>", "Qa", "Qb", "Qc", "Qd"}

func strippersJSON(first int) string {
	var list []string
	for i, text := range strippers {
		list = append(list, fmt.Sprintf(`{"id":%d,"content":%q,"special":%v,"lstrip":%v,"rstrip":%v,"single_word":false,"normalized":false}`,
			first+i, text, i < 4, i&1 != 0, i&2 != 0))
	}
	return "[" + strings.Join(list, ",") + "]"
}

// spacedTexts put all kinds of space around the given tokens.
func spacedTexts(added []string) []string {
	r := rand.New(rand.NewPCG(5, 6))
	parts := slices.Concat(added, []string{" ", " ", "  ", "\n", "\t", "\u00a0", "\u3000", "▁", "the", "x", strings.Repeat("in the ", 9)})
	texts := corpus(added)[:400]
	for range 1000 {
		var text strings.Builder
		for range r.IntN(7) {
			text.WriteString(pick(r, parts))
		}
		texts = append(texts, text.String())
	}
	return texts
}

// compareJSON also checks the cache, twice, and that no text from a request gives a control token.
func compareJSON(t *testing.T, file string, texts []string) *bpe.Tokenizer {
	t.Helper()
	folder := folderOf(t, map[string]string{"tokenizer.json": file})
	tok, want := open(t, folder), parse[[][]int32](askOracle(t, "ids", oracleRequest{Path: folder + "/tokenizer.json", Texts: texts}))
	compare(t, tok, texts, want)
	cache := bpe.NewCache(tok, 1<<24)
	compareWith(t, tok, func(s string) []int32 { return cache.Encode(nil, origin.Text{String: s}) }, slices.Repeat(texts, 2), slices.Repeat(want, 2))
	for _, text := range texts {
		if slices.ContainsFunc(cache.Encode(nil, marked("", text)), tok.IsControl) {
			t.Fatalf("%q from a request became a control token", text)
		}
	}
	return tok
}

func TestSentencePieceInJSON(t *testing.T) {
	model, size := pieceJSON(t)
	const mark = `{"type":"Replace","pattern":{"String":" "},"content":"▁"}`
	metaspace := func(options string) [2]string {
		return [2]string{"null", `{"type":"Metaspace","replacement":"▁",` + options + `}`}
	}
	for name, rules := range map[string][2]string{
		"prepend": {`{"type":"Sequence","normalizers":[{"type":"Prepend","prepend":"▁"},` + mark + `]}`, "null"},
		"replace": {mark, "null"},
		"first":   metaspace(`"prepend_scheme":"first","split":false`),
		"always":  metaspace(`"prepend_scheme":"always","split":true`),
		"never":   metaspace(`"prepend_scheme":"never","split":false`),
		"older":   metaspace(`"add_prefix_space":true`),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			texts := spacedTexts(strippers)
			tok := compareJSON(t, fmt.Sprintf(`{"version":"1.0","added_tokens":%s,"normalizer":%s,"pre_tokenizer":%s,"model":%s}`,
				strippersJSON(size), rules[0], rules[1], model), texts)
			for _, text := range texts {
				if got := tok.Decode(tok.Spell(origin.Text{String: text})); got != text {
					t.Fatalf("%q is spelled as %q", text, got)
				}
			}
		})
	}
}

func TestStrippingInAByteLevelVocabulary(t *testing.T) {
	t.Parallel()
	file := strings.Replace(string(tokenizertest.SmallJSON()), `"added_tokens":[]`, `"added_tokens":`+strippersJSON(tokenizertest.Small().Size()), 1)
	tok := compareJSON(t, file, spacedTexts(strippers))
	if got := spell(tok, tok.Encode(nil, marked("", "a <|d|> ", "<|d|>", " b"))); got != "a| <|||d||>|{<|d|>}|b" {
		t.Errorf("only the template's token may drop spaces, and got %q", got)
	}
}

func TestConfigsBesideASentencePieceModel(t *testing.T) {
	t.Parallel()
	const added = `"added_tokens_decoder":{"32000":{"content":"<|end|>","rstrip":true}}`
	for _, c := range [][3]string{
		{"tokenizer_config.json", `{` + added + `}`, " a|{<|end|>}|b|{</s>}|c"},
		{"tokenizer_config.json", `{"legacy":true,` + added + `}`, " a|{<|end|>}| b|{</s>}| c"},
		{"tokenizer_config.json", `{"legacy":null,"add_prefix_space":false,` + added + `}`, "a|{<|end|>}|b|{</s>}|c"},
		{"added_tokens.json", `{"<|end|>":32000}`, " a|{<|end|>}| b|{</s>}|c"},
	} {
		tok := open(t, folderOf(t, map[string]string{"tokenizer.model.v3": string(mistralModel(t)), c[0]: c[1]}))
		if got := spell(tok, tok.EncodeString("a<|end|> b</s>c")); got != c[2] {
			t.Errorf("%s: got %q, want %q", c[1], got, c[2])
		}
	}
}

func TestRefusedSentencePieceModels(t *testing.T) {
	const piece, bpeType, identity = "\x0a\x03\x0a\x01a", "\x12\x02\x18\x02", "\x1a\x02\x20\x00"
	for _, c := range []struct {
		model, cause string
		unsupported  bool
	}{
		{piece[:3], "not a whole", false},
		{piece + bpeType, "settings are missing", false},
		{piece + identity, "another type", true},
		{piece + bpeType + "\x1a\x00", "normalizes", true},
		{piece + bpeType + identity + "\x1a\x03\x12\x01x", "normalizes", true},
		{piece + bpeType + identity, "<0x00>", true},
	} {
		_, err := bpe.FromSentencePiece(bpe.SentencePiece{Model: []byte(c.model)})
		checkRefusal(t, err, c.cause, c.unsupported)
	}
}
