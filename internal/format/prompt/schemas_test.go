package prompt_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/format/simplify"
)

// simplified returns the request that a vendor's renderer needs to write gasket's prompt.
func simplified(req *chat.Request, form *simplify.Form) *chat.Request {
	simple := *req
	simple.Tools = slices.Clone(req.Tools)
	for i := range simple.Tools {
		simple.Tools[i].Parameters = form.Schema(simple.Tools[i].Parameters)
	}
	return &simple
}

func withSchema(schema string) *chat.Request {
	return &chat.Request{Messages: []chat.Message{user("Hi")}, Tools: []chat.Tool{{Name: "plan", Parameters: []byte(schema)}}}
}

func TestWhatIsBehindAKeywordIsShown(t *testing.T) {
	const trip = `{"type": "object", "properties": {"berth": {"type": "string"}}, "required": ["berth"]}`
	const crew = `{"type": "object", "properties": {"crew": {"type": "integer"}}}`
	property := func(schema string) string {
		return `{"type": "object", "properties": {"p": ` + schema + `}, "$defs": {"Trip": ` + trip + `}}`
	}
	renderers := everyRenderer(t)
	// Spaces are left out, and ' stands for Gemma's quote.
	for _, c := range []struct{ schema, harmony, gemma, kimi string }{
		{property(`{"$ref": "#/$defs/Trip"}`),
			"p?:{berth:string,},", "p:{properties:{berth:{type:'STRING'}},required:['berth'],type:'OBJECT'}", "interfaceTrip{berth:string}"},
		{property(`{"anyOf": [{"type": "string", "enum": ["sail", "motor"]}, {"type": "null"}], "default": null}`),
			`p?:"sail"|"motor"|null,//default:null`, "p:{enum:['sail','motor'],nullable:true,type:'STRING'}", `p?:"sail"|"motor"|null`},
		{`{"type": "object", "oneOf": [` + trip + `,` + crew + `]}`,
			"(_:|{berth:string,}|{crew?:number,})", "{properties:{berth:{type:'STRING'},crew:{type:'INTEGER'}},type:'OBJECT'}", "(_:{berth?:string,crew?:number})"},
		{`{"type": "object", "properties": {"a": {"type": "string"}}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}`,
			"(_:{a?:string,})", "{properties:{a:{type:'STRING'}},type:'OBJECT'}", "(_:{a?:string})"},
		{`{"$ref": "#/definitions/A", "definitions": {"A": ` + trip + `}}`,
			"(_:{berth:string,})", "{properties:{berth:{type:'STRING'}},required:['berth'],type:'OBJECT'}", "(_:{berth:string})"},
		{property(`{"type": "integer", "enum": [16, 67]}`),
			"p?:16|67,", `p:{description:'Schema:{"enum":[16,67]}',type:'INTEGER'}`, "p?:16|67"},
		{property(`{"type": "object", "allOf": [{"$ref": "#/$defs/Trip"}, ` + crew + `]}`),
			"p?:{berth:string,crew?:number,},", "berth:{type:'STRING'},crew:{type:'INTEGER'}},required:['berth']", "p?:{berth:string,crew?:number}"},
		{property(`{"type": ["object", "null"], "properties": {"crew": {"type": "integer"}}}`),
			"p?:{crew?:number,}|null,", "p:{nullable:true,properties:{crew:{type:'INTEGER'}},type:'OBJECT'}", "p?:{crew?:number}|null"},
		{property(`{"type": "array", "items": {"$ref": "#"}}`),
			"p?://Sameschemaasinthearguments.{}[]", "items:{description:'Sameschemaasinthearguments.',type:'OBJECT'}", "p?:Array<parameters>"},
		{property(`{"type": "object", "properties": {"berth": {"type": "string"}}, "required": true}`),
			"p?:{berth?:string,},", "p:{properties:{berth:{type:'STRING'}},type:'OBJECT'}", `"required":true`},
		{`{"type": "object", "properties": {"description": {"type": "string"}, "type": {"type": "object"}}}`,
			"description?:string,type?:{}", "{description:{type:'STRING'},type:{properties:{},type:'OBJECT'}}", "description?:string,type?:{}"},
	} {
		for format, want := range map[string]string{"harmony": c.harmony, "gemma4_e2b": c.gemma, "gemma4_31b": c.gemma, "kimi_k2_5": c.kimi} {
			got := strings.NewReplacer(" ", "", "\n", "", `<|"|>`, "'").Replace(rendered(t, renderers[format], withSchema(c.schema)))
			if !strings.Contains(got, want) {
				t.Errorf("%s, %s:\n%s\nlacks %s", format, c.schema, got, want)
			}
		}
	}
}

// schemaMaker numbers each property's name and each value of an enum.
type schemaMaker struct {
	*rand.Rand
	words       int
	definitions []string
}

func (m *schemaMaker) word() string {
	m.words++
	return fmt.Sprintf(`"w%d_"`, m.words)
}

func (m *schemaMaker) properties(depth int) string {
	return `"properties": {` + m.word() + `:` + m.value(depth+1) + `,` + m.word() + `:` + m.value(depth+1) + `}`
}

func (m *schemaMaker) refer(schema string) string {
	m.definitions = append(m.definitions, fmt.Sprintf(`"D%d": %s`, len(m.definitions), schema))
	return fmt.Sprintf(`{"$ref": "#/$defs/D%d"}`, len(m.definitions)-1)
}

func (m *schemaMaker) object(depth int) string {
	switch kind := m.IntN(8); {
	case depth < 3 && kind < 3:
		return `{"type": "object", "` + []string{"anyOf", "oneOf", "allOf"}[kind] + `": [` + m.object(depth+1) + `,` + m.object(depth+1) + `]}`
	case kind == 3:
		return m.refer(m.object(depth + 1))
	}
	return `{"type": "object", ` + m.properties(depth) + `}`
}

func (m *schemaMaker) value(depth int) string {
	if depth > 2 {
		return `{"type": "string", "enum": [` + m.word() + `]}`
	}
	switch m.IntN(9) {
	case 0:
		return m.refer(m.value(depth + 1))
	case 1:
		return `{"anyOf": [` + m.value(depth+1) + `, {"type": "null"}]}`
	case 2:
		return `{"anyOf": [` + m.value(depth+1) + `,` + m.value(depth+1) + `]}`
	case 3:
		return `{"type": ["object", "string", "null"], ` + m.properties(depth) + `}`
	case 4:
		return `{"type": ["array", "null"], "items": ` + m.value(depth+1) + `}`
	case 5:
		return `{"type": "string", "const": ` + m.word() + `}`
	case 6:
		return `{"enum": [1, null, ` + m.word() + `]}`
	}
	return m.object(depth)
}

func TestEveryNameAndValueOfASchemaIsShown(t *testing.T) {
	renderers, words := everyRenderer(t), regexp.MustCompile(`w\d+_`)
	for seed := range uint64(300) {
		m := schemaMaker{Rand: rand.New(rand.NewPCG(seed, 0))}
		schema := strings.TrimSuffix(m.object(0), "}") + `, "$defs": {`
		schema += strings.Join(m.definitions, ",") + "}}"
		for _, format := range []string{"harmony", "gemma4_31b", "kimi_k2_5", "qwen3_coder"} {
			got := rendered(t, renderers[format], withSchema(schema))
			for _, word := range words.FindAllString(schema, -1) {
				if !strings.Contains(got, word) {
					t.Fatalf("%s hides %s of\n%s\nin\n%s", format, word, schema, got)
				}
			}
		}
	}
}

func TestNoSchemaFailsARequest(t *testing.T) {
	keywords := strings.Fields("type properties required items prefixItems additionalProperties enum const anyOf oneOf allOf $ref $defs description nullable")
	values := strings.Fields(`true null 1e400 "object" "array" "string" "#" "#/properties" [] {} ["object","array","null"] [1,null]`)
	random := rand.New(rand.NewPCG(1, 0))
	var value func(depth int) string
	object := func(depth int) string {
		members := []string{`"type":` + values[3+random.IntN(3)]}[:random.IntN(2)]
		for range 1 + random.IntN(3) {
			members = append(members, fmt.Sprintf("%q:%s", keywords[random.IntN(1+random.IntN(len(keywords)+6)%len(keywords))], value(depth+1)))
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	value = func(depth int) string {
		switch kind := random.IntN(4); {
		case depth > 3 || kind == 0:
			return values[random.IntN(len(values))]
		case kind == 1:
			return "[" + value(depth+1) + "," + value(depth+1) + "]"
		}
		return object(depth)
	}
	renderers := everyRenderer(t)
	for range 1000 {
		for _, schema := range []string{object(0), `{"properties": {"a": ` + object(0) + `}}`} {
			for _, format := range []string{"harmony", "gemma4_31b", "gemma4_e2b", "kimi_k2_5", "seed_oss"} {
				if _, err := renderers[format].Render(withSchema(schema)); err != nil {
					t.Fatalf("%s, %s: %v", format, schema, err)
				}
			}
		}
	}
}
