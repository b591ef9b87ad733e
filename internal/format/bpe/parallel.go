package bpe

import (
	"math/bits"
	"runtime"
	"slices"
	"sort"
	"sync"

	"gasket/internal/format/origin"
)

// shareBytes is the least text that is worth a core of its own. It takes a few milliseconds.
var shareBytes = 256 << 10

const maxShares = 8

// shares says on how many cores a text is encoded. Stages have one budget of time, so they get one core.
func (t *Tokenizer) shares(size int) int {
	if size < 2*shareBytes || len(t.stages) > 0 {
		return 1
	}
	return min(size/shareBytes, runtime.GOMAXPROCS(0), maxShares)
}

// inParallel encodes the shares of a text of that size at once, and appends their ids in order.
func (e *encoder) inParallel(dst []int32, size, shares int, encode func(e *encoder, dst []int32, share int) []int32) []int32 {
	later := make([][]int32, shares-1)
	var group sync.WaitGroup
	for i := range later {
		group.Go(func() {
			// The pool keeps an encoder for each core, so it is asked on the core that gives it back.
			helper := e.encoder()
			defer e.encoders.Put(helper)
			helper.verbatim = e.verbatim
			later[i] = encode(helper, make([]int32, 0, size/shares/(usualBytesPerToken-1)), i+1)
		})
	}
	dst = encode(e, dst, 0)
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
	first := func(share int) int {
		return sort.Search(len(segments), func(i int) bool { return segments[i].middle*shares >= share*(size+1) })
	}
	return e.inParallel(dst, size, shares, func(e *encoder, dst []int32, share int) []int32 {
		for _, s := range segments[first(share):first(share+1)] {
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
	cuts := []int{0, len(s)}
	for share := 1; share < shares; share++ {
		cuts = append(cuts, e.cutAfter(s, len(s)*share/shares))
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	return e.inParallel(dst, len(s), len(cuts)-1, func(e *encoder, dst []int32, share int) []int32 {
		return e.scan(dst, s[cuts[share]:cuts[share+1]])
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
