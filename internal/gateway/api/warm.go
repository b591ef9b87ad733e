package api

import (
	"gasket/chat"
	"gasket/internal/gateway/backend"
)

// Warm makes a request one that only fills the engine's cache, and returns an encoder of an empty reply with that finish.
// Not every engine takes a limit of 0, so the model writes one token, which the client never sees.
func Warm(req *chat.Request, encoder Encoder, finish chat.Finish) Encoder {
	req.MaxTokens, req.MinTokens = 1, 0
	return warming{encoder, finish}
}

type warming struct {
	Encoder
	finish chat.Finish
}

func (w warming) Whole(b *Buffer, answers []Answer) {
	w.Encoder.Whole(b, []Answer{{Finish: w.finish, Usage: promptOnly(answers[0].Usage)}})
}

func (w warming) Event(b *Buffer, event *backend.Event) {
	if event.Kind == backend.Done {
		w.Encoder.Event(b, &backend.Event{Kind: backend.Done, Finish: w.finish, Usage: promptOnly(event.Usage)})
	}
}

func promptOnly(usage chat.Usage) chat.Usage {
	usage.Completion, usage.Reasoning = 0, 0
	return usage
}
