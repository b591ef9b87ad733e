package derive

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/jinja"
	"gasket/internal/format/spec"
)

// loss says what the template has done to a turn, so that no reader could get it back. Such a turn is no evidence.
func (t *Template) loss(d *spec.Dialect, m chat.Message, output string) string {
	switch {
	case !strings.Contains(output, m.Reasoning):
		return "the template leaves this reasoning out"
	case (len(m.Calls) > 0 || blank(output)) && !strings.Contains(output, m.Content):
		return "the template leaves this text out"
	case len(m.Calls) == 0:
		return ""
	case m.Content != "" && t.turn(t.modes[0], m) == t.turn(t.modes[0], chat.Message{Reasoning: m.Content, Calls: m.Calls}):
		return "the template writes this text as reasoning"
	case slices.ContainsFunc(m.Calls, func(call chat.Call) bool { return !strings.Contains(output, call.Name) }):
		return "the template leaves a call out"
	}
	for _, call := range m.Calls {
		arguments, _ := fromJSON(call.Arguments).(*jinja.Dict)
		for _, value := range arguments.All() {
			if lost := t.valueLoss(d, value, output); lost != "" {
				return lost
			}
			if text, isText := jinja.AsString(value); isText && len(m.Calls) > 1 && !strings.Contains(output, text) {
				return "the template leaves a call out"
			}
		}
	}
	if at := strings.Index(output, `{"`); at >= 0 && d.Calls.Style == spec.JSONArguments {
		if _, err := jsontext.NewDecoder(strings.NewReader(output[at:])).ReadValue(); err != nil {
			return "the template writes JSON that is not valid"
		}
	}
	return ""
}

func (t *Template) valueLoss(d *spec.Dialect, value jinja.Value, output string) string {
	text, isText := jinja.AsString(value)
	if strings.HasPrefix(text, paddedText) && !strings.Contains(output, paddedText) {
		return "the template trims strings"
	}
	if d.Calls.Style != spec.PythonArguments {
		return ""
	}
	number := t.turn(t.modes[0], calling(valued(trialNumber)))
	untyped := number == t.turn(t.modes[0], calling(valued(`"`+trialNumber+`"`)))
	switch quotes := !strings.Contains(number, "="+trialNumber); {
	case untyped && quotes && !isText:
		return "the template writes every value as a string"
	case untyped && !quotes && isText && strings.Contains(output, "="+text):
		return "the template does not quote strings"
	case strings.Contains(text, "\n") && (strings.Contains(output, "='"+text) || strings.Contains(output, `="`+text)):
		return "the template does not escape strings"
	}
	return ""
}
