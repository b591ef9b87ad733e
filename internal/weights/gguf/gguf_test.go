package gguf

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"gasket/internal/testing/testenv"
)

func sample() []byte {
	var b Builder
	b.Number("negative", Int16, 0xfffe)
	b.String("text", "hello")
	b.Strings("list", []string{"a", "", "bc"})
	b.Int32s("ids", []int32{1, -1})
	b.Tensor("first", Q8, []uint64{32, 3}, func() ([]byte, error) { return make([]byte, 102), nil })
	b.Tensor("other", F32, []uint64{8}, func() ([]byte, error) { return make([]byte, 32), nil })
	var file bytes.Buffer
	_ = b.Write(&file)
	return file.Bytes()
}

func check(data []byte) (*Header, error) {
	h, err := Read(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	return h, h.CheckLayout()
}

// patched overwrites the sample, so many bytes after the end of a landmark.
func patched(landmark string, distance int, with string) []byte {
	data := sample()
	copy(data[bytes.Index(data, []byte(landmark))+len(landmark)+distance:], with)
	return data
}

func TestRead(t *testing.T) {
	h, err := check(sample())
	if err != nil {
		t.Fatal(err)
	}
	negative, _ := h.Int("negative")
	text, _ := h.String("text")
	list, _ := h.Strings("list")
	ids, _ := h.Int32s("ids")
	if negative != -2 || text != "hello" || !slices.Equal(list, []string{"a", "", "bc"}) || !slices.Equal(ids, []int32{1, -1}) {
		t.Errorf("got %d %q %q %d", negative, text, list, ids)
	}
	if want := []Tensor{{"first", Q8, 0, 102}, {"other", F32, 128, 32}}; !slices.Equal(h.Tensors, want) {
		t.Errorf("got %v", h.Tensors)
	}
	if _, err := h.String("list"); !errors.Is(err, ErrMalformed) {
		t.Errorf("an array as a string: got %v", err)
	}
}

func TestEveryPrefixIsCutShort(t *testing.T) {
	data := sample()
	for n := range data {
		if _, err := check(data[:n]); !errors.Is(err, ErrCutShort) {
			t.Fatalf("%d of %d bytes: got %v", n, len(data), err)
		}
	}
}

const huge = "\xff\xff\xff\xff\xff\xff\xff\x3f"

var faults = map[string]struct {
	data []byte
	want error
}{
	"magic":             {patched("GG", 0, "ML"), ErrMalformed},
	"big-endian":        {patched(Magic, 0, "\x00\x00\x00\x03"), ErrMalformed},
	"tensor count":      {patched(Magic, 4, huge), ErrMalformed},
	"key count":         {patched(Magic, 12, huge), ErrMalformed},
	"key length":        {patched(Magic, 20, huge), ErrMalformed},
	"value type":        {patched("text", 0, "\x0d"), ErrMalformed},
	"string length":     {patched("text", 4, "\x00\x00\x00\x40"), ErrCutShort},
	"array of arrays":   {patched("list", 4, "\x09"), ErrMalformed},
	"array length":      {patched("list", 8, "\x00\x00\x00\x40"), ErrCutShort},
	"overflowing array": {patched("ids", 8, "\x00\x00\x00\x00\x00\x00\x00\x40"), ErrCutShort},
	"repeated key":      {patched("list", -4, "text"), ErrMalformed},
	"repeated tensor":   {patched("other", -5, "first"), ErrMalformed},
	"rank":              {patched("first", 0, "\x05"), ErrMalformed},
	"part of a block":   {patched("first", 4, "\x21"), ErrMalformed},
	"overflowing shape": {patched("first", 12, huge), ErrMalformed},
	"overlap":           {patched("other", 16, "\x60"), ErrMalformed},
	"trailing bytes":    {append(sample(), "more"...), ErrTrailingBytes},
	"unknown type":      {patched("first", 20, "\x63"), nil},
}

func TestFaultsAreNamedWithoutAllocating(t *testing.T) {
	for name, fault := range faults {
		var err error
		if used := testenv.Allocated(func() { _, err = check(fault.data) }); !errors.Is(err, fault.want) || used > 64<<10 {
			t.Errorf("%s: got %v after allocating %d bytes, want %v", name, err, used, fault.want)
		}
	}
}

func TestParts(t *testing.T) {
	for path, want := range map[string][]string{
		"d/m.gguf":                {"d/m.gguf"},
		"d/m-00002-of-00002.gguf": {"d/m-00001-of-00002.gguf", "d/m-00002-of-00002.gguf"},
		"m-00001-of-00000.gguf":   {"m-00001-of-00000.gguf"},
	} {
		if got := Parts(path); !slices.Equal(got, want) {
			t.Errorf("Parts(%q) = %q", path, got)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample())
	for _, fault := range faults {
		f.Add(fault.data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := check(data)
		if err != nil {
			return
		}
		for _, tensor := range h.Tensors {
			if tensor.Offset < 0 || h.DataStart+tensor.Offset+tensor.Size > int64(len(data)) {
				t.Errorf("%v lies outside the file", tensor)
			}
		}
		for key := range h.values {
			_, textErr := h.String(key)
			_, listErr := h.Strings(key)
			_, idsErr := h.Int32s(key)
			for _, err := range []error{textErr, listErr, idsErr} {
				if err != nil && !errors.Is(err, ErrMalformed) {
					t.Errorf("the header was accepted, and then: %v", err)
				}
			}
		}
	})
}
