package gguf

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// ValueType is the type of a key's value.
type ValueType uint32

// The types, numbered as in the format.
const (
	Uint8 ValueType = iota
	Int8
	Uint16
	Int16
	Uint32
	Int32
	Float32
	Bool
	String
	Array
	Uint64
	Int64
	Float64
)

// widths has the size of each type; for a string, that of its length.
var widths = [...]uint64{1, 1, 2, 2, 4, 4, 4, 1, 8, 0, 8, 8, 8}

// These limit what is loaded for one key.
const (
	maxValueBytes = 64 << 20
	maxElements   = 1 << 22
)

// value holds a number, or says where a string or the elements of an array are.
type value struct {
	kind       ValueType
	array      bool
	number     uint64 // the bits of a number, or the length of an array
	start, end int64
}

func readValue(in *reader) value {
	v := value{kind: ValueType(in.uint(4))}
	if v.kind == Array {
		v = value{kind: ValueType(in.uint(4)), array: true, number: in.uint(8)}
	}
	if v.kind > Float64 || v.kind == Array {
		in.malformed("a value of type %d at offset %d", v.kind, in.offset)
		return v
	}
	width := widths[v.kind]
	v.start = in.offset
	switch {
	case !v.array && v.kind == String:
		v.start += int64(width)
		in.skip(in.uint(8))
	case !v.array:
		v.number = in.uint(int(width))
	case !in.holds(v.number, width):
	case v.kind == String:
		for n := v.number; n > 0 && in.err == nil; n-- {
			in.skip(in.uint(8))
		}
	default:
		in.skip(v.number * width)
	}
	v.end = in.offset
	return v
}

func integer(kind ValueType, bits uint64) (int64, bool) {
	switch kind {
	case Uint8, Uint16, Uint32, Uint64, Int64, Bool:
		return int64(bits), true
	case Int8, Int16, Int32:
		shift := 64 - 8*widths[kind]
		return int64(bits<<shift) >> shift, true
	}
	return 0, false
}

// Int returns the value of a key that holds an integer of any width, or a boolean as 0 or 1.
func (h *Header) Int(key string) (int64, bool) {
	v, ok := h.values[key]
	if !ok || v.array {
		return 0, false
	}
	return integer(v.kind, v.number)
}

// Float returns the value of a key that holds any number.
func (h *Header) Float(key string) (float64, bool) {
	switch v := h.values[key]; {
	case v.array:
		return 0, false
	case v.kind == Float64:
		return math.Float64frombits(v.number), true
	case v.kind == Float32:
		// By way of text, so that 0.6 does not become 0.6000000238.
		text := strconv.FormatFloat(float64(math.Float32frombits(uint32(v.number))), 'g', -1, 32)
		n, err := strconv.ParseFloat(text, 64)
		return n, err == nil
	}
	n, ok := h.Int(key)
	return float64(n), ok
}

// String loads a string. It is empty if the key is absent.
func (h *Header) String(key string) (string, error) {
	v, ok := h.values[key]
	if !ok {
		return "", nil
	}
	if v.kind != String || v.array {
		return "", fmt.Errorf("%w: %s is not a string", ErrMalformed, key)
	}
	data, err := h.load(key, v)
	return string(data), err
}

// Strings loads an array of strings. It is nil if the key is absent.
func (h *Header) Strings(key string) ([]string, error) {
	v, ok := h.values[key]
	if !ok {
		return nil, nil
	}
	if v.kind != String || !v.array {
		return nil, fmt.Errorf("%w: %s is not an array of strings", ErrMalformed, key)
	}
	data, err := h.load(key, v)
	if err != nil {
		return nil, err
	}
	rest := string(data)
	list := make([]string, v.number)
	for i := range list {
		if len(rest) < 8 || littleEndian([]byte(rest[:8])) > uint64(len(rest)-8) {
			return nil, fmt.Errorf("%s changed while it was being read", key)
		}
		end := 8 + littleEndian([]byte(rest[:8]))
		list[i], rest = rest[8:end], rest[end:]
	}
	return list, nil
}

// Int32s loads an array of 32-bit integers. It is nil if the key is absent.
func (h *Header) Int32s(key string) ([]int32, error) {
	return loadWords(h, key, "32-bit integers", func(bits uint32) int32 { return int32(bits) }, Int32, Uint32)
}

// Float32s loads an array of 32-bit floats. It is nil if the key is absent.
func (h *Header) Float32s(key string) ([]float32, error) {
	return loadWords(h, key, "32-bit floats", math.Float32frombits, Float32)
}

func loadWords[T any](h *Header, key, what string, convert func(uint32) T, kinds ...ValueType) ([]T, error) {
	v, ok := h.values[key]
	if !ok {
		return nil, nil
	}
	if !slices.Contains(kinds, v.kind) || !v.array {
		return nil, fmt.Errorf("%w: %s is not an array of %s", ErrMalformed, key, what)
	}
	data, err := h.load(key, v)
	if err != nil {
		return nil, err
	}
	list := make([]T, v.number)
	for i := range list {
		list[i] = convert(le.Uint32(data[4*i:]))
	}
	return list, nil
}

func (h *Header) load(key string, v value) ([]byte, error) {
	if v.end-v.start > maxValueBytes || v.number > maxElements {
		return nil, fmt.Errorf("%w: %s takes %d bytes", ErrMalformed, key, v.end-v.start)
	}
	data := make([]byte, v.end-v.start)
	if n, err := h.file.ReadAt(data, v.start); n < len(data) {
		return nil, fmt.Errorf("reading %s: %w", key, err)
	}
	return data, nil
}
