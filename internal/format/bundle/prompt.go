package bundle

import (
	"slices"
	"strings"
	"sync"

	"gasket/chat"
	"gasket/internal/format/origin"
	"gasket/internal/format/spec"
)

// Prompt is a rendered request.
type Prompt struct {
	Text origin.Text
	// IDs belongs to the caller.
	IDs   []int32
	Start Start
	// MayReason is false if the output is certain to hold no reasoning.
	MayReason bool
}

// Start says where in a reply the output begins.
type Start uint8

const (
	// Fresh leaves it to the model whether to reason: the prompt has opened nothing.
	Fresh Start = iota
	// InReasoning is inside reasoning that the prompt has opened.
	InReasoning
	// AfterReasoning follows reasoning that the prompt has closed, which is how most families switch it off.
	AfterReasoning
	// InAnswer is inside a message that is being continued.
	InAnswer
)

func (s Start) String() string {
	return [...]string{"fresh", "in reasoning", "after reasoning", "in answer"}[s]
}

type encoder interface {
	Encode(dst []int32, text origin.Text) []int32
}

// maxPooledIDs bounds a buffer that is kept for the next prompt.
const maxPooledIDs = 1 << 20

var idBuffers = sync.Pool{New: func() any { return new([]int32) }}

// encode returns ids with no spare room, since a turn holds them for as long as it runs.
func (m *Model) encode(text origin.Text) []int32 {
	buffer := idBuffers.Get().(*[]int32)
	if *buffer = m.encoder.Encode((*buffer)[:0], text); cap(*buffer) <= maxPooledIDs {
		defer idBuffers.Put(buffer)
	}
	return slices.Clone(*buffer)
}

// Prompt renders and encodes a request, which it does not change. Its error is a *chat.Error.
func (m *Model) Prompt(req *chat.Request) (*Prompt, error) {
	req = m.tidyHistory(m.defaultArgs.fill(req))
	text, err := m.renderer.Render(req)
	if err != nil {
		return nil, err
	}
	p := &Prompt{Text: text, IDs: m.encode(text), Start: startOf(m.Dialect, text, continuesText(req))}
	switch p.Start {
	case InReasoning:
		p.MayReason = true
	case Fresh:
		if p.MayReason = m.reasons; m.reasons && m.switched {
			p.MayReason, _ = m.reasoning(req)
		}
	}
	return p, nil
}

// continuesText reports whether the prompt ends inside text from the request.
func continuesText(req *chat.Request) bool {
	if req.Ending != chat.ContinueMessage || len(req.Messages) == 0 {
		return false
	}
	last := &req.Messages[len(req.Messages)-1]
	return len(last.Calls) == 0 && (last.Content != "" || last.Reasoning != "")
}

// startOf reads the end of a prompt. Only the format's own bytes count, so a marker that a user typed opens nothing.
func startOf(d *spec.Dialect, text origin.Text, continued bool) Start {
	ending := trustedBefore(text, len(text.Foreign))
	if ending == "" && continued && len(text.Foreign) > 0 {
		if endsWith(trustedBefore(text, len(text.Foreign)-1), d.Reasoning.Open) {
			return InReasoning
		}
		return InAnswer
	}
	switch {
	case endsWith(ending, d.Reasoning.Open):
		return InReasoning
	case d.Messages == nil && endsWith(ending, d.Reasoning.Close):
		return AfterReasoning
	case d.Messages != nil && endsWith(ending, d.Messages.Answer):
		return InAnswer
	}
	return Fresh
}

// trustedBefore returns the bytes between a foreign span and the one before it, less the space at their end.
// The span after the last stands for the end of the text.
func trustedBefore(text origin.Text, span int) string {
	start, end := 0, len(text.String)
	if span > 0 {
		start = text.Foreign[span-1].End
	}
	if span < len(text.Foreign) {
		end = text.Foreign[span].Start
	}
	return strings.TrimRight(text.String[start:end], " \n")
}

func endsWith(text, marker string) bool { return marker != "" && strings.HasSuffix(text, marker) }
