package api

import (
	"math"
	"slices"
	"strings"

	"gasket/chat"
	"gasket/internal/gateway/api/jsonread"
)

// Decoder is the part of reading a request that the APIs share.
type Decoder struct {
	*jsonread.Reader
	Limits  Limits
	Request *chat.Request
	Stream  bool
	History History
	Toolbox Toolbox
	// RunsBuiltIns says that the API has items for the calls of shell, local_shell and apply_patch.
	RunsBuiltIns bool
	// LeftOut is what LeaveOut has named.
	LeftOut []string
	// ReadTools reads the top-level tools field. It is called through Common or NeedTools.
	ReadTools func()
	toolsRead bool
	extra     Buffer
	bodyBytes int
	// partDepth counts the parts around the one that is being read.
	partDepth int
}

// NewDecoder starts on a request body.
func NewDecoder(body []byte, limits Limits) Decoder {
	return Decoder{Reader: jsonread.New(body, limits.Limits), Limits: limits, Request: &chat.Request{}, bodyBytes: len(body)}
}

// Common reads a top-level field that means the same in every API, and reports whether name is one.
// That includes the engines' extensions, which SDK users pass as extra_body.
func (d *Decoder) Common(name []byte) bool {
	req := d.Request
	switch string(name) {
	case "model":
		req.Model = d.String()
	case "tools":
		if !d.toolsRead {
			d.toolsRead = true
			d.ReadTools()
		}
	case "stream":
		d.Stream = d.Bool()
	case "parallel_tool_calls":
		req.SingleCall = !d.Bool()
	case "chat_template_kwargs":
		req.TemplateArgs = d.RawObject()
	case "enable_thinking":
		req.Thinking = new(d.Bool())
	case "thinking_token_budget":
		if budget := d.Int(-1); budget >= 0 {
			req.ThinkingBudget = &budget
		}
	case "structured_outputs":
		d.structuredOutputs()
	case "min_tokens":
		req.MinTokens = d.Int(0)
	case "ignore_eos":
		req.IgnoreEOS = d.Bool()
	case "stop", "stop_sequences":
		d.stops()
	case "stop_token_ids":
		for range d.Array() {
			req.StopIDs = append(req.StopIDs, int32(d.Int(0)))
		}
	case "include_stop_str_in_output":
		req.IncludeStop = d.Bool()
	case "cache_salt":
		req.CacheSalt = d.String()
	case "priority":
		req.Priority = new(d.Int(math.MinInt32))
	default:
		return d.sampling(name) || d.engineField(string(name))
	}
	return true
}

// NeedTools reads the request's tools now, for a message that depends on them. Clients often send them last.
func (d *Decoder) NeedTools() {
	if !d.toolsRead {
		d.toolsRead = true
		d.Visit("tools", d.ReadTools)
	}
}

func (d *Decoder) sampling(name []byte) bool {
	const huge = 1e6
	s := &d.Request.Sampling
	switch string(name) {
	case "temperature":
		s.Temperature = new(d.Float(0, huge))
	case "top_p":
		s.TopP = new(d.Float(0, 1))
	case "top_k":
		s.TopK = new(max(d.Int(-1), 0))
	case "min_p":
		s.MinP = new(d.Float(0, 1))
	case "repetition_penalty":
		if s.RepetitionPenalty = new(d.Float(0, huge)); *s.RepetitionPenalty == 0 {
			d.Failf("must be above 0")
		}
	case "presence_penalty":
		s.PresencePenalty = new(d.Float(-2, 2))
	case "frequency_penalty":
		s.FrequencyPenalty = new(d.Float(-2, 2))
	case "seed":
		s.Seed = new(d.Int64())
	case "logit_bias":
		d.logitBias()
	default:
		return false
	}
	return true
}

func (d *Decoder) stops() {
	add := func() {
		switch stop := d.String(); {
		case len(stop) > d.Limits.MaxStopBytes:
			d.Failf("is longer than %d bytes (--max-stop-bytes)", d.Limits.MaxStopBytes)
		case len(d.Request.Stop) >= d.Limits.MaxStops:
			d.Failf("is beyond the limit of %d stop strings (--max-stops)", d.Limits.MaxStops)
		case stop != "":
			d.Request.Stop = append(d.Request.Stop, stop)
		}
	}
	if d.Peek() != '[' {
		add()
		return
	}
	for range d.Array() {
		add()
	}
}

// Bounded reads an integer from low up to the limit that the named flag sets.
func (d *Decoder) Bounded(low, limit int, flag string) int {
	n := d.Int(low)
	if n > limit {
		d.Failf("must be at most %d (%s)", limit, flag)
	}
	return n
}

// TopLogprobs reads the number of alternatives to report for each token.
func (d *Decoder) TopLogprobs() {
	d.Request.TopLogprobs = d.Bounded(0, d.Limits.MaxTopLogprobs, "--max-top-logprobs")
}

var efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// Effort reads a level of reasoning effort.
func (d *Decoder) Effort() {
	switch effort := strings.ToLower(d.String()); {
	case slices.Contains(efforts, effort):
		d.Request.Effort = effort
	case effort != "" && effort != "auto" && effort != "default":
		d.Failf("must be one of %s", strings.Join(efforts, ", "))
	}
}

// Thinking reads Anthropic's thinking object, which DeepSeek, GLM and Kimi use in Chat Completions too.
// It returns the display setting.
func (d *Decoder) Thinking() (display string) {
	if d.Peek() != '{' {
		d.Request.Thinking = new(d.Bool())
		return ""
	}
	for name := range d.Object() {
		switch string(name) {
		case "type":
			d.Request.Thinking = new(d.String() != "disabled")
		case "budget_tokens":
			d.Request.ThinkingBudget = new(d.Int(0))
		case "display":
			display = d.String()
		}
	}
	return display
}

// Role reads the author of a message.
func (d *Decoder) Role() chat.Role {
	switch d.String() {
	case "user":
		return chat.User
	case "assistant":
		return chat.Assistant
	case "system", "developer":
		return chat.System
	case "tool", "function":
		return chat.ToolResult
	}
	d.Failf("must be one of system, developer, user, assistant and tool")
	return ""
}

// Finish completes the request once its last field has been read. conversation names the field that holds the messages.
func (d *Decoder) Finish(conversation string) (*chat.Request, error) {
	if err := d.Close(); err != nil {
		return nil, err
	}
	req := d.Request
	req.Messages, req.Tools = d.History.Messages, d.Toolbox.Tools
	if d.extra.Bytes != nil {
		req.Extra = d.extra.Raw("}").Bytes
	}
	switch choice := req.ToolChoice; {
	case len(req.Messages) == 0:
		return nil, chat.BadRequest(conversation, "`%s` must hold at least one message.", conversation)
	case choice.Mode == chat.ChoiceNamed && req.Tool(choice.Name) == nil:
		return nil, chat.BadRequest("tool_choice", "`tool_choice` names a tool that is not in `tools`.")
	case choice.Forced() && len(req.Tools) == 0:
		return nil, chat.BadRequest("tool_choice", "`tool_choice` demands a call, but `tools` holds nothing that the model can call.")
	case req.MaxTokens > 0 && req.MinTokens > req.MaxTokens:
		return nil, chat.BadRequest("min_tokens", "`min_tokens` must not be above the limit on output tokens.")
	case d.bodyBytes > d.Limits.MaxValues: // a smaller body cannot hold too many
		if err := checkValues(req, d.Limits.MaxValues); err != nil {
			return nil, err
		}
	}
	return req, nil
}
