package bpe

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// tekkenFile is what matters of Mistral's tekken.json. Its control tokens take the first ids, and the ranks follow.
type tekkenFile struct {
	Config struct {
		Pattern  string `json:"pattern"`
		Size     int    `json:"default_vocab_size"`
		Controls int    `json:"default_num_special_tokens"`
		Version  string `json:"version"`
	} `json:"config"`
	Vocabulary []struct {
		Rank  int    `json:"rank"`
		Bytes []byte `json:"token_bytes"`
	} `json:"vocab"`
	Controls []struct {
		Rank int    `json:"rank"`
		Text string `json:"token_str"`
	} `json:"special_tokens"`
}

// earlyTekkenControls are those of the versions whose files list none.
const earlyTekkenControls = `<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS]
	[TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]`

// FromTekken builds a tokenizer from Mistral's tekken.json.
func FromTekken(data []byte) (*Tokenizer, error) {
	var file tekkenFile
	if err := json.Unmarshal(data, &file, jsontext.AllowDuplicateNames(true)); err != nil {
		return nil, err
	}
	config := file.Config
	if config.Pattern == "" {
		return nil, errors.New("its config has no pattern")
	}
	if config.Controls < 0 || config.Size <= config.Controls || config.Size > min(maxTokens, config.Controls+len(file.Vocabulary)) {
		return nil, fmt.Errorf("its config counts %d tokens, of which %d are special, but it has %d ranks", config.Size, config.Controls, len(file.Vocabulary))
	}
	b := builder{scheme: scheme{ignoreMerges: true}, raw: true}
	// tiktoken keeps only what the pattern matches.
	err := b.setStages([]stage{{pattern: config.Pattern, behavior: removed, invert: true, tiktoken: true}})
	if err != nil {
		return nil, err
	}
	if b.added, err = file.controls(); err != nil {
		return nil, err
	}
	// The file has more ranks than the model uses.
	for rank, token := range file.Vocabulary[:config.Size-config.Controls] {
		if token.Rank != rank {
			return nil, fmt.Errorf("token %d has the rank %d", rank, token.Rank)
		}
		b.spelled.set(int32(config.Controls+rank), token.Bytes)
	}
	b.mergeByID()
	return b.build()
}

func (f *tekkenFile) controls() ([]AddedToken, error) {
	added := make([]AddedToken, f.Config.Controls)
	for id := range added {
		added[id] = AddedToken{ID: int32(id), Text: fmt.Sprintf("<SPECIAL_%d>", id), Special: true}
	}
	if f.Controls == nil {
		if !slices.Contains([]string{"v1", "v2", "v3", "v7"}, f.Config.Version) {
			return nil, fmt.Errorf("it lists no special_tokens, which version %q must", f.Config.Version)
		}
		early := strings.Fields(earlyTekkenControls)
		for id := range min(len(early), len(added)) {
			added[id].Text = early[id]
		}
	}
	for _, control := range f.Controls {
		if control.Rank < 0 || control.Rank >= len(added) {
			return nil, fmt.Errorf("special token %.40q has the rank %d, and the config counts %d", control.Text, control.Rank, len(added))
		}
		added[control.Rank].Text = control.Text
	}
	return added, nil
}
