//go:build !amd64

package bpe

func sureCuts(s string) uint64 { return cutsByWords(s) }

// prefetch loads each chunk's set. In a loop with no branches the waits overlap. Inlined, the loads would be dropped.
//
//go:noinline
func prefetch(batch []chunk) (sum uint64) {
	for i := range batch {
		sum += batch[i].set[0].key.low
	}
	return sum
}
