package gguf

import (
	"fmt"
	"math/bits"
)

// TensorType is how a tensor's values are stored.
type TensorType uint32

// The types that are named elsewhere.
const (
	F32 TensorType = 0
	Q8  TensorType = 8
)

// block is the unit of storage of a type.
type block struct{ values, bytes uint64 }

var blocks = map[TensorType]block{
	F32: {1, 4}, 1: {1, 2}, 30: {1, 2}, 28: {1, 8}, // F16, BF16, F64
	24: {1, 1}, 25: {1, 2}, 26: {1, 4}, 27: {1, 8}, // I8 to I64
	2: {32, 18}, 3: {32, 20}, 6: {32, 22}, 7: {32, 24}, Q8: {32, 34}, // Q4_0 to Q8_0
	10: {256, 84}, 11: {256, 110}, 12: {256, 144}, 13: {256, 176}, 14: {256, 210}, 15: {256, 292}, // Q2_K to Q8_K
	16: {256, 66}, 17: {256, 74}, 22: {256, 82}, 18: {256, 98}, 21: {256, 110}, // IQ2 and IQ3
	19: {256, 50}, 29: {256, 56}, 20: {32, 18}, 23: {256, 136}, // IQ1 and IQ4
	34: {256, 54}, 35: {256, 66}, 39: {32, 17}, // TQ1_0, TQ2_0, MXFP4
}

// maxBytes keeps sums of sizes and offsets from overflowing.
const maxBytes = 1 << 60

// Tensor is an entry of the header.
type Tensor struct {
	Name string
	Type TensorType
	// Offset counts from the header's DataStart.
	Offset int64
	// Size is in bytes, and -1 for a type that this package does not know.
	Size int64
}

func readTensor(in *reader) Tensor {
	t := Tensor{Name: in.name(maxNameBytes)}
	shape := [maxRank]uint64{1, 1, 1, 1}
	rank := in.uint(4)
	if rank > maxRank {
		in.malformed("the tensor %q has %d dimensions", t.Name, rank)
		return t
	}
	for i := range rank {
		shape[i] = in.uint(8)
	}
	t.Type = TensorType(in.uint(4))
	offset := in.uint(8)
	size, possible := t.Type.Size(shape[:]...)
	if !possible || offset > maxBytes {
		in.malformed("the tensor %q has an impossible shape or offset", t.Name)
	}
	t.Offset, t.Size = int64(offset), size
	return t
}

// Size returns the bytes of a tensor whose shape starts with the length of a row, or -1 if the
// type is not known. A shape is not possible if it overflows, or if its rows are not whole blocks.
func (t TensorType) Size(shape ...uint64) (size int64, possible bool) {
	b, known := blocks[t]
	if !known {
		return -1, true
	}
	total := b.bytes
	for i, n := range shape {
		if i == 0 {
			if n%b.values != 0 {
				return 0, false
			}
			n /= b.values
		}
		var high uint64
		if high, total = bits.Mul64(total, n); high != 0 || total > maxBytes {
			return 0, false
		}
	}
	return int64(total), true
}

// CheckLayout makes sure that the tensors follow each other, and that the file ends with the last.
// A tensor of an unknown type is taken to reach to the next.
func (h *Header) CheckLayout() error {
	seen := make(map[string]bool, len(h.Tensors))
	end, exact := int64(0), true
	for _, t := range h.Tensors {
		if seen[t.Name] {
			return fmt.Errorf("%w: the tensor %q is repeated", ErrMalformed, t.Name)
		}
		seen[t.Name] = true
		if next := h.padded(end); t.Offset < next || exact && t.Offset != next {
			return fmt.Errorf("%w: the tensor %q is at %d, not %d", ErrMalformed, t.Name, t.Offset, next)
		}
		end, exact = t.Offset+max(t.Size, 0), t.Size >= 0
	}
	switch need := h.DataStart + end; {
	case len(h.Tensors) > 0 && h.size < need:
		return fmt.Errorf("%w: it has %d of %d bytes", ErrCutShort, h.size, need)
	case exact && h.size > h.padded(need):
		return fmt.Errorf("%d %w", h.size-need, ErrTrailingBytes)
	}
	return nil
}
