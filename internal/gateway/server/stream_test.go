package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"gasket/chat"
	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/requestlog"
	"gasket/internal/testing/apitest"
)

func TestRepliesAndTheirLogLines(t *testing.T) {
	r := start(t, script{run: func(ctx context.Context, emit backend.Emit) error {
		requestlog.Add(ctx, slog.Int("legs", 1), slog.Int("legs", 2))
		return finish(emit)
	}})
	var id string
	for _, api := range apis {
		apitest.Contains(t, string(r.send(api.line, whole).json(http.StatusOK)), `"Hello"`, `"org/served"`)
		resp := r.send(api.line, streamed, "X-Request-Id", "mine")
		id = resp.Header.Get("X-Request-Id")
		apitest.Contains(t, resp.text(http.StatusOK), `"Hello"`, api.end, id)
		apitest.Equal(t, resp.Header.Get("X-Gasket-Mode"), "raw")
		apitest.Contains(t, resp.Header.Get("Content-Type"), "text/event-stream")
	}
	log := r.logged()
	apitest.Lacks(t, log, "private words", "Hello")
	lines := strings.Split(strings.TrimSpace(log), "\n")
	apitest.Equal(t, len(lines), 6)
	apitest.Parse(t, []byte(lines[5])).Expect(t, "id", `"`+id+`"`, "route", `"/v1/messages"`, "status", "200", "client_request_id", `"mine"`,
		"legs", "2", "finish", `"stop"`, "prompt_tokens", "100", "cached_tokens", "60")
}

func TestFailureBeforeTheFirstEventHasItsOwnStatus(t *testing.T) {
	for status, err := range map[int]error{
		http.StatusBadGateway:          refusal(chat.ErrEngine, "engine one broke"),
		http.StatusServiceUnavailable:  refusal(chat.ErrUnavailable, "engine one is down"),
		http.StatusBadRequest:          chat.Overflow(9, 8),
		http.StatusInternalServerError: errors.New("a detail for the log"),
	} {
		for _, source := range []script{{refusal: err}, {run: func(context.Context, backend.Emit) error { return err }}} {
			r := start(t, source)
			for _, api := range apis {
				reply := r.send(api.line, streamed).json(status)
				apitest.Equal(t, reply.Text("type") == "error", strings.Contains(api.line, "messages"))
				apitest.Equal(t, reply.Text("error.message") != "", true)
				apitest.Lacks(t, string(reply), "a detail")
			}
		}
	}
}

func TestFailureInAStreamIsNeverACleanEnding(t *testing.T) {
	for name, test := range map[string]struct {
		fail   func() error
		status int
	}{
		"error":   {func() error { return refusal(chat.ErrEngine, "engine one broke") }, http.StatusBadGateway},
		"no Done": {func() error { return nil }, http.StatusBadGateway},
		"panic":   {func() error { panic("private words") }, http.StatusInternalServerError},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, script{run: func(_ context.Context, emit backend.Emit) error {
				_ = emit(apitest.Say("Hel"))
				return test.fail()
			}}, func(s *setup) { s.MaxRequests = 1 })
			for _, api := range apis {
				stream := r.send(api.line, streamed).text(http.StatusOK)
				apitest.Events(t, stream)
				apitest.Contains(t, stream, `"Hel"`, api.failure)
				apitest.Lacks(t, stream, api.end)
				apitest.Equal(t, <-r.observed, test.status)
				r.send(api.line, whole).json(test.status)
				<-r.observed
			}
			apitest.Lacks(t, r.logged(), "private words")
		})
	}
}

func TestKeepAlivesFillEverySilence(t *testing.T) {
	for _, api := range apis {
		synctest.Test(t, func(t *testing.T) {
			r := start(t, script{run: func(_ context.Context, emit backend.Emit) error {
				time.Sleep(10*time.Minute + time.Second) // a prefill, far longer than every timeout
				for range 100 {
					_ = emit(apitest.Think("busy"))
					time.Sleep(time.Second)
				}
				time.Sleep(time.Minute) // a held call
				return finish(emit)
			}})
			began := time.Now()
			resp := r.send(api.line, streamed)
			apitest.Equal(t, time.Since(began), 10*time.Second)
			stream := resp.text(http.StatusOK)
			first, last := strings.Index(stream, "busy"), strings.LastIndex(stream, `"busy"`)
			before, during, after := strings.Count(stream[:first], api.keepAlive), strings.Count(stream[first:last], api.keepAlive), strings.Count(stream[last:], api.keepAlive)
			if before < 60 || during != 0 || after < 6 {
				t.Errorf("%s: %d keep-alives before the tokens, %d among them and %d after", api.line, before, during, after)
			}
			apitest.Contains(t, stream, api.end)
			apitest.Contains(t, r.send(api.line, whole).text(http.StatusOK), "Hello")
		})
	}
}

func TestABatchIsOneWrite(t *testing.T) {
	r := start(t, script{run: func(_ context.Context, emit backend.Emit) error {
		for range 50 {
			_ = emit(append(apitest.Say("a"), apitest.Say("b")...))
		}
		return emit(apitest.Done(chat.FinishStop))
	}}, func(s *setup) { s.KeepAlive = time.Hour })
	r.send(chatting, streamed).text(http.StatusOK)
	apitest.Equal(t, r.writes.Load(), 51)
}

// forgetful tells whether the request outlives Open.
type forgetful struct {
	script
	request *weak.Pointer[chat.Request]
}

func (f forgetful) Open(ctx context.Context, req *chat.Request) (*backend.Reply, error) {
	*f.request = weak.Make(req)
	return f.script.Open(ctx, req)
}

func TestAStreamDoesNotHoldItsRequest(t *testing.T) {
	var request weak.Pointer[chat.Request]
	source := forgetful{request: &request, script: script{run: func(_ context.Context, emit backend.Emit) error {
		if runtime.GC(); request.Value() != nil {
			t.Error("the request is still in memory")
		}
		return finish(emit)
	}}}
	r := start(t, script{}, func(s *setup) { s.Source = source })
	for _, api := range apis {
		apitest.Contains(t, r.send(api.line, streamed).text(http.StatusOK), api.end)
	}
}

func TestAClientThatLeavesStopsTheSource(t *testing.T) {
	r := start(t, script{run: func(ctx context.Context, emit backend.Emit) error {
		_ = emit(apitest.Say("Hel"))
		<-ctx.Done()
		return ctx.Err()
	}})
	r.send(chatting, streamed).Body.Close()
	apitest.Equal(t, <-r.observed, statusClientLeft)
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	r := start(t, script{run: func(_ context.Context, emit backend.Emit) error {
		for {
			if err := emit(apitest.Say("more")); err != nil {
				return err
			}
		}
	}}, func(s *setup) { s.WriteTimeout, s.KeepAlive = time.Second, 20*time.Millisecond })
	r.send(chatting, streamed)
	apitest.Equal(t, <-r.observed, statusClientLeft)
}

func TestDrain(t *testing.T) {
	for _, api := range apis {
		synctest.Test(t, func(t *testing.T) {
			durations := make(chan time.Duration, 2)
			durations <- 20 * time.Second
			durations <- time.Hour
			r := start(t, script{run: func(ctx context.Context, emit backend.Emit) error {
				rest := time.After(<-durations)
				_ = emit(apitest.Think("Hm"))
				select {
				case <-rest:
					return finish(emit)
				case <-ctx.Done():
					return ctx.Err()
				}
			}}, func(s *setup) { s.KeepAlive = time.Hour })
			short, long := r.send(api.line, streamed), r.send(api.line, streamed)
			r.send("GET /health", "").json(http.StatusOK)
			began := time.Now()
			r.stop()
			synctest.Wait()
			r.send("GET /health", "").json(http.StatusServiceUnavailable)
			apitest.Contains(t, r.send(api.line, streamed).text(http.StatusServiceUnavailable), "shutting down")
			apitest.Contains(t, short.text(http.StatusOK), api.end)
			cut := long.text(http.StatusOK)
			apitest.Contains(t, cut, api.failure, "shutting down")
			apitest.Lacks(t, cut, api.end)
			<-r.stopped
			apitest.Equal(t, time.Since(began).Truncate(time.Second), 25*time.Second)
		})
	}
}
