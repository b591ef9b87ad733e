package sse

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// readAll gives each event as "name|data".
func readAll(source io.Reader, limit int) ([]string, error) {
	var events []string
	for r := NewReader(source, limit); ; {
		event, err := r.Next()
		if err != nil {
			return events, err
		}
		r.Buffered() // It must leave the event as it is.
		events = append(events, string(event.Name)+"|"+string(event.Data))
	}
}

func TestEvents(t *testing.T) {
	huge := strings.Repeat("x", 50_000)
	for _, c := range []struct {
		name, stream string
		want         []string
		end          error
	}{
		{"plain", "data: a\n\ndata:b\n\n", []string{"|a", "|b"}, io.EOF},
		{"named with CRLF", "event: ping\r\ndata:  a\r\n\r\ndata: b\r\n\r\n", []string{"ping| a", "|b"}, io.EOF},
		{"several lines", "data: a\nevent: e\n: c\ndata\r\ndata: b\n\n", []string{"e|a\n\nb"}, io.EOF},
		{"no data", ": hi\n\nevent: e\n\nid: 1\ndata: a\n\n", []string{"|a"}, io.EOF},
		{"byte order mark", "\ufeffdata: a\n\n", []string{"|a"}, io.EOF},
		{"no last blank line", "data: a\n", []string{"|a"}, io.EOF},
		{"cut line", "data: a\n\ndata: b", []string{"|a"}, io.ErrUnexpectedEOF},
		{"huge", "data: " + huge + "\n\ndata: b\n\n", []string{"|" + huge, "|b"}, io.EOF},
		{"too large", "data: a\n\ndata: " + huge + huge + "\n\n", []string{"|a"}, ErrTooLarge},
		{"endless comments", strings.Repeat(": keep-alive\n", 9000) + "data: a\n\n", []string{"|a"}, io.EOF},
	} {
		for _, source := range []io.Reader{strings.NewReader(c.stream), iotest.OneByteReader(strings.NewReader(c.stream))} {
			if got, err := readAll(source, 60_000); !slices.Equal(got, c.want) || !errors.Is(err, c.end) {
				t.Errorf("%s: got %.40q, %v", c.name, got, err)
			}
		}
	}
}

func TestBufferedNeedsAWholeEvent(t *testing.T) {
	r := NewReader(strings.NewReader("data: a\n\ndata: b\n\n: c\n\ndata: d\n"), 100)
	for _, want := range []bool{true, false} {
		if _, err := r.Next(); err != nil || r.Buffered() != want {
			t.Fatalf("error %v, want Buffered %v", err, want)
		}
	}
}

func TestShrinksAndStopsAllocating(t *testing.T) {
	r := NewReader(strings.NewReader("data: "+strings.Repeat("x", 60_000)+"\n\n"+strings.Repeat("data: a\n\n", 20_000)), 1<<20)
	next := func() {
		if _, err := r.Next(); err != nil {
			t.Fatal(err)
		}
	}
	if allocations := testing.AllocsPerRun(19_000, next); allocations != 0 || len(r.buffer) != smallBuffer {
		t.Errorf("%v allocations an event, buffer of %d", allocations, len(r.buffer))
	}
}

func TestABufferGrowsToTheExpectedSizeOnlyFromNearIt(t *testing.T) {
	const expected = 3_000_000
	for size, most := range map[int]int{3_000: 8 << 10, expected - 100: expected, expected + 100: 4 * expected} {
		// Two collections empty largeBuffers. Get would leave what another core has put there.
		runtime.GC()
		runtime.GC()
		r := NewReader(strings.NewReader("data: "+strings.Repeat("x", size)+"\n\n"), 1<<30)
		r.Expected = expected
		if event, err := r.Next(); err != nil || len(event.Data) != size || len(r.buffer) > most {
			t.Errorf("%d bytes give %d in a buffer of %d (%v)", size, len(event.Data), len(r.buffer), err)
		}
	}
}

// splitWhole is the plain way to read a stream that is all in memory.
func splitWhole(stream string) (events []string) {
	var name string
	var data []string
	if strings.HasSuffix(stream, "\n") {
		stream += "\n"
	}
	lines := strings.Split(strings.TrimPrefix(stream, "\ufeff"), "\n")
	for _, line := range lines[:len(lines)-1] {
		line = strings.TrimSuffix(line, "\r")
		key, value, _ := strings.Cut(line, ":")
		switch value = strings.TrimPrefix(value, " "); {
		case key == "data":
			data = append(data, value)
		case key == "event":
			name = value
		case line == "":
			if data != nil {
				events = append(events, name+"|"+strings.Join(data, "\n"))
			}
			name, data = "", nil
		}
	}
	return events
}

func FuzzReader(f *testing.F) {
	f.Add("data: a\nevent: e\n: c\ndata\r\ndata: b\n\n:\n\ndata: c", uint16(0))
	f.Add("data: x\r\n\r\nevent: a\ndata:\n", uint16(700))
	f.Fuzz(func(t *testing.T, part string, repeats uint16) {
		stream := strings.Repeat(part[:min(len(part), 200)], 1+int(repeats%1000))
		want := splitWhole(stream)
		for _, source := range []io.Reader{strings.NewReader(stream), iotest.HalfReader(strings.NewReader(stream))} {
			if got, _ := readAll(source, len(stream)); !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}
