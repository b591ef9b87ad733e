package bpe_test

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"gasket/internal/format/bpe"
	"gasket/internal/format/bundle"
	"gasket/internal/testing/testenv"
	"gasket/internal/testing/tokenizertest"
	"gasket/internal/weights/checkpoint"
)

// open reads a folder or a GGUF file as gasket does.
func open(t *testing.T, path string) *bpe.Tokenizer {
	t.Helper()
	tok, err := bundle.LoadTokenizer(must(checkpoint.Open(path)))
	if err != nil {
		t.Fatal(err)
	}
	return tok
}

type vendorAnswer struct {
	IDs      [][]int32        `json:"ids"`
	Controls map[string]int32 `json:"controls"`
	Size     int              `json:"size"`
}

func askVendor(t *testing.T, folder string, texts []string) vendorAnswer {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Python(t), "testdata/vendors.py", folder)
	cmd.Env = append(os.Environ(), "PYTHONPATH="+testenv.Path(t, "vendor-tokenizers/lib"))
	cmd.Stdin, cmd.Stderr = bytes.NewReader(must(json.Marshal(texts))), os.Stderr
	answer, err := cmd.Output()
	if err != nil {
		t.Fatalf("vendors.py %s: %v", folder, err)
	}
	return parse[vendorAnswer](answer)
}

func TestVendorsLayoutsEqualTheirCode(t *testing.T) {
	for _, name := range []string{"tekken", "tekken_v13", "llama3", "llama4", "mistral_v1", "mistral_v7"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			folder := tokenizertest.Folder(t, name)
			tok := open(t, folder)
			// SentencePiece makes its user-defined tokens, which are not special, from any text.
			special := slices.DeleteFunc(tok.Controls(), func(token bpe.AddedToken) bool { return !token.Special })
			texts := corpus(controlTexts(tok)[:min(40, len(special))])
			texts = slices.Delete(texts, 600, 2000) // the long ones come last
			want := askVendor(t, folder, texts)
			compareWith(t, tok, tok.EncodePlain, texts, want.IDs)
			for _, text := range passages {
				if got := tok.DecodeText(tok.EncodePlain(text)); got != text && !strings.Contains(text, "▁") {
					t.Errorf("%q came back as %q", text, got)
				}
			}

			controls := map[string]int32{}
			for _, control := range special {
				controls[control.Text] = tok.EncodeString(control.Text)[0]
			}
			if !maps.Equal(controls, want.Controls) || tok.Size() != want.Size {
				t.Errorf("%d control tokens of %d differ from the vendor's %d of %d", len(controls), tok.Size(), len(want.Controls), want.Size)
			}
			for role, text := range must(checkpoint.Open(folder)).SpecialTokens {
				if _, ok := controls[text]; !ok {
					t.Errorf("%s is %q, which is no control token", role, text)
				}
			}
		})
	}
}

func TestRanksKeepTheirPatternUnderAnyName(t *testing.T) {
	t.Parallel()
	folder, meta := t.TempDir(), tokenizertest.Folder(t, "llama3")
	must(0, os.Symlink(meta+"/tokenizer.model", folder+"/tiktoken.model"))
	tok := open(t, folder)
	compareWith(t, tok, tok.EncodePlain, passages, askVendor(t, meta, passages).IDs)
}
