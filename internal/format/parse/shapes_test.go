package parse_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/format/parse"
	"gasket/internal/format/proof"
	"gasket/internal/format/spec"
	"gasket/internal/testing/parsertest"
)

// eachShape runs a test on the made-up dialects, and on each form that a release of a family writes.
func eachShape(t *testing.T, test func(t *testing.T, d *spec.Dialect)) {
	all := parsertest.Shapes()
	for _, d := range spec.All() {
		all = append(all, d.Releases()...)
	}
	for i, d := range all {
		t.Run(d.Name+"-"+strconv.Itoa(i), func(t *testing.T) { test(t, d) })
	}
}

func shapedMessage(d *spec.Dialect, random *rand.Rand) chat.Message {
	m := randomMessage(d, random, true)
	if d.Calls.Bare && !d.Calls.AfterText && len(m.Calls) > 0 {
		m.Content = ""
	}
	return m
}

func TestEveryShapeReadsBack(t *testing.T) {
	eachShape(t, func(t *testing.T, d *spec.Dialect) {
		if err := proof.Own(d); err != nil {
			t.Error(err)
		}
		for seed := range uint64(25) {
			m := shapedMessage(d, rand.New(rand.NewPCG(seed, 5)))
			if got := parseEveryWay(t, parse.Options{Dialect: d, Tools: contractTools}, d.Write(m), false); !isIdentity(got, m) {
				t.Fatalf("%q\ngives %+q", d.Write(m), got)
			}
		}
	})
}

func TestNoCutOrDamageChangesACallOfAnyShape(t *testing.T) {
	m := chat.Message{Calls: []chat.Call{
		{Name: "save_page", Arguments: `{"path":"a.md","text":"alpha beta","copies":31}`}, {Name: "list_printers", Arguments: `{}`}, dryRun,
	}}
	eachShape(t, func(t *testing.T, d *spec.Dialect) {
		output, random := d.Write(m), rand.New(rand.NewPCG(6, 6))
		check := func(output string, cut bool) {
			for _, call := range parse.Parse(parse.Options{Dialect: d, Tools: contractTools}, []byte(output), cut, 0).Calls {
				// A name that has run into its id is that of an undeclared tool, which the client refuses.
				if !strings.Contains(call.Name, "call0") && !slices.ContainsFunc(m.Calls, func(written chat.Call) bool { return sameCall(call, written) }) {
					t.Fatalf("%q\ngives %s%s", output, call.Name, call.Arguments)
				}
			}
		}
		for end := range len(output) {
			check(output[:end], true)
		}
		for _, at := range d.Tags(output) {
			for _, how := range []string{"dropped", "doubled", "misspelled", "cut"} {
				// Where nothing closes a value, a lost marker leaves a good call with another value.
				if how == "doubled" || d.Calls.Parameter.Open == "" || d.Calls.Parameter.Close != "" {
					check(output[:at[0]]+damages[how](output[at[0]:at[1]], random)+output[at[1]:], false)
				}
			}
		}
	})
}

func shape(t *testing.T, name string) *spec.Dialect {
	all := append(spec.All(), parsertest.Shapes()...)
	i := slices.IndexFunc(all, func(d *spec.Dialect) bool { return d.Name == name })
	if i < 0 {
		t.Fatalf("no dialect is called %s", name)
	}
	return all[i]
}

func TestProseThatResemblesAnUnmarkedCallIsText(t *testing.T) {
	for name, texts := range map[string][]string{
		"pythonic": {
			"You could write:\n[run_shell(line=\"ls\")]", "[run_shell(line=\"ls\")] lists the files.", "run_shell(line=\"ls\")\nis the call.",
			"[print(x=1)]", "[1, 2]", "[run_shell](https://example.com)", "list_printers", "[run_shell(\"ls\")]", "[run_shell(line=\"ls\"), print(x=1)]",
		},
		"llama3_json": {
			"{}", `{"name": "run_shell"}`, `Send {"name": "run_shell", "parameters": {"line": "ls"}}`, `{"name": "print", "parameters": {}}`,
			`{"name": "run_shell", "description": "Runs.", "parameters": {"line": "ls"}}`, "<function name> and </function>",
			`{"name": "run_shell", "parameters": {"type": "object", "properties": {}}}`, "list_printers()",
		},
		"mistral":  {"[TOOL_CALL] is no marker.", "list_printers", "run_shell {x}", `[{"name": "Morag"}]`, "[Args] and [think]"},
		"unmarked": {`[{"name": "run_shell", "arguments": {"line": "ls"}}] would do.`},
		"cdata":    {"Put it in <answer> and </answer> tags."},
	} {
		for _, text := range texts {
			if got := parseEveryWay(t, parse.Options{Dialect: shape(t, name), Tools: contractTools}, text, false); !isIdentity(got, chat.Message{Content: text}) {
				t.Errorf("%s: %q gives %+q", name, text, got)
			}
		}
	}
}

func TestFramesAreMended(t *testing.T) {
	const m3, ls = "]<]minimax[>[", `{"line":"ls"}`
	for _, c := range []struct{ dialect, output, arguments, content string }{
		{"mistral", `[TOOL_CALLS]run_shell{"line": "ls"}`, ls, ""},
		{"mistral", `run_shell[ARGS]{"line": "ls"}`, ls, ""},
		{"mistral", `[TOOL_CALL]run_shell[ARGS]{"line": "ls"}`, ls, ""},
		{"mistral", `[TOOL_CALLS]functions.run_shell[ARGS]{'line': 'ls'}}`, ls, ""},
		{"mistral", `[TOOL_CALLS]run_shell[CALL_ID]a1b2c3d4e[ARGS]{"line": "ls"} Done.`, ls, " Done."},
		{"mistral", `[TOOL_CALLS][{"arguments": {"line": "ls"}, "name": "run_shell", "id": "a1b2c3d4e"}]`, ls, ""},
		{"mistral", `[TOOL_CALLS]run_shell[ARGS]{"line": "ls"}, "dry_run": true}`, "", ""},
		{"mistral", "<think>List them.</think>Say <think>." + `[TOOL_CALLS]run_shell[ARGS]{"line": "ls"}`, ls, "Say <think>."},
		{"llama3_json", `{"name": "run_shell", "arguments": {"line": "ls"}}`, ls, ""},
		{"llama3_json", `<function=run_shell>{"line": "ls"}</function>`, ls, ""},
		{"llama3_json", `<|python_tag|>run_shell.call(line="ls")`, ls, ""},
		{"pythonic", `run_shell(line='ls')`, ls, ""},
		{"pythonic", `<|tool_call_start|>[run_shell(line='ls',),]<|tool_call_end|>Listing.`, ls, "Listing."},
		{"pythonic", `<|tool_call_start|>run_shell(line='''l's''')<|tool_call_end|>`, `{"line":"l's"}`, ""},
		{"pythonic", `[run_shell(line='\x41\u00e9\101\d\/')]`, `{"line":"AéA\\d\\/"}`, ""},
		{"pythonic", `<|tool_call_start|>[run_shell('ls')]<|tool_call_end|>`, "", ""},
		{"pythonic", `<|tool_call_start|>[run_shell(line='It's')]<|tool_call_end|>`, "", ""},
		{"deepseek_v31", `<｜tool\_calls\_begin｜><｜tool▁call▁begin｜>run_shell<｜tool▁sep｜>{"line": "ls"}<｜tool▁call▁end｜><｜tool▁calls▁end｜>`, ls, ""},
		{"minimax_m3", m3 + "<tool_call>\n" + m3 + `invoke name="run_shell">` + "\n" + m3 + "<line>ls" + m3 + "</line>\n" + m3 + "</invoke>\n" + m3 + "</tool_call>", ls, ""},
		{"minimax_m3", m3 + "<toolcall>\n" + m3 + `<invoke name="run_shell">` + m3 + "<line>ls" + m3 + "</line>" + m3 + "</invoke>", ls, ""},
		{"kimi_k3", `<|open|>call tool="run_shell" index="1"<|sep|><|open|>argument key="line" type="string"<|sep|>ls<|close|>call<|sep|>`, ls, ""},
		{"cdata", `<function name="run_shell"><param name="line"><![CDATA[a]]]]><![CDATA[></param>]]></param></function>`, `{"line":"a]]></param>"}`, ""},
	} {
		got := parseEveryWay(t, parse.Options{Dialect: shape(t, c.dialect), Tools: contractTools}, c.output, false)
		if c.arguments == "" && (len(got.Calls) > 0 || !strings.Contains(got.Content, "run_shell")) ||
			c.arguments != "" && (got.Content != c.content || !slices.EqualFunc(got.Calls, []chat.Call{{Name: "run_shell", Arguments: c.arguments}}, sameCall)) {
			t.Errorf("%q\ngives %+q", c.output, got)
		}
	}
}

func TestTheSchemaTypesNestedTagsAtEachDepth(t *testing.T) {
	tools := []chat.Tool{{Name: "f", Parameters: []byte(`{"properties": {"list": {"type": "array"}, "none": {"type": "object"}, "text": {"type": "string"},
		"box": {"properties": {"item": {"$ref": "#/$defs/row"}}}}, "$defs": {"row": {"type": "array", "items": {"type": "string"}}}}`)}}
	m := chat.Message{Calls: []chat.Call{{Name: "f", Arguments: `{"list":[],"none":{},"text":"","box":{"item":["1","","true"]}}`}}}
	for _, d := range []*spec.Dialect{shape(t, "minimax_m3"), shape(t, "typed_tree")} {
		if got := parseEveryWay(t, parse.Options{Dialect: d, Tools: tools}, d.Write(m), false); !isIdentity(got, m) {
			t.Errorf("%s gives %+q", d.Name, got)
		}
	}
}

func TestAKeyMayBeEscapedAsAnAttribute(t *testing.T) {
	d, m := shape(t, "kimi_k3"), chat.Message{Calls: []chat.Call{{Name: "f", Arguments: `{"R&D":"&amp;"}`}}}
	options := parse.Options{Dialect: d, Tools: []chat.Tool{{Name: "f", Parameters: []byte(`{"properties": {"R&D": {}}}`)}}}
	if got := parseEveryWay(t, options, strings.Replace(d.Write(m), "R&D", "R&amp;D", 1), false); !isIdentity(got, m) {
		t.Errorf("got %+q", got)
	}
}
