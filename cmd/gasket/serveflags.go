package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"gasket/internal/format/bundle"
	"gasket/internal/format/parse"
	"gasket/internal/format/schema"
	"gasket/internal/gateway"
	"gasket/internal/gateway/api"
	"gasket/internal/gateway/api/jsonread"
	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/budget"
	"gasket/internal/gateway/engine/pool"
	"gasket/internal/gateway/fields"
	"gasket/internal/gateway/server"
	"gasket/internal/gateway/turn"
)

type serveCommand struct {
	changeFlags   `group:"Configuration"`
	engineFlags   `group:"Engines"`
	modelFlags    `group:"Model and prompt"`
	accessFlags   `group:"Access"`
	recoveryFlags `group:"Tool calls and reasoning"`
	storeFlags    `group:"Stored Responses"`
	logFlags      `group:"Log and capture"`
	timeoutFlags  `group:"Timeouts"`
	limitFlags    `group:"Limits"`

	EngineArgs []string `arg:"" optional:"" passthrough:"partial" name:"llama-server-args" help:"Arguments for llama-server, after --."`
}

type changeFlags struct {
	Config         string `placeholder:"FILE" help:"A YAML file with any of these flags, and with settings and aliases for each model. SIGHUP reads it again."`
	CheckConfig    bool   `env:"-" help:"Check the settings, print them with secrets hidden, and exit."`
	TakeoverSocket string `placeholder:"PATH" help:"A Unix socket over which a new gasket, once it is ready, takes the port from the old one. Give both the same path."`
}

type engineFlags struct {
	Engine       []string `placeholder:"URL" help:"A vLLM, SGLang or llama.cpp server, or for chat mode any Chat Completions server; repeat it for replicas and for other models. With none, gasket runs llama-server on the model's GGUF."`
	DefaultModel string   `placeholder:"NAME" help:"The model, adapter or alias that serves the requests whose model is unknown. Without it they get a 404, unless there is only one model and no adapter."`
	EngineKind   string   `default:"auto" enum:"auto,vllm,sglang,llama.cpp,vllm-router,sglang-router" help:"What --engine is, where a proxy hides it: vllm, sglang, llama.cpp, vllm-router or sglang-router."`
	EngineKey    string   `placeholder:"KEY" help:"Send this key to the engines."`
	LlamaServer  string   `placeholder:"PATH" help:"The program to run when there is no --engine, in place of llama-server on PATH."`
	Mode         string   `default:"auto" enum:"auto,raw,chat" help:"raw renders and parses tokens, chat relays to the engine's chat route, and auto is raw wherever that works."`
}

type accessFlags struct {
	Listen      string   `default:"127.0.0.1:8400" help:"The address to serve on."`
	APIKey      []string `name:"api-key" sep:"none" placeholder:"KEY" help:"Demand this key, as a Bearer token or x-api-key, on every route but /health. Repeat it to accept several."`
	TLSCert     string   `name:"tls-cert" placeholder:"FILE" help:"Serve HTTPS with this PEM certificate, followed by its chain."`
	TLSKey      string   `name:"tls-key" placeholder:"FILE" help:"The certificate's private key, in PEM."`
	AllowOrigin []string `placeholder:"ORIGIN" help:"Let web pages of this origin, such as https://chat.example.com, call gasket. * allows all."`
	AllowField  []string `placeholder:"NAME" help:"Pass this request field on to the engine, such as id_slot or custom_logit_processor. Fields that act on the engine itself are otherwise refused."`
	AllowHost   []string `placeholder:"NAME" help:"Accept this Host name on a loopback listener that has no key. * allows all."`
}

type recoveryFlags struct {
	Strict          string  `default:"auto" enum:"auto,off,function,parameter" help:"Rewind on nothing (off), on a call that cannot be read (function), or also on an undeclared name or key, or a failed schema (parameter). auto is parameter where the engine itself holds calls to their schemas, and otherwise function."`
	Grammar         string  `default:"rewind" enum:"rewind,always" help:"Constrain a call only after it broke (rewind), or from its start (always)."`
	StreamArguments bool    `help:"Send a call's arguments as they come. Such a call cannot be rewound."`
	LoopGuard       bool    `default:"true" negatable:"" help:"Stop reasoning, answers and calls that go round. Without it, a block of calls still ends the turn."`
	ReasoningBudget int     `default:"-1" help:"Tokens of reasoning for requests that set no budget; -1 is no limit."`
	AnswerReserve   float64 `default:"0" help:"The share of a request's token limit to keep for the answer, such as 0.25."`
}

type logFlags struct {
	LogFormat     string `default:"text" enum:"text,json" help:"The format of the log, on standard error: text or json."`
	LogLevel      string `default:"info" enum:"debug,info,warn,error" help:"The least level that is logged."`
	Capture       string `placeholder:"FILE" help:"Append each faulty raw output to this file, as a line for gasket parse."`
	Profile       bool   `help:"Serve Go's profiles under /debug/pprof/. It needs --api-key."`
	CaptureMaxMiB int64  `name:"capture-max-mib" env:"GASKET_CAPTURE_MAX_MIB" default:"100" help:"The size at which the capture file stops growing."`
}

type timeoutFlags struct {
	HeaderTimeout time.Duration `default:"${headerTimeout}" help:"Time a client has to send its headers."`
	BodyTimeout   time.Duration `default:"${bodyTimeout}" help:"Time a client has to send its body."`
	WriteTimeout  time.Duration `default:"${writeTimeout}" help:"Time after which a client that does not read its reply is dropped."`
	IdleTimeout   time.Duration `default:"${idleTimeout}" help:"Time after which an unused connection is closed."`
	KeepAlive     time.Duration `default:"${keepAlive}" help:"Longest silence in a streamed reply."`
	StallTimeout  time.Duration `default:"60s" help:"The silence after which a reply is also tried on another replica; 0 is never."`
	DrainTimeout  time.Duration `default:"${drainTimeout}" help:"Time that open requests have to finish after SIGTERM."`
}

type limitFlags struct {
	MaxRequests        int   `default:"${maxRequests}" help:"Most requests served at once; any more get a 429."`
	MaxMemoryMiB       int64 `name:"max-memory-mib" env:"GASKET_MAX_MEMORY_MIB" default:"0" help:"The memory that gasket stays inside; requests beyond it get a 429 or a 413. 0 follows the container's limit or GOMEMLIMIT, and is 1024 where there is neither."`
	MaxBodyMiB         int64 `name:"max-body-mib" env:"GASKET_MAX_BODY_MIB" default:"${maxBodyMiB}" help:"Largest request body, before and after gzip."`
	MaxNesting         int   `default:"${maxNesting}" help:"Deepest nesting of a request's JSON."`
	MaxItems           int   `default:"${maxItems}" help:"Most messages, parts, calls and tools in a request, all together."`
	MaxValues          int   `default:"${maxValues}" help:"Most JSON values in a request's schemas, template variables and past arguments, all together."`
	MaxChoices         int   `default:"${maxChoices}" help:"Largest n of a request."`
	MaxStops           int   `default:"${maxStops}" help:"Most stop strings in a request."`
	MaxStopBytes       int   `default:"${maxStopBytes}" help:"Longest stop string, in bytes."`
	MaxTopLogprobs     int   `default:"${maxTopLogprobs}" help:"Largest top_logprobs of a request."`
	MaxSchemaExpansion int   `default:"100000" help:"The most subschemas that a schema may have once each $$ref is written out."`
	MaxHeldMiB         int   `name:"max-held-mib" env:"GASKET_MAX_HELD_MIB" default:"16" help:"The largest call that is held; a longer one ends the reply with length."`
}

// serverDefaults fills the tags above with the defaults that the server states.
func serverDefaults() kong.Vars {
	d := server.DefaultConfig()
	seconds := func(d time.Duration) string { return fmt.Sprintf("%gs", d.Seconds()) }
	return kong.Vars{
		"headerTimeout": seconds(d.HeaderTimeout), "bodyTimeout": seconds(d.BodyTimeout), "writeTimeout": seconds(d.WriteTimeout),
		"idleTimeout": seconds(d.IdleTimeout), "keepAlive": seconds(d.KeepAlive), "drainTimeout": seconds(d.DrainTimeout),
		"maxRequests": fmt.Sprint(d.MaxRequests), "maxBodyMiB": fmt.Sprint(d.MaxBodyMiB), "maxNesting": fmt.Sprint(d.MaxNesting),
		"maxItems": fmt.Sprint(d.MaxItems), "maxValues": fmt.Sprint(d.MaxValues), "maxChoices": fmt.Sprint(d.MaxChoices),
		"maxStops": fmt.Sprint(d.MaxStops), "maxStopBytes": fmt.Sprint(d.MaxStopBytes), "maxTopLogprobs": fmt.Sprint(d.MaxTopLogprobs),
	}
}

func (c *serveCommand) serverConfig() server.Config {
	return server.Config{
		APIKeys: c.apiKeys(), Profile: c.Profile, AllowOrigin: c.AllowOrigin, AllowHost: c.AllowHost, MaxBodyMiB: c.MaxBodyMiB, MaxRequests: c.MaxRequests,
		Limits: api.Limits{
			Limits: jsonread.Limits{MaxNesting: c.MaxNesting, MaxItems: c.MaxItems}, MaxValues: c.MaxValues,
			MaxChoices: c.MaxChoices, MaxStops: c.MaxStops, MaxStopBytes: c.MaxStopBytes, MaxTopLogprobs: c.MaxTopLogprobs,
		},
		HeaderTimeout: c.HeaderTimeout, BodyTimeout: c.BodyTimeout, WriteTimeout: c.WriteTimeout,
		IdleTimeout: c.IdleTimeout, KeepAlive: c.KeepAlive, DrainTimeout: c.DrainTimeout,
	}
}

// apiKeys takes a lone empty key for none, which is what a Compose file makes of a variable that is not set.
func (c *serveCommand) apiKeys() []string {
	if len(c.APIKey) == 1 && c.APIKey[0] == "" {
		return nil
	}
	return c.APIKey
}

var strictness = map[string]parse.Strictness{"auto": parse.Function, "off": parse.Off, "function": parse.Function, "parameter": parse.Parameter}

// gatewayConfig checks the flags, and returns as much of the configuration as they give.
func (c *serveCommand) gatewayConfig() (gateway.Config, error) {
	options, err := c.options()
	if err := errors.Join(err, c.check(), c.checkStore(), c.serverConfig().Validate()); err != nil {
		return gateway.Config{}, usageError{err}
	}
	config := gateway.Config{
		Pool:         pool.Config{URLs: c.Engine, Key: c.EngineKey, Kind: c.EngineKind, MaxLegs: budget.FindFiles().Legs()},
		DefaultModel: c.DefaultModel, AllowedFields: c.AllowField, Limits: c.serverConfig().Limits.Limits,
		Settings: gateway.Settings{Model: c.Model, Options: bundle.Options(options), Turn: turn.Config{
			Strictness: strictness[c.Strict], StrictAsEngine: c.Strict == "auto",
			AlwaysGrammar: c.Grammar == "always", StreamArguments: c.StreamArguments,
			LoopGuard: c.LoopGuard, ReasoningBudget: c.ReasoningBudget, AnswerReserve: c.AnswerReserve,
			StallTimeout: c.StallTimeout, MaxHeldBytes: c.MaxHeldMiB << 20,
			SchemaLimits: schema.Limits{Expansion: c.MaxSchemaExpansion},
		}},
	}
	// llama-server reveals neither of these, and its token route applies neither.
	config.EngineTemplateArgs = []byte(c.engineArg("--chat-template-kwargs", "LLAMA_ARG_CHAT_TEMPLATE_KWARGS", "LLAMA_CHAT_TEMPLATE_KWARGS"))
	if budget, err := strconv.Atoi(c.engineArg("--reasoning-budget", "LLAMA_ARG_THINK_BUDGET")); err == nil && c.ReasoningBudget < 0 {
		config.Turn.ReasoningBudget = budget
	}
	if c.Mode != "auto" {
		config.Mode = backend.Mode(c.Mode)
	}
	return config, nil
}

func (c *serveCommand) check() error {
	const maxHeldMiB = 1024
	for _, name := range c.AllowField {
		if err := fields.CheckAllowed(name); err != nil {
			return fmt.Errorf("--allow-field: %w", err)
		}
	}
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
	case c.MaxMemoryMiB != 0 && (c.MaxMemoryMiB < 64 || c.MaxMemoryMiB > 1<<30):
		return errors.New("--max-memory-mib must be from 64 to 1073741824, or 0 to follow the container's limit")
	case c.MaxSchemaExpansion < 1 || c.CaptureMaxMiB < 1:
		return errors.New("--max-schema-expansion and --capture-max-mib must be at least 1")
	}
	return nil
}

func (c *serveCommand) engineArgs() []string { return c.EngineArgs[min(1, len(c.EngineArgs)):] }

// engineArg returns a setting of the llama-server that gasket runs, read as that server reads it, or nothing.
func (c *serveCommand) engineArg(flag string, variables ...string) (value string) {
	if len(c.Engine) > 0 {
		return ""
	}
	for _, name := range variables {
		value = cmp.Or(value, os.Getenv(name))
	}
	for i := 1; i < len(c.EngineArgs); i++ {
		if strings.ReplaceAll(c.EngineArgs[i-1], "_", "-") == flag {
			value = c.EngineArgs[i]
		}
	}
	return value
}

func (c *serveCommand) logger(out io.Writer, level slog.Leveler) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}
