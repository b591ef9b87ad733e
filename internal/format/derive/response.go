package derive

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// responseField is one field of transformers' response_template, which a model's authors write by hand.
// Each end is a string or a list of them. Those that are given as Python's patterns are passed over.
type responseField struct {
	Open  jsontext.Value `json:"open"`
	Close jsontext.Value `json:"close"`
}

func (s *Source) responseFields() map[string]responseField {
	var template struct {
		Fields map[string]responseField `json:"fields"`
	}
	_ = json.Unmarshal(s.ResponseTemplate, &template) // What cannot be read is no evidence.
	return template.Fields
}

func literals(value jsontext.Value) (all []string) {
	var one string
	if json.Unmarshal(value, &one) == nil && one != "" {
		return []string{one}
	}
	_ = json.Unmarshal(value, &all) // Anything else has none.
	return all
}

// seedReasoning takes the markers of reasoning from the response template, and reports whether that has them.
func (d *draft) seedReasoning() bool {
	fields := d.responseFields()
	for _, name := range []string{"reasoning_content", "reasoning", "thinking"} {
		if openers, closers := literals(fields[name].Open), literals(fields[name].Close); len(openers) > 0 && len(closers) > 0 {
			d.Reasoning.Enter, d.Reasoning.Leave = openers[0], closers[0]
			return true
		}
	}
	return false
}

// crossCheck refuses a draft that lacks a part of the turn which the response template names, since that would reach clients as text.
func (d *draft) crossCheck() error {
	own := withoutSpace(strings.Join(append(d.strings(), d.modes[0].prompt), ""))
	fields := d.responseFields()
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		openers := literals(fields[name].Open)
		if len(openers) > 0 && !slices.ContainsFunc(openers, func(opener string) bool { return strings.Contains(own, withoutSpace(opener)) }) {
			return fmt.Errorf("its response_template opens %s with %q, which the chat template does not write", name, openers[0])
		}
	}
	return nil
}
