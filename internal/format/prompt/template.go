package prompt

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gasket/chat"
	"gasket/internal/format/jinja"
	"gasket/internal/format/origin"
)

// Template describes a family whose prompts come from the checkpoint's own chat template.
// What differs between releases is found by trying the template when it is loaded.
type Template struct {
	// Switches are the variables that turn reasoning on and off.
	Switches []string
	// Budget is the variable that takes a number of reasoning tokens, where 0 turns reasoning off.
	Budget string
	// Efforts are the levels that some release knows, and DefaultEffort is the one in force unasked.
	Efforts       []Effort
	DefaultEffort string
	// ThinkOpen and ThinkClose surround reasoning that a client left inside an old message.
	ThinkOpen, ThinkClose string

	// CallID, if set, replaces the clients' ids. index counts the calls of the whole conversation.
	CallID func(name string, index int) string
	// TypeScriptTools is the variable that takes the tools as TypeScript.
	TypeScriptTools string
	// ToolText stands in where the template ignores tools.
	ToolText *ToolText
	// NoTools refuses a request with tools, since the calls could not be read.
	NoTools bool

	// Edits are pairs of text in a template's source and what replaces it, for faults in copies that are widely used.
	Edits []string

	// DeadEnds are endings after which the model cannot answer. TurnClose and a new header take their place.
	DeadEnds  []string
	TurnClose string
}

type templateRenderer struct {
	family   Template
	template *jinja.Template
	files    Files
	traits   templateTraits
	// withTools renders Files.ToolTemplate.
	withTools *templateRenderer
}

// Format is the family's Format.
func (t Template) Format(files Files) (Renderer, error) {
	r, err := t.load(files.Template, files)
	if err == nil && files.ToolTemplate != "" && !t.NoTools {
		r.withTools, err = t.load(files.ToolTemplate, files)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (t Template) load(source string, files Files) (*templateRenderer, error) {
	const advice = "give one with --chat-template FILE"
	if strings.TrimSpace(source) == "" {
		return nil, errors.New("the model has no chat template: " + advice)
	}
	parsed, err := jinja.Parse(strings.NewReplacer(t.Edits...).Replace(source))
	if err != nil {
		return nil, fmt.Errorf("the chat template cannot be read (%s that can): %w", advice, err)
	}
	r := &templateRenderer{family: t, template: parsed, files: Files{SpecialTokens: files.SpecialTokens}}
	if err := r.discover(); err != nil {
		return nil, fmt.Errorf("the chat template fails on one user message (%s that works): %w", advice, err)
	}
	r.files.Limits = files.Limits
	return r, nil
}

var limitFlags = map[string]string{"steps": " (--max-template-steps)", "bytes of output": " (--max-template-output-mib)"}

func (r *templateRenderer) Render(req *chat.Request) (origin.Text, error) {
	if r.withTools != nil && len(req.Tools) > 0 {
		r = r.withTools
	}
	text, err := r.render(req)
	if limit, ok := errors.AsType[*jinja.LimitError](err); ok {
		return text, chat.BadRequest("messages", "The request is too large for the model's chat template: it takes %v%s.", limit, limitFlags[limit.Unit])
	}
	if fault, ok := errors.AsType[*jinja.Error](err); ok {
		return text, chat.BadRequest("messages", "The model's chat template cannot render this request: %v", fault)
	}
	return text, err
}

func (r *templateRenderer) render(req *chat.Request) (origin.Text, error) {
	variables, err := r.settings(req)
	if err != nil {
		return origin.Text{}, err
	}
	tools, err := r.declare(req)
	if err != nil {
		return origin.Text{}, err
	}
	h := r.history(req, tools)
	if r.traits.tools {
		r.offer(tools, variables)
	}
	var text origin.Text
	if h.ending == chat.ContinueMessage {
		text, err = r.continued(h.entries, variables)
	} else if text, err = r.run(h.entries, variables, h.ending == chat.NewMessage); err == nil && h.ending == chat.NewMessage {
		text, err = r.leaveDeadEnd(text, variables)
	}
	if h.masked {
		text.String = strings.ReplaceAll(text.String, historyMask, "<")
	}
	return text, err
}

// run sets the variables that a request cannot override, and runs the template.
func (r *templateRenderer) run(entries []historyEntry, variables *jinja.Dict, header bool) (origin.Text, error) {
	for name, token := range r.files.SpecialTokens {
		variables.Set(jinja.Trusted(name), jinja.Trusted(token))
	}
	variables.Set(jinja.Trusted("messages"), r.messages(entries))
	variables.Set(jinja.Trusted("add_generation_prompt"), jinja.Bool(header))
	return r.template.Render(variables, r.files.Limits)
}

// templateCursor marks where the model is to go on. It is not UTF-8, so no request holds it.
const templateCursor = "\xfe\xfd"

// continued cuts the prompt at the end of the last message's text, or of its reasoning if it has only that.
// As in transformers, space before the cut goes if the template trims that text.
func (r *templateRenderer) continued(entries []historyEntry, variables *jinja.Dict) (origin.Text, error) {
	last := &entries[len(entries)-1]
	inReasoning, inContent := *last, *last
	attempts := []*historyEntry{&inContent}
	if last.written == nil && last.Content == "" && last.Reasoning != "" {
		inReasoning.Reasoning += templateCursor + " "
		attempts = []*historyEntry{&inReasoning, &inContent}
	}
	inContent.writer().Untrusted(templateCursor + " ")
	for _, attempt := range attempts {
		*last = *attempt
		text, err := r.run(entries, variables, false)
		if err != nil {
			return text, err
		}
		if at := strings.Index(text.String, templateCursor); at >= 0 {
			if !strings.HasPrefix(text.String[at:], templateCursor+" ") {
				at = len(strings.TrimRight(text.String[:at], " \t\r\n"))
			}
			return text.Prefix(at), nil
		}
	}
	return origin.Text{}, chat.BadRequest("continue_final_message", "The model's chat template leaves out the last message, so it cannot be continued.")
}

func (r *templateRenderer) leaveDeadEnd(text origin.Text, variables *jinja.Dict) (origin.Text, error) {
	i := slices.IndexFunc(r.family.DeadEnds, text.HasTrustedSuffix)
	if i < 0 {
		return text, nil
	}
	variables.Set(jinja.Trusted("tools"), r.traits.noTools)
	opening, err := r.run([]historyEntry{{Message: chat.Message{Role: chat.User}}}, variables, true)
	if err != nil {
		return text, err
	}
	// The header is whatever follows that user's turn.
	at := strings.LastIndex(opening.String, r.family.TurnClose)
	if at < 0 || !opening.HasTrustedSuffix(opening.String[at:]) {
		return text, nil
	}
	var out origin.Builder
	out.Append(text.Prefix(len(text.String) - len(r.family.DeadEnds[i])))
	out.Trusted(opening.String[at:])
	return out.Text(), nil
}
