package bpe

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// SentencePiece is a tokenizer.model, with what tokenizer_config.json says of it.
type SentencePiece struct {
	Model []byte
	Added []AddedToken
	// Legacy puts a space before the text that follows each added token. NoPrefixSpace puts none anywhere.
	Legacy, NoPrefixSpace bool
}

// FromSentencePiece builds a tokenizer from a SentencePiece model of the type BPE.
func FromSentencePiece(files SentencePiece) (*Tokenizer, error) {
	// The defaults are the format's.
	model := pieceModel{kind: unigramModel, addsPrefix: true, collapsesSpaces: true, marksSpaces: true}
	if err := eachField(files.Model, model.read); err != nil {
		return nil, fmt.Errorf("it is not a whole SentencePiece model: %w", err)
	}
	switch {
	case !model.complete:
		return nil, errors.New("it is not a whole SentencePiece model: its settings are missing")
	case model.kind != bpeModel:
		return nil, fmt.Errorf("%w: a SentencePiece model of another type than BPE", ErrUnsupported)
	case model.normalizes || model.collapsesSpaces || !model.marksSpaces || model.spacesTrail:
		return nil, fmt.Errorf("%w: a SentencePiece model that normalizes characters or spaces", ErrUnsupported)
	}
	b := builder{scheme: scheme{byteFallback: true}}
	if model.addsPrefix && !files.NoPrefixSpace {
		b.prefix = prefixSpace{first: !files.Legacy, each: files.Legacy}
	}
	if err := b.addVocabulary(model.Vocabulary); err != nil {
		return nil, err
	}
	added := map[int32]AddedToken{}
	for _, token := range slices.Concat(b.added, files.Added) {
		if !token.isControl() { // SentencePiece looks for these after it has marked the spaces
			token.Text = unmarkSpaces(token.Text)
		}
		added[token.ID] = token
	}
	b.added = slices.Collect(maps.Values(added))
	b.mergeByScore(model.Vocabulary)
	return b.build()
}

// mergeByScore is SentencePiece's rule: the pair that spells the token with the highest score merges first.
func (b *builder) mergeByScore(v Vocabulary) {
	descending := func(a, b float32) int { return cmp.Compare(b, a) }
	scores := slices.Compact(slices.SortedFunc(slices.Values(v.Scores), descending))
	for id, score := range v.Scores {
		if _, isByte := fallbackByte(b.spelled.bytes(int32(id))); !isByte {
			rank, _ := slices.BinarySearchFunc(scores, score, descending)
			b.mergeInto(int32(id), uint32(rank))
		}
	}
}

// The types of SentencePiece's models.
const (
	unigramModel = 1
	bpeModel     = 2
)

// pieceModel is what matters of SentencePiece's ModelProto. Its types of token are llama.cpp's.
type pieceModel struct {
	Vocabulary
	kind uint64
	// complete says that the last part of the file was there.
	complete bool

	normalizes, addsPrefix, collapsesSpaces, marksSpaces, spacesTrail bool
}

func (m *pieceModel) read(part field) error {
	const pieces, trainer, normalizer = 1, 2, 3
	if part.number > normalizer {
		return nil
	}
	last := len(m.Tokens)
	if part.number == pieces {
		m.Tokens, m.Scores, m.Types = append(m.Tokens, ""), append(m.Scores, 0), append(m.Types, typeNormal)
	}
	m.complete = m.complete || part.number == normalizer
	return eachField(part.bytes, func(f field) error {
		type path [2]protowire.Number
		switch (path{part.number, f.number}) {
		case path{pieces, 1}:
			m.Tokens[last] = string(f.bytes)
		case path{pieces, 2}:
			m.Scores[last] = math.Float32frombits(uint32(f.value))
		case path{pieces, 3}:
			m.Types[last] = int32(f.value)
		case path{trainer, 3}:
			m.kind = f.value
		case path{trainer, 24}:
			m.spacesTrail = f.value != 0
		case path{normalizer, 2}:
			m.normalizes = len(f.bytes) > 0
		case path{normalizer, 3}:
			m.addsPrefix = f.value != 0
		case path{normalizer, 4}:
			m.collapsesSpaces = f.value != 0
		case path{normalizer, 5}:
			m.marksSpaces = f.value != 0
		}
		return nil
	})
}

// field is one field of a protocol buffer, which holds a value or bytes.
type field struct {
	number protowire.Number
	value  uint64
	bytes  []byte
}

func eachField(message []byte, visit func(field) error) error {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return protowire.ParseError(size)
		}
		_, _, tagSize := protowire.ConsumeTag(message)
		f, content := field{number: number}, message[tagSize:size]
		switch kind {
		case protowire.VarintType:
			f.value, _ = protowire.ConsumeVarint(content)
		case protowire.Fixed32Type:
			bits, _ := protowire.ConsumeFixed32(content)
			f.value = uint64(bits)
		case protowire.BytesType:
			f.bytes, _ = protowire.ConsumeBytes(content)
		}
		if err := visit(f); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}
