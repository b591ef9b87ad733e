package direct

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/idna"
)

// Transport sends requests to one server on the caller's goroutine. An http.Transport keeps two more for each connection,
// so it is used only for TLS and proxies, and for its settings. A request's body must be in memory, since RoundTrip returns only after writing it.
type Transport struct {
	standard *http.Transport

	mu   sync.Mutex
	idle []*conn
}

// NewTransport takes the dialer, the proxy, the read buffer's size and the limits on idle connections from standard.
func NewTransport(standard *http.Transport) *Transport { return &Transport{standard: standard} }

// RoundTrip sends a request again, by its GetBody, if a connection that was used before ends with no reply.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if proxy, err := t.standard.Proxy(request); err != nil || proxy != nil || request.URL.Scheme != "http" {
		return t.standard.RoundTrip(request)
	}
	ctx := request.Context()
	host, _ := idna.ToASCII(request.URL.Hostname()) // A bad name fails its lookup.
	for {
		c, err := t.connect(ctx, net.JoinHostPort(host, cmp.Or(request.URL.Port(), "80")))
		if err != nil {
			return nil, err
		}
		response, err := c.exchange(request)
		if err == nil || ctx.Err() != nil || !c.reused || c.answered() || request.GetBody == nil {
			return response, err
		}
		request = request.Clone(ctx)
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
}

// connect prefers the connection that was used last, so that the others can time out.
func (t *Transport) connect(ctx context.Context, address string) (*conn, error) {
	for c := t.takeIdle(); c != nil; c = t.takeIdle() {
		_ = c.SetReadDeadline(past) // A closed connection has ended its wait already.
		if <-c.intact && c.SetReadDeadline(time.Time{}) == nil {
			return c, nil
		}
		_ = c.Close()
	}
	dialed, err := t.standard.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return newConn(dialed, t), nil
}

func (t *Transport) takeIdle() (c *conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := len(t.idle) - 1; last >= 0 {
		c = t.idle[last]
		t.idle = slices.Delete(t.idle, last, last+1)
	}
	return c
}

// keep offers a connection to later requests, until it times out or the server says anything on it, even that it has gone.
func (t *Transport) keep(c *conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.idle) >= t.standard.MaxIdleConnsPerHost || c.SetReadDeadline(time.Now().Add(t.standard.IdleConnTimeout)) != nil {
		_ = c.Close()
		return
	}
	c.reused, c.intact, t.idle = true, make(chan bool, 1), append(t.idle, c)
	go func() {
		_, err := c.reader.Peek(1)
		t.mu.Lock()
		defer t.mu.Unlock()
		if i := slices.Index(t.idle, c); i >= 0 {
			t.idle = slices.Delete(t.idle, i, i+1)
			_ = c.Close()
		}
		c.intact <- errors.Is(err, os.ErrDeadlineExceeded)
	}()
}

// CloseIdleConnections closes those that no request is using.
func (t *Transport) CloseIdleConnections() {
	t.standard.CloseIdleConnections()
	for c := t.takeIdle(); c != nil; c = t.takeIdle() {
		_ = c.Close()
	}
}
