package simplify_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/format/simplify"
)

var forms = map[string]*simplify.Form{"harmony": simplify.Harmony, "typescript": simplify.TypeScript, "template": simplify.Template}

func TestASchemaThatIsShownWholeKeepsItsBytes(t *testing.T) {
	const everywhere = `{"type": "string", "enum": ["a"], "default": "a", "nullable": true}, "b": {"type": ["integer", "null"], "maximum": 1e3},
		"c": {"type": "array", "items": {"type": "object", "properties": {"anyOf": {}, "$ref": true}, "additionalProperties": false}}`
	for name, properties := range map[string][]string{
		"harmony":    {everywhere, `{"oneOf": [{"type": "string"}, {"type": "object", "properties": {"k": {"type": "number"}}}]}`},
		"typescript": {everywhere, `{"$ref": "#/$defs/A"}`, `{"anyOf": [{"$ref": "#"}, {"type": "null"}]}`, `{"type": "integer", "enum": [1]}`},
		"template":   {everywhere, `{"type": "array", "items": {"anyOf": [{"type": "string"}, {"const": 1}]}}`},
	} {
		for _, property := range properties {
			schema := `{"type": "object", "properties": {"a": ` + property + `}, "$defs": {"A": {"type": "string"}}}`
			if got := forms[name].Schema([]byte(schema)); string(got) != schema {
				t.Errorf("%s: %s became %s", name, schema, got)
			}
		}
	}
}

func TestReferencesGrowASchemaOnlySoFar(t *testing.T) {
	for name, targets := range map[string]func(i int) []int{
		"doubling":        func(i int) []int { return []int{min(i+1, 19), min(i+1, 19)} },
		"all to each one": func(int) []int { return []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19} },
	} {
		var definitions []string
		for i := range 20 {
			properties := fmt.Sprintf(`"own%d_": {"type": "string"}`, i)
			for j, target := range targets(i) {
				properties += fmt.Sprintf(`, "p%d": {"$ref": "#/$defs/D%d"}`, j, target)
			}
			definitions = append(definitions, fmt.Sprintf(`"D%d": {"type": "object", "properties": {%s}}`, i, properties))
		}
		schema := `{"$ref": "#/$defs/D0", "$defs": {` + strings.Join(definitions, ",") + `}}`
		got := string(simplify.Harmony.Schema([]byte(schema)))
		shown, _, _ := strings.Cut(got, `"$defs"`)
		if len(got) > 5*len(schema) || strings.Count(shown, `"own`) != 20 || strings.Contains(shown, "$ref") {
			t.Errorf("%s: %d bytes became %d, with %d definitions", name, len(schema), len(got), strings.Count(shown, `"own`))
		}
	}
}

func TestEachKindOfReferenceIsFollowed(t *testing.T) {
	for _, ref := range []string{"#/$defs/a~1b%20c/anyOf/0", "#here", "urn:a", "urn:a#"} {
		schema := `{"properties": {"p": {"$ref": "` + ref + `"}}, "$defs": {"a/b c": {"anyOf": [{"type": "boolean", "$anchor": "here", "$id": "urn:a"}]}}}`
		if got := simplify.Template.Schema([]byte(schema)); !strings.Contains(string(got), `"p":{"type":"boolean"`) {
			t.Errorf("%s: %s", ref, got)
		}
	}
}

func FuzzSchema(f *testing.F) {
	f.Add(`{"allOf": [{"$ref": "#"}, true], "anyOf": [{"$ref": "#/allOf/1"}, {"type": ["array", "null"], "items": {"const": 1e400}}]}`)
	f.Add(`{"properties": {"a": {"$ref": "#/properties/b"}, "b": {"$ref": "#/properties/a"}}, "oneOf": [{"properties": {"a": 1}}, {}]}`)
	f.Fuzz(func(t *testing.T, schema string) {
		for name, form := range forms {
			got := form.Schema([]byte(schema))
			if string(got) != schema && !jsontext.Value(got).IsValid(jsontext.AllowDuplicateNames(true)) || len(got) > 64*len(schema)+1<<17 {
				t.Errorf("%s: %s", name, got)
			}
		}
	})
}
