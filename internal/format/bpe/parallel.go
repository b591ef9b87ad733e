package bpe

import (
	"math/bits"
	"runtime"
	"sort"
	"sync"
	"sync/atomic"

	"gasket/internal/format/origin"
)

// shareBytes is the least text that is worth a core of its own. It takes a few milliseconds.
var shareBytes = 256 << 10

// A share is dealt out in lotsPerShare lots, so that a core that is slow or busy holds nobody up.
const maxShares, lotsPerShare = 8, 16

// shares says on how many cores a text is encoded. Stages have one budget of time, so they get one core.
func (t *Tokenizer) shares(size int) int {
	if size < 2*shareBytes || len(t.stages) > 0 {
		return 1
	}
	return min(size/shareBytes, runtime.GOMAXPROCS(0), maxShares)
}

// inParallel appends the ids of the lots of a text of that size. This core takes lots from the start, and the others from the end.
func (e *encoder) inParallel(dst []int32, size, shares, lots int, encode func(e *encoder, dst []int32, lot int) []int32) []int32 {
	var taken, takenFromEnd atomic.Int32
	take := func() bool { return int(taken.Add(1)) <= lots }
	later := make([][]int32, lots)
	var group sync.WaitGroup
	for range shares - 1 {
		group.Go(func() {
			// The pool keeps an encoder for each core, so it is asked on the core that gives it back.
			helper := e.encoder()
			defer e.encoders.Put(helper)
			helper.verbatim = e.verbatim
			for take() {
				lot := lots - int(takenFromEnd.Add(1))
				later[lot] = encode(helper, make([]int32, 0, size/lots/denseBytesPerToken), lot)
			}
		})
	}
	for lot := 0; take(); lot++ {
		dst = encode(e, dst, lot)
	}
	group.Wait()
	for _, ids := range later {
		dst = append(dst, ids...)
	}
	return dst
}

// encodeText is encodeAround, with the segments of a long text shared among the cores.
func (e *encoder) encodeText(dst []int32, text origin.Text, encode func(*encoder, []int32, string) []int32) []int32 {
	shares := e.shares(len(text.String))
	if shares == 1 {
		return e.encodeAround(dst, text, func(dst []int32, s string) []int32 { return encode(e, dst, s) })
	}
	type segment struct {
		text string
		// middle is its place among the bytes of all segments, and next that of the control token after it.
		middle, next int
	}
	var segments []segment
	size := 0
	controls := e.encodeAround(nil, text, func(controls []int32, s string) []int32 {
		segments = append(segments, segment{s, size + len(s)/2, len(controls)})
		size += len(s)
		return controls
	})
	lots := shares * lotsPerShare
	first := func(lot int) int {
		return sort.Search(len(segments), func(i int) bool { return segments[i].middle*lots >= lot*(size+1) })
	}
	return e.inParallel(dst, size, shares, lots, func(e *encoder, dst []int32, lot int) []int32 {
		for _, s := range segments[first(lot):first(lot+1)] {
			if dst = encode(e, dst, s.text); s.next < len(controls) {
				dst = append(dst, controls[s.next])
			}
		}
		return dst
	})
}

// scanShared is scan, with a long text cut where a piece is sure to begin.
func (e *encoder) scanShared(dst []int32, s string) []int32 {
	shares := e.shares(len(s))
	if shares == 1 || e.split == nil {
		return e.scan(dst, s)
	}
	cuts := []int{0}
	for at := 0; at < len(s); cuts = append(cuts, at) {
		at = e.cutAfter(s, min(at+len(s)/(shares*lotsPerShare), len(s)-1))
	}
	return e.inParallel(dst, len(s), shares, len(cuts)-1, func(e *encoder, dst []int32, lot int) []int32 {
		return e.scan(dst, s[cuts[lot]:cuts[lot+1]])
	})
}

// cutAfter returns the first place after i where s can be cut, or its end.
func (e *encoder) cutAfter(s string, i int) int {
	if e.byteFallback {
		return i + e.split(s[i:])
	}
	for ; i+blockBytes+2 <= len(s); i += blockBytes {
		if cuts := sureCuts(s[i:]); cuts != 0 {
			return i + 1 + bits.TrailingZeros64(cuts)
		}
	}
	return len(s)
}
