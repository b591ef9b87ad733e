package relay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/lenient"
	"gasket/internal/format/mend"
	"gasket/internal/format/parse"
	"gasket/internal/format/schema"
	"gasket/internal/gateway/reply"
	"gasket/internal/gateway/telemetry"
)

// maxPendingCalls bounds the calls that an upstream may have open at once.
const maxPendingCalls = 256

// pendingCall is one of the upstream's own calls, as far as it has arrived.
type pendingCall struct {
	id, name  string
	index     int
	arguments []byte
}

func (c *pendingCall) isWhole() bool {
	_, _, ok := lenient.Parse(c.arguments)
	return ok
}

func (m *mender) takeCall(delta *toolCall) {
	m.endThoughts(false)
	m.write(m.answer.decide())
	var piece []byte
	switch arguments := delta.Function.Arguments; arguments.Kind() {
	case '"':
		piece, _ = jsontext.AppendUnquote(nil, arguments) // bad UTF-8 becomes U+FFFD
	case '{':
		piece = arguments
	}
	if delta.ID == "" && delta.Function.Name == "" && len(piece) == 0 {
		return
	}
	c := m.callFor(delta, piece)
	// The name comes once, in pieces, or again with every delta.
	if name := delta.Function.Name; name != c.name && (c.name == "" || len(c.arguments) == 0) {
		c.name += name
	}
	c.id, c.arguments = cmp.Or(c.id, delta.ID), append(c.arguments, piece...)
	m.watch(delta.Function.Name+string(piece), parse.Calling, parse.Content)
	if len(c.name)+len(c.arguments) > m.config.MaxHeldBytes || len(m.calls) > maxPendingCalls {
		m.stop(telemetry.HeldBytes)
	}
}

// callFor returns the call that a delta belongs to. Servers interleave calls, or give them all one index, or none.
func (m *mender) callFor(delta *toolCall, piece []byte) *pendingCall {
	for _, c := range slices.Backward(m.calls) {
		if c.index != delta.Index {
			continue
		}
		name, hasOtherID := delta.Function.Name, delta.ID != "" && c.id != "" && delta.ID != c.id
		opensObject := len(piece) > 0 && piece[0] == '{'
		if name == "" || !hasOtherID && (name == c.name && !opensObject || !c.isWhole()) {
			return c
		}
		break
	}
	// A call that another follows was not cut, and is due as soon as it is whole.
	for len(m.calls) > 0 && m.calls[0].isWhole() {
		m.endCall(m.calls[0], false)
		m.calls = m.calls[1:]
	}
	m.calls = append(m.calls, &pendingCall{index: delta.Index})
	return m.calls[len(m.calls)-1]
}

// endCalls ends the calls that are still open. Engines close a call that the limit has cut, so that it looks whole:
// after their cut, no open call can be trusted.
func (m *mender) endCalls(cut bool) {
	for _, c := range m.calls {
		if cut && !m.stopped {
			m.report.Repairs.Add(string(mend.CutCall))
		} else {
			m.endCall(c, cut)
		}
	}
}

// endCall delivers a call if it can be read. Otherwise its words become content, unless it was cut.
func (m *mender) endCall(c *pendingCall, cut bool) {
	if len(c.arguments) == 0 && !cut {
		c.arguments = []byte("{}")
	}
	call, repairs, ok := parse.MendCall(m.answer.options, c.name, c.arguments)
	switch {
	case len(m.request.Tools) == 0 || m.request.ToolChoice.Mode == chat.ChoiceNone:
		repairs = []mend.Repair{mend.ForbiddenCall}
	case ok:
		if call.ID = c.id; m.isNew(&call, parsedByUpstream) {
			m.writer.Call(call)
		}
	case cut:
		repairs = []mend.Repair{mend.CutCall}
	case m.writer.FailCall(c.name, schema.ErrNotJSON):
	default:
		repairs = []mend.Repair{mend.UnreadableCall}
		words := chat.Message{Content: strings.TrimSpace(c.name + " " + string(c.arguments))}
		parse.NewCleaner(m.config.Dialect, m.request).Clean(&words)
		m.writer.Content(strings.ToValidUTF8(words.Content, "\ufffd"))
	}
	for _, repair := range repairs {
		m.report.Repairs.Add(string(repair))
	}
}

// A call reaches gasket in one of two ways, which cancel each other out.
const (
	parsedByUpstream = 1
	leaked           = -1
)

// isNew reports false for a call that the upstream has both parsed and left in the text, the second time that it is seen.
func (m *mender) isNew(call *chat.Call, way int) bool {
	key := reply.CallKey(call.Name, []byte(call.Arguments))
	if m.seen == nil {
		m.seen = map[string]int{}
	}
	m.seen[key] += way
	return m.seen[key]*way > 0
}

// write passes on what a parser has found in the text.
func (m *mender) write(events []parse.Event) {
	m.writer.Write(slices.DeleteFunc(events, func(e parse.Event) bool {
		return e.Kind == parse.Call && !m.isNew(&chat.Call{Name: e.Name, Arguments: string(e.Text)}, leaked)
	}))
}
