package safetensors

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"strings"
	"testing"

	"gasket/internal/testing/testenv"
)

const header = `{"__metadata__":{"format":"pt"},"b":{"dtype":"F4","shape":[2,4],"data_offsets":[4,8]},` +
	`"empty":{"dtype":"U8","shape":[0],"data_offsets":[4,4]},"a":{"dtype":"F32","shape":[],"data_offsets":[0,4]}}  `

func file(header string) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+"12345678"...)
}

func changed(old, with string) []byte { return file(strings.Replace(header, old, with, 1)) }

func read(data []byte) (*Header, error) { return Read(bytes.NewReader(data), int64(len(data))) }

func TestRead(t *testing.T) {
	got, err := read(file(header))
	want := &Header{DataStart: 8 + int64(len(header)), Tensors: []Tensor{
		{"a", "F32", []uint64{}, [2]int64{0, 4}},
		{"empty", "U8", []uint64{0}, [2]int64{4, 4}},
		{"b", "F4", []uint64{2, 4}, [2]int64{4, 8}},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestEveryPrefixIsCutShort(t *testing.T) {
	data := file(header)
	for n := range data {
		if _, err := read(data[:n]); !errors.Is(err, ErrCutShort) {
			t.Fatalf("%d of %d bytes: got %v", n, len(data), err)
		}
	}
}

var faults = map[string]struct {
	data []byte
	want error
}{
	"length beyond the format": {[]byte("\xff\xff\xff\xff\xff\xff\xff\xff{}"), ErrMalformed},
	"length beyond the file":   {[]byte("\x00\x00\xf0\x00\x00\x00\x00\x00{}"), ErrCutShort},
	"no header":                {[]byte("\x00\x00\x00\x00\x00\x00\x00\x00{}"), ErrMalformed},
	"not JSON":                 {changed(`"b":`, `"b"`), ErrMalformed},
	"text after the header":    {changed(`}}  `, `}} x`), ErrMalformed},
	"repeated name":            {changed(`"empty"`, `"a"`), ErrMalformed},
	"no shape":                 {changed(`"shape":[],`, ``), ErrMalformed},
	"wrong shape":              {changed(`[2,4]`, `[3,3]`), ErrMalformed},
	"overflowing shape":        {changed(`[2,4]`, `[4611686018427387906,4]`), ErrMalformed},
	"overlap":                  {changed(`[4,8]`, `[3,7]`), ErrMalformed},
	"gap":                      {changed(`[4,8]`, `[5,9]`), ErrMalformed},
	"trailing bytes":           {append(file(header), 0), ErrMalformed},
	"unknown type":             {changed(`F4`, `F3`), nil},
}

func TestFaultsAreNamedWithoutAllocating(t *testing.T) {
	for name, fault := range faults {
		var err error
		if used := testenv.Allocated(func() { _, err = read(fault.data) }); !errors.Is(err, fault.want) || used > 256<<10 {
			t.Errorf("%s: got %v after allocating %d bytes, want %v", name, err, used, fault.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(file(header))
	for _, fault := range faults {
		f.Add(fault.data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := read(data)
		if err != nil {
			return
		}
		covered := h.DataStart
		for _, tensor := range h.Tensors {
			covered += int64(len(data[h.DataStart:][tensor.Range[0]:tensor.Range[1]]))
		}
		if covered != int64(len(data)) {
			t.Errorf("the tensors cover %d of %d bytes", covered, len(data))
		}
	})
}
