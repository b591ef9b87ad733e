package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/weights/checkpoint"
	"gasket/internal/weights/gguf"
)

// The types of token.
const (
	normal      = 1
	control     = 3
	userDefined = 4
	unused      = 5
)

// vocabulary is a byte-level BPE tokenizer, as a GGUF holds it.
type vocabulary struct{ checkpoint.Vocabulary }

// merge is written in tokenizer.json as "a b" or as ["a", "b"].
type merge string

func (m *merge) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '"' {
		return json.Unmarshal(data, (*string)(m))
	}
	var pair [2]string
	err := json.Unmarshal(data, &pair)
	*m = merge(strings.Join(pair[:], " "))
	return err
}

func readVocabulary(model *checkpoint.Checkpoint, pre string) (*vocabulary, error) {
	source, err := model.Tokenizer()
	if err != nil {
		return nil, err
	}
	var file struct {
		Added []struct {
			ID      uint32 `json:"id"`
			Content string `json:"content"`
			Special bool   `json:"special"`
		} `json:"added_tokens"`
		Model struct {
			IDs    map[string]uint32 `json:"vocab"`
			Merges []merge           `json:"merges"`
		} `json:"model"`
	}
	if err := json.Unmarshal(source.JSON, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", source.File, err)
	}
	v := &vocabulary{checkpoint.Vocabulary{Model: "gpt2", Pre: pre}}
	for text, id := range file.Model.IDs {
		v.set(int(id), text, normal)
	}
	for _, token := range file.Added {
		v.set(int(token.ID), token.Content, userDefined)
		if token.Special {
			v.Types[token.ID] = control
		}
	}
	for _, m := range file.Model.Merges {
		v.Merges = append(v.Merges, string(m))
	}
	return v, nil
}

func (v *vocabulary) set(id int, text string, kind int32) {
	v.pad(id + 1)
	v.Tokens[id], v.Types[id] = text, kind
}

func (v *vocabulary) pad(size int) {
	for id := len(v.Tokens); id < size; id++ {
		v.Tokens, v.Types = append(v.Tokens, fmt.Sprintf("[PAD%d]", id)), append(v.Types, unused)
	}
}

// addTo takes the special tokens by their text. An empty one is left out.
func (v *vocabulary) addTo(b *gguf.Builder, template, bos, eos, eot string) error {
	b.String("tokenizer.ggml.model", v.Model)
	b.String("tokenizer.ggml.pre", v.Pre)
	b.Strings("tokenizer.ggml.tokens", v.Tokens)
	b.Int32s("tokenizer.ggml.token_type", v.Types)
	b.Strings("tokenizer.ggml.merges", v.Merges)
	b.Number("tokenizer.ggml.add_bos_token", gguf.Bool, 0)
	if template != "" {
		b.String("tokenizer.chat_template", template)
	}
	for _, special := range []struct{ name, text string }{{"bos", bos}, {"eos", eos}, {"eot", eot}} {
		if special.text == "" {
			continue
		}
		id := slices.Index(v.Tokens, special.text)
		if id < 0 {
			return fmt.Errorf("the vocabulary has no token %q", special.text)
		}
		b.Uint32("tokenizer.ggml."+special.name+"_token_id", id)
	}
	return nil
}
