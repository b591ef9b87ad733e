package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"gasket/internal/gateway/api"
	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/budget"
	"gasket/internal/gateway/store"
	"gasket/internal/gateway/telemetry"
)

// Config says who may call the server, and bounds what they may ask. docs/limits.md describes each field.
type Config struct {
	// APIKeys are all accepted. With none, no key is demanded.
	APIKeys                []string
	AllowOrigin, AllowHost []string
	// Profile opens /debug/pprof/.
	Profile bool

	MaxBodyMiB  int64
	MaxRequests int
	api.Limits

	HeaderTimeout, BodyTimeout, WriteTimeout, IdleTimeout, KeepAlive, DrainTimeout time.Duration
}

// DefaultConfig returns the limits and timeouts of an operator who sets none.
func DefaultConfig() Config {
	return Config{
		MaxBodyMiB: 64, MaxRequests: 4096, Limits: api.DefaultLimits(),
		HeaderTimeout: 10 * time.Second, BodyTimeout: time.Minute, WriteTimeout: time.Minute,
		IdleTimeout: 2 * time.Minute, KeepAlive: 10 * time.Second, DrainTimeout: 25 * time.Second,
	}
}

// Validate names a flag whose value cannot work.
func (c Config) Validate() error {
	for _, flag := range []struct {
		name  string
		value int64
	}{
		{"max-body-mib", c.MaxBodyMiB}, {"max-requests", int64(c.MaxRequests)}, {"max-nesting", int64(c.MaxNesting)},
		{"max-items", int64(c.MaxItems)}, {"max-values", int64(c.MaxValues)}, {"max-choices", int64(c.MaxChoices)}, {"header-timeout", int64(c.HeaderTimeout)},
		{"body-timeout", int64(c.BodyTimeout)}, {"write-timeout", int64(c.WriteTimeout)},
		{"idle-timeout", int64(c.IdleTimeout)}, {"keep-alive", int64(c.KeepAlive)},
	} {
		if flag.value <= 0 {
			return fmt.Errorf("--%s must be above 0", flag.name)
		}
	}
	switch {
	case c.MaxNesting > maxNesting:
		return fmt.Errorf("--max-nesting must be at most %d", maxNesting)
	case c.MaxBodyMiB > maxBodyMiB:
		return fmt.Errorf("--max-body-mib must be at most %d", maxBodyMiB)
	case c.MaxStops < 0 || c.MaxStopBytes < 0 || c.MaxTopLogprobs < 0 || c.DrainTimeout < 0:
		return errors.New("--max-stops, --max-stop-bytes, --max-top-logprobs and --drain-timeout cannot be negative")
	case c.Profile && len(c.APIKeys) == 0:
		return errors.New("--profile needs --api-key, since a profile slows gasket and shows its insides")
	case slices.ContainsFunc(c.APIKeys, unsendable):
		return errors.New("--api-key is blank or holds a control character, so no client could send it")
	}
	for _, origin := range c.AllowOrigin {
		if u, err := url.Parse(origin); origin != "*" && origin != "null" && (err != nil || u.Host == "" || len(u.Path) > 1) {
			return fmt.Errorf("--allow-origin %q must be a scheme and a host, such as https://chat.example.com", origin)
		}
	}
	return nil
}

// unsendable allows white space around a key, as one that was read from a file often ends with a line break.
func unsendable(key string) bool {
	key = strings.TrimSpace(key)
	return key == "" || strings.ContainsFunc(key, unicode.IsControl)
}

const (
	// maxNesting keeps the recursion over a request far from the stack's limit, which no recover can catch.
	maxNesting = 10_000
	maxBodyMiB = 1024
)

// Options are what a Server is wired to. Only Source is required.
type Options struct {
	Source backend.Source
	Logger *slog.Logger
	// Budget is the memory that requests share, and Files bounds their number.
	Budget *budget.Budget
	Files  budget.Files
	// Store keeps Responses. With none, each request must bring its whole history.
	Store *store.Store
	// These serve /metrics, /status and /status.json.
	Metrics, StatusPage, StatusJSON http.Handler
	// Begin and End are told of each request. Begin may change its trace headers, and End gets a child of the context that Begin returns.
	Begin func(context.Context, *telemetry.Request, *http.Request) context.Context
	End   func(context.Context, *telemetry.Request)
	// Forward serves the engine's own routes that gasket passes on. It returns an error only if it has written nothing.
	Forward func(http.ResponseWriter, *http.Request) error
}
