package bpe

// memo remembers the ids of short texts, of which most text consists.
type memo [1 << memoBits]memoSet

// memoSet fills one cache line. A new entry pushes out the older of its two.
type memoSet [2]memoEntry

const (
	memoBits  = 15
	memoBytes = 15
	memoIDs   = 4
	// The last byte of a key has the text's size in its low half. An entry has its number of ids in the high half.
	memoSizeShift  = 56
	memoCountShift = 60
)

type memoKey struct{ low, high uint64 }

type memoEntry struct {
	key memoKey
	ids [memoIDs]int32
}

// memoMasks keeps the first n of 16 bytes.
var memoMasks = func() (masks [memoBytes + 1]memoKey) {
	for n := range masks {
		masks[n] = memoKey{1<<(8*min(n, 8)) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return masks
}()

// newMemoKey takes 16 bytes, of which size are the text.
func newMemoKey(low, high uint64, size int) memoKey {
	return memoKey{low & memoMasks[size].low, high&memoMasks[size].high | uint64(size)<<memoSizeShift}
}

func (m *memo) set(key memoKey) *memoSet {
	return &m[(key.low^key.high*goldenRatio)*goldenRatio>>(64-memoBits)]
}

// get picks one entry to compare, because which of the two it is cannot be predicted.
func (set *memoSet) get(key memoKey) (entry *memoEntry, found bool) {
	way := 0
	if set[0].key.differs(key) != 0 {
		way = 1
	}
	entry = &set[way]
	return entry, entry.key.differs(key) == 0
}

// differs is zero if the keys are equal, apart from the number of ids.
func (k memoKey) differs(other memoKey) uint64 {
	return (k.low ^ other.low) | (k.high^other.high)<<(64-memoCountShift)
}

func (set *memoSet) put(key memoKey, ids []int32) {
	if _, found := set.get(key); found || len(ids) > memoIDs {
		return
	}
	set[1] = set[0]
	set[0].key = memoKey{key.low, key.high | uint64(copy(set[0].ids[:], ids))<<memoCountShift}
}

// appendTo copies all four ids where it can, which is faster than asking how many count.
func (entry *memoEntry) appendTo(dst []int32) []int32 {
	at, count := len(dst), int(entry.key.high>>memoCountShift)
	if cap(dst)-at < memoIDs {
		return append(dst, entry.ids[:count]...)
	}
	*(*[memoIDs]int32)(dst[at : at+memoIDs]) = entry.ids
	return dst[:at+count]
}

// word returns the first 8 bytes of s. It compiles to one load.
func word[Text string | []byte](s Text) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// firstWords returns the first 16 bytes of s, padded with zeros.
func firstWords[Text string | []byte](s Text) (low, high uint64) {
	switch n := len(s); {
	case n >= 16:
		return word(s[:8]), word(s[8:16])
	case n >= 8:
		return word(s[:8]), word(s[n-8:]) >> (8 * uint(16-n))
	case n >= 4:
		return halfWord(s) | halfWord(s[n-4:])<<(8*uint(n-4)), 0
	case n >= 1:
		return uint64(s[0]) | uint64(s[n/2])<<(8*uint(n/2)) | uint64(s[n-1])<<(8*uint(n-1)), 0
	}
	return 0, 0
}

func halfWord[Text string | []byte](s Text) uint64 {
	_ = s[3]
	return uint64(uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24)
}
