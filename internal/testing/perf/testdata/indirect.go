// Package direct, in BenchmarkShortcuts, leaves everything to net/http.
package direct

import (
	"context"
	"net"
	"net/http"
)

type Transport = http.Transport

func NewTransport(standard *http.Transport) *Transport { return standard }

func ConnContext(ctx context.Context, _ net.Conn) context.Context { return ctx }

type Writer struct{ w http.ResponseWriter }

func NewWriter(w http.ResponseWriter, _ *http.Request) Writer { return Writer{w} }

func (w *Writer) Send(piece []byte) (spare []byte, err error) {
	if _, err = w.w.Write(piece); err == nil {
		err = http.NewResponseController(w.w).Flush()
	}
	return piece[:0], err
}
