// Package api holds what the client APIs in the packages below it have in common.
// Each of those turns one wire format into a chat.Request, and backend.Events back into it.
package api

import (
	"time"

	"gasket/chat"
	"gasket/internal/gateway/api/jsonread"
	"gasket/internal/gateway/backend"
)

// API is one wire format.
type API struct {
	// Decode reads a request and returns the encoder of its reply. Neither result points into body.
	// Its error is a *chat.Error.
	Decode func(body []byte, limits Limits) (*chat.Request, Encoder, error)
	// Error writes the body of a response that refuses a request.
	Error func(*Buffer, *chat.Error)
	// Repeats says that a stream keeps the request's settings and all of the reply, to send them again at its end.
	Repeats bool
}

// Encoder writes one reply. After Start comes either Whole, or Begin and the other methods of a stream.
type Encoder interface {
	// Streamed reports whether the client asked for a stream.
	Streamed() bool
	// Start names the reply.
	Start(Head)
	// Whole writes a reply that is not streamed.
	Whole(*Buffer, []Answer)

	// Begin writes what comes before the first event.
	Begin(*Buffer)
	// Event writes one event, if the client is to see it.
	Event(*Buffer, *backend.Event)
	// KeepAlive writes something that resets the client's idle timer and changes nothing.
	KeepAlive(*Buffer)
	// End follows the Done of every choice.
	End(*Buffer)
	// Fail ends a stream that cannot be finished.
	Fail(*Buffer, *chat.Error)
}

// Head is what is known of a reply before it is generated.
type Head struct {
	// ID is unique, and made of letters and digits. Each API puts its own prefix before it.
	ID           string
	Created      time.Time
	Model        string
	PromptTokens int
	PromptIDs    []int32
	Sampling     chat.Sampling
	// LeftOut names the fields that the engine lacks.
	LeftOut []string
	// ContextLength is 0 if it is not known.
	ContextLength int
}

// Limits bound what a request may ask for.
type Limits struct {
	jsonread.Limits
	// MaxValues counts the JSON values in schemas, template variables and past arguments, all together.
	MaxValues                                          int
	MaxChoices, MaxStops, MaxStopBytes, MaxTopLogprobs int
}

// DefaultLimits returns the limits of an operator who sets none.
func DefaultLimits() Limits {
	return Limits{
		Limits:    jsonread.Limits{MaxNesting: 128, MaxItems: 200_000},
		MaxValues: 1_000_000, MaxChoices: 128, MaxStops: 64, MaxStopBytes: 1024, MaxTopLogprobs: 20,
	}
}
