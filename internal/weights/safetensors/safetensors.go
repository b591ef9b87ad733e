// Package safetensors reads and checks the header of a safetensors file.
package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// formatLimit is the longest header that the format allows.
	formatLimit = 100_000_000
	// These bound memory. A real shard's header has a few thousand tensors in under a megabyte.
	maxHeaderBytes = 8 << 20
	maxTensors     = 1 << 16
	maxEntryBytes  = 4 << 10
)

var (
	// ErrCutShort means that the file ends before all that it declares.
	ErrCutShort = errors.New("the file is cut short")
	// ErrMalformed means that the file breaks a rule of the format.
	ErrMalformed = errors.New("not a valid safetensors file")
	// ErrTooLarge means that the header, which may be valid, is beyond this reader's limits.
	ErrTooLarge = errors.New("the header is too large to read")
)

var bitsOf = map[string]uint64{
	"F4": 4, "F6_E2M3": 6, "F6_E3M2": 6,
	"BOOL": 8, "U8": 8, "I8": 8, "F8_E5M2": 8, "F8_E4M3": 8, "F8_E8M0": 8, "F8_E4M3FNUZ": 8, "F8_E5M2FNUZ": 8,
	"U16": 16, "I16": 16, "F16": 16, "BF16": 16,
	"U32": 32, "I32": 32, "F32": 32,
	"U64": 64, "I64": 64, "F64": 64, "C64": 64,
}

// Header lists a file's tensors, in the order of their data.
type Header struct {
	Tensors []Tensor
	// DataStart is where the ranges of tensors count from.
	DataStart int64
}

// Tensor is an entry of the header.
type Tensor struct {
	Name  string   `json:"-"`
	Type  string   `json:"dtype"`
	Shape []uint64 `json:"shape"`
	// Range is the start and the end of the data.
	Range [2]int64 `json:"data_offsets"`
}

// Read parses the header of a file of the given size, and checks that its tensors cover the file exactly.
func Read(file io.ReaderAt, size int64) (*Header, error) {
	text, err := readText(file, size)
	if err != nil {
		return nil, err
	}
	tensors, err := parse(text)
	if errors.Is(err, ErrTooLarge) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	h := &Header{Tensors: tensors, DataStart: 8 + int64(len(text))}
	if err := h.checkLayout(size); err != nil {
		return nil, err
	}
	return h, nil
}

func readText(file io.ReaderAt, size int64) ([]byte, error) {
	var start [9]byte
	if size < int64(len(start)) {
		return nil, fmt.Errorf("%w: it has %d bytes", ErrCutShort, size)
	}
	if n, err := file.ReadAt(start[:], 0); n < len(start) {
		return nil, err
	}
	switch length := binary.LittleEndian.Uint64(start[:]); {
	case length > formatLimit || start[8] != '{':
		return nil, fmt.Errorf("%w: it does not start with a header", ErrMalformed)
	case int64(length) > size-8:
		return nil, fmt.Errorf("%w: its %d bytes end inside the header", ErrCutShort, size)
	case length > maxHeaderBytes:
		return nil, fmt.Errorf("%w: %d bytes", ErrTooLarge, length)
	default:
		text := make([]byte, length)
		if n, err := file.ReadAt(text, 8); n < len(text) {
			return nil, err
		}
		return text, nil
	}
}

func parse(text []byte) ([]Tensor, error) {
	// Over a bytes.Buffer the decoder copies nothing. Its own check for repeated names would.
	in := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
	if _, err := in.ReadToken(); err != nil {
		return nil, err
	}
	var tensors []Tensor
	for in.PeekKind() != '}' {
		token, err := in.ReadToken()
		if err != nil {
			return nil, err
		}
		t := Tensor{Name: token.String()}
		entry, err := in.ReadValue()
		switch {
		case err != nil:
			return nil, err
		case t.Name == "__metadata__":
			continue
		case len(tensors) == maxTensors:
			return nil, fmt.Errorf("%w: over %d tensors", ErrTooLarge, maxTensors)
		case len(entry)+len(t.Name) > maxEntryBytes:
			return nil, fmt.Errorf("the entry of %.80q takes %d bytes", t.Name, len(t.Name)+len(entry))
		}
		if err := t.fill(entry); err != nil {
			return nil, fmt.Errorf("the tensor %q: %w", t.Name, err)
		}
		tensors = append(tensors, t)
	}
	if _, err := in.ReadToken(); err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text[in.InputOffset():])) > 0 {
		return nil, errors.New("text follows the header")
	}
	return tensors, nil
}

func (t *Tensor) fill(entry jsontext.Value) error {
	const maxRank = 16
	if err := json.Unmarshal(entry, t); err != nil {
		return err
	}
	if t.Type == "" || t.Shape == nil || len(t.Shape) > maxRank || t.Range[0] < 0 || t.Range[1] < t.Range[0] || t.Range[1] > 1<<60 {
		return errors.New("it needs a type, a shape and a range")
	}
	total, known := bitsOf[t.Type]
	if !known {
		// The format gains types; the range is still checked against its neighbours.
		return nil
	}
	for _, n := range t.Shape {
		var high uint64
		if high, total = bits.Mul64(total, n); high != 0 {
			return errors.New("its shape overflows")
		}
	}
	if length := t.Range[1] - t.Range[0]; total != 8*uint64(length) {
		return fmt.Errorf("%d bytes do not fit %s %v", length, t.Type, t.Shape)
	}
	return nil
}

func (h *Header) checkLayout(size int64) error {
	slices.SortFunc(h.Tensors, func(a, b Tensor) int { return cmp.Compare(a.Name, b.Name) })
	for i := 1; i < len(h.Tensors); i++ {
		if name := h.Tensors[i].Name; name == h.Tensors[i-1].Name {
			return fmt.Errorf("%w: the tensor %q is repeated", ErrMalformed, name)
		}
	}
	slices.SortFunc(h.Tensors, func(a, b Tensor) int {
		return cmp.Or(cmp.Compare(a.Range[0], b.Range[0]), cmp.Compare(a.Range[1], b.Range[1]))
	})
	var end int64
	for _, t := range h.Tensors {
		if t.Range[0] != end {
			return fmt.Errorf("%w: the tensor %q is at %d, not %d", ErrMalformed, t.Name, t.Range[0], end)
		}
		end = t.Range[1]
	}
	switch need := h.DataStart + end; {
	case size < need:
		return fmt.Errorf("%w: it has %d of %d bytes", ErrCutShort, size, need)
	case size > need:
		return fmt.Errorf("%w: %d bytes follow the last tensor", ErrMalformed, size-need)
	}
	return nil
}
