package engine

import (
	"fmt"

	"gasket/chat"
)

// Error is a failure of an engine. Its Cause decides whether another try can help.
type Error struct {
	Cause Cause
	// Address names the engine, without credentials.
	Address string
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("engine %s: %s", e.Address, e.Message) }

// ForClient returns what a client is told of the failure.
func (e *Error) ForClient() *chat.Error {
	if e.Cause == Rejected {
		return &chat.Error{Kind: chat.ErrBadRequest, Message: e.Error()}
	}
	return &chat.Error{Kind: chat.ErrEngine, Message: e.Error()}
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
)
