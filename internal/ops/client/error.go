package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/httpx"
	"gasket/internal/term/escape"
)

// Cause is the kind of a failure.
type Cause string

// The causes.
const (
	Refused     Cause = "HTTP"
	ErrorEvent  Cause = "error after HTTP 200"
	Broken      Cause = "broken stream"
	Malformed   Cause = "malformed reply"
	Unreachable Cause = "connection"
	TimedOut    Cause = "timeout"
	Cancelled   Cause = "cancelled"
)

// Error is a failed request. Its message is the server's text, shortened and without the key.
type Error struct {
	Cause   Cause
	Status  int
	Message string
}

// Kind groups like failures.
func (e *Error) Kind() string {
	if e.Cause == Refused {
		return fmt.Sprintf("HTTP %d", e.Status)
	}
	return string(e.Cause)
}

// Error is safe to print.
func (e *Error) Error() string { return e.Kind() + ": " + escape.Terminal(e.Message) }

const maxMessageLength = 300

func (c *Client) explain(ctx context.Context, err error) *Error {
	if err == nil {
		return nil
	}
	failure, known := errors.AsType[*Error](err)
	socket, _ := errors.AsType[*net.OpError](err)
	switch {
	case ctx.Err() != nil:
		failure = &Error{Cause: Cancelled, Message: "stopped before the reply ended"}
	case known:
	// A dial has a deadline of its own, which --timeout does not lift.
	case errors.Is(err, context.DeadlineExceeded) && socket == nil:
		failure = &Error{Cause: TimedOut, Message: fmt.Sprintf("no whole reply within %v (see --timeout)", c.Timeout)}
	default:
		failure = &Error{Cause: Unreachable, Message: httpx.ExplainLookup(err).Error()}
	}
	// A refusal often quotes the key that it refuses.
	if c.key != "" {
		failure.Message = strings.ReplaceAll(failure.Message, c.key, "[key]")
	}
	failure.Message = escape.Excerpt(strings.ToValidUTF8(failure.Message, "\ufffd"), maxMessageLength)
	return failure
}

// errorMessage finds the words in any of the shapes that servers give an error.
func errorMessage(body []byte) string {
	var text string
	if decode(body, &text) == nil {
		return text
	}
	var shape struct {
		Error   jsontext.Value `json:"error"`
		Message string         `json:"message"`
		Detail  string         `json:"detail"`
	}
	if decode(body, &shape) == nil && present(shape.Error) {
		return errorMessage(shape.Error)
	}
	return cmp.Or(shape.Message, shape.Detail, strings.TrimSpace(string(body)), "no message")
}

func present(value jsontext.Value) bool { return len(value) > 0 && value.Kind() != 'n' }

func malformed(data []byte) error {
	return &Error{Cause: Malformed, Message: "not the JSON of this API: " + string(data)}
}

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func decode(data []byte, into any) error {
	if json.Unmarshal(data, into, lenient) != nil {
		return malformed(data)
	}
	return nil
}
