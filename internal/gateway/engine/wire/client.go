// Package wire is what the engines' clients share: HTTP, errors, request bodies and the stream of a leg.
package wire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/gateway/engine"
	"gasket/internal/httpx"
	"gasket/internal/httpx/direct"
)

const maxReply = 16 << 20

// Client talks to one engine, and follows no redirect.
type Client struct {
	// URL is the engine's root, without /v1. Address is the same without credentials.
	URL, Address string
	// Model is set by ForModel.
	Model string

	key       string
	transport *direct.Transport
	sentinel  *sentinel
}

// NewClient takes an engine's URL, with or without /v1, and the key to send it, if any.
func NewClient(rawURL, key string) (*Client, error) {
	root, err := parseRoot(rawURL)
	if err != nil {
		return nil, err
	}
	address := *root
	address.User = nil
	return newClient(root.String(), address.String(), "", key), nil
}

func newClient(root, address, model, key string) *Client {
	return &Client{URL: root, Address: address, Model: model, key: key, transport: direct.NewTransport(httpx.NewTransport()), sentinel: newSentinel()}
}

// parseRoot returns an engine's URL without /v1. It may hold a password, so the errors do not repeat it.
func parseRoot(rawURL string) (*url.URL, error) {
	root, ok := httpx.ParseURL(rawURL)
	switch {
	case !ok:
		return nil, errors.New("an engine's URL must look like http://127.0.0.1:8000")
	case root.RawQuery != "" || root.Fragment != "":
		return nil, fmt.Errorf("the URL of engine %s must have no query or fragment", root.Host)
	}
	root.Path, root.RawPath = strings.TrimSuffix(strings.TrimRight(root.Path, "/"), "/v1"), ""
	return root, nil
}

// CloseIdle closes the connections that no request is using.
func (c *Client) CloseIdle() {
	c.transport.CloseIdleConnections()
	c.sentinel.CloseIdleConnections()
}

// StatusError is a reply other than 200 on a route that does not generate.
type StatusError struct {
	Status int
	cause  *engine.Error
}

func (e *StatusError) Error() string { return e.cause.Error() }
func (e *StatusError) Unwrap() error { return e.cause }

// Status returns the HTTP status behind err, or 0 if there is none.
func Status(err error) int {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Status
	}
	return 0
}

// NoRoute reports whether err says that the engine lacks a route. Some builds say so with a 403.
func NoRoute(err error) bool {
	status := Status(err)
	return status == http.StatusNotFound || status == http.StatusForbidden || status == http.StatusMethodNotAllowed
}

// Get decodes a route's reply into reply, which may be nil.
func (c *Client) Get(ctx context.Context, path string, reply any) error {
	return c.call(ctx, http.MethodGet, path, nil, reply)
}

// GetText returns the reply of a route that does not speak JSON.
func (c *Client) GetText(ctx context.Context, path string) ([]byte, error) {
	return c.fetch(ctx, http.MethodGet, path, nil)
}

// Post sends request as JSON, and decodes the reply into reply, which may be nil.
func (c *Client) Post(ctx context.Context, path string, request, reply any) error {
	body, err := json.Marshal(request, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return c.Errorf(engine.Rejected, "cannot encode a request for %s", path)
	}
	return c.call(ctx, http.MethodPost, path, body, reply)
}

// Tokenize asks the /tokenize route, whose reply is the same on every engine.
func (c *Client) Tokenize(ctx context.Context, request any) ([]int32, error) {
	var reply struct {
		Tokens jsontext.Value `json:"tokens"`
	}
	if err := c.Post(ctx, "/tokenize", request, &reply); err != nil {
		return nil, err
	}
	var ids []int32
	for token := range Elements(reply.Tokens) {
		if token[0] == '{' { // llama.cpp can give each id with its piece.
			token = Member(token, "id")
		}
		id, ok := Int(token)
		if !ok {
			return nil, c.Errorf(engine.Failed, "POST /tokenize: the reply holds something other than ids")
		}
		ids = append(ids, int32(id))
	}
	return ids, nil
}

func (c *Client) call(ctx context.Context, method, path string, body []byte, reply any) error {
	data, err := c.fetch(ctx, method, path, body)
	if err == nil && reply != nil && json.Unmarshal(data, reply, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) != nil {
		return &StatusError{http.StatusOK, c.Errorf(engine.Failed, "%s %s: the reply is not the JSON that this route should give", method, path)}
	}
	return err
}

func (c *Client) fetch(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	c.sentinel.calls.Add(1)
	defer c.sentinel.calls.Add(-1)
	response, err := c.send(ctx, method, path, &payload{data: body, isCall: true}, false)
	if err != nil {
		return nil, c.broken(ctx, err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	switch {
	case err != nil:
		return nil, c.broken(ctx, err)
	case response.StatusCode != http.StatusOK:
		message := c.describe(readFault(response.StatusCode, data))
		return nil, &StatusError{response.StatusCode, c.Errorf(engine.Failed, "%s %s: %s", method, path, message)}
	}
	return data, nil
}

// payload is a request's body. net/http keeps a request for as long as its reply is open,
// so it sees the bytes only through here, where they can be let go.
type payload struct {
	data   []byte
	reader bytes.Reader
	// rest follows data.
	rest   Pieces
	header http.Header
	// isCall says that the request generates nothing.
	isCall bool
}

func (c *Client) send(ctx context.Context, method, path string, body *payload, closeAfter bool) (*http.Response, error) {
	path, body.data = c.nameModel(method, path, body.data)
	body.reader.Reset(body.data)
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, &body.reader)
	if err != nil {
		return nil, errors.New("cannot build a request for " + path)
	}
	if body.rest != nil {
		request.Body, request.ContentLength = io.NopCloser(body.rest.after(&body.reader)), int64(len(body.data)+body.rest.size())
	}
	request.Close = closeAfter
	maps.Copy(request.Header, body.header)
	request.Header.Set("User-Agent", "gasket")
	resent := false
	if body.data != nil {
		request.GetBody = func() (io.ReadCloser, error) {
			// This request may be what broke the connection, so it gets one new one, and not each idle one in turn.
			if resent = true; !body.isCall {
				c.transport.CloseIdleConnections()
			}
			return io.NopCloser(body.rest.after(bytes.NewReader(body.data))), nil
		}
		request.Header.Set("Content-Type", "application/json")
		// This is not sent. It lets net/http try again when an idle connection turns out to be closed.
		request.Header["Idempotency-Key"] = nil
	}
	authorize(request, c.key, request.URL.User)
	if body.isCall {
		return c.sentinel.RoundTrip(request)
	}
	identify(request.Header, engine.OriginOf(ctx))
	response, err := c.transport.RoundTrip(request)
	if err != nil && resent {
		// A refused second try must not hide that the engine got the first.
		return nil, io.ErrUnexpectedEOF
	}
	return response, err
}

// identify lets the engine's log and spans be joined with gasket's. vLLM makes its id of a request from X-Request-Id.
func identify(header http.Header, origin engine.Origin) {
	if origin.ID != "" {
		header["X-Request-Id"] = []string{origin.LegID()}
	}
	if origin.TraceParent != "" {
		header["Traceparent"] = []string{origin.TraceParent}
	}
	if origin.TraceState != "" {
		header["Tracestate"] = []string{origin.TraceState}
	}
}

// authorize adds the engine's key or, with none, the credentials in its URL.
func authorize(request *http.Request, key string, user *url.Userinfo) {
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	} else if user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
}
