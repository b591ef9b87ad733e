// Package responses speaks OpenAI's Responses API.
package responses

import (
	"gasket/chat"
	"gasket/internal/gateway/api"
)

// API is POST /v1/responses with no store. A Conversation decodes a request where there is one.
var API = api.API{Decode: decodeAlone, Error: writeError, Repeats: true}

type decoder struct {
	api.Decoder
	options
	instructions api.Content
	choice       api.Choice
	// called holds the tool of each call item, by the call's number in the history.
	called map[int]api.ToolRef
	// callIDs leads from the id of a local shell's item to that of its call. Clients answer with either.
	callIDs map[string]string
	updates updates
	echo    echo
	warm    bool
	// currentTurn shows the model no reasoning from before the last question.
	currentTurn bool
	// items is the input as it was sent. It points into the body.
	items    [][]byte
	unstored bool
}

// options say what a reply shows.
type options struct {
	sealed, noSummary, hideReasoning bool
}

func decodeAlone(body []byte, limits api.Limits) (*chat.Request, api.Encoder, error) {
	return decode(body, limits, nil)
}

// decode refuses a request that refers to anything stored. conversation is nil if there is no store.
func decode(body []byte, limits api.Limits, conversation *Conversation) (*chat.Request, api.Encoder, error) {
	d := &decoder{Decoder: api.NewDecoder(body, limits), echo: echo{}, called: map[int]api.ToolRef{}, callIDs: map[string]string{}}
	d.ReadTools, d.RunsBuiltIns = d.tools, true
	for name := range d.Object() {
		read := func() { _ = d.field(name) || d.unserved(string(name)) || d.Common(name) }
		if _, echoed := echoDefaults[string(name)]; echoed {
			d.echo[string(name)] = d.Record(read)
		} else {
			read()
		}
	}
	d.applyUpdates()
	d.History.Instruct(&d.instructions)
	d.flattenCalls()
	if d.currentTurn {
		forgetEarlierTurns(d.History.Messages)
	}
	d.offerDeferred()
	d.Choose(d.choice)
	req, err := d.Finish("input")
	if err != nil {
		return nil, nil, err
	}
	req.Logprobs, req.HideReasoning = req.Logprobs || req.TopLogprobs > 0, d.hideReasoning
	e := &encoder{options: d.options, streamed: d.Stream, names: d.Toolbox.Names.ForReply(), leftOut: d.LeftOut, echo: d.echo}
	if conversation != nil {
		if e.previous = conversation.previous; d.unstored {
			conversation.input = nil
		} else {
			conversation.hold(d.items)
			e.conversation = conversation
		}
	}
	if d.warm {
		return req, api.Warm(req, e, chat.FinishStop), nil
	}
	return req, e, nil
}

func (d *decoder) field(name []byte) bool {
	switch string(name) {
	case "input":
		d.input()
	case "previous_response_id":
		if d.String() != "" {
			d.Failf("is not supported: %s", storeOff)
		}
	case "store":
		d.unstored = !d.Bool()
	case "instructions":
		d.Parts(&d.instructions)
	case "tool_choice":
		d.choice = d.ToolChoice()
	case "max_output_tokens":
		d.Request.MaxTokens = d.Int(1)
	case "top_logprobs":
		d.TopLogprobs()
	case "reasoning":
		d.reasoning()
	case "text":
		d.text()
	case "include":
		d.include()
	case "include_reasoning":
		d.hideReasoning = !d.Bool()
	case "generate":
		d.warm = !d.Bool() || d.warm
	case "prompt_cache_options":
		for name := range d.Object() {
			if string(name) == "prewarm" && d.Bool() {
				d.warm = true
			}
		}
	default:
		return false
	}
	return true
}

func (d *decoder) tools() {
	var echoed api.Buffer
	var declared []api.Declaration
	echoed.Raw("[")
	for range d.Array() {
		kind := d.Tag("type")
		tool := d.Record(func() { declared = d.Tool(declared) })
		if kind == "function" {
			tool = withDefaults(tool, functionDefaults)
		}
		echoed.Comma().JSON(tool)
	}
	d.Declare(declared)
	d.echo["tools"] = echoed.Raw("]").Bytes
}

const useEffort = "is not supported: use reasoning.effort"

func (d *decoder) reasoning() {
	d.echo["reasoning"] = withDefaults(d.Record(d.reasoningMembers), reasoningDefaults)
}

func (d *decoder) reasoningMembers() {
	for name := range d.Object() {
		switch string(name) {
		case "effort":
			d.Effort()
		case "summary":
			d.noSummary = d.String() == "none"
		case "context":
			context := d.String()
			// The model's template decides whether it sees the reasoning of earlier turns.
			if d.currentTurn = context == "current_turn"; !d.currentTurn && context != "auto" {
				d.LeaveOut("reasoning.context")
			}
		case "mode":
			if d.String() != "standard" {
				d.Failf(useEffort)
			}
		case "experimental":
			if d.Asks() {
				d.Failf(useEffort)
			}
		}
	}
}

func (d *decoder) text() {
	d.echo["text"] = withDefaults(d.Record(func() { d.textMembers() }), textDefaults)
}

func (d *decoder) textMembers() (hasFormat bool) {
	for name := range d.Object() {
		switch string(name) {
		case "format":
			d.Format()
			hasFormat = true
		case "verbosity":
			if d.String() != "medium" {
				d.LeaveOut("text.verbosity") // Codex sends it unasked
			}
		}
	}
	return hasFormat
}

func (d *decoder) include() {
	for range d.Array() {
		switch d.String() {
		case "reasoning.encrypted_content":
			d.sealed = true
		case "message.output_text.logprobs":
			d.Request.Logprobs = true
		}
	}
}

// flattenCalls gives the history's calls the names that the model knows, now that every tool is declared.
func (d *decoder) flattenCalls() {
	next := 0
	for _, message := range d.History.Messages {
		for i := range message.Calls {
			if ref, ok := d.called[next]; ok {
				message.Calls[i].Name = d.Toolbox.Flat(ref)
			}
			next++
		}
	}
}

func forgetEarlierTurns(messages []chat.Message) {
	earlier := false
	for i := len(messages) - 1; i >= 0; i-- {
		if earlier = earlier || messages[i].Role == chat.User; earlier {
			messages[i].Reasoning = ""
		}
	}
}

// offerDeferred lists the deferred tools after all if only a hosted search could have found them.
func (d *decoder) offerDeferred() {
	if d.Toolbox.Names[api.SearchName].Kind == api.Search {
		return
	}
	for i := range d.Toolbox.Tools {
		tool := &d.Toolbox.Tools[i]
		tool.Deferred = tool.Deferred && d.Toolbox.Loaded(tool.Name)
	}
}

var fieldNames = api.FieldNames{
	"messages": "input", "response_format": "text.format", "reasoning_effort": "reasoning.effort",
	"max_tokens": "max_output_tokens", "max_completion_tokens": "max_output_tokens",
}

func writeError(b *api.Buffer, err *chat.Error) { api.OpenAIError(b, fieldNames.Of(err)) }
