package completions

import (
	"slices"

	"gasket/chat"
	"gasket/internal/gateway/api"
	"gasket/internal/gateway/backend"
)

type encoder struct {
	options
	streamed, logprobs, ids bool
	// legacy gives the call as a function_call.
	legacy  bool
	names   api.ToolNames
	leftOut []string

	head api.Head
	// prefix is what every chunk starts with.
	prefix  []byte
	choices []choice
	// done counts the choices that total and notes cover.
	done  int
	total chat.Usage
	notes backend.Notes
}

// choice is the state of one choice's stream.
type choice struct {
	// calls counts those that the client has been shown.
	calls        int
	hasArguments bool
	// freeform gathers an open freeform call, whose input can be unwrapped only when it is whole.
	freeform *api.Item
}

func (e *encoder) Streamed() bool { return e.streamed }
func (e *encoder) Start(head api.Head) {
	e.head = head
	e.leftOut = append(e.leftOut, head.LeftOut...)
}

func (e *encoder) open(b *api.Buffer, object string) {
	b.Raw(`{"id":"chatcmpl-`).Raw(e.head.ID).Raw(`","object":"`).Raw(object).Raw(`","created":`).Int(int(e.head.Created.Unix())).
		Raw(`,"model":`).String(e.head.Model).Raw(`,"choices":[`)
}

func (e *encoder) Whole(b *api.Buffer, answers []api.Answer) {
	e.open(b, "chat.completion")
	for i := range answers {
		answer := &answers[i]
		b.Comma().Raw(`{"index":`).Int(i).Raw(`,"message":`)
		e.message(b, answer.Items)
		if !e.logprobs {
			b.Raw(`,"logprobs":null`)
		}
		e.tokens(b, answer.Tokens)
		e.finish(b, answer.Finish, answer.Stop)
		e.count(i, answer.Usage, answer.Notes)
	}
	b.Raw("]")
	e.promptIDs(b)
	usage(b, e.total).Notes(&e.notes, e.leftOut).Raw("}")
}

// count adds a finished choice to the reply's totals.
func (e *encoder) count(choice int, used chat.Usage, notes *backend.Notes) {
	e.done++
	api.AddUsage(&e.total, used)
	if notes.IsEmpty() {
		return
	}
	if e.notes.Add(notes); len(e.choices) > 1 {
		e.notes.Choices = append(e.notes.Choices, choice)
		slices.Sort(e.notes.Choices)
	}
}

func (e *encoder) message(b *api.Buffer, items []api.Item) {
	var reasoning, content []byte
	var calls []*api.Item
	for i := range items {
		switch item := &items[i]; item.Kind {
		case backend.Reasoning:
			reasoning = append(reasoning, item.Text...)
		case backend.Content:
			content = append(content, item.Text...)
		default:
			calls = append(calls, item)
		}
	}
	b.Raw(`{"role":"assistant","refusal":null,"content":`)
	if content == nil && calls != nil {
		b.Raw("null")
	} else {
		b.Text(content)
	}
	if reasoning != nil && !e.hideReasoning {
		b.Raw(`,"reasoning":`).Text(reasoning).Raw(`,"reasoning_content":`).Text(reasoning)
	}
	if calls != nil && e.legacy {
		legacyCall(b.Raw(","), calls[0])
	} else if calls != nil {
		b.Raw(`,"tool_calls":[`)
		for _, call := range calls {
			e.call(b.Comma().Raw("{"), call)
		}
		b.Raw("]")
	}
	b.Raw("}")
}

// call writes the members of a call, and closes its object.
func (e *encoder) call(b *api.Buffer, call *api.Item) {
	b.Raw(`"id":`).String(call.CallID)
	if e.names[call.CallName].Kind == api.Freeform {
		b.Raw(`,"type":"custom","custom":{"name":`).String(call.CallName).Raw(`,"input":`).String(api.FreeformInput(call.Text))
	} else {
		b.Raw(`,"type":"function","function":{"name":`).String(call.CallName).Raw(`,"arguments":`).Text(call.Text)
	}
	b.Raw("}}")
}

func legacyCall(b *api.Buffer, call *api.Item) {
	b.Raw(`"function_call":{"name":`).String(call.CallName).Raw(`,"arguments":`).Text(call.Text).Raw("}")
}

func (e *encoder) tokens(b *api.Buffer, tokens []backend.Token) {
	if e.logprobs {
		b.Raw(`,"logprobs":{"content":`).Logprobs(tokens).Raw("}")
	}
	if e.ids {
		b.Raw(`,"token_ids":[`)
		for i := range tokens {
			b.Comma().Int(int(tokens[i].ID))
		}
		b.Raw("]")
	}
}

func (e *encoder) promptIDs(b *api.Buffer) {
	if e.ids && e.head.PromptIDs != nil {
		b.Raw(`,"prompt_token_ids":[`)
		for _, id := range e.head.PromptIDs {
			b.Comma().Int(int(id))
		}
		b.Raw("]")
	}
	e.head.PromptIDs = nil
}

// finish closes a choice's object.
func (e *encoder) finish(b *api.Buffer, reason chat.Finish, stop string) {
	if e.legacy && reason == chat.FinishToolCalls {
		reason = "function_call"
	}
	b.Raw(`,"finish_reason":`).StringOrNull(string(reason))
	if stop != "" {
		b.Raw(`,"stop_reason":`).String(stop)
	}
	b.Raw("}")
}

func counts(b *api.Buffer, prompt, completion int) *api.Buffer {
	return b.Raw(`,"usage":{"prompt_tokens":`).Int(prompt).Raw(`,"completion_tokens":`).Int(completion).
		Raw(`,"total_tokens":`).Int(prompt + completion)
}

func usage(b *api.Buffer, u chat.Usage) *api.Buffer {
	counts(b, u.Prompt, u.Completion)
	if u.CachedKnown {
		b.Raw(`,"prompt_tokens_details":{"cached_tokens":`).Int(u.Cached).Raw("}")
	}
	return b.Raw(`,"completion_tokens_details":{"reasoning_tokens":`).Int(u.Reasoning).Raw("}}")
}

func (e *encoder) Begin(b *api.Buffer) {
	var prefix api.Buffer
	e.open(prefix.Raw("data: "), "chat.completion.chunk")
	e.prefix = prefix.Bytes
	for i := range e.choices {
		b.JSON(e.prefix).Raw(`{"index":`).Int(i).Raw(`,"delta":{"role":"assistant","content":""},"finish_reason":null}]`)
		e.promptIDs(b)
		e.closeChunk(b, 0)
	}
}

func (e *encoder) Event(b *api.Buffer, event *backend.Event) {
	start := len(b.Bytes)
	b.JSON(e.prefix).Raw(`{"index":`).Int(event.Choice).Raw(`,"delta":{`)
	empty := len(b.Bytes)
	e.delta(b, event)
	if len(b.Bytes) == empty && len(event.Tokens) == 0 && event.Kind != backend.Done {
		b.Bytes = b.Bytes[:start]
		return
	}
	b.Raw("}")
	if len(event.Tokens) > 0 {
		e.tokens(b, event.Tokens)
	}
	if event.Kind == backend.Done {
		e.count(event.Choice, event.Usage, event.Notes)
		e.finish(b, event.Finish, event.Text)
		if b.Raw("]"); e.done == len(e.choices) && !e.usage {
			b.Notes(&e.notes, e.leftOut) // no chunk follows this one
		}
		e.closeChunk(b, event.Usage.Completion)
	} else {
		e.closeChunk(b.Raw(`,"finish_reason":null}]`), event.Generated)
	}
}

func (e *encoder) closeChunk(b *api.Buffer, generated int) {
	if e.runningUsage && e.usage {
		counts(b, max(e.head.PromptTokens, e.total.Prompt), generated).Raw("}")
	}
	b.CloseEvent()
}

func (e *encoder) delta(b *api.Buffer, event *backend.Event) {
	c := &e.choices[event.Choice]
	switch event.Kind {
	case backend.Reasoning:
		if event.Text != "" && !e.hideReasoning {
			start := len(b.Raw(`"reasoning":`).Bytes)
			quoted := b.String(event.Text).Bytes[start:]
			b.Raw(`,"reasoning_content":`).JSON(quoted)
		}
	case backend.Content:
		if event.Text != "" {
			b.Raw(`"content":`).String(event.Text)
		}
	case backend.CallStart:
		call := api.Item{CallID: event.CallID, CallName: event.CallName}
		c.hasArguments, c.freeform = false, nil
		if e.names[call.CallName].Kind == api.Freeform {
			c.freeform = new(call)
		} else {
			e.announce(b, c, &call)
		}
	case backend.CallArguments:
		if c.freeform != nil {
			c.freeform.Text = append(c.freeform.Text, event.Text...)
		} else if event.Text != "" {
			e.arguments(b, c, event.Text)
		}
	case backend.CallEnd:
		if c.freeform != nil {
			e.announce(b, c, c.freeform)
			c.freeform = nil
		} else if !c.hasArguments {
			e.arguments(b, c, api.NoArguments)
		}
	}
}

// announce sends a call's id and name, which must come only once: the SDK joins every string that is repeated.
func (e *encoder) announce(b *api.Buffer, c *choice, call *api.Item) {
	switch {
	case !e.legacy:
		e.call(b.Raw(`"tool_calls":[{"index":`).Int(c.calls).Raw(","), call)
		b.Raw("]")
	case c.calls == 0: // an upstream may send more, which the client would join to the first
		legacyCall(b, call)
	}
	c.calls++
}

func (e *encoder) arguments(b *api.Buffer, c *choice, text string) {
	switch {
	case !e.legacy:
		b.Raw(`"tool_calls":[{"index":`).Int(c.calls - 1).Raw(`,"function":{"arguments":`).String(text).Raw("}}]")
	case c.calls == 1:
		b.Raw(`"function_call":{"arguments":`).String(text).Raw("}")
	}
	c.hasArguments = true
}

func (e *encoder) KeepAlive(b *api.Buffer) { b.Raw(": keep-alive\n\n") }

func (e *encoder) End(b *api.Buffer) {
	if e.usage {
		usage(b.JSON(e.prefix).Raw("]"), e.total).Notes(&e.notes, e.leftOut).CloseEvent()
	}
	b.Raw("data: [DONE]\n\n")
}

// Fail sends no [DONE], so that a client which overlooks the error still sees a broken stream.
func (e *encoder) Fail(b *api.Buffer, err *chat.Error) {
	b.Raw("data: {").ErrorMember(err).CloseEvent()
}
