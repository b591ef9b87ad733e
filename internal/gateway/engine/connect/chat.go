package connect

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/wire"
)

// ConnectChat is Connect for a caller that needs only the chat route. It also takes a server that lists no models,
// has its routes under another version, or passes for an engine and lacks that engine's own routes, as a router does.
func (e *Endpoint) ConnectChat(ctx context.Context) (engine.Engine, engine.Info, error) {
	found, info, err := e.discover(ctx, true)
	if err == nil {
		err = found.Health(ctx)
	}
	switch status := wire.Status(err); {
	case err == nil && (info.ContextLength > 0 || info.Kind == engine.ChatOnly || info.Router):
		return found, info, nil
	case err == nil || wire.NoRoute(err) || status == http.StatusOK:
		var api wire.ChatAPI
		if api, err = e.client.FindChatAPI(ctx); err == nil {
			if info = (engine.Info{Kind: engine.ChatOnly}); len(api.Models) > 0 {
				info.Name, info.Root = api.Models[0].ID, api.Models[0].Root
			}
			return &chatOnly{client: e.client}, info, nil
		}
	}
	if denied, ok := errors.AsType[*engine.Error](err); ok && wire.Status(err) == http.StatusUnauthorized {
		denied.Cause = engine.Denied
	}
	return nil, engine.Info{}, err
}

// chatOnly is a server with no route for token ids.
type chatOnly struct {
	client *wire.Client
	router bool
	// answered is when it last did.
	answered atomic.Pointer[time.Time]
}

// pingInterval keeps health checks from eating into a hosted API's rate limit.
const pingInterval = 10 * time.Second

func (c *chatOnly) Placer() *wire.Placer {
	if c.router {
		return wire.ForRouter()
	}
	return nil
}

func (c *chatOnly) Health(ctx context.Context) error {
	if last := c.answered.Load(); last != nil && time.Since(*last) < pingInterval {
		return nil
	}
	err := c.client.Ping(ctx)
	if err == nil {
		c.answered.Store(new(time.Now()))
	}
	return err
}

func (c *chatOnly) Tokenize(context.Context, string) ([]int32, error) { return nil, c.refuse() }

func (c *chatOnly) Start(context.Context, *engine.Leg) (engine.Stream, error) { return nil, c.refuse() }

func (c *chatOnly) refuse() error {
	return c.client.Errorf(engine.Failed, "it is not vLLM, SGLang or llama.cpp, and takes no token ids: use --mode chat")
}
