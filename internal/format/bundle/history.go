package bundle

import (
	"slices"

	"gasket/chat"
	"gasket/internal/format/parse"
)

// tidyHistory puts notes in the place of media, and takes leaked markup out of old replies.
// It returns req itself if no message needs a change, and otherwise a copy.
func (m *Model) tidyHistory(req *chat.Request) *chat.Request {
	tidy, cleaner := req, parse.NewCleaner(m.Dialect, req)
	for i := range req.Messages {
		message, changed := req.Messages[i], false
		if len(message.Media) > 0 {
			message, changed = message.WithNotes(func(chat.Media) bool { return true }), true
		}
		if continued := req.Ending == chat.ContinueMessage && i == len(req.Messages)-1; message.Role == chat.Assistant && !continued {
			changed = cleaner.Clean(&message) || changed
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
