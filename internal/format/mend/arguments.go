package mend

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/lenient"
	"gasket/internal/format/reader"
	"gasket/internal/format/scan"
	"gasket/internal/format/schema"
)

// Object returns a call's arguments as one JSON object, typed by the tool's schema.
func Object(call *reader.Call) (object []byte, repairs Repairs) {
	if object = call.Object; object == nil {
		for i := range call.Arguments {
			value, mended := Typed(call.Tool, &call.Arguments[i])
			object = append(AppendKey(object, call.Arguments[i].Key), value...)
			repairs.Note(MendedArguments, mended)
		}
		if object = append(object, '}'); len(call.Arguments) == 0 {
			object = []byte("{}")
		}
	}
	if inner := unwrapped(call); inner != nil {
		return inner, Repairs{UnwrappedArguments}
	}
	return object, repairs
}

// AppendKey begins a member of a JSON object whose closing brace is still to come.
func AppendKey(object []byte, key string) []byte {
	lead := ", "
	if len(object) == 0 {
		lead = "{"
	}
	return append(lenient.AppendString(append(object, lead...), []byte(key)), ": "...)
}

// IsString reports whether raw text is a string whatever it holds.
func IsString(tool *reader.Tool, a *reader.Argument) bool { return isString(a, tool.Types(a.Key)) }

func isString(a *reader.Argument, types schema.Types) bool {
	return a.Form == reader.String && (types == 0 || types&schema.String != 0) || a.Form == reader.Untyped && types == schema.String
}

// Typed spells a value as JSON. The schema decides the type of raw text, then its tag, then its looks.
func Typed(tool *reader.Tool, a *reader.Argument) (value []byte, mended bool) {
	if a.Form == reader.JSON {
		return a.Value, false
	}
	if a.Children != nil {
		return appendNested(nil, slotOf(tool, a.Key), a)
	}
	return typed(a, tool.Types(a.Key), func(value []byte) bool { return tool.Schema.CheckArgument(a.Key, value) == nil })
}

func typed(a *reader.Argument, types schema.Types, fits func(value []byte) bool) (value []byte, mended bool) {
	text := lenient.AppendString(make([]byte, 0, len(a.Value)+len(a.Value)/16+2), a.Value)
	if isString(a, types) {
		return text, false
	}
	mayBeString := types == 0 || types&schema.String != 0
	// Nested tags write an empty array or object as nothing.
	if isEmpty, only := a.MayNest && len(bytes.TrimSpace(a.Value)) == 0, types&^schema.Null; isEmpty && (a.Form == reader.Items || a.Form != reader.Members && only == schema.Array) {
		return []byte("[]"), false
	} else if isEmpty && (a.Form == reader.Members || only == schema.Object) {
		return []byte("{}"), false
	}
	value, written := parse(a.Value)
	switch {
	case written == schema.String && mayBeString && a.Form == reader.NonString, written != 0 && written != schema.String && types == 0:
		return value, false
	case written != schema.String && types&written != 0:
		if mayBeString && !fits(value) && fits(text) {
			return text, false // 1 in the enum ["1", 2]
		}
		return value, false
	case mayBeString:
		return text, false
	}
	for _, reading := range looseReadings(strings.TrimSpace(string(a.Value))) {
		if loose, written := parse([]byte(reading)); types&written != 0 {
			return loose, true
		}
	}
	if written == 0 || a.Form == reader.String || written == schema.String && a.Form == reader.Untyped {
		return text, false
	}
	return value, false
}

var looseNumber = regexp.MustCompile(`^(?:\+|(-))?0*(\d*)(\.\d+)?$`)

func looseReadings(text string) []string {
	readings := []string{
		lenient.Unquote([]byte(text)),             // "[\"bow\", \"stern\"]"
		lenient.Unquote([]byte(`"` + text + `"`)), // [{\"id\": \"1\"}]
	}
	if lower := strings.ToLower(text); lower == "true" || lower == "false" || lower == "null" { // FALSE
		return []string{lower}
	}
	if parts := looseNumber.FindStringSubmatch(text); parts != nil && strings.ContainsAny(text, "0123456789") { // 09, .25
		return []string{parts[1] + max(parts[2], "0") + parts[3]}
	}
	return readings
}

// parse returns the JSON that text spells, and its type, which is 0 if there is none.
func parse(text []byte) ([]byte, schema.Types) {
	value, _, ok := lenient.Parse(text)
	if !ok || !jsontext.Value(value).IsValid(jsontext.AllowInvalidUTF8(true)) {
		return nil, 0
	}
	if kind := strings.IndexByte(`"{[ntf`, value[0]); kind >= 0 {
		return value, [...]schema.Types{schema.String, schema.Object, schema.Array, schema.Null, schema.Boolean, schema.Boolean}[kind]
	}
	if bytes.ContainsAny(value, ".eE") {
		return value, schema.Number
	}
	return value, schema.Integer
}

func isJSON(value []byte) bool { return jsontext.Value(value).IsValid() }

func isWrapperKey(key string) bool {
	return slices.Contains([]string{"arguments", "input", "parameters", "args"}, key)
}

// MayWrap reports whether key is one that models wrap all arguments in, and the tool lacks.
func MayWrap(tool *reader.Tool, key string) bool { return isWrapperKey(key) && tool.Lacks(key) }

// unwrapped returns what a lone wrapper holds, if that fits the schema: {"name": "book_berth", "input": {"boat": "Tern"}}
func unwrapped(call *reader.Call) []byte {
	arguments := call.Arguments
	if len(arguments) == 2 && arguments[0].Key == "name" && call.Tool.Lacks("name") && string(bytes.Trim(arguments[0].Value, `"`)) == call.Name {
		arguments = arguments[1:]
	}
	if len(arguments) != 1 || !MayWrap(call.Tool, arguments[0].Key) {
		return nil
	}
	inner, written := parse(arguments[0].Value)
	if a := &arguments[0]; a.Children != nil {
		inner, _ = appendNested(nil, slot{call.Tool.Schema, []*schema.Node{call.Tool.Schema.Root()}}, a)
		inner, written = parse(inner)
	}
	if written == schema.String {
		inner, written = parse([]byte(lenient.Unquote(inner)))
	}
	if written != schema.Object || call.Tool.Schema.Check(inner) != nil {
		return nil
	}
	return inner
}

// Relayed applies the rules for names and arguments to a call that another parser has read.
// ok is false if the call cannot be read in only one way.
func (l *Lexicon) Relayed(tools *reader.Tools, name string, arguments []byte) (call chat.Call, repairs Repairs, ok bool) {
	m := mender{Lexicon: l, c: new((&scan.Output{Text: bytes.TrimSpace(arguments), Done: true}).From(0)), tools: tools}
	if m.Name, m.Tool = name, tools.Find(name); m.Tool == nil {
		if _, m.Tool, _ = l.resolve(tools, name); m.Tool != nil {
			m.Name = m.Tool.Name
		}
	}
	r := lenient.Reader{Cursor: m.c}
	if !r.Sees("{") || m.readMembers(&r) != "" || !r.AtEnd() || m.Tool == nil && !isName(name) {
		return call, nil, false
	}
	object, repairs := Object(&m.Call)
	repairs.Note(MendedName, m.Name != name)
	repairs.Note(MendedArguments, r.Mended || len(m.Repairs) > 0)
	return chat.Call{Name: m.Name, Arguments: string(object)}, repairs, true
}
