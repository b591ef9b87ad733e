// Package tokenizer turns text into a model's token ids and back, with the results of Hugging Face's tokenizers.
// It reads byte-pair vocabularies. model.Open also finds one in a GGUF, or in a vendor's own files.
package tokenizer

import "gasket/internal/format/bpe"

// Tokenizer is one vocabulary. It is safe for concurrent use.
type Tokenizer bpe.Tokenizer

func (t *Tokenizer) inner() *bpe.Tokenizer { return (*bpe.Tokenizer)(t) }

// FromJSON reads the contents of a tokenizer.json.
func FromJSON(data []byte) (*Tokenizer, error) {
	t, err := bpe.FromJSON(data)
	return (*Tokenizer)(t), err
}

// Encode returns the ids of text, in which a control token's spelling becomes that token. It adds no token of its own.
// If an unusual split pattern backtracks for seconds, the rest of the text is merged without it.
func (t *Tokenizer) Encode(text string) []int32 { return t.inner().EncodeString(text) }

// EncodePlain is Encode for text that cannot be trusted: it gives no control token.
func (t *Tokenizer) EncodePlain(text string) []int32 { return t.inner().EncodePlain(text) }

// DecodeText is Decode for the ids of a whole text: it takes off the space that a SentencePiece vocabulary puts before one.
func (t *Tokenizer) DecodeText(ids ...int32) string { return t.inner().DecodeText(ids) }

// Decode returns the bytes of the tokens, control tokens included. They may end in the middle of a character.
// It takes off no space, so a reply can be decoded token by token.
func (t *Tokenizer) Decode(ids ...int32) string { return t.inner().Decode(ids) }

// IsControl reports whether an id is that of a control token.
func (t *Tokenizer) IsControl(id int32) bool { return t.inner().IsControl(id) }

// HasControl reports whether a text is the spelling of a control token. It fits parser.Options.IsControl.
func (t *Tokenizer) HasControl(text string) bool {
	_, found := t.inner().Control(text)
	return found
}

// Size returns the number of ids.
func (t *Tokenizer) Size() int { return t.inner().Size() }
