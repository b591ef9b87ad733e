package reply

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"gasket/chat"
	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/requestlog"
)

// The guards. Their names appear in metrics.
const (
	TurnBoundary   = "turn_boundary"
	RepeatedCalls  = "repeated_calls"
	ReasoningLoop  = "reasoning_loop"
	AnswerLoop     = "answer_loop"
	Budget         = "reasoning_budget"
	AnswerReserve  = "answer_reserve"
	NoAnswer       = "no_answer"
	HeldBytes      = "held_bytes"
	ForbiddenCalls = "forbidden_calls"
	BadOutput      = "bad_output"
	FormatUnmet    = "format_unmet"
)

// Why a leg is run. The names appear in metrics.
const (
	FirstLeg       = "first"
	RewindLeg      = "rewind"
	ConstrainedLeg = "constrained"
	FallbackLeg    = "fallback"
	HandOverLeg    = "hand_over"
	FailoverLeg    = "failover"
)

// How a replica failed a leg. The names appear in metrics.
const (
	NoOutput = "no_output"
	BrokeOff = "broke_off"
	Stalled  = "stalled"
)

// Report says what one choice took.
type Report struct {
	Dialect string
	Usage   chat.Usage
	// FirstToken is the wait for the first token, and Decoding the time from then to the last.
	FirstToken, Decoding time.Duration
	Legs                 []Leg
	// Discarded counts the tokens that were generated and are no part of the reply.
	Discarded int

	Repairs, Rewinds, Guards, Failovers Tally
	// Unconstrained counts the times that a grammar was wanted and the turn went on without.
	Unconstrained Tally
	// Concessions counts changes to a request that an upstream had refused. They are repairs to the operator, and no fault of the reply.
	Concessions Tally
}

// notes returns what the client is told, or nil for a healthy reply.
func (r *Report) notes() *backend.Notes {
	notes := backend.Notes{Repairs: r.Repairs, Rewinds: r.Rewinds, Guards: r.Guards, Failovers: r.Failovers, Unconstrained: r.Unconstrained}
	if notes.IsEmpty() {
		return nil
	}
	return new(notes)
}

// Leg is one engine request.
type Leg struct {
	Reason string
	Engine string
	// Wait is the time to its first token, or 0 if none came.
	Wait time.Duration
}

// Tally counts events by reason. Its zero value is empty.
type Tally map[string]int

// Add counts one event.
func (t *Tally) Add(reason string) { t.add(reason, 1) }

func (t *Tally) add(reason string, n int) {
	if *t == nil {
		*t = Tally{}
	}
	(*t)[reason] += n
}

// Reasons returns the reasons, sorted.
func (t Tally) Reasons() []string { return slices.Sorted(maps.Keys(t)) }

func (t Tally) String() string {
	reasons := t.Reasons()
	for i, reason := range reasons {
		if t[reason] > 1 {
			reasons[i] += "*" + strconv.Itoa(t[reason])
		}
	}
	return strings.Join(reasons, ",")
}

// Observer is told of each choice when it ends, however it does.
type Observer func(*Report)

// logReports adds what a request's choices took to its line in the log.
func logReports(ctx context.Context, reports []Report) {
	var legs, discarded int
	var engine string
	names := [...]string{"repairs", "rewinds", "guards", "failovers", "unconstrained"}
	var totals [len(names)]Tally
	for i := range reports {
		r := &reports[i]
		legs, discarded = legs+len(r.Legs), discarded+r.Discarded
		if len(r.Legs) > 0 {
			engine = r.Legs[len(r.Legs)-1].Engine
		}
		for reason, n := range r.Concessions {
			totals[0].add(reason, n)
		}
		for j, tally := range [...]Tally{r.Repairs, r.Rewinds, r.Guards, r.Failovers, r.Unconstrained} {
			for reason, n := range tally {
				totals[j].add(reason, n)
			}
		}
	}
	attrs := []slog.Attr{slog.String("dialect", reports[0].Dialect), slog.String("engine", engine), slog.Int("legs", legs)}
	if discarded > 0 {
		attrs = append(attrs, slog.Int("discarded_tokens", discarded))
	}
	for j, total := range totals {
		if len(total) > 0 {
			attrs = append(attrs, slog.String(names[j], total.String()))
		}
	}
	requestlog.Add(ctx, attrs...)
}
