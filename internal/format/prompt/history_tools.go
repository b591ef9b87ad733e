package prompt

import (
	"slices"
	"strings"

	"gasket/chat"
	"gasket/internal/format/jinja"
	"gasket/internal/format/spec"
)

func (h *history) writeTools(text *spec.ToolText, functions []*jinja.Dict) {
	if len(functions) == 0 {
		return
	}
	if len(h.entries) == 0 || h.entries[0].Role != chat.System {
		h.entries = slices.Insert(h.entries, 0, historyEntry{Message: chat.Message{Role: chat.System}})
	}
	lines := make([]string, len(functions))
	for i, function := range functions {
		lines[i] = jinja.JSON(templateTool(function))
	}
	spec.Expand(h.entries[0].continuing(historyParagraph), text.List, "{tools}", strings.Join(lines, "\n"))
}

func (h *history) writeCalls(text *spec.ToolText) {
	earlier := 0
	for i := range h.entries {
		e := &h.entries[i]
		calls := slices.Clone(e.Calls)
		for j, call := range calls {
			if calls[j].Arguments = jinja.JSON(h.callArguments(call)); !h.dialect.HasCalls() {
				spec.Expand(e.continuing("\n"), text.Call, "{name}", call.Name, "{arguments}", calls[j].Arguments)
			}
		}
		if len(calls) > 0 && h.dialect.HasCalls() {
			h.dialect.AppendCalls(e.continuing(h.dialect.Calls.Lead), calls, earlier)
		}
		e.Calls, earlier = nil, earlier+len(calls)
		if result := e.Content; e.Role == chat.ToolResult {
			e.Content, e.Name = "", ""
			spec.Expand(e.writer(), text.Result, "{result}", result)
		}
	}
	h.merge("\n", func(previous, next *historyEntry) bool {
		return previous.Role == chat.ToolResult && next.Role == chat.ToolResult
	})
	for i := range h.entries {
		if e := &h.entries[i]; e.Role == chat.ToolResult {
			e.Role = chat.User
		}
	}
}
