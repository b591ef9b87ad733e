package derive

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gasket/chat"
	"gasket/internal/format/jinja"
	"gasket/internal/format/origin"
	"gasket/internal/format/proof"
	"gasket/internal/format/spec"
)

// The texts of trial turns. None is a part of another, or likely in a template.
const (
	question, nextQuestion = "Zq one?", "Zq two?"
	thought, answer        = "Zq thought.", "Zq answer."
	result                 = "Zq result."
	firstName, secondName  = "zqfirst", "zqsecond"
	firstKey, secondKey    = "zqkeya", "zqkeyb"
	firstValue, nextValue  = "zqvala", "zqvalb"
)

// trialLimits keep a template that never ends from holding up the start.
var trialLimits = jinja.Limits{Steps: 200_000, Output: 1 << 20}

// Source is what a model's files give to go by. Only the template is needed.
type Source struct {
	Template string
	// Variables is a JSON object of the operator's template variables, or empty.
	Variables []byte
	// SpecialTokens holds the template's bos_token, eos_token and the like.
	SpecialTokens map[string]string
	// Controls are the vocabulary's control tokens, and Stops those of them that the files say end a turn.
	Controls, Stops []string
	// ResponseTemplate is the JSON under that key of tokenizer_config.json, or empty.
	ResponseTemplate []byte
}

// Template is a chat template that has been tried: it is known what input it wants, and where its turns end.
type Template struct {
	Source
	*lexer
	// sigil stands before each tag of a call, in some formats.
	sigil     string
	parsed    *jinja.Template
	variables *jinja.Dict

	switches, efforts []string
	// modes are the settings of reasoning that give different prompts, the most thoughtful first.
	modes []mode
	spelling
	// writesCalls is set if a call shows in a turn, and listsTools if a tool shows in the prompt.
	writesCalls, listsTools bool
	ends
}

// mode is a setting of the template's variables, and what follows the question in its prompt.
type mode struct {
	variables map[string]jinja.Value
	prompt    string
}

// spelling is the form in which a template wants a message.
type spelling struct {
	// textArguments is set for arguments as JSON in a string, and nullContent for None in place of no text.
	textArguments, nullContent bool
	// chunks is set for reasoning as a part of the content.
	chunks bool
	// callID is the pattern of the ids, where a call's id is the only place for its name.
	callID string
}

// Try runs a template on trial turns.
func Try(source Source) (*Template, error) {
	if blank(source.Template) {
		return nil, errors.New("the model has no chat template")
	}
	t := &Template{Source: source}
	var err error
	if t.parsed, err = jinja.Parse(source.Template); err != nil {
		return nil, fmt.Errorf("the chat template cannot be read: %w", err)
	}
	if given, err := jinja.FromJSON(string(source.Variables), jinja.DefaultDepth); err == nil {
		t.variables, _ = given.(*jinja.Dict)
	}
	t.findSwitches()
	if err := t.findModes(); err != nil {
		return nil, fmt.Errorf("the chat template fails on one user message: %w", err)
	}
	t.findSpelling()
	t.findMarkers()
	t.findEnds()
	return t, nil
}

var (
	switchName = regexp.MustCompile(`\b(?:\w+_)?(?:think|thinking|reason|reasoning)(?:_mode|_enabled)?\b`)
	negation   = regexp.MustCompile(`^(no|disable|skip)_`)
)

// findSwitches finds the variables whose truth changes the prompt, and the levels of effort that the source names.
func (t *Template) findSwitches() {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(switchName.FindAllString(t.Template, -1)))) {
		if !t.parsed.Mentions(name) || negation.MatchString(name) {
			continue
		}
		on, errOn := t.render(mode{variables: map[string]jinja.Value{name: jinja.Bool(true)}})
		off, errOff := t.render(mode{variables: map[string]jinja.Value{name: jinja.Bool(false)}})
		if errOn == nil && errOff == nil && on.String != off.String {
			t.switches = append(t.switches, name)
		}
	}
	for _, level := range spec.EffortScale[1:] {
		named := strings.Contains(t.Template, `"`+level+`"`) || strings.Contains(t.Template, `'`+level+`'`)
		if t.parsed.Mentions(effortVariable) && (named || level == "low" || level == "medium" || level == "high") {
			t.efforts = append(t.efforts, level)
		}
	}
}

const effortVariable = "reasoning_effort"

func (t *Template) findModes() error {
	on, off := map[string]jinja.Value{}, map[string]jinja.Value{}
	for _, name := range t.switches {
		on[name], off[name] = jinja.Bool(true), jinja.Bool(false)
	}
	tried := []map[string]jinja.Value{on, nil, off}
	if t.efforts != nil {
		high := map[string]jinja.Value{effortVariable: jinja.Trusted("high")}
		for name, value := range on {
			high[name] = value
		}
		tried = slices.Insert(tried, 0, high)
	}
	var failure error
	var seen []string
	for _, variables := range tried {
		text, err := t.render(mode{variables: variables})
		_, prompt, found := strings.Cut(text.String, question)
		switch {
		case err != nil:
			failure = err
		case !found:
			failure = errors.New("it leaves the text out")
		case !slices.Contains(seen, text.String):
			t.modes, seen = append(t.modes, mode{variables, prompt}), append(seen, text.String)
			t.listsTools = strings.Contains(text.String, firstName)
		}
	}
	if len(t.modes) == 0 {
		return failure
	}
	return nil
}

// findSpelling takes the first form of a call that shows whole, and the form of reasoning that shows at all.
func (t *Template) findSpelling() {
	shows := func(m chat.Message, parts ...string) bool {
		text := t.turn(t.modes[0], m)
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) }) &&
			!strings.Contains(text, `\"`+firstKey) && !strings.Contains(text, `{'`+firstKey) && !strings.Contains(text, `'thinking'`)
	}
	for i := 0; i < 8 && !t.writesCalls; i++ {
		t.spelling = spelling{textArguments: i&1 != 0, nullContent: i&2 != 0}
		if i&4 != 0 {
			t.callID = "functions.{name}:{index}"
		}
		t.writesCalls = shows(calling(oneArgument), firstName, firstKey, firstValue)
	}
	if !t.writesCalls {
		t.spelling = spelling{}
	}
	if thinking := (chat.Message{Reasoning: thought, Content: answer}); !shows(thinking, thought) {
		t.chunks = true
		t.chunks = shows(thinking, thought, answer) && !strings.Contains(t.turn(t.modes[0], thinking), `"thinking"`)
	}
}

const (
	oneArgument  = `{"` + firstKey + `": "` + firstValue + `"}`
	twoArguments = `{"` + firstKey + `": "` + firstValue + `", "` + secondKey + `": "` + nextValue + `"}`
)

// trialIDs have the nine characters that some templates demand, and no digit that could pass for a counter.
var trialIDs = []string{"zqidfirst", "zqidlater"}

// calling returns a message with a call for each object of arguments.
func calling(arguments ...string) (m chat.Message) {
	for i, object := range arguments {
		m.Calls = append(m.Calls, chat.Call{ID: trialIDs[i], Name: []string{firstName, secondName}[i], Arguments: object})
	}
	return m
}

// turn returns what follows the question in a conversation that goes on with these messages, or "" if the template refuses it.
// A message with no role is the assistant's.
func (t *Template) turn(in mode, later ...chat.Message) string {
	text, _ := t.render(in, later...)
	_, rest, _ := strings.Cut(text.String, question)
	return rest
}

// render gives a conversation of the question and the later messages, or with none of them its prompt.
func (t *Template) render(in mode, later ...chat.Message) (origin.Text, error) {
	variables := dict("bos_token", "<s>", "eos_token", "</s>", "documents", jinja.None)
	for name, token := range t.SpecialTokens {
		variables.Set(jinja.Trusted(name), jinja.Trusted(token))
	}
	for name, value := range t.variables.All() {
		variables.Set(name, value)
	}
	for name, value := range in.variables {
		variables.Set(jinja.Trusted(name), value)
	}
	messages := []jinja.Value{t.message(chat.Message{Role: chat.User, Content: question})}
	for _, m := range later {
		messages = append(messages, t.message(m))
	}
	variables.Set(jinja.Trusted("messages"), jinja.NewList(messages...))
	variables.Set(jinja.Trusted("tools"), trialTools())
	variables.Set(jinja.Trusted("add_generation_prompt"), jinja.Bool(len(later) == 0))
	return t.parsed.Render(variables, trialLimits)
}

func (t *Template) message(m chat.Message) jinja.Value {
	role := map[chat.Role]string{chat.User: "user", chat.ToolResult: "tool", "": "assistant"}[m.Role]
	message := dict("role", role, "content", jinja.Untrusted(m.Content))
	set := func(key string, value jinja.Value) { message.Set(jinja.Trusted(key), value) }
	switch {
	case m.Role == chat.ToolResult:
		set("name", jinja.Untrusted(firstName))
		set("tool_call_id", t.id(chat.Call{ID: trialIDs[0], Name: firstName}, 0))
	case m.Reasoning != "" && t.chunks:
		set("content", jinja.NewList(dict("type", "thinking", "thinking", jinja.Untrusted(m.Reasoning)), dict("type", "text", "text", jinja.Untrusted(m.Content))))
	case m.Reasoning != "":
		for _, key := range []string{"reasoning_content", "reasoning", "thinking"} {
			set(key, jinja.Untrusted(m.Reasoning))
		}
	}
	if m.Content == "" && t.nullContent && (m.Reasoning == "" || !t.chunks) {
		set("content", jinja.None)
	}
	var calls []jinja.Value
	for i, call := range m.Calls {
		arguments := fromJSON(call.Arguments)
		if t.textArguments {
			arguments = jinja.Untrusted(jinja.JSON(arguments))
		}
		calls = append(calls, dict("id", t.id(call, i), "type", "function", "function", dict("name", jinja.Untrusted(call.Name), "arguments", arguments)))
	}
	if calls != nil {
		set("tool_calls", jinja.NewList(calls...))
	}
	return message
}

func (t *Template) id(call chat.Call, index int) jinja.Value {
	if t.callID != "" {
		return jinja.Untrusted(strings.NewReplacer("{name}", call.Name, "{index}", strconv.Itoa(index)).Replace(t.callID))
	}
	return jinja.Untrusted(call.ID)
}

// trialTools declares the tools of trial turns and of samples, with all that a template may demand of a schema.
func trialTools() jinja.Value {
	const schema = `{"type": "object", "properties": {"` + firstKey + `": {"type": "string"}, "` + secondKey + `": {"type": "string"}}}`
	var tools []jinja.Value
	for _, tool := range append(slices.Clone(proof.Tools), chat.Tool{Name: firstName, Parameters: []byte(schema)}, chat.Tool{Name: secondName, Parameters: []byte(schema)}) {
		parameters := fromJSON(string(tool.Parameters))
		complete(parameters)
		tools = append(tools, dict("type", "function", "function", dict("name", jinja.Untrusted(tool.Name), "description", "A tool.", "parameters", parameters)))
	}
	return jinja.NewList(tools...)
}

func complete(value jinja.Value) {
	schema, isObject := value.(*jinja.Dict)
	if !isObject {
		return
	}
	needs := dict("description", "A value.")
	switch kind, _ := jinja.AsString(schema.Get("type")); kind {
	case "object":
		needs = dict("description", "An object.", "properties", dict(), "required", jinja.NewList(), "additionalProperties", jinja.Bool(false))
	case "array":
		needs = dict("description", "A list.", "items", dict("type", "string"))
	}
	for key, fallback := range needs.All() {
		if name, _ := jinja.AsString(key); schema.Get(name) == nil {
			schema.Set(key, fallback)
		}
	}
	properties, _ := schema.Get("properties").(*jinja.Dict)
	for _, property := range properties.All() {
		complete(property)
	}
}

func fromJSON(text string) jinja.Value {
	value, _ := jinja.FromJSON(text, jinja.DefaultDepth) // The trials' JSON is valid.
	return value
}

// dict takes keys and values in turn. A Go string stands for trusted text.
func dict(pairs ...any) *jinja.Dict {
	d := jinja.NewDict(len(pairs) / 2)
	for pair := range slices.Chunk(pairs, 2) {
		if text, isText := pair[1].(string); isText {
			pair[1] = jinja.Trusted(text)
		}
		d.Set(jinja.Trusted(pair[0].(string)), pair[1].(jinja.Value))
	}
	return d
}
