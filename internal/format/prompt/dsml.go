package prompt

import (
	"strings"

	"gasket/chat"
	"gasket/internal/codec/jsontree"
)

// The control tokens of DeepSeek's formats. The bars are U+FF5C.
const (
	dsmlBegin     = "<｜begin▁of▁sentence｜>"
	dsmlEnd       = "<｜end▁of▁sentence｜>"
	dsmlSystem    = "<｜System｜>"
	dsmlUser      = "<｜User｜>"
	dsmlAssistant = "<｜Assistant｜>"
)

// dsmlSyntax is what tells the versions of DSML apart.
type dsmlSyntax struct {
	// open and close begin the tags, and block names the one around all calls.
	open, close, block string
	json               jsontree.Style
	// blankLine is set where a call with no arguments holds an empty line.
	blankLine bool
}

// spell fills a text that has {<, {/ and {block} in place of the parts of tags.
func (s *dsmlSyntax) spell(text string) string {
	return strings.NewReplacer("{<", s.open, "{/", s.close, "{block}", s.block).Replace(text)
}

// dsmlDraft writes what the versions have in common.
type dsmlDraft struct {
	*draft
	*dsmlSyntax
	thinking bool
	scratch  []byte
}

func (d *dsmlDraft) trusted(pieces ...string) {
	for _, piece := range pieces {
		d.Trusted(piece)
	}
}

func (d *dsmlDraft) value(value *jsontree.Value) {
	d.scratch = d.json.Append(d.scratch[:0], value)
	d.Untrusted(string(d.scratch))
}

// dsmlTools returns the tools to describe, and whether the prompt has a section for tools at all.
func dsmlTools(req *chat.Request) (tools []chat.Tool, declared bool) {
	return listedTools(req), len(req.Tools) > 0 && req.ToolChoice.Mode != chat.ChoiceNone
}

func (d *dsmlDraft) responseFormat(schema *jsontree.Value) {
	d.Trusted("\n\n## Response Format:\n\nYou MUST strictly adhere to the following schema to reply:\n")
	d.value(schema)
}

// reminder writes a late system message for the versions that have no marker for one. It stays in its place, so
// that the prompt extends the one before, and is wrapped as DeepSeek's own Messages API wraps it.
func (d *dsmlDraft) reminder(text string) {
	d.between("<system-reminder>\n", text, "\n</system-reminder>")
}

// thinkMarker ends a prompt that asks for a new message.
func (d *dsmlDraft) thinkMarker() {
	if d.thinking {
		d.Trusted("<think>")
	} else {
		d.Trusted("</think>")
	}
}

// reply writes assistant message i from its think marker on.
func (d *dsmlDraft) reply(i int, keepReasoning bool) {
	m, open := &d.messages[i], d.leftOpen(i)
	if d.thinking && (keepReasoning || open) {
		d.between("<think>", m.Reasoning, "")
		if open && m.Content == "" {
			return
		}
	}
	d.between("</think>", m.Content, "")
	if len(m.Calls) > 0 {
		d.trusted("\n\n", d.open, d.block, ">\n")
		for _, call := range m.Calls {
			d.call(call)
		}
		d.trusted(d.close, d.block, ">")
	}
	if !open {
		d.Trusted(dsmlEnd)
	}
}

func (d *dsmlDraft) call(call chat.Call) {
	d.Trusted(d.open)
	d.between(`invoke name="`, call.Name, "\">\n")
	arguments := argumentsNode(call.Arguments).Items
	if len(arguments) == 0 && d.blankLine {
		d.Trusted("\n")
	}
	for _, argument := range arguments {
		d.Trusted(d.open)
		d.between(`parameter name="`, argument.Key, `" string="`)
		if argument.Is(jsontree.String) {
			d.between(`true">`, argument.Text, "")
		} else {
			d.Trusted(`false">`)
			d.value(argument)
		}
		d.trusted(d.close, "parameter>\n")
	}
	d.trusted(d.close, "invoke>\n")
}
