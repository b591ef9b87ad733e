package loop

import "slices"

const (
	// never is the position of what was not seen.
	never = -1
	// grain is the precision of stored positions, in tokens. With 16 bits they reach back half a million.
	grain = 8
	// Tables start small, and double up to 32 KB each.
	fewestEntries, mostEntries = 256, 8192
)

// entry says where something with a certain hash last stood.
type entry struct{ tag, place uint16 }

func newEntry(hash uint64, position int) entry {
	return entry{tag: uint16(hash>>48) | 1, place: uint16(position / grain)}
}

// positionBefore returns the position that e stands for, rounded down.
func (e entry) positionBefore(position int) int {
	age := int(uint16(position/grain) - e.place)
	return (position/grain - age) * grain
}

type table struct {
	entries []entry
	added   int
}

// slots returns the n places where hash may be stored.
func (t *table) slots(hash uint64, n int) []entry {
	switch size := len(t.entries); {
	case size == 0:
		t.entries = make([]entry, fewestEntries)
	case t.added*2 > size && size < mostEntries:
		// One more bit of the hash now picks a half, so each entry goes into both.
		t.entries = slices.Concat(t.entries, t.entries)
	}
	first := int(hash) & (len(t.entries) - n)
	return t.entries[first : first+n]
}

// phraseTable forgets at random, which overlapping phrases make up for.
type phraseTable struct{ table }

// swap stores position for hash, and returns what was stored before.
func (t *phraseTable) swap(hash uint64, position int) int {
	slot, now := &t.slots(hash, 1)[0], newEntry(hash, position)
	old := *slot
	*slot = now
	if old.tag != now.tag {
		t.added++
		return never
	}
	return old.positionBefore(position)
}

// pieceTable forgets the oldest first, since one forgotten line would pass for progress.
type pieceTable struct{ table }

const pieceWays = 16

// swap stores position for hash, and returns what was stored before.
func (t *pieceTable) swap(hash uint64, position int) int {
	slots, now := t.slots(hash, pieceWays), newEntry(hash, position)
	seenAt := never
	i := slices.IndexFunc(slots, func(e entry) bool { return e.tag == now.tag })
	if i >= 0 {
		seenAt = slots[i].positionBefore(position)
	} else {
		i = len(slots) - 1
		t.added += 2 // Growing early keeps any one set of slots from overflowing.
	}
	copy(slots[1:], slots[:i])
	slots[0] = now
	return seenAt
}
