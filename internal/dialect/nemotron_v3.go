package dialect

// nemotronV3 is NVIDIA's format for Nemotron 3: qwen3_xml with other padding.
var nemotronV3 = &Dialect{
	Name:       "nemotron_v3",
	Signs:      []Sign{{Template: []string{"<function=", "truncate_history_thinking"}}},
	StopTokens: []string{"<|im_end|>"},
	Markers:    qwenXMLMarkers,
	Reasoning:  thinkTags("\n</think>\n"),
	Calls:      qwenXMLCalls("\n"),
}
