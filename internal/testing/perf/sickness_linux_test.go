package perf

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"gasket/internal/testing/e2e"
	"gasket/internal/testing/enginetest"
)

// overload is the state of engines whose queues are full, and what has been sent meanwhile.
type overload struct {
	on             atomic.Bool
	requests, legs atomic.Int64
}

// script is what the soak's engines write, unless they are full or get the request that kills them.
func (s *soak) script(request enginetest.Request) enginetest.Output {
	switch {
	case s.overload.on.Load():
		s.overload.legs.Add(1)
		return enginetest.Output{Fault: enginetest.Fail, Status: http.StatusServiceUnavailable, Message: "The queue is full"}
	case strings.Contains(request.Text, "Poison"):
		s.poisoned.Add(1)
		return enginetest.Output{Text: "No", Fault: enginetest.Die}
	}
	return tell(request)
}

// send asks until the request is not refused for a full queue, as the SDKs do.
func (s *soak) send(ctx context.Context, body string, onChunk func(*e2e.Reply)) (e2e.Reply, error) {
	for {
		if s.overload.on.Load() {
			s.overload.requests.Add(1)
		}
		got, err := e2e.Chat(ctx, s.URL, body, onChunk)
		if got.Status != http.StatusServiceUnavailable || !strings.Contains(got.Error, "queue is full") || got.Header.Get("Retry-After") == "" {
			return got, err
		}
		s.count("refusals of full queues, with Retry-After")
		time.Sleep(time.Second)
	}
}

// harm does one thing after another to the replicas in turn.
func (s *soak) harm() {
	harms := []func(victim int){s.kill, s.freeze, s.restart, s.fillQueues, s.hang, s.poison, s.pauseAll, s.swap}
	for i := 0; s.pause(8 * time.Second); i++ {
		harms[i%len(harms)]((i + i/len(harms)) % len(s.engines))
	}
}

func (s *soak) kill(victim int) {
	s.count("replicas killed")
	s.engines[victim].Kill()
	s.pause(5 * time.Second)
	must(0, s.engines[victim].Restart())
}

// freeze outlasts the pool's patience every other time.
func (s *soak) freeze(victim int) {
	length := 2 * soakStallTimeout
	if s.count("replicas frozen")%2 == 0 {
		length = 40 * time.Second
	}
	defer s.engines[victim].Freeze()()
	s.pause(length)
}

func (s *soak) restart(victim int) {
	s.count("replicas restarted at once")
	must(0, s.engines[victim].Restart())
}

func (s *soak) fillQueues(int) {
	s.count("times that every queue was full")
	s.overload.on.Store(true)
	defer s.overload.on.Store(false)
	s.pause(4 * time.Second)
}

func (s *soak) hang(victim int) {
	s.count("replicas hung with /health at 200")
	defer s.engines[victim].Pause()()
	s.pause(3 * soakStallTimeout)
}

func (s *soak) pauseAll(int) {
	s.count("pauses of the whole fleet")
	for _, e := range s.engines {
		defer e.Pause()()
	}
	s.pause(soakStallTimeout + 3*time.Second)
}

func (s *soak) poison(int) {
	body := e2e.Body(fmt.Sprint("Poison ", s.count("poison requests, each sent three times")))
	s.poisoned.Store(0)
	for range 3 {
		if got, err := e2e.Chat(context.Background(), s.URL, body, nil); err != nil || !strings.Contains(got.Error, "died") {
			s.fault("poison requests that were not given up", "%v %+v", err, got)
		}
	}
	if n := s.poisoned.Load(); n > 2 {
		s.fault("poison requests that took down over two replicas", "%d", n)
	}
	var restarts sync.WaitGroup
	for _, e := range s.engines {
		if response, err := http.Get(e.URL + "/health"); err != nil {
			restarts.Go(func() { must(0, e.Restart()) })
		} else {
			_ = response.Body.Close()
		}
	}
	restarts.Wait()
}

// swap puts another model under the same name behind a replica's URL for a while.
func (s *soak) swap(victim int) {
	s.count("models swapped")
	s.engines[victim].Kill()
	s.pause(100 * time.Millisecond)
	stranger := must(enginetest.Start(enginetest.Config{
		Listen: strings.TrimPrefix(s.engines[victim].URL, "http://"), Tokenizer: enginetest.ByteTokenizer("<end>"), Stops: []string{"<end>"},
		Script: enginetest.Say("Garbage"),
	}))
	s.pause(8 * time.Second)
	if n := len(stranger.Requests()); n > 0 {
		s.fault("swaps in which the other model got legs", "%d", n)
	}
	must(0, stranger.Close())
	must(0, s.engines[victim].Restart())
}
