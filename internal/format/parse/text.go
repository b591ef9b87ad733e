package parse

import (
	"strings"

	"gasket/chat"
	"gasket/internal/format/reader"
	"gasket/internal/format/scan"
	"gasket/internal/format/spec"
)

// text passes prose on, and holds back the white space that may be a marker's padding.
// No more is ever taken off words than the dialect itself puts there.
type text struct {
	section EventKind
	// started says which sections have had a word.
	started [2]bool
	// newlines end the words so far. At most mostNewlines are held.
	newlines, mostNewlines int
	// framed is set while only white space has followed the start or a marker. That is space, less skip line breaks.
	framed bool
	space  scan.Span
	skip   int
}

func newText(d *spec.Dialect, start chat.Start) text {
	beforeCloser, _ := reader.Padding(d.Reasoning.Leave)
	beforeEnd, _ := reader.Padding(d.Answer.Close + d.End)
	beforeCall, _ := reader.Padding(d.Calls.Lead)
	t := text{mostNewlines: max(len(beforeCloser), len(beforeEnd), len(beforeCall)), framed: start != chat.InAnswer}
	if t.started[Content] = start == chat.InAnswer; start == chat.InReasoning {
		t.section = Reasoning
	}
	return t
}

// hold takes the white space at the start of a span that follows a marker, and returns where the words begin.
func (t *text) hold(output *scan.Output, span scan.Span) int {
	at := span.Start
	for ; at < span.End && scan.IsSpace(output.Text[at]) && t.space.End-t.space.Start < scan.MaxPadding; at++ {
		switch {
		case t.skip > 0 && output.Text[at] == '\n':
			t.skip--
		case t.space.Start == t.space.End:
			t.space, t.skip = scan.Span{Start: at, End: at + 1}, 0
		case t.space.End == at:
			t.space.End++
		}
	}
	return at
}

// write sends words, after the white space that is held.
func (t *text) write(q *queue, output *scan.Output, words []byte) {
	if t.framed {
		t.release(q, 0)
		q.write(t.section, output.Bytes(t.space))
		t.framed, t.space, t.skip = false, scan.Span{}, 0
	}
	end := len(words)
	for end > 0 && words[end-1] == '\n' {
		end--
	}
	if end > 0 {
		t.release(q, 0)
		q.write(t.section, words[:end])
	}
	t.newlines, t.started[t.section] = t.newlines+len(words)-end, true
	t.release(q, t.mostNewlines)
}

// release sends the line breaks that are held, except so many.
func (t *text) release(q *queue, keep int) {
	for ; t.newlines > keep; t.newlines-- {
		q.write(t.section, []byte{'\n'})
	}
}

// mark notes that a marker or a call was taken out. The white space around it counts only if words follow.
func (t *text) mark() {
	if t.framed = true; !t.started[t.section] {
		t.space, t.skip = scan.Span{}, scan.MaxPadding
	}
}

// end ends the section at markup that is written so, or at the end of the output.
func (t *text) end(q *queue, written string) {
	before, after := reader.Padding(written)
	if !t.framed {
		t.release(q, len(before))
	}
	t.newlines, t.framed, t.space, t.skip = 0, true, scan.Span{}, strings.Count(after, "\n")
}
