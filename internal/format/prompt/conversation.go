package prompt

import (
	"slices"
	"strings"

	"gasket/chat"
	"gasket/internal/codec/jsontree"
	"gasket/internal/format/origin"
)

// draft is a prompt that a renderer in Go is writing.
type draft struct {
	origin.Builder
	messages []chat.Message
	// ending is what the request asked for, or NewMessage if it has nothing that could be continued.
	ending chat.Ending
}

func newDraft(req *chat.Request) *draft {
	d := &draft{messages: pairResults(req.Messages), ending: req.Ending}
	if last := len(d.messages) - 1; d.ending == chat.ContinueMessage {
		switch {
		case last < 0 || len(d.messages[last].Calls) > 0:
			d.ending = chat.NewMessage
		case d.messages[last].Role == chat.Assistant && d.messages[last].Content == "" && d.messages[last].Reasoning == "":
			d.messages, d.ending = d.messages[:last], chat.NewMessage
		}
	}
	d.Grow(likelyPromptSize(req))
	return d
}

// likelyPromptSize is a little more than most prompts take, so that they are written without a copy.
func likelyPromptSize(req *chat.Request) int {
	const fixedText, framing = 2048, 128
	size := fixedText + len(req.Format.Schema)
	for i := range req.Tools {
		if tool := &req.Tools[i]; !tool.Deferred {
			size += framing + len(tool.Description) + len(tool.Parameters)*9/8
		}
	}
	for i := range req.Messages {
		m := &req.Messages[i]
		size += framing + len(m.Content) + len(m.Reasoning)
		for _, call := range m.Calls {
			size += 3*framing + len(call.Arguments)
		}
	}
	return size
}

// leftOpen reports whether the model is to go on with message i.
func (d *draft) leftOpen(i int) bool {
	return d.ending == chat.ContinueMessage && i == len(d.messages)-1
}

// between writes text from the request between two pieces of the format.
func (d *draft) between(before, untrusted, after string) {
	d.Trusted(before)
	d.Untrusted(untrusted)
	d.Trusted(after)
}

// takeInstructions removes the system messages that open the conversation, and returns those that have text.
func (d *draft) takeInstructions() []string {
	return d.takeInstructionsIf(func(*chat.Message) bool { return true })
}

// takeNamedInstructions is for formats that show a speaker's name. It stops where the speaker changes.
func (d *draft) takeNamedInstructions() (name string, texts []string) {
	if len(d.messages) > 0 && d.messages[0].Role == chat.System {
		name = d.messages[0].Name
	}
	return name, d.takeInstructionsIf(func(m *chat.Message) bool { return m.Name == name })
}

func (d *draft) takeInstructionsIf(belongs func(*chat.Message) bool) []string {
	var texts []string
	for len(d.messages) > 0 && d.messages[0].Role == chat.System && belongs(&d.messages[0]) {
		if text := d.messages[0].Content; text != "" {
			texts = append(texts, text)
		}
		d.messages = d.messages[1:]
	}
	return texts
}

// listedTools returns the tools that the prompt describes.
func listedTools(req *chat.Request) []chat.Tool {
	deferred := func(tool chat.Tool) bool { return tool.Deferred }
	if !slices.ContainsFunc(req.Tools, deferred) {
		return req.Tools
	}
	return slices.DeleteFunc(slices.Clone(req.Tools), deferred)
}

// argumentsNode reads the arguments of a call in a history. Whatever is not an object
// becomes one string argument, as in DeepSeek's encoders, so that none of it is lost.
func argumentsNode(arguments string) *jsontree.Value {
	if node := jsontree.Parse(arguments); node.Is(jsontree.Object) {
		return node
	}
	if strings.TrimSpace(arguments) == "" {
		return jsontree.NewObject()
	}
	return jsontree.NewObject(jsontree.NewString("arguments", arguments))
}

// schemaNode reads a schema, which is {} where there is none.
func schemaNode(schema []byte) *jsontree.Value {
	if node := jsontree.Parse(string(schema)); node.Is(^jsontree.Null) {
		return node
	}
	return jsontree.NewObject()
}
