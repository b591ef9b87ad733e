package model

import (
	"cmp"
	"slices"
	"strings"

	"gasket/internal/chat"
	"gasket/internal/parser"
)

// tidyHistory puts notes in the place of media, and takes leaked markup out of old replies.
// It returns req itself if no message needs a change, and otherwise a copy.
func (m *Model) tidyHistory(req *chat.Request) *chat.Request {
	tidy := req
	for i := range req.Messages {
		message, changed := req.Messages[i], false
		if len(message.Media) > 0 {
			message.Content, message.Media, changed = withMediaNotes(message.Content, message.Media), nil, true
		}
		if continued := req.Ending == chat.ContinueMessage && i == len(req.Messages)-1; message.Role == chat.Assistant && !continued {
			if reasoning, text := parser.Clean(m.Dialect, message.Content); text != message.Content {
				message.Reasoning, message.Content, changed = cmp.Or(message.Reasoning, reasoning), text, true
			}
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
