// Package upstream gets replies from a Chat Completions server, for a model whose prompt or tokens gasket cannot make.
// It mends what it can see in the text, and cannot rewind.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"gasket/internal/chat"
	"gasket/internal/dialect"
	"gasket/internal/engine"
	"gasket/internal/engine/wire"
	"gasket/internal/pool"
	"gasket/internal/reply"
)

// Config is the operator's choices.
type Config struct {
	// Dialect is the markup that may leak; nil is none.
	Dialect *dialect.Dialect
	// Model names the model on an upstream that serves several.
	Model string
	Key   string

	LoopGuard    bool
	StallTimeout time.Duration
	MaxHeldBytes int

	Observe reply.Observer
	Capture reply.Capturer
}

// Source relays requests to the chat routes of a pool's engines.
type Source struct {
	config Config
	pool   *pool.Pool
	habits habits
	// servers holds a *server for each replica's URL.
	servers sync.Map
}

type server struct {
	client *wire.Client
	models []string
}

// New returns a source. Replicas must pass through Admit before they serve it.
func New(replicas *pool.Pool, config Config) *Source {
	if config.Dialect == nil {
		config.Dialect = dialect.Plain
	}
	return &Source{config: config, pool: replicas}
}

// Admit learns which models a replica offers.
func (s *Source) Admit(ctx context.Context, replica *pool.Replica) error {
	client, err := wire.NewClient(replica.URL, s.config.Key)
	if err != nil {
		return err
	}
	defer client.CloseIdle()
	admitted := &server{client: client}
	if replica.Info.Kind == engine.ChatOnly {
		var list struct {
			Models []wire.Model `json:"data"`
		}
		if err := client.Get(ctx, "/v1/models", &list); err != nil {
			return err
		}
		for _, model := range list.Models {
			admitted.models = append(admitted.models, model.ID)
		}
	}
	s.servers.Store(replica.URL, admitted)
	return nil
}

func (s *Source) serverOf(replica *pool.Replica) *server {
	admitted, _ := s.servers.Load(replica.URL)
	return admitted.(*server)
}

// modelFor picks the client's model on an upstream that offers it, and otherwise the served one.
func (s *Source) modelFor(req *chat.Request, served chat.Model) string {
	for _, replica := range s.pool.Replicas() {
		if s.config.Model == "" && slices.Contains(s.serverOf(replica).models, req.Model) {
			return req.Model
		}
	}
	return served.Name
}

// Open accepts a request, which is served under the given description of the model.
func (s *Source) Open(req *chat.Request, served chat.Model) (*chat.Reply, error) {
	name := s.modelFor(req, served)
	e := &exchange{
		Source: s, request: req, body: newRequest(req, name, s.config.Dialect),
		contextLength: served.ContextLength, opened: time.Now(),
	}
	return &chat.Reply{Model: name, Mode: chat.ModeChat, Run: e.run}, nil
}

// CountTokens asks the upstream for one token, and reads the prompt's length from its usage.
func (s *Source) CountTokens(ctx context.Context, req *chat.Request, served chat.Model) (count int, err error) {
	short := *req
	short.MaxTokens, short.MinTokens, short.Choices, short.Stop = 1, 0, 1, nil
	accepted, err := s.Open(&short, served)
	if err != nil {
		return 0, err
	}
	err = accepted.Run(ctx, func(events []chat.Event) error {
		count = max(count, events[len(events)-1].Usage.Prompt)
		return nil
	})
	if err == nil && count == 0 {
		err = &chat.Error{Kind: chat.ErrEngine, Message: "the upstream reports no usage, so gasket cannot count tokens"}
	}
	return count, err
}

// exchange is one request.
type exchange struct {
	*Source
	request       *chat.Request
	body          *request
	contextLength int
	opened        time.Time
}

// run asks for each choice apart, since few upstreams stream several.
func (e *exchange) run(ctx context.Context, emit chat.Emit) error {
	return reply.RunChoices(ctx, e.request.Choices, emit, func(ctx context.Context, choice int, report *reply.Report, emit chat.Emit) error {
		report.Dialect = e.config.Dialect.Name
		defer e.config.Observe(report)
		return e.runChoice(ctx, choice, report, emit)
	})
}

// runChoice moves on to another replica only while nothing has arrived.
func (e *exchange) runChoice(ctx context.Context, choice int, report *reply.Report, emit chat.Emit) error {
	body := *e.body
	if body.Seed != nil {
		body.Seed = new(*body.Seed + int64(choice))
	}
	data, err := json.Marshal(&body, lenientJSON)
	if err != nil {
		return chat.BadRequest("", "the request cannot be passed on: %v", err)
	}
	var failed []*pool.Replica
	for {
		replica, release, pickErr := e.pool.Pick(reply.Affinity(e.request), failed...)
		if pickErr != nil {
			return reply.Unavailable(pickErr)
		}
		if slices.Contains(failed, replica) {
			release()
			return e.explain(err)
		}
		reason := reply.FirstLeg
		if len(failed) > 0 {
			reason = reply.FailoverLeg
			report.Failovers.Add(reply.NoOutput)
		}
		report.Legs = append(report.Legs, reply.Leg{Reason: reason, Engine: replica.Address})
		err = e.relay(ctx, replica, data, newMender(e, choice, report), emit)
		release()
		failure, isEngines := errors.AsType[*engine.Error](err)
		if !isEngines || failure.Cause != engine.Failed || report.FirstToken > 0 || wire.Status(err)/100 == 4 {
			return e.explain(err)
		}
		replica.Fail(failure)
		failed = append(failed, replica)
	}
}

func (e *exchange) explain(err error) error {
	failure, isEngines := errors.AsType[*engine.Error](err)
	switch {
	case !isEngines:
		return err
	case wire.Status(err) == http.StatusTooManyRequests:
		return &chat.Error{Kind: chat.ErrOverloaded, Message: failure.Error()}
	case failure.Cause == engine.Overflow && e.contextLength > 0:
		return chat.Overflow(e.contextLength+1, e.contextLength)
	case failure.Cause == engine.Overflow:
		return &chat.Error{Kind: chat.ErrContextOverflow, Param: "messages", Message: failure.Error()}
	}
	return reply.Refusal(failure)
}

func (e *exchange) relay(ctx context.Context, replica *pool.Replica, body []byte, m *mender, emit chat.Emit) error {
	legCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := reply.NewWatchdog(e.config.StallTimeout, cancel)
	defer watchdog.Stop()
	unwatch := replica.WhenDown(cancel)
	defer unwatch()

	stream, err := e.serverOf(replica).client.StartChat(legCtx, body)
	if err == nil {
		err = follow(legCtx, stream, m, emit, func() { unwatch(); watchdog.Wait() }, watchdog.Rest)
		stream.Close()
	}
	switch {
	case err == nil || legCtx.Err() == nil:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case watchdog.Stalled():
		return reply.Stall(replica.Address, e.config.StallTimeout)
	}
	return &engine.Error{Address: replica.Address, Message: "it went down before it answered"}
}

// follow calls wait before each read that follows a token, and rest after it.
func follow(ctx context.Context, stream *wire.ChatStream, m *mender, emit chat.Emit, wait, rest func()) error {
	for !m.isOver() {
		event, err := stream.Next()
		rest()
		if err == nil && string(event.Data) == "[DONE]" {
			err = io.EOF
		}
		if err != nil && m.finish != "" {
			break
		}
		if err != nil {
			return stream.Broken(ctx, err)
		}
		var next chunk
		if err := json.Unmarshal(event.Data, &next, lenientJSON); err != nil {
			return stream.Broken(ctx, wire.ErrMalformed)
		}
		if next.isError() {
			return stream.Failed(event.Data)
		}
		if m.take(&next); m.finish == "abort" || m.finish == "error" {
			return stream.Broken(ctx, fmt.Errorf("it ended the reply with %q", m.finish))
		}
		if !stream.Buffered() {
			if err := m.flush(emit); err != nil {
				return err
			}
		}
		if m.deltas > 0 {
			wait()
		}
	}
	m.end()
	return m.flush(emit)
}
