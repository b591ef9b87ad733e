package textfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func TestEncodings(t *testing.T) {
	for data, want := range map[string]string{
		"":                                  "",
		"a":                                 "a",
		"a\xff\r\n\ufeff":                   "a\xff\r\n\ufeff",
		"\ufeff":                            "",
		"\ufeffa\xff":                       "a\xff",
		"\xff\xfea\x00\xe9\x00":             "aé",
		"\xfe\xff\x00a\xd8\x3d\xde\x00\x00": "a😀\ufffd",
	} {
		path := filepath.Join(t.TempDir(), "text")
		if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := Read(path); string(got) != want || err != nil {
			t.Errorf("Read(%q) = %q, %v; want %q", data, got, err, want)
		}
		if got, err := io.ReadAll(NewReader(iotest.OneByteReader(strings.NewReader(data)))); string(got) != want || err != nil {
			t.Errorf("NewReader(%q) gives %q, %v; want %q", data, got, err, want)
		}
	}
}

func TestMissingFile(t *testing.T) {
	if _, err := Read(filepath.Join(t.TempDir(), "none")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
