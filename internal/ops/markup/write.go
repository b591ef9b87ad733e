package markup

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/spec"
)

// Call is a call for a dialect to spell.
type Call struct {
	Name      string
	Arguments []Argument
}

// Argument has a string as its value, or else JSON.
type Argument struct {
	Key, Value string
	IsJSON     bool
}

// JSON returns the arguments as an object.
func (c Call) JSON() string {
	members := make([]string, len(c.Arguments))
	for i, argument := range c.Arguments {
		value := argument.Value
		if !argument.IsJSON {
			value = quoteJSON(value)
		}
		members[i] = quoteJSON(argument.Key) + ": " + value
	}
	return "{" + strings.Join(members, ", ") + "}"
}

func quoteJSON(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text)
	return string(quoted)
}

// Write returns well-formed calls.
func Write(d *spec.Dialect, calls ...Call) string {
	plain := make([]chat.Call, len(calls))
	for i, call := range calls {
		plain[i] = chat.Call{Name: call.Name, Arguments: call.JSON()}
	}
	return d.WriteCalls(plain...)
}

// AfterProse returns what the model writes between prose and a call.
func AfterProse(d *spec.Dialect) string {
	if d.Messages != nil {
		return d.Messages.Close + d.Messages.Open
	}
	return cmp.Or(d.Calls.Lead, "\n")
}

// MisspelledOpener returns the call with a slip in its first marker, and its block left open.
func MisspelledOpener(d *spec.Dialect, call Call) string {
	return misspellFirstMarker(d, strings.TrimSuffix(Write(d, call), d.Calls.BlockClose))
}

// WrongCloser returns the call with its first argument ended by a nameless or misspelled tag.
// Where arguments have no closer of their own, the call's is wrong instead.
func WrongCloser(d *spec.Dialect, call Call) string {
	whole, style := Write(d, call), &d.Calls
	if style.Style == spec.TaggedArguments && style.Parameter.Close != "" && len(call.Arguments) > 0 {
		closer := style.Parameter.CloseOf(call.Arguments[0].Key)
		token := ""
		if !d.InTags() && strings.HasPrefix(closer, d.TokenOf(closer)) && d.TokenOf(closer) != strings.TrimSpace(closer) {
			token = d.TokenOf(closer)
		}
		wrong := token + markerName.ReplaceAllString(closer[len(token):], "")
		// With no sigil a nameless tag is </>, which a value may well hold.
		if NewFinder(d).Find(wrong, false) == "" {
			wrong = misspellFirstMarker(d, closer)
		}
		return strings.Replace(whole, closer, wrong, 1)
	}
	if style.Tail == "" && d.Messages != nil {
		return whole + d.Messages.Close
	}
	end := spec.Fill(style.Tail, call.Name, 0) + style.BlockClose
	if wrong := misspellFirstMarker(d, end); wrong != end {
		return strings.TrimSuffix(whole, end) + wrong
	}
	// No marker closes the call, so its last bracket is wrong.
	at := max(0, strings.LastIndexAny(strings.TrimSuffix(whole, end), "})"))
	return whole[:at] + ">" + whole[at+1:]
}

// RunawayName returns the call with stray words in place of whatever ends its name.
func RunawayName(d *spec.Dialect, call Call, stray string) string {
	before, _, _ := strings.Cut(d.Calls.Head, "{name}")
	before = spec.Fill(before, "", 0)
	return strings.Replace(Write(d, call), d.Calls.HeadOf(call.Name, 0), before+call.Name+stray+"\n", 1)
}

var markerName = regexp.MustCompile(`[a-z_]{3,}`)

// misspellFirstMarker swaps an underscore for a hyphen, or else drops a letter.
func misspellFirstMarker(d *spec.Dialect, text string) string {
	for at := range text {
		i := slices.IndexFunc(d.Markers, func(m spec.Marker) bool { return strings.HasPrefix(text[at:], m.Text) })
		if i < 0 {
			continue
		}
		marker := d.Markers[i].Text
		wrong, words := strings.Replace(marker, "_", "-", 1), marker
		if token := d.TokenOf(marker); token != marker {
			words = strings.Replace(marker, token, "", 1)
		}
		if name := markerName.FindString(words); wrong == marker && name != "" {
			wrong = strings.Replace(marker, name, name[:len(name)/2]+name[len(name)/2+1:], 1)
		}
		return text[:at] + wrong + text[at+len(marker):]
	}
	return text
}
