package upstream

import (
	"cmp"
	"hash/crc32"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/chat"
	"gasket/internal/dialect"
	"gasket/internal/loop"
	"gasket/internal/parser"
	"gasket/internal/parser/lenient"
	"gasket/internal/reply"
)

// maxText bounds what is kept of one reply.
const maxText = 256 << 20

// mender turns one choice of an upstream's stream into events.
type mender struct {
	*exchange
	report *reply.Report
	writer *reply.Writer

	// thoughts reads the upstream's reasoning, in which calls may have leaked, until its answer begins.
	thoughts *parser.Parser
	answer   answer
	// call is the upstream's own call that is arriving.
	call *pendingCall

	reasoningLoop, answerLoop *loop.Guard
	tokens                    []chat.Token
	// deltas counts the chunks that held output, and bytes their text.
	deltas, reasoningDeltas, bytes int
	usage                          *chat.Usage
	finish                         string
	// stopped is set when a guard has cut the reply.
	stopped    bool
	firstToken time.Time
}

type pendingCall struct {
	chat.Call
	index     int
	arguments []byte
}

func newMender(e *exchange, choice int, report *reply.Report) *mender {
	m := &mender{exchange: e, report: report, writer: reply.NewWriter(e.request, choice, report)}
	m.answer = answer{habit: e.habits.of(e.request), options: m.options(parser.Fresh)}
	if e.config.LoopGuard && e.config.Dialect != dialect.Plain && !e.request.IgnoreEOS {
		m.reasoningLoop, m.answerLoop = loop.NewReasoning(), loop.NewAnswer()
	}
	return m
}

func (m *mender) options(start parser.Start) parser.Options {
	req := m.request
	if start == parser.Fresh && req.Ending == chat.ContinueMessage {
		start = parser.InAnswer
	}
	return parser.Options{
		Dialect: m.config.Dialect, Tools: req.Tools, NoCalls: req.ToolChoice.Mode == chat.ChoiceNone,
		Start: start, Endless: req.IgnoreEOS, Strictness: parser.Never, Verbatim: req.Format.Kind != chat.FormatText,
	}
}

// isOver reports whether nothing more of the stream is needed.
func (m *mender) isOver() bool { return m.stopped || m.writer.Ended() || m.answer.hasOverrun() }

func (m *mender) take(c *chunk) {
	if c.Usage != nil {
		m.usage = new(c.usage())
	}
	if len(c.Choices) == 0 {
		return
	}
	choice := &c.Choices[0]
	m.finish = cmp.Or(choice.FinishReason, m.finish)
	m.tokens = choice.appendTokens(m.tokens)
	reasoning, content := choice.reasoning(), choice.Delta.Content
	if reasoning == "" && content == "" && len(choice.Delta.ToolCalls) == 0 {
		return
	}
	if m.deltas++; m.deltas == 1 {
		m.firstToken = time.Now()
		m.report.FirstToken = m.firstToken.Sub(m.opened)
		m.report.Legs[len(m.report.Legs)-1].Wait = m.report.FirstToken
	}
	m.writer.Generated = m.deltas
	if reasoning != "" {
		m.think(reasoning)
	}
	if content != "" {
		m.say(content)
	}
	for i := range choice.Delta.ToolCalls {
		m.takeCall(&choice.Delta.ToolCalls[i])
	}
}

func (m *mender) think(text string) {
	if m.thoughts == nil {
		m.thoughts = parser.New(m.options(parser.InReasoning))
	}
	m.reasoningDeltas++
	m.answer.followsReasoning()
	m.thoughts.Feed([]byte(text), false)
	m.writer.Write(m.thoughts.Events())
	place, _ := m.thoughts.Place()
	m.watch(text, place != parser.Calling)
}

// endThoughts finishes the reasoning. A call in it counts only if it ends the output.
func (m *mender) endThoughts(endsOutput bool) {
	if m.thoughts != nil {
		m.thoughts.Finish(!endsOutput)
		m.writer.Write(m.thoughts.Events())
		m.thoughts = nil
	}
}

func (m *mender) say(text string) {
	if strings.TrimSpace(text) != "" {
		m.endThoughts(false)
	}
	m.writer.Write(m.answer.feed(text))
	isThinking := m.answer.isThinking()
	if isThinking {
		m.reasoningDeltas++
	}
	m.watch(text, isThinking)
	if m.answer.held() > m.config.MaxHeldBytes {
		m.stop(reply.HeldBytes)
	}
}

// watch takes each delta for a token, which it nearly always is.
func (m *mender) watch(text string, isReasoning bool) {
	guard, name := m.answerLoop, reply.AnswerLoop
	if isReasoning {
		guard, name = m.reasoningLoop, reply.ReasoningLoop
	}
	if guard != nil && guard.Add(int32(crc32.ChecksumIEEE([]byte(text))>>1), []byte(text)) {
		m.stop(name)
	}
	if m.bytes += len(text); m.bytes > maxText {
		m.stop(reply.HeldBytes)
	}
}

func (m *mender) stop(guard string) {
	if !m.stopped {
		m.stopped = true
		m.report.Guards.Add(guard)
	}
}

func (m *mender) takeCall(delta *toolCall) {
	m.endThoughts(false)
	m.writer.Write(m.answer.decide())
	index := 0
	if delta.Index != nil {
		index = *delta.Index
	}
	// Some servers give every call the index 0, and tell them apart by id.
	if c := m.call; c != nil && (index != c.index || delta.ID != "" && c.ID != "" && delta.ID != c.ID && delta.Function.Name != "") {
		m.endCall(false)
	}
	if m.call == nil {
		m.call = &pendingCall{index: index}
	}
	c := m.call
	c.ID, c.Name = cmp.Or(c.ID, delta.ID), cmp.Or(c.Name, delta.Function.Name)
	before := len(c.arguments)
	switch piece := delta.Function.Arguments; piece.Kind() {
	case '"':
		c.arguments, _ = jsontext.AppendUnquote(c.arguments, piece) // bad UTF-8 becomes U+FFFD
	case '{':
		c.arguments = append(c.arguments, piece...)
	}
	if m.watch(string(c.arguments[before:]), false); len(c.arguments) > m.config.MaxHeldBytes {
		m.stop(reply.HeldBytes)
	}
}

// endCall delivers the upstream's own call if it is whole. Otherwise its words become content, unless it was cut.
func (m *mender) endCall(cut bool) {
	c := m.call
	if m.call = nil; c == nil {
		return
	}
	if len(c.arguments) == 0 && !cut {
		c.arguments = []byte("{}")
	}
	arguments, mended, ok := lenient.Parse(c.arguments)
	switch {
	case len(m.request.Tools) == 0 || m.request.ToolChoice.Mode == chat.ChoiceNone:
		m.report.Repairs.Add(string(parser.ForbiddenCall))
	case ok && c.Name != "" && arguments[0] == '{':
		if mended {
			m.report.Repairs.Add(string(parser.MendedArguments))
		}
		c.Arguments = string(arguments)
		m.writer.Call(c.Call)
	case cut:
		m.report.Repairs.Add(string(parser.CutCall))
	default:
		m.report.Repairs.Add(string(parser.UnreadableCall))
		_, words := parser.Clean(m.config.Dialect, c.Name+" "+string(c.arguments))
		m.writer.Content(words)
	}
}

func (m *mender) end() {
	cut := m.stopped || m.finish == "length" || m.finish == "repetition" || m.finish == "content_filter"
	if m.answer.hasOverrun() {
		m.report.Guards.Add(reply.TurnBoundary)
	}
	m.endThoughts(!cut && m.call == nil)
	m.writer.Write(m.answer.finish(cut))
	m.endCall(cut)
	usage := chat.Usage{Completion: m.deltas, Reasoning: m.reasoningDeltas}
	if m.usage != nil {
		usage = *m.usage
		usage.Reasoning = cmp.Or(usage.Reasoning, min(m.reasoningDeltas, usage.Completion))
	}
	if m.deltas > 0 {
		m.report.Decoding = time.Since(m.firstToken)
	}
	m.writer.Done(cut && !m.answer.hasEnded(), usage)
	m.config.Capture.Keep(&m.answer.options, m.answer.output(), cut, m.report.Faults())
}

func (m *mender) flush(emit chat.Emit) error {
	if events := m.writer.Events(); len(events) > 0 {
		events[len(events)-1].Tokens, m.tokens = m.tokens, nil
	}
	return m.writer.Flush(emit)
}
