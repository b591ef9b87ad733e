package prompt

import (
	"math"
	"strconv"

	"gasket/chat"
	"gasket/internal/codec/jsontree"
	"gasket/internal/format/origin"
)

// Inkling is Thinking Machines' format, as their tml-renderers library writes it. Its prompt has no
// header for the reply: the model writes <|message_model|> itself.
func Inkling(files Files) (Renderer, error) {
	// Some releases of the vocabulary never gave this token its name.
	if unnamed := "<|unused_200024|>"; files.HasToken != nil && files.HasToken(unnamed) {
		return inklingRenderer{toolsToken: unnamed}, nil
	}
	return inklingRenderer{toolsToken: "<|content_xml|>"}, nil
}

const inklingEnd = "<|end_message|>"

var inklingEfforts = map[string]string{"minimal": "0.1", "low": "0.2", "medium": "0.7", "high": "0.9", "xhigh": "0.99", "max": "0.99"}

type inklingRenderer struct {
	toolsToken string
}

// Reasoning gives the effort as a number from 0 to 1, or none if the request leaves it to the model.
func (inklingRenderer) Reasoning(req *chat.Request) (on bool, effort string) {
	asked, level := Thinking(req)
	if asked != nil && !*asked {
		return false, "0"
	}
	if number, err := strconv.ParseFloat(level, 64); err == nil && number >= 0 && number <= 1 {
		return number > 0, strconv.FormatFloat(math.Round(number*100)/100, 'f', -1, 64)
	}
	return true, inklingEfforts[level]
}

func (r inklingRenderer) Render(req *chat.Request) (origin.Text, error) {
	if err := checkSwitches(req.TemplateArgs); err != nil {
		return origin.Text{}, err
	}
	d := inklingDraft{newDraft(req)}
	d.tools(r.toolsToken, listedTools(req))
	for ; len(d.messages) > 0 && d.messages[0].Role == chat.System; d.messages = d.messages[1:] {
		if m := &d.messages[0]; m.Content != "" {
			d.text("<|message_system|>", m.Name, m.Content, inklingEnd)
		}
	}
	if _, effort := r.Reasoning(req); effort != "" {
		d.Trusted("<|message_system|><|content_text|>Thinking effort level: " + effort + inklingEnd)
	}
	d.orderResults()
	called := calledTools{}
	for i := range d.messages {
		m, end := &d.messages[i], inklingEnd
		if d.leftOpen(i) {
			end = ""
		}
		switch m.Role {
		case chat.System:
			d.text("<|message_system|>", m.Name, m.Content, end)
		case chat.Assistant:
			called.add(m.Calls)
			d.assistant(m, d.leftOpen(i))
		case chat.ToolResult:
			d.text("<|message_tool|>", called.of(m), m.Content, end)
		default:
			d.text("<|message_user|>", m.Name, m.Content, end)
		}
	}
	return d.Text(), nil
}

type inklingDraft struct{ *draft }

func (d inklingDraft) text(role, name, text, end string) {
	d.between(role, name, "")
	d.between("<|content_text|>", text, end)
}

func (d inklingDraft) tools(token string, tools []chat.Tool) {
	if len(tools) == 0 {
		return
	}
	list := &jsontree.Value{Kind: jsontree.Array}
	for _, tool := range tools {
		list.Items = append(list.Items, jsontree.NewObject(jsontree.NewString("description", tool.Description), jsontree.NewString("name", tool.Name),
			schemaNode(tool.Parameters).Named("parameters"), jsontree.NewString("type", "function")))
	}
	list.SortKeys(true)
	d.between("<|message_system|>tool_declare"+token, jsontree.Serde.Text(list), inklingEnd)
}

// assistant writes no speaker's name: in the model's own messages, that place is for the tool that it calls.
func (d inklingDraft) assistant(m *chat.Message, open bool) {
	if m.Reasoning != "" {
		d.between("<|message_model|><|content_thinking|>", m.Reasoning, "")
		if open && m.Content == "" {
			return
		}
		d.Trusted(inklingEnd)
	}
	if m.Content != "" || m.Reasoning == "" && len(m.Calls) == 0 {
		d.between("<|message_model|><|content_text|>", m.Content, "")
		if open {
			return
		}
		d.Trusted(inklingEnd)
	}
	for _, call := range m.Calls {
		arguments := argumentsNode(call.Arguments).Named("args")
		arguments.SortKeys(false)
		d.between("<|message_model|>", call.Name, "")
		d.between("<|content_invoke_tool_json|>", jsontree.OldSerde.Text(jsontree.NewObject(jsontree.NewString("name", call.Name), arguments)), inklingEnd)
	}
	d.Trusted("<|content_model_end_sampling|>")
}
