package bpe_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"gasket/internal/format/bpe"
	"gasket/internal/testing/tokenizertest"
)

// Conversations grow, are cut and come again with the same bytes from other origins, on several goroutines.
func TestCacheChangesNoID(t *testing.T) {
	for _, tok := range []*bpe.Tokenizer{tokenizertest.Small("<|turn>"), gemmaLike()} {
		for _, limit := range []int{0, 2000, 1 << 20} {
			cache := bpe.NewCache(tok, limit)
			var group sync.WaitGroup
			for seed := range uint64(4) {
				group.Go(func() {
					r := rand.New(rand.NewPCG(seed, 7))
					var parts []string
					for range 100 {
						parts = append(parts[:len(parts)-r.IntN(len(parts)/8+1)], pick(r, []string{"<|turn>", "<|tu", "rn>", "\n", pick(r, passages)}))
						text := marked(append(make([]string, r.IntN(2)), parts...)...)
						got, want := cache.Encode([]int32{-7}, text), tok.Encode([]int32{-7}, text)
						if !slices.Equal(got, want) {
							t.Errorf("limit %d: other ids for %+v", limit, text)
							return
						}
						clear(got) // the caller owns what it gets
					}
				})
			}
			group.Wait()
			if held, _ := cache.Held(); held > limit || limit > 0 && held == 0 {
				t.Errorf("limit %d: holds %d bytes", limit, held)
			}
		}
	}
}

func TestCacheDropsWhatWasUsedLongestAgo(t *testing.T) {
	cache := bpe.NewCache(tokenizertest.Small(), 1500)
	a, b, c := strings.Repeat("1", 100), strings.Repeat("2", 100), strings.Repeat("3", 100)
	for _, text := range []string{a, b, a, c, strings.Repeat("too large", 1000)} {
		cache.Encode(nil, marked(text))
	}
	if _, texts := cache.Held(); !slices.Equal(texts, []string{c, a}) {
		t.Errorf("holds %.3q", texts)
	}
}
