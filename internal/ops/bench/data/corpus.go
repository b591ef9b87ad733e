// Package data supplies the prompts of the benchmarks: a corpus for a sweep, and a dataset for a load.
package data

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"gasket/internal/codec/textfile"
	"gasket/internal/ops/bench/result"
)

const (
	maxBookBytes = 64 << 20
	minBookBytes = 200
)

// Corpus is a book to take passages from. The zero Corpus writes prose of its own, which never runs out.
type Corpus struct{ book string }

// OpenCorpus reads a book from a file or an HTTP address.
func OpenCorpus(ctx context.Context, source string) (Corpus, error) {
	data, err := readBook(ctx, source)
	// Copies that differ only in their line ends are the same workload.
	book := strings.TrimSpace(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))) + "\n"
	switch {
	case err != nil:
	case len(data) > maxBookBytes:
		err = fmt.Errorf("it is over %d MB", maxBookBytes>>20)
	case !utf8.Valid(data) || strings.ContainsRune(book, 0):
		err = errors.New("it is not UTF-8 text")
	case len(book) < minBookBytes:
		err = fmt.Errorf("it has under %d bytes of text", minBookBytes)
	}
	if err != nil {
		return Corpus{}, fmt.Errorf("reading the book: %w", err)
	}
	return Corpus{book}, nil
}

func readBook(ctx context.Context, source string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	in, err := openBook(ctx, source)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	return io.ReadAll(io.LimitReader(textfile.NewReader(in), maxBookBytes+1))
}

func openBook(ctx context.Context, source string) (io.ReadCloser, error) {
	if !strings.HasPrefix(source, "http://") && !strings.HasPrefix(source, "https://") {
		return os.Open(source)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("HTTP %d", response.StatusCode)
	}
	return response.Body, nil
}

// Digest identifies the text.
func (c Corpus) Digest() string {
	if c.book == "" {
		return "built-in " + result.Digest([]byte(grammarText))
	}
	return result.Digest([]byte(c.book))
}

// Repeats reports whether a passage of that many bytes holds some of the book twice.
func (c Corpus) Repeats(bytes int) bool { return c.book != "" && bytes > len(c.book) }

// Passage returns at least that many bytes, from a random place.
func (c Corpus) Passage(random *rand.Rand, bytes int) string {
	var text strings.Builder
	if c.book == "" {
		for text.Len() < bytes {
			writeParagraph(&text, random)
		}
		return text.String()
	}
	rest := c.book[WordStart(c.book, random.IntN(len(c.book))):]
	for ; text.Len() < bytes; rest = c.book {
		text.WriteString(rest[:WordStart(rest, bytes-text.Len()+longWord)])
	}
	return text.String()
}

const longWord = 24

// WordStart moves a place in the text back to the space before its word, or in a script without spaces to its character.
func WordStart(text string, at int) int {
	if at >= len(text) {
		return len(text)
	}
	if space := strings.LastIndexAny(text[:at+1], " \n"); space >= 0 && space > at-longWord {
		return space
	}
	for at > 0 && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}

//go:embed grammar.txt
var grammarText string

var grammar = sync.OnceValue(func() map[string][]string {
	rules := map[string][]string{}
	for line := range strings.Lines(grammarText) {
		if name, alternatives, _ := strings.Cut(strings.TrimSpace(line), ": "); !strings.HasPrefix(name, "#") {
			rules[name] = strings.Split(alternatives, " | ")
		}
	}
	return rules
})

func writeParagraph(text *strings.Builder, random *rand.Rand) {
	for left := 3 + random.IntN(6); left > 0; left-- {
		text.WriteString(expand("sentence", random))
		if left > 1 {
			text.WriteByte(' ')
		}
	}
	text.WriteString("\n\n")
}

// expand writes one of a rule's alternatives. A capital in the name asks for one in the text.
func expand(name string, random *rand.Rand) string {
	rule := strings.ToLower(name)
	alternatives := grammar()[rule]
	var text string
	for rest := alternatives[random.IntN(len(alternatives))]; rest != ""; {
		literal, reference, found := strings.Cut(rest, "{")
		text += literal
		reference, rest, _ = strings.Cut(reference, "}")
		if found {
			text += expand(reference, random)
		}
	}
	if rule != name {
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}
