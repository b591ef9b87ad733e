package parse

import (
	"strings"

	"gasket/chat"
	"gasket/internal/format/reader"
	"gasket/internal/format/scan"
	"gasket/internal/format/spec"
)

// Cleaner takes leaked markup out of a request's old replies, where it would teach the model to leak again.
// It uses the exact reader alone.
type Cleaner struct {
	syntax     *reader.Syntax
	tools      reader.Tools
	keepsCalls bool
}

// NewCleaner returns the cleaner for a request.
func NewCleaner(d *spec.Dialect, req *chat.Request) *Cleaner {
	options := Options{Dialect: d, Tools: req.Tools, EarlierCalls: req.CallCount()}
	return &Cleaner{syntax: lexiconOf(d).Syntax, tools: reader.Tools{Declared: req.Tools}, keepsCalls: options.callsAreText()}
}

// Clean reports whether it has changed the message. Reasoning that opens the content moves to its own field, and a whole
// call goes. Of all else only the markers go, and not even those if they are quoted.
func (cl *Cleaner) Clean(m *chat.Message) bool {
	mayHoldMarker := false
	for _, marker := range cl.syntax.Markers {
		mayHoldMarker = mayHoldMarker || strings.Contains(m.Content, cl.syntax.TokenOf(marker.Text))
	}
	if !mayHoldMarker {
		return false
	}
	output, reasoning := scan.Output{Text: []byte(m.Content), Done: true}, &cl.syntax.Reasoning
	var thought, content string
	var end int
	start := output.From(0)
	if start.TakeSpace(); reasoning.Open != "" && start.Take(reasoning.Open) {
		thought, end = cl.clean(&output, start.At, reasoning.Close)
	}
	if content, _ = cl.clean(&output, end, ""); end > 0 {
		content = strings.TrimLeft(content, "\n")
		if thought = strings.Trim(thought, "\n"); !strings.Contains(m.Reasoning, thought) {
			m.Reasoning = strings.TrimPrefix(m.Reasoning+"\n\n"+thought, "\n\n")
		}
	}
	changed := content != m.Content
	m.Content = content
	return changed
}

// clean returns the text from an offset up to a closer, and where that ends. If the closer never comes, end is 0.
func (cl *Cleaner) clean(output *scan.Output, from int, closer string) (_ string, end int) {
	var kept []byte
	q := quotes{code: cl.syntax.Markdown(from)}
	// In a call that is broken, its inner tags are markup too.
	inCall, isAfterMarker := false, false
	for c := output.From(from); !c.AtEnd(); {
		marker, next := cl.syntax.Marker(&c), c.At+1
		isMarkup := marker != nil && (!marker.Inner || inCall) && !marker.Borrowed && (!cl.keepsCalls || !marker.Role.InCall())
		// A wrapper such as <answer> may be anyone's tag.
		if isMarkup && marker.Role >= spec.TurnEnd && cl.syntax.Messages == nil && spec.IsCommonTag(marker.Text) {
			isMarkup = false
		}
		sigil := cl.syntax.Sigil
		if marker == nil && sigil != "" && (c.Sees("<"+sigil) || c.Sees("</"+sigil)) {
			marker, isMarkup = &spec.Marker{}, true
		}
		if isMarkup && q.around(output, c.At).InCode() {
			quotedUntil := q.closer(output, next, false)
			isMarkup, next = quotedUntil == 0 && (!q.code.InFence() || closer != "" && marker.Text == closer), max(next, quotedUntil)
		}
		if !isMarkup {
			if n := len(kept); isAfterMarker && n > 0 && !scan.IsSpace(kept[n-1]) && !scan.IsSpace(c.Peek()) {
				kept = append(kept, ' ')
			}
			kept, c.At, isAfterMarker = append(kept, c.Text[c.At:next]...), next, false
			continue
		}
		if closer != "" && marker.Text == closer {
			return string(kept), c.At + len(closer)
		}
		if isAfterMarker = true; cl.skipCalls(&c) {
			q.reset(c.At)
			continue
		}
		inCall = marker.Role.InCall() && marker.Role != spec.WrapClose
		cl.syntax.Skip(&c, marker, &cl.tools)
	}
	return string(kept), 0
}

// skipCalls steps over the well-formed calls at the cursor.
func (cl *Cleaner) skipCalls(c *scan.Cursor) (found bool) {
	for cl.syntax.HasCalls() {
		at := c.At
		if cl.syntax.Messages != nil {
			header := c.From(at)
			cl.syntax.Header(&header, !c.Sees(cl.syntax.Messages.Open), &cl.tools)
			at = header.At
		}
		r := reader.NewCallReader(cl.syntax, &cl.tools, at, found)
		if r.Read(c.Output) != reader.Done {
			break
		}
		if c.At, found = r.At, true; cl.syntax.BlockEnd(c) || cl.syntax.Framed && !r.Continues {
			break
		}
	}
	return found
}
