package server

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/alecthomas/kong"

	"gasket/internal/gateway/api"
	"gasket/internal/gateway/backend"
)

// Config holds the server's flags.
type Config struct {
	APIKey      string   `name:"api-key" placeholder:"KEY" help:"Demand this key, as a Bearer token or x-api-key, on every route but /health."`
	AllowOrigin []string `placeholder:"ORIGIN" help:"Let web pages of this origin, such as https://chat.example.com, call gasket. * allows all."`
	AllowHost   []string `placeholder:"NAME" help:"Accept this Host name on a loopback listener that has no key. * allows all."`

	MaxBodyMiB  int64 `name:"max-body-mib" env:"GASKET_MAX_BODY_MIB" default:"64" help:"Largest request body, before and after gzip."`
	MaxRequests int   `default:"4096" help:"Most requests served at once; any more get a 429."`
	api.Limits  `embed:""`

	HeaderTimeout time.Duration `default:"10s" help:"Time a client has to send its headers."`
	BodyTimeout   time.Duration `default:"60s" help:"Time a client has to send its body."`
	WriteTimeout  time.Duration `default:"60s" help:"Time after which a client that does not read its reply is dropped."`
	IdleTimeout   time.Duration `default:"120s" help:"Time after which an unused connection is closed."`
	KeepAlive     time.Duration `default:"10s" help:"Longest silence in a streamed reply."`
	DrainTimeout  time.Duration `default:"25s" help:"Time that open requests have to finish after SIGTERM."`
}

// DefaultConfig returns the defaults of the flags.
func DefaultConfig() Config {
	var config Config
	if err := kong.ApplyDefaults(&config); err != nil {
		panic(err) // the tags above are wrong
	}
	return config
}

// Validate names a flag whose value cannot work.
func (c *Config) Validate() error {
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
	case c.APIKey != "" && (c.key() == "" || strings.ContainsFunc(c.key(), unicode.IsControl)):
		return errors.New("--api-key is blank or holds a control character, so no client could send it")
	}
	for _, origin := range c.AllowOrigin {
		if u, err := url.Parse(origin); origin != "*" && origin != "null" && (err != nil || u.Host == "" || len(u.Path) > 1) {
			return fmt.Errorf("--allow-origin %q must be a scheme and a host, such as https://chat.example.com", origin)
		}
	}
	return nil
}

// key is the API key as a header can carry it. One that was read from a file often ends with a line break.
func (c *Config) key() string { return strings.TrimSpace(c.APIKey) }

const (
	// maxNesting keeps the recursion over a request far from the stack's limit, which no recover can catch.
	maxNesting = 10_000
	maxBodyMiB = 1024
)

// Options are what a Server is wired to. Only Source is required.
type Options struct {
	Source backend.Source
	Logger *slog.Logger
	// Metrics serves /metrics.
	Metrics http.Handler
	// Forward serves the engine's own routes that gasket passes on. It returns an error only if it has written nothing.
	Forward func(http.ResponseWriter, *http.Request) error
	// Observe is told of each request when it ends. The route is one of a fixed set of paths, or "other".
	// A stream that failed after its 200 has the status of its error, and a client that left has 499.
	Observe func(route string, status int, elapsed time.Duration)
}
