package bpe

import (
	"container/list"
	"slices"
	"strings"
	"sync"

	"gasket/internal/format/origin"
)

const (
	// minCachedBytes is the size below which encoding costs no more than a lookup.
	minCachedBytes = 48
	// entryOverhead is about what the map, the list and the allocator add to an entry.
	entryOverhead = 192
)

// Cache encodes as its Tokenizer does, and remembers the ids of the text between control tokens,
// so that a conversation pays only for its new messages. It is safe for concurrent use.
//
// Origins decide where the control tokens are, and that is worked out on every call.
// What lies between them is looked up by its whole text, so a hit cannot change an id.
type Cache struct {
	tokenizer *Tokenizer
	maxBytes  int

	mu      sync.Mutex
	entries map[string]*list.Element
	recent  list.List // of *cacheEntry, the latest used first
	bytes   int
}

type cacheEntry struct {
	text string
	ids  []int32
}

func entrySize(text string, ids []int32) int { return len(text) + 4*len(ids) + entryOverhead }

// NewCache returns a cache that holds at most maxBytes, and drops what was used longest ago.
// Text takes about twice its size.
func NewCache(t *Tokenizer, maxBytes int) *Cache {
	return &Cache{tokenizer: t, maxBytes: maxBytes, entries: map[string]*list.Element{}}
}

// Encode appends to dst what Tokenizer.Encode would.
func (c *Cache) Encode(dst []int32, text origin.Text) []int32 {
	dst, _ = c.TryEncode(dst, text)
	return dst
}

// TryEncode appends to dst what Tokenizer.TryEncode would.
func (c *Cache) TryEncode(dst []int32, text origin.Text) ([]int32, error) {
	e := c.tokenizer.encoder()
	defer c.tokenizer.encoders.Put(e)
	dst = slices.Grow(dst, len(text.String)/denseBytesPerToken)
	dst = e.encodeText(dst, text, c.segment)
	return dst, e.budget.err
}

func (c *Cache) segment(e *encoder, dst []int32, text string) []int32 {
	if len(text) < minCachedBytes {
		return e.segment(dst, text)
	}
	if ids, ok := c.get(text); ok {
		return append(dst, ids...)
	}
	at := len(dst)
	dst = e.segment(dst, text)
	if e.budget.err == nil && entrySize(text, dst[at:]) <= c.maxBytes {
		// Copies, or the entry would keep the whole prompt alive.
		c.put(&cacheEntry{strings.Clone(text), slices.Clone(dst[at:])})
	}
	return dst
}

func (c *Cache) get(text string) ([]int32, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	element, ok := c.entries[text]
	if !ok {
		return nil, false
	}
	c.recent.MoveToFront(element)
	return element.Value.(*cacheEntry).ids, true
}

func (c *Cache) put(entry *cacheEntry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, raced := c.entries[entry.text]; raced {
		return
	}
	c.entries[entry.text] = c.recent.PushFront(entry)
	c.bytes += entrySize(entry.text, entry.ids)
	for c.bytes > c.maxBytes {
		oldest := c.recent.Remove(c.recent.Back()).(*cacheEntry)
		delete(c.entries, oldest.text)
		c.bytes -= entrySize(oldest.text, oldest.ids)
	}
}
