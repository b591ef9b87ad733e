package bpe_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/go-json-experiment/json"

	"gasket/internal/format/bpe"
)

// pairVocabulary merges any two bytes that are neighbors in the texts, so that its ids show where a text was cut.
func pairVocabulary(texts []string) bpe.Vocabulary {
	v := bpe.Vocabulary{Model: "gpt2"}
	for b, next := rune(0), rune(256); b < 256; b++ {
		if r := b; b <= ' ' || 0x7f <= b && b <= 0xa0 || b == 0xad {
			v.Tokens, next = append(v.Tokens, string(next)), next+1
		} else {
			v.Tokens = append(v.Tokens, string(r))
		}
	}
	pairs := map[string]bool{}
	for _, text := range texts {
		for i := 1; i < len(text); i++ {
			pairs[text[i-1:i+1]] = true
		}
	}
	for _, pair := range slices.Sorted(maps.Keys(pairs)) {
		left, right := v.Tokens[pair[0]], v.Tokens[pair[1]]
		v.Tokens, v.Merges = append(v.Tokens, left+right), append(v.Merges, left+" "+right)
	}
	return v
}

const onlyBytes = `{"type":"ByteLevel","add_prefix_space":false,"trim_offsets":false,"use_regex":false}`

func splitJSON(pattern, behavior string, invert bool) string {
	return fmt.Sprintf(`{"type":"Split","pattern":{"Regex":%s},"behavior":%q,"invert":%v}`, must(json.Marshal(pattern)), behavior, invert)
}

func pairJSON(texts []string, steps ...string) string {
	v, ids := pairVocabulary(texts), map[string]int{}
	for id, token := range v.Tokens {
		ids[token] = id
	}
	return fmt.Sprintf(`{"version":"1.0","added_tokens":[],"pre_tokenizer":{"type":"Sequence","pretokenizers":[%s]},"model":{"type":"BPE","vocab":%s,"merges":%s}}`,
		strings.Join(steps, ","), must(json.Marshal(ids)), must(json.Marshal(v.Merges)))
}

func TestUnknownPatternsEqualTheReference(t *testing.T) {
	texts := corpus([]string{"1234567", " 12 ", "\r\n\r\n"})[:700]
	isolate := func(pattern string) string { return splitJSON(pattern, "Isolated", false) }
	gpt2 := strings.Replace(onlyBytes, `regex":false`, `regex":true`, 1)
	cases := map[string][]string{
		"possessive":   {isolate(`'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+`), onlyBytes},
		"phrases":      {isolate(`[^\r\n\p{L}\p{N}]?(?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]?`), onlyBytes},
		"thousands":    {isolate(`\d{1,3}(?=(?:\d{3})*\b)`), gpt2},
		"words":        {isolate(`\B[\w.]\W|\w+`), onlyBytes},
		"empty":        {isolate(`(?=(\d{3})+(?!\d))`), onlyBytes},
		"anchors":      {isolate(`\s+$`), isolate(`^\p{Lu}`), onlyBytes},
		"intersection": {isolate(`\p{Han}+|[\p{Lu}\p{Lo}\p{M}&&[^\p{Han}]]+`), onlyBytes},
		"string":       {`{"type":"Split","pattern":{"String":"."},"behavior":"Isolated","invert":false}`, gpt2},
		"punctuation":  {`{"type":"Punctuation","behavior":"Contiguous"}`, `{"type":"Digits","individual_digits":false}`, gpt2},
		"counts":       {isolate(`\p{N}{1,3}+|\p{L}{2}`), onlyBytes},
	}
	for _, behavior := range []string{"Removed", "Contiguous", "MergedWithPrevious", "MergedWithNext"} {
		cases[behavior] = []string{splitJSON(`[\n.]|\p{N}`, behavior, false), onlyBytes}
		cases[behavior+" inverted"] = []string{splitJSON(`\p{L}{1,2}`, behavior, true), onlyBytes}
	}
	for name, steps := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if tok := compareJSON(t, pairJSON(texts, steps...), texts); tok.Stages() == 0 {
				t.Error("the library was not used")
			}
		})
	}
}

// Falcon's files do this. tokenizers 0.23 gives these pieces, and 1.0 refuses the file.
func TestASplitAfterByteLevelSeesBytes(t *testing.T) {
	const text = "a12\u0432é" // the second byte of the Cyrillic letter is spelled ²
	tok := must(bpe.FromJSON([]byte(pairJSON([]string{text}, onlyBytes, `{"type":"Digits","individual_digits":true}`))))
	if got := spell(tok, tok.EncodeString(text)); got != "a|1|2|\xd0|\xb2|é" {
		t.Errorf("got %q", got)
	}
}

func TestKnownPatternsKeepTheirScanners(t *testing.T) {
	patterns, _ := bpe.Splitters()
	for _, known := range patterns {
		steps := []string{splitJSON(`x+`, "Isolated", false)}
		for _, pattern := range known {
			steps = append(steps, splitJSON(pattern, "Isolated", false))
		}
		for unknown := range 2 {
			if got := must(bpe.FromJSON([]byte(pairJSON(nil, append(steps[1-unknown:], onlyBytes)...)))).Stages(); got != unknown {
				t.Errorf("%q: %d stages, want %d", known, got, unknown)
			}
		}
	}
}

func TestPatternsThatLibrariesReadDifferentlyAreRefused(t *testing.T) {
	for _, pattern := range []string{`\p{N}{2,3}+`, `[[:alpha:]]`, `[a-z&&b]`, `[a[bc]]`, `(?m:.)`} {
		_, err := bpe.FromJSON([]byte(pairJSON(nil, splitJSON(pattern, "Isolated", false), onlyBytes)))
		checkRefusal(t, err, "libraries differ", true)
	}
}

func TestEndlessBacktrackingIsAnError(t *testing.T) {
	bpe.SetPatternTime(t, 50*time.Millisecond)
	t.Cleanup(regexp2.StopTimeoutClock)
	tok := must(bpe.FromJSON([]byte(pairJSON(nil, splitJSON(`(a|aa)+(?=\1b)`, "Isolated", false), onlyBytes))))
	cache, text := bpe.NewCache(tok, 1<<20), strings.Repeat("a", 200)+" b"
	ids, err := cache.TryEncode(nil, marked(text))
	if held, _ := cache.Held(); !errors.Is(err, bpe.ErrTooSlow) || tok.Decode(ids) != text || held != 0 {
		t.Errorf("got %q and %v, and the cache holds %d bytes", tok.Decode(ids), err, held)
	}
	bpe.SetPatternTime(t, time.Minute)
	if _, err := cache.TryEncode(nil, marked("b")); err != nil {
		t.Errorf("the next text: %v", err)
	}
}
