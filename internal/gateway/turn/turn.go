package turn

import (
	"bytes"
	"context"
	"time"
	"unicode/utf8"

	"gasket/chat"
	"gasket/internal/format/origin"
	"gasket/internal/format/parse"
	"gasket/internal/gateway/backend"
	"gasket/internal/gateway/budget"
	"gasket/internal/gateway/capture"
	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/pool"
	"gasket/internal/gateway/reply"
	"gasket/internal/gateway/telemetry"
)

// turn is one reply in the making.
type turn struct {
	*job
	// ctx ends the work on grammars, which begins deep inside the handling of a token.
	ctx      context.Context
	report   *telemetry.Report
	sampling chat.Sampling
	parser   *parse.Parser
	writer   *reply.Writer
	output   output
	memory   budget.Part
	// partial holds the tokens' bytes while they end inside a character, so that a leg can end before them.
	partial []byte
	// uncounted is what the engines generated beyond the ids that they gave.
	uncounted int
	// limit is the job's, less what the media turn out to need.
	limit     int
	expansion expansion
	// padding counts the tokens after the end of the turn.
	padding int

	// incoming is what has arrived and is still to be taken.
	incoming incoming
	// plan is the leg that is running or, if stale is set, the one to run in its place.
	plan  plan
	stale bool
	// done is set when the reply is complete, and cut if it ended before the model did.
	done, cut bool
	// interrupted says that a guard cut it, and not the token limit.
	interrupted bool
	// failure ends the turn with an error.
	failure error

	place      engine.Affinity
	ticket     *pool.Ticket
	badOutputs int
	kept       telemetry.Kept
	rewinds    rewinds
	guards     guards
	formatted  formatted
	usage      chat.Usage
	firstToken time.Time
}

// incoming is a stretch of a leg's output.
type incoming struct {
	tokens []backend.Token
	// end says how the leg ends after the tokens, and stop is the token that ends it.
	end  engine.Finish
	stop []backend.Token
}

func newTurn(j *job, choice int, report *telemetry.Report) *turn {
	t := &turn{
		job: j, limit: j.limit, report: report, sampling: j.request.Sampling.Reseeded(choice), plan: plan{reason: telemetry.FirstLeg},
		parser: parse.New(j.parsing), output: output{scored: j.request.Logprobs}, usage: chat.Usage{Prompt: len(j.prompt)},
	}
	t.place.Conversation = j.affinity
	t.guards = t.newGuards()
	t.writer = reply.NewWriter(&j.request, choice, report, t.guards.loops, j.config.SchemaLimits)
	return t
}

func (t *turn) run(ctx context.Context, emit backend.Emit) (err error) {
	t.ctx, t.memory = ctx, budget.From(ctx).Part()
	defer t.memory.Set(0)
	if t.ticket, err = t.placed.Ticket(); err != nil {
		return err
	}
	defer func() { t.ticket.End(err == nil) }()
	if t.isConstrained() && !t.mayReason {
		t.parser.BeginAnswer()
	}
	t.react()
	for t.consume(); !t.done && t.failure == nil; t.consume() {
		if err := t.flush(emit); err != nil {
			return err
		}
		if err := t.runLeg(ctx, emit); err != nil {
			return err
		}
	}
	if t.failure != nil {
		return t.failure
	}
	if err := t.finish(); err != nil {
		return err
	}
	return t.writer.Flush(emit)
}

// receive queues a chunk, with its stop token set apart.
func (t *turn) receive(chunk *engine.Chunk, queue []backend.Token) []backend.Token {
	queue = queue[:0]
	if t.output.scored && len(chunk.Logprobs) == len(chunk.IDs) {
		queue = append(queue, chunk.Logprobs...)
	} else {
		for _, id := range chunk.IDs {
			queue = append(queue, backend.Token{ID: id, Unscored: true})
		}
	}
	t.incoming = incoming{tokens: queue, end: chunk.Finish}
	if last := len(queue) - 1; chunk.EndsInStop {
		t.incoming.tokens, t.incoming.stop = queue[:last], queue[last:]
	}
	return queue
}

// consume takes what has arrived. Taking it may put other tokens in its place.
func (t *turn) consume() {
	for in := &t.incoming; !t.done && t.failure == nil; {
		switch {
		case len(in.tokens) > 0:
			token := in.tokens[0]
			in.tokens = in.tokens[1:]
			t.take(token)
		case in.end != engine.Running:
			t.endOutput()
		case t.stale && t.remaining() < 1:
			in.end = engine.OutOfTokens
		default:
			return
		}
	}
}

func (t *turn) generated() int { return t.output.count() + t.uncounted }
func (t *turn) remaining() int { return t.limit - t.generated() }

func (t *turn) take(token backend.Token) {
	if place, _ := t.parser.Place(); place == parse.Ended {
		t.takeAfterTurn(token)
		return
	}
	if !t.feed(token) {
		t.report.Discarded++
		t.goUnconstrained(grammarIgnored)
		return
	}
	t.guards.watch(t.parser, t.model.Tokenizer.Bytes(token.ID))
	t.react()
}

// maxPadding bounds the tokens of whitespace between the end of a turn and its stop token.
const maxPadding = 4

// takeAfterTurn gives the model its chance to stop by itself, which a healthy one may do after a line break.
func (t *turn) takeAfterTurn(token backend.Token) {
	t.report.Discarded++
	if t.padding++; t.padding > maxPadding || len(bytes.TrimSpace(t.model.Tokenizer.Bytes(token.ID))) > 0 {
		t.report.Guards.Add(telemetry.TurnBoundary)
		t.done = true
	}
}

// feed adds a token to the output. It returns false if the token contradicts bytes that the leg had to write again.
func (t *turn) feed(token backend.Token) bool {
	text, isControl := t.model.Tokenizer.Bytes(token.ID), t.model.Tokenizer.IsControl(token.ID)
	if isControl && t.formatted.grammar != nil && t.silent[token.ID] {
		t.output.add(token, 0)
		return true
	}
	fresh := text
	if parsed, at := t.parser.Output(), t.output.size(); at < len(parsed) {
		n := min(len(text), len(parsed)-at)
		if !bytes.Equal(text[:n], parsed[at:at+n]) {
			return false
		}
		fresh, isControl = text[n:], false
	}
	t.output.add(token, len(text))
	switch {
	case isControl:
		t.feedPartial()
		t.parser.Feed(fresh, true)
	case len(t.partial) == 0 && !endsInsideCharacter(fresh):
		t.parser.Feed(fresh, false)
	default:
		if t.partial = append(t.partial, fresh...); !endsInsideCharacter(t.partial) || len(t.partial) > maxPartial {
			t.feedPartial()
		}
	}
	return true
}

// maxPartial bounds a run of tokens that each end inside a character.
const maxPartial = 256

func (t *turn) feedPartial() {
	if len(t.partial) > 0 {
		t.parser.Feed(t.partial, false)
		t.partial = t.partial[:0]
	}
}

func endsInsideCharacter(text []byte) bool {
	for i := len(text) - 1; i >= 0 && i > len(text)-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) {
			return !utf8.FullRune(text[i:])
		}
	}
	return false
}

// insert adds markup of gasket's own, after any bytes that the parser has and the tokens lack.
func (t *turn) insert(markup string) {
	var text origin.Builder
	text.Untrusted(string(t.parser.Output()[t.output.size():]))
	text.Trusted(markup)
	for _, id := range t.model.Tokenizer.Spell(text.Text()) {
		t.feed(backend.Token{ID: id, Unscored: true})
	}
}

// react passes on what the parser has found, and acts on a pause or a guard.
func (t *turn) react() {
	for t.write(); t.parser.Paused() != nil && !t.writer.Ended() && t.failure == nil; t.write() {
		t.resolve(t.parser.Paused())
	}
	if t.done = t.done || t.writer.Ended(); !t.done && t.failure == nil {
		t.checkGuards()
	}
}

func (t *turn) write() {
	events := t.parser.Events()
	if len(events) == 0 {
		return
	}
	before := len(t.writer.Events())
	t.writer.Generated = t.generated()
	t.writer.Write(events)
	if written := t.writer.Events(); len(written) > before {
		t.attachTokens(&written[len(written)-1], t.output.within(t.parser.Settled()))
	}
}

// endOutput handles the end of a leg that gasket did not end itself.
func (t *turn) endOutput() {
	isCut := t.incoming.end == engine.OutOfTokens
	if t.feedPartial(); len(t.incoming.stop) > 0 && !isCut {
		t.parser.Stopped(string(t.model.Tokenizer.Bytes(t.incoming.stop[0].ID)))
	} else {
		t.parser.Finish(isCut)
	}
	for t.write(); t.parser.Paused() != nil && !t.writer.Ended() && t.failure == nil; t.write() {
		if t.resolve(t.parser.Paused()) {
			t.react()
			return
		}
	}
	if !isCut && !t.writer.Ended() && t.rescue() {
		return
	}
	t.done, t.cut = true, t.parser.FinishReason() == chat.FinishLength
}

// cutShort ends the turn as the token limit would.
func (t *turn) cutShort(guard string) {
	t.report.Guards.Add(guard)
	t.abandonLeg(t.plan)
	t.incoming.end, t.interrupted = engine.OutOfTokens, true
}

func (t *turn) finish() error {
	ending := reply.Whole
	if t.cut {
		ending = reply.Cut
	} else if t.stoppedByClient() {
		ending = reply.AtClientsStop
	}
	t.checkFormat(ending == reply.Whole && !t.writer.Ended())
	t.usage.Reasoning = t.output.covering(t.parser.Thoughts())
	if len(t.incoming.tokens) > 0 || t.writer.Ended() || t.report.Guards[telemetry.TurnBoundary] > 0 {
		t.report.Discarded += len(t.incoming.tokens) + len(t.incoming.stop)
	} else if len(t.incoming.stop) > 0 {
		t.output.add(t.incoming.stop[0], 0)
	}
	t.usage.Completion = t.generated()
	if t.media != nil && t.media.timesBroken() > 0 {
		t.report.Guards.Merge(backend.Tally{telemetry.ControlText: t.media.timesBroken()})
	}
	err := t.writer.Done(ending, t.usage)
	if err == nil && !t.cut && t.parser.Answered() && len(t.report.Unconstrained) == 0 {
		t.report.Saved = t.kept
	}
	if !t.limitUnknown {
		t.report.Limit = t.limit
	}
	if t.config.Capture != nil && !t.rewinds.capturedAll {
		t.report.Keep(&t.parsing, t.parser.Output(), capture.FinishOf(t.cut, t.interrupted), "", t.report.Faults())
	}
	if events := t.writer.Events(); err == nil {
		t.attachTokens(&events[len(events)-1], t.output.count())
	}
	return err
}
