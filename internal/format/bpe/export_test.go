package bpe

import "strings"

// Splitters returns each scanner, with the patterns that it stands for.
func Splitters() (patterns [][]string, scanners []func(string) int) {
	for pattern, split := range splitters {
		patterns, scanners = append(patterns, strings.Split(pattern, then)), append(scanners, split)
	}
	return patterns, scanners
}

// MergeBothWays merges s as one piece, window by window and all at once.
func (t *Tokenizer) MergeBothWays(s string) (windowed, atOnce []int32) {
	e := t.encoder()
	return e.mergeText(nil, s), e.mergeWindow(nil, s)
}

// Held returns the bytes that the entries take, counted afresh, and their texts from newest to oldest.
func (c *Cache) Held() (bytes int, texts []string) {
	for _, element := range c.entries {
		entry := element.Value.(*cacheEntry)
		bytes += entrySize(entry.text, entry.ids)
	}
	for element := c.recent.Front(); element != nil; element = element.Next() {
		texts = append(texts, element.Value.(*cacheEntry).text)
	}
	return bytes, texts
}

var NFC = nfc

var SureCuts = sureCuts
