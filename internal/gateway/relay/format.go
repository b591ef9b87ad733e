package relay

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/gateway/engine"
)

type responseFormat struct {
	Type       string      `json:"type"`
	JSONSchema *jsonSchema `json:"json_schema,omitzero"`
}

type jsonSchema struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	Schema      jsontext.Value `json:"schema,omitzero"`
}

type structuredOutputs struct {
	Regex         string   `json:"regex,omitempty"`
	Choice        []string `json:"choice,omitempty"`
	Grammar       string   `json:"grammar,omitempty"`
	StructuralTag string   `json:"structural_tag,omitempty"`
}

// checkServable refuses what an engine's chat route has no field for, and would ignore.
func checkServable(req *chat.Request, kind engine.Kind) error {
	switch format := req.Format.Kind; {
	case kind == engine.LlamaCpp && (format == chat.FormatRegex || format == chat.FormatStructuralTag):
		return chat.BadRequest("structured_outputs", "llama.cpp's chat route takes no regex and no structural tag: send a `grammar` or a schema.")
	case kind != engine.VLLM && req.Truncation.Tokens != 0:
		return chat.BadRequest("truncate_prompt_tokens", "`truncate_prompt_tokens` is not supported in chat mode on %s.", kind)
	}
	return nil
}

// lacking names the settings that an engine's chat route ignores.
func lacking(req *chat.Request, kind engine.Kind) (names []string) {
	add := func(name string, on engine.Kind, isSet bool) {
		if kind == on && isSet {
			names = append(names, name)
		}
	}
	add("min_tokens", engine.LlamaCpp, req.MinTokens > 0)
	add("stop_token_ids", engine.LlamaCpp, len(req.StopIDs) > 0)
	add("return_token_ids", engine.LlamaCpp, req.ReturnIDs)
	add("thinking_token_budget", engine.SGLang, req.ThinkingBudget != nil)
	add("add_generation_prompt", engine.SGLang, req.Ending == chat.NoHeader)
	return names
}

// setFormat spells a constraint as the engine does. Any other upstream gets vLLM's spelling.
func (r *request) setFormat(format chat.Format, kind engine.Kind) {
	switch {
	case format.Kind == chat.FormatText:
	case format.Kind == chat.FormatJSONObject:
		r.ResponseFormat = marshal(responseFormat{Type: "json_object"})
	case format.Kind == chat.FormatJSONSchema:
		r.ResponseFormat = marshal(responseFormat{"json_schema", &jsonSchema{cmp.Or(format.Name, "answer"), format.Description, []byte(format.Schema)}})
	case kind == engine.LlamaCpp && format.Kind == chat.FormatChoice:
		escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)
		r.GBNF = "root ::= " + anyOf(format.Options, func(option string) string { return `"` + escape.Replace(option) + `"` })
	case kind == engine.LlamaCpp:
		r.GBNF = format.Source
	case kind == engine.SGLang && format.Kind == chat.FormatChoice:
		r.Regex = anyOf(format.Options, regexp.QuoteMeta)
	case kind == engine.SGLang && format.Kind == chat.FormatRegex:
		r.Regex = format.Source
	case kind == engine.SGLang && format.Kind == chat.FormatGrammar:
		r.EBNF = format.Source
	case kind == engine.SGLang:
		r.ResponseFormat = []byte(format.Source)
	case format.Kind == chat.FormatRegex:
		r.StructuredOutputs = &structuredOutputs{Regex: format.Source}
	case format.Kind == chat.FormatChoice:
		r.StructuredOutputs = &structuredOutputs{Choice: format.Options}
	case format.Kind == chat.FormatGrammar:
		r.StructuredOutputs = &structuredOutputs{Grammar: format.Source}
	default:
		r.StructuredOutputs = &structuredOutputs{StructuralTag: format.Source}
	}
}

func anyOf(options []string, quote func(string) string) string {
	quoted := make([]string, len(options))
	for i, option := range options {
		quoted[i] = quote(option)
	}
	return "(" + strings.Join(quoted, "|") + ")"
}
