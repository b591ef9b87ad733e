package gguf

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
)

// Builder puts a GGUF file together. The zero value is an empty file.
type Builder struct {
	keys, entries []byte
	keyCount      uint64
	tensors       []pending
	dataSize      int64
}

type pending struct {
	name string
	size int64
	data func() ([]byte, error)
}

var le = binary.LittleEndian

func appendString(b []byte, text string) []byte {
	return append(le.AppendUint64(b, uint64(len(text))), text...)
}

// key starts a key, and returns the buffer for its value to be appended to.
func (b *Builder) key(name string, kind ValueType) []byte {
	b.keyCount++
	return le.AppendUint32(appendString(b.keys, name), uint32(kind))
}

func (b *Builder) array(name string, kind ValueType, length int) []byte {
	return le.AppendUint64(le.AppendUint32(b.key(name, Array), uint32(kind)), uint64(length))
}

// Number adds an integer or a boolean, or the bits of a float.
func (b *Builder) Number(key string, kind ValueType, bits uint64) {
	b.keys = append(b.key(key, kind), le.AppendUint64(nil, bits)[:widths[kind]]...)
}

// Uint32 adds the usual kind of integer.
func (b *Builder) Uint32(key string, n int) { b.Number(key, Uint32, uint64(n)) }

// Float32 adds the usual kind of float.
func (b *Builder) Float32(key string, n float32) { b.Number(key, Float32, uint64(math.Float32bits(n))) }

// String adds a string.
func (b *Builder) String(key, text string) { b.keys = appendString(b.key(key, String), text) }

// Strings adds an array of strings.
func (b *Builder) Strings(key string, list []string) {
	b.keys = b.array(key, String, len(list))
	for _, text := range list {
		b.keys = appendString(b.keys, text)
	}
}

// Int32s adds an array of integers.
func (b *Builder) Int32s(key string, list []int32) {
	b.keys = b.array(key, Int32, len(list))
	for _, n := range list {
		b.keys = le.AppendUint32(b.keys, uint32(n))
	}
}

// Float32s adds an array of floats.
func (b *Builder) Float32s(key string, list []float32) {
	b.keys = b.array(key, Float32, len(list))
	for _, n := range list {
		b.keys = le.AppendUint32(b.keys, math.Float32bits(n))
	}
}

// Tensor adds a tensor whose shape starts with the length of a row.
// Write calls data when its turn comes, so that only one tensor is in memory at a time.
func (b *Builder) Tensor(name string, kind TensorType, shape []uint64, data func() ([]byte, error)) {
	b.entries = le.AppendUint32(appendString(b.entries, name), uint32(len(shape)))
	for _, n := range shape {
		b.entries = le.AppendUint64(b.entries, n)
	}
	b.entries = le.AppendUint64(le.AppendUint32(b.entries, uint32(kind)), uint64(b.dataSize))
	size, _ := kind.Size(shape...)
	b.tensors = append(b.tensors, pending{name, size, data})
	b.dataSize += size + int64(len(padding(int(size))))
}

func padding(length int) []byte { return make([]byte, -length&(DefaultAlignment-1)) }

// Write writes the file.
func (b *Builder) Write(w io.Writer) error {
	const version = 3
	header := le.AppendUint64(le.AppendUint64(le.AppendUint32([]byte(Magic), version), uint64(len(b.tensors))), b.keyCount)
	header = append(append(header, b.keys...), b.entries...)

	// A bufio.Writer keeps its first error for Flush.
	out := bufio.NewWriter(w)
	write := func(data []byte) {
		_, _ = out.Write(data)
		_, _ = out.Write(padding(len(data)))
	}
	write(header)
	for _, t := range b.tensors {
		data, err := t.data()
		if err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
		if int64(len(data)) != t.size {
			return fmt.Errorf("%s has %d bytes, and its shape takes %d", t.name, len(data), t.size)
		}
		write(data)
	}
	return out.Flush()
}
