package bpe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Vocabulary is the tokenizer.ggml metadata of a GGUF.
type Vocabulary struct {
	// Model is "gpt2" for byte-level BPE, "llama" for SentencePiece, or "gemma4". Pre is llama.cpp's name for the split pattern.
	Model, Pre string
	Tokens     []string
	// Types has llama.cpp's type for each token. If it is empty, all are normal.
	Types  []int32
	Merges []string
	// Scores rank the tokens of the model "llama", which has no merges.
	Scores []float32
	// NoPrefixSpace is set if add_space_prefix is false.
	NoPrefixSpace bool
	// Name is general.name, by which llama.cpp knows the models whose control tokens drop white space.
	Name string
}

// llama.cpp's token types.
const (
	typeNormal      = 1
	typeUnknown     = 2
	typeControl     = 3
	typeUserDefined = 4
	typeUnused      = 5
)

// FromVocabulary builds the tokenizer of a GGUF.
func FromVocabulary(v Vocabulary) (*Tokenizer, error) {
	scheme, err := v.scheme()
	if err != nil {
		return nil, err
	}
	b := builder{scheme: scheme, merges: make([]merge, 0, len(v.Merges))}
	if err := b.addVocabulary(v); err != nil {
		return nil, err
	}
	if name := strings.ToLower(v.Name); strings.Contains(name, "phi-3") || strings.Contains(name, "phi3") {
		b.asciiStrip = true
		for i, token := range b.added {
			b.added[i].RStrip = !slices.Contains([]string{"<unk>", "<s>", "<|endoftext|>"}, token.Text)
		}
	}
	if v.Model == "llama" {
		if len(v.Scores) != len(v.Tokens) {
			return nil, fmt.Errorf("the vocabulary has %d tokens but %d scores", len(v.Tokens), len(v.Scores))
		}
		b.mergeByScore(v)
		return b.build()
	}
	for _, line := range v.Merges {
		if err := b.addMergeLine([]byte(line)); err != nil {
			return nil, err
		}
	}
	return b.build()
}

func (b *builder) addVocabulary(v Vocabulary) error {
	if len(v.Types) != 0 && len(v.Types) != len(v.Tokens) {
		return fmt.Errorf("the vocabulary has %d tokens but %d token types", len(v.Tokens), len(v.Types))
	}
	for id, token := range v.Tokens {
		if len(v.Types) != 0 {
			switch kind := v.Types[id]; kind {
			case typeUnknown, typeControl, typeUserDefined:
				b.added = append(b.added, AddedToken{ID: int32(id), Text: token, Special: kind != typeUserDefined})
			case typeUnused:
				token = ""
			}
		}
		if err := b.addToken(int64(id), []byte(token)); err != nil {
			return err
		}
	}
	b.spelled.index(nil)
	return nil
}

func (v Vocabulary) scheme() (scheme, error) {
	switch v.Model {
	case "gemma4":
		return scheme{byteFallback: true}, nil
	case "llama":
		return scheme{byteFallback: true, prefix: prefixSpace{each: !v.NoPrefixSpace}}, nil
	case "gpt2":
		return ggufScheme(cmp.Or(v.Pre, "default"))
	}
	return scheme{}, fmt.Errorf("%w: model %q", ErrUnsupported, v.Model)
}
