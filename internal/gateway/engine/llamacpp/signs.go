package llamacpp

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/wire"
)

// Pulse watches the slots' counts of tokens, which show the work for the server's other clients too.
func (s *server) Pulse(ctx context.Context, patience time.Duration) engine.Pulse {
	return wire.WatchRoute[[]jsontext.Value](ctx, s.client, "/slots", patience)
}
