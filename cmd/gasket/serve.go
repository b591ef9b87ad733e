package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/alecthomas/kong"
	"golang.org/x/sync/errgroup"

	"gasket/internal/format/bundle"
	"gasket/internal/gateway"
	"gasket/internal/gateway/budget"
	"gasket/internal/gateway/capture"
	"gasket/internal/gateway/engine/pool"
	"gasket/internal/gateway/engine/supervise"
	"gasket/internal/gateway/engine/wire"
	"gasket/internal/gateway/metrics"
	"gasket/internal/gateway/server"
	"gasket/internal/gateway/store"
	"gasket/internal/gateway/telemetry"
	"gasket/internal/ops/verify"
	"gasket/internal/weights/hub"
)

// service is a running gasket serve. A reload replaces its settings, and if need be its source; the rest lasts.
type service struct {
	// args is the command line, which a reload parses anew.
	args     []string
	settings atomic.Pointer[settings]
	source   atomic.Pointer[generation]

	log     *slog.Logger
	level   slog.LevelVar
	counts  *metrics.Metrics
	monitor *monitor
	files   *hub.Client
	capture telemetry.Capturer
	memory  *budget.Budget
	store   *store.Store
	past    pool.Past
	front   *server.Server
	// child is the llama-server that gasket runs, if any, and childModel its GGUF.
	child      *supervise.Server
	childModel string

	// engines ends after the last reply has been sent, and running counts the gateways that have yet to stop.
	engines context.Context
	running sync.WaitGroup
}

func (c *serveCommand) Run(ctx context.Context, term *console, parsed *kong.Context) error {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	first, err := readSettings(c, parsed)
	if err != nil {
		return usageError{err}
	}
	s := &service{args: parsed.Args, counts: metrics.New(), files: hub.FromEnv(term.err)}
	s.log = c.logger(term.err, &s.level)
	s.files.Log = s.log
	s.enforce(first)
	if len(first.unknown) > 0 {
		s.log.Warn("these variables mean nothing to gasket", "names", strings.Join(first.unknown, ","))
	}
	if c.CheckConfig {
		return first.print(term.out)
	}
	if s.monitor, err = newMonitor(ctx, s.counts, s.log); err != nil {
		return usageError{err}
	}
	defer s.monitor.tracer.Close()
	if c.Capture != "" {
		file, err := capture.Open(c.Capture, c.CaptureMaxMiB<<20)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }() // every line is written by then
		s.capture = capturer(file, s.counts, s.log)
	}

	listener, release, err := c.listen()
	if err != nil {
		return err
	}
	defer release()
	s.log.Info("listening", "url", c.scheme()+listener.Addr().String(), "version", buildVersion())
	if len(c.Engine) == 0 {
		if s.child, s.childModel, err = c.supervisor(ctx, s.files, s.log); err != nil {
			return err
		}
	}
	memory, limit := c.limitMemory(s.log)
	s.memory, s.store = memory, c.openStore(limit, s.log)
	defer s.store.Close()
	s.counts.WatchBudget(s.memory)
	s.counts.WatchStore(s.store)
	return s.serve(ctx, listener, hangUps)
}

// serve runs until ctx ends, a part fails or a successor has the port. The engines stay until the last reply has been sent.
func (s *service) serve(ctx context.Context, listener net.Listener, hangUps <-chan os.Signal) error {
	engines, stopEngines := context.WithCancel(context.WithoutCancel(ctx))
	defer s.running.Wait()
	defer stopEngines()
	s.engines = engines
	first := s.settings.Load()
	told, err := s.inherit(listener)
	if err != nil {
		return err
	}
	source, err := s.startGateway(first, told.Names)
	if err != nil {
		return usageError{err}
	}
	s.source.Store(source)
	s.showInForce()
	s.front = server.New(first.serverConfig(), s.serverOptions(source))

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error {
		defer stopEngines()
		defer stop()
		return s.answer(ctx, listener, told.Fleet)
	})
	parts.Go(func() error { return s.watch(ctx, hangUps) })
	if s.child != nil {
		parts.Go(func() error { return s.child.Run(engines) })
	}
	return parts.Wait()
}

// enforce puts in force what is read from the service itself: the certificate and the log's level.
func (s *service) enforce(next *settings) {
	s.settings.Store(next)
	_ = s.level.UnmarshalText([]byte(next.LogLevel)) // the flag allows only levels
	if len(next.overridden) > 0 {
		s.log.Warn("the command line or a variable outranks these keys of the file", "keys", strings.Join(next.overridden, ","))
	}
}

// startGateway runs a gateway with the settings, wired to all that outlives it.
func (s *service) startGateway(with *settings, former gateway.Names) (*generation, error) {
	config := with.gateway
	config.Load = func(ctx context.Context, spec string, options bundle.Options) (*bundle.Model, error) {
		path, err := s.files.Model(ctx, spec)
		if err != nil {
			return nil, err
		}
		return bundle.Open(path, options)
	}
	// Reading a vocabulary leaves several times its size in garbage.
	config.Loaded = debug.FreeOSMemory
	config.Turn.Log, config.Turn.Observe, config.Turn.Capture = s.log, s.monitor.reply, s.capture
	config.Pool.Past, config.Former = &s.past, former
	if s.child != nil {
		config.Model, config.Pool.URLs, config.Pool.Key = s.childModel, []string{s.child.URL}, s.child.Key
		config.Models = maps.Clone(config.Models)
		for name, model := range config.Models {
			if model.Model == with.Model {
				model.Model = s.childModel
				config.Models[name] = model
			}
		}
	}
	source, err := gateway.New(config)
	if err != nil {
		return nil, err
	}
	g := &generation{Gateway: source, engineKey: config.Pool.Key, settings: with}
	g.life, g.stop = context.WithCancelCause(s.engines)
	s.running.Go(func() { g.stop(source.Run(g.life)) })
	return g, nil
}

func (s *service) serverOptions(source *generation) server.Options {
	return s.monitor.wire(server.Options{
		Source: source.Gateway, Logger: s.log, Budget: s.memory, Files: budget.FindFiles(), Store: s.store,
		Forward: wire.NewForwarder(source.Target, source.engineKey),
	})
}

// limitMemory has the runtime collect garbage before the process reaches its limit, and returns what is left for requests.
func (c *serveCommand) limitMemory(log *slog.Logger) (*budget.Budget, budget.Limit) {
	soft := debug.SetMemoryLimit(-1)
	limit := budget.Limit{Bytes: c.MaxMemoryMiB << 20, From: "--max-memory-mib"}
	if limit.Bytes == 0 {
		limit = budget.FindLimit(os.DirFS("/"), soft, len(c.Engine) == 0)
	}
	debug.SetMemoryLimit(min(soft, limit.ForRuntime()))
	size := limit.ForRequests(int64(c.PromptCacheMiB)<<20 + c.storeBytes(limit))
	log.Info("memory", "limit_mib", limit.Bytes>>20, "from", limit.From, "for_requests_mib", size>>20, "for_store_mib", c.storeBytes(limit)>>20)
	return budget.New(size), limit
}

// supervisor finds and checks the GGUF that llama-server is to run, and returns its path.
func (c *serveCommand) supervisor(ctx context.Context, files *hub.Client, log *slog.Logger) (*supervise.Server, string, error) {
	path, err := files.GGUF(ctx, c.Model)
	if err != nil {
		return nil, "", fmt.Errorf("with no --engine, gasket runs llama-server on a GGUF: %w", err)
	}
	if err := verify.QuickGGUF(path); err != nil {
		return nil, "", err
	}
	var projector string
	if !supervise.SettlesProjector(c.engineArgs()) {
		if projector, err = files.Projector(ctx, c.Model, path); err != nil {
			return nil, "", err
		}
	}
	child, err := supervise.New(supervise.Config{Program: c.LlamaServer, Model: path, Projector: projector, Args: c.engineArgs(), Log: log})
	return child, path, err
}

func capturer(file *capture.File, counts *metrics.Metrics, log *slog.Logger) telemetry.Capturer {
	var warned sync.Once
	return func(line capture.Line) {
		result, err := "written", file.Append(line)
		if err != nil {
			if result = "failed"; errors.Is(err, capture.ErrFull) {
				result = "full"
			}
			warned.Do(func() { log.Warn("faulty outputs are not being captured", "error", err) })
		}
		counts.Capture(result)
	}
}
