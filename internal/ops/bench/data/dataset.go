package data

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/codec/textfile"
	"gasket/internal/weights/checkpoint"
)

const (
	maxEntryBytes = 64 << 20
	readSize      = 64 << 10
)

// DatasetOptions say which entries to take.
type DatasetOptions struct {
	Count int
	Seed  uint64
	// MaxPromptTokens passes over recorded conversations with a longer prompt. Zero is no limit.
	MaxPromptTokens int
}

// Dataset is a random choice of a file's entries, in random order.
type Dataset struct {
	Requests []*Request
	// Skipped counts the entries that had no prompt, or too long a one.
	Entries, Skipped int
}

// ReadDataset samples a ShareGPT file or JSON Lines, in one pass and in little memory.
func ReadDataset(ctx context.Context, in io.Reader, options DatasetOptions) (*Dataset, error) {
	buffered := bufio.NewReaderSize(in, readSize)
	if err := sniff(buffered); err != nil {
		return nil, err
	}
	source := &lineCounter{in: textfile.NewReader(buffered)}
	// The real ShareGPT file has halves of surrogate pairs.
	r := &reader{source: source, decoder: jsontext.NewDecoder(source, lenient), options: options}
	r.random = rand.New(rand.NewPCG(options.Seed, 0))
	if err := r.readAll(ctx); err != nil {
		return nil, err
	}
	if r.sample.Entries == 0 {
		return nil, errors.New("it has no entries")
	}
	if len(r.sample.Requests) == 0 {
		return nil, fmt.Errorf("none of its %d entries has a usable prompt (see --max-prompt-tokens)", r.sample.Entries)
	}
	requests := r.sample.Requests
	r.random.Shuffle(len(requests), func(i, j int) { requests[i], requests[j] = requests[j], requests[i] })
	setShared(requests)
	return &r.sample, nil
}

// sniff names what a download of a dataset often turns out to be.
func sniff(in *bufio.Reader) error {
	head, err := in.Peek(checkpoint.SniffLength)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case bytes.HasPrefix(head, []byte("PAR1")):
		return errors.New("this is Parquet: export it as JSON Lines")
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return errors.New("this is compressed with gzip: unpack it first")
	}
	return checkpoint.Sniff(head)
}

type reader struct {
	source  *lineCounter
	decoder *jsontext.Decoder
	options DatasetOptions
	random  *rand.Rand
	sample  Dataset
}

func (r *reader) readAll(ctx context.Context) error {
	for ctx.Err() == nil {
		r.source.budget = maxEntryBytes
		var err error
		if kind, depth := r.decoder.PeekKind(), r.decoder.StackDepth(); kind == '[' && depth == 0 || kind == ']' {
			_, err = r.decoder.ReadToken()
		} else {
			err = r.readEntry()
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return r.locate(err)
		}
	}
	return ctx.Err()
}

// entryError is a fault in an entry that has been read whole.
type entryError struct {
	error
	// linesAfter counts the entry's line ends after the fault.
	linesAfter int
}

func (r *reader) readEntry() error {
	entry, err := r.decoder.ReadValue()
	if err != nil {
		return err
	}
	if !utf8.Valid(entry) {
		rest := entry
		for c, size := utf8.DecodeRune(rest); c != utf8.RuneError || size > 1; c, size = utf8.DecodeRune(rest) {
			rest = rest[size:]
		}
		return entryError{errors.New("the text is not UTF-8: save the file as UTF-8"), countLines(rest)}
	}
	request, err := parse(entry, r.options.MaxPromptTokens)
	if err != nil {
		return entryError{err, countLines(entry)}
	}
	r.sample.Entries++
	if request == nil {
		r.sample.Skipped++
		return nil
	}
	// Reservoir sampling: every usable entry has the same chance.
	if usable := r.sample.Entries - r.sample.Skipped; usable <= r.options.Count {
		r.sample.Requests = append(r.sample.Requests, request)
	} else if at := r.random.IntN(usable); at < r.options.Count {
		r.sample.Requests[at] = request
	}
	return nil
}

// locate adds the line of a fault.
func (r *reader) locate(err error) error {
	after := r.decoder.UnreadBuffer()
	var linesAfter int
	if entry, ok := errors.AsType[entryError](err); ok {
		linesAfter = entry.linesAfter
	} else if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		after = after[min(max(0, syntax.ByteOffset-r.decoder.InputOffset()), int64(len(after))):]
		err = fmt.Errorf("not JSON: %w", syntax.Err)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("the file ends in the middle of its JSON: it is cut short")
		}
	}
	return fmt.Errorf("line %d: %w", 1+r.source.lines-countLines(after)-linesAfter, err)
}

func countLines(data []byte) int { return bytes.Count(data, []byte("\n")) }

// lineCounter also keeps the decoder from buffering an endless entry.
type lineCounter struct {
	in            io.Reader
	lines, budget int
}

func (c *lineCounter) Read(p []byte) (int, error) {
	if c.budget <= 0 {
		return 0, fmt.Errorf("an entry is over %d MB", maxEntryBytes>>20)
	}
	n, err := c.in.Read(p)
	c.lines += countLines(p[:n])
	c.budget -= n
	return n, err
}

// setShared finds each request's longest start in common with another, which is a neighbour's in sorted order.
func setShared(requests []*Request) {
	type keyed struct {
		key []byte
		*Request
	}
	sorted := make([]keyed, len(requests))
	for i, request := range requests {
		sorted[i] = keyed{request.prompt(), request}
	}
	slices.SortFunc(sorted, func(a, b keyed) int { return bytes.Compare(a.key, b.key) })
	for i := 1; i < len(sorted); i++ {
		a, b := sorted[i-1], sorted[i]
		same := 0
		for same < min(len(a.key), len(b.key)) && a.key[same] == b.key[same] {
			same++
		}
		for _, side := range []keyed{a, b} {
			side.Shared = max(side.Shared, float64(same)/float64(cmp.Or(len(side.key), 1)))
		}
	}
}
