package engine

import (
	"cmp"
	"fmt"

	"gasket/chat"
)

// Error is a failure of an engine. Its Cause decides whether another try can help.
type Error struct {
	Cause Cause
	// Address names the engine, without credentials.
	Address string
	// Message is fit for logs. Whole, if set, has the engine's words uncut, which may quote the request.
	Message, Whole string
}

func (e *Error) Error() string { return fmt.Sprintf("engine %s: %s", e.Address, e.Message) }

// ForClient returns what a client is told of the failure.
func (e *Error) ForClient() *chat.Error {
	if e.Cause == Rejected {
		return e.Tell(chat.ErrBadRequest, "")
	}
	return e.Tell(chat.ErrEngine, "")
}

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
	// Denied means that the engine refused gasket's key. Only connecting gives it; a leg gets Failed.
	Denied
	// Unexplained means that a leg with a grammar ended with no reason given. The replica may be at fault, or the grammar.
	Unexplained
)
