package messages

import (
	"fmt"

	"gasket/chat"
	"gasket/internal/gateway/api"
	"gasket/internal/gateway/backend"
)

type encoder struct {
	streamed bool
	// omitThinking sends reasoning only inside the signature, and dropThinking not at all.
	omitThinking, dropThinking bool
	leftOut                    []string

	head api.Head
	// open is the kind of the open block: chat.Reasoning, chat.Content, chat.CallStart or none.
	open backend.EventKind
	// blocks counts those that have been started.
	blocks       int
	reasoning    []byte
	hasArguments bool
	notes        *backend.Notes
}

func (e *encoder) Streamed() bool { return e.streamed }
func (e *encoder) Start(head api.Head) {
	e.head = head
	e.leftOut = append(e.leftOut, head.LeftOut...)
}

func (e *encoder) openMessage(b *api.Buffer) *api.Buffer {
	return b.Raw(`{"id":"msg_`).Raw(e.head.ID).Raw(`","type":"message","role":"assistant","model":`).String(e.head.Model).Raw(`,"content":[`)
}

// maxInputNesting is the depth at which common JSON parsers give up.
const maxInputNesting = 1000

func (e *encoder) Whole(b *api.Buffer, answers []api.Answer) {
	answer := &answers[0]
	e.openMessage(b)
	for i := range answer.Items {
		switch item := &answer.Items[i]; item.Kind {
		case backend.Reasoning:
			e.thinkingBlock(b, item.Text)
		case backend.Content:
			b.Comma().Raw(`{"type":"text","text":`).Text(item.Text).Raw("}")
		default:
			if openCall(b.Comma(), item.CallID, item.CallName); api.ObjectOf(item.Text, maxInputNesting) != nil {
				b.JSON(item.Text).Raw("}")
			} else {
				// The shape in which Claude Code itself keeps arguments that it cannot read.
				b.Raw(`{"__unparsedToolInput":{"raw":`).Text(item.Text).Raw(`,"len":`).Int(len(item.Text)).Raw("}}}")
			}
		}
	}
	e.stopMembers(b.Raw("],"), answer.Finish, answer.Stop, answer.Usage)
	usageMember(b, answer.Usage).Notes(answer.Notes, e.leftOut).Raw("}")
}

func (e *encoder) thinkingBlock(b *api.Buffer, reasoning []byte) {
	if e.dropThinking {
		return
	}
	shown := reasoning
	if e.omitThinking {
		shown = nil
	}
	b.Comma().Raw(`{"type":"thinking","thinking":`).Text(shown).Raw(`,"signature":`).Sealed(reasoning).Raw("}")
}

func openCall(b *api.Buffer, id, name string) *api.Buffer {
	return b.Raw(`{"type":"tool_use","id":`).String(id).Raw(`,"name":`).String(name).Raw(`,"input":`)
}

func (e *encoder) stopMembers(b *api.Buffer, finish chat.Finish, stop string, used chat.Usage) {
	reason, sequence := "end_turn", ""
	switch {
	case finish == chat.FinishLength && e.head.ContextLength > 0 && used.Prompt+used.Completion >= e.head.ContextLength:
		reason = "model_context_window_exceeded"
	case finish == chat.FinishLength:
		reason = "max_tokens"
	case finish == chat.FinishToolCalls:
		reason = "tool_use"
	case stop != "":
		reason, sequence = "stop_sequence", stop
	}
	b.Raw(`"stop_reason":`).String(reason).Raw(`,"stop_sequence":`).StringOrNull(sequence)
}

// usageMember leaves cached tokens out of input_tokens: clients add the three input figures up.
func usageMember(b *api.Buffer, u chat.Usage) *api.Buffer {
	cached := min(u.Cached, u.Prompt)
	return b.Raw(`,"usage":{"input_tokens":`).Int(u.Prompt - cached).Raw(`,"cache_creation_input_tokens":0,"cache_read_input_tokens":`).
		Int(cached).Raw(`,"output_tokens":`).Int(u.Completion).Raw(`,"output_tokens_details":{"thinking_tokens":`).Int(u.Reasoning).Raw("}}")
}

func (e *encoder) Begin(b *api.Buffer) {
	e.openMessage(b.OpenEvent("message_start").Raw(`,"message":`)).Raw(`],"stop_reason":null,"stop_sequence":null`)
	usageMember(b, chat.Usage{Prompt: e.head.PromptTokens}).Raw("}").CloseEvent()
}

func (e *encoder) Event(b *api.Buffer, event *backend.Event) {
	switch event.Kind {
	case backend.Reasoning:
		if event.Text != "" && !e.dropThinking {
			e.think(b, event.Text)
		}
	case backend.Content:
		if event.Text == "" {
			return
		}
		if e.open != backend.Content {
			e.startBlock(b, backend.Content).Raw(`{"type":"text","text":""}`).CloseEvent()
		}
		e.delta(b, event.Text)
	case backend.CallStart:
		openCall(e.startBlock(b, backend.CallStart), event.CallID, event.CallName).Raw("{}}").CloseEvent()
		e.hasArguments = false
	case backend.CallArguments:
		e.hasArguments = e.hasArguments || event.Text != ""
		e.delta(b, event.Text)
	case backend.CallEnd:
		if !e.hasArguments {
			e.delta(b, api.NoArguments)
		}
		e.stopBlock(b)
	case backend.Done:
		e.notes = event.Notes
		e.leave(b)
		e.stopMembers(b.OpenEvent("message_delta").Raw(`,"delta":{`), event.Finish, event.Text, event.Usage)
		usageMember(b.Raw("}"), event.Usage).CloseEvent()
	}
}

func (e *encoder) think(b *api.Buffer, text string) {
	if e.open != backend.Reasoning {
		e.startBlock(b, backend.Reasoning).Raw(`{"type":"thinking","thinking":"","signature":""}`).CloseEvent()
	}
	if e.reasoning = append(e.reasoning, text...); !e.omitThinking {
		e.delta(b, text)
	}
}

// startBlock leaves its event open, for the block itself.
func (e *encoder) startBlock(b *api.Buffer, kind backend.EventKind) *api.Buffer {
	e.leave(b)
	e.open = kind
	e.blocks++
	return e.blockEvent(b, "content_block_start").Raw(`,"content_block":`)
}

func (e *encoder) blockEvent(b *api.Buffer, name string) *api.Buffer {
	return b.OpenEvent(name).Raw(`,"index":`).Int(e.blocks - 1)
}

var deltaOpeners = [...]string{
	backend.Reasoning: `,"delta":{"type":"thinking_delta","thinking":`,
	backend.Content:   `,"delta":{"type":"text_delta","text":`,
	backend.CallStart: `,"delta":{"type":"input_json_delta","partial_json":`,
}

func (e *encoder) delta(b *api.Buffer, text string) {
	e.blockEvent(b, "content_block_delta").Raw(deltaOpeners[e.open]).String(text).Raw("}").CloseEvent()
}

// leave ends the open block. A call that is still open is never stopped, since a client would then run it.
func (e *encoder) leave(b *api.Buffer) {
	switch e.open {
	case backend.Reasoning:
		e.blockEvent(b, "content_block_delta").Raw(`,"delta":{"type":"signature_delta","signature":`).Sealed(e.reasoning).Raw("}").CloseEvent()
		e.reasoning = nil
		e.stopBlock(b)
	case backend.Content:
		e.stopBlock(b)
	}
	e.open = 0
}

func (e *encoder) stopBlock(b *api.Buffer) {
	e.blockEvent(b, "content_block_stop").CloseEvent()
	e.open = 0
}

// KeepAlive adds an empty delta where a block is open, because pings alone hold Claude Code for only five minutes.
func (e *encoder) KeepAlive(b *api.Buffer) {
	b.OpenEvent("ping").CloseEvent()
	if e.open != 0 {
		e.delta(b, "")
	}
}

func (e *encoder) End(b *api.Buffer) {
	b.OpenEvent("message_stop").Notes(e.notes, e.leftOut).CloseEvent()
}

func (e *encoder) Fail(b *api.Buffer, err *chat.Error) {
	errorMember(b.OpenEvent("error"), err).CloseEvent()
}

func writeError(b *api.Buffer, err *chat.Error) { errorMember(b.Raw(`{"type":"error"`), err).Raw("}") }

var fieldNames = api.FieldNames{"response_format": "output_config.format", "reasoning_effort": "output_config.effort"}

func errorMember(b *api.Buffer, err *chat.Error) *api.Buffer {
	message := fieldNames.Of(err).Message
	switch {
	case err.Kind != chat.ErrContextOverflow:
	case err.ContextLength > 0 && err.PromptTokens > 0:
		// These words make Claude Code compact. A prompt may fill the context but for the reply's first token.
		message = fmt.Sprintf("prompt is too long: %d tokens > %d maximum", err.PromptTokens, min(err.ContextLength, err.PromptTokens-1))
	default:
		message = "prompt is too long: " + message
	}
	b.Raw(`,"error":{"type":`).String(api.Classify(err).AnthropicType).Raw(`,"message":`).String(message)
	if err.Param == threadField {
		// On this code Anthropic's SDK sends the whole history by itself.
		b.Raw(`,"details":{"error_code":"thread_not_found"}`)
	}
	return b.Raw("}")
}

// TokenCount writes the reply of /v1/messages/count_tokens.
func TokenCount(b *api.Buffer, tokens int) { b.Raw(`{"input_tokens":`).Int(tokens).Raw("}") }
