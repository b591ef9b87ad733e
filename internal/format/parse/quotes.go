package parse

import (
	"bytes"

	"gasket/internal/format/mend"
	"gasket/internal/format/reader"
	"gasket/internal/format/scan"
)

// quotes finds out whether a marker stands in Markdown code. It reads the prose only when it is asked.
type quotes struct {
	code reader.Markdown
	// ahead is looking for the end of that code while waiting is set. The code is known not to close before openUntil.
	ahead     reader.Markdown
	waiting   bool
	openUntil int
}

func (q *quotes) open(code string) {
	q.code.Advance([]byte(code), len(code))
	q.code.At = 0
}

func (q *quotes) reset(at int) { *q = quotes{code: reader.Markdown{At: at, Markers: q.code.Markers}} }

// around returns the state of the Markdown at a marker.
func (q *quotes) around(output *scan.Output, at int) *reader.Markdown {
	q.code.Advance(output.Text, at+1)
	return &q.code
}

// closer looks from an offset for the end of the code that is open. It returns 0 if that does not close in time, or
// while it is waiting. A fence with a language shows that the one before was left open, unless that would make a call.
func (q *quotes) closer(output *scan.Output, from int, isCall bool) int {
	if from < q.openUntil && !q.code.InFence() {
		return 0
	}
	if !q.waiting {
		q.lookFrom(from)
	}
	for q.waiting = false; q.ahead.At-from < mend.MaxHeld && q.ahead.At <= len(output.Text); {
		next := byte('\n')
		switch {
		case q.ahead.At < len(output.Text):
			next = output.Text[q.ahead.At]
		case !output.Done:
			q.waiting = true
			return 0
		case output.Cut && isCall:
			return len(output.Text)
		}
		switch end := q.ahead.Step(next); {
		case end == reader.Closed:
			return q.ahead.At - 1
		case end == reader.Abandoned || end == reader.Reopened && !isCall:
			q.openUntil = q.ahead.At - 1
			return 0
		}
	}
	q.openUntil = q.ahead.At
	return 0
}

func (q *quotes) lookFrom(at int) {
	q.ahead = q.code
	q.ahead.Step(' ')
	q.ahead.At = at
}

// reasoningCloser is closer for the marker that ends the reasoning. A fence that the reasoning left open seems to close at
// the answer's first fence, and the output then ends inside another, with no second marker outside code.
func (q *quotes) reasoningCloser(output *scan.Output, from int, marker string) int {
	closed := q.closer(output, from, false)
	if closed == 0 || !q.code.InFence() {
		return closed
	}
	held, after := output.Text[:min(len(output.Text), closed+mend.MaxHeld)], reader.Markdown{At: closed, Markers: q.code.Markers}
	for {
		n := bytes.Index(held[after.At:], []byte(marker))
		if n < 0 {
			break
		}
		if after.Advance(held, after.At+n+1); !after.InCode() {
			return closed
		}
	}
	if len(held) == closed+mend.MaxHeld || output.Cut {
		return closed
	}
	if q.waiting = !output.Done; q.waiting {
		q.lookFrom(from)
		return 0
	}
	after.Advance(held, len(held))
	if after.Step('\n'); after.InFence() {
		return 0
	}
	return closed
}
