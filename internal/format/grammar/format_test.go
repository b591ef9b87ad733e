package grammar

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/format/schema"
	"gasket/internal/format/spec"
	"gasket/internal/testing/grammartest"
)

func formatted(format chat.Format) Rest { return Rest{Want: Formatted, Format: format} }

func ofSchema(text string) Rest {
	return formatted(chat.Format{Kind: chat.FormatJSONSchema, Schema: []byte(text)})
}

// schemas has values with a space between each two.
var schemas = []struct{ schema, allowed, refused string }{
	{`{}`, `1e5 "a" [{"k":null},true]`, `01 [1,] {k:1} True`},
	{`{"type":"string"}`, `"" "\u00e9\ud83d\ude00\n\/"`, `"\x" "\ud83d" "a`},
	{`{"type":"string","minLength":2,"maxLength":3}`, `"ab" "日\n本"`, `"a" "abcd"`},
	{`{"type":"string","pattern":"^(?i)a\"[\\d\\n]+$"}`, `"A\"1\n"`, `"a"1" "a\"" "a\"1b"`},
	{`{"type":"string","pattern":"b+"}`, `"abc" "b"`, `"ac"`},
	{`{"type":"string","pattern":"^(a*)*$"}`, `"" "aa"`, `"b"`},
	{`{"type":"string","format":"date"}`, `"2024-02-29"`, `"2024-13-01"`},
	{`{"type":"number","exclusiveMinimum":0,"maximum":1}`, `0.5 1 1.0`, `0 1.5 -0.5`},
	{`{"type":["boolean","null"]}`, `true null`, `0`},
	{`{"enum":["a","ab",1,[null]]}`, `"a" "ab" 1 [null]`, `"b" 2 []`},
	{`{"type":"array","items":{"type":"integer"},"minItems":2,"maxItems":3}`, `[1,2] [1,2,3]`, `[1] [1,2,3,4] [1,"a"]`},
	{`{"prefixItems":[{"const":1},{"const":2}],"items":false}`, `[] [1] [1,2]`, `[2] [1,2,3]`},
	{`{"type":"array","maxItems":0}`, `[]`, `[1]`},
	{`{"properties":{"a":{},"b":{},"c":false},"required":["b"]}`, `{"b":1} {"a":1,"b":2}`, `{} {"b":1,"a":2} {"b":1,"c":1} {,"b":1}`},
	{`{"properties":{"ab":{"const":1}},"additionalProperties":{"const":2}}`, `{"a":2} {"ab":1,"abc":2}`, `{"ab":2} {"a":1}`},
	{`{"allOf":[{"properties":{"a":{"type":"integer"}}},{"properties":{"a":{"maximum":3}},"required":["a"]}]}`, `{"a":3}`, `{} {"a":4}`},
	{`{"oneOf":[{"properties":{"k":{"const":1},"a":{}}},{"properties":{"k":{"const":2}}}]}`, `{"k":1,"a":0} {"k":2}`, `{"k":2,"a":0}`},
	{`{"type":"array","items":{"$ref":"#"}}`, `[[],[[]]]`, `[[1]]`},

	// These loosen.
	{`{"type":"string","pattern":"^(?!a)"}`, `"a"`, `1`},
	{`{"type":"string","pattern":"^a$b"}`, `"a"`, `1`},
	{`{"type":"string","minLength":1,"maxLength":100000}`, `"abc"`, `""`},
	{`{"type":"array","maxItems":100000,"uniqueItems":true}`, `[1,1]`, `1`},
	{`{"type":"integer","minimum":5,"maximum":1,"multipleOf":2}`, `3`, `0.5`},
	{`{"type":"object","required":["a"],"properties":{"a":{"$ref":"#"}}}`, `{}`, `{`},
	{`{"$ref":"other.json"}`, `1`, `x`},
}

func TestSchemas(t *testing.T) {
	m := named(t, "hermes")
	for _, c := range schemas {
		t.Run(c.schema, func(t *testing.T) {
			m.try(t, trial{ofSchema(c.schema), strings.Fields(c.allowed), strings.Fields(c.refused)})
		})
	}
}

func TestNumberRanges(t *testing.T) {
	m, random := madeUp(spec.Plain()), rand.New(rand.NewPCG(3, 4))
	for range 40 {
		low := random.IntN(300) - 150
		text := fmt.Sprintf(`{"type":%q,%q:%d,%q:%d}`, []string{"integer", "number"}[random.IntN(2)],
			[]string{"minimum", "exclusiveMinimum", "unbounded"}[random.IntN(3)], low,
			[]string{"maximum", "exclusiveMaximum", "unlimited"}[random.IntN(3)], low+2+random.IntN(200))
		start, checker := m.compile(t, m.build(t, ofSchema(text)).GBNF), schema.New([]byte(text), schema.Limits{})
		for halves := -320; halves < 720; halves++ {
			value := []byte(fmt.Sprint(float64(halves) / 2))
			if end, ok := start.Accept(-1, value); (ok && end.Done()) != (checker.Check(value) == nil) {
				t.Fatalf("%s: wrong about %s", text, value)
			}
		}
	}
}

func TestWhitespaceIsBounded(t *testing.T) {
	named(t, "hermes").try(t, trial{formatted(chat.Format{Kind: chat.FormatJSONObject}),
		[]string{"{\n  \"a\": [\n    1\n  ]\n}"}, []string{"[]", "{\"a\":\n\n1}", "{\n" + strings.Repeat(" ", 80) + "}"}})
}

func (m model) formatTrials() []trial {
	each := func(answers ...string) []string {
		for i, answer := range answers {
			answers[i] = m.answer(answer)
		}
		return answers
	}
	either := formatted(chat.Format{Kind: chat.FormatChoice, Options: []string{"yes", "yes!", "<"}})
	either.Tools = []chat.Tool{ping}
	const own = "root ::= call_1 (\",\" call_1)*\ncall_1 ::= [a-c]"
	return []trial{
		{either, append(each("yes", "yes!", "<"), m.write("ping", `{}`)), each("no", "ye")},
		{formatted(chat.Format{Kind: chat.FormatRegex, Source: `\d{2}(-[a-é"])?`}), each("12", `12-é`, `12-"`), each("1", "123")},
		{formatted(chat.Format{Kind: chat.FormatGrammar, Source: own}), each("a,c"), each("a,")},
	}
}

func TestFormats(t *testing.T) {
	eachDialect(t, func(t *testing.T, m model) {
		for _, trial := range m.formatTrials() {
			m.try(t, trial)
		}
	})
}

const clientTag = `{"type":"structural_tag","format":{"type":"const_string","value":"yes"}}`

func TestFormatsThatArePassedOn(t *testing.T) {
	const source = "start: \"start\" rest\nrest: /start/ start?"
	lark := formatted(chat.Format{Kind: chat.FormatGrammar, Source: source})
	if got := named(t, "hermes").build(t, lark); got != (Grammar{EBNF: source}) {
		t.Errorf("got %+v", got)
	}
	want := "start: \"<|channel|>final<|message|>\" client_start\nclient_start: \"start\" rest\nrest: /start/ client_start?"
	if got := named(t, "harmony").build(t, lark); got != (Grammar{EBNF: want}) {
		t.Errorf("got %+v", got)
	}
	tag := formatted(chat.Format{Kind: chat.FormatStructuralTag, Source: clientTag})
	if got := named(t, "hermes").build(t, tag); got != (Grammar{StructuralTag: clientTag}) {
		t.Errorf("got %+v", got)
	}
}

func TestUnusableFormatsNameTheirField(t *testing.T) {
	m := named(t, "hermes")
	for _, c := range []struct {
		format        chat.Format
		field, reason string
	}{
		{chat.Format{Kind: chat.FormatJSONSchema, Schema: []byte("false")}, schemaField, "no value fits"},
		{chat.Format{Kind: chat.FormatRegex, Source: "(?=a)"}, regexField, "unsupported Perl syntax"},
		{chat.Format{Kind: chat.FormatRegex, Source: `a\b`}, regexField, "word boundaries"},
		{chat.Format{Kind: chat.FormatRegex, Source: "a^"}, regexField, "matches nothing"},
		{chat.Format{Kind: chat.FormatRegex, Source: "(a?){1000}"}, regexField, "too large"},
		{chat.Format{Kind: chat.FormatChoice}, choiceField, "empty"},
		{chat.Format{Kind: chat.FormatGrammar, Source: `root ::= "a" <|im_end|>`}, grammarField, "stop token"},
		{chat.Format{Kind: chat.FormatGrammar, Source: `root ::= root "a" | "a"`}, grammarField, "left-recursive"},
		{chat.Format{Kind: chat.FormatGrammar, Source: `root ::= (`}, grammarField, "line 1"},
		{chat.Format{Kind: chat.FormatGrammar, Source: `words`}, grammarField, "neither"},
		{chat.Format{Kind: chat.FormatStructuralTag, Source: `[`}, tagField, "not a JSON object"},
	} {
		_, err := Build(m.Dialect, m.vocabulary, formatted(c.format))
		if fault, ok := errors.AsType[*chat.Error](err); !ok || fault.Param != c.field || !strings.Contains(fault.Message, c.reason) {
			t.Errorf("%+v: got %v", c.format, err)
		}
	}
}

func TestLiteral(t *testing.T) {
	if got, want := Literal("a\"\\\n"), `root ::= "a\"\\\n"`+"\n"; got != (Grammar{GBNF: want, EBNF: want}) {
		t.Errorf("got %+v", got)
	}
}

func FuzzToolSchema(f *testing.F) {
	for i, c := range schemas {
		f.Add(`{"properties":{"x":`+c.schema+`}}`, "x", uint8(i))
	}
	f.Add(string(plan.Parameters), "\xff", uint8(1))
	f.Fuzz(func(t *testing.T, parameters, key string, family uint8) {
		all := spec.All()
		m := madeUp(all[int(family)%len(all)])
		if !m.HasCalls() {
			return
		}
		fuzzed := tool("f", parameters)
		g := m.build(t, Rest{At: InCall, Tool: &fuzzed, Written: []string{key}, Tools: []chat.Tool{fuzzed}})
		m.compile(t, g.EBNF)
		start := m.compile(t, g.GBNF)
		if pieces := start.Shortest(); len(grammartest.Join(pieces)) < 1000 {
			m.checkNoAbort(t, start, pieces)
		}
	})
}
