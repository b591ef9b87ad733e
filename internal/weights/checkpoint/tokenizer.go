package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gasket/internal/weights/gguf"
)

const (
	tokenizerFile = "tokenizer.json"
	tiktokenFile  = "tiktoken.model"
	tekkenFile    = "tekken.json"
	// modelFile is SentencePiece's, or Meta's ranks.
	modelFile = "tokenizer.model"
)

// tokenizerFiles is in order of preference.
var tokenizerFiles = []string{tokenizerFile, tiktokenFile, tekkenFile, modelFile, modelFile + ".v3", modelFile + ".v7"}

// isModelFile allows for the version that Mistral adds to the name.
func isModelFile(name string) bool { return strings.HasPrefix(name, modelFile) }

// ErrNoTokenizer completes a sentence such as "the folder has".
var ErrNoTokenizer = errors.New("neither tokenizer.json nor tiktoken.model, tekken.json or tokenizer.model")

// IsTokenizer reports whether a file of that name holds a tokenizer that Open can read.
func IsTokenizer(name string) bool { return slices.Contains(tokenizerFiles, name) }

// HasTokenizer reports whether a folder has a tokenizer, valid or not. A vendor's own file that was
// left beside a GGUF, with no config, does not count, because only the GGUF has the template.
func HasTokenizer(dir string) bool {
	switch tokenizerIn(dir) {
	case "":
		return false
	case tokenizerFile, tiktokenFile:
		return true
	}
	entries, _ := os.ReadDir(dir)
	return has(dir, tokenizerConfigFile) || !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return gguf.HasExtension(e.Name()) })
}

func has(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

func tokenizerIn(dir string) string {
	for _, name := range tokenizerFiles {
		if has(dir, name) {
			return name
		}
	}
	return ""
}

// isSentencePiece knows a model by its first byte, which opens the first piece.
func isSentencePiece(head []byte) bool { return len(head) > 0 && head[0] == '\n' }

// assumeSpecialTokens names the first and last token as the vendor's code does, since its own layout has no config for them.
func (c *Checkpoint) assumeSpecialTokens() {
	name, first, last := tokenizerIn(c.Path), "<s>", "</s>"
	if name == tokenizerFile || name == tiktokenFile {
		return
	}
	if isModelFile(name) && !isSentencePiece(firstByte(c.file(name))) {
		first, last = "<|begin_of_text|>", "<|end_of_text|>"
	}
	c.SpecialTokens["bos_token"], c.SpecialTokens["eos_token"] = first, last
}

// firstByte leaves errors to be reported when the whole file is read.
func firstByte(path string) []byte {
	file, _, err := OpenFile(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	head, _ := io.ReadAll(io.LimitReader(file, 1))
	return head
}

// readTokenizer completes a source that has what tokenizer_config.json says.
func (c *Checkpoint) readTokenizer(source TokenizerSource) (*TokenizerSource, error) {
	name := tokenizerIn(c.Path)
	source.File = c.file(name)
	var err error
	switch {
	case name == "":
		err = fmt.Errorf("%s no longer has a tokenizer", c.Path)
	case name == tokenizerFile:
		source.JSON, err = readText(source.File)
	case name == tekkenFile:
		source.Tekken, err = readText(source.File)
	case isModelFile(name) && isSentencePiece(firstByte(source.File)):
		if source.SentencePiece, err = readFile(source.File, func(r io.Reader) io.Reader { return r }); err == nil && source.Added == nil {
			source.Added, err = c.readAddedTokens()
		}
	default:
		source.Tiktoken, err = readText(source.File)
	}
	if err != nil {
		return nil, err
	}
	return &source, nil
}

// readAddedTokens reads the file in which older checkpoints list them.
func (c *Checkpoint) readAddedTokens() (added []AddedToken, err error) {
	var ids map[string]int32
	err = readJSON(c.file(addedTokensFile), &ids)
	for text, id := range ids {
		added = append(added, AddedToken{ID: id, Text: text})
	}
	return added, err
}
