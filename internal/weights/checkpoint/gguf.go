package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gasket/internal/weights/gguf"
)

const tokensKey = "tokenizer.ggml.tokens"

func openGGUF(path string) (*Checkpoint, error) {
	c := &Checkpoint{Path: gguf.Parts(path)[0], SpecialTokens: map[string]string{}}
	if err := withHeader(c.Path, c.readHeader); err != nil {
		return nil, err
	}
	c.tokenizer = func() (*TokenizerSource, error) {
		vocabulary := &Vocabulary{}
		if err := withHeader(c.Path, vocabulary.read); err != nil {
			return nil, err
		}
		return &TokenizerSource{File: c.Path, Vocabulary: vocabulary}, nil
	}
	return c, nil
}

func withHeader(path string, use func(*gguf.Header) error) error {
	file, size, err := OpenFile(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	header, err := gguf.Read(file, size)
	if err == nil {
		err = use(header)
	} else {
		head := make([]byte, min(size, SniffLength))
		if _, readErr := file.ReadAt(head, 0); readErr == nil {
			err = cmp.Or(Sniff(head), err)
		}
	}
	if err != nil && !gguf.HasExtension(path) {
		return fmt.Errorf("%s: %w (a model is a folder or a GGUF file)", path, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (c *Checkpoint) readHeader(h *gguf.Header) error {
	var architecture string
	var errs [3]error
	architecture, errs[0] = h.String("general.architecture")
	c.Template, errs[1] = h.String("tokenizer.chat_template")
	c.ToolTemplate, errs[2] = h.String("tokenizer.chat_template.tool_use")
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	c.Architectures = []string{architecture}
	length, _ := h.Float(architecture + ".context_length")
	c.ContextLength = contextLength(length)
	c.Generation = ggufGeneration(h)
	return c.readSpecialIDs(h)
}

func ggufGeneration(h *gguf.Header) Generation {
	number := func(name string) *float64 {
		if n, ok := h.Float("general.sampling." + name); ok && !math.IsNaN(n) && !math.IsInf(n, 0) {
			return &n
		}
		return nil
	}
	g := Generation{
		Temperature:       number("temp"),
		TopP:              number("top_p"),
		MinP:              number("min_p"),
		RepetitionPenalty: number("penalty_repeat"),
	}
	if n, ok := h.Int("general.sampling.top_k"); ok {
		g.TopK = new(int(n))
	}
	return g
}

func (c *Checkpoint) readSpecialIDs(h *gguf.Header) error {
	tokens, err := h.Strings(tokensKey)
	if err != nil {
		return err
	}
	if len(tokens) == 0 {
		return errors.New("it has no vocabulary, so it is not a language model's main file")
	}
	for _, special := range []struct {
		key, name string
		ends      bool
	}{
		{"bos", "bos_token", false}, {"unknown", "unk_token", false}, {"padding", "pad_token", false},
		{"eos", "eos_token", true}, {"eot", "", true}, {"eom", "", true},
	} {
		id, ok := h.Int("tokenizer.ggml." + special.key + "_token_id")
		if !ok || id < 0 || id >= int64(len(tokens)) {
			continue
		}
		if special.name != "" {
			// A copy, or the one token would keep the whole vocabulary in memory.
			c.SpecialTokens[special.name] = strings.Clone(tokens[id])
		}
		if special.ends {
			c.addEOS(int32(id))
		}
	}
	return nil
}

func (v *Vocabulary) read(h *gguf.Header) error {
	var errs [6]error
	v.Model, errs[0] = h.String("tokenizer.ggml.model")
	v.Pre, errs[1] = h.String("tokenizer.ggml.pre")
	v.Tokens, errs[2] = h.Strings(tokensKey)
	v.Types, errs[3] = h.Int32s("tokenizer.ggml.token_type")
	v.Merges, errs[4] = h.Strings("tokenizer.ggml.merges")
	v.Scores, errs[5] = h.Float32s("tokenizer.ggml.scores")
	v.Name, _ = h.String("general.name")
	if adds, ok := h.Int("tokenizer.ggml.add_space_prefix"); ok {
		v.NoPrefixSpace = adds == 0
	}
	if v.Types == nil {
		v.Types = slices.Repeat([]int32{1}, len(v.Tokens))
	}
	if err := errors.Join(errs[:]...); err != nil || len(v.Types) == len(v.Tokens) {
		return err
	}
	return fmt.Errorf("it has %d tokens and %d token types", len(v.Tokens), len(v.Types))
}
