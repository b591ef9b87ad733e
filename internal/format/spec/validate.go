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
	}
	for i := range d.Forms {
		key := fmt.Sprintf("forms[%d]", i)
		v.require(d.HasCalls() && d.Messages == nil, "forms", "needs calls, and cannot go with messages")
		v.require(d.Forms[i].Head != "", key+".head", "is missing")
		v.calls(&d.Forms[i], key)
	}
	v.answer()
	for i := range d.Variants {
		v.require(d.HasCalls(), "variants", "needs calls")
		v.require(d.InTags(), "variants", "needs calls whose parts all have tags in angle brackets: use forms")
		v.calls(&d.Variants[i], fmt.Sprintf("variants[%d]", i))
	}
	v.roles()
	v.prompt()
	return v.err
}

const needsTag = "must begin with a marker in angle brackets, or with one that markers lists"

func (v *validator) answer() {
	for _, t := range []text{{"answer.open", &v.Answer.Open}, {"answer.close", &v.Answer.Close}, {"end", &v.End}} {
		v.require(*t.value == "" || v.beginsWithTag(*t.value), t.key, needsTag)
		v.require(*t.value == "" || v.Messages == nil, t.key, "cannot go with messages, which has its own answer")
		v.placeholders(t.key, *t.value, "")
	}
	for i, spelling := range v.Spellings {
		v.require(strings.TrimSpace(fixedPart(spelling)) != "", fmt.Sprintf("markers[%d]", i), "cannot begin with a placeholder")
	}
}

// together requires both of two keys, or neither.
func (v *validator) together(key, value, otherKey, other string) {
	v.require(value == "" || other != "", key, "needs %s", otherKey)
	v.require(other == "" || value != "", otherKey, "needs %s", key)
}

// placeholders requires the needed ones of any text that is given, and allows only those and the optional ones.
func (v *validator) placeholders(key, text, optional string, needed ...string) {
	for _, found := range placeholder.FindAllString(text, -1) {
		v.require(strings.Contains(optional, found) || slices.Contains(needed, found), key, "cannot have the placeholder %s", found)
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
	for i, s := range v.Calls.Signs {
		sign(s, "calls.signs[%d]", i)
	}
	for i, form := range v.Forms {
		for j, s := range form.Signs {
			sign(s, fmt.Sprintf("forms[%d].signs[%%d]", i), j)
		}
	}
	for i, other := range v.Lookalikes {
		sign(other.Sign, "lookalikes[%d]", i)
	}
	for i, layout := range v.Layouts {
		r, key := layout.Reasoning, fmt.Sprintf("layouts[%d].reasoning", i)
		v.require((r.Enter == "" || v.beginsWithTag(r.Enter)) && (r.Leave == "" || v.beginsWithTag(r.Leave)), key, needsTag)
		sign(layout.Sign, "layouts[%d].sign", i)
	}
}

func (v *validator) reasoning() {
	r := &v.Reasoning
	if v.Messages == nil {
		v.require(r.Enter == "" || r.Leave != "", "reasoning.open", "needs reasoning.close")
	} else {
		v.require(r.Enter != "", "messages", "needs reasoning.open")
		v.require(r.Leave == "", "reasoning.close", "contradicts messages.close, which ends reasoning as it ends any message")
	}
	v.require(r.Enter+r.Leave != "" || !v.file.has("reasoning"), "reasoning.close", "is missing")
	for _, t := range []text{{"reasoning.open", &r.Enter}, {"reasoning.close", &r.Leave}} {
		v.require(*t.value == "" || v.beginsWithTag(*t.value), t.key, needsTag)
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
		v.require(v.beginsWithTag(*t.value), t.key, needsTag)
	}
	v.require(m.CallStop == "" || slices.Contains(v.StopTokens, m.CallStop), "messages.call_stop", "must be one of stop_tokens")
	v.require(!slices.Contains(v.StopTokens, m.Close), "messages.close", "cannot be one of stop_tokens, or no message could follow another")
	for i, channel := range m.Channels {
		v.require(channel.Name != "", fmt.Sprintf("messages.channels[%d].name", i), "is missing")
	}
}

func (v *validator) calls(c *Calls, key string) {
	const ofCall, ofValue = "{name}{index}{number}{id}", "{string}{type}"
	p := &c.Parameter
	for _, t := range append(c.texts(key), text{key + ".parameter.item_open", &p.ItemOpen}, text{key + ".parameter.item_close", &p.ItemClose}) {
		switch t.value {
		case &c.Head, &c.Tail:
			v.placeholders(t.key, *t.value, ofCall)
		case &p.Open:
			v.placeholders(t.key, p.Open, ofValue, "{key}")
		case &p.ItemOpen:
			v.placeholders(t.key, p.ItemOpen, ofValue)
		case &p.Close:
			v.placeholders(t.key, p.Close, "{key}")
		default:
			v.placeholders(t.key, *t.value, "")
		}
		if slices.Contains([]*string{&c.Lead, &p.Open, &p.Close, &p.ItemOpen, &p.ItemClose}, t.value) {
			v.require(strings.TrimSpace(*t.value) == "" || v.beginsWithTag(*t.value), t.key, needsTag)
		}
	}
	v.require(c.Head == "" || strings.Contains(c.Head+c.Tail, "{name}"), key+".head", "must have {name}")
	for i, head := range c.OtherHeads {
		v.placeholders(fmt.Sprintf("%s.other_heads[%d]", key, i), head, ofCall, "{name}")
	}
	v.require(c.BlockClose == "" || c.BlockOpen != "", key+".block_close", "needs %s.block_open", key)
	v.require(p.Close == "" || p.Open != "", key+".parameter.close", "needs %s.parameter.open", key)
	v.require(p.Open == "" || v.beginsWithTag(p.Close+c.Tail), key+".parameter.open", "needs %s.parameter.close, or a tail that begins with a marker", key)
	v.together(key+".parameter.item_open", p.ItemOpen, key+".parameter.item_close", p.ItemClose)
	v.require(!p.Nested() && !p.CDATA || v.beginsWithTag(p.Close), key+".parameter", "needs close, to have nested tags or CDATA")
	for _, name := range slices.Sorted(maps.Keys(p.Types)) {
		v.oneOf(key+".parameter.types", name, append([]string{"other"}, TypeNames...))
	}
	v.oneOf(key+".arguments", c.Arguments, []string{Python})
	v.oneOf(key+".literals", c.Literals, []string{"json", Python})
	v.require(c.Quote == "" || p.Open == "", key+".quote", "contradicts %s.parameter: arguments are written in one way", key)
	v.require(c.Arguments == "" || c.Quote+p.Open == "", key+".arguments", "contradicts quote and parameter: arguments are written in one way")
	v.require(c.Quote == "" || v.beginsWithTag(c.Quote), key+".quote", needsTag)
	v.require(c.QuoteClose == "" || c.Quote != "" && v.beginsWithTag(c.QuoteClose), key+".quote_close", "needs quote, and "+needsTag)
}

func (v *validator) oneOf(key, value string, choices []string) {
	v.require(value == "" || slices.Contains(choices, value), key, "has %q, which is not one of [%s]", value, strings.Join(choices, ", "))
}

// roles requires that the reader can tell the parts of a turn apart by their markers.
func (v *validator) roles() {
	v.require(v.Sigil == "" || v.Messages != nil || strings.Contains(v.Calls.BlockOpen+v.Calls.Head, v.Sigil), "sigil", "must stand in the marker that opens a call")
	if v.Messages != nil || !v.InTags() {
		return
	}
	keyOf := map[string]string{}
	for _, token := range v.StopTokens {
		keyOf[token] = "stop_tokens"
	}
	for _, t := range append(paddedTexts(&v.Reasoning.ReasoningText, &v.Calls.CallText), text{"calls.quote", &v.Calls.Quote}) {
		for _, tag := range v.tags.FindAllString(*t.value, -1) {
			fixed, _, _ := strings.Cut(tag, "{")
			v.require(len(fixed) > 1, t.key, "has the marker %s, which needs a word of its own before the placeholder", tag)
			v.require(keyOf[fixed] == "", t.key, "has the marker %s, which is already in %s", tag, keyOf[fixed])
			keyOf[fixed] = t.key
		}
	}
}

func (v *validator) prompt() {
	p := &v.Prompt
	v.oneOf("prompt.renderer", p.Renderer, Renderers)
	v.require(p.Renderer == "" || reflect.DeepEqual(*p, Prompt{Renderer: p.Renderer}), "prompt.renderer", "runs no template, so prompt can have no other key")
	for _, level := range p.Efforts {
		v.oneOf("prompt.efforts", level, EffortScale)
	}
	v.oneOf("prompt.default_effort", p.DefaultEffort, p.Efforts)
	for _, level := range slices.Sorted(maps.Keys(p.EffortFlags)) {
		v.oneOf("prompt.effort_flags", level, p.Efforts)
	}
	if p.CallID != KeepValidIDs {
		v.placeholders("prompt.call_id", p.CallID, "{name}", "{index}")
	}
	v.require(p.Mode == nil || p.Mode.Variable != "" && p.Mode.On != "" && p.Mode.Off != "", "prompt.mode", "needs variable, on and off")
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
