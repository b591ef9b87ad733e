package server

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"gasket/chat"
	"gasket/internal/gateway/api"
	"gasket/internal/gateway/api/messages"
	"gasket/internal/gateway/api/responses"
	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/budget"
	"gasket/internal/gateway/requestlog"
	"gasket/internal/gateway/store"
	"gasket/internal/httpx/direct"
)

func (x *exchange) decode(stored *store.Store) (*chat.Request, api.Encoder, error) {
	body, err := x.readBody(decodeCopies)
	if err != nil {
		return nil, nil, err
	}
	return x.decodeBody(body, stored)
}

func (x *exchange) decodeBody(body []byte, stored *store.Store) (req *chat.Request, encoder api.Encoder, err error) {
	defer recycle(body)
	x.cost = bodyCost(body, x.config.Limits)
	if err := x.memory.Resize(x.cost.toDecode() + int64(cap(body)-len(body))); err != nil {
		return nil, nil, err
	}
	if stored != nil && x.route.api == &responses.API {
		req, encoder, err = x.decodeWithStore(body, stored)
	} else {
		req, encoder, err = x.route.api.Decode(body, x.config.Limits)
	}
	if err != nil {
		return nil, nil, err
	}
	x.line.Add(requestlog.Told("model", req.Model))
	x.cost.measure(req, x.config.Limits)
	return req, encoder, x.memory.Resize(x.cost.toOpen())
}

func (s *Server) countTokens(x *exchange) error {
	req, _, err := x.decode(s.options.Store)
	if err != nil {
		return err
	}
	tokens, err := s.options.Source.CountTokens(x.r.Context(), req)
	if err != nil {
		return err
	}
	var b api.Buffer
	if x.route.api == &responses.API {
		responses.TokenCount(&b, tokens)
	} else {
		messages.TokenCount(&b, tokens)
	}
	return x.respond(http.StatusOK, b.Bytes)
}

func (s *Server) generate(x *exchange) error {
	req, encoder, err := x.decode(s.options.Store)
	if err != nil {
		return err
	}
	req.Streamed = encoder.Streamed()
	tracker := &tracker{start: x.start, open: max(req.Choices, 1), keeps: !req.Streamed || x.route.api.Repeats, memory: x.claim.Part()}
	reply, err := s.options.Source.Open(x.r.Context(), req)
	if err != nil {
		return err
	}
	if err := x.memory.Resize(x.cost.toRun(reply.Mode, tracker.open, x.route.api.Repeats)); err != nil {
		return err
	}
	x.claim.Accept()
	encoder.Start(api.Head{
		ID: x.id, Created: x.start, Model: reply.Model, Sampling: reply.Sampling, LeftOut: reply.LeftOut,
		PromptTokens: reply.PromptTokens, PromptIDs: reply.PromptIDs, ContextLength: reply.ContextLength,
	})
	x.w.Header().Set("X-Gasket-Mode", string(reply.Mode))
	x.line.Add(slog.String("mode", string(reply.Mode)), slog.Bool("stream", req.Streamed))
	defer func() { x.line.Add(tracker.attrs()...) }()
	if req.Streamed {
		return s.streamReply(x, reply, encoder, tracker)
	}
	return foldReply(x, reply, encoder, tracker)
}

// foldReply sends nothing until the reply is whole, so that its status is true.
func foldReply(x *exchange, reply *backend.Reply, encoder api.Encoder, tracker *tracker) error {
	answers := make([]api.Answer, tracker.open)
	err := reply.Run(x.r.Context(), func(events []backend.Event) error {
		if err := tracker.makeRoom(events); err != nil {
			return err
		}
		for i := range events {
			tracker.note(&events[i])
			answers[events[i].Choice].Add(&events[i])
		}
		return nil
	})
	if err = tracker.outcome(err); err != nil {
		return err
	}
	tracker.memory.Set(tracker.kept.size() + 2*tracker.kept.text)
	b := api.Buffer{Bytes: make([]byte, 0, tracker.kept.encoded())}
	encoder.Whole(&b, answers)
	return x.respond(http.StatusOK, b.Bytes)
}

func (s *Server) streamReply(x *exchange, reply *backend.Reply, encoder api.Encoder, tracker *tracker) error {
	ctx, cancel := context.WithCancel(x.r.Context())
	defer cancel()
	x.stream = &stream{x: x, encoder: encoder, tracker: tracker, writer: direct.NewWriter(x.w, x.r)}
	x.stream.watch(func() {
		if s.guard(x, x.stream.tick) != nil {
			cancel()
		}
	})
	defer x.stream.stop()
	err := reply.Run(ctx, x.stream.emit)
	if x.stream.stop(); x.stream.broken != nil {
		return x.stream.broken
	}
	return tracker.outcome(err)
}

// tracker follows a reply's events, for the log and to tell a whole reply from a cut one.
type tracker struct {
	start time.Time
	first time.Duration
	// open counts the choices that are not done.
	open   int
	calls  int
	finish chat.Finish
	usage  chat.Usage

	// keeps is set if the events stay in memory until the reply ends.
	keeps  bool
	kept   kept
	memory budget.Part
}

// makeRoom claims the memory to keep events.
func (t *tracker) makeRoom(events []backend.Event) error {
	if !t.keeps {
		return nil
	}
	for i := range events {
		t.kept.add(&events[i])
	}
	return t.memory.Resize(t.kept.size())
}

func (t *tracker) note(event *backend.Event) {
	if t.first == 0 {
		t.first = time.Since(t.start)
	}
	switch event.Kind {
	case backend.CallEnd:
		t.calls++
	case backend.Done:
		t.open--
		t.finish = event.Finish
		api.AddUsage(&t.usage, event.Usage)
	}
}

// outcome returns the reply's error, given that of its Run. The events decide whether it is whole.
func (t *tracker) outcome(err error) error {
	switch {
	case t.open == 0:
		return nil
	case err == nil:
		return refusal(chat.ErrEngine, "The reply ended before it was finished.")
	}
	return err
}

func (t *tracker) attrs() []slog.Attr {
	var attrs []slog.Attr
	if t.first > 0 {
		attrs = append(attrs, slog.Int64("first_ms", t.first.Milliseconds()))
	}
	if t.finish != "" {
		attrs = append(attrs, slog.String("finish", string(t.finish)), slog.Int("calls", t.calls),
			slog.Int("prompt_tokens", t.usage.Prompt), slog.Int("completion_tokens", t.usage.Completion),
			slog.Int("reasoning_tokens", t.usage.Reasoning))
	}
	if t.usage.CachedKnown {
		attrs = append(attrs, slog.Int("cached_tokens", t.usage.Cached))
	}
	return attrs
}
