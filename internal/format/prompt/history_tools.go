package prompt

import (
	"slices"

	"gasket/chat"
	"gasket/internal/format/jinja"
)

// ToolText writes tools, calls and results into the text of messages, for a template that has no place for them.
type ToolText struct {
	// ListOpen and ListClose surround the tools, one line of JSON each, after the system message.
	ListOpen, ListClose string
	// A call is CallOpen, its name, CallArguments, its arguments as JSON, and CallClose.
	CallOpen, CallArguments, CallClose string
	// ResultOpen and ResultClose surround a result, in a user's message that AfterResults ends.
	ResultOpen, ResultClose, AfterResults string
}

func (h *history) writeTools(text *ToolText, functions []*jinja.Dict) {
	if len(functions) == 0 {
		return
	}
	if len(h.entries) == 0 || h.entries[0].Role != chat.System {
		h.entries = slices.Insert(h.entries, 0, historyEntry{Message: chat.Message{Role: chat.System}})
	}
	w := h.entries[0].continuing(historyParagraph)
	w.Trusted(text.ListOpen)
	for _, function := range functions {
		w.Untrusted(jinja.JSON(templateTool(function)))
		w.Trusted("\n")
	}
	w.Trusted(text.ListClose)
}

func (h *history) writeCalls(text *ToolText) {
	for i := range h.entries {
		e := &h.entries[i]
		for _, call := range e.Calls {
			w := e.continuing("\n")
			w.Trusted(text.CallOpen)
			w.Untrusted(call.Name)
			w.Trusted(text.CallArguments)
			w.Untrusted(jinja.JSON(h.callArguments(call)))
			w.Trusted(text.CallClose)
		}
		e.Calls = nil
		if result := e.Content; e.Role == chat.ToolResult {
			e.Content, e.Name = "", ""
			w := e.writer()
			w.Trusted(text.ResultOpen)
			w.Untrusted(result)
			w.Trusted(text.ResultClose)
		}
	}
	h.merge("\n", func(previous, next *historyEntry) bool {
		return previous.Role == chat.ToolResult && next.Role == chat.ToolResult
	})
	for i := range h.entries {
		if e := &h.entries[i]; e.Role == chat.ToolResult {
			e.Role = chat.User
			e.writer().Trusted(text.AfterResults)
		}
	}
}
