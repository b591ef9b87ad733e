package bpe_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"gasket/internal/format/bpe"
	"gasket/internal/testing/testenv"
	"gasket/internal/testing/tokenizertest"
)

type oracleRequest struct {
	Path     string   `json:"path,omitzero"`
	Patterns []string `json:"patterns,omitzero"`
	Texts    []string `json:"texts"`
	Known    []string `json:"known,omitzero"`
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func askOracle(tb testing.TB, command string, request oracleRequest) []byte {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), testenv.Python(tb), "testdata/oracle.py", command)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(must(json.Marshal(request))), os.Stderr
	answer, err := cmd.Output()
	if err != nil {
		tb.Fatalf("oracle.py %s: %v", command, err)
	}
	return answer
}

func parse[T any](data []byte) (value T) {
	must(0, json.Unmarshal(data, &value))
	return value
}

// referenceIDs keeps the answer beside the tokenizer, so installing that again discards it.
func referenceIDs(t *testing.T, name string, texts []string) [][]int32 {
	t.Helper()
	path := testenv.Path(t, "tokenizers/"+name+"/tokenizer.json")
	key := sha256.Sum256(slices.Concat(must(json.Marshal(texts)),
		must(os.ReadFile("testdata/oracle.py")), must(os.ReadFile(testenv.Path(t, "python/.installed")))))
	saved := filepath.Join(filepath.Dir(path), fmt.Sprintf("ids-%x.json", key[:8]))
	var ids [][]int32
	if answer, err := os.ReadFile(saved); err == nil && json.Unmarshal(answer, &ids) == nil {
		return ids
	}
	answer := askOracle(t, "ids", oracleRequest{Path: path, Texts: texts})
	_ = os.WriteFile(saved, answer, 0o644) // a read-only cache only costs time
	return parse[[][]int32](answer)
}

func compare(t *testing.T, tok *bpe.Tokenizer, texts []string, want [][]int32) {
	t.Helper()
	compareWith(t, tok, tok.EncodeString, texts, want)
}

func compareWith(t *testing.T, tok *bpe.Tokenizer, encode func(string) []int32, texts []string, want [][]int32) {
	t.Helper()
	wrong := 0
	for i, text := range texts {
		got := encode(text)
		if slices.Equal(got, want[i]) {
			continue
		}
		at := 0
		for at < min(len(got), len(want[i])) && got[at] == want[i][at] {
			at++
		}
		if wrong++; wrong <= 3 {
			t.Errorf("%+.120q from token %d:\n got %v %+.30q\nwant %v %+.30q", text, at,
				got[at:min(at+6, len(got))], tok.Decode(got[at:]), want[i][at:min(at+6, len(want[i]))], tok.Decode(want[i][at:]))
		}
	}
	if wrong > 0 {
		t.Errorf("%d of %d texts differ", wrong, len(texts))
	}
}

func controlTexts(tok *bpe.Tokenizer) (texts []string) {
	for _, control := range tok.Controls() {
		texts = append(texts, control.Text)
	}
	return texts
}

func TestIDsEqualTheReference(t *testing.T) {
	for _, name := range tokenizertest.Names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tok := tokenizertest.Real(t, name)
			texts := corpus(controlTexts(tok))
			compare(t, tok, texts, referenceIDs(t, name, texts))

			if ids := tok.EncodePlain(strings.Join(controlTexts(tok), "")); slices.ContainsFunc(ids, tok.IsControl) {
				t.Error("plain text became a control token")
			}
			if text := "Grüße,\t世界 🫩\n\n  x"; tok.Decode(tok.EncodePlain(text)) != text {
				t.Errorf("%q came back as %q", text, tok.Decode(tok.EncodePlain(text)))
			}
		})
	}
}

func TestSmallEqualsTheReference(t *testing.T) {
	t.Parallel()
	controls := []string{"<|a|>", "<|a|>b", "[x]"}
	path := filepath.Join(t.TempDir(), "tokenizer.json")
	must(0, os.WriteFile(path, tokenizertest.SmallJSON(controls...), 0o644))
	texts := corpus(controls)
	compare(t, tokenizertest.Small(controls...), texts, parse[[][]int32](askOracle(t, "ids", oracleRequest{Path: path, Texts: texts})))
}

func TestTiktokenEqualsTheReference(t *testing.T) {
	t.Parallel()
	added := tokenizertest.Real(t, "kimi_k2").Controls()
	tok := must(bpe.FromTiktoken(must(os.ReadFile(testenv.Path(t, "tokenizers/kimi_k2/tiktoken.model"))), added))
	texts := corpus(controlTexts(tok))
	compare(t, tok, texts, referenceIDs(t, "kimi_k2", texts))
}

// llama.cpp recorded these ids from Google's own tokenizer.
func TestGemmaEqualsRecordedIDs(t *testing.T) {
	t.Parallel()
	path := testenv.Path(t, "tokenizers/gemma4/ggml-vocab-gemma-4.gguf")
	texts := strings.Split(string(must(os.ReadFile(path+".inp"))), "\n__ggml_vocab_test__\n")
	var want [][]int32
	for line := range strings.Lines(string(must(os.ReadFile(path + ".out")))) {
		var ids []int32
		for _, field := range strings.Fields(line) {
			ids = append(ids, int32(must(strconv.Atoi(field))))
		}
		want = append(want, ids)
	}
	if len(want) < 40 {
		t.Fatalf("only %d recorded texts", len(want))
	}
	compare(t, tokenizertest.Real(t, "gemma4"), texts[:len(want)], want)
}

// A vocabulary hides most wrong cuts, as few merges cross them. This compares the cuts themselves.
func TestPiecesEqualThePatterns(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(3, 4))
	texts := slices.Clone(passages)
	for range 5000 {
		texts = append(texts, atomSoup(r, 10))
	}
	patterns, scanners := bpe.Splitters()
	for i, split := range scanners {
		got, known := make([][]string, len(texts)), map[string]bool{}
		for j, text := range texts {
			got[j] = pieces(split, text)
			for _, piece := range got[j] {
				known[piece] = true
			}
		}
		request := oracleRequest{Patterns: patterns[i], Texts: texts, Known: slices.Collect(maps.Keys(known))}
		want := parse[[][]string](askOracle(t, "pieces", request))
		for j := range texts {
			if !slices.Equal(got[j], want[j]) {
				t.Errorf("%q:\n got %+q\nwant %+q", patterns[i], got[j], want[j])
				break
			}
		}
	}
}
