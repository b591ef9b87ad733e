package reply

import (
	"fmt"
	"time"

	"gasket/chat"
	"gasket/internal/gateway/engine"
)

// Refusal returns what a client is told of an engine's failure.
func Refusal(failure *engine.Error) *chat.Error {
	if failure.Cause == engine.Rejected {
		return &chat.Error{Kind: chat.ErrBadRequest, Message: failure.Error()}
	}
	return &chat.Error{Kind: chat.ErrEngine, Message: failure.Error()}
}

// Stall returns the failure of an engine that sent no token for so long.
func Stall(address string, timeout time.Duration) *engine.Error {
	return &engine.Error{Address: address, Message: fmt.Sprintf("no token came for %s (see --stall-timeout)", timeout)}
}

// Unavailable returns what a client is told when no engine is ready.
func Unavailable(cause error) *chat.Error {
	return &chat.Error{Kind: chat.ErrUnavailable, Message: cause.Error()}
}
