// This file is laid over cmd/gasket to give it faults. A request's model names the place that panics.
package main

import (
	"gasket/chat"
	"gasket/internal/gateway/api"
	"gasket/internal/gateway/api/completions"
	"gasket/internal/gateway/api/messages"
	"gasket/internal/gateway/api/responses"
	"gasket/internal/gateway/backend"
)

func init() {
	for _, format := range []*api.API{&completions.API, &responses.API, &messages.API} {
		decode := format.Decode
		format.Decode = func(body []byte, limits api.Limits) (*chat.Request, api.Encoder, error) {
			req, encoder, err := decode(body, limits)
			faulty := faultyEncoder{encoder, req}
			faulty.reach("decode")
			return req, faulty, err
		}
	}
}

type faultyEncoder struct {
	api.Encoder
	req *chat.Request
}

func (f faultyEncoder) reach(place string) {
	if f.req.Model == place {
		panic(f.req.Messages[0].Content)
	}
}

// Event runs inside the turn, which has a goroutine for each of several choices.
func (f faultyEncoder) Event(b *api.Buffer, event *backend.Event) {
	if f.Encoder.Event(b, event); event.Kind == backend.Content {
		f.reach("event")
	}
}

// KeepAlive runs on a timer's goroutine.
func (f faultyEncoder) KeepAlive(b *api.Buffer) {
	f.Encoder.KeepAlive(b)
	f.reach("keep-alive")
}
