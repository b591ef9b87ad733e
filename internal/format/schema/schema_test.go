package schema

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gasket/internal/codec/jsontree"
)

func parse(text string) *Schema { return New([]byte(text), Limits{}) }

// holding is a schema whose one property, x, is described by text.
func holding(text string) *Schema {
	return parse(`{"properties":{"x":` + text + `},"$defs":{"n":{"type":"integer"},"a/b":{"$anchor":"flag","type":"boolean"}}}`)
}

func TestTypes(t *testing.T) {
	for text, want := range map[string]Types{
		`{}`:                                     0,
		`{"type":"uuid"}`:                        0,
		`{"$ref":"#/properties/x"}`:              0,
		`{"$ref":"#/nowhere"}`:                   0,
		`{"type":"STRING"}`:                      String,
		`{"type":"number"}`:                      Number | Integer,
		`{"type":["string","null"]}`:             String | Null,
		`{"type":"array","nullable":true}`:       Array | Null,
		`{"enum":["a",2]}`:                       String | Integer,
		`{"const":true}`:                         Boolean,
		`{"$ref":"#/$defs/n"}`:                   Integer,
		`{"$ref":"#/%24defs/a~1b"}`:              Boolean,
		`{"$ref":"#flag"}`:                       Boolean,
		`{"properties":{"y":{}}}`:                Object,
		`{"oneOf":[{"const":1},{"const":null}]}`: Integer | Null,
		`{"allOf":[{"type":"number"},{"type":["integer","string"]}]}`: Integer,
	} {
		if got := holding(text).Types("x"); got != want {
			t.Errorf("%s: got %v, want %v", text, got.Names(), want.Names())
		}
	}
	open := parse(`{"patternProperties":{"^n":{"type":"integer"}},"additionalProperties":{"type":"string"}}`)
	if open.Types("n1") != Integer || open.Types("other") != String {
		t.Errorf("undeclared keys: got %v and %v", open.Types("n1").Names(), open.Types("other").Names())
	}
}

func TestKeysThroughReferencesAndAlternatives(t *testing.T) {
	s := parse(`{"$ref":"#/$defs/base","$defs":{"base":{"properties":{"z":{},"a":{}},"required":["z"]}},
		"anyOf":[{"properties":{"m":{"type":"integer"}},"required":["m","a"]},{"properties":{"b":{}},"required":["a"]}]}`)
	if got := s.Keys(); !slices.Equal(got, []string{"z", "a", "m", "b"}) {
		t.Errorf("keys: %v", got)
	}
	if got := s.Required(); !slices.Equal(got, []string{"z", "a"}) {
		t.Errorf("required: %v", got)
	}
	if !s.Has("b") || s.Has("q") || s.Types("m") != Integer {
		t.Errorf("Has(b) %v, Has(q) %v, Types(m) %v", s.Has("b"), s.Has("q"), s.Types("m").Names())
	}
	if err := s.CheckArgument("m", []byte(`"text"`)); err != nil {
		t.Errorf("the second alternative allows any m: %v", err)
	}
}

func TestMissingSchemaAllowsAnything(t *testing.T) {
	for _, s := range []*Schema{nil, parse(""), parse("null"), parse("{}"), parse("{broken"), parse("true")} {
		if s.Check([]byte(`{"a":1}`)) != nil || s.CheckArgument("a", []byte("1")) != nil ||
			s.Has("a") || s.Types("a") != 0 || len(s.Keys())+len(s.Required()) > 0 {
			t.Errorf("%+v constrains something", s)
		}
	}
}

var checks = []struct{ schema, valid, invalid string }{
	{`{"type":"integer"}`, `2.0`, `2.5`},
	{`{"maximum":12345678901234567890123}`, `12345678901234567890123`, `12345678901234567890124`},
	{`{"maximum":5}`, `1e-999999999999`, `1e999999999999`},
	{`{"minimum":0,"exclusiveMinimum":true}`, `0.1`, `0`},
	{`{"exclusiveMaximum":3,"multipleOf":0.1}`, `2.9`, `2.95`},
	{`{"enum":[1,{"a":[1,2],"b":null}]}`, `{"b":null,"a":[1.0,2]}`, `"1"`},
	{`{"type":"string","enum":["a"],"nullable":true}`, `null`, `"b"`},
	{`{"format":"date-time"}`, `"2025-05-03T06:10:00"`, `"2025-05-03"`},
	{`{"format":"date-time"}`, `"2016-12-31t23:59:60z"`, `"today"`},
	{`{"format":"date"}`, `3`, `"3 May"`},
	{`{"maxLength":2,"format":"email"}`, `"日本"`, `"abc"`},
	{`{"pattern":"^[\\u0041-\\u005a]+$"}`, `"AZ"`, `"az"`},
	{`{"items":[{"type":"string"}],"additionalItems":false}`, `["a"]`, `["a",1]`},
	{`{"uniqueItems":true}`, `[1,2]`, `[1,1.0]`},
	{`{"contains":{"const":1}}`, `[2,1]`, `[2]`},
	{`{"oneOf":[{"type":"integer"},{"minimum":2}]}`, `1`, `3`},
	{`{"not":{"type":"string"}}`, `1`, `"a"`},
	{`{"if":{"required":["a"]},"then":{"required":["b"]}}`, `{"b":1}`, `{"a":1}`},
	{`{"dependencies":{"a":["b"]}}`, `{"a":1,"b":1}`, `{"a":1}`},
	{`{"propertyNames":{"maxLength":1}}`, `{"a":1}`, `{"ab":1}`},
	{`{"allOf":[{"properties":{"a":{}}}],"unevaluatedProperties":false}`, `{"a":1}`, `{"b":1}`},
	{`{"type":"array","items":{"$ref":"#/properties/x"}}`, `[[[]]]`, `[[[1]]]`},

	// What cannot be understood is left out, and the rest still holds.
	{`{"type":"string","pattern":"^(?!a)"}`, `"a"`, `1`},
	{`{"type":"string","not":{"pattern":"^(?=a)"}}`, `"b"`, `1`},
	{`{"oneOf":[{"type":"string","pattern":"(?=a)"},{"type":"string","pattern":"(?=b)"}]}`, `"a"`, `1`},
	{`{"type":"object","patternProperties":{"(?=a)":{}},"additionalProperties":false}`, `{"a":1}`, `1`},
	{`{"type":"string","required":true,"minLength":"3","items":7,"enum":[]}`, `"a"`, `1`},
	{`{"type":"string","$ref":"#/properties/x"}`, `"a"`, `1`},
}

func TestCheck(t *testing.T) {
	for _, c := range checks {
		s := holding(c.schema)
		for value, valid := range map[string]bool{c.valid: true, c.invalid: false} {
			whole, alone := s.Check([]byte(`{"x":`+value+`}`)), s.CheckArgument("x", []byte(value))
			if (whole == nil) != valid || (alone == nil) != valid {
				t.Errorf("%s on %s: Check %v, CheckArgument %v", c.schema, value, whole, alone)
			}
		}
	}
}

func TestForbiddenKey(t *testing.T) {
	s := parse(`{"properties":{"a":{},"b":{}},"required":["b"],"additionalProperties":false}`)
	if s.CheckArgument("a", []byte("1")) != nil || s.CheckArgument("c", []byte("1")) == nil {
		t.Error("only the undeclared key is certainly wrong")
	}
	if err := s.Check([]byte(`{"a":"secret"}`)); err == nil || err.Error() != `the value fails the schema's "required"` {
		t.Errorf("got %v", err)
	}
}

func TestReferenceToFileIsNotRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(path, []byte("false"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := holding(`{"$ref":"file://` + path + `"}`).Check([]byte(`{"x":1}`)); err != nil {
		t.Errorf("the file's schema was applied: %v", err)
	}
}

// doubling has 2^levels paths to its last definition.
func doubling(keyword string, levels int, last string) string {
	var text strings.Builder
	for i := range levels {
		fmt.Fprintf(&text, `"d%d":{%q:[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[3]d"}]},`, i, keyword, i+1)
	}
	return fmt.Sprintf(`{"properties":{"x":{"$ref":"#/$defs/d0"}},"$defs":{%s"d%d":%s}}`, &text, levels, last)
}

func TestExpansionIsBounded(t *testing.T) {
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		text := doubling(keyword, 80, `{"type":"string"}`)
		if Measure([]byte(text), Limits{}) == nil {
			t.Errorf("%s: Measure passes 2^80 subschemas", keyword)
		}
		if got := parse(text).Types("x"); got != String {
			t.Errorf("%s: types %v", keyword, got.Names())
		}
		if err := parse(text).Check([]byte(`{"x":1}`)); err != nil {
			t.Errorf("%s: a check that cannot finish must pass: %v", keyword, err)
		}
	}
	small := []byte(doubling("allOf", 5, "{}"))
	if Measure(small, Limits{}) != nil || Measure(small, Limits{Expansion: 50}) == nil {
		t.Error("the limit is not the one given")
	}
}

func TestMeasurePassesRecursion(t *testing.T) {
	var refs, definitions []string
	for i := range 40 {
		refs = append(refs, fmt.Sprintf(`{"$ref":"#/$defs/d%d"}`, i))
	}
	for i := range refs {
		definitions = append(definitions, fmt.Sprintf(`"d%d":{"items":{"anyOf":[%s]}}`, i, strings.Join(refs, ",")))
	}
	if err := Measure([]byte(`{"$ref":"#/$defs/d0","$defs":{`+strings.Join(definitions, ",")+`}}`), Limits{}); err != nil {
		t.Error(err)
	}
}

func FuzzSchema(f *testing.F) {
	for _, c := range checks {
		f.Add(c.schema, c.valid)
		f.Add(c.schema, c.invalid)
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		s := holding(text)
		_ = Measure(s.raw, Limits{})
		s.Types("x")
		if jsontree.Parse(value) == nil {
			return
		}
		if s.CheckArgument("x", []byte(value)) != nil && s.Check([]byte(`{"x":`+value+`}`)) == nil && !strings.Contains(text, "$ref") {
			t.Error("an argument is certainly invalid in valid arguments")
		}
	})
}
