package perf

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"gasket/internal/gateway/engine"
	"gasket/internal/testing/e2e"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/modeltest"
	"gasket/internal/testing/testenv"
)

var (
	soakStreams = flag.Int("streams", 8000, "how many streams the soak holds")
	soakLength  = flag.Duration("length", 5*time.Minute, "how long it holds them")
)

const (
	// The timeouts are shorter than the defaults, so that they expire many times.
	soakStallTimeout, soakWriteTimeout = 5 * time.Second, 15 * time.Second
	soakCacheMiB                       = 2
	// An idle Go process collects every two minutes, so it empties a pool in four.
	soakSettling = 5 * time.Minute
	// The first fault of the last kind comes after 110 s.
	shortestSoak = 2 * time.Minute
)

// soakTokenInterval gives all streams together 16,000 tokens a second at most, so that two cores can run the engines and the clients too.
// A reply has about 130 tokens.
func soakTokenInterval() time.Duration {
	return max(200*time.Millisecond, time.Duration(*soakStreams)*time.Second/16_000)
}

// soak is gasket under load, and a count of what has happened to it.
type soak struct {
	*e2e.Gasket
	b       *testing.B
	engines []*enginetest.Server
	// ctx ends when it is time to start nothing more.
	ctx      context.Context
	number   atomic.Int64
	overload overload
	// poisoned counts the legs of the latest poison request.
	poisoned atomic.Int64

	mu     sync.Mutex
	counts map[string]int
}

func (s *soak) count(what string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what]++
	return s.counts[what]
}

func (s *soak) fault(what string, format string, args ...any) {
	if s.count(what) <= 3 {
		s.b.Errorf(what+": "+format, args...)
	}
}

// pause reports false if the soak is over.
func (s *soak) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-s.ctx.Done():
	}
	return s.ctx.Err() == nil
}

// ask sends one request. Of ten clients one leaves, one stops reading for a while, and one wants no stream.
func (s *soak) ask() {
	number := int(s.number.Add(1))
	members := []string{taleTools}
	leaves, dozes, folded := number%10 == 0, number%10 == 1, number%10 == 2
	if !folded {
		members = append(members, e2e.Streamed)
	}
	ctx, leave := context.WithCancel(context.Background())
	defer leave()
	if leaves {
		// Half of them go within moments, while the request is still on its way to the engine.
		defer time.AfterFunc(rand.N([]time.Duration{5 * time.Millisecond, 100 * soakTokenInterval()}[number/10%2]), leave).Stop()
	}
	got, err := s.send(ctx, e2e.Body(fmt.Sprintf("Tell tale %d.", number), members...), func(so *e2e.Reply) {
		if dozes && so.Chunks == 10 {
			time.Sleep(20 * time.Second)
		}
	})
	if want := taleOf(number, false); err != nil && ctx.Err() != nil && want.begins(&got) {
		s.count("clients that left")
	} else {
		s.judge(intactReplies, want, &got, err)
	}
}

const intactReplies, intactBacklogs = "replies equal to their script", "long replies equal to their script after a full socket"

// judge counts a reply as intact, or as a fault. A reply that hangs ends with the client's timeout.
func (s *soak) judge(intact string, want tale, got *e2e.Reply, err error) {
	got.Logprobs = nil // too many to print
	switch {
	case !want.begins(got):
		s.fault("replies with words not their own", "got %+v\nwant %+v", got.Choice, want)
	case err != nil || got.Error != "":
		s.fault("replies that failed, though a replica was healthy", "%v %d %s", err, got.Status, got.Error)
		s.pause(time.Second)
	case !want.matches(got):
		s.fault("replies that differ from their script", "got %+v\nwant %+v", got.Choice, want)
	default:
		s.count(intact)
	}
}

// readLate lets long replies fill their sockets, which a short one never does. It waits for longer than
// the stall timeout, so gasket must not blame the replica, and for less than the write timeout.
func (s *soak) readLate() {
	for s.pause(5 * time.Second) {
		number := int(s.number.Add(1))
		body := e2e.Body(fmt.Sprintf("Tell long tale %d.", number), taleTools, e2e.Streamed, bulky)
		got, err := s.send(context.Background(), body, func(so *e2e.Reply) {
			if so.Chunks == 1 {
				time.Sleep(soakStallTimeout + 4*time.Second)
			}
		})
		s.judge(intactBacklogs, taleOf(number, true), &got, err)
	}
}

// neverRead asks for floods, and keeps their connections open and unread until the benchmark ends. It is for gasket to drop them.
func (s *soak) neverRead() {
	for s.pause(5 * time.Second) {
		response, err := post(s.URL+chatRoute, []byte(e2e.Body("Flood.", e2e.Streamed, `"ignore_eos":true`, bulky)))
		if err != nil {
			s.fault("floods that failed", "%v", err)
			continue
		}
		s.b.Cleanup(func() { _ = response.Body.Close() })
		s.count("clients that never read")
	}
}

func (s *soak) generating() (n float64) {
	for _, e := range s.engines {
		n += float64(e.Running())
	}
	return n
}

// footprint is what must return once the load has gone.
type footprint struct{ goroutines, files, heapMB, residentMB float64 }

func (s *soak) footprint() footprint {
	return footprint{
		s.Metric("go_goroutines"), s.Metric("process_open_fds"),
		(s.Metric("go_memstats_heap_alloc_bytes") + s.Metric("go_memstats_stack_inuse_bytes")) / 1e6, memoryBytes(s.Process, resident) / 1e6,
	}
}

func (f footprint) String() string {
	return fmt.Sprintf("%.0f goroutines, %.0f files, %.0f MB of heap and stacks, %.0f MB resident", f.goroutines, f.files, f.heapMB, f.residentMB)
}

// isBackTo allows for the prompt cache, and for what Go never frees: a record of each goroutine and socket of the peak.
func (f footprint) isBackTo(start, peak footprint) bool {
	kept := soakCacheMiB + 2 + peak.goroutines*600/1e6
	return f.goroutines <= start.goroutines && f.files <= start.files &&
		f.heapMB <= start.heapMB+kept && f.residentMB <= start.residentMB+kept+(peak.residentMB-start.residentMB)/5
}

func startSoak(b *testing.B) *soak {
	s := &soak{b: b, counts: map[string]int{}}
	dialect := families[0].dialect
	flags := []string{
		"--model", modeltest.RealFolder(b, dialect), "--prompt-cache-mib", strconv.Itoa(soakCacheMiB), "--max-requests", strconv.Itoa(2**soakStreams + 100),
		"--stall-timeout", soakStallTimeout.String(), "--write-timeout", soakWriteTimeout.String(),
		// The default admits about 5,000 streams.
		"--max-memory-mib", strconv.Itoa(max(1024, *soakStreams/4)),
	}
	m := modeltest.Real(b, dialect)
	for _, kind := range []engine.Kind{engine.VLLM, engine.SGLang, engine.LlamaCpp, engine.VLLM} {
		e := enginetest.New(b, enginetest.Config{Kind: kind, Tokenizer: m.Tokenizer, Stops: m.Dialect.StopTokens, Script: s.script, Unrecorded: true})
		s.engines, flags = append(s.engines, e), append(flags, "--engine", e.URL)
	}
	s.Gasket = e2e.Serve(b, flags...)
	testenv.Eventually(b, "the replicas", s.allUp)
	// Health checks keep a connection to each replica, which belongs to the start.
	time.Sleep(10 * time.Second)
	return s
}

func (s *soak) allUp() bool { return s.Metric("gasket_replicas_up") == float64(len(s.engines)) }

// stacks ends gasket, and returns what its goroutines were doing.
func (s *soak) stacks() string {
	must(0, s.Process.Signal(syscall.SIGQUIT))
	s.Wait()
	_, stacks, _ := strings.Cut(s.Log(), "SIGQUIT")
	return stacks
}

// BenchmarkSoak is a test in all but its length. It fails on any wrong or lost reply, and on anything that is not given back.
func BenchmarkSoak(b *testing.B) {
	if *soakLength < shortestSoak || *soakStreams < 1 {
		b.Fatalf("a soak needs a stream or more, and %v or more to meet every kind of fault", shortestSoak)
	}
	s := startSoak(b)
	start := s.footprint()
	if min(start.goroutines, start.files, start.heapMB) == 0 {
		b.Fatalf("a metric is missing: %v", start)
	}
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithTimeout(b.Context(), *soakLength)
	defer cancel()

	var group sync.WaitGroup
	for range *soakStreams {
		group.Go(func() {
			for s.pause(rand.N(5 * time.Second)); s.ctx.Err() == nil; {
				s.ask()
			}
		})
	}
	group.Go(s.readLate)
	group.Go(s.neverRead)
	group.Go(s.harm)
	peak, open := start, []float64{}
	for s.pause(2 * time.Second) {
		now := s.footprint()
		peak = footprint{max(peak.goroutines, now.goroutines), max(peak.files, now.files), max(peak.heapMB, now.heapMB), max(peak.residentMB, now.residentMB)}
		open = append(open, s.generating())
	}
	group.Wait()
	e2e.CloseIdleConnections()

	end, ended := s.footprint(), time.Now()
	for ; !(end.isBackTo(start, peak) && s.generating() == 0 && s.allUp()); end = s.footprint() {
		if time.Since(ended) > soakSettling {
			b.Fatalf("gasket began with %v, and has %v; %.0f generations are running\n%s", start, end, s.generating(), s.stacks())
		}
		time.Sleep(5 * time.Second)
	}
	failovers := s.Metric("gasket_failovers_total")
	if failovers == 0 || s.counts[intactReplies] == 0 || s.counts[intactBacklogs] == 0 {
		b.Error("the soak lacks a failover or an intact reply of each length")
	}
	amplification := float64(s.overload.legs.Load()) / float64(s.overload.requests.Load())
	if !(amplification <= 1.2) {
		b.Errorf("while they were full, the engines got %.2f requests for each of the clients'", amplification)
	}
	fmt.Printf("%.2f requests to full engines for each of the clients'\n", amplification)
	// A client that dozes or is between requests has no generation.
	if median(open) < 0.9*float64(*soakStreams) {
		b.Error("fewer than nine clients in ten had a stream open")
	}
	fmt.Printf("%d clients for %v; median of %.0f streams generating; %.0f failovers; %.0f s of CPU\n",
		*soakStreams, *soakLength, median(open), failovers, cpuTime(s.Process).Seconds())
	for _, what := range slices.Sorted(maps.Keys(s.counts)) {
		fmt.Printf("%7d %s\n", s.counts[what], what)
	}
	fmt.Printf("start: %v\npeak:  %v\nend:   %v, %.0f s after the last reply\n", start, peak, end, time.Since(ended).Seconds())
}
