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
	{`{"type":"string","pattern":"^\\p{Lu}{2}$"}`, `"AŽ"`, `"Až" "A"`},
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
	{`{"type":"string","minLength":2,"maxLength":60}`, `"<b>" "` + strings.Repeat("<é", 30) + `"`, `"<" "` + strings.Repeat("<é", 30) + `a"`},
	{`{"type":"string","maxLength":100}`, `"` + strings.Repeat("tide", 25) + `"`, `"` + strings.Repeat("tide", 25) + `s"`},
	{`{"type":"string","minLength":3}`, `"<b>" "abcd"`, `"<b"`},
	{`{"type":"string","minLength":1}`, `"<" "ab"`, `""`},
	{`{"type":"string","pattern":"^[a-z]+$","minLength":2,"maxLength":4}`, `"ab" "abcd"`, `"a" "abcde" "a1"`},
	{`{"type":"string","format":"email","pattern":"org$"}`, `"a.b@c.org"`, `"a@b.com" "org" "a..b@c.org"`},
	{`{"type":"string","format":"email","maxLength":6}`, `"a@b.cd"`, `"a@b.cde" "ab"`},
	{`{"type":"string","format":"date-time"}`, `"2024-02-29T06:10:00Z"`, `"2023-02-29T06:10:00Z" "2024-02-29T06:10:00"`},
	{`{"type":"string","format":"ipv6"}`, `"::1" "fe80::1:2"`, `"1::2::3"`},
	{`{"type":"string","format":"uri"}`, `"https://a.example:8/b?c=%20#d" "urn:a:b"`, `"a/b" "http://a/%2"`},
	{`{"type":"number","minimum":-0.25,"maximum":0.5}`, `0 0.5 0.50 0.499 -0.25 -0.1`, `0.51 1 0.6 -0.251 -0.3`},
	{`{"type":"integer","multipleOf":15,"minimum":1}`, `15 600`, `0 -15 20`},
	{`{"type":"number","allOf":[{"multipleOf":0.25},{"multipleOf":0.1}]}`, `0.5 -3 1.0`, `0.25 0.1 1e1`},
	{`{"type":"object","minProperties":1,"maxProperties":2}`, `{"a":1} {"a":1,"b":2}`, `{} {"a":1,"b":2,"c":3}`},
	{`{"properties":{"a":{},"b":{}},"required":["b"],"maxProperties":1}`, `{"b":1}`, `{"a":1,"b":1} {"a":1}`},
	{`{"properties":{"a":{},"b":{}},"minProperties":1}`, `{"b":1} {"a":1,"b":1}`, `{}`},
	{`{"type":"object","patternProperties":{"^x-":{"type":"null"}}}`, `{} {"x-a":null}`, `{"x-a":1} {"a":null}`},
	{`{"type":"object","propertyNames":{"enum":["a","b"]}}`, `{"a":1,"b":2}`, `{"c":1}`},

	// These loosen.
	{`{"type":"string","pattern":"^(?!a)"}`, `"a"`, `1`},
	{`{"type":"string","pattern":"^a$b"}`, `"a"`, `1`},
	{`{"type":"string","minLength":1,"maxLength":1000000}`, `"abc"`, `""`},
	{`{"type":"array","maxItems":1000000,"uniqueItems":true}`, `[1,1]`, `1`},
	{`{"type":"integer","minimum":5,"maximum":1,"multipleOf":2}`, `4`, `0.5`},
	{`{"type":"object","required":["a"],"properties":{"a":{"$ref":"#"}}}`, `{}`, `{`},
	{`{"type":"integer","multipleOf":1000003}`, `3`, `0.5`},
	{`{"properties":{"a":{}},"minProperties":2}`, `{}`, `1`},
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
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	for range 150 {
		// The numbers are counted in tenths, hundredths or thousandths. The range holds one of each type and step.
		scale := []float64{10, 100, 1000}[random.IntN(3)]
		low := random.IntN(400) - 200
		high, kind, step := low+2+random.IntN(200), "number", ""
		if scale == 10 && high-low > 80 {
			kind, step = pick("integer", "number"), pick("", "", `,"multipleOf":0.2`, `,"multipleOf":1.5`, `,"multipleOf":7`)
		}
		text := fmt.Sprintf(`{"type":%q,%q:%v,%q:%v%s}`, kind, pick("minimum", "exclusiveMinimum", "unbounded"), float64(low)/scale,
			pick("maximum", "exclusiveMaximum", "unlimited"), float64(high)/scale, step)
		start, checker := m.compile(t, m.build(t, ofSchema(text)).GBNF), schema.New([]byte(text), schema.Limits{})
		for halves := -440; halves < 840; halves++ {
			value := []byte(fmt.Sprint(float64(halves) / (2 * scale)))
			if end, ok := start.Accept(-1, value); (ok && end.Done()) != (checker.Check(value) == nil) {
				t.Fatalf("%s: wrong about %s", text, value)
			}
		}
	}
}

func TestLongCounts(t *testing.T) {
	m := named(t, "hermes")
	text := func(n int) string { return `"` + strings.Repeat("a", n) + `"` }
	list := func(n int) string { return "[" + strings.Repeat("1,", n-1) + "1]" }
	m.try(t, trial{ofSchema(`{"type":"string","maxLength":4096}`), []string{text(0), text(95), text(96), text(4096)}, []string{text(4097)}})
	m.try(t, trial{ofSchema(`{"type":"string","minLength":2500}`), []string{text(2500), text(5000)}, []string{text(2499)}})
	m.try(t, trial{ofSchema(`{"type":"array","minItems":600,"maxItems":2100}`), []string{list(600), list(2100)}, []string{list(599), list(2101)}})
}

func TestLengthsOfStrictArguments(t *testing.T) {
	eachDialect(t, func(t *testing.T, m model) {
		call := func(start string, n int) string { return m.write("f", `{"s":"`+start+strings.Repeat("a", n)+`"}`) }
		for _, length := range []schema.Span{{Min: 3, Max: 40}, {Min: 130, Max: 300}} {
			f := tool("f", fmt.Sprintf(`{"properties":{"s":{"type":"string","minLength":%d,"maxLength":%d}}}`, length.Min, length.Max))
			f.Strict = true
			m.try(t, trial{Rest{Want: Call, Tools: []chat.Tool{f}},
				[]string{call("", length.Min), call("", length.Max), call("a<b>", length.Min)}, []string{call("", length.Min-1), call("", length.Max+1)}})
		}
	})
}

func TestOnlyAStrictToolIsHeldToEveryFormat(t *testing.T) {
	m, f := named(t, "hermes"), tool("f", `{"properties":{"to":{"type":"string","format":"email"},"at":{"type":"string","format":"time"}}}`)
	loose := []string{m.write("f", `{"to":"Ann"}`), m.write("f", `{"at":"06:10:00"}`)}
	m.try(t, trial{Rest{Want: Call, Tools: []chat.Tool{f}}, loose, []string{m.write("f", `{"at":"six"}`)}})
	f.Strict = true
	m.try(t, trial{Rest{Want: Call, Tools: []chat.Tool{f}}, []string{m.write("f", `{"to":"a@b","at":"06:10:00Z"}`)}, loose})
}

func TestCostlyStringsLeaveRoomForTheRest(t *testing.T) {
	var properties string
	for i := range 100 {
		properties += fmt.Sprintf(`"s%d":{"type":"string","pattern":"^[^%[1]d]+$","maxLength":%d},`, i, 200+i*20)
	}
	named(t, "hermes").try(t, trial{ofSchema(`{"properties":{` + properties + `"n":{"type":"integer"}}}`), []string{`{"n":1}`}, []string{`{"n":"1"}`}})
}

// A value that the grammar allows and the check refuses would end a reply in an error.
func TestFormatsAllowOnlyWhatIsValid(t *testing.T) {
	m, random := named(t, "hermes"), rand.New(rand.NewPCG(5, 6))
	for format, sample := range map[string]string{
		"date": "2000-02-29", "time": "06:10:00.5+01:00", "date-time": "2026-12-31T23:59:59Z", "duration": "P1Y2DT3M",
		"uuid": "123e4567-e89b-12d3-a456-426614174000", "email": "o'neil+tide@mail.oban.example", "hostname": "a-1.example",
		"ipv4": "192.0.2.255", "ipv6": "2001:db8::8a2e:370:7334", "uri": "mailto:a@b.example", "uri-reference": "../a?b#c",
		"uri-template": "https://{a}/{b}/c{?d,e}", "json-pointer": "/a~1b/0", "relative-json-pointer": "1/a",
	} {
		source := `{"type":"string","format":"` + format + `"}`
		m.try(t, trial{ofSchema(source), []string{`"` + sample + `"`}, []string{`"a b"`}})
		start, checker := m.compile(t, m.build(t, ofSchema(source)).GBNF), schema.New([]byte(source), schema.Limits{}).Strict()
		for range 200 {
			at, text := start, ""
			for !at.Done() {
				// Letters and digits would crowd out the punctuation that makes the structure.
				char := string(rune(' ' + random.IntN(95)))
				if random.IntN(2) == 0 {
					char = string(`"/:.@0`[random.IntN(6)])
				}
				if next, ok := at.Accept(-1, []byte(char)); ok && char != `\` {
					at, text = next, text+char
				}
			}
			if err := checker.Check([]byte(text)); err != nil && len(text) < 64 {
				t.Errorf("the grammar of %s allows %s", format, text)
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
		_, err := Build(t.Context(), m.Dialect, m.vocabulary, formatted(c.format))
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
