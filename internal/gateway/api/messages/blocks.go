package messages

import (
	"cmp"
	"strings"

	"gasket/chat"
	"gasket/internal/gateway/api"
)

// blocks reads content: a string, or blocks. It gives text to text, and calls other at each block of another type.
func (d *decoder) blocks(text func(string), other func(kind string)) {
	switch d.Peek() {
	case '"':
		text(d.String())
	case '[':
		for range d.Array() {
			if kind := d.Tag("type"); kind == "text" || kind == "" {
				text(d.textBlock())
			} else {
				other(kind)
			}
		}
	default:
		d.Expected("a string or an array of blocks")
	}
}

func (d *decoder) textBlock() (text string) {
	if d.Peek() == '"' {
		return d.String()
	}
	found := false
	for name := range d.Object() {
		if string(name) == "text" {
			text, found = d.String(), true
		}
	}
	d.Require(found, "text")
	return text
}

func (d *decoder) message() {
	assistant := d.Tag("role") == "assistant"
	var role chat.Role
	var content api.Content
	hasContent, before := false, len(d.History.Messages)
	for name := range d.Object() {
		switch string(name) {
		case "role":
			role = d.Role()
		case "content":
			if hasContent = true; assistant {
				d.assistantContent()
			} else {
				d.userContent(&content)
			}
		}
	}
	d.Require(role != "", "role")
	d.Require(hasContent || role != chat.User, "content")
	onlyResults := len(d.History.Messages) > before
	if !assistant && (!content.Empty() || role == chat.User && !onlyResults) {
		d.History.Add(content.Message(role))
	}
}

func (d *decoder) assistantContent() {
	var text api.Content
	flush := func() {
		d.History.Say(text.Text())
		text = api.Content{}
	}
	d.blocks(text.AddText, func(kind string) {
		switch kind {
		case "thinking":
			flush()
			d.thinking()
		case "tool_use":
			flush()
			d.toolUse()
		case "compaction":
			text.AddText(d.Tag("content"))
		}
	})
	flush()
}

func (d *decoder) thinking() {
	var text, signature string
	for name := range d.Object() {
		switch string(name) {
		case "thinking":
			text = d.String()
		case "signature":
			if text == "" && d.Peek() == '"' {
				signature = d.String()
			}
		}
	}
	if text == "" {
		text = api.Unseal(signature)
	}
	d.History.Think(text)
}

func (d *decoder) toolUse() {
	call := chat.Call{Arguments: api.NoArguments}
	for name := range d.Object() {
		switch string(name) {
		case "id":
			call.ID = d.String()
		case "name":
			call.Name = d.String()
		case "input":
			call.Arguments = d.Arguments()
		}
	}
	d.Require(call.Name != "", "name")
	d.History.Call(call)
}

// userContent adds each result to the history at once, so that it comes before the message's own text.
func (d *decoder) userContent(content *api.Content) {
	d.blocks(content.AddText, func(kind string) {
		if kind == "tool_result" {
			d.toolResult()
		} else {
			d.attachment(kind, content)
		}
	})
}

func (d *decoder) toolResult() {
	var callID string
	var content api.Content
	isError := false
	for name := range d.Object() {
		switch string(name) {
		case "tool_use_id":
			callID = d.String()
		case "is_error":
			isError = d.Bool()
		case "content":
			d.blocks(content.AddText, func(kind string) { d.attachment(kind, &content) })
		}
	}
	d.History.Result(callID, &content)
	if isError {
		markFailed(&d.History.Messages[len(d.History.Messages)-1])
	}
}

// markFailed says in words that a tool failed, unless its result starts by saying so: no model's format has the flag.
func markFailed(result *chat.Message) {
	const mark, opening = "Error: ", 32
	if strings.Contains(strings.ToLower(result.Content[:min(len(result.Content), opening)]), "error") {
		return
	}
	result.Content = mark + result.Content
	for i := range result.Media {
		result.Media[i].At += len(mark)
	}
}

// attachment reads a block that is not plain text. Those of unknown types are left out.
func (d *decoder) attachment(kind string, content *api.Content) {
	switch kind {
	case "image":
		d.document(chat.Image, content)
	case "document", "search_result":
		d.document(chat.File, content)
	case "tool_reference":
		d.reference(d.Tag("tool_name"), content)
	case "tool_addition", "tool_removal":
		for name := range d.Object() {
			if string(name) == "tool" {
				d.toolChange(kind == "tool_addition", content)
			}
		}
	}
}

func (d *decoder) document(kind chat.MediaKind, content *api.Content) {
	var title string
	var text api.Content
	var url *string
	for name := range d.Object() {
		switch string(name) {
		case "title":
			title = d.String()
		case "content":
			d.blocks(text.AddText, func(string) {})
		case "source":
			if d.Peek() == '{' {
				url = d.source(&text)
			}
		}
	}
	content.AddText(title)
	content.AddText(text.Text())
	if url != nil {
		content.AddMedia(kind, *url)
	}
}

// source adds a source that is text to text, and returns the URL of any other.
func (d *decoder) source(text *api.Content) *string {
	var kind, mediaType, data, url string
	for name := range d.Object() {
		switch string(name) {
		case "type":
			kind = d.String()
		case "media_type":
			mediaType = d.String()
		case "data":
			data = d.String()
		case "url":
			url = d.String()
		case "content":
			d.blocks(text.AddText, func(string) {})
		}
	}
	switch kind {
	case "text", "content":
		text.AddText(data)
		return nil
	case "base64":
		url = api.DataURI(cmp.Or(mediaType, "application/octet-stream"), data)
	}
	return &url
}

// reference writes a deferred tool's definition where it is loaded, which leaves the prompt before it unchanged.
// A later reference only names the tool, so that a small request cannot expand into a huge prompt.
func (d *decoder) reference(name string, content *api.Content) {
	d.NeedTools()
	switch tool := d.Toolbox.Find("", name); {
	case tool == nil:
		content.AddText("The tool " + name + " is not available.")
	case d.Toolbox.Loaded(tool.Name):
		content.AddText("The tool " + name + ", defined above, can be called.")
	default:
		d.Load([]api.Declaration{{Ref: api.ToolRef{Name: name}, Tool: *tool}}, content)
	}
}

func (d *decoder) toolChange(added bool, content *api.Content) {
	switch kind := d.Tag("type"); {
	case kind == "tool_reference" && added:
		d.reference(d.Tag("name"), content)
	case kind == "tool_reference":
		content.AddText("The tool " + d.Tag("name") + " can no longer be called.")
	case kind == "tool_definition" && added:
		for name := range d.Object() {
			if string(name) == "definition" && isClientTool(d.Tag("type")) {
				d.Load([]api.Declaration{d.Declaration(api.Function)}, content)
			}
		}
	}
}
