package prompt

import (
	"slices"
	"strconv"
	"strings"

	"gasket/chat"
	"gasket/internal/codec/jsontree"
	"gasket/internal/format/origin"
)

// DeepSeekV4 is the format of DeepSeek V4, as deepseek-recipe 0.2.0 writes it.
func DeepSeekV4(Files) (Renderer, error) { return dsmlV4Renderer{}, nil }

// DeepSeekV41 is the format of DeepSeek V4.1, as deepseek-recipe 0.2.0 writes it.
func DeepSeekV41(Files) (Renderer, error) { return dsmlV41Renderer{}, nil }

var (
	dsmlV4Syntax  = &dsmlSyntax{open: "<｜DSML｜", close: "</｜DSML｜", block: "tool_calls", json: jsontree.SpacedSerde}
	dsmlV41Syntax = &dsmlSyntax{open: "<｜DSML｜ ", close: "</｜DSML｜ ", block: "calls", json: jsontree.Python, blankLine: true}

	dsmlV4Tools, dsmlV41Tools = dsmlV4Syntax.spell(dsmlToolsText), dsmlV41Syntax.spell(dsmlToolsText)
)

// These texts are DeepSeek's.
const (
	dsmlToolsText = `

## Tools

You have access to a set of tools to help answer the user's question. You can invoke tools by writing a "{<{block}>" block like the following:

{<{block}>
{<invoke name="$TOOL_NAME">
{<parameter name="$PARAMETER_NAME" string="true|false">$PARAMETER_VALUE{/parameter>
...
{/invoke>
{<invoke name="$TOOL_NAME2">
...
{/invoke>
{/{block}>

String parameters should be specified as is and set ` + "`string=\"true\"`" +
		`. For all other types (numbers, booleans, arrays, objects), pass the value in JSON format and set ` + "`string=\"false\"`" + `.

If thinking_mode is enabled (triggered by <think>), you MUST output your complete reasoning inside <think>...</think> BEFORE any tool calls or final response.

Otherwise, output directly after </think> with tool calls or final response.

### Available Tool Schemas

`
	dsmlHighEffort = `Reasoning Effort: Absolute maximum with no shortcuts permitted.
You MUST be very thorough in your thinking and comprehensively decompose the problem to resolve the root cause, rigorously stress-testing your logic against all potential paths, edge cases, and adversarial scenarios.
Explicitly write out your entire deliberation process, documenting every intermediate step, considered alternative, and rejected hypothesis to ensure absolutely no assumption is left unchecked.

`
	dsmlMaxEffort = `Reasoning Effort: Beyond maximum — exhaustive, relentless, and uncompromising.
You MUST reason with the utmost depth and rigor, leaving absolutely nothing to chance: exhaustively decompose the problem into its most fundamental components, trace every causal chain to its root, and resolve the underlying cause rather than any surface symptom.
Do not stop reasoning until you have independently verified the solution from multiple angles and are certain that no assumption remains unchecked and no error remains undiscovered.

`
)

type dsmlV4Renderer struct{}

// Reasoning is on unless the request switches it off, at the effort low, high or max.
func (dsmlV4Renderer) Reasoning(req *chat.Request) (on bool, effort string) {
	switch asked, effort := Thinking(req); {
	case asked != nil && !*asked:
		return false, ""
	case effort == "minimal", effort == "low":
		return true, "low"
	case effort == "max", effort == "ultra":
		return true, "max"
	}
	return true, "high"
}

func (r dsmlV4Renderer) Render(req *chat.Request) (origin.Text, error) {
	if err := checkSwitches(req.TemplateArgs); err != nil {
		return origin.Text{}, err
	}
	thinking, effort := r.Reasoning(req)
	d := dsmlV4Draft{&dsmlDraft{draft: newDraft(req), dsmlSyntax: dsmlV4Syntax, thinking: thinking}}
	d.Trusted(dsmlBegin)
	switch effort {
	case "high":
		d.Trusted(dsmlHighEffort)
	case "max":
		d.Trusted(dsmlMaxEffort)
	}
	d.Untrusted(strings.Join(d.takeInstructions(), "\n\n"))
	tools, declared := dsmlTools(req)
	if declared {
		d.tools(dsmlV4Tools, tools)
	}
	switch req.Format.Kind {
	case chat.FormatJSONObject:
		d.Trusted("\n\nYou are a helpful assistant designed to output JSON.\n## Response Format:\n\nReply with JSON object ONLY.")
	case chat.FormatJSONSchema:
		d.responseFormat(schemaNode(req.Format.Schema))
	}
	d.sortByCallID()
	d.turns(declared)
	return d.Text(), nil
}

type dsmlV4Draft struct{ *dsmlDraft }

func (d dsmlV4Draft) tools(introduction string, tools []chat.Tool) {
	d.Trusted(introduction)
	for _, tool := range tools {
		d.value(jsontree.NewObject(jsontree.NewString("name", tool.Name), jsontree.NewString("description", tool.Description),
			schemaNode(tool.Parameters).Named("parameters")))
		d.Trusted("\n")
	}
	d.Trusted("\nYou MUST strictly follow the above defined tool name and parameter schemas to invoke tool calls.\n")
}

// sortByCallID sorts calls and results by id, which is how V4 pairs them.
func (d dsmlV4Draft) sortByCallID() {
	byID := func(a, b chat.Call) int { return strings.Compare(a.ID, b.ID) }
	if slices.ContainsFunc(d.messages, func(m chat.Message) bool { return !slices.IsSortedFunc(m.Calls, byID) }) {
		d.messages = slices.Clone(d.messages)
		for i := range d.messages {
			d.messages[i].Calls = slices.SortedStableFunc(slices.Values(d.messages[i].Calls), byID)
		}
	}
	d.orderResults()
}

func (d dsmlV4Draft) turns(keepReasoning bool) {
	previous := chat.System
	// said is where the text of the open run of user messages begins.
	said := 0
	for i := range d.messages {
		switch m := &d.messages[i]; {
		case m.Role == chat.Assistant:
			d.Trusted(dsmlAssistant)
			d.reply(i, keepReasoning)
			previous = m.Role
		case m.Role == chat.ToolResult:
			d.userPart(previous == chat.ToolResult)
			d.between("<tool_result>", m.Content, "</tool_result>")
			previous = m.Role
		case m.Content == "" && (m.Role == chat.System || previous == chat.User):
		default:
			if previous != chat.User {
				d.userPart(previous == chat.ToolResult)
				said = d.Len()
			} else if d.Len() > said {
				d.userPart(true)
			}
			if m.Role == chat.System {
				d.reminder(m.Content)
			} else {
				d.Untrusted(m.Content)
			}
			previous = chat.User
		}
	}
	d.header()
}

// userPart opens a user's turn, or goes on with the open one.
func (d dsmlV4Draft) userPart(sameTurn bool) {
	if sameTurn {
		d.Trusted("\n\n")
	} else {
		d.Trusted(dsmlUser)
	}
}

func (d dsmlV4Draft) header() {
	if d.ending == chat.NewMessage {
		d.Trusted(dsmlAssistant)
		d.thinkMarker()
	}
}

type dsmlV41Renderer struct{}

// Reasoning is as V4's, with the effort as a number from 1 to 100.
func (dsmlV41Renderer) Reasoning(req *chat.Request) (on bool, effort string) {
	on, level := dsmlV4Renderer{}.Reasoning(req)
	_, asked := Thinking(req)
	switch number, err := strconv.Atoi(asked); {
	case !on:
		return false, ""
	case err == nil:
		return true, strconv.Itoa(min(max(number, 1), 100))
	case level == "low":
		return true, "50"
	case level == "max":
		return true, "100"
	}
	return true, "75"
}

func (r dsmlV41Renderer) Render(req *chat.Request) (origin.Text, error) {
	if err := checkSwitches(req.TemplateArgs); err != nil {
		return origin.Text{}, err
	}
	thinking, effort := r.Reasoning(req)
	d := dsmlV41Draft{dsmlV4Draft{&dsmlDraft{draft: newDraft(req), dsmlSyntax: dsmlV41Syntax, thinking: thinking}}}
	instructions := d.takeInstructions()
	tools, declared := dsmlTools(req)
	format := req.Format.Kind
	d.Trusted(dsmlBegin)
	if thinking || len(instructions) > 0 || declared || format == chat.FormatJSONObject || format == chat.FormatJSONSchema {
		d.Trusted(dsmlSystem)
	}
	if thinking {
		d.trusted("Reasoning Effort: ", effort, " (range 1-100, the higher the value, the more thorough the reasoning)\n\n")
	}
	if len(instructions) > 0 {
		d.Untrusted(instructions[0])
		instructions = instructions[1:]
	}
	if declared {
		d.tools(dsmlV41Tools, tools)
	}
	switch format {
	case chat.FormatJSONObject:
		d.responseFormat(jsontree.NewObject(jsontree.NewString("type", "json_object")))
	case chat.FormatJSONSchema:
		d.responseFormat(schemaNode(req.Format.Schema))
	}
	for _, text := range instructions {
		d.between(dsmlSystem, text, "")
	}
	d.orderResults()
	d.turns(declared)
	return d.Text(), nil
}

type dsmlV41Draft struct{ dsmlV4Draft }

func (d dsmlV41Draft) turns(keepReasoning bool) {
	inUserTurn := false
	for i := range d.messages {
		m := &d.messages[i]
		switch m.Role {
		case chat.System:
			if m.Content == "" {
				continue
			}
			d.between(dsmlSystem, m.Content, "")
		case chat.Assistant:
			d.Trusted(dsmlAssistant)
			d.reply(i, keepReasoning)
		case chat.ToolResult:
			d.userPart(inUserTurn)
			d.between("<tool_result>", m.Content, "</tool_result>")
		default:
			d.userPart(inUserTurn)
			d.Untrusted(m.Content)
		}
		inUserTurn = m.Role != chat.System && m.Role != chat.Assistant
	}
	d.header()
}
