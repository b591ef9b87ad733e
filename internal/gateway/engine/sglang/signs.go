package sglang

import (
	"context"
	"time"

	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/wire"
)

// Pulse watches the times at which the schedulers reported their load.
// /health_generate would mark a server unhealthy for a long prefill.
func (s *server) Pulse(ctx context.Context, patience time.Duration) engine.Pulse {
	type loads struct {
		Ranks []struct {
			At float64 `json:"timestamp"`
		} `json:"loads"`
	}
	return wire.WatchRoute[loads](ctx, s.client, "/v1/loads", patience)
}
