package prompt

import (
	"cmp"
	"strings"
	"time"

	"gasket/chat"
	"gasket/internal/codec/jsontree"
	"gasket/internal/format/origin"
)

// Harmony returns OpenAI's format for gpt-oss, byte for byte as the openai-harmony library writes it.
// The prompt's date comes from now, unless the template argument current_date gives one.
func Harmony(now func() time.Time) Format {
	return func(Files) (Renderer, error) { return harmonyRenderer{now: now}, nil }
}

const harmonyIdentity = "You are ChatGPT, a large language model trained by OpenAI."

type harmonyRenderer struct {
	now func() time.Time
}

func (h harmonyRenderer) Render(req *chat.Request) (origin.Text, error) {
	if err := checkSwitches(req.TemplateArgs); err != nil {
		return origin.Text{}, err
	}
	d := harmonyDraft{newDraft(req)}
	tools := listedTools(req)
	d.system(req, h.now(), len(req.Tools) > 0)
	d.developer(tools, &req.Format)
	d.orderResults()
	d.turns()
	if d.ending == chat.NewMessage {
		d.Trusted("<|start|>assistant")
	}
	return d.Text(), nil
}

// Reasoning returns the effort in force. gpt-oss cannot switch reasoning off.
func (harmonyRenderer) Reasoning(req *chat.Request) (on bool, effort string) {
	return true, harmonyEffort(req)
}

func harmonyEffort(req *chat.Request) string {
	switch on, effort := Thinking(req); {
	case on != nil && !*on, effort == "minimal", effort == "low":
		return "low"
	case effort == "high", effort == "xhigh", effort == "max":
		return "high"
	}
	return "medium"
}

type harmonyDraft struct{ *draft }

func (d harmonyDraft) system(req *chat.Request, now time.Time, hasTools bool) {
	args := jsontree.Parse(string(req.TemplateArgs))
	setting := func(name, standard string) string {
		if arg := args.Get(name); arg.Is(jsontree.String) {
			return arg.Text
		}
		return standard
	}
	d.between("<|start|>system<|message|>", setting("model_identity", harmonyIdentity), "\nKnowledge cutoff: 2024-06")
	if date := setting("current_date", now.Format(time.DateOnly)); date != "" {
		d.between("\nCurrent date: ", date, "")
	}
	d.Trusted("\n\nReasoning: " + harmonyEffort(req))
	d.Trusted("\n\n# Valid channels: analysis, commentary, final. Channel must be included for every message.")
	if hasTools {
		d.Trusted("\nCalls to these tools must go to the commentary channel: 'functions'.")
	}
	d.Trusted("<|end|>")
}

// developer writes nothing if it has nothing to say.
func (d harmonyDraft) developer(tools []chat.Tool, format *chat.Format) {
	name, instructions := d.takeNamedInstructions()
	var sections []string
	if len(instructions) > 0 {
		sections = append(append(sections, "# Instructions"), instructions...)
	}
	if len(tools) > 0 {
		sections = append(sections, "# Tools", "## functions", harmonyNamespace(tools))
	}
	if format.Kind == chat.FormatJSONSchema {
		sections = append(sections, "# Response Formats", "## "+cmp.Or(format.Name, "response"),
			harmonyComment(format.Description)+jsontree.OldSerde.Text(schemaNode(format.Schema)))
	}
	if len(sections) > 0 {
		d.author("developer", name)
		d.between("<|message|>", strings.Join(sections, "\n\n"), "<|end|>")
	}
}

// author begins a message. A header's fields are parted by white space, so a name can hold none.
func (d harmonyDraft) author(role, name string) {
	d.Trusted("<|start|>")
	d.Trusted(role)
	if words := strings.Fields(name); len(words) > 0 {
		d.between(":", strings.Join(words, "_"), "")
	}
}

func (d harmonyDraft) turns() {
	// Reasoning is dropped once an answer has followed it. That is the documented rule; the library's differs.
	lastAnswer := -1
	for i := range d.messages {
		if m := &d.messages[i]; m.Role == chat.Assistant && len(m.Calls) == 0 && m.Content != "" && !d.leftOpen(i) {
			lastAnswer = i
		}
	}
	called := calledTools{}
	for i := range d.messages {
		m, end := &d.messages[i], "<|end|>"
		if d.leftOpen(i) {
			end = ""
		}
		switch m.Role {
		case chat.System:
			if m.Content != "" {
				d.author("developer", m.Name)
				d.between("<|message|># Instructions\n\n", m.Content, end)
			}
		case chat.Assistant:
			called.add(m.Calls)
			d.assistant(m, i > lastAnswer, end)
		case chat.ToolResult:
			d.between("<|start|>functions.", cmp.Or(called.of(m), "unknown"), " to=assistant<|channel|>commentary")
			d.between("<|message|>", m.Content, end)
		default:
			d.author("user", m.Name)
			d.between("<|message|>", m.Content, end)
		}
	}
}

func (d harmonyDraft) assistant(m *chat.Message, keepReasoning bool, end string) {
	say := func(channel, text, end string) {
		d.author("assistant", m.Name)
		d.between(channel, text, end)
	}
	switch {
	case !keepReasoning || m.Reasoning == "":
	case m.Content == "":
		say("<|channel|>analysis<|message|>", m.Reasoning, end)
	default:
		say("<|channel|>analysis<|message|>", m.Reasoning, "<|end|>")
	}
	switch {
	case m.Content == "":
	case len(m.Calls) == 0:
		say("<|channel|>final<|message|>", m.Content, end)
	default:
		say("<|channel|>commentary<|message|>", m.Content, end)
	}
	for _, call := range m.Calls {
		say(" to=functions.", call.Name, "<|channel|>commentary <|constrain|>json")
		d.between("<|message|>", cmp.Or(call.Arguments, "{}"), "<|call|>")
	}
}
