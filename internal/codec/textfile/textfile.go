// Package textfile reads text as UTF-8, whatever Windows editors and PowerShell's > have done to it.
// A byte order mark chooses UTF-8 or UTF-16 and is dropped. Text without one passes unchanged, valid or not.
package textfile

import (
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// NewReader decodes a stream.
func NewReader(in io.Reader) io.Reader { return transform.NewReader(in, decoder()) }

// Decode decodes a text, or the start of one.
func Decode(data []byte) []byte {
	// The decoder cannot fail: it writes U+FFFD for broken UTF-16.
	text, _, _ := transform.Bytes(decoder(), data)
	return text
}

// Read decodes a whole file.
func Read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Decode(data), nil
}
