package client

import (
	"strings"
	"time"

	"gasket/chat"
)

// Reply is what a server sent. Its durations count from Sent.
type Reply struct {
	Content, Reasoning string
	Calls              []chat.Call
	// Finish is in Chat Completions' words where those have one, and empty if the server gave none.
	Finish chat.Finish
	// Usage is zero where the server gave no count.
	Usage chat.Usage
	Err   *Error

	Sent time.Time
	// FirstResponse is when the first chunk with a choice came, even an empty one.
	FirstResponse time.Duration
	// Deltas lists the chunks that held text or token ids.
	Deltas []Delta
	End    time.Duration
}

// SameInstant is less than any engine takes for a step of decoding. Chunks closer than this were held back somewhere.
const SameInstant = 200 * time.Microsecond

// Delta is one chunk of a reply: any number of tokens.
type Delta struct {
	At time.Duration
	// Tokens counts the ids that came with the chunk, if any did.
	Tokens int32
	Bytes  int32
	Part   Part
}

// Part is the part of a reply that a delta adds to. A delta that adds to several has the last of them.
type Part uint8

// The parts of a reply.
const (
	// Framing is a chunk with no text: a role, or tokens that the server does not show.
	Framing Part = iota
	Reasoning
	Content
	Call
)

// collector folds events into a Reply.
type collector struct {
	Reply
	observe func(Delta, string)
	// now is when the current event arrived.
	now              time.Duration
	responded, ended bool
	// rawReasoning is set once reasoning has come in full, so that a summary would repeat it.
	rawReasoning       bool
	content, reasoning strings.Builder
	calls              []*partialCall
	callAt             map[int]*partialCall
}

type partialCall struct {
	id              string
	name, arguments strings.Builder
}

// piece is what one event adds.
type piece struct {
	reasoning, content string
	calls              []callPiece
	tokens             int
}

type callPiece struct {
	index               int
	id, name, arguments string
}

func (c *collector) add(p piece) {
	delta, text := Delta{At: c.now, Tokens: int32(p.tokens)}, ""
	write := func(part Part, to *strings.Builder, more string) {
		if more != "" {
			to.WriteString(more)
			delta.Part, text = part, text+more
		}
	}
	write(Reasoning, &c.reasoning, p.reasoning)
	write(Content, &c.content, p.content)
	for _, more := range p.calls {
		call := c.call(more)
		write(Call, &call.name, more.name)
		write(Call, &call.arguments, more.arguments)
	}
	delta.Bytes = int32(len(text))
	first, counts := !c.responded, text != "" || p.tokens > 0
	if first {
		c.responded, c.FirstResponse = true, c.now
	}
	if counts {
		c.Deltas = append(c.Deltas, delta)
	}
	if c.observe != nil && (first || counts) {
		c.observe(delta, text)
	}
}

// call finds the call that a piece continues. Some servers number every call 0, so a new name with a new id starts another.
func (c *collector) call(p callPiece) *partialCall {
	call := c.callAt[p.index]
	if call == nil || p.name != "" && p.id != "" && p.id != call.id {
		if c.callAt == nil {
			c.callAt = map[int]*partialCall{}
		}
		call = &partialCall{id: p.id}
		c.callAt[p.index], c.calls = call, append(c.calls, call)
	}
	return call
}

func (c *collector) end(finish chat.Finish) { c.Finish, c.ended = finish, true }

func (c *collector) finish(err *Error) *Reply {
	reply := c.Reply
	reply.Err, reply.End = err, time.Since(c.Sent)
	reply.Content, reply.Reasoning = c.content.String(), c.reasoning.String()
	for _, call := range c.calls {
		reply.Calls = append(reply.Calls, chat.Call{ID: call.id, Name: call.name.String(), Arguments: call.arguments.String()})
	}
	return &reply
}

// Answered reports whether the reply holds more than reasoning.
func (r *Reply) Answered() bool { return strings.TrimSpace(r.Content) != "" || len(r.Calls) > 0 }

// tokenDetails is how OpenAI's two APIs break their counts down.
type tokenDetails struct {
	Cached    *int `json:"cached_tokens"`
	Reasoning int  `json:"reasoning_tokens"`
}

func (c *collector) setCached(tokens *int) {
	if tokens != nil {
		c.Usage.Cached, c.Usage.CachedKnown = *tokens, true
	}
}
