package bpe

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strconv"
)

// FromTiktoken builds Kimi's tokenizer from its tiktoken.model, whose lines are a token in base64 and its rank,
// and the added_tokens_decoder of its tokenizer_config.json. The file names no pattern: this uses Kimi's.
func FromTiktoken(ranks []byte, added []AddedToken) (*Tokenizer, error) {
	b := builder{scheme: scheme{split: splitKimi, ignoreMerges: true}, raw: true, added: added}
	number := 0
	for line := range bytes.Lines(ranks) {
		number++
		if err := b.addRankLine(bytes.TrimSpace(line)); err != nil {
			return nil, fmt.Errorf("line %d is not a token in base64 and its rank: %w", number, err)
		}
	}
	b.spelled.index(nil)
	// Any two tokens that spell a third one merge, with its rank.
	for id := range int32(len(b.spelled.spans)) {
		token := b.spelled.bytes(id)
		for cut := 1; cut < len(token); cut++ {
			if left := b.spelled.find(token[:cut]); left != none {
				if right := b.spelled.find(token[cut:]); right != none {
					b.merges = append(b.merges, merge{left, right, id, uint32(id)})
				}
			}
		}
	}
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
