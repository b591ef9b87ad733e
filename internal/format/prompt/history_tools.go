package prompt

import (
	"cmp"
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

// writeCalls puts calls and results into the text of messages. A call that is a message of its own
// cannot stand inside another, so it becomes prose.
func (h *history) writeCalls() {
	prose := spec.Plain().Prompt.ToolText
	text, inMarkup := cmp.Or(h.family.ToolText, prose), h.dialect.HasCalls() && h.dialect.Messages == nil
	earlier := 0
	for i := range h.entries {
		e := &h.entries[i]
		calls := slices.Clone(e.Calls)
		if h.traits.quietCalls && e.Content == "" {
			earlier += len(calls)
			continue
		}
		e.wroteCalls = len(calls) > 0 && h.traits.ownResults
		for j, call := range calls {
			if calls[j].Arguments = jinja.JSON(h.callArguments(call)); !inMarkup {
				spec.Expand(e.continuing("\n"), cmp.Or(text.Call, prose.Call), "{name}", call.Name, "{arguments}", calls[j].Arguments)
			}
		}
		if len(calls) > 0 && inMarkup {
			h.dialect.AppendCalls(e.continuing(h.dialect.Calls.Lead), calls, earlier)
		}
		e.Calls, earlier = nil, earlier+len(calls)
		if result := e.Content; e.Role == chat.ToolResult && !h.traits.ownResults {
			e.Content, e.Name = "", ""
			spec.Expand(e.writer(), text.Result, "{result}", result)
		}
	}
	if h.traits.ownResults {
		return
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

// splitCalls gives each call a message of its own, with its results after it. The results are in the order of the calls.
func (h *history) splitCalls() {
	split := make([]historyEntry, 0, len(h.entries))
	for rest := h.entries; len(rest) > 0; {
		e := rest[0]
		for rest = rest[1:]; len(e.Calls) > 1; {
			next := historyEntry{Message: chat.Message{Role: e.Role, Name: e.Name, Calls: e.Calls[1:]}}
			e.Calls = e.Calls[:1]
			split = append(split, e)
			for len(rest) > 0 && rest[0].Role == chat.ToolResult && rest[0].CallID == e.Calls[0].ID {
				split, rest = append(split, rest[0]), rest[1:]
			}
			e = next
		}
		split = append(split, e)
	}
	h.entries = split
}
