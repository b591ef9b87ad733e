package relay

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"gasket/chat"
	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/budget"
	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/pool"
	"gasket/internal/gateway/engine/wire"
	"gasket/internal/gateway/reply"
	"gasket/internal/gateway/telemetry"
)

// stallFactor stretches the stall timeout, since some upstreams say nothing for as long as the model writes a call.
const stallFactor = 10

// exchange is one request.
type exchange struct {
	*Source
	request *chat.Request
	model   string
	profile *profile
	opened  time.Time
}

// run asks for each choice apart, since few upstreams stream several.
func (e *exchange) run(ctx context.Context, emit backend.Emit) error {
	return reply.RunChoices(ctx, e.request.Choices, emit, func(ctx context.Context, choice int, report *telemetry.Report, emit backend.Emit) error {
		report.Dialect = e.config.Dialect.Name
		defer e.config.Observe(report)
		return explain(e.runChoice(ctx, choice, report, emit))
	})
}

// runChoice asks again, with a workaround or on another replica, only while nothing has arrived.
func (e *exchange) runChoice(ctx context.Context, choice int, report *telemetry.Report, emit backend.Emit) (err error) {
	var failed []*pool.Replica
	applied, reason := e.firstWorkarounds(), telemetry.FirstLeg
	for {
		replica, release, pickErr := e.pool.Pick(pool.Affinity(e.request), failed...)
		if pickErr != nil {
			return backend.Unavailable(pickErr)
		}
		if slices.Contains(failed, replica) {
			release()
			return err
		}
		if reason == telemetry.FailoverLeg {
			report.Failovers.Add(telemetry.NoOutput)
		}
		report.Legs = append(report.Legs, telemetry.Leg{Reason: reason, Engine: replica.Address})
		encode := func(applied workarounds) []byte { return e.body(replica.Info.Kind, choice, applied) }
		err = e.relay(ctx, replica, encode(applied), newMender(e, replica, choice, applied, report), emit)
		release()
		if err == nil && replica.Info.Kind == engine.ChatOnly {
			e.profile.needed.Or(uint32(applied & permanent))
		}
		if err == nil || report.FirstToken > 0 {
			return err
		}
		if next := nextWorkaround(err, applied, encode); next != nil {
			applied, reason = applied|next.workaround, telemetry.FallbackLeg
			report.Workarounds.Add(next.name)
			continue
		}
		if !isReplicasFault(err) {
			return err
		}
		replica.Fail(err)
		failed, reason = append(failed, replica), telemetry.FailoverLeg
	}
}

func isReplicasFault(err error) bool {
	if refusal, ok := errors.AsType[*wire.ChatError](err); ok && refusal.Status/100 == 4 {
		return false
	}
	failure, ok := errors.AsType[*engine.Error](err)
	return ok && failure.Cause == engine.Failed && !isOverflow(err)
}

var (
	// hostedOverflow is how hosted APIs say what wire knows in the engines' words.
	hostedOverflow = regexp.MustCompile(`context_length_exceeded|prompt is too long|exceeds the (context window|maximum number of tokens)`)
	tokenCount     = regexp.MustCompile(`([1-9]\d*) (?:input tokens|tokens|maximum)`)
)

func isOverflow(err error) bool {
	refusal, isRefusal := errors.AsType[*wire.ChatError](err)
	failure, _ := errors.AsType[*engine.Error](err)
	return isRefusal && (failure.Cause == engine.Overflow || hostedOverflow.Match(refusal.Body))
}

// explain returns what the client is told of a failure.
func explain(err error) error {
	failure, isEngines := errors.AsType[*engine.Error](err)
	if !isEngines {
		return err
	}
	switch refusal, ok := errors.AsType[*wire.ChatError](err); {
	case !ok:
	case refusal.Status == http.StatusTooManyRequests:
		return failure.Tell(chat.ErrOverloaded, "")
	case refusal.Status == http.StatusNotFound:
		return &chat.Error{Kind: chat.ErrNotFound, Param: "model", Message: failure.Error() + "; it may not have the request's model (see --model)"}
	case isOverflow(err):
		// Each server has its own sentence, but the first two counts in it are the prompt's and the limit.
		if counts := tokenCount.FindAllSubmatch(refusal.Body, 2); len(counts) == 2 {
			a, _ := strconv.Atoi(string(counts[0][1])) // too many digits give the largest int
			b, _ := strconv.Atoi(string(counts[1][1]))
			return chat.Overflow(max(a, b), min(a, b))
		}
		return &chat.Error{Kind: chat.ErrContextOverflow, Param: "messages", Message: "prompt is too long: " + failure.Error()}
	}
	return failure.ForClient()
}

func (e *exchange) relay(ctx context.Context, replica *pool.Replica, body []byte, m *mender, emit backend.Emit) error {
	legCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	timeout := stallFactor * e.config.StallTimeout
	watchdog := engine.NewWatchdog(timeout, cancel)
	defer watchdog.Stop()
	unwatch := replica.WhenDown(cancel)
	defer unwatch()

	replica.NoteSalt(e.request.CacheSalt)
	server := e.serverOf(replica)
	place := wire.PlacerOf(replica.Engine).Take(&engine.Affinity{Conversation: pool.Affinity(e.request)}, []byte(e.request.Extra))
	defer place.Release()
	stream, err := server.client.StartChat(legCtx, server.api.Base, place.Header, body)
	if err == nil {
		err = follow(legCtx, stream, m, emit, func() { unwatch(); watchdog.Wait() }, watchdog.Rest)
		stream.Close()
	}
	switch {
	case m.deltas == 0 && place.IsGone(err):
		return e.relay(ctx, replica, body, m, emit)
	case err == nil || legCtx.Err() == nil:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case watchdog.Stalled():
		return engine.Stall(replica.Address, timeout)
	}
	return &engine.Error{Address: replica.Address, Message: "it went down before it answered"}
}

// follow calls wait before each read that follows a token, and rest after it.
func follow(ctx context.Context, stream *wire.ChatStream, m *mender, emit backend.Emit, wait, rest func()) error {
	memory := budget.From(ctx).Part()
	defer memory.Set(0)
	for !m.isOver() {
		// The text is in a parser or a pending call, either of which grows.
		if err := memory.Resize(int64(3*m.bytes + backend.TokenBytes*(1+m.request.TopLogprobs)*len(m.tokens))); err != nil {
			return err
		}
		data, err := stream.Next()
		rest()
		// Some servers give no finish reason, and some no [DONE]. A stream with neither was cut.
		if err != nil && m.finish != "" || string(data) == "[DONE]" && (m.finish != "" || m.deltas > 0) {
			break
		}
		if err != nil {
			err = stream.Broken(ctx, err)
		} else {
			err = m.takeEvent(ctx, stream, data)
		}
		if err != nil {
			_ = m.flush(emit) // what came before the failure is delivered first, if it can be
			return err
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
	if err := m.end(); err != nil {
		return err
	}
	return m.flush(emit)
}

func (m *mender) takeEvent(ctx context.Context, stream *wire.ChatStream, data []byte) error {
	var next chunk
	switch {
	case len(data) == 0:
		return nil
	case string(data) == "[DONE]":
		return stream.Broken(ctx, errors.New("it ended the stream with no output and no finish reason"))
	case json.Unmarshal(data, &next, lenientJSON) != nil:
		return stream.Broken(ctx, wire.ErrMalformed)
	case next.isError():
		return stream.Failed(data)
	}
	if m.take(&next); slices.Contains(failedFinishes, m.finish) {
		return stream.Broken(ctx, fmt.Errorf("it ended the reply with %q", m.finish))
	}
	return nil
}
