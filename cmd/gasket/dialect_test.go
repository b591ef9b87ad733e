package main

import (
	"strconv"
	"strings"
	"testing"

	"gasket/internal/testing/modeltest"
)

func TestDialectCommands(t *testing.T) {
	_, shown, _ := runTool(t.Context(), "dialect show qwen3_xml")
	check := "dialect check --model " + modeltest.SmallFolder(t, "qwen3_xml")
	edited := func(from, to string) string {
		return check + " --dialect " + fileHolding(t, strings.ReplaceAll(shown, from, to))
	}
	for _, c := range []struct {
		line, want string
		code       int
	}{
		{"dialect list", "harmony       gpt-oss\n", 0},
		{"dialect show qwen", `unknown dialect "qwen": choose from deepseek_v3`, exitUsage},
		{"dialect check", "needs --model", exitUsage},
		{check, "qwen3_xml fits this model: 12 sample turns", 0},
		{edited("qwen3_xml", "mine"), "mine fits", 0},
		{edited("parameter=", "param="), "FAIL  a call\n        the template writes \"<tool_call>", exitFailure},
		{edited(`lead: "\n\n"`, `lead: "\n"`), "FAIL  text and a call", exitFailure},
		{edited("between:", "betwixt:"), `input: line 25: unknown key "calls.betwixt"`, exitUsage},
		{check + " --dialect hermes", "does not fit", exitFailure},
		{check + " --dialect harmony", "lacks the stop token <|call|>", exitFailure},
		{"dialect check --dialect deepseek_v32 --model " + modeltest.SmallFolder(t, "deepseek_v4"), "files show the dialect deepseek_v4", exitFailure},
		{"dialect check --dialect hermes --model " + modeltest.SmallFolder(t, "plain"), "hermes is not proved", 0},
		{"dialect derive", "needs --model or --chat-template", exitUsage},
		{"dialect derive --model " + modeltest.SmallFolder(t, "qwen3_xml"), `head: "<tool_call>\n<function={name}>\n"`, 0},
		{"dialect derive --model " + modeltest.SmallFolder(t, "harmony"), "no chat template", exitFailure},
		{"dialect derive --chat-template " + fileHolding(t, "{{ tools }}{{ messages }}"), "no dialect can be derived", exitFailure},
		{check + " --dialect missing.yaml", "a dialect file that exists", exitUsage},
	} {
		if code, out, complaints := runTool(t.Context(), c.line); code != c.code || !strings.Contains(out+complaints, c.want) {
			t.Errorf("%s: exit %d, want %q in\n%s%s", c.line, code, c.want, out, complaints)
		}
	}
}

func TestParseKnowsAFileByItsName(t *testing.T) {
	file := fileHolding(t, "version: 1\nname: mine\nreasoning: {open: <plan>, close: </plan>}\n")
	const output = `"output": "<plan>Hm.</plan><think>Yes.</think>"}` + "\n"
	code, out, complaints := runParse(t, `{"dialect": "mine", `+output+`{`+output+`{"dialect": "plain", `+output, "--dialect", file)
	if code != 0 || strings.Count(out, `"content":"<think>Yes.</think>","reasoning":"Hm."`) != 2 || !strings.Contains(out, `"content":"<plan>`) {
		t.Errorf("exit %d: %s%s", code, out, complaints)
	}
}

func TestParseTakesATemplateInPlaceOfADialect(t *testing.T) {
	const elm = `"template": "../../internal/format/derive/testdata/elm_lookalike_pairs.jinja"`
	wrapping := `"template": ` + strconv.Quote(fileHolding(t,
		`{% for m in messages %}{{ '<say>' ~ m.content ~ '</say>' if wrap and m.role != 'user' else m.content }}<|end|>{% endfor %}`))
	for line, want := range map[string]string{
		elm + `, "tools": [{"function": {"name": "f"}}], "output": "<tool_call>f<|key|>a<|value|>b</tool_call>"`: `"calls":[{"name":"f","arguments":"{\"a\": \"b\"}"}],"finish":"tool_calls","repairs":[]`,

		wrapping + `, "output": "<say>Hi</say>"`:                                         `"content":"<say>Hi</say>"`,
		wrapping + `, "output": "<say>Hi</say>", "chat_template_kwargs": {"wrap": true}`: `"content":"Hi"`,
		wrapping + `, "output": "", "chat_template_kwargs": 3`:                           "must be a JSON object",
		elm + `, "dialect": "hermes", "output": ""`:                                      "not both",
		`"template": "missing.jinja", "output": ""`:                                      `"error":"line 1: template: `,

		`"output": "", "template": ` + strconv.Quote(fileHolding(t, "{{ tools }}{{ messages }}")): `"unsupported":true`,
	} {
		if _, out, complaints := runParse(t, "{"+line+"}\n"); !strings.Contains(out, want) {
			t.Errorf("%s: want %s in %s%s", line, want, out, complaints)
		}
	}
}
