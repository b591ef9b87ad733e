package wire

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"

	"gasket/internal/httpx"
)

// sentinel carries the calls that generate nothing. Health checks keep its one idle connection open,
// so the end of that connection is the first news of an engine's death or restart.
type sentinel struct {
	*http.Transport
	calls    atomic.Int32
	onHangUp atomic.Pointer[func()]
}

func newSentinel() *sentinel {
	s := &sentinel{Transport: httpx.NewTransport()}
	dial := s.DialContext
	s.MaxIdleConnsPerHost = 1
	s.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &watchedConn{conn, s}, nil
	}
	return s
}

// OnHangUp has f called whenever the engine closes that connection while it is idle.
func (c *Client) OnHangUp(f func()) { c.sentinel.onHangUp.Store(&f) }

type watchedConn struct {
	net.Conn
	sentinel *sentinel
}

// Read is also called on an idle connection, where net/http waits for its end.
func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil && !errors.Is(err, net.ErrClosed) && c.sentinel.calls.Load() == 0 {
		if f := c.sentinel.onHangUp.Load(); f != nil {
			(*f)()
		}
	}
	return n, err
}
