// Package checkpoint reads what a model folder or a GGUF file says about its model. It loads no weights.
package checkpoint

import (
	"os"
	"slices"
)

// Checkpoint describes a model. What its files do not say is left at the zero value.
type Checkpoint struct {
	// Path is the folder, or the GGUF file (the first, if the model is split).
	Path string
	// Architectures are the names in config.json, or a GGUF's one architecture.
	Architectures []string
	ContextLength int
	// Images and Audio say what the model takes beside text.
	Images, Audio bool

	// Template is the chat template. ToolTemplate takes its place for requests with
	// tools, in the few models that have a template named "tool_use".
	Template, ToolTemplate string
	// ResponseTemplate is the JSON in which transformers describes the model's output, or empty.
	ResponseTemplate []byte
	// SpecialTokens maps the names that templates use, such as "bos_token", to their text.
	SpecialTokens map[string]string
	// EOS lists every id that ends a generation.
	EOS        []int32
	Generation Generation

	tokenizer func() (*TokenizerSource, error)
}

// WithoutTokenizer returns a copy that does not keep a GGUF's vocabulary in memory.
func (c Checkpoint) WithoutTokenizer() Checkpoint {
	c.tokenizer = nil
	return c
}

// Generation is a model's sampling defaults, in the shape of generation_config.json.
type Generation struct {
	Temperature       *float64 `json:"temperature,omitzero"`
	TopP              *float64 `json:"top_p,omitzero"`
	TopK              *int     `json:"top_k,omitzero"`
	MinP              *float64 `json:"min_p,omitzero"`
	RepetitionPenalty *float64 `json:"repetition_penalty,omitzero"`
	PresencePenalty   *float64 `json:"presence_penalty,omitzero"`
	FrequencyPenalty  *float64 `json:"frequency_penalty,omitzero"`
	MaxNewTokens      *int     `json:"max_new_tokens,omitzero"`
}

// TokenizerSource is a tokenizer as it is stored. One of JSON, Tekken, Tiktoken, SentencePiece and Vocabulary is set.
type TokenizerSource struct {
	// File is where it came from, for errors.
	File string
	// JSON is tokenizer.json, as UTF-8 with no byte order mark.
	JSON []byte
	// Tekken is tekken.json, likewise.
	Tekken []byte
	// Tiktoken is a file of ranks.
	Tiktoken []byte
	// SentencePiece is a model of that library.
	SentencePiece []byte
	// Added has the tokens that the configs give these two, by id.
	Added []AddedToken
	// Legacy and NoPrefixSpace are the config's word on the space that SentencePiece puts before text.
	Legacy, NoPrefixSpace bool
	// Vocabulary is a GGUF's.
	Vocabulary *Vocabulary
}

// AddedToken is a token that is matched whole.
type AddedToken struct {
	ID      int32
	Text    string
	Special bool
	// LStrip drops the white space before the token, and RStrip that after it.
	LStrip, RStrip bool
}

// Vocabulary holds the tokenizer.ggml keys of a GGUF.
type Vocabulary struct {
	// Model is the algorithm, such as "gpt2", and Pre names the rule that splits text.
	Model, Pre string
	Tokens     []string
	// Types has one entry for each token: 1 is normal, 3 control, 4 user-defined, 5 unused, 6 a byte.
	Types []int32
	// Merges are pairs with a space between them.
	Merges []string
	// Scores rank the tokens of the model "llama", which has no merges.
	Scores []float32
	// NoPrefixSpace is set if add_space_prefix is false.
	NoPrefixSpace bool
	// Name is general.name, by which llama.cpp knows the models whose control tokens drop white space.
	Name string
}

// Open reads a model folder, or a GGUF file. Of a split GGUF, any part may be named.
func Open(path string) (*Checkpoint, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, explainMissing(path, err)
	}
	if info.IsDir() {
		return openFolder(path)
	}
	return openGGUF(path)
}

// Tokenizer reads the tokenizer from disk. The Checkpoint keeps none of it, since it is large.
func (c *Checkpoint) Tokenizer() (*TokenizerSource, error) { return c.tokenizer() }

func (c *Checkpoint) addEOS(ids ...int32) {
	for _, id := range ids {
		if id >= 0 && !slices.Contains(c.EOS, id) {
			c.EOS = append(c.EOS, id)
		}
	}
}
