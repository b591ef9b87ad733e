// Package server is gasket's HTTP side: routes, access, limits, event streams and drain.
package server

import (
	"context"
	"crypto/sha256"
	"errors"
	"log"
	"log/slog"
	"math"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"gasket/chat"
	"gasket/internal/gateway/budget"
	"gasket/internal/httpx/direct"
)

// Server answers clients from a backend.Source. Its own fields never change: Reconfigure makes another one.
type Server struct {
	config    Config
	options   Options
	keyHashes [][sha256.Size]byte
	// requests are those that are served under this configuration.
	requests sync.WaitGroup
	*lasting
}

// lasting is what outlives a change of configuration.
type lasting struct {
	started time.Time
	// retiring is set once the listener has gone to another process.
	retiring atomic.Bool

	mu       sync.Mutex
	current  *Server
	open     int
	draining bool
	// drained is closed once the server is draining and no request is open.
	drained chan struct{}
}

// New returns a server. config must be valid.
func New(config Config, options Options) *Server {
	l := &lasting{started: time.Now(), drained: make(chan struct{})}
	l.current = l.newServer(config, options)
	return l.current
}

func (l *lasting) newServer(config Config, options Options) *Server {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	if options.Budget == nil {
		options.Budget = budget.New(math.MaxInt64)
	}
	s := &Server{config: config, options: options, lasting: l}
	for _, key := range config.APIKeys {
		s.keyHashes = append(s.keyHashes, sha256.Sum256([]byte(strings.TrimSpace(key))))
	}
	return s
}

// Reconfigure applies to each request from now on, but for the timeouts of headers and idle connections. config must be valid.
// Open requests go on as they began, and wait returns when those of the previous configuration have ended.
func (s *Server) Reconfigure(config Config, options Options) (wait func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	previous := s.current
	s.current = s.newServer(config, options)
	return previous.requests.Wait
}

func (l *lasting) serveCurrent(w http.ResponseWriter, r *http.Request, path string, loopback bool) {
	l.mu.Lock()
	s := l.current
	s.requests.Add(1)
	l.mu.Unlock()
	defer s.requests.Done()
	if l.retiring.Load() {
		w.Header().Set("Connection", "close")
	}
	s.serve(w, r, path, loopback)
}

func (l *lasting) drainTimeout() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.current.config.DrainTimeout
}

const (
	maxHeaderBytes = 64 << 10
	// shutdownGrace is how long clients have to read their error event after the drain deadline.
	shutdownGrace = 2 * time.Second
)

var errShuttingDown = &chat.Error{Kind: chat.ErrUnavailable, Message: "gasket is shutting down. Send the request again."}

// Serve answers on listener until ctx ends, and then drains. The source must work until Serve returns.
// If the listener is closed, as when another process has taken it over, the connections that are open are served to their end.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	if err := s.config.Validate(); err != nil {
		return errors.Join(err, listener.Close())
	}
	address, _ := listener.Addr().(*net.TCPAddr)
	loopback := address != nil && address.IP.IsLoopback()
	if address != nil && !loopback && len(s.config.APIKeys) == 0 {
		s.options.Logger.Warn("listening beyond loopback with no --api-key: anyone who can reach this address can use the model",
			"address", address.String())
	}
	requests, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(errShuttingDown)
	var open connections
	server := &http.Server{
		ConnState:         open.note,
		ConnContext:       direct.ConnContext,
		Handler:           s.handler(loopback),
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: s.config.HeaderTimeout,
		IdleTimeout:       s.config.IdleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          log.New(errorLog{s.options.Logger}, "", 0),
	}
	stopped := make(chan error, 1)
	go func() {
		defer close(stopped)
		stopped <- server.Serve(listener)
	}()
	select {
	case err := <-stopped:
		if !errors.Is(err, net.ErrClosed) {
			return errors.Join(err, server.Close())
		}
		s.retiring.Store(true)
		open.wait(s.drainTimeout())
		s.drain(0)
	case <-ctx.Done():
		s.drain(s.drainTimeout())
	}
	abort(errShuttingDown)
	grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close() // Shutdown has closed the listener, whose error is the only one
		s.waitForRequests(shutdownGrace)
	}
	<-stopped
	return nil
}

// drain refuses new work and waits for what is open. The listener stays up, so that /health can be seen to fail.
func (s *Server) drain(timeout time.Duration) {
	s.mu.Lock()
	open := s.open
	if s.draining = true; open == 0 {
		close(s.drained)
	}
	s.mu.Unlock()
	if open > 0 {
		s.options.Logger.Info("draining", "requests", open, "timeout", timeout)
	}
	s.waitForRequests(timeout)
}

func (s *Server) waitForRequests(limit time.Duration) {
	select {
	case <-s.drained:
	case <-time.After(limit):
	}
}

// admit counts a request as open, or says why it cannot be served now.
func (s *Server) admit() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.draining:
		return errShuttingDown
	case s.open >= s.config.MaxRequests:
		return refusal(chat.ErrOverloaded, "gasket is serving its limit of %d requests (--max-requests). Send the request again shortly.", s.open)
	case s.open >= s.options.Files.Requests():
		return refusal(chat.ErrOverloaded, "gasket is serving the %d requests that its limit of %d open files has room for (ulimit -n). "+
			"Send the request again shortly.", s.open, s.options.Files)
	}
	s.open++
	return nil
}

func (s *Server) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open--; s.open == 0 && s.draining {
		close(s.drained)
	}
}

func (s *Server) isDraining() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.draining
}

// errorLog takes net/http's complaints. A probe of the port leaves before the TLS handshake, which is no news.
type errorLog struct{ *slog.Logger }

func (l errorLog) Write(line []byte) (int, error) {
	message, level := strings.TrimSpace(string(line)), slog.LevelWarn
	if strings.Contains(message, "TLS handshake error") && (strings.HasSuffix(message, ": EOF") || strings.HasSuffix(message, "reset by peer")) {
		level = slog.LevelDebug
	}
	l.Log(context.Background(), level, message)
	return len(line), nil
}
