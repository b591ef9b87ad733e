package dialect

import (
	"slices"

	"gasket/internal/prompt"
)

// qwen3XML is Alibaba's format for Qwen3-Coder, and for Qwen3.5 and later.
var qwen3XML = &Dialect{
	Name:  "qwen3_xml",
	Signs: []Sign{{Template: []string{"<tool_call>", "<function="}}},
	Prompt: prompt.Template{
		Switches: []string{"enable_thinking"},
		Efforts:  prompt.Levels("low", "medium", "xhigh"), DefaultEffort: "xhigh",
		ThinkOpen: "<think>", ThinkClose: "</think>",
	}.Format,
	StopTokens: chatMLStops,
	Markers:    qwenXMLMarkers,
	Reasoning:  thinkTags("\n</think>\n\n", openedByPrompt),
	Calls:      qwenXMLCalls("\n\n"),
}

var qwenXMLMarkers = Markers{Bar: "|", List: slices.Concat(thinkMarkers, toolCallWrapper, functionMarkers(Common))}

func functionMarkers(kind Kind) []Marker {
	return []Marker{
		{Text: "<function=", Role: NamedCallOpen, Kind: kind},
		{Text: "</function>", Role: CallClose, Kind: kind},
		{Text: "<parameter=", Role: ParameterOpen, Kind: kind},
		{Text: "</parameter>", Role: ValueClose, Kind: kind},
	}
}

var qwenXMLParameter = Parameter{Open: "<parameter={key}>\n", Close: "\n</parameter>\n"}

func qwenXMLCalls(lead string) Calls {
	return Calls{
		Lead:      lead,
		Head:      "<tool_call>\n<function={name}>\n",
		Tail:      "</function>\n</tool_call>",
		Between:   "\n",
		Style:     TaggedArguments,
		Parameter: qwenXMLParameter,
	}
}
