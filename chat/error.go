package chat

import (
	"cmp"
	"fmt"
)

// Error is a failure that a client is told about. Each API gives it its own shape.
// It never holds a key, and its Error method gives no prompt text.
type Error struct {
	Kind    ErrorKind
	Message string
	// Redacted, if set, takes the place of Message in logs, because that may quote the request.
	Redacted string
	// Param names the request field at fault, as Chat Completions spells it unless the API's decoder set it.
	Param string
	// PromptTokens and ContextLength belong to ErrContextOverflow.
	PromptTokens, ContextLength int
}

func (e *Error) Error() string { return cmp.Or(e.Redacted, e.Message) }

// ErrorKind says whose fault an Error is, and so which status it gets.
type ErrorKind uint8

const (
	// ErrInternal is a fault of gasket's own.
	ErrInternal ErrorKind = iota
	// ErrBadRequest is a request that cannot be served as it is.
	ErrBadRequest
	// ErrContextOverflow is a prompt that leaves no room for a reply.
	ErrContextOverflow
	// ErrUnavailable means that no engine is ready.
	ErrUnavailable
	// ErrEngine means that the engine failed while it served the request.
	ErrEngine
	// ErrOverloaded means that the request should be sent again later.
	ErrOverloaded
	// ErrUnauthorized is a missing or wrong key.
	ErrUnauthorized
	// ErrForbidden is a request from an origin that is not allowed.
	ErrForbidden
	// ErrNotFound is a route or model that does not exist.
	ErrNotFound
	// ErrTooLarge is a body beyond the limit.
	ErrTooLarge
)

// BadRequest reports a fault in the named field.
func BadRequest(param, format string, args ...any) *Error {
	return &Error{Kind: ErrBadRequest, Param: param, Message: fmt.Sprintf(format, args...)}
}

// Overflow reports a prompt that is too long, in the words that clients look for.
func Overflow(promptTokens, contextLength int) *Error {
	return &Error{
		Kind: ErrContextOverflow, Param: "messages", PromptTokens: promptTokens, ContextLength: contextLength,
		Message: fmt.Sprintf("This model's maximum context length is %d tokens. However, the prompt has %d tokens, "+
			"which leaves no room for a reply. Please shorten the messages.", contextLength, promptTokens),
	}
}
