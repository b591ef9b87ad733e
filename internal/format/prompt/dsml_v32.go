package prompt

import (
	"strings"

	"gasket/chat"
	"gasket/internal/codec/jsontree"
	"gasket/internal/format/origin"
)

// DeepSeekV32 is the format of DeepSeek V3.2, as the encoder in the model's repository writes it.
func DeepSeekV32(Files) (Renderer, error) { return dsmlV32Renderer{}, nil }

var dsmlV32Syntax = &dsmlSyntax{open: "<｜DSML｜", close: "</｜DSML｜", block: "function_calls", json: jsontree.Python, blankLine: true}

// dsmlV32Tools is DeepSeek's fixed text.
var dsmlV32Tools = dsmlV32Syntax.spell(`

## Tools

You have access to a set of tools you can use to answer the user's question.
You can invoke functions by writing a "{<{block}>" block like the following as part of your reply to the user:
{<{block}>
{<invoke name="$FUNCTION_NAME">
{<parameter name="$PARAMETER_NAME" string="true|false">$PARAMETER_VALUE{/parameter>
...
{/invoke>
{<invoke name="$FUNCTION_NAME2">
...
{/invoke>
{/{block}>

String and scalar parameters should be specified as is without any escaping or quotes, while lists and objects should use JSON format. The "string" attribute should be set to "true" for string type parameters and "false" for other types (numbers, booleans, arrays, objects).

If the thinking_mode is enabled, then after function results you should strongly consider outputting a thinking block. Here is an example:

{<{block}>
...
{/{block}>

<function_results>
...
</function_results>

<think>...thinking about results</think>

Here are the functions available in JSONSchema format:
<functions>
`)

type dsmlV32Renderer struct{}

// Reasoning is off unless the request asks for it, and has no levels.
func (dsmlV32Renderer) Reasoning(req *chat.Request) (on bool, effort string) {
	asked, _ := Thinking(req)
	return asked != nil && *asked, ""
}

func (r dsmlV32Renderer) Render(req *chat.Request) (origin.Text, error) {
	if err := checkSwitches(req.TemplateArgs); err != nil {
		return origin.Text{}, err
	}
	d := dsmlV32Draft{&dsmlDraft{draft: newDraft(req), dsmlSyntax: dsmlV32Syntax}}
	d.thinking, _ = r.Reasoning(req)
	d.between(dsmlBegin, strings.Join(d.takeInstructions(), "\n\n"), "")
	if tools, declared := dsmlTools(req); declared {
		d.tools(tools)
	}
	switch req.Format.Kind {
	case chat.FormatJSONObject:
		d.responseFormat(jsontree.NewObject(jsontree.NewString("type", "json_object")))
	case chat.FormatJSONSchema:
		d.responseFormat(schemaNode(req.Format.Schema))
	}
	d.orderResults()
	d.turns()
	return d.Text(), nil
}

type dsmlV32Draft struct{ *dsmlDraft }

func (d dsmlV32Draft) tools(tools []chat.Tool) {
	d.Trusted(dsmlV32Tools)
	for _, tool := range tools {
		members := []*jsontree.Value{jsontree.NewString("name", tool.Name)}
		if tool.Description != "" {
			members = append(members, jsontree.NewString("description", tool.Description))
		}
		if len(tool.Parameters) > 0 {
			members = append(members, schemaNode(tool.Parameters).Named("parameters"))
		}
		d.value(jsontree.NewObject(members...))
		d.Trusted("\n")
	}
	d.Trusted("</functions>\n")
}

func (d dsmlV32Draft) turns() {
	lastUser := -1
	for i := range d.messages {
		if d.messages[i].Role == chat.User {
			lastUser = i
		}
	}
	previous := chat.System
	for i := range d.messages {
		m := &d.messages[i]
		switch {
		case m.Role == chat.Assistant:
			d.handOver(previous)
			d.reply(i, i > lastUser)
		case m.Role == chat.ToolResult:
			if previous != chat.ToolResult {
				d.Trusted("\n\n<function_results>")
			}
			d.between("\n<result>", m.Content, "</result>")
		case m.Role != chat.System:
			d.openUser(previous)
			d.Untrusted(m.Content)
		case m.Content == "":
			continue
		case previous == chat.User:
			d.Trusted("\n\n")
			d.reminder(m.Content)
		default:
			d.openUser(previous)
			d.reminder(m.Content)
		}
		if previous = m.Role; previous == chat.System {
			previous = chat.User
		}
	}
	switch {
	case d.ending == chat.NewMessage:
		d.handOver(previous)
		d.thinkMarker()
	case d.ending == chat.NoHeader && previous == chat.ToolResult:
		d.Trusted("\n</function_results>")
	}
}

// handOver writes what stands between a message and the assistant's think marker.
func (d dsmlV32Draft) handOver(previous chat.Role) {
	if previous == chat.ToolResult {
		d.Trusted("\n</function_results>\n\n")
	} else {
		d.Trusted(dsmlAssistant)
	}
}

// openUser begins a user's turn. The encoder hands over after every question and result, answered or not.
func (d dsmlV32Draft) openUser(previous chat.Role) {
	if previous == chat.User || previous == chat.ToolResult {
		d.handOver(previous)
		d.Trusted("</think>")
	}
	d.Trusted(dsmlUser)
}
