package wire

import (
	"context"
	"reflect"
	"time"

	"gasket/internal/gateway/engine"
)

// WatchRoute reads a route twice, and takes a change in what T holds of it for work.
func WatchRoute[T any](ctx context.Context, c *Client, path string, patience time.Duration) engine.Pulse {
	var before, after T
	if c.Get(ctx, path, &before) != nil {
		return engine.NoSign
	}
	select {
	case <-time.After(patience):
	case <-ctx.Done():
	}
	if c.Get(ctx, path, &after) != nil || reflect.DeepEqual(before, after) {
		return engine.NoSign
	}
	return engine.Working
}
