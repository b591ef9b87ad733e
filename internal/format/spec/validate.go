package spec

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

var (
	// A name goes into metrics and logs.
	validName   = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,63}$`)
	placeholder = regexp.MustCompile(`\{\w+\}`)
)

// validator keeps the first contradiction in a file.
type validator struct {
	*Dialect
	err error
}

func (v *validator) require(holds bool, key, format string, args ...any) {
	if !holds && v.err == nil {
		v.err = v.Errorf(key, format, args...)
	}
}

func (d *Dialect) validate() error {
	v := &validator{Dialect: d}
	v.require(d.Version != 0, "version", "is missing: begin the file with \"version: %d\"", Version)
	v.require(validName.MatchString(d.Name), "name", "must be given, as up to 64 letters, digits, dots, hyphens and underscores")
	v.signs()
	v.reasoning()
	v.messages()
	if d.file.has("calls") {
		v.require(d.HasCalls(), "calls.head", "is missing")
		v.calls(&d.Calls, "calls")
		v.require(d.Messages != nil || hasTag(d.Calls.Tail+d.Calls.BlockClose), "calls.tail", needsTag)
	}
	for i := range d.Variants {
		v.require(d.HasCalls(), "variants", "needs calls")
		v.calls(&d.Variants[i], fmt.Sprintf("variants[%d]", i))
	}
	v.roles()
	v.prompt()
	return v.err
}

const needsTag = "must have a marker in angle brackets"

func hasTag(text string) bool { return tagPattern.MatchString(text) }

func beginsWithTag(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "<") && hasTag(text)
}

// together requires both of two keys, or neither.
func (v *validator) together(key, value, otherKey, other string) {
	v.require(value == "" || other != "", key, "needs %s", otherKey)
	v.require(other == "" || value != "", otherKey, "needs %s", key)
}

// placeholders requires the needed ones of any text that is given, and allows only those and the optional one.
func (v *validator) placeholders(key, text, optional string, needed ...string) {
	for _, found := range placeholder.FindAllString(text, -1) {
		v.require(found == optional || slices.Contains(needed, found), key, "cannot have the placeholder %s", found)
	}
	for _, name := range needed {
		v.require(text == "" || strings.Contains(text, name), key, "must have %s", name)
	}
}

func (v *validator) signs() {
	sign := func(s Sign, key string, i int) {
		v.require(len(s.Template)+len(s.Tokens)+len(s.Architecture) > 0, fmt.Sprintf(key, i), "needs template, architecture or tokens, or it would match every model")
	}
	for i, s := range v.Signs {
		sign(s, "signs[%d]", i)
	}
	for i, other := range v.Lookalikes {
		sign(other.Sign, "lookalikes[%d]", i)
	}
	for i, layout := range v.Layouts {
		sign(layout.Sign, "layouts[%d].sign", i)
	}
}

func (v *validator) reasoning() {
	r := &v.Reasoning
	if v.Messages == nil {
		v.together("reasoning.open", r.Enter, "reasoning.close", r.Leave)
	} else {
		v.require(r.Enter != "", "messages", "needs reasoning.open")
		v.require(r.Leave == "", "reasoning.close", "contradicts messages.close, which ends reasoning as it ends any message")
	}
	v.require(r.Enter != "" || !v.file.has("reasoning"), "reasoning.open", "is missing")
	for _, t := range []text{{"reasoning.open", &r.Enter}, {"reasoning.close", &r.Leave}} {
		v.require(*t.value == "" || beginsWithTag(*t.value), t.key, "must begin with a marker in angle brackets")
		v.placeholders(t.key, *t.value, "")
	}
}

func (v *validator) messages() {
	m := v.Messages
	if m == nil {
		return
	}
	v.require(v.HasCalls(), "messages", "needs calls")
	for _, t := range []text{{"messages.open", &m.Open}, {"messages.close", &m.Close}, {"messages.answer", &m.Answer}} {
		v.require(beginsWithTag(*t.value), t.key, "must begin with a marker in angle brackets")
	}
	v.require(m.CallStop == "" || slices.Contains(v.StopTokens, m.CallStop), "messages.call_stop", "must be one of stop_tokens")
	v.require(!slices.Contains(v.StopTokens, m.Close), "messages.close", "cannot be one of stop_tokens, or no message could follow another")
	for i, channel := range m.Channels {
		v.require(channel.Name != "", fmt.Sprintf("messages.channels[%d].name", i), "is missing")
	}
}

func (v *validator) calls(c *Calls, key string) {
	for _, t := range c.texts(key) {
		switch t.value {
		case &c.Head:
			v.placeholders(t.key, c.Head, "{index}", "{name}")
		case &c.Parameter.Open:
			v.placeholders(t.key, c.Parameter.Open, "{string}", "{key}")
		default:
			v.placeholders(t.key, *t.value, "")
		}
		if isMarked := t.value != &c.Lead && t.value != &c.Between && t.value != &c.Tail && (t.value != &c.Head || v.Messages == nil); isMarked {
			v.require(*t.value == "" || beginsWithTag(*t.value), t.key, "must begin with a marker in angle brackets")
		}
	}
	for i, head := range c.OtherHeads {
		v.placeholders(fmt.Sprintf("%s.other_heads[%d]", key, i), head, "{index}", "{name}")
	}
	v.require(strings.TrimSpace(c.Lead) == "", key+".lead", "may hold only white space")
	v.together(key+".block_open", c.BlockOpen, key+".block_close", c.BlockClose)
	v.together(key+".parameter.open", c.Parameter.Open, key+".parameter.close", c.Parameter.Close)
	v.require(c.Quote == "" || c.Parameter.Open == "", key+".quote", "contradicts %s.parameter: arguments are written in one way", key)
	v.require(c.Quote == "" || beginsWithTag(c.Quote), key+".quote", needsTag)
}

// roles requires that the reader can tell the parts of a turn apart by their markers.
func (v *validator) roles() {
	if v.Messages != nil {
		return
	}
	keyOf := map[string]string{}
	for _, token := range v.StopTokens {
		keyOf[token] = "stop_tokens"
	}
	for _, t := range append(paddedTexts(&v.Reasoning.ReasoningText, &v.Calls.CallText), text{"calls.quote", &v.Calls.Quote}) {
		for _, tag := range tagPattern.FindAllString(*t.value, -1) {
			fixed, _, _ := strings.Cut(tag, "{")
			v.require(len(fixed) > 1, t.key, "has the marker %s, which needs a word of its own before the placeholder", tag)
			v.require(keyOf[fixed] == "", t.key, "has the marker %s, which is already in %s", tag, keyOf[fixed])
			keyOf[fixed] = t.key
		}
	}
	v.require(v.Sigil == "" || strings.Contains(v.Calls.BlockOpen+v.Calls.Head, v.Sigil), "sigil", "must stand in the marker that opens a call")
}

func (v *validator) prompt() {
	p := &v.Prompt
	oneOf := func(key, value string, choices []string) {
		v.require(value == "" || slices.Contains(choices, value), key, "has %q, which is not one of [%s]", value, strings.Join(choices, ", "))
	}
	oneOf("prompt.renderer", p.Renderer, Renderers)
	v.require(p.Renderer == "" || reflect.DeepEqual(*p, Prompt{Renderer: p.Renderer}), "prompt.renderer", "runs no template, so prompt can have no other key")
	for _, level := range p.Efforts {
		oneOf("prompt.efforts", level, EffortScale)
	}
	oneOf("prompt.default_effort", p.DefaultEffort, p.Efforts)
	for _, level := range slices.Sorted(maps.Keys(p.EffortFlags)) {
		oneOf("prompt.effort_flags", level, p.Efforts)
	}
	v.placeholders("prompt.call_id", p.CallID, "{name}", "{index}")
	v.together("prompt.dead_ends", strings.Join(p.DeadEnds, ""), "prompt.turn_close", p.TurnClose)
	for i, edit := range p.Edits {
		v.require(edit.From != "", fmt.Sprintf("prompt.edits[%d].from", i), "is missing")
	}
	if t := p.ToolText; t != nil {
		v.require(t.List != "" == v.HasCalls(), "prompt.tool_text.list", "belongs in a dialect that has calls, and only there")
		v.require(t.Call == "" == v.HasCalls(), "prompt.tool_text.call", "belongs in a dialect that has no calls, and only there")
		v.require(t.Result != "", "prompt.tool_text.result", "is missing")
		v.placeholders("prompt.tool_text.list", t.List, "", "{tools}")
		v.placeholders("prompt.tool_text.call", t.Call, "", "{name}", "{arguments}")
		v.placeholders("prompt.tool_text.result", t.Result, "", "{result}")
	}
}
