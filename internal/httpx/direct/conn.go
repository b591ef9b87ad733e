package direct

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"sync"
	"time"
)

const (
	maxHeaderBytes = 1 << 20
	slowWrite      = 250 * time.Millisecond
)

// past is a deadline that ends a wait at once.
var past = time.Unix(1, 0)

var errLongHeader = errors.New("the reply's header is over 1 MiB")

// conn is a connection to the server.
type conn struct {
	net.Conn
	transport *Transport
	// limited is what reader reads.
	limited io.LimitedReader
	reader  *bufio.Reader
	reused  bool
	// intact says, when an idle connection's wait ends, whether the server has left it alone.
	intact chan bool
}

func newConn(dialed net.Conn, t *Transport) *conn {
	c := &conn{Conn: dialed, transport: t, limited: io.LimitedReader{R: dialed, N: math.MaxInt64}}
	c.reader = bufio.NewReaderSize(&c.limited, t.standard.ReadBufferSize)
	return c
}

// exchange closes the connection if it fails.
func (c *conn) exchange(request *http.Request) (*http.Response, error) {
	if trace := httptrace.ContextClientTrace(request.Context()); trace != nil && trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{Conn: c.Conn, Reused: c.reused})
	}
	b := &body{conn: c, unwatch: context.AfterFunc(request.Context(), func() { _ = c.Close() })}
	response, smooth, err := c.send(request)
	if err != nil {
		_ = b.Close()
		return nil, cmp.Or(request.Context().Err(), err)
	}
	b.content, b.reusable = response.Body, smooth && !request.Close && !response.Close
	if response.TransferEncoding != nil && response.Body != http.NoBody {
		// net/http's own body would keep the request and the reply's header alive.
		b.content, b.end = httputil.NewChunkedReader(c.reader), "\r\n"
	}
	response.Body = b
	return response, nil
}

// send returns once the reply's header has come. A server may refuse a request before it has read it all, and then hang up or
// just stop reading. So the reply is read even after a write that failed, and during one that is slow. Neither is smooth.
func (c *conn) send(request *http.Request) (response *http.Response, smooth bool, err error) {
	read := make(chan struct{})
	watch := time.AfterFunc(slowWrite, func() {
		defer close(read)
		//nolint:bodyclose // It is returned.
		if response, err = c.readHeader(request); err != nil || response.StatusCode >= http.StatusMultipleChoices {
			_ = c.SetWriteDeadline(past)
		}
	})
	unsent := c.write(request)
	if !watch.Stop() {
		<-read
		return response, false, err
	}
	if response, err = c.readHeader(request); err != nil {
		return nil, false, cmp.Or(unsent, err)
	}
	return response, unsent == nil, nil
}

// writers are held only while a request is sent.
var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 64<<10) }}

func (c *conn) write(request *http.Request) error {
	writer := writers.Get().(*bufio.Writer)
	defer writers.Put(writer)
	defer writer.Reset(nil)
	writer.Reset(c)
	if err := request.Write(writer); err != nil {
		return err
	}
	return writer.Flush()
}

// readHeader passes over interim replies.
func (c *conn) readHeader(request *http.Request) (*http.Response, error) {
	for c.limited.N = maxHeaderBytes; ; {
		switch response, err := http.ReadResponse(c.reader, request); {
		case err != nil && c.limited.N == 0:
			return nil, errLongHeader
		case err != nil:
			return nil, err
		case response.StatusCode >= http.StatusOK:
			c.limited.N = math.MaxInt64
			return response, nil
		}
	}
}

// answered reports whether any byte of a reply has come.
func (c *conn) answered() bool { return c.limited.N != maxHeaderBytes }

// body is a reply's. Only the request's context can end a Read from another goroutine.
type body struct {
	content io.Reader
	// conn is nil once it has been closed or given back, which err then explains.
	conn    *conn
	err     error
	unwatch func() bool
	// The connection is reusable if content is followed by end and nothing else.
	reusable bool
	end      string
}

func (b *body) Read(p []byte) (n int, err error) {
	if b.conn == nil {
		return 0, b.err
	}
	if n, err = b.content.Read(p); err != nil {
		b.release(err)
	}
	return n, err
}

func (b *body) Close() error {
	if b.conn != nil {
		b.release(http.ErrBodyReadAfterClose)
	}
	return nil
}

func (b *body) release(reason error) {
	c := b.conn
	b.conn, b.err = nil, reason
	rest, _ := c.reader.Peek(c.reader.Buffered()) // What is buffered cannot fail.
	if b.unwatch() && errors.Is(reason, io.EOF) && b.reusable && string(rest) == b.end {
		_, _ = c.reader.Discard(len(rest))
		c.transport.keep(c)
		return
	}
	_ = c.Close()
}
