package data

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestTheBuiltInProseDoesNotRepeat(t *testing.T) {
	text := Corpus{}.Passage(rand.New(rand.NewPCG(1, 2)), 100_000)
	words, distinct := strings.Fields(text), map[[10]string]bool{}
	for i := 10; i <= len(words); i++ {
		distinct[[10]string(words[i-10:i])] = true
	}
	if len(text) < 100_000 || strings.ContainsAny(text, "{}|") || len(distinct) < len(words)*95/100 {
		t.Errorf("%d distinct runs of ten in %d words: %.300s", len(distinct), len(words), text)
	}
}

func openText(t *testing.T, text string) (Corpus, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "book.txt")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return OpenCorpus(t.Context(), path)
}

func TestABookInAnyScriptGivesWholeCharacters(t *testing.T) {
	for _, line := range []string{"吾輩は猫である。名前はまだ無い。", "Call me Ishmael.\n", "x"} {
		book := strings.Repeat(line, 200)
		plain, err := openText(t, book)
		fromWindows, _ := openText(t, "\ufeff"+strings.ReplaceAll(book, "\n", "\r\n"))
		if err != nil || plain != fromWindows {
			t.Fatalf("%q: %v", line, err)
		}
		for size := 1; size < 30_000; size *= 3 {
			if text := plain.Passage(rand.New(rand.NewPCG(1, uint64(size))), size); len(text) < size || !utf8.ValidString(text) {
				t.Errorf("%q: %d bytes for %d", line, len(text), size)
			}
		}
	}
}

func TestWhatIsNoBook(t *testing.T) {
	for text, want := range map[string]string{"\n\n": "under 200 bytes", strings.Repeat("caf\xe9 ", 99): "not UTF-8"} {
		if _, err := openText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
