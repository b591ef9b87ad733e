package derive_test

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"gasket/internal/format/derive"
	"gasket/internal/format/parse"
	"gasket/internal/format/proof"
	"gasket/internal/format/spec"
	"gasket/internal/testing/parsertest"
	"gasket/internal/testing/testenv"
)

func read(t *testing.T, path string) derive.Source {
	t.Helper()
	template, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return derive.Source{Template: string(template)}
}

func installed(t *testing.T, name string) derive.Source {
	return read(t, testenv.Path(t, filepath.Join("templates", name+".jinja")))
}

func choose(source derive.Source) (derive.Choice, error) {
	return derive.Choose(source, spec.Evidence{Template: source.Template, Tokens: source.Controls})
}

// format is an invented one. Its fields are Jinja, for a message m, and for its call c with the name n and the arguments a.
type format struct {
	reasoning, answer, opening string
	// before and after surround the calls.
	before, call, between, after string
}

func (f format) source() derive.Source {
	quoted := func(text string) string { return "{{ " + strconv.Quote(text) + " }}" }
	return derive.Source{Template: `
{%- macro tags(v) %}{% if v is mapping %}{% for k, x in v.items() %}<m id="{{ k }}" is="{{ kind(x) }}">{{ tags(x) }}</m>{% endfor %}` +
		`{% elif v is string %}{{ v }}{% elif v is sequence %}{% for x in v %}<li is="{{ kind(x) }}">{{ tags(x) }}</li>{% endfor %}` +
		`{% else %}{{ v | tojson }}{% endif %}{% endmacro %}
{%- macro kind(v) %}{{ 'str' if v is string else 'map' if v is mapping else 'seq' if v is sequence else 'bool' if v is boolean else 'num' if v is number else 'nil' }}{% endmacro %}
{%- macro elements(v) %}{% if v is mapping %}{% for k, x in v.items() %}¤<{{ k }}>{{ elements(x) }}¤</{{ k }}>{% endfor %}` +
		`{% elif v is string %}{{ v }}{% elif v is sequence %}{% for x in v %}¤<one>{{ elements(x) }}¤</one>{% endfor %}` +
		`{% else %}{{ v | tojson }}{% endif %}{% endmacro %}
{%- macro bare(v, end='<|q|>') %}{% if v is mapping %}{ {%- for k, x in v.items() %}{{ k }}:{{ bare(x, end) }}{{ '' if loop.last else ',' }}{% endfor %}}` +
		`{% elif v is string %}<|q|>{{ v }}{{ end }}{% elif v is sequence %}[{% for x in v %}{{ bare(x, end) }}{{ '' if loop.last else ',' }}{% endfor %}]` +
		`{% else %}{{ v | tojson }}{% endif %}{% endmacro %}
{%- macro raw(v) %}{{ v if v is string else v | tojson }}{% endmacro %}
{{- tools | tojson }}{% for m in messages %}<|from|>{{ m.role }}{{ '\n' }}{% if m.role != 'assistant' %}{{ m.content }}{% else %}` +
		`{% if m.reasoning_content %}` + f.reasoning + `{% endif %}{% if m.content %}` + cmp.Or(f.answer, `{{ m.content }}`) + `{% endif %}` +
		`{% if m.tool_calls %}` + quoted(f.before) + `{% for c in m.tool_calls %}{% set n, a = c.function.name, c.function.arguments %}` + f.call +
		`{% if not loop.last %}` + quoted(f.between) + `{% endif %}{% endfor %}` + quoted(f.after) + `{% endif %}{% endif %}<|over|>{% endfor %}` +
		`{% if add_generation_prompt %}<|from|>assistant{{ '\n' }}` + f.opening + `{% endif %}`}
}

func each(argument string) string { return `{% for k, v in a.items() %}` + argument + `{% endfor %}` }

const (
	envelope = `{{ {'do': n, 'with': a} | tojson }}`
	keywords = `({% for k, v in a.items() %}{{ k }}={{ v | tojson }}{{ '' if loop.last else ', ' }}{% endfor %})`
	musing   = `<muse>{{ m.reasoning_content }}</muse>`
)

var invented = map[string]format{
	"envelope in a pair":    {reasoning: musing, call: `<go>` + envelope + `</go>`, between: "\n"},
	"envelopes on lines":    {before: "«acts»\n", call: envelope, between: "\n", after: "\n«/acts»"},
	"nested envelope":       {before: "<go>[", call: `{{ {'id': c.id, 'kind': 'fn', 'fn': {'title': n, 'args': a}, 'v': 1} | tojson }}`, between: ", ", after: "]</go>"},
	"list in an object":     {before: `<go>{"steps": [`, call: envelope, between: ", ", after: "]}</go>"},
	"name as the key":       {call: `@@go@@{{ {n: a} | tojson }}@@done@@`},
	"opener alone":          {call: `[[go]]` + envelope},
	"word as the opener":    {before: "toolbelt[", call: envelope, between: ", ", after: "]"},
	"fence as the opener":   {call: "```act\n" + envelope + "{{ '\\n' }}```", between: "\n"},
	"no marker":             {before: "[", call: envelope, between: ", ", after: "]"},
	"id in the head":        {call: `<|go|>{{ c.id }}<|to|>{{ n }}<|with|>{{ a | tojson }}`},
	"counter in a tag":      {call: `<go n="{{ loop.index0 }}" to="{{ n }}">{{ a | tojson }}</go>`},
	"name in the closer":    {call: `<go:{{ n }}>{{ a | tojson }}</go:{{ n }}>`},
	"name in its own tags":  {call: `<go><who>{{ n }}</who><what>{{ a | tojson }}</what></go>`},
	"phrases":               {reasoning: `Let me work it out: {{ m.reasoning_content }} So my reply is: `, call: `Run tool: {{ n }}{{ '\n' }}Tool input: {{ a | tojson }}`, between: "\n"},
	"square tags":           {call: `[GO={{ n }}]` + each(`[SET={{ k }}]{{ raw(v) }}[/SET]`) + `[/GO]`},
	"keys in tags":          {call: `⟪go⟫{{ n }}` + each(`⟪k⟫{{ k }}⟪/k⟫⟪v⟫{{ raw(v) }}⟪/v⟫`) + `⟪/go⟫`},
	"a closer with no word": {call: `[[go]]{{ n }}` + each(`[[k]]{{ k }}[[v]]{{ raw(v) }}[[;]]`) + `[[/go]]`},
	"keys as tags":          {call: `<go to="{{ n }}">` + each(`<{{ k }}>{{ raw(v) }}</{{ k }}>`) + `</go>`},
	"name as a tag":         {before: "<calls>", call: `<{{ n }}>` + each(`<set k="{{ k }}">{{ raw(v) }}</set>`) + `</{{ n }}>`, after: "</calls>"},
	"elements":              {call: `<go to="{{ n }}">{{ elements(a) | replace('¤', '') }}</go>`},
	"values as JSON":        {call: `<go to="{{ n }}">` + each(`<set k="{{ k }}">{{ v | tojson }}</set>`) + `</go>`},
	"CDATA at need":         {call: `<go to="{{ n }}">` + each(`<set k="{{ k }}">{{ '<![CDATA[' ~ v ~ ']]>' if v is string and '<' in v else raw(v) }}</set>`) + `</go>`},
	"CDATA always":          {call: `<go to="{{ n }}">` + each(`<set k="{{ k }}">{{ '<![CDATA[' ~ v ~ ']]>' if v is string else raw(v) }}</set>`) + `</go>`},
	"typed elements":        {call: `<go to="{{ n }}">{{ tags(a) }}</go>`},
	"elements with a sigil": {call: `¤<go to="{{ n }}">{{ elements(a) }}¤</go>`},
	"Python":                {before: "<|py|>", call: `{{ n }}` + keywords, between: "; ", after: "<|/py|>"},
	"Python with no marker": {before: "[", call: `{{ n }}` + keywords, between: ", ", after: "]"},
	"bare keys":             {call: `<|go|>run:{{ n }}{{ bare(a) }}<|done|>`},
	"two quote tokens":      {call: `<|go|>{{ n }}{{ bare(a, '</q>') }}<|done|>`},
	"wrapped answer":        {reasoning: musing, answer: `<answer>{{ m.content }}</answer>`, call: `<go>` + envelope + `</go>`},
	"opened by the prompt":  {reasoning: `◁hm▷{{ m.reasoning_content }}◁/hm▷`, opening: `{{ '◁hm▷' if think }}`, call: `<go>` + envelope + `</go>`},
	"routed messages": {
		reasoning: `<|to|>me<|body|>{{ m.reasoning_content }}<|next|><|from|>assistant{{ '\n' }}`,
		answer:    `<|to|>you<|body|>{{ m.content }}{{ '<|next|><|from|>assistant\n' if m.tool_calls }}`,
		call:      `<|to|>tool.{{ n }}<|body|>{{ a | tojson }}`, between: "<|next|><|from|>assistant\n",
	},
}

func TestInventedFormatsAreReadWithNoRepair(t *testing.T) {
	sources := map[string]derive.Source{}
	for name, f := range invented {
		sources[name] = f.source()
	}
	paths, _ := filepath.Glob("testdata/*.jinja")
	for _, path := range paths {
		sources[filepath.Base(path)] = read(t, path)
	}
	for name, source := range sources {
		t.Run(name, func(t *testing.T) {
			choice, err := choose(source)
			if err != nil || choice.Name != derive.Name {
				t.Fatalf("got %+v, %v", choice, err)
			}
			for _, result := range derive.Prove(choice.Dialect, source) {
				if result.Verdict == derive.Skipped && result.Reasoning != "" && !choice.HasReasoning() {
					continue
				}
				if result.Verdict != derive.Exact {
					t.Fatalf("%v\n%s", result, choice.Source())
				}
			}
		})
	}
}

func TestWhatCannotBeReadBackIsRefused(t *testing.T) {
	const head = `<go to="{{ n }}">`
	for want, f := range map[string]format{
		"awkward strings":        {call: head + each(`<set k="{{ k }}">{{ raw(v) | replace('<', '&lt;') }}</set>`) + `</go>`},
		"a closer in a string":   {call: head + each(`<set k="{{ k }}">{{ raw(v) | replace('</set>', '<//set>') }}</set>`) + `</go>`},
		"no syntax":              {call: head + each(`<set>{{ raw(v) }}</set>`) + `{{ a.keys() | join(',') }}</go>`},
		"for no arguments":       {call: `<go size="{{ n | length }}">` + envelope + `</go>`},
		"does not show how":      {call: `<go>{{ n }}</go>`},
		"cannot be read":         {call: `{{ n | shout }}`},
		"fails on one user":      {opening: `{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}`},
		"ends with <|mood|>":     {opening: `<|mood|>`, call: `<go>` + envelope + `</go>`},
		"signs of hermes, but f": {call: `<tool_call>{{ n }} {{ a.items() | map('join', ' is ') | join(' and ') }}</tool_call>`},
	} {
		if choice, err := choose(f.source()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want a refusal with %q, got %v and %+v", want, err, choice)
		}
	}
}

func TestProseThatResemblesMarkupStaysProse(t *testing.T) {
	for name, c := range map[string]struct {
		source derive.Source
		prose  []string
		call   string
	}{
		"a list": {
			invented["Python with no marker"].source(),
			[]string{"To see it, call get_time()", "The call is [get_time()]", "Like so:\n\n    [get_time()]", "Like so:\nget_time()"},
			"I will look.[get_time()]",
		},
		"an envelope": {
			format{call: envelope, between: "\n"}.source(),
			[]string{`It looks like {"do": "get_time", "with": {}}`},
			"I will look.\n" + `{"do": "get_time", "with": {}}`,
		},
		"phrases": {
			invented["phrases"].source(),
			[]string{"Click Run tool: it is green.", "Run tool: a button.\nIt is green.", "Fine. So my reply is: no.", "Hm. Let me work it out: 4."},
			"I will look.Run tool: get_time\nTool input: {}",
		},
	} {
		d, err := derive.Derive(c.source)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, chunk := range []int{0, 1} {
			options := parse.Options{Dialect: d, Tools: proof.Tools}
			for _, prose := range c.prose {
				if got := parse.Parse(options, []byte(prose), false, chunk); got.Content != prose || len(got.Calls)+len(got.Repairs) > 0 {
					t.Errorf("%s: %q is read as %+v", name, prose, got)
				}
			}
			if got := parse.Parse(options, []byte(c.call), false, chunk); len(got.Calls) != 1 || len(got.Repairs) > 0 {
				t.Errorf("%s: %q is read as %+v", name, c.call, got)
			}
		}
	}
}

func TestAFamilyGivesWayOnlyIfItFailsTheProof(t *testing.T) {
	hermes := format{call: `<tool_call>{{ '\n' }}{{ {'name': n, 'arguments': a} | tojson }}{{ '\n' }}</tool_call>`, between: "\n"}
	if choice, err := choose(hermes.source()); err != nil || choice.Name != "hermes" || choice.Displaced != nil {
		t.Errorf("got %+v, %v", choice, err)
	}
	hermes.answer = `{{ m.content }} Ahoy!`
	if choice, err := choose(hermes.source()); err != nil || choice.Name != "hermes" {
		t.Errorf("with plain words after the answer, got %+v, %v", choice, err)
	}
	hermes.answer = `<response>{{ m.content }}</response>`
	if choice, err := choose(hermes.source()); err != nil || choice.Answer.Open != "<response>" || choice.Displaced == nil {
		t.Errorf("with a wrapper, got %+v, %v", choice, err)
	}
}

func TestAFamilyTakesTheTemplatesWhiteSpace(t *testing.T) {
	for template, family := range map[string]string{
		"StepFun3.5-Flash": "qwen3_xml", "Bielik-11B-v3.0-Instruct": "hermes", "google-gemma-4-31B-it-interleaved": "gemma4",
		"poolside-Laguna-XS.2": "glm47", "poolside-Laguna-XS-2.1": "glm47", "poolside-Laguna-S-2.1": "glm47", "inclusionai-ling-3.0-flash": "glm47",
	} {
		source := installed(t, "llama.cpp/"+template)
		if choice, err := choose(source); err != nil || choice.Name != family {
			t.Errorf("%s: got %+v, %v", template, choice, err)
		} else if worst := derive.Prove(choice.Dialect, source).Worst(); worst.Verdict != derive.Exact {
			t.Errorf("%s: %v", template, worst)
		}
	}
}

func TestDerivedDialectsReadTheFamiliesCleanCases(t *testing.T) {
	for template, family := range map[string]string{
		"qwen3": "hermes", "qwen3_coder": "qwen3_xml", "qwen3_6": "qwen3_xml", "glm4_5": "glm47", "glm4_7": "glm47",
		"minimax_m2": "minimax_m2", "gemma4_31b": "gemma4", "gemma4_e2b": "gemma4",
	} {
		d, err := derive.Derive(installed(t, template))
		if err != nil {
			t.Fatalf("%s: %v", template, err)
		}
		tried := 0
		for _, c := range parsertest.Cases(t) {
			// Qwen3-Coder does not reason, so its template has no markup for that.
			if c.Dialect != family || c.Kind != "clean" || template == "qwen3_coder" && (c.Thinking || strings.Contains(c.Output, "think>")) {
				continue
			}
			tried++
			if err := c.Check(parse.Parse(c.Options(d), []byte(c.Output), c.Cut(), 0)); err != nil {
				t.Errorf("%s, %s: %v", template, c.ID, err)
			}
		}
		if tried == 0 {
			t.Errorf("%s has no clean case", template)
		}
	}
}

func BenchmarkChoose(b *testing.B) {
	paths, _ := filepath.Glob(filepath.Join(testenv.Path(b, "templates/llama.cpp"), "*.jinja"))
	for _, path := range paths {
		template, _ := os.ReadFile(path)
		b.Run(filepath.Base(path), func(b *testing.B) {
			for b.Loop() {
				_, _ = choose(derive.Source{Template: string(template)})
			}
		})
	}
}

func TestAResponseTemplateSeedsAndChecks(t *testing.T) {
	source := invented["envelope in a pair"].source()
	source.ResponseTemplate = []byte(`{"fields": {"tool_calls": {"open": ["<run>", "<go>"]}, "content": {"close_pattern": "x"}}}`)
	if _, err := derive.Derive(source); err != nil {
		t.Error(err)
	}
	source.ResponseTemplate = []byte(`{"fields": {"tool_calls": {"open": "<run>"}}}`)
	if _, err := derive.Derive(source); err == nil || !strings.Contains(err.Error(), "<run>") {
		t.Errorf("with another opener, got %v", err)
	}
	source = format{call: `<go>` + envelope + `</go>`}.source()
	source.ResponseTemplate = []byte(`{"fields": {"thinking": {"open": "<hm>", "close": "<aha>"}}}`)
	if d, err := derive.Derive(source); err != nil || d.Reasoning.Open+d.Reasoning.Close != "<hm><aha>" {
		t.Errorf("got %+v, %v", d, err)
	}
}

func TestACloserAtWhichTheEngineStopsIsAStopToken(t *testing.T) {
	source := installed(t, "llama.cpp/Apertus-8B-Instruct")
	for closer, stops := range map[string][]string{"]<|tools_suffix|>": nil, "]": {"<|tools_suffix|>"}} {
		source.Stops = stops
		if d, err := derive.Derive(source); err != nil || d.Calls.BlockClose != closer {
			t.Errorf("with the stops %q, got %+v, %v", stops, d, err)
		}
	}
}
