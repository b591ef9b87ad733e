package adopt

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/format/bundle"
	"gasket/internal/gateway/engine"
	"gasket/internal/testing/modeltest"
)

const (
	turns = `{% for m in messages %}<|im_start|>{{ m.role }}
{{ m.content }}{% for c in m.tool_calls or [] %}<tool_call>
{{ c.function | tojson }}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}<|im_start|>assistant
{% if enable_thinking is defined and not enable_thinking %}<think></think>{% endif %}`
	files  = `Today is 31 Dec 2026. {{ persona }}{% if tools %}Call these: {{ tools | tojson }}{% endif %}` + turns
	pirate = "Talk like a pirate. " + files
	// beyond renders as files does, but not in gasket.
	beyond = files + `{% if false %}{% include "more" %}{% endif %}`
)

// fake is an engine that renders with its own template and variables, and then edits the text.
type fake struct {
	model *bundle.Model
	edit  *strings.Replacer
	// deaf ignores a request's variables.
	deaf bool
}

func (fake) Settings(context.Context) (engine.Settings, error) { return engine.Settings{}, nil }

func (f fake) Render(ctx context.Context, c engine.Conversation) ([]int32, error) {
	if f.model == nil {
		return nil, nil
	}
	req := &chat.Request{}
	if !f.deaf {
		req.TemplateArgs = []byte(c.TemplateArgs)
	}
	for _, m := range c.Messages {
		req.Messages = append(req.Messages, chat.Message{Role: m.Role, Content: m.Content})
	}
	if c.Tools != nil {
		req.Tools = []chat.Tool{{Name: toolName, Description: toolPurpose, Parameters: []byte(toolSchema)}}
	}
	prompt, err := f.model.Prompt(req)
	if err != nil && c.Tools != nil {
		c.Tools = nil
		return f.Render(ctx, c)
	}
	if err != nil {
		return nil, err
	}
	return f.model.Tokenizer.EncodeString(f.edit.Replace(prompt.Text.String)), nil
}

func TestPrompts(t *testing.T) {
	onDisk := filepath.Join(t.TempDir(), "pirate.jinja")
	if err := os.WriteFile(onDisk, []byte(pirate), 0o600); err != nil {
		t.Fatal(err)
	}
	options := func(template, args string) bundle.Options {
		return bundle.Options{ChatTemplate: template, DefaultTemplateArgs: []byte(args)}
	}
	const plain = `{% for m in messages %}{{ m.role }}: {{ m.content }}{% endfor %}`
	otherTools := strings.Replace(files, "Call these", "Never call", 1)
	const persona, off = `{"persona":"Be Ann."}`, `{"enable_thinking":false}`
	for name, c := range map[string]struct {
		dialect        string
		engines, flags bundle.Options
		told           engine.Settings
		edits          []string
		deaf, mute     bool
		// bare says that the model's files have no template.
		bare bool
		want Grade
		// serves is in the prompt that is served. If it is empty, nothing may be adopted.
		serves string
	}{
		"the same":                  {},
		"an engine that cannot":     {mute: true},
		"the files' own, revealed":  {told: engine.Settings{Template: files + "\n"}},
		"another date":              {edits: []string{"31 Dec 2026", "2027-01-01"}, want: Slight},
		"other white space":         {edits: []string{"user\n", "user \n\n"}, want: Slight},
		"members added to a tool":   {edits: []string{`"parameters"`, `"strict": false, "parameters"`}, want: Slight},
		"an engine with no tools":   {edits: []string{toolName, ""}},
		"a revealed template":       {engines: options(pirate, ""), told: engine.Settings{Template: pirate}, serves: "pirate"},
		"a template's file":         {engines: options(pirate, ""), told: engine.Settings{TemplateFile: onDisk}, serves: "pirate"},
		"revealed, and not checked": {mute: true, told: engine.Settings{Template: pirate}, serves: "pirate"},
		"a template out of reach":   {engines: options(pirate, ""), told: engine.Settings{TemplateFile: "chatml"}, want: Other},
		"a hidden template":         {engines: options(pirate, ""), want: Other},
		"hidden words on tools":     {edits: []string{"Call these", "Tools"}, want: Other},
		"revealed variables":        {engines: options("", persona), told: engine.Settings{TemplateArgs: []byte(persona)}, serves: "Ann"},
		"hidden variables":          {engines: options("", persona), want: Other},
		"a thinking switch":         {engines: options("", off), serves: "<think></think>"},
		"flags that were moved":     {engines: options(pirate, persona), flags: options(pirate, persona)},
		"gasket's own template":     {flags: options(pirate, ""), told: engine.Settings{Template: files}, want: Slight},
		"gasket's own variables":    {engines: options("", `{"persona":"Be Bo."}`), flags: options("", persona)},
		"variables that it ignores": {flags: options("", persona), deaf: true, want: Slight},
		"a flag over the engine's": {
			engines: options("", off), told: engine.Settings{TemplateArgs: []byte(off)}, flags: options("", `{"thinking":true}`), serves: "assistant\n$",
		},
		"a vendor's renderer":       {dialect: "harmony"},
		"an effort":                 {dialect: "harmony", engines: options("", `{"reasoning_effort":"high"}`), serves: "Reasoning: high"},
		"an identity":               {dialect: "harmony", engines: options("", `{"model_identity":"Ann"}`), want: Other},
		"the file's template there": {dialect: "harmony", engines: options(files, ""), told: engine.Settings{Template: files}, want: Slight},
		"another template there":    {dialect: "harmony", engines: options(pirate, ""), told: engine.Settings{Template: pirate}, serves: "pirate"},
		"llama-server's fallback":   {dialect: "harmony", bare: true, engines: options(turns, ""), told: engine.Settings{Template: turns}},
		"a template for a bare file": {
			dialect: "harmony", bare: true, engines: options(plain, ""), told: engine.Settings{Template: plain}, serves: "user: Hi",
		},
		"revealed, and not in use": {told: engine.Settings{Template: pirate}},
		"a template beyond gasket": {told: engine.Settings{Template: beyond}, want: Other},
		"other words on tools there": {
			dialect: "harmony", engines: options(otherTools, ""), told: engine.Settings{Template: otherTools}, serves: "Today",
		},
	} {
		t.Run(name, func(t *testing.T) {
			load := func(o bundle.Options) *bundle.Model {
				parts := modeltest.SmallParts(t, "hermes")
				if c.dialect != "" {
					parts = modeltest.SmallParts(t, c.dialect)
				}
				parts.Checkpoint.Template, parts.ChatTemplate, parts.DefaultTemplateArgs = files, o.ChatTemplate, o.DefaultTemplateArgs
				if c.bare {
					parts.Checkpoint.Template = ""
				}
				return modeltest.New(t, parts)
			}
			m, theirs := load(c.flags), fake{edit: strings.NewReplacer(c.edits...), deaf: c.deaf}
			if !c.mute {
				theirs.model = load(c.engines)
			}
			got, err := Prompts(t.Context(), m, theirs, c.told)
			if err != nil || got.Grade != c.want || (got.Model == m) != (c.serves == "") {
				t.Fatalf("got %v, %+v, adopting %v and %q", err, got.Difference, got.Template, got.TemplateArgs)
			}
			prompt, err := got.Model.Prompt(&chat.Request{Messages: []chat.Message{{Role: chat.User, Content: "Hi"}}})
			if err != nil || !strings.Contains(prompt.Text.String+"$", c.serves) {
				t.Errorf("the prompt lacks %q: %+v, %v", c.serves, prompt, err)
			}
		})
	}
}
