// Package turn makes one reply out of one or more legs that the client cannot tell apart.
// A healthy turn is one leg with no grammar. docs/recovery.md describes the others.
package turn

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"gasket/chat"
	"gasket/internal/format/bundle"
	"gasket/internal/format/grammar"
	"gasket/internal/format/parse"
	"gasket/internal/format/schema"
	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/engine/pool"
	"gasket/internal/gateway/reply"
)

// Config is the operator's choices.
type Config struct {
	Strictness parse.Strictness
	// AlwaysGrammar constrains every call from its opener on.
	AlwaysGrammar   bool
	StreamArguments bool
	LoopGuard       bool
	// ReasoningBudget applies to requests that set none. A negative one is no limit.
	ReasoningBudget int
	// AnswerReserve is the share of the token limit that reasoning may not use.
	AnswerReserve float64
	// StallTimeout is the longest wait between two tokens; 0 is no limit.
	StallTimeout time.Duration
	// MaxHeldBytes bounds a call that is held.
	MaxHeldBytes int
	SchemaLimits schema.Limits

	Log     *slog.Logger
	Observe reply.Observer
	Capture reply.Capturer
}

// Source serves requests from one model on a pool of engines.
type Source struct {
	config     Config
	model      *bundle.Model
	pool       *pool.Pool
	vocabulary grammar.Vocabulary
	resumes    resumeCosts
}

// New returns a source. Replicas must pass through Admit before they serve it.
func New(m *bundle.Model, replicas *pool.Pool, config Config) *Source {
	vocabulary := grammar.Vocabulary{Control: map[string]int32{}, Stop: m.StopIDs, Bytes: m.Tokenizer.Bytes}
	for _, token := range m.Tokenizer.Controls() {
		vocabulary.Control[token.Text] = token.ID
	}
	return &Source{config: config, model: m, pool: replicas, vocabulary: vocabulary, resumes: resumeCosts{log: config.Log}}
}

// CountTokens returns the length of the request's prompt.
func (s *Source) CountTokens(_ context.Context, req *chat.Request, _ backend.Model) (int, error) {
	prompt, err := s.model.Prompt(req)
	if err != nil {
		return 0, err
	}
	return len(prompt.IDs), nil
}

// job is what the turns of one request share. It holds no text of the conversation.
type job struct {
	*Source
	request chat.Request
	prompt  []int32
	start   chat.Start
	// mayReason is false if the answer begins at once.
	mayReason bool
	// limit is the most tokens that a reply may have.
	limit    int
	stopIDs  []int32
	affinity uint64
	// isNew is set for the first request of a conversation, which no cache can hold much of.
	isNew   bool
	parsing parse.Options
	opened  time.Time
}

// Open renders and checks a request, which is served under the given description of the model.
func (s *Source) Open(req *chat.Request, served backend.Model) (*backend.Reply, error) {
	opened := time.Now()
	if err := s.check(req); err != nil {
		return nil, err
	}
	prompt, err := s.model.Prompt(req)
	if err != nil {
		return nil, err
	}
	room := served.ContextLength - len(prompt.IDs)
	if room < 1 {
		return nil, chat.Overflow(len(prompt.IDs), served.ContextLength)
	}
	j := &job{
		Source: s, request: *req, prompt: prompt.IDs, start: prompt.Start, mayReason: prompt.MayReason,
		limit: smallestLimit(room, req.MaxTokens, s.model.MaxTokens), affinity: reply.Affinity(req), opened: opened,
		isNew: !slices.ContainsFunc(req.Messages, func(m chat.Message) bool { return m.Role == chat.Assistant }),
	}
	j.request.Messages, j.request.Extra = nil, nil
	j.request.Sampling = req.Sampling.Or(s.model.Sampling)
	j.request.SingleCall = req.SingleCall || req.ToolChoice.Mode == chat.ChoiceNamed
	if !req.IgnoreEOS {
		j.stopIDs = slices.Concat(s.model.StopIDs, req.StopIDs)
	}
	j.parsing = j.parserOptions(req, prompt)
	accepted := &backend.Reply{Model: served.Name, Mode: backend.ModeRaw, PromptTokens: len(prompt.IDs), Run: j.run}
	if req.ReturnIDs {
		accepted.PromptIDs = prompt.IDs
	}
	return accepted, nil
}

func smallestLimit(room int, limits ...int) int {
	for _, limit := range limits {
		if limit > 0 {
			room = min(room, limit)
		}
	}
	return room
}

// check refuses what no turn could serve, before any engine is asked.
func (s *Source) check(req *chat.Request) error {
	size := int32(s.model.Tokenizer.Size())
	for _, id := range req.StopIDs {
		if id < 0 || id >= size {
			return chat.BadRequest("stop_token_ids", "stop_token_ids has %d, and the vocabulary ends at %d", id, size-1)
		}
	}
	for id := range req.Sampling.LogitBias {
		if id < 0 || id >= size {
			return chat.BadRequest("logit_bias", "logit_bias has the token %d, and the vocabulary ends at %d", id, size-1)
		}
	}
	for i := range req.Tools {
		if err := schema.Measure(req.Tools[i].Parameters, s.config.SchemaLimits); err != nil {
			return chat.BadRequest(fmt.Sprintf("tools[%d].function.parameters", i), "tools[%d]: %v (see --max-schema-expansion)", i, err)
		}
	}
	if req.Format.Kind == chat.FormatText {
		return nil
	}
	if err := schema.Measure(req.Format.Schema, s.config.SchemaLimits); err != nil {
		return chat.BadRequest("response_format", "response_format: %v (see --max-schema-expansion)", err)
	}
	rest := grammar.Rest{At: grammar.Answer, Want: grammar.Formatted, Format: req.Format, Limits: grammar.Limits{Schema: s.config.SchemaLimits}}
	_, err := grammar.Build(s.model.Dialect, s.vocabulary, rest)
	return err
}

func (j *job) parserOptions(req *chat.Request, prompt *bundle.Prompt) parse.Options {
	d, noCalls := j.model.Dialect, req.ToolChoice.Mode == chat.ChoiceNone
	options := parse.Options{
		Dialect: d, Start: prompt.Start, Tools: req.Tools, NoCalls: noCalls, SingleCall: j.request.SingleCall && !req.IgnoreEOS,
		IsControl: func(text string) bool { _, ok := j.vocabulary.Control[text]; return ok },
		Endless:   req.IgnoreEOS, Preview: j.config.StreamArguments && req.Streamed, Strictness: j.config.Strictness,

		PauseAtAnswer: j.isConstrained(),
		PauseAtCall:   len(req.Tools) > 0 && (j.config.AlwaysGrammar || noCalls) && !req.IgnoreEOS,
		Verbatim:      req.Format.Kind != chat.FormatText,
		SchemaLimits:  j.config.SchemaLimits,
	}
	if req.IgnoreEOS {
		options.Strictness = parse.Never
	}
	options.Follow(req)
	return options
}

// isConstrained reports whether the answer must come from a grammar.
func (j *job) isConstrained() bool {
	return j.request.ToolChoice.Forced() || j.request.Format.Kind != chat.FormatText
}

func (j *job) run(ctx context.Context, emit backend.Emit) error {
	return reply.RunChoices(ctx, j.request.Choices, emit, func(ctx context.Context, choice int, report *reply.Report, emit backend.Emit) error {
		report.Dialect = j.model.Dialect.Name
		defer j.config.Observe(report)
		return newTurn(j, choice, report).run(ctx, emit)
	})
}
