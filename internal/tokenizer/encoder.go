package tokenizer

import "slices"

// encoder is the working memory of one call. Encoders are pooled, so none needs a lock.
type encoder struct {
	*Tokenizer
	merger
	memo *[1 << memoBits]memoEntry
}

// The memo remembers the ids of short pieces, of which text mostly consists. A new piece replaces the old one in its place.
const (
	memoBits  = 14
	memoBytes = 15
	memoIDs   = 4
	// The last byte of a key has the piece's size in its low half, and the number of ids in its high half.
	memoSizeShift  = 56
	memoCountShift = 60
)

type memoEntry struct {
	low, high uint64
	ids       [memoIDs]int32
}

// memoMasks keeps the first n of 16 bytes.
var memoMasks = func() (masks [memoBytes + 1]struct{ low, high uint64 }) {
	for n := range masks {
		masks[n].low, masks[n].high = 1<<(8*min(n, 8))-1, 1<<(8*max(n-8, 0))-1
	}
	return masks
}()

func (t *Tokenizer) encoder() *encoder {
	if e, ok := t.encoders.Get().(*encoder); ok {
		return e
	}
	return &encoder{Tokenizer: t, merger: merger{table: &t.merges}, memo: new([1 << memoBits]memoEntry)}
}

// usualBytesPerToken sizes a buffer for ids.
const usualBytesPerToken = 4

// segment appends the ids of text in which no control token counts.
func (e *encoder) segment(dst []int32, s string) []int32 {
	dst = slices.Grow(dst, len(s)/usualBytesPerToken)
	for {
		start, end, id := e.ordinary.find(s, 0)
		if id == none {
			return e.pieces(dst, s)
		}
		dst, s = append(e.pieces(dst, s[:start]), id), s[end:]
	}
}

// pieces appends the ids of text in which no added token counts. It is the hot loop.
func (e *encoder) pieces(dst []int32, s string) []int32 {
	if e.normalize != nil {
		s = e.normalize(s)
	}
	for s != "" {
		size := e.split(s)
		if size > memoBytes {
			dst, s = e.piece(dst, s[:size]), s[size:]
			continue
		}
		var low, high uint64
		if len(s) > memoBytes {
			low, high = word(s), word(s[8:])
		} else {
			low, high = shortWords(s)
		}
		low &= memoMasks[size].low
		high = high&memoMasks[size].high | uint64(size)<<memoSizeShift
		entry := &e.memo[(low^high*goldenRatio)*goldenRatio>>(64-memoBits)]
		at := len(dst)
		if entry.low == low && entry.high&(1<<memoCountShift-1) == high {
			dst = appendMemo(dst, entry)
		} else if dst = e.piece(dst, s[:size]); len(dst)-at <= memoIDs {
			entry.low, entry.high = low, high|uint64(copy(entry.ids[:], dst[at:]))<<memoCountShift
		}
		s = s[size:]
	}
	return dst
}

func appendMemo(dst []int32, entry *memoEntry) []int32 {
	if count := entry.high >> memoCountShift; count != 1 {
		return append(dst, entry.ids[:count]...)
	}
	return append(dst, entry.ids[0])
}

// word returns the first 8 bytes of s. It compiles to one load.
func word(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// shortWords returns s, which is under 16 bytes, padded with zeros.
func shortWords(s string) (low, high uint64) {
	var padded [16]byte
	copy(padded[:], s)
	return word(string(padded[:8])), word(string(padded[8:]))
}

// piece appends the ids of one piece of split text.
func (e *encoder) piece(dst []int32, s string) []int32 {
	id := e.tokens.findString(s)
	if id == none {
		return e.mergeText(dst, s)
	}
	known, bit := &e.whole[id/32], uint32(1)<<(id%32)
	if e.ignoreMerges || known.Load()&bit != 0 {
		return append(dst, id)
	}
	// Merges do not reach every token of a vocabulary, so each has to be tried once.
	at := len(dst)
	if dst = e.mergeText(dst, s); len(dst) == at+1 && dst[at] == id {
		known.Or(bit)
	}
	return dst
}
