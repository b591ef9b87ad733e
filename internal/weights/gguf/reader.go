package gguf

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
)

// reader walks a file. After its first error it does nothing, and returns zeros.
type reader struct {
	in           *bufio.Reader
	offset, size int64
	err          error
}

func newReader(file io.ReaderAt, size int64) *reader {
	buffer := int(min(max(size, maxKeyLength), 64<<10))
	return &reader{in: bufio.NewReaderSize(io.NewSectionReader(file, 0, size), buffer), size: size}
}

func (r *reader) malformed(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
	}
}

// holds reports whether count items of that width fit in the rest of the file.
func (r *reader) holds(count, width uint64) bool {
	if r.err == nil && count > uint64(r.size-r.offset)/width {
		r.err = fmt.Errorf("%w: its %d bytes end inside the header", ErrCutShort, r.size)
	}
	return r.err == nil
}

// peek returns the next n bytes, valid until the next call.
func (r *reader) peek(n int) []byte {
	if !r.holds(uint64(n), 1) {
		return nil
	}
	var next []byte
	next, r.err = r.in.Peek(n)
	return next
}

func (r *reader) skip(n uint64) {
	if r.holds(n, 1) {
		_, r.err = r.in.Discard(int(n))
		r.offset += int64(n)
	}
}

func (r *reader) uint(width int) uint64 {
	n := littleEndian(r.peek(width))
	r.skip(uint64(width))
	return n
}

func (r *reader) name(limit uint64) string {
	length := r.uint(8)
	if length > limit {
		r.malformed("a name of %d bytes at offset %d", length, r.offset)
		return ""
	}
	name := string(r.peek(int(length)))
	r.skip(length)
	return name
}

func littleEndian(b []byte) uint64 {
	var full [8]byte
	copy(full[:], b)
	return binary.LittleEndian.Uint64(full[:])
}
