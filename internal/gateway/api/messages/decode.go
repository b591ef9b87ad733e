// Package messages speaks Anthropic's Messages API.
package messages

import (
	"strings"

	"gasket/chat"
	"gasket/internal/gateway/api"
)

// API is POST /v1/messages. It reads the requests of /v1/messages/count_tokens too.
var API = api.API{Decode: decode, Error: writeError}

type decoder struct {
	api.Decoder
	system  string
	display string
	warm    bool
}

func decode(body []byte, limits api.Limits) (*chat.Request, api.Encoder, error) {
	d := &decoder{Decoder: api.NewDecoder(body, limits)}
	d.ReadTools = d.tools
	for name := range d.Object() {
		_ = d.field(name) || d.unserved(string(name)) || d.Common(name)
	}
	d.History.Instruct(d.system)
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
		var content api.Content
		d.blocks(func(text string) { content.AddText(withoutBilling(text)) }, func(string) {})
		d.system = content.Text()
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

// tools leaves out those of Anthropic's own types: they run on its servers, or have schemas that only its models know.
func (d *decoder) tools() {
	var declared []api.Declaration
	var hostedSearch, web bool
	for range d.Array() {
		if kind := d.Tag("type"); isClientTool(kind) {
			declared = append(declared, d.Declaration(api.Function))
		} else {
			d.LeaveOut(kind)
			hostedSearch = hostedSearch || strings.HasPrefix(kind, "tool_search")
			web = web || strings.HasPrefix(kind, "web_")
		}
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

func isClientTool(kind string) bool { return kind == "" || kind == "custom" || kind == "function" }
