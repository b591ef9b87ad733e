package wire

import (
	"context"
	"io"
	"net/http"

	"gasket/internal/engine"
	"gasket/internal/sse"
)

const maxChatEvent = 64 << 20

// ChatStream is the events of a Chat Completions reply.
type ChatStream struct {
	*sse.Reader
	client *Client
	body   io.Closer
}

// StartChat sends a request to the engine's own chat route. A refusal comes as a *StatusError.
func (c *Client) StartChat(ctx context.Context, body []byte) (*ChatStream, error) {
	// llama-server closes the connection after a stream without saying so.
	response, err := c.send(ctx, http.MethodPost, "/v1/chat/completions", &payload{data: body}, true)
	if err != nil {
		return nil, c.broken(ctx, err)
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		data, _ := io.ReadAll(io.LimitReader(response.Body, maxReply)) // the status says enough without it
		return nil, &StatusError{response.StatusCode, c.explain(readFault(response.StatusCode, data), &engine.Leg{})}
	}
	return &ChatStream{sse.NewReader(response.Body, maxChatEvent), c, response.Body}, nil
}

// Close ends the stream, and with it the generation.
func (s *ChatStream) Close() { _ = s.body.Close() }

// Broken explains an error of Next.
func (s *ChatStream) Broken(ctx context.Context, err error) error { return s.client.broken(ctx, err) }

// Failed explains an event that holds an error.
func (s *ChatStream) Failed(event []byte) error {
	return s.client.explain(ReadFault(event), &engine.Leg{})
}
