package bpe

import (
	"strings"
	"testing"
	"time"
)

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

var SureCuts, CutsByWords = sureCuts, cutsByWords

// ReadPieces returns the vocabulary of a SentencePiece model.
func ReadPieces(data []byte) (Vocabulary, error) {
	var model pieceModel
	err := eachField(data, model.read)
	return model.Vocabulary, err
}

// PreTokenizerNames lists llama.cpp's names for byte-level vocabularies.
func PreTokenizerNames() (names []string) {
	for _, known := range ggufSchemes {
		if !known.byteFallback {
			names = append(names, strings.Fields(known.names)...)
		}
	}
	return names
}

// Stages counts the splits that run on the regular-expression library.
func (t *Tokenizer) Stages() int { return len(t.stages) }

// SetPatternTime holds until the end of a test, which must not be parallel.
func SetPatternTime(t *testing.T, d time.Duration) {
	usual := patternTime
	patternTime = d
	t.Cleanup(func() { patternTime = usual })
}

// SetShareBytes holds until the end of a test, which must not be parallel.
func SetShareBytes(t *testing.T, size int) {
	usual := shareBytes
	shareBytes = size
	t.Cleanup(func() { shareBytes = usual })
}
