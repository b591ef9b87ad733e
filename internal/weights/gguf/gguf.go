// Package gguf reads the header of a GGUF file.
//
// No count in a file is believed beyond the bytes that are left, and strings and arrays
// stay on disk until they are asked for.
package gguf

import (
	"errors"
	"fmt"
	"io"
	"math/bits"
)

// Magic is how every GGUF file starts.
const Magic = "GGUF"

// DefaultAlignment holds where general.alignment is absent.
const DefaultAlignment = 32

// These limits are far above any real model's.
const (
	maxKeys      = 1 << 13
	maxKeyLength = 1 << 10
	maxTensors   = 1 << 17
	maxNameBytes = 63
	maxRank      = 4
)

var (
	// ErrCutShort means that the file ends before all that it declares.
	ErrCutShort = errors.New("the file is cut short")
	// ErrMalformed means that the file breaks a rule of the format.
	ErrMalformed = errors.New("not a valid GGUF")
	// ErrTrailingBytes means that the file goes on after its last tensor, which llama.cpp allows.
	ErrTrailingBytes = errors.New("bytes follow the last tensor")
)

// Header is everything before the tensors' data. It reads from its file for as long as it is used.
type Header struct {
	Tensors []Tensor
	// DataStart is where the offsets of tensors count from.
	DataStart int64

	file      io.ReaderAt
	size      int64
	alignment int64
	values    map[string]value
}

// Read parses the header of a file of the given size.
func Read(file io.ReaderAt, size int64) (*Header, error) {
	in := newReader(file, size)
	if string(in.peek(len(Magic))) != Magic && in.err == nil {
		return nil, fmt.Errorf("%w: it does not start with %q", ErrMalformed, Magic)
	}
	in.skip(uint64(len(Magic)))
	if version := uint32(in.uint(4)); version != 2 && version != 3 {
		if bits.ReverseBytes32(version) == 3 {
			in.malformed("it is for a big-endian machine")
		}
		in.malformed("version %d is not 2 or 3", version)
	}
	tensors, keys := in.uint(8), in.uint(8)
	if tensors > maxTensors || keys > maxKeys {
		in.malformed("it declares %d tensors and %d keys", tensors, keys)
	}

	h := &Header{file: file, size: size, values: map[string]value{}}
	h.readValues(in, keys)
	for ; tensors > 0 && in.err == nil; tensors-- {
		h.Tensors = append(h.Tensors, readTensor(in))
	}
	if in.err != nil {
		return nil, in.err
	}
	h.DataStart = h.padded(in.offset)
	return h, nil
}

func (h *Header) readValues(in *reader, count uint64) {
	for ; count > 0 && in.err == nil; count-- {
		key := in.name(maxKeyLength)
		if _, repeated := h.values[key]; repeated || key == "" {
			in.malformed("the key %q is empty or repeated", key)
		}
		h.values[key] = readValue(in)
	}
	h.alignment = DefaultAlignment
	if n, ok := h.Int("general.alignment"); ok {
		if n <= 0 || n > 1<<31 || n&(n-1) != 0 {
			in.malformed("the alignment %d is not a power of two", n)
		}
		h.alignment = n
	}
}

func (h *Header) padded(n int64) int64 {
	return (n + h.alignment - 1) &^ (h.alignment - 1)
}
