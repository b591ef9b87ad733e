package bpe

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"
)

// builder gathers a vocabulary as its file spells it. Tokens come first, then spelled.index, then merges.
type builder struct {
	scheme
	spelled tokenTable
	// raw says that tokens are spelled as their bytes.
	raw    bool
	merges []merge
	added  []AddedToken
	joined []byte
}

func checkID(id int64) error {
	if id < 0 || id >= maxTokens {
		return fmt.Errorf("token id %d is not between 0 and %d", id, maxTokens-1)
	}
	return nil
}

func (b *builder) addToken(id int64, spelling []byte) error {
	if err := checkID(id); err != nil {
		return err
	}
	b.spelled.set(int32(id), spelling)
	return nil
}

func (b *builder) addMerge(left, right []byte) error {
	b.joined = append(append(b.joined[:0], left...), right...)
	m := merge{b.spelled.find(left), b.spelled.find(right), b.spelled.find(b.joined), uint32(len(b.merges))}
	if m.left == none || m.right == none || m.result == none {
		return fmt.Errorf("merge %d joins %.40q and %.40q, but the vocabulary lacks one of them or the result", m.rank, string(left), string(right))
	}
	b.merges = append(b.merges, m)
	return nil
}

// addMergeLine takes two tokens with a space between them.
func (b *builder) addMergeLine(line []byte) error {
	left, right, _ := bytes.Cut(line, []byte(" "))
	return b.addMerge(left, right)
}

// mergeInto lets any two tokens that spell id merge.
func (b *builder) mergeInto(id int32, rank uint32) {
	token := b.spelled.bytes(id)
	for cut := 1; cut < len(token); cut++ {
		if left := b.spelled.find(token[:cut]); left != none {
			if right := b.spelled.find(token[cut:]); right != none {
				b.merges = append(b.merges, merge{left, right, id, rank})
			}
		}
	}
}

// mergeByID is tiktoken's rule: the pair that spells the lowest id merges first.
func (b *builder) mergeByID() {
	b.spelled.index(nil)
	for id := range int32(len(b.spelled.spans)) {
		b.mergeInto(id, uint32(id))
	}
}

func (b *builder) build() (*Tokenizer, error) {
	if len(b.spelled.arena) == 0 {
		return nil, errors.New("the vocabulary is empty")
	}
	if len(b.merges) >= maxMerges {
		return nil, fmt.Errorf("%w: it has %d merges", ErrUnsupported, len(b.merges))
	}
	t := &Tokenizer{scheme: b.scheme}
	fallbacks := b.storeTokens(t)
	if err := t.storeAdded(b.added); err != nil {
		return nil, err
	}
	t.tokens.arena, t.tokens.spans = slices.Clone(t.tokens.arena), slices.Clone(t.tokens.spans) // drops spare capacity

	// Neither a lookup nor a merge may lead from text to a control token.
	hidden := slices.Clone(t.isControl)
	for _, id := range fallbacks {
		hidden[id] = true
	}
	for _, token := range t.added {
		hidden[token.ID] = hidden[token.ID] || b.spelled.findString(token.Text) != token.ID
	}
	t.tokens.index(hidden)
	merges := slices.DeleteFunc(b.merges, func(m merge) bool { return t.isControl[m.result] })
	t.merges = newMergeTable(merges)

	t.indexBytes(fallbacks)
	if t.byteFallback {
		if err := t.useByteFallback(merges); err != nil {
			return nil, err
		}
	}
	if !t.ignoreMerges {
		t.hideUnreachable(hidden)
	}
	return t, nil
}

// hideUnreachable hides the tokens that merging their own text does not lead to. Then a lookup can stand in for merging.
func (t *Tokenizer) hideUnreachable(hidden []bool) {
	e := encoder{Tokenizer: t, merger: merger{table: &t.merges}}
	all, changed := string(t.tokens.arena), false
	var ids []int32
	for id, span := range t.tokens.spans {
		if hidden[id] || span.size == 0 {
			continue
		}
		if ids = e.mergeWindow(ids[:0], all[span.start:][:span.size]); len(ids) != 1 || ids[0] != int32(id) {
			hidden[id], changed = true, true
		}
	}
	if changed {
		t.tokens.index(hidden)
	}
}

func (t *Tokenizer) indexBytes(fallbacks map[byte]int32) {
	for value := range t.byteIDs {
		t.byteIDs[value] = t.tokens.find([]byte{byte(value)})
		if id, ok := fallbacks[byte(value)]; ok && t.byteIDs[value] == none {
			t.byteIDs[value] = id
		}
	}
	for a, left := range t.byteIDs {
		for b, right := range t.byteIDs {
			if left != none && right != none {
				t.byteRanks[a][b] = t.merges.rank(left, right)
			}
		}
	}
}

// storeTokens turns spellings into bytes. It returns the tokens that stand for a byte, such as <0x0A>.
func (b *builder) storeTokens(t *Tokenizer) map[byte]int32 {
	fallbacks := map[byte]int32{}
	t.tokens.arena = make([]byte, 0, len(b.spelled.arena))
	t.tokens.spans = make([]span, len(b.spelled.spans), len(b.spelled.spans)+len(b.added))
	var scratch []byte
	for id := range int32(len(b.spelled.spans)) {
		text := b.spelled.bytes(id)
		switch value, isByte := fallbackByte(text); {
		case b.raw:
		case !b.byteFallback:
			scratch = appendByteLevel(scratch[:0], text)
			text = scratch
		case isByte:
			fallbacks[value], text = id, []byte{value}
		default:
			text = bytes.ReplaceAll(text, []byte(spaceMark), []byte(" "))
		}
		t.tokens.set(id, text)
	}
	return fallbacks
}

func (t *Tokenizer) storeAdded(added []AddedToken) error {
	t.added = slices.SortedStableFunc(slices.Values(added), func(a, b AddedToken) int { return cmp.Compare(a.ID, b.ID) })
	t.added = slices.DeleteFunc(t.added, func(token AddedToken) bool { return token.Text == "" })
	for i, token := range t.added {
		if err := checkID(int64(token.ID)); err != nil {
			return err
		}
		if i > 0 && t.added[i-1].ID == token.ID {
			return fmt.Errorf("two added tokens have the id %d", token.ID)
		}
		if t.byteFallback && !token.isControl() {
			token.Text = unmarkSpaces(token.Text)
		}
		t.tokens.set(token.ID, []byte(token.Text))
	}
	t.isControl = make([]bool, t.Size())
	for _, token := range t.added {
		if token.LStrip || token.RStrip {
			if t.strippers == nil {
				t.strippers = map[int32]AddedToken{}
			}
			t.strippers[token.ID] = token
		}
		if t.isControl[token.ID] = token.isControl(); t.isControl[token.ID] {
			t.controls.add(token.Text, token.ID)
		} else {
			t.ordinary.add(token.Text, token.ID)
		}
	}
	return nil
}

func (t *Tokenizer) useByteFallback(merges []merge) error {
	if value := slices.Index(t.byteIDs[:], none); value >= 0 {
		return fmt.Errorf("%w: byte fallback without <0x%02X>", ErrUnsupported, value)
	}
	seams := new(seamSplitter)
	for _, m := range merges {
		if left, right := t.tokens.bytes(m.left), t.tokens.bytes(m.right); right[0] != ' ' || !t.spacesSplit {
			seams.join(left[len(left)-1], right[0])
		}
	}
	t.split, t.normalize = seams.split, unmarkSpaces
	return nil
}

func fallbackByte(spelling []byte) (byte, bool) {
	if len(spelling) != len("<0x00>") || string(spelling[:3]) != "<0x" || spelling[5] != '>' {
		return 0, false
	}
	value, err := strconv.ParseUint(string(spelling[3:5]), 16, 8)
	return byte(value), err == nil
}

// alphabet maps GPT-2's printable stand-ins back to bytes, and other characters to -1. A byte that is
// printable in Latin-1 stands for itself, and the 68 others take the code points from 256 on.
var alphabet = func() (values [256 + 68]int16) {
	next := 256
	for b := range int16(256) {
		if values[b] = b; b <= ' ' || 0x7f <= b && b <= 0xa0 || b == 0xad {
			values[b], values[next] = -1, b
			next++
		}
	}
	return values
}()

// appendByteLevel appends the bytes that a spelling stands for. One that leaves the alphabet stands for itself.
func appendByteLevel(dst, spelling []byte) []byte {
	at := len(dst)
	for rest := spelling; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		if int(r) >= len(alphabet) || alphabet[r] < 0 {
			return append(dst[:at], spelling...)
		}
		dst, rest = append(dst, byte(alphabet[r])), rest[size:]
	}
	return dst
}
