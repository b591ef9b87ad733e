package progress

import (
	"bytes"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestLines(t *testing.T) {
	for wait, want := range map[time.Duration]string{
		time.Second:      "",
		15 * time.Second: "a?[2J: 1.0 kB of 4.0 kB (25%)\na?[2J: 4.0 kB of 4.0 kB (100%)\n",
	} {
		synctest.Test(t, func(t *testing.T) {
			var out bytes.Buffer
			bar := Start(&out, "a\x1b[2J", 4000, Bytes)
			_, _ = bar.Write(make([]byte, 1000))
			time.Sleep(wait)
			bar.Add(3000)
			bar.Done()
			bar.Done()
			if out.String() != want {
				t.Errorf("after %s: got %q, want %q", wait, &out, want)
			}
		})
	}
}

func TestBarIsDrawnAndEndsUnfinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		bar := Start(nil, "requests", 10, Count)
		bar.drawing.Go(func() { bar.drawBar(&out) })
		bar.Add(5)
		time.Sleep(time.Second)
		bar.Done()
		if !strings.Contains(out.String(), "=>-") || !strings.Contains(out.String(), "5 of 10 (50%)") {
			t.Errorf("got %q", &out)
		}
	})
}
