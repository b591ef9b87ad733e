package wire

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"gasket/internal/gateway/engine"
	"gasket/internal/httpx/sse"
)

const (
	maxChatEvent = 64 << 20
	chatRoute    = "/chat/completions"
)

// ChatAPI is where a server has OpenAI's routes, and what it offers there.
type ChatAPI struct {
	// Base is "/v1", or empty where the URL names another version, as in /api/paas/v4.
	Base string
	// Models is empty on a server that does not list them.
	Models []Model
}

// FindChatAPI looks for the list of models, and failing that for the chat route itself.
func (c *Client) FindChatAPI(ctx context.Context) (ChatAPI, error) {
	bases := []string{"/v1", ""}
	for _, base := range bases {
		var list struct {
			Models []Model `json:"data"`
		}
		if err := c.Get(ctx, base+"/models", &list); !NoRoute(err) && Status(err) != http.StatusOK {
			return ChatAPI{base, list.Models}, err
		}
	}
	for _, base := range bases {
		// Where the route exists it finds fault with an empty request, and generates nothing.
		switch err := c.Post(ctx, base+chatRoute, struct{}{}, nil); {
		case err == nil || Status(err) == http.StatusBadRequest || Status(err) == http.StatusUnprocessableEntity:
			return ChatAPI{Base: base}, nil
		case !NoRoute(err):
			return ChatAPI{}, err
		}
	}
	return ChatAPI{}, c.Errorf(engine.Failed, "it has neither /models nor %s, with or without /v1: check the URL", chatRoute)
}

// Ping reports whether a server answers at all. It fetches nothing, since a hosted API's list of models can be megabytes.
func (c *Client) Ping(ctx context.Context) error {
	switch err := c.call(ctx, http.MethodHead, "/v1/models", nil, nil); Status(err) {
	case 0, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return err
	}
	return nil
}

// ChatError is an error that a chat route sent, as its reply or as an event.
type ChatError struct {
	Status int
	// Body may quote the request, so it is for matching and never for showing.
	Body  []byte
	cause *engine.Error
}

func (e *ChatError) Error() string { return e.cause.Error() }
func (e *ChatError) Unwrap() error { return e.cause }

func (c *Client) chatError(status int, body []byte) *ChatError {
	// Gemini puts its error in a list.
	fault := readFault(status, bytes.Trim(body, "[] \r\n"))
	return &ChatError{fault.Status, bytes.Clone(body), c.explain(fault, &engine.Leg{})}
}

// ChatStream is the events of a Chat Completions reply.
type ChatStream struct {
	// events is nil if the server has answered with one JSON object, which is then the only event.
	events *sse.Reader
	whole  []byte
	client *Client
	body   io.Closer
}

// StartChat sends a request to the chat route under base. A refusal comes as a *ChatError.
func (c *Client) StartChat(ctx context.Context, base string, header http.Header, body []byte) (*ChatStream, error) {
	// llama-server closes the connection after a stream without saying so.
	response, err := c.send(ctx, http.MethodPost, base+chatRoute, &payload{data: body, header: header}, true)
	if err != nil {
		return nil, c.broken(ctx, err)
	}
	stream := &ChatStream{client: c, body: response.Body}
	if response.StatusCode == http.StatusOK && !strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") {
		stream.events = sse.NewReader(response.Body, maxChatEvent)
		return stream, nil
	}
	defer response.Body.Close()
	switch stream.whole, err = io.ReadAll(io.LimitReader(response.Body, maxChatEvent)); {
	case response.StatusCode != http.StatusOK:
		return nil, c.chatError(response.StatusCode, stream.whole)
	case err != nil:
		return nil, c.broken(ctx, err)
	}
	return stream, nil
}

// Next returns the data of the next event, which is valid until the call after.
func (s *ChatStream) Next() (data []byte, err error) {
	if s.events != nil {
		event, err := s.events.Next()
		return event.Data, err
	}
	if data, s.whole = s.whole, nil; data == nil {
		return nil, io.EOF
	}
	return data, nil
}

// Buffered reports whether Next would return without waiting.
func (s *ChatStream) Buffered() bool { return s.events == nil || s.events.Buffered() }

// Close ends the stream, and with it the generation.
func (s *ChatStream) Close() { _ = s.body.Close() }

// Broken explains an error of Next.
func (s *ChatStream) Broken(ctx context.Context, err error) error { return s.client.broken(ctx, err) }

// Failed explains an event that holds an error.
func (s *ChatStream) Failed(event []byte) error {
	return s.client.chatError(http.StatusInternalServerError, event)
}
