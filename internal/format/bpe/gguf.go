package bpe

import "fmt"

// Vocabulary is the tokenizer.ggml metadata of a GGUF.
type Vocabulary struct {
	// Model is "gpt2" for byte-level BPE, or "gemma4". Pre is llama.cpp's name for the split pattern.
	Model, Pre string
	Tokens     []string
	// Types has llama.cpp's type for each token. If it is empty, all are normal.
	Types  []int32
	Merges []string
}

// llama.cpp's token types that need care.
const (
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
	if len(v.Types) != 0 && len(v.Types) != len(v.Tokens) {
		return nil, fmt.Errorf("the vocabulary has %d tokens but %d token types", len(v.Tokens), len(v.Types))
	}
	b := builder{scheme: scheme, merges: make([]merge, 0, len(v.Merges))}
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
			return nil, err
		}
	}
	b.spelled.index(nil)
	for _, line := range v.Merges {
		if err := b.addMergeLine([]byte(line)); err != nil {
			return nil, err
		}
	}
	return b.build()
}

func (v Vocabulary) scheme() (scheme, error) {
	switch v.Model {
	case "gemma4":
		return scheme{byteFallback: true}, nil
	case "gpt2":
		if known, ok := ggufSchemes[v.Pre]; ok {
			return known, nil
		}
		return scheme{}, fmt.Errorf("%w: pre-tokenizer %q", ErrUnsupported, v.Pre)
	}
	return scheme{}, fmt.Errorf("%w: model %q", ErrUnsupported, v.Model)
}
