package clienttest

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"testing"

	"gasket/internal/ops/client"
)

// Client returns a client that reaches the server through memory, so that both can run on testing/synctest's clock.
func (s *Server) Client(tb testing.TB, api client.API) *client.Client {
	tb.Helper()
	c, err := client.New("http://scripted.invalid", "")
	if err != nil {
		tb.Fatal(err)
	}
	c.API, c.Model, c.Transport = api, cmp.Or(s.Name, "scripted"), inMemory{s}
	return c
}

type inMemory struct{ handler http.Handler }

func (m inMemory) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	body, sink := io.Pipe()
	writer := &pipeWriter{sink: sink, header: http.Header{}, status: make(chan int, 1)}
	stop := context.AfterFunc(ctx, func() { _ = sink.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		m.handler.ServeHTTP(writer, request)
		_ = sink.CloseWithError(ctx.Err())
	}()
	select {
	case status := <-writer.status:
		return &http.Response{StatusCode: status, Header: writer.header, Body: body}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type pipeWriter struct {
	sink    io.Writer
	header  http.Header
	status  chan int
	started bool
}

func (w *pipeWriter) Header() http.Header { return w.header }

func (w *pipeWriter) WriteHeader(status int) {
	if !w.started {
		w.started = true
		w.status <- status
	}
}

func (w *pipeWriter) Write(data []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.sink.Write(data)
}
