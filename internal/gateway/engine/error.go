package engine

import (
	"cmp"
	"fmt"
	"net/http"

	"gasket/chat"
)

// Error is a failure of an engine. Its Cause decides whether another try can help.
type Error struct {
	Cause Cause
	// Address names the engine, without credentials.
	Address string
	// Message is fit for logs. Whole, if set, has the engine's words uncut, which may quote the request.
	Message, Whole string
	// Status is the engine's own, if it gave one. Unsent says that no connection could be made.
	Status int
	Unsent bool
	// PromptTokens is the count in the words of an Overflow, if they have one.
	PromptTokens int
}

func (e *Error) Error() string { return fmt.Sprintf("engine %s: %s", e.Address, e.Message) }

// ForClient returns what a client is told of the failure.
func (e *Error) ForClient() *chat.Error {
	switch {
	case e.Cause == Rejected:
		return e.Tell(chat.ErrBadRequest, "")
	case e.Cause == Busy && e.Status == http.StatusTooManyRequests:
		return e.Tell(chat.ErrOverloaded, "")
	case e.LacksRoom():
		return e.Tell(chat.ErrUnavailable, "")
	}
	return e.Tell(chat.ErrEngine, "")
}

// LacksRoom reports whether the same leg can succeed on the same replica once others have ended.
func (e *Error) LacksRoom() bool { return e.Cause == Busy || e.Cause == Crowded }

// Tell returns the failure as an error of the given kind, whose message begins with lead.
func (e *Error) Tell(kind chat.ErrorKind, lead string) *chat.Error {
	whole := Error{Address: e.Address, Message: cmp.Or(e.Whole, e.Message)}
	return &chat.Error{Kind: kind, Message: lead + whole.Error(), Redacted: lead + e.Error()}
}

// Cause is the kind of an Error.
type Cause uint8

const (
	// Failed means that the replica is down, broke or gave up; another may serve the leg.
	Failed Cause = iota
	// Overflow means that the prompt does not fit the engine's context.
	Overflow
	// GrammarRefused means that the engine cannot compile or follow the leg's grammar.
	GrammarRefused
	// Rejected means that the leg itself is at fault, on any replica.
	Rejected
	// BadOutput means that a healthy engine gave up on what the model wrote, such as invalid UTF-8.
	BadOutput
	// Denied means that the engine refused gasket's key, or serves only its router. Only connecting gives it; a leg gets Failed.
	Denied
	// Unexplained means that a leg with a grammar ended with no reason given. The replica may be at fault, or the grammar.
	Unexplained
	// Busy means that a healthy engine has no room in its queue, or, with Unsent, that gasket has no file left for a connection.
	Busy
	// Crowded means that llama.cpp's slots have filled the context that they share, which ends every running leg.
	Crowded
)
