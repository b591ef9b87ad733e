package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/engine"
	"gasket/internal/httpx/sse"
)

const (
	// maxEvent has room for an echoed prompt of several million ids.
	maxEvent = 64 << 20
	// maxGathered ids from a backlog go on together. More would save little, and every buffer after this one grows to fit them.
	maxGathered = 16
	// lingerTimeout bounds the waits for an engine whose leg is over: for its usage, and for an abort.
	lingerTimeout = time.Second
)

// Decoder adds one event to a chunk. Its error is a *Fault or says what is wrong with the event.
type Decoder func(event []byte, chunk *engine.Chunk) error

// Request is a leg as one route takes it.
type Request struct {
	Leg    *engine.Leg
	Path   string
	Header http.Header
	// Settings is a struct with every member of the body but the prompt, which goes under PromptName.
	Settings   any
	PromptName string
	// Members end the body, each after its comma. With no PromptName, the prompt is among them.
	Members Pieces
	Decode  Decoder
	// SingleUse is for an engine that closes the connection after a stream, and sends nothing after the finish.
	// Such an engine is waited for when a leg is ended early.
	SingleUse bool
	// Abort, if set, is called before the connection of an unfinished leg is closed.
	Abort func(ctx context.Context)
}

type stream struct {
	Request
	client *Client
	// ctx is the caller's. The connection outlives it until Abort has run.
	ctx        context.Context
	disconnect context.CancelFunc
	unwatch    func() bool
	stopOnce   sync.Once
	// finished is set once the engine has said that it is no longer generating.
	finished atomic.Bool

	conn   net.Conn
	body   io.ReadCloser
	events *sse.Reader
	chunk  engine.Chunk
	err    error
}

// Start sends a leg, and returns once the engine has answered with its headers.
func (c *Client) Start(ctx context.Context, request Request) (engine.Stream, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s := &stream{Request: request, client: c, ctx: ctx}
	var connection context.Context
	connection, s.disconnect = context.WithCancel(context.WithoutCancel(ctx))
	s.unwatch = context.AfterFunc(ctx, s.stop)
	if err := s.open(connection); err != nil {
		s.finished.Store(ctx.Err() == nil) // An engine that refused the leg has nothing to abort.
		s.Close()
		return nil, err
	}
	s.Settings, s.Members = nil, nil
	return s, nil
}

func (s *stream) open(connection context.Context) error {
	// net/http may still be writing when the reply arrives, and then the buffer cannot be reused.
	var writing atomic.Int32
	connection = httptrace.WithClientTrace(connection, &httptrace.ClientTrace{
		GotConn: func(got httptrace.GotConnInfo) {
			writing.Add(1)
			s.conn = got.Conn
		},
		WroteRequest: func(httptrace.WroteRequestInfo) { writing.Add(-1) },
	})
	body := bodies.Get().(*bytes.Buffer)
	if s.writeBody(body) != nil {
		return s.client.Errorf(engine.Rejected, "cannot encode a request for %s", s.Path)
	}
	sent := &payload{header: s.Header}
	if s.Members == nil {
		body.WriteByte('}')
	} else {
		sent.rest = append(slices.Clip(s.Members), "}")
	}
	sent.data = body.Bytes()
	response, err := s.client.send(connection, http.MethodPost, s.Path, sent, s.SingleUse) //nolint:bodyclose // Close closes it.
	if err != nil {
		return s.client.broken(s.ctx, err)
	}
	if writing.Load() == 0 {
		*sent = payload{}
		bodies.Put(body)
	}
	s.body = response.Body
	if response.StatusCode != http.StatusOK {
		data, _ := io.ReadAll(io.LimitReader(s.body, maxReply)) // The status alone will do.
		return s.client.explain(readFault(response.StatusCode, data), s.Leg)
	}
	s.events = sse.NewReader(s.body, maxEvent)
	// The engine may echo the prompt.
	s.events.Expected = idTextBytes * len(s.Leg.Prompt)
	return nil
}

func (s *stream) Next() (*engine.Chunk, error) {
	chunk := &s.chunk
	chunk.IDs, chunk.Logprobs = chunk.IDs[:0], chunk.Logprobs[:0]
	for s.err == nil && chunk.Finish == engine.Running && (len(chunk.IDs) == 0 || len(chunk.IDs) < maxGathered && s.events.Buffered()) {
		s.err = s.readEvent()
	}
	// Output that came before a failure is delivered first.
	if s.err != nil && len(chunk.IDs) == 0 {
		return nil, s.err
	}
	if s.finished.Load() && s.err == nil && !s.SingleUse {
		s.readUsage()
	}
	return chunk, nil
}

var done = []byte("[DONE]")

func (s *stream) readEvent() error {
	event, err := s.events.Next()
	if err != nil {
		return s.client.broken(s.ctx, err)
	}
	if slices.Equal(event.Data, done) {
		return s.client.Errorf(engine.Failed, "it ended the stream with no finish reason")
	}
	chunk, held := &s.chunk, len(s.chunk.IDs)
	if err := s.Decode(event.Data, chunk); err != nil {
		// SGLang sends a junk id with its errors.
		chunk.IDs, chunk.Logprobs, chunk.Finish = chunk.IDs[:held], chunk.Logprobs[:min(held, len(chunk.Logprobs))], engine.Running
		return s.failure(err)
	}
	if chunk.Finish != engine.Running {
		s.finished.Store(true)
	}
	s.cutAtStop(held)
	// A finish that has an event to itself says nothing of the ids that happened to arrive with it.
	chunk.EndsInStop = chunk.Finish == engine.Stopped && len(chunk.IDs) > held
	for s.Leg.Logprobs && len(chunk.Logprobs) < len(chunk.IDs) {
		chunk.Logprobs = append(chunk.Logprobs, backend.Token{ID: chunk.IDs[len(chunk.Logprobs)], Unscored: true})
	}
	chunk.Logprobs = chunk.Logprobs[:min(len(chunk.Logprobs), len(chunk.IDs))]
	return nil
}

func (s *stream) failure(err error) error {
	if fault, ok := errors.AsType[*Fault](err); ok && s.ctx.Err() == nil {
		s.finished.Store(true)
		return s.client.explain(fault, s.Leg)
	}
	if known, ok := errors.AsType[*engine.Error](err); ok {
		return known
	}
	return s.client.broken(s.ctx, err)
}

// cutAtStop ends the leg at a stop id, whether or not the engine does.
func (s *stream) cutAtStop(from int) {
	for i := from; i < len(s.chunk.IDs); i++ {
		if slices.Contains(s.Leg.StopIDs, s.chunk.IDs[i]) {
			s.chunk.IDs, s.chunk.Finish = s.chunk.IDs[:i+1], engine.Stopped
		}
	}
}

// readUsage reads what follows the finish reason. That has the cached count,
// and a connection can be reused only when it has been read to the end.
func (s *stream) readUsage() {
	defer time.AfterFunc(lingerTimeout, s.disconnect).Stop()
	for {
		event, err := s.events.Next()
		if err != nil {
			return
		}
		var usage engine.Chunk
		if slices.Equal(event.Data, done) || s.Decode(event.Data, &usage) != nil {
			continue
		}
		if s.chunk.Prompt = max(s.chunk.Prompt, usage.Prompt); usage.CachedKnown {
			s.chunk.Cached, s.chunk.CachedKnown = usage.Cached, true
		}
	}
}

func (s *stream) stop() {
	s.stopOnce.Do(func() {
		if s.Abort != nil && !s.finished.Load() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), lingerTimeout)
			defer cancel()
			s.Abort(ctx)
		}
		s.disconnect()
	})
}

// awaitHangUp ends the leg, and waits until the engine has noticed. Until then llama-server keeps the leg's slot,
// and would give a resume another one, which has none of the prompt cached.
func (s *stream) awaitHangUp() {
	if conn, ok := s.conn.(interface{ CloseWrite() error }); ok && conn.CloseWrite() == nil {
		defer time.AfterFunc(lingerTimeout, s.disconnect).Stop()
		_, _ = io.Copy(io.Discard, s.body) // any error is the hang-up
	}
}

func (s *stream) Close() {
	if s.SingleUse && s.events != nil && s.err == nil && !s.finished.Load() {
		s.awaitHangUp()
	}
	s.unwatch()
	s.stop()
	if s.body != nil {
		_ = s.body.Close()
	}
}
