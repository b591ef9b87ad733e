package perf

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gasket/internal/testing/e2e"
	"gasket/internal/testing/enginetest"
)

const (
	streamInterval = time.Second / 50
	allowedDelay   = 20 * time.Millisecond
)

// BenchmarkCapacity finds how many streams of 50 tokens a second one core carries with under 20 ms of delay at the 99th percentile.
func BenchmarkCapacity(b *testing.B) {
	if runtime.NumCPU() < 2 {
		b.Skip("it needs a core for the load, too")
	}
	f := &families[0]
	b.Setenv("GOMAXPROCS", "1")
	p, r := startPump(b, f, "--stall-timeout", "0")
	relay, relayURL := startRelay(b, r.Front)
	var ours, theirs, ratios []float64
	for range *rounds {
		searches := []*search{newSearch(r.Process, r.URL+chatRoute), newSearch(relay, relayURL+legRoute)}
		// They take turns at each step, since the machine's speed changes within a search.
		for slices.ContainsFunc(searches, (*search).goesOn) {
			for _, s := range searches {
				if s.goesOn() {
					s.step(b, p)
				}
			}
		}
		for _, s := range searches {
			s.close()
		}
		ours, theirs = append(ours, searches[0].carried), append(theirs, searches[1].carried)
		ratios = append(ratios, searches[0].carried/searches[1].carried)
	}
	ratio := median(ratios)
	Report("Streams on one core, over the relay's, "+f.name, ratio, "x", ">= 0.8", ratio >= 0.8, "gasket %v, relay %v", ours, theirs)
}

// pump is the engine and the clients of many streams, on one thread with bare sockets. Goroutines would cost as much as the relay does.
type pump struct {
	armed    atomic.Bool
	arrivals chan int
	// opening takes a reply into its reasoning, and each of words is a token that a client gets at once.
	opening []byte
	words   [][]byte
	// written counts the words so far, since a stream that repeats them would be stopped as a loop.
	written int
}

type pumped struct {
	engine, client int
	// waiting is when the oldest token that has not come through was sent.
	waiting time.Time
}

// startPump starts a gasket in front of a pump.
func startPump(b *testing.B, f *family, flags ...string) (*pump, *e2e.Rig) {
	p, setup := &pump{arrivals: make(chan int, 1)}, f.setup()
	setup.Front, setup.Flags = p.front, flags
	r := e2e.NewRig(b, setup)
	p.write(f, r)
	return p, r
}

// front leaves everything to the scripted engine but the legs that come once it is armed.
func (p *pump) front(tb testing.TB, engines []*enginetest.Server) string {
	scripted := httputil.NewSingleHostReverseProxy(must(url.Parse(engines[0].URL)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != legRoute || !p.armed.Load() {
			scripted.ServeHTTP(w, r)
			return
		}
		must(io.Copy(io.Discard, r.Body))
		conn, _, err := http.NewResponseController(w).Hijack()
		must(0, err)
		must(conn.Write(slices.Concat([]byte("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"), p.opening)))
		p.arrivals <- bareSocket(conn)
	}))
	tb.Cleanup(server.Close)
	return server.URL
}

func (p *pump) write(f *family, r *e2e.Rig) {
	tokenizer := r.Model.Tokenizer
	event := func(ids ...int32) []byte {
		data := fmt.Sprintf(`data: {"id":"cmpl-9f2a05b2986e9f89","object":"text_completion","created":1798179178,"model":"scripted","choices":[{"index":0,"text":%s,`+
			`"logprobs":null,"finish_reason":null,"stop_reason":null,"prompt_token_ids":null,"token_ids":%s}]}`+"\n\n",
			quote(tokenizer.Decode(ids)), strings.ReplaceAll(fmt.Sprint(ids), " ", ","))
		return fmt.Appendf(nil, "%x\r\n%s\r\n", len(data), data)
	}
	opening, _, _ := strings.Cut(f.answer, "%s")
	p.opening = event(tokenizer.EncodeString(opening + "Look")...)
	word, author := regexp.MustCompile(`^ [a-z]+$`), newAuthor(tokenizer)
	for len(p.words) < 20_000 {
		for _, id := range tokenizer.EncodePlain(author.prose(1000)) {
			if word.Match(tokenizer.Bytes(id)) {
				p.words = append(p.words, event(id))
			}
		}
	}
	r.Play(enginetest.Say("Ready."))
	r.Chat(e2e.Body("Hello."))
	p.armed.Store(true)
}

// bareSocket takes a connection away from Go's poller.
func bareSocket(conn net.Conn) (fd int) {
	must(0, must(conn.(*net.TCPConn).SyscallConn()).Control(func(own uintptr) { fd = must(unix.Dup(int(own))) }))
	must(0, conn.Close())
	return fd
}

func pin(thread, cpu int) {
	var set unix.CPUSet
	set.Set(cpu)
	_ = unix.SchedSetaffinity(thread, &set) // the thread may have ended
}

// search adds streams to a server, 6% at a time, until two steps in a row are too slow.
type search struct {
	target   *url.URL
	poller   int
	streams  []pumped
	failures int
	carried  float64
}

func newSearch(server *os.Process, route string) *search {
	for _, thread := range must(os.ReadDir(fmt.Sprintf("/proc/%d/task", server.Pid))) {
		pin(must(strconv.Atoi(thread.Name())), 0)
	}
	return &search{target: must(url.Parse(route)), poller: must(unix.EpollCreate1(unix.EPOLL_CLOEXEC))}
}

func (s *search) goesOn() bool { return s.failures < 2 }

func (s *search) step(b *testing.B, p *pump) {
	for count := max(200, len(s.streams)*17/16); len(s.streams) < count; {
		conn := must(net.Dial("tcp", s.target.Host))
		must(fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n%s", s.target.Path, s.target.Host, len(greeting), greeting))
		engine := <-p.arrivals
		must(conn.Read(make([]byte, 4096)))
		client := bareSocket(conn)
		must(0, unix.EpollCtl(s.poller, unix.EPOLL_CTL_ADD, client, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(len(s.streams))}))
		s.streams = append(s.streams, pumped{engine: engine, client: client})
	}
	switch delay, behind := p.run(b, s.streams, s.poller); {
	case b.Failed():
		b.FailNow()
	case delay >= allowedDelay:
		s.failures++
	case behind > streamInterval:
		b.Logf("%s: at %d streams the load itself fell behind, so the server may carry more", s.target, len(s.streams))
		s.failures++
	default:
		s.carried, s.failures = float64(len(s.streams)), 0
	}
}

func (s *search) close() {
	for _, stream := range s.streams {
		_, _ = unix.Close(stream.client), unix.Close(stream.engine)
	}
	must(0, unix.Close(s.poller))
	time.Sleep(time.Second)
}

// run sends each stream its tokens for two seconds, evenly staggered. It returns the 99th percentile of the time
// from a token's write to its arrival, which includes the load's own share, and how late the last write was.
func (p *pump) run(b *testing.B, streams []pumped, poller int) (delay, behind time.Duration) {
	const tokens = 100
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // The thread ends with the goroutine, and its affinity with it.
		pin(0, 1)
		var delays []time.Duration
		ready, buffer := make([]unix.EpollEvent, 256), make([]byte, 16<<10)
		start, total, waiting := time.Now(), tokens*len(streams), 0
		for sent := 0; sent < total || waiting > 0; {
			due := min(int(time.Since(start)*time.Duration(len(streams))/streamInterval), total, sent+len(ready)/4)
			for ; sent < due; sent++ {
				s := &streams[sent%len(streams)]
				if s.waiting.IsZero() {
					s.waiting = time.Now()
					waiting++
				}
				if _, err := unix.Write(s.engine, p.words[(p.written+sent/len(streams))%len(p.words)]); err != nil {
					b.Errorf("token %d of stream %d of %d: %v", p.written+sent/len(streams), sent%len(streams), len(streams), err)
					return
				}
				behind = time.Since(start) - tokens*streamInterval
			}
			count, _ := unix.EpollWait(poller, ready, 0) // An interrupted wait is an empty one.
			for _, event := range ready[:max(count, 0)] {
				s := &streams[event.Fd]
				if n, err := unix.Read(s.client, buffer); n <= 0 {
					b.Errorf("stream %d of %d has ended: %v", event.Fd, len(streams), err)
					return
				}
				if !s.waiting.IsZero() {
					delays, s.waiting = append(delays, time.Since(s.waiting)), time.Time{}
					waiting--
				}
			}
		}
		p.written += tokens
		slices.Sort(delays)
		delay = delays[len(delays)*99/100]
	}()
	<-done
	return delay, behind
}
