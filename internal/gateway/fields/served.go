package fields

import (
	"context"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"gasket/chat"
	"gasket/internal/format/regex"
	"gasket/internal/gateway/api/jsonread"
)

// reader puts an engine's own spelling of a setting into the request.
type reader struct {
	*jsonread.Reader
	request *chat.Request
}

func (r *reader) serve(name string) {
	req := r.request
	switch name {
	case "grammar", "ebnf":
		r.constrain(chat.Format{Kind: chat.FormatGrammar, Source: r.String()})
	case "regex":
		r.constrain(chat.Format{Kind: chat.FormatRegex, Source: r.String()})
	case "json_schema":
		r.constrain(chat.Format{Kind: chat.FormatJSONSchema, Schema: r.RawObject()})
	case "stop_regex":
		r.stopPatterns()
	case "no_stop_trim":
		req.IncludeStop = r.Bool() || req.IncludeStop
	case "n_predict":
		// llama-server lets it win over max_tokens, and writes one token for 0.
		if limit := r.Int(-1); limit >= 0 {
			req.MaxTokens = max(limit, 1)
		} else {
			req.MaxTokens = 0
		}
	case "repeat_penalty":
		if req.Sampling.RepetitionPenalty = new(r.Float(0, math.MaxFloat32)); *req.Sampling.RepetitionPenalty == 0 {
			r.Failf("must be above 0")
		}
	case "extra_key":
		if key := r.String(); key != "" {
			req.CacheSalt += strconv.Itoa(len(req.CacheSalt)) + ":" + key
		}
	case "truncate_prompt_tokens":
		if req.Truncation.Tokens = r.Int(-1); req.Truncation.Tokens == 0 {
			r.Failf("must be above 0, or -1 for as many as fit")
		}
	case "truncation_side":
		side := r.String()
		if req.Truncation.KeepStart = side == "right"; side != "left" && side != "right" {
			r.Failf("must be left or right")
		}
	case "reasoning_budget_tokens", "thinking_budget_tokens":
		if budget := r.Int(-1); budget >= 0 {
			req.ThinkingBudget = &budget
		}
	}
}

func (r *reader) constrain(format chat.Format) {
	switch {
	case format.Source == "" && format.Schema == nil:
	case r.request.Format.Kind != chat.FormatText:
		r.Failf("is a second constraint on the answer: send only one")
	default:
		r.request.Format = format
	}
}

// These bound a request's patterns together, since they are tried after every token.
const maxPatternBytes, maxPatternInstructions, maxPatternSteps = 1024, 5000, 2_000_000

// stopPatterns follows SGLang, which keeps what a pattern matched unless the pattern is plain text.
func (r *reader) stopPatterns() {
	var patterns []string
	room, size, work := maxPatternBytes, 0, regex.NewMeter(context.Background(), maxPatternSteps)
	add := func() {
		pattern := r.String()
		if room -= len(pattern) + 1; room < 0 {
			r.Failf("is beyond the limit of %d bytes of patterns", maxPatternBytes)
			return
		}
		switch program, err := regex.Compile(pattern, work); {
		case err != nil && !errors.Is(err, regex.ErrTooLarge):
			r.Failf("is not a regular expression in RE2's syntax, which has no look-around and no back-references")
		case err != nil || size+len(program.Inst) > maxPatternInstructions:
			r.Failf("is too large once its repetitions are written out")
		case regexp.QuoteMeta(pattern) != pattern:
			patterns, size = append(patterns, "(?:"+pattern+")"), size+len(program.Inst)
		case pattern != "":
			r.request.Stop = append(r.request.Stop, pattern)
		}
	}
	if r.Peek() != '[' {
		add()
	} else {
		for range r.Array() {
			add()
		}
	}
	if patterns == nil {
		return
	}
	var err error
	if r.request.StopPattern, err = regexp.Compile(strings.Join(patterns, "|")); err != nil {
		r.Failf("has patterns that cannot be joined")
	}
}
