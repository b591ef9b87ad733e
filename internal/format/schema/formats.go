package schema

import (
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// Parts of the patterns below.
const (
	longMonth  = `(0[13578]|1[02])-(0[1-9]|[12]\d|3[01])`
	shortMonth = `(0[469]|11)-(0[1-9]|[12]\d|30)|02-(0[1-9]|1\d|2[0-8])`
	leapYear   = `(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)`
	date       = `(\d{4}-(` + longMonth + `|` + shortMonth + `)|` + leapYear + `-02-29)`
	minutes    = `([01]\d|2[0-3]):[0-5]\d`
	clock      = minutes + `:[0-5]\d(\.\d{1,9})?`
	zone       = `(Z|[+-]` + minutes + `)`
	uuid       = `[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`
	duration   = `P(\d+W|(\d+Y(\d+M)?(\d+D)?|\d+M(\d+D)?|\d+D)(` + timeSpan + `)?|` + timeSpan + `)`
	timeSpan   = `T(\d+H(\d+M)?(\d+S)?|\d+M(\d+S)?|\d+S)`

	label    = `[[:alnum:]]([[:alnum:]-]*[[:alnum:]])?`
	hostname = label + `(\.` + label + `)*`
	atom     = "[[:alnum:]!#$%&'*+/=?^_`{|}~-]+"
	octet    = `(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
	group    = `[[:xdigit:]]{1,4}`
	ipv6     = `(G:){7}G|::(G(:G){0,6})?|G::(G(:G){0,5})?|G:G::(G(:G){0,4})?|(G:){3}:(G(:G){0,3})?|` +
		`(G:){4}:(G(:G){0,2})?|(G:){5}:(G(:G)?)?|(G:){6}:(G)?|(G:){7}:`

	segmentChar = `([\w.~!$&'()*+,;=@-]|%[[:xdigit:]]{2})`
	pathChar    = `(` + segmentChar + `|:)`
	path        = `(/` + pathChar + `*)*`
	authority   = `//([\w.~:-]+@)?[\w.~-]*(:\d+)?`
	query       = `(\?(` + pathChar + `|[/?])*)?(#(` + pathChar + `|[/?])*)?`
	uri         = `[[:alpha:]][[:alnum:]+.-]*:(` + authority + path + `|/?` + pathChar + `+` + path + `)` + query
	relativeURI = `(` + authority + path + `|/(` + pathChar + `+` + path + `)?|(` + segmentChar + `+` + path + `)?)` + query
	variables   = `\{[+#./;?&]?\w+(:[1-9]\d?|\*)?(,\w+(:[1-9]\d?|\*)?)*\}`
	pointer     = `(/([^/~]|~[01])*)*`
)

// formatPatterns describe the formats that any engine's own converter knows. Each leaves out some rare valid
// spellings. Apart from limits on the length of host names and addresses, it allows nothing that is invalid.
var formatPatterns = map[string]string{
	"date": date, "time": clock + zone, "date-time": date + "T" + clock + zone, "duration": duration, "uuid": uuid,
	"email": atom + `(\.` + atom + `)*@` + hostname, "hostname": hostname,
	"ipv4": octet + `(\.` + octet + `){3}`, "ipv6": strings.ReplaceAll(ipv6, "G", group),
	"uri": uri, "uri-reference": uri + "|" + relativeURI,
	"uri-template":          `(` + pathChar + `|[/?#]|` + variables + `)*`,
	"json-pointer":          pointer,
	"relative-json-pointer": `(0|[1-9]\d*)(#|` + pointer + `)`,
}

// hintPatterns are those that hold where a format is only a hint. A time may lack its zone, which the model may not know.
var hintPatterns = map[string]string{"date": date, "time": clock + zone + "?", "date-time": date + "T" + clock + zone + "?", "uuid": uuid}

// FormatPattern returns a pattern, in Go's syntax, that keeps a string in the shape's format. It is empty if there is none.
func (s *Schema) FormatPattern(shape *Shape) string {
	pattern := hintPatterns[shape.Format]
	if s.IsStrict() {
		pattern = formatPatterns[shape.Format]
	}
	if pattern == "" {
		return ""
	}
	return "^(" + pattern + ")$"
}

// validators has the library's check of each format that has a pattern. Only its compiler gives them out.
var validators = sync.OnceValue(func() map[string]*jsonschema.Format {
	compiler, formats := jsonschema.NewCompiler(), map[string]*jsonschema.Format{}
	compiler.AssertFormat()
	for name := range formatPatterns {
		address := "urn:format:" + name
		if err := compiler.AddResource(address, map[string]any{"format": name}); err != nil {
			panic(err)
		}
		formats[name] = compiler.MustCompile(address).Format
	}
	// The library reads a template as a URL, and so refuses https://{host}/.
	formats["uri-template"] = &jsonschema.Format{Name: "uri-template", Validate: func(value any) error {
		if text, ok := value.(string); ok && !pairedBraces.MatchString(text) {
			return errors.New("its braces do not pair")
		}
		return nil
	}}
	return formats
})

// hints check the formats that llama-server holds every call to. They pass all that the grammar can write.
var hints = sync.OnceValue(func() map[string]*jsonschema.Format {
	formats := map[string]*jsonschema.Format{}
	for name, source := range hintPatterns {
		pattern := regexp.MustCompile("^(" + source + ")$")
		formats[name] = &jsonschema.Format{Name: name, Validate: func(value any) error {
			if text, ok := value.(string); ok && pattern.MatchString(text) {
				return nil
			}
			return validators()[name].Validate(value)
		}}
	}
	return formats
})

var pairedBraces = regexp.MustCompile(`^([^{}]|\{[^{}]+\})*$`)

// formatted checks a format beside the checker's meter, which has the place of one.
type formatted struct{ *jsonschema.Format }

// Validate implements jsonschema.SchemaExt.
func (f formatted) Validate(ctx *jsonschema.ValidatorContext, value any) {
	if f.Format.Validate(value) != nil {
		ctx.AddError(&kind.Format{Want: f.Name})
	}
}
