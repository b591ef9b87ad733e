package jinja

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gasket/internal/format/origin"
	"gasket/internal/testing/chattest"
	"gasket/internal/testing/jinjatest"
	"gasket/internal/testing/testenv"
)

const sampleVariables = `{"s": " Héllo wörld\n", "l": [3, 1, 2], "big": 123456789012345678901234567890,
	"d": {"z": 1.0, "list": [true, ["x"]], "none": null, "a": {"é\"": -2.50}},
	"people": [{"name": "Bo", "age": 41, "pet": "cat"}, {"name": "Al", "age": 7}]}`

func variablesOf(tb testing.TB, object string) *Dict {
	tb.Helper()
	value, err := FromJSON(object, DefaultDepth)
	if err != nil {
		tb.Fatal(err)
	}
	return value.(*Dict)
}

func render(source string, variables *Dict, limits Limits) (origin.Text, error) {
	template, err := Parse(source)
	if err != nil {
		return origin.Text{}, err
	}
	return template.Render(variables, limits)
}

// samples are templates of one line each, in which ⏎ is a newline.
func samples(tb testing.TB) (sources []string) {
	tb.Helper()
	file, err := os.ReadFile("testdata/expressions.txt")
	if err != nil {
		tb.Fatal(err)
	}
	for line := range strings.Lines(string(file)) {
		sources = append(sources, strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "⏎", "\n"))
	}
	return sources
}

func TestLanguageEqualsPython(t *testing.T) {
	var jobs []jinjatest.Job
	for _, source := range samples(t) {
		jobs = append(jobs, jinjatest.Job{Source: source, Variables: []byte(sampleVariables)})
	}
	for i, want := range jinjatest.Render(t, jobs) {
		got, err := render(jobs[i].Source, variablesOf(t, sampleVariables), Limits{})
		if (err != nil) != (want.Error != "") {
			t.Errorf("line %d: error %v, and Python's %q", i+1, err, want.Error)
		} else if difference := jinjatest.Difference(got.String, want.Text); difference != "" {
			t.Errorf("line %d:%s", i+1, difference)
		}
	}
}

// requestVariables prepares a Chat Completions body as the oracle does.
func requestVariables(tb testing.TB, body, more string) *Dict {
	variables := variablesOf(tb, `{"tools": null, "documents": null, "add_generation_prompt": true}`)
	for _, object := range []string{body, more} {
		for key, value := range variablesOf(tb, object).All() {
			if Str(key) != "model" {
				variables.Set(key, value)
			}
		}
	}
	for _, item := range variables.Get("messages").(*List).Items {
		message := item.(*Dict)
		if reasoning := message.Get("reasoning_content"); reasoning != nil {
			message.Set(Trusted("reasoning"), reasoning)
		}
		if calls, ok := message.Get("tool_calls").(*List); ok {
			for _, call := range calls.Items {
				function := call.(*Dict).Get("function").(*Dict)
				function.Set(Trusted("arguments"), variablesOf(tb, Str(function.Get("arguments"))))
			}
		}
	}
	return variables
}

func TestLlamaCppTemplatesEqualPython(t *testing.T) {
	const conversations, more = 12, `{"bos_token": "<s>", "eos_token": "</s>"}`
	paths, _ := filepath.Glob(filepath.Join(testenv.Path(t, "templates/llama.cpp"), "*.jinja"))
	var jobs []jinjatest.Job
	for i, path := range paths {
		for seed := range conversations {
			body := chattest.Body(chattest.Conversation(uint64(i*conversations+seed), chattest.Options{}))
			jobs = append(jobs, jinjatest.Job{Path: path, Request: body, Variables: []byte(more)})
		}
	}
	results := jinjatest.Render(t, jobs)
	equal, refused := 0, 0
	for i, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		template, err := Parse(string(source))
		if err != nil {
			t.Errorf("%s: %v", filepath.Base(path), err)
			continue
		}
		for n := i * conversations; n < (i+1)*conversations; n++ {
			got, err := template.Render(requestVariables(t, string(jobs[n].Request), more), Limits{})
			switch want := results[n]; {
			case want.Error != "" && err != nil:
				refused++
			case want.Error == "" && err == nil && got.String == want.Text:
				equal++
			case strings.Contains(want.Error, "from_json") || strings.Contains(want.Error, "generator is not JSON"):
				refused++ // Written for llama.cpp, these work here and not in Python.
			default:
				t.Errorf("%s, seed %d: %v, and Python's error %q%s", filepath.Base(path), n, err, want.Error, jinjatest.Difference(got.String, want.Text))
			}
		}
	}
	t.Logf("%d templates, %d renders: %d equal, %d refused by Python", len(paths), len(jobs), equal, refused)
	if equal < 600 {
		t.Errorf("only %d renders were compared", equal)
	}
}

// bracketed shows the untrusted bytes between « and ».
func bracketed(text origin.Text) string {
	var out strings.Builder
	at := 0
	for _, span := range text.Untrusted {
		out.WriteString(text.String[at:span.Start] + "«" + text.String[span.Start:span.End] + "»")
		at = span.End
	}
	return out.String() + text.String[at:]
}

func TestOriginSurvivesEveryOperation(t *testing.T) {
	const prelude = `{% set m = ' <t>' + u + '</t> ' %}`
	for source, want := range map[string]string{
		`{{ m }}{{ u ~ 'x' ~ u }}`:                              ` <t>«a,ß»</t> «a,ß»x«a,ß»`,
		`{{ m|trim }}{{ m.strip(' <t>a') }}`:                    `<t>«a,ß»</t>«,ß»</`,
		`{{ m[3:5] }}{{ m[4] }}{{ m[::-1]|trim }}`:              `>«aa»>t/<«ß,a»>t<`,
		`{{ m.split(',')|join('|') }}{{ m.split()[0] }}`:        ` <t>«a»|«ß»</t> <t>«a,ß»</t>`,
		`{{ m.rsplit(',', 1)[1] }}{{ m.partition(',')[1] }}`:    `«ß»</t> «,»`,
		`{{ m|replace(',', '<x>') }}{{ 'x'.replace('x', u) }}`:  ` <t>«a»<x>«ß»</t> «a,ß»`,
		`{{ m|upper }}{{ m[4:]|capitalize }}{{ m|title }}`:      ` <T>«A,SS»</T> «A,ß»</t>  <T>«a,ß»</t> `,
		`{{ m|tojson }}{{ [m]|string }}`:                        `«"» <t>«a,ß»</t> «"['» <t>«a,ß»</t> «']»`,
		`{{ d|tojson }}{{ d }}{{ d|first }}{{ d.k }}`:           `«{"k": 1}{'k': 1}k1»`,
		`{% for k, v in d|dictsort %}<{{ k }}>{% endfor %}`:     `<«k»>`,
		`{% macro f(x) %}<{{ x }}>{% endmacro %}{{ f(u)[1:] }}`: `«a,ß»>`,
		`{% set b %}<{{ u }}>{% endset %}{{ b|safe + u }}`:      `<«a,ß»>«a,ß»`,
		`{{ '<%s>' % u }}{{ '<{}>'.format(u) }}{{ u * 2 }}`:     `<«a,ß»><«a,ß»>«a,ßa,ß»`,
		`{{ u.join(['<', '>']) }}{{ u.format() }}{{ u|e }}`:     `<«a,ß»>«a,ßa,ß»`,
		`{{ {'a,ß': '<t>'}[u] }}{{ [u]|map('lower')|first }}`:   `<t>«a,ß»`,
	} {
		got, err := render(prelude+source, variablesOf(t, `{"u": "a,ß", "d": {"k": 1}}`), Limits{})
		if err != nil || bracketed(got) != want {
			t.Errorf("%s\n got %s, %v\nwant %s", source, bracketed(got), err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	const nested = `{% set n = namespace(v=[]) %}{% for i in range(99) %}{% set n.v = [n.v] %}{% endfor %}`
	for source, unit := range map[string]string{
		`{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}`: "levels of nesting",
		`{% macro f(a=f()) %}{% endmacro %}{{ f() }}`:     "levels of nesting",
		nested + `{{ n.v|tojson }}`:                       "levels of nesting",
		nested + `{{ n.v == n.v }}`:                       "levels of nesting",
		nested + `{{ n.v < n.v }}`:                        "levels of nesting",
		`{% for i in range(10**12) %}{% endfor %}`:        "steps",
		`{{ range(10**12)|list }}`:                        "steps",
		`{{ [1] * 10**12 }}`:                              "steps",
		`{{ 'a' * 10**12 }}`:                              "bytes of output",
		`{% for i in range(999) %}0123456789{% endfor %}`: "bytes of output",
		`{{ (['a' * 999] * 99)|tojson }}`:                 "bytes of output",
		`{{ ('a' * 99)|replace('a', 'b' * 999)|length }}`: "bytes of output",
		`{% set n = namespace(s='a') %}{% for i in range(64) %}{% set n.s = n.s + n.s %}{% endfor %}`: "bytes of output",
	} {
		_, err := render(source, nil, Limits{Steps: 10_000, Output: 5000, Depth: 50})
		if limit, ok := errors.AsType[*LimitError](err); !ok || limit.Unit != unit {
			t.Errorf("%s: got %v, want a limit of %s", source, err, unit)
		}
	}
}

// Steps stand in for time here: copying and scanning are charged, so quadratic work would pass the limit.
func TestLoopsTakeLinearSteps(t *testing.T) {
	const prelude = `{% set n = namespace(s='', l=[], found=false) %}{% for i in range(20000) %}`
	for source, want := range map[string]string{
		`{% set n.s = n.s + 'a' * 4 %}{% endfor %}{{ n.s|length }}`:                                                                              "80000",
		`{% set n.s = 'ab' ~ n.s %}{% endfor %}{{ n.s|length }}`:                                                                                 "40000",
		`{% set n.l = n.l + [i] %}{% endfor %}{{ n.l|length }}`:                                                                                  "20000",
		`{% set n.found = false %}{% for j in range(i, 20000) %}{% if not n.found %}{% set n.found = true %}{% endif %}{% endfor %}{% endfor %}`: "",
	} {
		if got, err := render(prelude+source, nil, Limits{Steps: 20 * 20000}); err != nil || got.String != want {
			t.Errorf("%s: got %q, %v", source, got.String, err)
		}
	}
}

func TestParseRefusesWhatItCannotRun(t *testing.T) {
	for source, want := range map[string]string{
		"\n{% include 'x' %}":                       `line 2: unexpected or unsupported statement "include"`,
		"{% if x %}\n\n{{ x|wordwrap }}{% endif %}": `line 3: unsupported filter "wordwrap"`,
		"{{ x is escaped }}":                        `unsupported test "escaped"`,
		"{{ x.zfill(2) }}":                          `unsupported method "zfill"`,
		"{% for x in y recursive %}{% endfor %}":    `found "recursive"`,
		"{% break %}":                               "outside a loop",
		"{% if x %}":                                `"endif" is missing`,
		"{{ 'a }}":                                  "a string is not closed",
		"{{ x":                                      "a tag is not closed",
		"{{ " + strings.Repeat("(", 9999) + " }}":   "levels deep",
		"{{ 1" + strings.Repeat("+1", 9999) + " }}": "levels deep",
	} {
		if _, err := Parse(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50s: got %v, want %s", source, err, want)
		}
	}
}

func TestErrorsHoldNoRequestText(t *testing.T) {
	for source, want := range map[string]string{
		"\n{{ raise_exception('Bad role ' + u + '.') }}": "line 2: Bad role ….",
		"{{ d[u].x }}":      "line 1: cannot apply a look-up to undefined",
		"{{ d.name.x }}":    `line 1: "name" is undefined`,
		"{{ [1]|map(u) }}":  `line 1: unsupported filter or test "…"`,
		"{{ u|from_json }}": "line 1: from_json: not valid JSON",
	} {
		if _, err := render(source, variablesOf(t, `{"u": "secret", "d": {}}`), Limits{}); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", source, err, want)
		}
	}
}

func TestNoOperationPanicsOnAnyType(t *testing.T) {
	sources := []string{`a[b]`, `a[b:c]`, `a[::b]`, `range(a, b, c)`, `dict(a)`, `namespace(a)`, `strftime_now(a)`, `a(b)`, `{a: b}[c]`}
	for _, table := range []map[string]operator{operators, comparisons} {
		for sign := range table {
			sources = append(sources, "a "+sign+" b")
		}
	}
	for _, arguments := range []string{"()", "(b)", "(b, c)"} {
		for name := range filters {
			sources = append(sources, "a|"+name+arguments)
		}
		for name := range methods {
			sources = append(sources, "a."+name+arguments)
		}
		for name := range tests {
			sources = append(sources, "[a]|select('"+name+"', "+arguments[1:])
		}
	}
	values := variablesOf(t, `{"v": ["", "é %s{}", -9223372036854775808, 0, 2, 1e999, null, [], [[1], "a"], {"k": {}}]}`).Get("v").(*List).Items
	values = append(values, missing)
	for _, source := range sources {
		template, err := Parse("{{ " + source + " }}")
		if err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		for i, a := range values {
			for j, b := range values {
				variables := &Dict{entries: []entry{{Trusted("a"), a}, {Trusted("b"), b}, {Trusted("c"), values[(i+2*j)%len(values)]}}}
				if text, err := template.Render(variables, Limits{Steps: 1000}); err != nil && text.String != "" {
					t.Errorf("%s gave both text and %v", source, err)
				}
			}
		}
	}
}

// FuzzRender checks that nothing panics, and that a character which only the request holds is untrusted wherever it lands.
func FuzzRender(f *testing.F) {
	for _, source := range samples(f) {
		f.Add(source, "a§ b")
	}
	f.Fuzz(func(t *testing.T, source, input string) {
		variables := variablesOf(t, sampleVariables)
		variables.Set(Trusted("s"), Untrusted(input))
		if value, err := FromJSON(input, 20); err == nil {
			variables.Set(Trusted("d"), value)
		}
		text, _ := render(source, variables, Limits{Steps: 20_000, Output: 1 << 16, Depth: 20})
		var trusted strings.Builder
		at := 0
		for i, span := range text.Untrusted {
			if span.Start < at || i > 0 && span.Start == at || span.End <= span.Start || span.End > len(text.String) {
				t.Fatalf("bad spans %v in %q", text.Untrusted, text.String)
			}
			trusted.WriteString(text.String[at:span.Start] + " ")
			at = span.End
		}
		trusted.WriteString(text.String[at:])
		if !strings.ContainsAny(source, `\`) && !strings.Contains(source, "\xa7") && strings.Contains(trusted.String(), "§") {
			t.Fatalf("request text is trusted in %s", bracketed(text))
		}
	})
}
