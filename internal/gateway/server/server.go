// Package server is gasket's HTTP side: routes, access, limits, event streams and drain.
package server

import (
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"math"
	"net"
	"net/http"
	"sync"
	"time"

	"gasket/chat"
	"gasket/internal/gateway/budget"
)

// Server answers clients from a backend.Source.
type Server struct {
	config  Config
	options Options
	keyHash [sha256.Size]byte
	started time.Time

	mu       sync.Mutex
	open     int
	draining bool
	// drained is closed once the server is draining and no request is open.
	drained chan struct{}
}

// New returns a server. config must be valid.
func New(config Config, options Options) *Server {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	if options.Budget == nil {
		options.Budget = budget.New(math.MaxInt64)
	}
	return &Server{
		config: config, options: options, keyHash: sha256.Sum256([]byte(config.key())),
		started: time.Now(), drained: make(chan struct{}),
	}
}

const (
	maxHeaderBytes = 64 << 10
	// shutdownGrace is how long clients have to read their error event after the drain deadline.
	shutdownGrace = 2 * time.Second
)

var errShuttingDown = &chat.Error{Kind: chat.ErrUnavailable, Message: "gasket is shutting down. Send the request again."}

// Serve answers on listener until ctx ends, and then drains. The source must work until Serve returns.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	if err := s.config.Validate(); err != nil {
		return errors.Join(err, listener.Close())
	}
	address, _ := listener.Addr().(*net.TCPAddr)
	loopback := address != nil && address.IP.IsLoopback()
	if address != nil && !loopback && s.config.APIKey == "" {
		s.options.Logger.Warn("listening beyond loopback with no --api-key: anyone who can reach this address can use the model",
			"address", address.String())
	}
	requests, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(errShuttingDown)
	server := &http.Server{
		Handler:           s.handler(loopback),
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: s.config.HeaderTimeout,
		IdleTimeout:       s.config.IdleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(s.options.Logger.Handler(), slog.LevelWarn),
	}
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	select {
	case err := <-stopped:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}

	s.drain()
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
func (s *Server) drain() {
	s.mu.Lock()
	open := s.open
	if s.draining = true; open == 0 {
		close(s.drained)
	}
	s.mu.Unlock()
	if open > 0 {
		s.options.Logger.Info("draining", "requests", open, "timeout", s.config.DrainTimeout)
	}
	s.waitForRequests(s.config.DrainTimeout)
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
