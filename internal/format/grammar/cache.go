package grammar

import (
	"container/list"
	"context"
	"crypto/sha256"
	"errors"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/format/spec"
)

const (
	maxCachedBytes = 16 << 20
	// entryOverhead is about what the map, the list and an error add to an entry.
	entryOverhead = 512
	// maxBuilding bounds the processors and the memory that all requests together can spend on grammars.
	maxBuilding = 4
)

// Cache builds the grammars of one model, and remembers the latest. It is safe for concurrent use.
type Cache struct {
	dialect    *spec.Dialect
	vocabulary Vocabulary
	building   chan struct{}

	mu      sync.Mutex
	entries map[cacheKey]*cacheEntry
	recent  list.List // of the *cacheEntry that are built, the latest used first
	bytes   int
}

type cacheKey [sha256.Size]byte

type cacheEntry struct {
	key cacheKey
	// settled is closed when the entry is built, or has been given up. place is set only in the first case.
	settled chan struct{}
	place   *list.Element
	grammar Grammar
	err     error
}

func (e *cacheEntry) size() int { return e.grammar.Size() + entryOverhead }

// NewCache returns an empty cache.
func NewCache(d *spec.Dialect, vocabulary Vocabulary) *Cache {
	return &Cache{dialect: d, vocabulary: vocabulary, building: make(chan struct{}, maxBuilding), entries: map[cacheKey]*cacheEntry{}}
}

// Build returns what the function Build would. Callers who want the same grammar at once, as a request's choices do, share the work.
func (c *Cache) Build(ctx context.Context, rest Rest) (Grammar, error) {
	hash := sha256.New()
	if json.MarshalWrite(hash, &rest, jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true)) != nil {
		return c.build(ctx, rest) // text that is not UTF-8 has no key
	}
	for key := cacheKey(hash.Sum(nil)); ctx.Err() == nil; {
		entry, isNew := c.find(key)
		if isNew {
			c.fill(ctx, entry, rest)
		}
		select {
		case <-entry.settled:
			if entry.place != nil {
				return entry.grammar, entry.err
			}
		case <-ctx.Done():
		}
	}
	return Grammar{}, ctx.Err()
}

func (c *Cache) build(ctx context.Context, rest Rest) (Grammar, error) {
	select {
	case c.building <- struct{}{}:
		defer func() { <-c.building }()
		return Build(ctx, c.dialect, c.vocabulary, rest)
	case <-ctx.Done():
		return Grammar{}, ctx.Err()
	}
}

func (c *Cache) find(key cacheKey) (entry *cacheEntry, isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry = c.entries[key]; entry == nil {
		c.entries[key] = &cacheEntry{key: key, settled: make(chan struct{})}
		return c.entries[key], true
	}
	if entry.place != nil {
		c.recent.MoveToFront(entry.place)
	}
	return entry, false
}

// fill gives the entry up if its caller leaves or panics, so that another can take over.
func (c *Cache) fill(ctx context.Context, entry *cacheEntry, rest Rest) {
	built := false
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		defer close(entry.settled)
		if !built {
			delete(c.entries, entry.key)
			return
		}
		entry.place = c.recent.PushFront(entry)
		for c.bytes += entry.size(); c.bytes > maxCachedBytes; {
			oldest := c.recent.Remove(c.recent.Back()).(*cacheEntry)
			delete(c.entries, oldest.key)
			c.bytes -= oldest.size()
		}
	}()
	entry.grammar, entry.err = c.build(ctx, rest)
	built = entry.err == nil || !errors.Is(entry.err, ctx.Err())
}
