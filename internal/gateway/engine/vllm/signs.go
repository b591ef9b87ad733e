package vllm

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/wire"
)

// Pulse asks the route that each rank's loop answers between two steps.
func (s *server) Pulse(ctx context.Context, patience time.Duration) engine.Pulse {
	if s.info.Router {
		// It would ask one worker, which need not be the leg's.
		return engine.NoSign
	}
	switch err := s.client.Get(ctx, fmt.Sprintf("/health_generate?timeout_s=%g", patience.Seconds()), nil); {
	case err == nil:
		return engine.Working
	case wire.Status(err) == http.StatusServiceUnavailable:
		return engine.Hung
	}
	return engine.NoSign
}
