package parser

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/chat"
	"gasket/internal/parser/lenient"
)

// MendCall applies the rules for names and arguments to a call that another parser has read, such as an upstream's.
// ok is false if the call cannot be read in only one way.
func MendCall(options Options, name string, arguments []byte) (whole chat.Call, repairs []Repair, ok bool) {
	p, bare := New(options), name
	for _, marker := range options.Dialect.Markers.List {
		bare = strings.ReplaceAll(bare, marker.Text, "")
	}
	c := call{name: name, tool: p.tools.find(name)}
	if c.tool == nil {
		if c.name, c.tool, _ = p.resolveName(strings.TrimSpace(bare)); c.tool == nil {
			c.name = name
		}
	}
	arguments, mended, ok := lenient.Parse(arguments)
	if !ok || arguments[0] != '{' || c.tool == nil && !isWellFormedName(name) {
		return whole, nil, false
	}
	if c.name != name {
		repairs = append(repairs, MendedName)
	}
	if mended {
		repairs = append(repairs, MendedArguments)
	}
	var members map[string]jsontext.Value
	if json.Unmarshal(arguments, &members) == nil && len(members) == 1 {
		for key, value := range members {
			c.keys, c.values = []string{key}, map[string][]byte{key: value}
		}
		if inner := c.unwrapped(); inner != nil {
			arguments, repairs = inner, append(repairs, UnwrappedArguments)
		}
	}
	return chat.Call{Name: c.name, Arguments: string(arguments)}, repairs, true
}
