package api

import (
	"cmp"
	"strings"

	"gasket/chat"
)

// Anthropic's blocks put reasoning, calls and results inside a message's content.

// assistantContent adds the parts of a reply to the history, and returns the calls among them.
func (d *Decoder) assistantContent() (calls []chat.Call) {
	var said Content
	flush := func() {
		d.History.Say(&said)
		said = Content{}
	}
	d.EachPart(func(kind string) {
		switch {
		case kind == "thinking" || kind == "reasoning":
			if thoughts := d.thoughts(); thoughts != "" {
				flush()
				d.History.Think(thoughts)
			}
		case kind == "tool_use" || strings.HasSuffix(kind, "_tool_use"):
			flush()
			calls = append(calls, d.toolUse())
			d.History.Call(calls[len(calls)-1])
		case strings.HasSuffix(kind, "_tool_result"):
			flush()
			d.History.HostedResult(d.toolResult(d.HostedOutput))
		case kind == "compaction":
			d.compaction(&said)
		case kind != "redacted_thinking" && kind != "fallback": // these two hold nothing that a model could read
			d.Part(kind, &said)
		}
	})
	flush()
	return calls
}

// userContent adds each result to the history at once, so that it comes before the message's own text.
func (d *Decoder) userContent(content *Content) {
	d.EachPart(func(kind string) {
		switch kind {
		case "tool_result", "mcp_tool_result":
			d.History.Add(d.toolResult(d.Output))
		case "compaction":
			d.compaction(content)
		default:
			d.Part(kind, content)
		}
	})
}

// thoughts reads reasoning in any shape: a string, a thinking block, or a list such as OpenRouter's reasoning_details.
// The text counts first, then what gasket sealed, and last a summary.
func (d *Decoder) thoughts() string {
	var text, sealed, summary strings.Builder
	add := func(to *strings.Builder) {
		var content Content
		d.Parts(&content)
		to.WriteString(content.Text())
	}
	entry := func() {
		if d.Peek() == '"' {
			text.WriteString(d.String())
			return
		}
		if d.Peek() != '{' {
			return
		}
		for name := range d.Object() {
			switch string(name) {
			case "thinking", "text", "reasoning", "content":
				add(&text)
			case "summary":
				add(&summary)
			case "signature", "data", "encrypted_content":
				if text.Len() == 0 && d.Peek() == '"' {
					sealed.WriteString(Unseal(d.String()))
				}
			}
		}
	}
	if d.Peek() != '[' {
		entry()
	} else {
		for range d.Array() {
			entry()
		}
	}
	return cmp.Or(text.String(), sealed.String(), summary.String())
}

// Reasoning adds an item of reasoning to the history.
func (d *Decoder) Reasoning() { d.History.Think(d.thoughts()) }

func (d *Decoder) toolUse() chat.Call {
	call := chat.Call{Arguments: NoArguments}
	var server string
	for name := range d.Object() {
		switch string(name) {
		case "id":
			call.ID = d.String()
		case "name":
			call.Name = d.String()
		case "server_name":
			server = d.String()
		case "input":
			call.Arguments = d.Arguments()
		}
	}
	d.Require(call.Name != "", "name")
	call.Name = ToolRef{Namespace: server, Name: call.Name}.flat()
	return call
}

func (d *Decoder) toolResult(output func(*Content)) chat.Message {
	var callID string
	var content Content
	isError := false
	for name := range d.Object() {
		switch string(name) {
		case "tool_use_id":
			callID = d.String()
		case "is_error":
			isError = d.Bool()
		case "content":
			output(&content)
		}
	}
	result := content.Result(callID)
	if isError {
		MarkFailed(&result)
	}
	return result
}

// MarkFailed says in words that a tool failed, unless its result starts by saying so: no model's format has the flag.
func MarkFailed(result *chat.Message) {
	const mark, opening = "Error: ", 32
	if strings.Contains(strings.ToLower(result.Content[:min(len(result.Content), opening)]), "error") {
		return
	}
	result.Content = mark + result.Content
	for i := range result.Media {
		result.Media[i].At += len(mark)
	}
}

func (d *Decoder) compaction(content *Content) {
	var changes Content
	for name := range d.Object() {
		switch string(name) {
		case "content":
			d.Parts(content)
		case "tool_changes":
			d.Parts(&changes)
		}
	}
	content.Append(&changes)
}

func (d *Decoder) toolChange(kind string, content *Content) {
	if kind == "tool_reference" {
		d.reference(d.Tag("tool_name"), content)
		return
	}
	for name := range d.Object() {
		if string(name) != "tool" {
			continue
		}
		switch form, added := d.Tag("type"), kind == "tool_addition"; {
		case form == "tool_reference" && added:
			d.reference(d.Tag("name"), content)
		case form == "tool_reference":
			content.AddText(withdrawn(d.Tag("name")))
		case form == "tool_definition" && added:
			for name := range d.Object() {
				if string(name) == "definition" {
					d.Load(d.AnthropicTool(nil), content)
				}
			}
		default:
			d.LeaveOut(cmp.Or(form, kind))
		}
	}
}

func withdrawn(name string) string { return "The tool " + name + " can no longer be called." }

// reference writes a deferred tool's definition where it is loaded, which leaves the prompt before it unchanged.
// A later reference only names the tool, so that a small request cannot expand into a huge prompt.
func (d *Decoder) reference(name string, content *Content) {
	d.NeedTools()
	switch tool := d.Toolbox.Find("", name); {
	case tool == nil:
		content.AddText("The tool " + name + " is not available.")
	case d.Toolbox.Loaded(tool.Name):
		content.AddText("The tool " + name + ", defined above, can be called.")
	default:
		d.Load([]Declaration{{Ref: ToolRef{Name: name}, Tool: *tool}}, content)
	}
}

// AnthropicTool is Tool for Messages. It leaves out the tools of Anthropic's own types,
// which run on its servers, or have schemas that only its models know.
func (d *Decoder) AnthropicTool(declared []Declaration) []Declaration {
	kind := d.Tag("type")
	if kind == "" || kind == "custom" || kind == "function" {
		return append(declared, d.Declaration(Function))
	}
	d.LeaveOut(kind)
	return declared
}
