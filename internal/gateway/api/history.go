package api

import (
	"strings"

	"gasket/chat"
)

// Content gathers the parts of one message. A string and a single text part come out the same.
type Content struct {
	texts []string
	size  int
	media []chat.Media
}

const partSeparator = "\n"

// AddText adds a text part. Parts are joined by a line break, as vLLM joins them.
func (c *Content) AddText(text string) {
	if text == "" {
		return
	}
	if len(c.texts) > 0 {
		c.size += len(partSeparator)
	}
	c.texts, c.size = append(c.texts, text), c.size+len(text)
}

// AddMedia adds a part that is not text.
func (c *Content) AddMedia(kind chat.MediaKind, url string) {
	c.media = append(c.media, chat.Media{Kind: kind, URL: url, At: c.size})
}

// Empty reports whether nothing has been added.
func (c *Content) Empty() bool { return len(c.texts) == 0 && len(c.media) == 0 }

// Text joins the text parts.
func (c *Content) Text() string { return strings.Join(c.texts, partSeparator) }

// Message returns the parts as a message.
func (c *Content) Message(role chat.Role) chat.Message {
	return chat.Message{Role: role, Content: c.Text(), Media: c.media}
}

// DataURI wraps base64 data.
func DataURI(mediaType, data string) string { return "data:" + mediaType + ";base64," + data }

// History builds a conversation. Responses and Messages spread one assistant message
// over several items or blocks, which Think, Say and Call put together again.
type History struct {
	Messages []chat.Message
	// replied records that the model has spoken, so a prompt exists that later ones should extend.
	replied bool
	// said records that the last thing added was the assistant's text.
	said bool
	// reasoning and content grow the last message in linear time.
	reasoning, content strings.Builder
}

// Add appends a whole message.
func (h *History) Add(message chat.Message) {
	h.Messages = append(h.Messages, message)
	h.replied = h.replied || message.Role == chat.Assistant
	h.said = false
	h.reasoning.Reset()
	h.content.Reset()
}

// Instruct puts the request's own system prompt first, wherever in the request it stood.
func (h *History) Instruct(text string) {
	if text != "" && len(h.Messages) > 0 {
		h.Messages = append([]chat.Message{{Role: chat.System, Content: text}}, h.Messages...)
	}
}

func (h *History) assistant() *chat.Message {
	if len(h.Messages) == 0 || h.Messages[len(h.Messages)-1].Role != chat.Assistant {
		h.Add(chat.Message{Role: chat.Assistant})
	}
	h.said = false
	return &h.Messages[len(h.Messages)-1]
}

// Think adds reasoning to the assistant's message.
func (h *History) Think(text string) {
	if text != "" {
		extend(&h.assistant().Reasoning, &h.reasoning, text)
	}
}

// Say adds text to the assistant's message. Text straight after text starts another, since no reply is split that way.
func (h *History) Say(text string) {
	if text == "" {
		return
	}
	if h.said {
		h.Add(chat.Message{Role: chat.Assistant})
	}
	extend(&h.assistant().Content, &h.content, text)
	h.said = true
}

// Call adds a call to the assistant's message.
func (h *History) Call(call chat.Call) {
	message := h.assistant()
	message.Calls = append(message.Calls, call)
}

// Result adds a tool's result.
func (h *History) Result(callID string, content *Content) {
	message := content.Message(chat.ToolResult)
	message.CallID = callID
	h.Add(message)
}

// extend copies nothing for the first piece, which is nearly always the only one.
func extend(field *string, joined *strings.Builder, text string) {
	if *field == "" {
		*field = text
		return
	}
	if joined.Len() == 0 {
		joined.WriteString(*field)
	}
	joined.WriteString(text)
	*field = joined.String()
}
