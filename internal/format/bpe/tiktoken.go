package bpe

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strconv"
)

// knownRanks has what a file of ranks leaves to its vendor's code, by the start of the SHA-256 of its tokens.
var knownRanks = map[uint64]struct {
	split splitter
	// controls names the tokens that follow the ranks.
	controls func() []string
}{
	0x95948a2d64bfbc9b: {split: splitKimi},
	0x4068f0286fe65a21: {splitCL100K, llama3Controls},
	0x5ba0bd718a36f9fe: {splitO200K, llama4Controls},
}

// FromTiktoken builds a tokenizer from Kimi's tiktoken.model or Meta's tokenizer.model, whose lines are a token in base64
// and its rank, and from the added_tokens_decoder of a tokenizer_config.json. The file names no split pattern, and a
// wrong one gives wrong ids, so other ranks are refused.
func FromTiktoken(ranks []byte, added []AddedToken) (*Tokenizer, error) {
	b := builder{scheme: scheme{ignoreMerges: true}, raw: true, added: added}
	number := 0
	for line := range bytes.Lines(ranks) {
		number++
		if err := b.addRankLine(bytes.TrimSpace(line)); err != nil {
			return nil, fmt.Errorf("line %d is not a token in base64 and its rank: %w", number, err)
		}
	}
	sum := sha256.Sum256(b.spelled.arena)
	known, ok := knownRanks[binary.BigEndian.Uint64(sum[:])]
	if !ok {
		return nil, fmt.Errorf("%w: these ranks are not Kimi's, Llama 3's or Llama 4's, and the file does not say how to split text "+
			"(put the model's tokenizer.json beside it)", ErrUnsupported)
	}
	b.split = known.split
	if len(added) == 0 && known.controls != nil {
		for i, text := range known.controls() {
			b.added = append(b.added, AddedToken{ID: int32(len(b.spelled.spans) + i), Text: text, Special: true})
		}
	}
	b.mergeByID()
	return b.build()
}

func (b *builder) addRankLine(line []byte) error {
	if len(line) == 0 {
		return nil
	}
	encoded, digits, _ := bytes.Cut(line, []byte(" "))
	var err error
	if b.joined, err = base64.StdEncoding.AppendDecode(b.joined[:0], encoded); err != nil {
		return err
	}
	rank, err := strconv.ParseInt(string(digits), 10, 32)
	if err != nil {
		return err
	}
	return b.addToken(rank, b.joined)
}
