package prompt_test

import (
	"regexp"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/format/prompt"
	"gasket/internal/format/spec"
)

// everyRenderer has the renderers in Go and those that run a template.
func everyRenderer(t *testing.T) map[string]prompt.Renderer {
	t.Helper()
	renderers := map[string]prompt.Renderer{}
	for name, format := range builtInFormats {
		renderers[name], _ = format(prompt.Files{})
	}
	for _, r := range everyRelease {
		renderers[r.template] = r.renderer(t)
	}
	return renderers
}

func rendered(t *testing.T, renderer prompt.Renderer, req *chat.Request) string {
	t.Helper()
	text, err := renderer.Render(req)
	if err != nil {
		t.Fatal(err)
	}
	return text.String
}

// callingTools calls tides, moon and wind, as far as there are ids.
func callingTools(ids ...string) chat.Message {
	m := assistant("")
	for i, id := range ids {
		m.Calls = append(m.Calls, chat.Call{ID: id, Name: []string{"tides", "moon", "wind"}[i], Arguments: "{}"})
	}
	return m
}

func named(name string, m chat.Message) chat.Message {
	m.Name = name
	return m
}

func TestResultsPairWithTheirCalls(t *testing.T) {
	conversations := map[string][]chat.Message{
		"empty ids":            {callingTools("", "", ""), result("", "@1"), result("", "@2"), result("", "@3")},
		"one id for all":       {callingTools("x", "x", "x"), result("x", "@1"), result("x", "@2"), result("x", "@3")},
		"results without ids":  {callingTools("a", "b", "c"), result("", "@1"), result("", "@2"), result("", "@3")},
		"calls without ids":    {callingTools("", "", ""), result("p", "@1"), result("q", "@2"), result("r", "@3")},
		"the last id repeated": {callingTools("a", "b", "c"), result("c", "@1"), result("c", "@2"), result("c", "@3")},
		"one empty id":         {callingTools("", "b", "c"), result("c", "@3"), result("", "@1"), result("", "@2")},
		"two of three alike":   {callingTools("x", "x", "y"), result("y", "@3"), result("x", "@1"), result("x", "@2")},
	}
	for format, renderer := range everyRenderer(t) {
		render := func(messages ...chat.Message) string {
			return rendered(t, renderer, &chat.Request{Messages: append([]chat.Message{user("Hi")}, messages...)})
		}
		want := render(callingTools("a", "b", "c"), result("a", "@1"), result("b", "@2"), result("c", "@3"))
		for name, messages := range conversations {
			if got := render(messages...); got != want {
				t.Errorf("%s, %s:\n got %q\nwant %q", format, name, got, want)
			}
		}
		tides, moon := named("tides", result("a", "@1")), named("moon", result("b", "@2"))
		want = render(callingTools("a", "b"), tides, moon)
		tides.CallID, moon.CallID = "", ""
		if got := render(callingTools("", ""), moon, tides); got != want {
			t.Errorf("%s, by name:\n got %q\nwant %q", format, got, want)
		}
	}
}

func TestAResultIsNotGivenToAnotherCall(t *testing.T) {
	authors := regexp.MustCompile(`functions\.(\w+) to=assistant<\|channel\|>commentary<\|message\|>(@\d)`)
	for want, messages := range map[string][]chat.Message{
		"tides@1 tides@2 moon@3":    {callingTools("a", "b"), result("a", "@1"), result("b", "@3"), result("a", "@2")},
		"wind@1 wind@2":             {callingTools("a", "b", "c"), result("c", "@1"), result("c", "@2")},
		"tides@1 moon@2 unknown@3":  {callingTools("a", "b", "c"), result("a", "@1"), result("b", "@2"), result("z", "@3")},
		"tides@1 moon@2 tides@3":    {callingTools("", ""), result("", "@1"), result("", "@2"), callingTools(""), result("", "@3")},
		"tides@1 moon@2":            {callingTools("", ""), assistant("Wait."), result("", "@1"), result("", "@2")},
		"moon@1":                    {callingTools("a", "b"), assistant("Wait."), user("Go on"), callingTools("c"), result("b", "@1")},
		"tides@1 tides@2 unknown@3": {callingTools("a", "b"), named("tides", result("", "@1")), named("tides", result("", "@2")), result("z", "@3")},
	} {
		var got []string
		for _, match := range authors.FindAllStringSubmatch(renderBuiltIn(t, datedHarmony, &chat.Request{Messages: messages}).String, -1) {
			got = append(got, match[1]+match[2])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestGemmaKeepsAResultThatTextPartsFromItsCall(t *testing.T) {
	for _, template := range []string{"gemma4_e2b", "gemma4_31b"} {
		got := releaseOf(template).render(t, &chat.Request{Messages: []chat.Message{
			user("Hi"), callingTools("a"), assistant("One moment."), calling("b"), result("a", "06:10"), result("b", "up"),
		}}).String
		const want = `<|tool_response>response:tides{value:<|"|>06:10<|"|>}<tool_response|>` +
			`<|tool_response>response:ping{value:<|"|>up<|"|>}<tool_response|>One moment.<turn|>`
		if !strings.Contains(got, want) {
			t.Errorf("%s: %q", template, got)
		}
	}
}

func TestWhatATemplateDropsIsWrittenForIt(t *testing.T) {
	const (
		loop    = "{% for m in messages %}<{{ m.role }}>"
		content = "{{ m.content }}{% endfor %}"
		calls   = "{% for c in m.tool_calls %}{{ c.function.arguments }}{% endfor %}"
	)
	templates := map[string]string{
		"no calls":            loop + content,
		"no results":          loop + calls + "{{ m.content if m.role != 'tool' }}{% endfor %}",
		"text or calls":       loop + "{% if not m.content %}" + calls + "{% endif %}" + content,
		"only the first call": loop + "{{ m.content }}{{ m.tool_calls[0].function.arguments if m.tool_calls }}{% endfor %}",
	}
	reply := calling("1", "2")
	reply.Content, reply.Calls[0].Arguments, reply.Calls[1].Arguments = "@2", `{"host": "@3"}`, `{"host": "@4"}`
	req := &chat.Request{Messages: []chat.Message{user("@1"), reply, result("1", "@5"), result("2", "@6")}}
	for _, family := range spec.Names() {
		d, load := release{family: family}.dialect(t), prompt.New
		if d.Prompt.Renderer != "" {
			load = prompt.StandIn
		}
		for name, source := range templates {
			renderer, err := load(d, prompt.Files{Template: source})
			if err != nil {
				t.Fatal(err)
			}
			text, want := rendered(t, renderer, req), "@1@2@3@4@5@6"
			if name == "only the first call" {
				want = "@1@2@3@5@4@6"
			} else if family == "qwen3_xml" && !strings.Contains(text, "<function=ping>\n<parameter=host>\n@3\n</parameter>") {
				t.Errorf("%s: the call is not in the dialect's markup: %q", name, text)
			}
			if got := strings.Join(numberedText.FindAllString(text, -1), ""); got != want {
				t.Errorf("%s, %s: %q", family, name, text)
			}
		}
	}
}

func TestSmolLM3SeesItsCallsAndNoInstruction(t *testing.T) {
	got := release{template: "llama.cpp/HuggingFaceTB-SmolLM3-3B", family: "hermes"}.render(t, &chat.Request{
		Messages: []chat.Message{user("Hi"), callingTools("a"), result("a", "06:10")},
	}).String
	const want = "<tool_call>\n{\"name\": \"tides\", \"arguments\": {}}\n</tool_call><|im_end|>\n" +
		"<|im_start|>user\n<tool_response>\n06:10\n</tool_response><|im_end|>\n<|im_start|>assistant\n"
	if !strings.HasSuffix(got, want) {
		t.Errorf("got %q", got)
	}
}
