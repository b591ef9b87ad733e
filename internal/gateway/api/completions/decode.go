// Package completions speaks OpenAI's Chat Completions API, with the engines' extensions.
package completions

import (
	"cmp"
	"strings"

	"gasket/chat"
	"gasket/internal/gateway/api"
)

// API is POST /v1/chat/completions.
var API = api.API{Decode: decode, Error: api.OpenAIError}

// Decode reads a request under the default limits. Its error is a *chat.Error that names the field.
func Decode(body []byte) (*chat.Request, error) {
	req, _, err := decode(body, api.DefaultLimits())
	return req, err
}

type decoder struct {
	api.Decoder
	options
	toolUse
	maxTokens, maxCompletion    int
	continueFinal, addingHeader *bool
}

// options say what a reply shows.
type options struct {
	hideReasoning, usage, runningUsage bool
}

func decode(body []byte, limits api.Limits) (*chat.Request, api.Encoder, error) {
	d := &decoder{Decoder: api.NewDecoder(body, limits)}
	d.ReadTools = d.tools
	for name := range d.Object() {
		if !d.conversation(name) && !d.field(name) && !d.Common(name) {
			d.unknown(string(name))
		}
	}
	d.chooseTools()
	d.Request.HideReasoning = d.hideReasoning
	d.Request.MaxTokens = cmp.Or(d.maxCompletion, d.maxTokens)
	req, err := d.Finish("messages")
	if err == nil {
		err = d.settle(req)
	}
	if err != nil {
		return nil, nil, err
	}
	return req, &encoder{
		options: d.options, streamed: d.Stream, logprobs: req.Logprobs, ids: req.ReturnIDs,
		legacy: d.legacy, leftOut: d.LeftOut, names: d.Toolbox.Names.ForReply(), choices: make([]choice, max(req.Choices, 1)),
	}, nil
}

func (d *decoder) field(name []byte) bool {
	req := d.Request
	switch string(name) {
	case "response_format":
		d.Format()
	case "max_tokens":
		d.maxTokens = d.limit()
	case "max_completion_tokens":
		d.maxCompletion = d.limit()
	case "n", "n_cmpl":
		req.Choices = d.Bounded(1, d.Limits.MaxChoices, "--max-choices")
	case "logprobs":
		req.Logprobs = d.Bool()
	case "top_logprobs":
		d.TopLogprobs()
	case "n_probs":
		d.TopLogprobs()
		req.Logprobs = req.Logprobs || req.TopLogprobs > 0
	case "return_token_ids":
		req.ReturnIDs = d.Bool()
	case "reasoning_effort":
		d.Effort()
	case "reasoning":
		d.reasoning()
	case "thinking":
		d.Thinking()
	case "include_reasoning":
		d.hideReasoning = !d.Bool()
	case "continue_final_message":
		d.continueFinal = new(d.Bool())
	case "add_generation_prompt":
		d.addingHeader = new(d.Bool())
	case "stream_options":
		d.streamOptions()
	default:
		return false
	}
	return true
}

// limit reads a limit on output tokens. llama-server takes -1 for none.
func (d *decoder) limit() int {
	limit := d.Int(-1)
	if limit == 0 {
		d.Failf("must be at least 1, or -1 for no limit")
	}
	return max(limit, 0)
}

// reasoning reads the object that OpenRouter's clients send.
func (d *decoder) reasoning() {
	if d.Peek() != '{' {
		return
	}
	for name := range d.Object() {
		switch string(name) {
		case "effort":
			d.Effort()
		case "enabled":
			d.Request.Thinking = new(d.Bool())
		case "max_tokens":
			d.Request.ThinkingBudget = new(d.Int(0))
		case "exclude":
			d.hideReasoning = d.Bool()
		}
	}
}

func (d *decoder) streamOptions() {
	for name := range d.Object() {
		switch string(name) {
		case "include_usage":
			d.usage = d.Bool()
		case "continuous_usage_stats":
			d.runningUsage = d.Bool()
		}
	}
}

// unknown keeps a field for a chat upstream, which may know it.
func (d *decoder) unknown(name string) {
	if kind, older := strings.CutPrefix(name, "guided_"); !older || !d.Constraint(kind) {
		d.Keep(name)
	}
}

// settle applies the fields that depend on each other.
func (d *decoder) settle(req *chat.Request) error {
	req.EndingChosen = d.continueFinal != nil || d.addingHeader != nil
	if req.TopLogprobs > 0 && !req.Logprobs {
		return chat.BadRequest("top_logprobs", "`top_logprobs` needs `logprobs` to be true.")
	}
	switch continuing := d.continueFinal != nil && *d.continueFinal; {
	case continuing && d.addingHeader != nil && *d.addingHeader:
		return chat.BadRequest("continue_final_message", "`continue_final_message` and `add_generation_prompt` cannot both be true.")
	case continuing:
		req.Ending = chat.ContinueMessage
	case d.addingHeader != nil && !*d.addingHeader:
		req.Ending = chat.NoHeader
	}
	return nil
}
