package turn

import (
	"context"
	"slices"
	"time"

	"gasket/chat"
	"gasket/internal/format/bundle"
	"gasket/internal/format/parse"
	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/engine/placement"
	"gasket/internal/gateway/engine/pool"
	"gasket/internal/gateway/reply"
	"gasket/internal/gateway/telemetry"
)

// job is what the turns of one request share. It holds none of the conversation's messages.
type job struct {
	*Source
	request chat.Request
	// tools keeps the request's on offer to later turns.
	tools  *[]chat.Tool
	prompt []int32
	// media is nil for a prompt of text alone.
	media *attachment
	start chat.Start
	// mayReason is false if the answer begins at once.
	mayReason bool
	// limit is the most tokens that a reply may have, and room what the context leaves after the prompt's ids.
	limit, room int
	// limitUnknown says that the engine's default limit is to hold, and has not been learnt yet.
	limitUnknown bool
	stopIDs      []int32
	affinity     placement.Trail
	adapter      string
	placed       *pool.Request
	parsing      parse.Options
	opened       time.Time
	// served is the name of the model.
	served string
}

// newJob takes the room that the context has left after the prompt.
func (s *Source) newJob(req *chat.Request, prompt *bundle.Prompt, strictness parse.Strictness, room int, opened time.Time) *job {
	j := &job{
		Source: s, request: *req, prompt: prompt.IDs, start: prompt.Start, mayReason: prompt.MayReason,
		room: room, limit: smallestLimit(room, req.MaxTokens, s.model.MaxTokens), affinity: placement.TrailOf(req.Messages), opened: opened,
	}
	j.tools = s.tools.share(req.Tools)
	j.request.Messages, j.request.Tools = nil, *j.tools
	j.request.SingleCall = req.SingleCall || req.ToolChoice.Mode == chat.ChoiceNamed
	if j.stopIDs = req.StopIDs; !req.IgnoreEOS {
		j.stopIDs = slices.Concat(s.model.StopIDs, req.StopIDs)
	}
	j.parsing = j.parserOptions(req, prompt, strictness)
	return j
}

func smallestLimit(room int, limits ...int) int {
	for _, limit := range limits {
		if limit > 0 {
			room = min(room, limit)
		}
	}
	return room
}

func (j *job) parserOptions(req *chat.Request, prompt *bundle.Prompt, strictness parse.Strictness) parse.Options {
	d, noCalls := j.model.Dialect, req.ToolChoice.Mode == chat.ChoiceNone
	options := parse.Options{
		Dialect: d, Start: prompt.Start, Tools: j.request.Tools, NoCalls: noCalls, SingleCall: j.request.SingleCall && !req.IgnoreEOS,
		IsControl: func(text string) bool { _, ok := j.vocabulary.Control[text]; return ok },
		Endless:   req.IgnoreEOS, Preview: j.config.StreamArguments && req.Streamed, Strictness: strictness,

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

// fingerprint is the same for a request and its resend.
func (j *job) fingerprint() uint64 {
	req := j.request
	if j.media != nil {
		req.Messages = []chat.Message{{Media: j.media.Parts}}
	}
	return pool.Fingerprint(&req, j.prompt)
}

// isConstrained reports whether the answer must come from a grammar.
func (j *job) isConstrained() bool {
	return j.request.ToolChoice.Forced() || j.request.Format.Kind != chat.FormatText
}

func (j *job) run(ctx context.Context, emit backend.Emit) error {
	return reply.RunChoices(ctx, j.request.Choices, emit, func(ctx context.Context, choice int, report *telemetry.Report, emit backend.Emit) error {
		report.Model, report.Dialect = j.served, j.model.Dialect.Name
		defer j.config.Observe(report)
		return j.config.Capture.Around(report, emit, func(emit backend.Emit) error { return newTurn(j, choice, report).run(ctx, emit) })
	})
}
