package main

import (
	"errors"
	"io"
	"log/slog"
	"time"

	"gasket/internal/format/parse"
	"gasket/internal/format/schema"
	"gasket/internal/format/spec"
	"gasket/internal/gateway"
	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/engine/pool"
	"gasket/internal/gateway/server"
	"gasket/internal/gateway/turn"
)

type serveCommand struct {
	modelFlags

	Engine      []string `placeholder:"URL" help:"A vLLM, SGLang or llama.cpp server, or for chat mode any Chat Completions server; repeat it for replicas. With none, gasket runs llama-server on the model's GGUF."`
	EngineKey   string   `placeholder:"KEY" help:"Send this key to the engines."`
	LlamaServer string   `placeholder:"PATH" help:"The program to run when there is no --engine, in place of llama-server on PATH."`
	Listen      string   `default:"127.0.0.1:8400" help:"The address to serve on."`
	Mode        string   `default:"auto" enum:"auto,raw,chat" help:"raw renders and parses tokens, chat relays to the engine's chat route, and auto is raw wherever that works."`

	Strict          string        `default:"function" enum:"off,function,parameter" help:"Rewind on nothing (off), on a call that cannot be read (function), or also on an undeclared name or a failed schema (parameter)."`
	Grammar         string        `default:"rewind" enum:"rewind,always" help:"Constrain a call only after it broke (rewind), or from its start (always)."`
	StreamArguments bool          `help:"Send a call's arguments as they come. Such a call cannot be rewound."`
	LoopGuard       bool          `default:"true" negatable:"" help:"Stop reasoning, answers and calls that go round. Without it, a block of calls still ends the turn."`
	ReasoningBudget int           `default:"-1" help:"Tokens of reasoning for requests that set no budget; -1 is no limit."`
	AnswerReserve   float64       `default:"0" help:"The share of a request's token limit to keep for the answer, such as 0.25."`
	StallTimeout    time.Duration `default:"60s" help:"The longest wait between two tokens before a turn moves to another replica; 0 is no limit."`

	MaxHeldMiB         int `name:"max-held-mib" env:"GASKET_MAX_HELD_MIB" default:"16" help:"The largest call that is held; a longer one ends the reply with length."`
	MaxSchemaExpansion int `default:"100000" help:"The most subschemas that a schema may have once each $$ref is written out."`

	Capture       string `placeholder:"FILE" help:"Append each faulty raw output to this file, as a line for gasket parse."`
	CaptureMaxMiB int64  `name:"capture-max-mib" env:"GASKET_CAPTURE_MAX_MIB" default:"100" help:"The size at which the capture file stops growing."`
	LogFormat     string `default:"text" enum:"text,json" help:"The format of the log, on standard error: text or json."`
	LogLevel      string `default:"info" enum:"debug,info,warn,error" help:"The least level that is logged."`

	Server server.Config `embed:""`

	EngineArgs []string `arg:"" optional:"" passthrough:"partial" name:"llama-server-args" help:"Arguments for llama-server, after --."`
}

var strictness = map[string]parse.Strictness{"off": parse.Off, "function": parse.Function, "parameter": parse.Parameter}

// gatewayConfig checks the flags, and returns as much of the configuration as they give.
func (c *serveCommand) gatewayConfig() (gateway.Config, error) {
	options, err := c.options()
	if err != nil {
		return gateway.Config{}, err
	}
	if err := errors.Join(c.check(), c.Server.Validate()); err != nil {
		return gateway.Config{}, usageError{err}
	}
	config := gateway.Config{
		Pool: pool.Config{URLs: c.Engine, Key: c.EngineKey}, Model: c.Model, Defaults: options.RequestDefaults(),
		Turn: turn.Config{
			Strictness: strictness[c.Strict], AlwaysGrammar: c.Grammar == "always", StreamArguments: c.StreamArguments,
			LoopGuard: c.LoopGuard, ReasoningBudget: c.ReasoningBudget, AnswerReserve: c.AnswerReserve,
			StallTimeout: c.StallTimeout, MaxHeldBytes: c.MaxHeldMiB << 20,
			SchemaLimits: schema.Limits{Expansion: c.MaxSchemaExpansion},
		},
	}
	if c.Mode != "auto" {
		config.Mode = backend.Mode(c.Mode)
	}
	if c.Dialect != "" {
		config.Dialect, err = spec.Named(c.Dialect)
	}
	return config, err
}

func (c *serveCommand) check() error {
	const maxHeldMiB = 1024
	switch {
	case len(c.Engine) == 0 && c.Model == "":
		return errors.New("give --engine URL for an engine that is running, or --model FILE.gguf to run llama-server")
	case len(c.EngineArgs) > 0 && c.EngineArgs[0] != "--":
		return errors.New("serve takes no arguments but those for llama-server, after --")
	case len(c.Engine) > 0 && len(c.engineArgs()) > 0:
		return errors.New("arguments after -- are for the llama-server that gasket runs, and with --engine it runs none")
	case !(c.AnswerReserve >= 0 && c.AnswerReserve < 1):
		return errors.New("--answer-reserve is a share from 0 up to 1, such as 0.25")
	case c.ReasoningBudget < -1:
		return errors.New("--reasoning-budget is a number of tokens, or -1 for no limit")
	case c.StallTimeout < 0:
		return errors.New("--stall-timeout cannot be negative")
	case c.MaxHeldMiB < 1 || c.MaxHeldMiB > maxHeldMiB:
		return errors.New("--max-held-mib must be from 1 to 1024")
	case c.MaxSchemaExpansion < 1 || c.CaptureMaxMiB < 1:
		return errors.New("--max-schema-expansion and --capture-max-mib must be at least 1")
	}
	return nil
}

func (c *serveCommand) engineArgs() []string { return c.EngineArgs[min(1, len(c.EngineArgs)):] }

func (c *serveCommand) logger(out io.Writer) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(c.LogLevel)) // the flag allows only levels
	options := &slog.HandlerOptions{Level: level}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}
