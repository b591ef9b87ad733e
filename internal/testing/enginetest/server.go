// Package enginetest is a scripted engine: a loopback server that speaks as vLLM, SGLang or
// llama.cpp does, traps included, and writes what a Script tells it to.
package enginetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"

	"gasket/chat"
	"gasket/internal/gateway/engine"
)

// Tokenizer is the scripted model's vocabulary. A *tokenizer.Tokenizer is one, and so is ByteTokenizer's.
type Tokenizer interface {
	engine.Vocabulary
	// EncodeString matches control tokens.
	EncodeString(text string) []int32
	// SpellString does too, and adds no prefix space.
	SpellString(text string) []int32
	IsControl(id int32) bool
}

// Config describes a scripted engine. Tokenizer, Stops and Script are required.
type Config struct {
	// Kind is vLLM by default.
	Kind      engine.Kind
	Tokenizer Tokenizer
	// Stops spell the model's end tokens. The first ends an output that does not end with one itself.
	Stops  []string
	Script Script

	// Name is "scripted" by default, Root the name, and ContextLength 131,072.
	Name, Root    string
	ContextLength int
	Key           string
	// TakesMedia is reported by SGLang and llama.cpp. For legs with media, the vocabulary needs the Placeholder.
	TakesMedia bool
	// IgnoresParts is a vLLM from before content_parts. BOS is what llama.cpp puts before a prompt of text.
	IgnoresParts bool
	BOS          string
	// MediaNeedText is a model on SGLang's Transformers backend, which hangs up on ids with media.
	MediaNeedText bool
	// Adapters are the LoRA adapters that it starts with; see SetAdapters.
	Adapters []string
	// Listen is a free port on loopback by default.
	Listen string

	// PerChunk and Delay apply to an Output that does not set its own.
	PerChunk int
	Delay    time.Duration

	Grammars GrammarMode
	// Gate is vLLM's reasoning parser. It reports whether the grammar is silently dropped after a prompt; see ThinkGate.
	Gate func(prompt string) bool
	// ScaleOut gives vLLM the route that gets past its Gate.
	ScaleOut bool
	// DefaultLimit and TokenCap are the max_new_tokens of the model's files and of vLLM's operator, as ScaleOut reveals them.
	DefaultLimit, TokenCap int
	// DefaultSampling is further members of what it reveals, each after a comma.
	DefaultSampling string
	// Incremental is SGLang's --incremental-streaming-output.
	Incremental bool
	// OldCompletions makes SGLang's /v1/completions ignore return_token_ids.
	OldCompletions bool

	// Ranks is the number of data-parallel ranks of vLLM or SGLang, each with a cache of its own: 1 by default.
	// A request that names none goes to the next in turn.
	Ranks int

	// CheckStep, if set, holds the start-up checks back as Output.Step does.
	CheckStep <-chan struct{}

	// Role is SGLang's --disaggregation-mode, with which it takes only requests that a router has paired.
	// A "prefill" worker of either engine writes no output of the script's.
	Role string
	// AutoTruncate is SGLang's --allow-auto-truncate.
	AutoTruncate bool

	// Replies holds fixed replies by path, in place of the engine's own or in addition to them.
	Replies map[string]string
	// Render is the engine's own chat template. With none, it cannot render a conversation.
	Render func(*chat.Request) string

	// Unrecorded keeps no requests and no prefix cache, for benchmarks.
	Unrecorded bool
}

// GrammarMode is what the engine does with a grammar.
type GrammarMode uint8

const (
	// Honour holds the output to the grammar.
	Honour GrammarMode = iota
	// Refuse answers with the engine's error for a grammar that does not compile.
	Refuse
	// RefuseAfterCheck honours only the start-up check.
	RefuseAfterCheck
	// Drop generates as if there were no grammar.
	Drop
	// RefuseVaguely honours only the start-up check, and does not say what it refuses.
	RefuseVaguely
	// FailUnexplained ends every request that has a grammar as the Unexplained fault does.
	FailUnexplained
)

// Record is a request and what became of it so far.
type Record struct {
	Request
	// Sent holds the ids generated for it, the stop token included.
	Sent []int32
	// Aborted says that the client ended it while it had more to write.
	Aborted bool
}

// Server is a running scripted engine.
type Server struct {
	// URL has no /v1, and stays the same across Restart.
	URL string

	config   Config
	stops    []int32
	address  string
	handlers sync.WaitGroup

	mu              sync.Mutex
	http            *http.Server
	frozen, paused  chan struct{}
	unhealthy       bool
	adapters        []string
	ranks, lastRank int
	records, checks []*Record
	running         map[*generation]struct{}
	// idle is closed while nothing is running.
	idle chan struct{}
	// cache holds the latest requests, whose prompts and outputs count as cached.
	cache    []*Record
	mistakes []error
}

// TB is the part of testing.TB that New needs.
type TB interface {
	Helper()
	Cleanup(func())
	Error(args ...any)
	Fatal(args ...any)
}

// New starts an engine for one test. The test fails if the script could not answer a request.
func New(tb TB, config Config) *Server {
	tb.Helper()
	s, err := Start(config)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := s.Close(); err != nil {
			tb.Error(err)
		}
	})
	return s
}

// Start starts an engine outside a test.
func Start(config Config) (*Server, error) {
	config.Kind = cmp.Or(config.Kind, engine.VLLM)
	config.Name = cmp.Or(config.Name, "scripted")
	config.Root = cmp.Or(config.Root, config.Name)
	config.ContextLength = cmp.Or(config.ContextLength, 128<<10)
	if config.Tokenizer == nil || config.Script == nil || len(config.Stops) == 0 {
		return nil, errors.New("a scripted engine needs a Tokenizer, Stops and a Script")
	}
	s := &Server{config: config, adapters: config.Adapters, ranks: max(1, config.Ranks), address: cmp.Or(config.Listen, "127.0.0.1:0"), running: map[*generation]struct{}{}, idle: make(chan struct{})}
	close(s.idle)
	for _, stop := range config.Stops {
		ids := config.Tokenizer.EncodeString(stop)
		if len(ids) != 1 {
			return nil, fmt.Errorf("the stop %q is not one token", stop)
		}
		s.stops = append(s.stops, ids[0])
	}
	if err := s.Restart(); err != nil {
		return nil, err
	}
	s.URL = "http://" + s.address
	return s, nil
}

// Restart kills the engine if it is running, and starts it on the same port with an empty cache.
func (s *Server) Restart() error {
	s.Kill()
	s.mu.Lock()
	defer s.mu.Unlock()
	listener, err := net.Listen("tcp", s.address)
	// A process that another test is starting holds a copy of the old listener until its exec.
	for tries := 0; errors.Is(err, syscall.EADDRINUSE) && tries < 500; tries++ {
		time.Sleep(10 * time.Millisecond)
		listener, err = net.Listen("tcp", s.address)
	}
	if err != nil {
		return err
	}
	server := &http.Server{Handler: s.routes(), ConnState: s.countConnection}
	s.http, s.address, s.cache, s.frozen, s.unhealthy = server, listener.Addr().String(), nil, nil, false
	listening := make(chan struct{})
	server.BaseContext = func(net.Listener) context.Context {
		close(listening)
		return context.Background()
	}
	s.handlers.Go(func() { _ = server.Serve(listener) })
	<-listening // From here on, Kill frees the port.
	return nil
}

func (s *Server) countConnection(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.handlers.Add(1)
	case http.StateClosed:
		s.handlers.Done()
	default:
	}
}

// Kill breaks every connection and frees the port, as the death of the process would.
func (s *Server) Kill() {
	s.mu.Lock()
	server := s.http
	s.http = nil
	s.mu.Unlock()
	if server != nil {
		_ = server.Close()
	}
}

// Close stops the engine for good, and returns the requests that the script could not answer.
func (s *Server) Close() error {
	s.Kill()
	s.handlers.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.mistakes...)
}

// Freeze makes every route and stream hang until thaw is called.
func (s *Server) Freeze() (thaw func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	frozen := make(chan struct{})
	s.frozen = frozen
	return sync.OnceFunc(func() { close(frozen) })
}

// Pause makes every generation hang until resume is called, while the other routes go on answering.
func (s *Server) Pause() (resume func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	paused := make(chan struct{})
	s.paused = paused
	return sync.OnceFunc(func() { close(paused) })
}

// awaitStep is awaitThaw for a generation.
func (s *Server) awaitStep(ctx context.Context) bool {
	s.mu.Lock()
	frozen, paused := s.frozen, s.paused
	s.mu.Unlock()
	return await(ctx, frozen) && await(ctx, paused)
}

// awaitThaw reports false if ctx ends first.
func (s *Server) awaitThaw(ctx context.Context) bool {
	s.mu.Lock()
	frozen := s.frozen
	s.mu.Unlock()
	return await(ctx, frozen)
}

// SetHealthy decides whether the health routes answer 200 or 503. The others go on working.
func (s *Server) SetHealthy(healthy bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unhealthy = !healthy
}

// Requests returns the legs so far, in order of arrival, without the start-up checks.
func (s *Server) Requests() []Record { return s.snapshot(&s.records) }

// Checks returns the start-up checks so far.
func (s *Server) Checks() []Record { return s.snapshot(&s.checks) }

func (s *Server) snapshot(records *[]*Record) []Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	copies := make([]Record, len(*records))
	for i, record := range *records {
		copies[i] = *record
		copies[i].Sent = slices.Clone(record.Sent)
	}
	return copies
}

// Running counts the generations that have not ended.
func (s *Server) Running() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.running)
}

// WaitIdle waits until nothing is generating. The records are then final.
func (s *Server) WaitIdle(ctx context.Context) error {
	s.mu.Lock()
	idle := s.idle
	s.mu.Unlock()
	if !await(ctx, idle) {
		return fmt.Errorf("%d generations are still running: %w", s.Running(), ctx.Err())
	}
	return nil
}

// await returns at once for a nil channel, and reports false if ctx has ended.
func await[T any](ctx context.Context, ready <-chan T) bool {
	if ready != nil {
		select {
		case <-ready:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
