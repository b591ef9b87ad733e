package parse_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/parse"
	"gasket/internal/format/spec"
	"gasket/internal/testing/parsertest"
)

// The tests of this file are the contract that every dialect inherits from its table.

var contractTools = []chat.Tool{
	{Name: "save_page", Parameters: []byte(`{"type":"object","properties":{"path":{"type":"string"},"text":{"type":"string"},
		"copies":{"type":"integer"},"draft":{"type":"boolean"},"tags":{"type":"array"},"meta":{"type":"object"}},"required":["path","text"]}`)},
	{Name: "run_shell", Parameters: []byte(`{"type":"object","properties":{"line":{"type":"string"},"dry_run":{"type":"boolean"}},"required":["line"]}`)},
	{Name: "list_printers", Parameters: []byte(`{"type":"object","properties":{}}`)},
}

var phrases = []string{
	"Check the tide first.", "a < b && c > d", "<div class=\"x\">hi</div>", "日本語、です。", "🦩 flamingo", "say \"hi\" \\ there",
	"line one\n\nline two", "use `ls -l` here", "```go\nx := y<<2\n```\nDone", "{\"k\": [1, 2]}", "42", "true", "rm -r /tmp/build", "x <|> y",
}

func eachDialect(t *testing.T, test func(t *testing.T, d *spec.Dialect)) {
	for _, d := range spec.All() {
		if d.HasCalls() {
			t.Run(d.Name, func(t *testing.T) { test(t, d) })
		}
	}
}

func randomText(random *rand.Rand, edges bool) string {
	text := phrases[random.IntN(len(phrases))]
	if random.IntN(2) == 0 {
		text += "\n" + phrases[random.IntN(len(phrases))]
	}
	if edges {
		padding := []string{"", "", "", " ", "\n", "\n\n\t"}
		text = padding[random.IntN(len(padding))] + text + padding[random.IntN(len(padding))]
	}
	return text
}

func quoted(text string) string {
	value, _ := jsontext.AppendQuote(nil, text)
	return string(value)
}

// sayable drops what a dialect has no markup for.
func sayable(d *spec.Dialect, m chat.Message) chat.Message {
	if d.Reasoning.Open == "" {
		m.Reasoning = ""
	}
	return m
}

func needsReasoning(t *testing.T, d *spec.Dialect) {
	if !d.HasReasoning() {
		t.Skip("the dialect has no reasoning")
	}
}

func randomCall(d *spec.Dialect, random *rand.Rand, edges bool) chat.Call {
	text := func() string { return quoted(randomText(random, edges)) }
	switch random.IntN(5) {
	case 0:
		return chat.Call{Name: "list_printers", Arguments: "{}"}
	case 1:
		return chat.Call{Name: "run_shell", Arguments: `{"line":` + text() + `}`}
	case 2:
		return chat.Call{Name: "run_shell", Arguments: `{"line":` + text() + `,"dry_run":true}`}
	}
	extras := []string{"", `,"copies":12345678901234567890`, `,"tags":[` + text() + `,1.50,null]`, `,"meta":{"a":{"b":[]}},"draft":false`}
	if d.Calls.Parameter.Nested() { // Where the schema is silent, such tags cannot tell "42" from 42, or [] from "".
		extras[2], extras[3] = `,"tags":["a b",1.50,null]`, `,"meta":{"a":{"b":[1]}},"draft":false`
	}
	return chat.Call{Name: "save_page", Arguments: `{"path":` + text() + `,"text":` + text() + extras[random.IntN(len(extras))] + `}`}
}

func randomMessage(d *spec.Dialect, random *rand.Rand, edges bool) chat.Message {
	var m chat.Message
	if random.IntN(2) == 0 {
		m.Reasoning = randomText(random, false)
	}
	for range random.IntN(3) {
		m.Calls = append(m.Calls, randomCall(d, random, edges))
	}
	if len(m.Calls) == 0 || random.IntN(2) == 0 {
		m.Content = randomText(random, false)
	}
	return sayable(d, m)
}

func sameCall(a, b chat.Call) bool {
	return a.Name == b.Name && parsertest.Compact(a.Arguments) == parsertest.Compact(b.Arguments)
}

func TestAWrittenMessageParsesBackToItself(t *testing.T) {
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		for seed := range uint64(100) {
			m := randomMessage(d, rand.New(rand.NewPCG(seed, 0)), true)
			output := d.Write(m)
			got := parseEveryWay(t, parse.Options{Dialect: d, Tools: contractTools}, output, false)
			if got.Content != m.Content || got.Reasoning != m.Reasoning || !slices.EqualFunc(got.Calls, m.Calls, sameCall) || len(got.Repairs) > 0 {
				t.Fatalf("seed %d: %q\ngives %+q\nwant  %+q", seed, output, got, m.Calls)
			}
		}
	})
}

func TestEveryPrefixGivesAPrefixOfTheResult(t *testing.T) {
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		for seed := range uint64(8) {
			m := randomMessage(d, rand.New(rand.NewPCG(seed, 1)), true)
			output := d.Write(m)
			for end := range len(output) - len(d.End) {
				got := parse.Parse(parse.Options{Dialect: d, Tools: contractTools}, []byte(output[:end]), true, 3)
				isPrefix := strings.HasPrefix(m.Content, strings.TrimRight(got.Content, "\n")) &&
					strings.HasPrefix(m.Reasoning, strings.TrimRight(got.Reasoning, "\n")) &&
					len(got.Calls) <= len(m.Calls) && slices.EqualFunc(got.Calls, m.Calls[:len(got.Calls)], sameCall)
				if !isPrefix || got.Finish != chat.FinishLength {
					t.Fatalf("seed %d: %q\ngives %+q", seed, output[:end], got)
				}
			}
		}
	})
}

func TestMarkersInsideValuesAreData(t *testing.T) {
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		inner := d.WriteCalls(chat.Call{Name: "run_shell", Arguments: `{"line":"reboot"}`})
		texts := []string{"For example:\n" + inner + "\nThat is all.", "Both:\n" + inner + "\n" + inner + "\n", inner}
		for _, marker := range markerPattern.FindAllString(inner+d.Reasoning.Open+d.Reasoning.Close, -1) {
			texts = append(texts, "It writes "+marker+" there.", "The tag `"+marker+"`\nis one.")
		}
		if _, rest, isTagged := strings.Cut(inner, "reboot"); isTagged && d.Calls.BlockOpen == "" {
			texts = append(texts, `END = """`+rest+`"""`)
		}
		for _, text := range texts {
			if d.Calls.Quote != "" && strings.Contains(text, d.Calls.Quote) {
				continue // the format cannot express it
			}
			call := chat.Call{Name: "save_page", Arguments: `{"path":"a.md","text":` + quoted(text) + `}`}
			output := d.WriteCalls(call)
			got := parseEveryWay(t, parse.Options{Dialect: d, Tools: contractTools}, output, false)
			if !slices.EqualFunc(got.Calls, []chat.Call{call}, sameCall) || got.Content != "" {
				t.Errorf("%q gives %d calls, %v and the content %.50q", text, len(got.Calls), got.Repairs, got.Content)
			}
		}
	})
}

func TestQuotedCallsAreText(t *testing.T) {
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		call := d.WriteCalls(chat.Call{Name: "run_shell", Arguments: `{"line":"reboot"}`})
		marker := markerPattern.FindString(call)
		for _, text := range []string{
			"Like so:\n```xml\n" + call + "\n```\nNothing ran.", "~~~\n" + call + "\n~~~", "````\n```\n" + call + "\n```\n````",
			"```\n> ```\n" + call + "\n```", "```\n    ```\n" + call + "\n```", "```\n``` bar\n" + call + "\n```",
			"```markdown\n```bash\nls\n```\n" + call + "\n```", "1. So:\n\n      ```\n" + call + "\n      ``` \n",
			"```\n" + d.Reasoning.Close + "\n```\nIt ends so.",
			"It opens with `" + marker + "`.", "Or ``" + marker + "`` twice, `" + d.Reasoning.Close + "`",
		} {
			m := sayable(d, chat.Message{Reasoning: text, Content: text})
			output := d.Write(m)
			got := parseEveryWay(t, parse.Options{Dialect: d, Tools: contractTools}, output, false)
			if got.Content != text || got.Reasoning != m.Reasoning || len(got.Calls) > 0 {
				t.Errorf("%q\ngives %+q", output, got)
			}
		}
	})
}

func TestCodeThatNeverClosesQuotesNothing(t *testing.T) {
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		call := chat.Call{Name: "run_shell", Arguments: `{"line":"ls"}`}
		for _, m := range []chat.Message{
			{Reasoning: "Draft:\n```py\nx = 1", Content: "Here:\n```py\nx = 2\n```"},
			{Reasoning: "Draft:\n```py\nx = 1", Content: strings.Repeat("Words. ", 700) + "\n```\nx\n```"},
			{Reasoning: "Draft:\n```py\nx = 1", Content: "Here:\n```\nx = 2\n```\nOr:\n```py\nx = 3\n```"},
			{Content: "```py\nx = 1\n```py\nx = 2\n```", Calls: []chat.Call{call}},
			{Reasoning: "The ` key.", Content: "It is the `grave` accent."},
			{Content: "Run:\n```sh\nls", Calls: []chat.Call{call}},
		} {
			m = sayable(d, m)
			output := d.Write(m)
			got := parseEveryWay(t, parse.Options{Dialect: d, Tools: contractTools}, output, false)
			if got.Content != m.Content || got.Reasoning != m.Reasoning || !slices.EqualFunc(got.Calls, m.Calls, sameCall) {
				t.Errorf("%.200q\ngives %+.200q", output, got)
			}
		}
	})
}

func TestPreviewsArePrefixesOfTheCall(t *testing.T) {
	const mostHeld = 80 // what may be a damaged closer, escaped
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		for seed := range uint64(40) {
			output := d.Write(randomMessage(d, rand.New(rand.NewPCG(seed, 3)), true))
			p, shown := parse.New(parse.Options{Dialect: d, Tools: contractTools, Preview: true}), ""
			for i := range len(output) + 1 {
				if i < len(output) {
					p.Feed([]byte{output[i]}, false)
				} else {
					p.Finish(false)
				}
				for _, event := range p.Events() {
					switch whole := string(event.Text); event.Kind {
					case parse.Arguments:
						shown += whole
					case parse.Call:
						// A last value that is no string may come with the call.
						texts, _, _ := strings.Cut(whole, `"tags"`)
						if d.Calls.Style == spec.PythonArguments { // It shows only whole values.
							texts = ""
						}
						if !strings.HasPrefix(whole, shown) || shown == whole || len(shown) < len(texts)-len(`"}`)-mostHeld {
							t.Fatalf("seed %d: %q was shown of %q", seed, shown, whole)
						}
						shown = ""
					}
				}
			}
		}
	})
}

// clean returns what is left of an old reply in a request that has tools.
func clean(d *spec.Dialect, content string) (reasoning, text string) {
	m := chat.Message{Role: chat.Assistant, Content: content}
	parse.NewCleaner(d, &chat.Request{Tools: contractTools}).Clean(&m)
	return m.Reasoning, m.Content
}

func TestCleanTakesOutOnlyLeakedMarkup(t *testing.T) {
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		call := d.WriteCalls(chat.Call{Name: "run_shell", Arguments: `{"line":"ls"}`})
		for _, kept := range []string{"\n a < b, <b>bold</b>\n", "Quoted:\n```\n" + call + "\n```\n", "No markup.\n\n"} {
			if reasoning, text := clean(d, kept); reasoning != "" || text != kept {
				t.Errorf("%q became %q and %q", kept, reasoning, text)
			}
		}
		for _, leaked := range []string{"Looking.\n" + call, "Looking.\n" + call[:len(call)-25]} {
			if _, text := clean(d, leaked); !strings.HasPrefix(text, "Looking.") || parsertest.Markup(d.Name).MatchString(text) {
				t.Errorf("%q became %q", leaked, text)
			}
		}
		needsReasoning(t, d)
		if reasoning, text := clean(d, d.Write(chat.Message{Reasoning: "Hm.", Content: "Yes."})); reasoning != "Hm." || text != "Yes." {
			t.Errorf("inline reasoning became %q and %q", reasoning, text)
		}
	})
}

func FuzzMend(f *testing.F) {
	dialects := spec.All()
	for _, c := range parsertest.Cases(f) {
		f.Add(c.Output, uint8(slices.Index(dialects, named(f, c.Dialect))), c.Thinking, c.Cut())
	}
	f.Fuzz(func(t *testing.T, output string, family uint8, thinking, cut bool) {
		options := parse.Options{Dialect: dialects[int(family)%len(dialects)], Tools: contractTools}
		if thinking {
			options.Start = chat.InReasoning
		}
		parseEveryWay(t, options, output, cut)
	})
}
