package checkpoint

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"

	"gasket/internal/testing/testenv"
	"gasket/internal/weights/gguf"
)

type files map[string]string

func (f files) folder(tb testing.TB) string {
	dir := tb.TempDir()
	for name, content := range f {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o666)); err != nil {
			tb.Fatal(err)
		}
	}
	return dir
}

func open(t *testing.T, path string) (Checkpoint, *TokenizerSource) {
	t.Helper()
	c, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	source, err := c.Tokenizer()
	if err != nil {
		t.Fatal(err)
	}
	c.Path, c.tokenizer = "", nil
	if len(c.SpecialTokens) == 0 {
		c.SpecialTokens = nil
	}
	return *c, source
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestFolder(t *testing.T) {
	const byteOrderMark = "\ufeff"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`{"architectures":["A"]}`)
	for name, c := range map[string]struct {
		files files
		want  Checkpoint
	}{
		"a tokenizer alone": {files{}, Checkpoint{}},
		"both lists of stop ids": {files{
			configFile:     `{"eos_token_id":2,"max_position_embeddings":4096,"vision_config":null}`,
			generationFile: `{"eos_token_id":[7,2],"temperature":0.6,"top_k":20,"top_p":null}`,
		}, Checkpoint{EOS: []int32{2, 7}, ContextLength: 4096, Generation: Generation{Temperature: new(0.6), TopK: new(20)}}},
		"a multimodal model": {files{
			configFile: `{"architectures":["Outer"],"eos_token_id":null,"vision_config":{"depth":2},"audio_config":{},
				"text_config":{"architectures":["Inner"],"max_position_embeddings":512,"eos_token_id":[1]}}`,
		}, Checkpoint{Architectures: []string{"Outer", "Inner"}, ContextLength: 512, Images: true, Audio: true, EOS: []int32{1}}},
		"what Python and Windows write": {files{
			configFile:          utf16,
			generationFile:      byteOrderMark + `{"limit":[-Infinity,NaN],"top_k":1,"top_k":2.0,"eos_token_id":3.0}`,
			tokenizerConfigFile: `{"model_max_length":Infinity,"chat_template":"\"NaN\" Infinity"}`,
		}, Checkpoint{Architectures: []string{"A"}, EOS: []int32{3}, Template: `"NaN" Infinity`, Generation: Generation{TopK: new(2)}}},
		"special tokens": {files{
			specialTokensFile:   `{"bos_token":"old","unk_token":"<unk>"}`,
			tokenizerConfigFile: `{"add_bos_token":true,"bos_token":{"content":"<s>"},"eos_token":"</s>","pad_token":null}`,
		}, Checkpoint{SpecialTokens: map[string]string{"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}}},
		"named templates": {files{
			tokenizerConfigFile: `{"chat_template":[{"name":"tool_use","template":"T"},{"name":"default","template":"D"},{"name":"rag","template":"R"}]}`,
			templateJSONFile:    `{"chat_template":"processor"}`,
		}, Checkpoint{Template: "D", ToolTemplate: "T"}},
		"template files": {files{
			tokenizerConfigFile: `{"chat_template":"stale"}`, templateFile: byteOrderMark + "D", toolTemplateFile: "T",
		}, Checkpoint{Template: "D", ToolTemplate: "T"}},
		"the processor's template": {files{
			tokenizerConfigFile: `{"chat_template":null}`, templateJSONFile: `{"chat_template":"P"}`,
		}, Checkpoint{Template: "P"}},
	} {
		t.Run(name, func(t *testing.T) {
			c.files[tokenizerFile] = byteOrderMark + "{}"
			got, source := open(t, c.files.folder(t))
			equal(t, got, c.want)
			equal(t, string(source.JSON), "{}")
		})
	}
}

func TestTiktoken(t *testing.T) {
	_, source := open(t, files{
		tiktokenFile:        "IQ== 0\n",
		tokenizerConfigFile: `{"added_tokens_decoder":{"10":{"content":"<think>"},"9":{"content":"[EOS]","special":true}}}`,
	}.folder(t))
	equal(t, string(source.Tiktoken), "IQ== 0\n")
	equal(t, source.Added, []AddedToken{{ID: 9, Text: "[EOS]", Special: true}, {ID: 10, Text: "<think>"}})
}

func TestOnlyTheTokenizerThatIsReadIsNeeded(t *testing.T) {
	equal(t, Needed([]string{modelFile, addedTokensFile, tekkenFile, tokenizerFile, configFile, "README.md"}), []string{configFile, tokenizerFile})
	equal(t, Needed([]string{modelFile, addedTokensFile, modelFile + ".v3"}), []string{addedTokensFile, modelFile})
}

func TestAGGUFComesBeforeAStrayTokenizer(t *testing.T) {
	equal(t, HasTokenizer(files{modelFile: "\n"}.folder(t)), true)
	equal(t, HasTokenizer(files{modelFile: "\n", "model.gguf": ""}.folder(t)), false)
	equal(t, HasTokenizer(files{modelFile: "\n", "model.gguf": "", tokenizerConfigFile: "{}"}.folder(t)), true)
}

func TestErrorsNameTheFileAndTheCause(t *testing.T) {
	for content, cause := range map[string]string{
		"version https://git-lfs.github.com/spec/v1\noid sha256:0\n": "LFS pointer",
		"\n<!DOCTYPE html><html>":                                    "web page",
		"":                                                           "empty",
		"\x00\x00\x00\x00":                                           "zeros",
	} {
		for _, name := range []string{configFile, tokenizerFile, templateFile, "m.gguf"} {
			broken := files{tokenizerFile: "{}"}
			broken[name] = content
			path := broken.folder(t)
			if gguf.HasExtension(name) {
				path = filepath.Join(path, name)
			}
			c, err := Open(path)
			if err == nil {
				_, err = c.Tokenizer()
			}
			if err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s holding %q: got %v", name, content, err)
			}
		}
	}

	dir := files{tokenizerFile: "{}"}.folder(t)
	if err := os.Symlink("../blobs/gone", filepath.Join(dir, generationFile)); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(dir); !errors.Is(err, ErrDanglingLink) {
		t.Errorf("a dangling link: got %v", err)
	}
	if _, err := Open(t.TempDir()); err == nil || !strings.Contains(err.Error(), tokenizerFile) {
		t.Errorf("an empty folder: got %v", err)
	}
}

func sampleGGUF() []byte {
	var b gguf.Builder
	b.String("general.architecture", "gpt-oss")
	b.Uint32("gpt-oss.context_length", 2048)
	b.Float32("general.sampling.temp", 0.6)
	b.Number("general.sampling.top_k", gguf.Int32, 40)
	b.String("tokenizer.chat_template", "D")
	b.String("tokenizer.ggml.model", "gpt2")
	b.Strings("tokenizer.ggml.tokens", []string{"a", "<s>", "</s>", "<eot>"})
	b.Int32s("tokenizer.ggml.token_type", []int32{1, 3, 3, 4})
	b.Strings("tokenizer.ggml.merges", []string{"a a"})
	for i, name := range []string{"bos", "eos", "eot", "eom"} {
		b.Uint32("tokenizer.ggml."+name+"_token_id", i+1)
	}
	var file bytes.Buffer
	_ = b.Write(&file)
	return file.Bytes()
}

func TestGGUFByALaterPart(t *testing.T) {
	dir := files{"m-00001-of-00002.gguf": string(sampleGGUF()), "m-00002-of-00002.gguf": "GGUF"}.folder(t)
	got, source := open(t, filepath.Join(dir, "m-00002-of-00002.gguf"))
	equal(t, got, Checkpoint{
		Architectures: []string{"gpt-oss"}, ContextLength: 2048, Template: "D", EOS: []int32{2, 3},
		SpecialTokens: map[string]string{"bos_token": "<s>", "eos_token": "</s>"},
		Generation:    Generation{Temperature: new(0.6), TopK: new(40)},
	})
	equal(t, *source.Vocabulary, Vocabulary{
		Model: "gpt2", Tokens: []string{"a", "<s>", "</s>", "<eot>"}, Types: []int32{1, 3, 3, 4}, Merges: []string{"a a"},
	})
}

func TestRealFolderAndItsGGUFAgree(t *testing.T) {
	folder, _ := open(t, testenv.Path(t, "smollm2-135m"))
	file, source := open(t, testenv.Path(t, "gguf/smollm2-135m.gguf"))
	for _, c := range []Checkpoint{folder, file} {
		equal(t, c.ContextLength, 8192)
		equal(t, c.EOS, []int32{2})
		equal(t, c.SpecialTokens["eos_token"], "<|im_end|>")
		equal(t, strings.Contains(c.Template, "named SmolLM"), true)
	}
	equal(t, len(source.Vocabulary.Tokens), 49152)
}

func FuzzOpen(f *testing.F) {
	f.Add(sampleGGUF())
	f.Add([]byte(`{"eos_token_id":[1],"text_config":{"n_positions":NaN},"chat_template":[{"name":"default"}],"bos_token":{"content":"\"N"}}`))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, name := range []string{configFile, generationFile, tokenizerConfigFile, tokenizerFile} {
			if err := os.WriteFile(filepath.Join(dir, name), data, 0o666); err != nil {
				t.Fatal(err)
			}
		}
		for _, path := range []string{dir, filepath.Join(dir, tokenizerFile)} {
			c, err := Open(path)
			if err == nil {
				_, err = c.Tokenizer()
			}
			if err != nil && !strings.Contains(err.Error(), dir) {
				t.Errorf("the error names no file: %v", err)
			}
		}
		mended, _ := io.ReadAll(iotest.OneByteReader(PythonJSON(bytes.NewReader(data))))
		if len(mended) != len(data) || jsontext.Value(data).IsValid() && !bytes.Equal(mended, data) {
			t.Errorf("PythonJSON made %q of %q", mended, data)
		}
	})
}
