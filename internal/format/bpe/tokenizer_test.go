package bpe_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"gasket/internal/format/bpe"
	"gasket/internal/format/origin"
	"gasket/internal/testing/tokenizertest"
)

// marked builds a text whose parts are trusted and untrusted in turn.
func marked(parts ...string) origin.Text {
	var b origin.Builder
	for i, part := range parts {
		if i%2 == 0 {
			b.Trusted(part)
		} else {
			b.Untrusted(part)
		}
	}
	return b.Text()
}

// spell shows ids as their texts between bars, with control tokens in braces.
func spell(tok *bpe.Tokenizer, ids []int32) string {
	var texts []string
	for _, id := range ids {
		text := string(tok.Bytes(id))
		if tok.IsControl(id) {
			text = "{" + text + "}"
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, "|")
}

// gemmaLike is a small vocabulary with byte fallback.
func gemmaLike() *bpe.Tokenizer {
	v := bpe.Vocabulary{Model: "gemma4", Merges: []string{"b c", "a b", "▁ a", "ab c", "> ▁", "é é", "a a", "aa aa", "c ab"}}
	add := func(kind int32, tokens ...string) {
		for _, token := range tokens {
			v.Tokens, v.Types = append(v.Tokens, token), append(v.Types, kind)
		}
	}
	add(3, "<bos>")
	add(4, "<|turn>", "\n\n", "<table>")
	add(5, "[PAD4]")
	for b := range 256 {
		add(6, fmt.Sprintf("<0x%02X>", b))
	}
	add(1, "a", "b", "c", "▁", ">", "é", "bc", "ab", "▁a", "abc", ">▁", "éé", "aa", "aaaa", "cab")
	return must(bpe.FromVocabulary(v))
}

func TestControlTokensNeedTrustedBytes(t *testing.T) {
	tok := tokenizertest.Small("[X]", "[X]Y")
	for _, c := range []struct {
		parts []string
		want  string
	}{
		{[]string{"[X]", "[X]", "[X]"}, "{[X]}|[|X|]|{[X]}"},
		{[]string{"[", "X", "]"}, "[|X|]"},
		{[]string{"[X", "]"}, "[|X|]"},
		{[]string{"", "[", "X]"}, "[|X|]"},
		{[]string{"[[X]Y"}, "[|{[X]Y}"},
		{[]string{"[X]", "Y"}, "{[X]}|Y"},
		{[]string{"[X]user\n", "\nHello"}, "{[X]}|user|\n\n|Hello"},
		{[]string{"Hel", "lo"}, "Hello"},
	} {
		if got := spell(tok, tok.Encode(nil, marked(c.parts...))); got != c.want {
			t.Errorf("%q: got %q, want %q", c.parts, got, c.want)
		}
	}
}

func TestTextCannotReachAControlTokenThroughTheVocabulary(t *testing.T) {
	for _, pre := range []string{"gpt-2", "llama3"} { // by merging, and by looking the piece up
		tok := must(bpe.FromVocabulary(bpe.Vocabulary{
			Model: "gpt2", Pre: pre, Tokens: []string{"<", ">", "<>"}, Types: []int32{1, 1, 3}, Merges: []string{"< >"},
		}))
		if got := spell(tok, tok.Encode(nil, marked("<>", "<>"))); got != "{<>}|<|>" {
			t.Errorf("%s: got %q", pre, got)
		}
	}
}

func TestByteFallback(t *testing.T) {
	tok := gemmaLike()
	for text, want := range map[string]string{
		"abc":                  "a|bc", // the vocabulary has abc, but the merges do not lead there
		"ab a▁a":               "ab| a| a",
		"> b":                  "> |b",
		"ééé世":                 "éé|é|\xe4|\xb8|\x96",
		"\xffa":                "\xff|a",
		"<0x41>":               "<|0|x|4|1|>",
		"<table>\n\n\n<|turn>": "<table>|\n\n|\n|<|||t|u|r|n|>",
	} {
		for range 2 { // the second time is remembered
			if got := spell(tok, tok.EncodePlain(text)); got != want {
				t.Errorf("%q: got %q, want %q", text, got, want)
			}
		}
	}
	if got := tok.EncodePlain("a"); got[0] != 261 {
		t.Errorf("a is %v, not the character's own token", got)
	}
}

func TestLookups(t *testing.T) {
	tok := gemmaLike()
	want := []bpe.AddedToken{{ID: 0, Text: "<bos>", Special: true}, {ID: 1, Text: "<|turn>"}}
	if got := tok.Controls(); !slices.Equal(got, want) {
		t.Errorf("Controls = %v", got)
	}
	if id, ok := tok.Control("<|turn>"); id != 1 || !ok {
		t.Errorf("Control = %d, %v", id, ok)
	}
	for _, text := range []string{"", "<|turn", "<|turn>a", "<table>", "a"} {
		if _, ok := tok.Control(text); ok {
			t.Errorf("%q is a control token", text)
		}
	}
	for _, id := range []int32{-1, 4, int32(tok.Size())} {
		if tok.Bytes(id) != nil || tok.IsControl(id) {
			t.Errorf("id %d has a token", id)
		}
	}
	if _ = append(tok.Bytes(261), '!'); string(tok.Bytes(262)) != "b" {
		t.Error("appending to a token's bytes changed the next token")
	}
}

func TestWindowsChangeNoID(t *testing.T) {
	// With these merges, where a run of letters ends decides how it pairs up all the way back.
	chain := bpe.Vocabulary{Model: "gemma4"}
	for b := range 256 {
		chain.Tokens = append(chain.Tokens, fmt.Sprintf("<0x%02X>", b))
	}
	var run string
	for r := rune(0x4e00 + 3000); r > 0x4e00; r-- {
		chain.Tokens = append(chain.Tokens, string(r), string(r-1)+string(r))
		chain.Merges = append(chain.Merges, string(r-1)+" "+string(r))
		run = string(r) + run
	}
	chain.Tokens = append(chain.Tokens, "\u4e00")

	r := rand.New(rand.NewPCG(5, 6))
	for _, tok := range []*bpe.Tokenizer{tokenizertest.Small(), gemmaLike(), must(bpe.FromVocabulary(chain))} {
		for _, text := range []string{run, run[3:], randomText(r, "abcé世", 9000), randomText(r, "aaaaaaab", 9000), randomText(r, "theand ", 9000)} {
			if windowed, atOnce := tok.MergeBothWays(text); !slices.Equal(windowed, atOnce) {
				t.Errorf("%.20q: %d ids by windows, and %d other ids at once", text, len(windowed), len(atOnce))
			}
		}
	}
}

func pieces(split func(string) int, s string) (all []string) {
	for s != "" {
		size := split(s)
		if size == 0 {
			panic(fmt.Sprintf("an empty piece at %q", s))
		}
		all, s = append(all, s[:size]), s[size:]
	}
	return all
}

// checkShortcuts checks what the encoder assumes of a splitter, and returns how many sure cuts s has.
func checkShortcuts(t *testing.T, split func(string) int, s string) (count int) {
	t.Helper()
	want := pieces(split, s)
	for _, piece := range want {
		if split(piece) != len(piece) {
			t.Fatalf("%+q splits further on its own", piece)
		}
	}
	cuts := bpe.SureCuts(s + strings.Repeat("\x80", 66))
	for i := range 64 {
		if cuts>>i&1 == 0 {
			continue
		}
		if count++; !slices.Equal(append(pieces(split, s[:i+1]), pieces(split, s[i+1:])...), want) {
			t.Fatalf("cutting %+q from %+q changes the pieces", s[:i+1], s[i+1:])
		}
	}
	return count
}

func TestEveryProcessorFindsTheSameCuts(t *testing.T) {
	var text []byte
	for pair := range 1 << 16 {
		text = text[:0]
		for last := range 256 {
			text = append(text, byte(pair>>8), byte(pair), byte(last))
		}
		for s := string(text) + strings.Repeat(" ", 2); len(s) > 2; s = s[64:] {
			if got, want := bpe.SureCuts(s), bpe.CutsByWords(s); got != want {
				t.Fatalf("%q has the cuts %b, not %b", s[:66], got, want)
			}
		}
	}
}

func TestShortcutsHoldForEveryPattern(t *testing.T) {
	r := rand.New(rand.NewPCG(8, 9))
	_, scanners := bpe.Splitters()
	for _, split := range scanners {
		for range 3000 {
			checkShortcuts(t, split, atomSoup(r, 30)+string([]byte{'a', byte(r.Uint32()), ' ', byte(r.Uint32())}))
		}
		if got := checkShortcuts(t, split, "It's  a(b) = 1"); got != 6 {
			t.Errorf("%d sure cuts, want 6", got)
		}
	}
}

func TestNFC(t *testing.T) {
	long := "e" + strings.Repeat("\u0301\u0323", 40)
	if got, want := bpe.NFC(long), "\u1eb9"+strings.Repeat("\u0323", 39)+strings.Repeat("\u0301", 40); got != want {
		t.Errorf("a long run of marks: got %+q", got)
	}
	for _, text := range append(passages, "\xffe\u0301\xe4\xb8", "e\xff\u0301") {
		if got, want := bpe.NFC(text), norm.NFC.String(text); got != want {
			t.Errorf("got %+q, want %+q", got, want)
		}
	}
}

func FuzzEncode(f *testing.F) {
	for _, text := range append(passages, "<|a|>\xff\xe4\xb8<|a|><|turn>'", strings.Repeat("é\x80", 900)) {
		f.Add(text, uint16(3), uint16(9))
	}
	small, gemma := tokenizertest.Small("<|a|>", "\n<|a|>b"), gemmaLike()
	cache := bpe.NewCache(small, 1<<14)
	_, scanners := bpe.Splitters()
	f.Fuzz(func(t *testing.T, s string, from, size uint16) {
		start := min(int(from), len(s))
		end := min(start+int(size), len(s))
		text := marked(s[:start], s[start:end], s[end:])
		ids, at := small.Encode(nil, text), 0
		if got := small.Decode(ids); got != s {
			t.Fatalf("came back as %q", got)
		}
		for _, id := range ids {
			next := at + len(small.Bytes(id))
			if small.IsControl(id) && max(at, start) < min(next, end) {
				t.Fatalf("the control token at %d has untrusted bytes", at)
			}
			at = next
		}
		if !slices.Equal(cache.Encode(nil, text), ids) {
			t.Fatal("the cache changed the ids")
		}
		if got := gemma.Decode(gemma.Encode(nil, text)); got != strings.ReplaceAll(s, "▁", " ") {
			t.Fatalf("with byte fallback, came back as %q", got)
		}
		if once := bpe.NFC(s); bpe.NFC(once) != once || utf8.ValidString(once) != utf8.ValidString(s) {
			t.Fatalf("NFC gave %+q", once)
		}
		for _, split := range scanners {
			checkShortcuts(t, split, s)
		}
	})
}
