package direct

import (
	"context"
	"net"
	"net/http"
	"slices"
	"strconv"
)

type connKey struct{}

// ConnContext is for the http.Server whose replies a Writer is to write.
func ConnContext(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// Writer sends the pieces of a reply that has no Content-Length, each at once.
type Writer struct {
	w http.ResponseWriter
	// conn is nil unless the reply is in chunks. net/http keeps no state between those, so once
	// it has sent the header, and holds nothing back, a chunk can go straight to the connection.
	conn  net.Conn
	begun bool
}

// NewWriter returns the writer of the reply to r. What is written to w itself must come after all that it sends.
func NewWriter(w http.ResponseWriter, r *http.Request) Writer {
	conn, _ := r.Context().Value(connKey{}).(net.Conn)
	if r.Proto != "HTTP/1.1" {
		conn = nil
	}
	return Writer{w: w, conn: conn}
}

// Send takes a piece that is not empty, and returns its memory for the next one.
func (w *Writer) Send(piece []byte) (spare []byte, err error) {
	if w.conn == nil || !w.begun {
		w.begun = true
		if _, err = w.w.Write(piece); err == nil {
			err = http.NewResponseController(w.w).Flush()
		}
		return piece[:0], err
	}
	var room [len("7fffffffffffffff\r\n")]byte
	size := append(strconv.AppendInt(room[:0], int64(len(piece)), 16), "\r\n"...)
	chunk := append(slices.Insert(piece, 0, size...), "\r\n"...)
	if _, err = w.conn.Write(chunk); err != nil {
		_ = w.conn.Close() // Otherwise net/http would go on after part of a chunk.
	}
	return chunk[:0], err
}
