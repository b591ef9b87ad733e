package bpe

import (
	"hash/maphash"
	"math"
	"math/bits"
	"slices"
)

// The tables hold no pointers, so the garbage collector never walks them, and they pack ids and ranks into words.
const (
	idBits    = 21
	maxTokens = 1<<idBits - 1
	rankBits  = 64 - 2*idBits
	maxMerges = 1<<rankBits - 1
)

// tokenTable maps ids to bytes and back.
type tokenTable struct {
	arena []byte
	spans []span
	slots []tokenSlot
}

// tokenSlot is a place in a hash table. It holds a short token itself, so that finding one
// waits for memory only once, and a long token's hash. The last byte of high is the size, or longToken.
type tokenSlot struct {
	low  uint64
	high uint32
	id   int32
}

const (
	shortTokenBytes = 11
	longToken       = 0xff << 24
)

type span struct{ start, size uint32 }

var tokenSeed = maphash.MakeSeed()

// set stores the bytes of id, which must be from 0 to below maxTokens.
func (t *tokenTable) set(id int32, text []byte) {
	if missing := int(id) + 1 - len(t.spans); missing > 0 {
		t.spans = append(t.spans, make([]span, missing)...)
	}
	t.spans[id] = span{uint32(len(t.arena)), uint32(len(text))}
	t.arena = append(t.arena, text...)
}

func (t *tokenTable) bytes(id int32) []byte {
	start, end := t.spans[id].start, t.spans[id].start+t.spans[id].size
	return t.arena[start:end:end]
}

// index lets find see every token but those that are hidden, which may be nil.
func (t *tokenTable) index(hidden []bool) {
	t.slots = makeTable[tokenSlot](3*len(t.spans)/2 + 1)
	for id, span := range t.spans {
		if span.size == 0 || hidden != nil && hidden[id] {
			continue
		}
		if slot, key := locateToken(t, t.bytes(int32(id)), maphash.Bytes); slot.high == 0 {
			*slot = tokenSlot{key.low, key.high, int32(id)}
		}
	}
}

// find returns the id of text, or none.
func (t *tokenTable) find(text []byte) int32 {
	slot, _ := locateToken(t, text, maphash.Bytes)
	return slot.token()
}

func (t *tokenTable) findString(text string) int32 {
	slot, _ := locateToken(t, text, maphash.String)
	return slot.token()
}

func (s *tokenSlot) token() int32 {
	if s.high == 0 {
		return none
	}
	return s.id
}

// locateToken returns the slot that holds text, or the empty one where it belongs, and the key of text.
func locateToken[Text string | []byte](t *tokenTable, text Text, hash func(maphash.Seed, Text) uint64) (slot *tokenSlot, key tokenSlot) {
	if len(text) <= shortTokenBytes {
		low, high := firstWords(text)
		key = tokenSlot{low: low, high: uint32(high) | uint32(len(text))<<24}
	} else {
		key = tokenSlot{low: hash(tokenSeed, text), high: longToken}
	}
	size := uint64(len(t.slots))
	mixed := (key.low ^ uint64(key.high)*goldenRatio) * goldenRatio
	for at, _ := bits.Mul64((mixed^mixed>>32)*goldenRatio, size); ; at++ {
		if at == size {
			at = 0
		}
		slot = &t.slots[at]
		if slot.high == 0 || slot.low == key.low && slot.high == key.high &&
			(key.high != longToken || string(t.bytes(slot.id)) == string(text)) {
			return slot, key
		}
	}
}

// noRank is the rank of a pair that does not merge. Lower ranks merge first.
const noRank = math.MaxUint32

// merge says that left followed by right becomes result.
type merge struct {
	left, right, result int32
	rank                uint32
}

// mergeTable maps a pair of tokens to its rank, and a rank to the merged token.
type mergeTable struct {
	// slots is a hash table. A slot has the pair in its high bits, and rank+1 below them.
	slots   []uint64
	results []int32
	// offset, unless it is 0, leads from every rank to its result, which saves a wait for memory.
	offset int32
	// filter is a Bloom filter, small enough for the processor's cache. Most pairs that miss that cache do not merge.
	filter *[1 << filterBits]uint64
	// tied has the result for each pair whose rank leads to several tokens, as SentencePiece's equal scores do.
	// results has none for such a rank.
	tied map[uint64]int32
}

func newMergeTable(merges []merge) mergeTable {
	ranks := uint32(0)
	for _, m := range merges {
		ranks = max(ranks, m.rank+1)
	}
	t := mergeTable{slots: makeTable[uint64](2*len(merges) + 1), results: make([]int32, ranks), tied: map[uint64]int32{}, filter: new([1 << filterBits]uint64)}
	for _, m := range merges {
		pair := pairKey(m.left, m.right)
		t.slots[t.locate(pair)] = pair<<rankBits | uint64(m.rank+1)
		t.results[m.rank] = m.result
		word, marks := t.filterMarks(pair)
		*word |= marks
	}
	for _, m := range merges {
		if t.results[m.rank] != m.result {
			t.results[m.rank] = none
		}
	}
	for _, m := range merges {
		if t.results[m.rank] == none {
			t.tied[pairKey(m.left, m.right)] = m.result
		}
	}
	if len(merges) > 0 && !slices.ContainsFunc(merges, func(m merge) bool { return m.result-int32(m.rank) != t.results[0] }) {
		t.offset = t.results[0]
	}
	return t
}

func (t *mergeTable) result(rank uint64, left, right int32) int32 {
	if t.offset != 0 {
		return int32(rank) + t.offset
	}
	if id := t.results[rank]; id != none {
		return id
	}
	return t.tied[pairKey(left, right)]
}

func pairKey(left, right int32) uint64 { return uint64(left)<<idBits | uint64(right) }

// home is the first slot where pair may be.
func (t *mergeTable) home(pair uint64) uint64 {
	at, _ := bits.Mul64(pair*goldenRatio, uint64(len(t.slots)))
	return at
}

// locate returns the slot that holds pair, or the empty one where it belongs.
func (t *mergeTable) locate(pair uint64) uint64 {
	size, at := uint64(len(t.slots)), t.home(pair)
	for t.slots[at] != 0 && t.slots[at]>>rankBits != pair {
		if at++; at == size {
			at = 0
		}
	}
	return at
}

// rank relies on an empty slot's zero wrapping round to noRank.
func (t *mergeTable) rank(left, right int32) uint32 {
	pair := pairKey(left, right)
	if word, marks := t.filterMarks(pair); *word&marks != marks {
		return noRank
	}
	return uint32(t.slots[t.locate(pair)]&maxMerges) - 1
}

const filterBits = 15

// filterMarks returns a pair's word of the filter, and its three bits there.
func (t *mergeTable) filterMarks(pair uint64) (word *uint64, marks uint64) {
	h := pair * goldenRatio
	return &t.filter[h>>(64-filterBits)], 1<<(h>>43&63) | 1<<(h>>37&63) | 1<<(h>>31&63)
}

// goldenRatio spreads a key over the high bits of its product.
const goldenRatio = 0x9e3779b97f4a7c15
