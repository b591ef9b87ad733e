package model

import (
	"slices"
	"strings"

	"gasket/internal/chat"
)

// tidyHistory returns req itself if no message needs a change, and otherwise a copy.
func (m *Model) tidyHistory(req *chat.Request) *chat.Request {
	tidy := req
	for i := range req.Messages {
		message, changed := req.Messages[i], false
		if len(message.Media) > 0 {
			message.Content, message.Media, changed = withMediaNotes(message.Content, message.Media), nil, true
		}
		if !changed {
			continue
		}
		if tidy == req {
			tidy = new(*req)
			tidy.Messages = slices.Clone(req.Messages)
		}
		tidy.Messages[i] = message
	}
	return tidy
}

// withMediaNotes puts a note in the place of each part that is not text, so that the model knows what it cannot see.
func withMediaNotes(content string, media []chat.Media) string {
	var parts []string
	done := 0
	for _, part := range media {
		at := min(max(part.At, done), len(content))
		parts = append(parts, strings.TrimSuffix(content[done:at], "\n"), "["+string(part.Kind)+" left out: this model reads only text]")
		done = at
	}
	parts = append(parts, strings.TrimPrefix(content[done:], "\n"))
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}
