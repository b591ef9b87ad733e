package server

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"gasket/chat"
)

// maxPooledBody bounds both a buffer that is kept, and the room that a mere Content-Length can claim.
const maxPooledBody = 4 << 20

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func recycle(body *bytes.Buffer) {
	if body.Cap() <= 2*maxPooledBody {
		body.Reset()
		bodies.Put(body)
	}
}

// readBody reads the request's body, whatever its Content-Type, and unpacks it.
func (x *exchange) readBody(body *bytes.Buffer) error {
	limit := x.config.MaxBodyMiB << 20
	if x.r.ContentLength > limit {
		return x.bodyError(&http.MaxBytesError{})
	}
	// A read that waits for a slow client must not hold up a shutdown.
	defer context.AfterFunc(x.r.Context(), func() { _ = x.control.SetReadDeadline(time.Now()) })()
	reader := http.MaxBytesReader(x.w, x.r.Body, limit)
	switch strings.ToLower(x.r.Header.Get("Content-Encoding")) {
	case "", "identity":
	case "gzip", "x-gzip":
		unpacked, err := gzip.NewReader(reader)
		if err != nil {
			return x.bodyError(err)
		}
		reader = http.MaxBytesReader(x.w, unpacked, limit)
	default:
		x.w.Header().Set("Accept-Encoding", "gzip")
		return statusError{http.StatusUnsupportedMediaType, chat.BadRequest("", "The Content-Encoding must be gzip, or none.")}
	}
	body.Grow(int(min(max(x.r.ContentLength, 0), maxPooledBody)) + bytes.MinRead)
	if _, err := body.ReadFrom(reader); err != nil {
		return x.bodyError(err)
	}
	// net/http lifts the read deadline at the body's end, when it starts to watch for the client leaving.
	x.bodyRead = true
	return nil
}

func (x *exchange) bodyError(err error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refusal(chat.ErrTooLarge, "The request body is larger than %d MiB (--max-body-mib).", x.config.MaxBodyMiB)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return statusError{
			http.StatusRequestTimeout,
			chat.BadRequest("", "The request body did not arrive within %s (--body-timeout).", x.config.BodyTimeout),
		}
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return statusError{http.StatusBadRequest, chat.BadRequest("", "The request body cannot be read: %v.", err)}
}
