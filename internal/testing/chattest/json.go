package chattest

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
)

const maxDepth = 2

var (
	toolNames = []string{"get_weather", "read-file", "Bash", "mcp__db__query"}
	// keys are out of alphabetical order, so that a renderer that sorts them is found out.
	keys = []string{"path", "city", "limit", "Options", "größe", "dry_run"}
)

func quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // The phrases are valid UTF-8.
	return string(quoted)
}

func (g *generator) tool(index int) chat.Tool {
	return chat.Tool{
		Name: toolNames[index], Description: g.maybeText(85),
		Parameters: []byte(`{` + g.objectSchema(0) + `}`),
	}
}

func (g *generator) someKeys() []string {
	var chosen []string
	for _, i := range g.Perm(len(keys))[:g.IntN(4)] {
		chosen = append(chosen, keys[i])
	}
	return chosen
}

func (g *generator) objectSchema(depth int) string {
	var properties, required []string
	for _, key := range g.someKeys() {
		properties = append(properties, quote(key)+":"+g.schema(depth+1))
		if g.chance(50) {
			required = append(required, quote(key))
		}
	}
	return `"type":"object","properties":{` + strings.Join(properties, ",") + `},"required":[` + strings.Join(required, ",") + `]`
}

func (g *generator) schema(depth int) string {
	var members string
	switch kind := g.IntN(10); {
	case kind < 6 || depth > maxDepth:
		members = g.pick(`"type":"string"`, `"type":"string"`, `"type":"integer","minimum":1`, `"type":"number"`, `"type":"boolean"`,
			`"type":"string","enum":["r","w"]`, `"type":["integer","null"]`, `"type":"array"`, `"type":"string","nullable":true`)
	case kind == 6:
		members = `"type":"array","items":` + g.schema(depth+1)
	case kind == 7:
		members = g.objectSchema(depth)
	default:
		members = g.pick(`"oneOf"`, `"oneOf"`, `"anyOf"`) + `:[` + g.schema(depth+1) + `,` + g.schema(depth+1) + `]`
	}
	if g.chance(60) {
		members += `,"description":` + quote(g.pick(g.text(), "The same words."))
	}
	if g.chance(25) {
		members += `,"default":` + g.value(maxDepth-1)
	}
	if g.chance(15) && !strings.Contains(members, `"enum"`) && !strings.Contains(members, `"nullable"`) {
		members += g.pick(`,"title":"A title"`, `,"examples":["x",2]`, `,"nullable":true`, `,"enum":["a",1]`)
	}
	return "{" + members + "}"
}

func (g *generator) object(depth int) string {
	var members []string
	for _, key := range g.someKeys() {
		members = append(members, quote(key)+g.pick(":", ": ")+g.value(depth+1))
	}
	return "{" + strings.Join(members, g.pick(",", ", ")) + "}"
}

func (g *generator) value(depth int) string {
	switch kind := g.IntN(10); {
	case kind < 4:
		return quote(g.text())
	case kind < 8 || depth > maxDepth:
		return g.pick("0", "42", "-7", "1.0", "2.50", "1e3", "0.00001", "1.5e-7", "1e21", "true", "false", "null", `""`, `"42"`, `"caf\u00e9\/"`, "[]")
	case kind == 8:
		return "[" + g.value(depth+1) + "," + g.value(depth+1) + "]"
	}
	return g.object(depth)
}
