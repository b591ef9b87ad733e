// Package responses speaks OpenAI's Responses API. It stores nothing: each request brings its whole history.
package responses

import (
	"gasket/chat"
	"gasket/internal/gateway/api"
)

// API is POST /v1/responses.
var API = api.API{Decode: decode, Error: writeError}

type decoder struct {
	api.Decoder
	options
	instructions string
	choice       api.Choice
	// namespaces holds that of each call in the history, in order.
	namespaces []string
	echo       echo
}

// options say what a reply shows.
type options struct {
	sealed, noSummary bool
}

func decode(body []byte, limits api.Limits) (*chat.Request, api.Encoder, error) {
	d := &decoder{Decoder: api.NewDecoder(body, limits), echo: echo{}}
	d.ReadTools = d.tools
	for name := range d.Object() {
		read := func() { _ = d.field(name) || d.Common(name) }
		if _, echoed := echoDefaults[string(name)]; echoed {
			d.echo[string(name)] = d.Record(read)
		} else {
			read()
		}
	}
	d.History.Instruct(d.instructions)
	d.flattenCalls()
	d.offerDeferred()
	d.Choose(d.choice)
	req, err := d.Finish("input")
	if err != nil {
		return nil, nil, err
	}
	req.Logprobs = req.Logprobs || req.TopLogprobs > 0
	return req, &encoder{options: d.options, streamed: d.Stream, names: d.Toolbox.Names, settings: d.echo.members()}, nil
}

const stateless = "gasket stores nothing, so send the whole history in `input`"

func (d *decoder) field(name []byte) bool {
	switch string(name) {
	case "input":
		d.input()
	case "instructions":
		var content api.Content
		d.Parts(&content)
		d.instructions = content.Text()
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
	case "previous_response_id", "conversation", "prompt":
		if string(d.Raw()) != `""` {
			d.Failf("is not supported: " + stateless)
		}
	case "background":
		if d.Bool() {
			d.Failf("is not supported: " + stateless + ", and wait for the reply")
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

func (d *decoder) reasoning() {
	d.echo["reasoning"] = withDefaults(d.Record(func() {
		for name := range d.Object() {
			switch string(name) {
			case "effort":
				d.Effort()
			case "summary":
				d.noSummary = d.String() == "none"
			}
		}
	}), reasoningDefaults)
}

func (d *decoder) text() {
	d.echo["text"] = withDefaults(d.Record(func() {
		for name := range d.Object() {
			if string(name) == "format" {
				d.Format()
			}
		}
	}), textDefaults)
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
			message.Calls[i].Name = d.Toolbox.Flat(d.namespaces[next], message.Calls[i].Name)
			next++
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
