package wire

import "context"

// RouterHealthRoute is 200 while a router has the workers for a request. Its /health says nothing of them
// on SGLang's router, and on vLLM's is 503 as soon as one of them is down.
const RouterHealthRoute = "/readiness"

// RouterHealth returns nil if a router could serve a request.
func (c *Client) RouterHealth(ctx context.Context) error {
	err := c.Get(ctx, RouterHealthRoute, nil)
	if NoRoute(err) { // A proxy may hide it.
		return c.Get(ctx, "/health", nil)
	}
	return err
}
