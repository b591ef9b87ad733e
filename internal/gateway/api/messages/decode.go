// Package messages speaks Anthropic's Messages API.
package messages

import (
	"cmp"
	"slices"
	"strings"

	"gasket/chat"
	"gasket/internal/gateway/api"
)

// API is POST /v1/messages. It reads the requests of /v1/messages/count_tokens too.
var API = api.API{Decode: decode, Error: writeError}

type decoder struct {
	api.Decoder
	system  api.Content
	display string
	warm    bool
	// effort is the last that a system message set.
	effort string
	// passing holds the indexes of the system messages that the next message of the user clears.
	passing []int
}

func decode(body []byte, limits api.Limits) (*chat.Request, api.Encoder, error) {
	d := &decoder{Decoder: api.NewDecoder(body, limits)}
	d.ReadTools = d.tools
	for name := range d.Object() {
		_ = d.field(name) || d.unserved(string(name)) || d.Common(name)
	}
	d.Request.Effort = cmp.Or(d.effort, d.Request.Effort)
	d.clearPassing()
	d.History.Instruct(&d.system)
	req, err := d.Finish("messages")
	if err != nil {
		return nil, nil, err
	}
	if last := &req.Messages[len(req.Messages)-1]; last.Role == chat.Assistant && last.Content != "" && last.Calls == nil {
		req.Ending = chat.ContinueMessage
	}
	e := &encoder{
		streamed: d.Stream, omitThinking: d.display == "omitted", leftOut: d.LeftOut,
		// Some models cannot stop thinking, and a client that switched it off does not expect the blocks.
		dropThinking: req.Thinking != nil && !*req.Thinking,
	}
	if d.warm {
		return req, api.Warm(req, e, chat.FinishLength), nil
	}
	return req, e, nil
}

func (d *decoder) field(name []byte) bool {
	switch string(name) {
	case "messages":
		for range d.Array() {
			d.message()
		}
	case "system":
		d.EachPart(func(kind string) {
			if kind == "text" || kind == "" {
				d.system.AddText(withoutBilling(d.Text()))
			} else {
				d.Part(kind, &d.system)
			}
		})
	case "max_tokens":
		d.Request.MaxTokens = d.Int(0)
		d.warm = d.Request.MaxTokens == 0
	case "tool_choice":
		d.toolChoice()
	case "thinking":
		d.display = d.Thinking()
	case "output_config":
		d.outputConfig()
	case "output_format":
		d.Format()
	default:
		return false
	}
	return true
}

func (d *decoder) message() {
	before, passing := len(d.History.Messages), false
	d.Message(false, func(name []byte) {
		switch string(name) {
		case "clear_at":
			passing = d.String() == "next_user_message"
		case "output_config":
			top := d.Request.Effort
			d.Request.Effort = d.effort
			d.outputConfig()
			d.effort, d.Request.Effort = d.Request.Effort, top
		}
	})
	if last := len(d.History.Messages) - 1; passing && last >= before && d.History.Messages[last].Role == chat.System {
		d.passing = append(d.passing, last)
	}
}

// clearPassing takes out the system messages that were meant only for the turn that they follow.
func (d *decoder) clearPassing() {
	messages := d.History.Messages
	lastUser := len(messages) - 1
	for lastUser >= 0 && messages[lastUser].Role != chat.User && messages[lastUser].Role != chat.ToolResult {
		lastUser--
	}
	for _, i := range d.passing {
		if i < lastUser {
			messages[i].Role = ""
		}
	}
	d.History.Messages = slices.DeleteFunc(messages, func(m chat.Message) bool { return m.Role == "" })
}

// withoutBilling drops the line with which Claude Code starts its system prompt. It differs
// between conversations, so they could share no cached prefix.
func withoutBilling(text string) string {
	if !strings.HasPrefix(text, "x-anthropic-billing-header:") {
		return text
	}
	_, rest, _ := strings.Cut(text, "\n")
	return strings.TrimLeft(rest, "\n")
}

func (d *decoder) outputConfig() {
	for name := range d.Object() {
		switch string(name) {
		case "effort":
			d.Effort()
		case "format":
			d.Format()
		case "task_budget":
			d.Failf("is not supported: use max_tokens, or budget_tokens in thinking")
		}
	}
}

func (d *decoder) toolChoice() {
	choice := &d.Request.ToolChoice
	for name := range d.Object() {
		switch string(name) {
		case "type":
			mode, ok := choiceModes[d.String()]
			if choice.Mode = mode; !ok {
				d.Failf("must be auto, any, tool or none")
			}
		case "name":
			choice.Name = d.String()
		case "disable_parallel_tool_use":
			d.Request.SingleCall = d.Bool()
		}
	}
	d.Require(choice.Name != "" || choice.Mode != chat.ChoiceNamed, "name")
}

var choiceModes = map[string]chat.ChoiceMode{
	"auto": chat.ChoiceAuto, "any": chat.ChoiceRequired, "tool": chat.ChoiceNamed, "none": chat.ChoiceNone,
}

func (d *decoder) tools() {
	var declared []api.Declaration
	var hostedSearch, web bool
	for range d.Array() {
		kind := d.Tag("type")
		hostedSearch = hostedSearch || strings.HasPrefix(kind, "tool_search")
		web = web || strings.HasPrefix(kind, "web_")
		declared = d.AnthropicTool(declared)
	}
	if web && declared == nil {
		// Claude Code searches with a request of its own, and would take invented results for real ones.
		d.Failf("offers only a hosted web tool, and gasket cannot search or fetch the web")
	}
	if hostedSearch {
		api.Undefer(declared)
	}
	d.Declare(declared)
}
