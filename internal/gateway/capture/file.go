package capture

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ErrFull means that a line was left out because the file has reached its bound.
var ErrFull = errors.New("the capture file is full")

// File appends lines to a file that only its owner can read. It is safe for concurrent use.
type File struct {
	mu       sync.Mutex
	file     *os.File
	maxBytes int64
}

// Open opens or creates the file, which never grows beyond maxBytes.
func Open(path string, maxBytes int64) (*File, error) {
	const ownerOnly = 0o600
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, ownerOnly)
	if err != nil {
		return nil, fmt.Errorf("open the capture file: %w", err)
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		err = errors.Join(file.Chmod(ownerOnly), endLastLine(file, info.Size()))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("prepare the capture file: %w", err), file.Close())
	}
	return &File{file: file, maxBytes: maxBytes}, nil
}

// endLastLine keeps a line that a crash cut short from spoiling the next.
func endLastLine(file *os.File, size int64) error {
	if size == 0 {
		return nil
	}
	last := make([]byte, 1)
	_, err := file.ReadAt(last, size-1)
	if err == nil && last[0] != '\n' {
		_, err = file.WriteString("\n")
	}
	return err
}

// Append writes one line. It looks at the size each time, so emptying the file makes room.
func (f *File) Append(line Line) error {
	data, err := json.Marshal(line, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return err
	}
	data = append(data, '\n')
	f.mu.Lock()
	defer f.mu.Unlock()
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	if info.Size()+int64(len(data)) > f.maxBytes {
		return ErrFull
	}
	_, err = f.file.Write(data)
	return err
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }
