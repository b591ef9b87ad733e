package server

import (
	"net/http"
	"sync"
	"time"

	"gasket/chat"
	"gasket/internal/gateway/api"
	"gasket/internal/gateway/backend"
	"gasket/internal/httpx/direct"
)

// stream writes a reply's events on the goroutine that produces them. A batch costs one write and nothing else:
// a timer that ticks at its own pace notices silence and moves the write deadline on.
type stream struct {
	x       *exchange
	encoder api.Encoder
	tracker *tracker

	mu     sync.Mutex
	buffer api.Buffer
	writer direct.Writer
	timer  *time.Timer
	// quiet counts the ticks since the last write.
	quiet   int
	stopped bool
	// broken is set once nothing more can be written.
	broken error
}

const (
	// ticksOfSilence make one keep-alive interval.
	ticksOfSilence = 2
	// maxKeptBuffer lets go of the room that one large call needed.
	maxKeptBuffer = 32 << 10
)

func (s *stream) period() time.Duration { return s.x.config.KeepAlive / ticksOfSilence }

// watch has onTick called until the stream stops.
func (s *stream) watch(onTick func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.x.allowWrites(s.period())
	s.timer = time.AfterFunc(s.period(), onTick)
}

// tick waits for the lock while a write is stuck, and so leaves that write's deadline to expire.
func (s *stream) tick() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped || s.broken != nil {
		return nil
	}
	s.x.allowWrites(s.period())
	s.timer.Reset(s.period())
	if s.quiet++; s.quiet < ticksOfSilence || s.tracker.open == 0 {
		return nil
	}
	s.begin()
	s.encoder.KeepAlive(&s.buffer)
	return s.send(true)
}

func (s *stream) emit(events []backend.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return errClientLeft
	}
	if s.broken != nil || len(events) == 0 || s.tracker.open == 0 {
		return s.broken
	}
	if err := s.tracker.makeRoom(events); err != nil {
		return err
	}
	s.begin()
	for i := range events {
		s.tracker.note(&events[i])
		s.encoder.Event(&s.buffer, &events[i])
	}
	if s.tracker.open > 0 {
		return s.send(true)
	}
	// The last batch shares its write with the end of the response.
	s.encoder.End(&s.buffer)
	return s.send(false)
}

// begin commits to the 200. It is put off for as long as possible, so that an early failure gets its own status.
func (s *stream) begin() {
	if s.x.status != 0 {
		return
	}
	header := s.x.w.Header()
	header.Set("Cache-Control", "no-cache")
	header.Set("X-Accel-Buffering", "no")
	s.x.writeHeader(http.StatusOK, "text/event-stream; charset=utf-8")
	s.encoder.Begin(&s.buffer)
}

func (s *stream) send(flush bool) error {
	if len(s.buffer.Bytes) == 0 {
		return nil
	}
	var err error
	if flush {
		s.buffer.Bytes, err = s.writer.Send(s.buffer.Bytes)
	} else {
		_, err = s.x.w.Write(s.buffer.Bytes)
	}
	if err != nil {
		s.broken = errClientLeft
	}
	if s.buffer.Bytes, s.quiet = s.buffer.Bytes[:0], 0; cap(s.buffer.Bytes) > maxKeptBuffer {
		s.buffer.Bytes = nil
	}
	return s.broken
}

// stop ends the ticks. After it, only the handler's goroutine touches the stream.
func (s *stream) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	s.timer.Stop()
}

// fail ends a stopped stream with the API's error event.
func (s *stream) fail(failure *chat.Error) {
	if s.tracker.open == 0 && len(s.buffer.Bytes) == 0 {
		return // the client has its whole reply
	}
	s.buffer.Bytes = s.buffer.Bytes[:0] // a panic may have left half an event
	s.x.allowWrites(0)
	s.encoder.Fail(&s.buffer, failure)
	_ = s.send(false) // the failure is what gets logged, heard or not
}
