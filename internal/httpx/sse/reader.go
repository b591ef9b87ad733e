// Package sse reads server-sent events in bounded memory, with no allocation for each event.
package sse

import (
	"bytes"
	"errors"
	"io"
	"sync"
)

// ErrTooLarge means that an event is longer than the reader's limit.
var ErrTooLarge = errors.New("an event in the stream is too large")

// smallBuffer is what a reader holds between large events.
const smallBuffer = 2 << 10

// maxEmptyReads bounds the wait on a source that returns neither bytes nor an error.
const maxEmptyReads = 100

// largeBuffers passes grown buffers on, since every stream from vLLM begins with one large event.
var largeBuffers sync.Pool

var byteOrderMark = []byte("\xef\xbb\xbf")

// Event is one event. Its bytes are borrowed until the next call of Next.
type Event struct {
	// Name is empty for an event with no "event" field.
	Name []byte
	Data []byte
}

// Reader splits a stream into events. Lines end with LF or CRLF.
// Comments, other fields and events with no data are skipped.
type Reader struct {
	// Expected, if set, is room for the largest event that is likely. A buffer that grows near it takes that size.
	Expected int

	source io.Reader
	limit  int
	err    error

	small, buffer []byte
	// The next event begins at start, and its unfinished line at line.
	// There is no line end between line and searched, and no input beyond end.
	start, line, searched, end int

	name, data span
	dataLines  int
	// whole is set once the event's blank line has been seen.
	whole   bool
	started bool
}

// span is a range of the buffer, counted from the event's start.
type span struct{ from, to int }

// NewReader reads events of up to maxEventBytes, field names and line ends included.
func NewReader(source io.Reader, maxEventBytes int) *Reader {
	small := make([]byte, smallBuffer)
	return &Reader{source: source, limit: maxEventBytes, small: small, buffer: small}
}

// Next waits for an event. At the end of the stream it returns io.EOF,
// or io.ErrUnexpectedEOF if the stream stopped inside a line. A last event
// that lacks only its blank line is delivered.
func (r *Reader) Next() (Event, error) {
	for !r.Buffered() {
		switch {
		case r.end-r.start > r.limit:
			return Event{}, ErrTooLarge
		case r.err == nil:
			r.fill()
		case !errors.Is(r.err, io.EOF):
			return Event{}, r.err
		case r.line < r.end:
			return Event{}, io.ErrUnexpectedEOF
		case r.dataLines == 0:
			return Event{}, io.EOF
		default:
			r.whole = true
		}
	}
	if r.line-r.start > r.limit {
		return Event{}, ErrTooLarge
	}
	raw := r.buffer[r.start:r.line]
	event := Event{Name: raw[r.name.from:r.name.to], Data: raw[r.data.from:r.data.to]}
	if r.dataLines > 1 {
		event = joinData(raw, event.Name, r.data)
	}
	r.discard()
	return event, nil
}

// Buffered reports whether Next would return an event without reading. It leaves the last event valid.
func (r *Reader) Buffered() bool {
	for !r.whole {
		n := bytes.IndexByte(r.buffer[r.searched:r.end], '\n')
		if n < 0 {
			r.searched = r.end
			return false
		}
		from, to := r.line, r.searched+n
		r.line, r.searched = to+1, to+1
		r.scanLine(from, to)
	}
	return true
}

func (r *Reader) scanLine(from, to int) {
	if !r.started && bytes.HasPrefix(r.buffer[from:to], byteOrderMark) {
		from += len(byteOrderMark)
	}
	r.started = true
	line := bytes.TrimSuffix(r.buffer[from:to], []byte("\r"))
	end := from + len(line) - r.start
	switch name, value := field(line); {
	case len(line) == 0:
		r.whole = r.dataLines > 0
		if !r.whole {
			r.discard()
		}
	case string(name) == "data":
		if r.dataLines++; r.dataLines == 1 {
			r.data = span{end - len(value), end}
		}
	case string(name) == "event":
		r.name = span{end - len(value), end}
	case r.dataLines == 0 && r.name.to == 0:
		// Keep-alive comments must not add up to the limit.
		r.discard()
	}
}

// discard forgets everything before the current line.
func (r *Reader) discard() {
	r.start, r.name, r.data, r.dataLines, r.whole = r.line, span{}, span{}, 0, false
}

func field(line []byte) (name, value []byte) {
	colon := bytes.IndexByte(line, ':')
	if colon < 0 {
		return line, nil
	}
	return line[:colon], bytes.TrimPrefix(line[colon+1:], []byte(" "))
}

// joinData moves the later data lines up behind the first, in place.
func joinData(raw, name []byte, first span) Event {
	name = bytes.Clone(name) // It may lie between the data lines.
	data := raw[first.from:first.to]
	_, rest, _ := bytes.Cut(raw[first.to:], []byte("\n"))
	for line := range bytes.Lines(rest) {
		if key, value := field(bytes.TrimSuffix(line[:len(line)-1], []byte("\r"))); string(key) == "data" {
			data = append(append(data, '\n'), value...)
		}
	}
	return Event{Name: name, Data: data}
}

// fill reads once more, into a buffer that suits the unfinished event.
func (r *Reader) fill() {
	pending := r.buffer[r.start:r.end]
	target := r.buffer
	switch {
	case len(pending) <= len(r.small)/2:
		target = r.small
	case len(pending) == len(r.buffer):
		target = r.larger()
	}
	if r.start > 0 || len(target) != len(r.buffer) {
		copy(target, pending)
		if len(target) == smallBuffer && len(r.buffer) > smallBuffer {
			largeBuffers.Put(new(r.buffer))
		}
		r.buffer = target
		r.line, r.searched, r.end, r.start = r.line-r.start, r.searched-r.start, len(pending), 0
	}
	for range maxEmptyReads {
		var n int
		n, r.err = r.source.Read(r.buffer[r.end:])
		if r.end += n; n > 0 || r.err != nil {
			return
		}
	}
	r.err = io.ErrNoProgress
}

func (r *Reader) larger() []byte {
	size := len(r.buffer)
	if spare, ok := largeBuffers.Get().(*[]byte); ok && len(*spare) > size {
		return *spare
	}
	grown := 4 * size
	if size < r.Expected && r.Expected < 4*grown {
		grown = r.Expected
	}
	return make([]byte, max(size+1, min(grown, r.limit)))
}
