# Google's format.
version: 1
name: gemma4
description: Gemma 4

signs:
  - template: ["<|tool_call>"]
priority: 80

# A turn that calls a tool ends by opening the result.
stop_tokens: ["<turn|>", "<|tool_response>", "<eos>"]
other_tokens: ["<|turn>", "<|think|>", "<|tool>", "<tool|>", "<tool_response|>"]

reasoning:
  open: "<|channel>thought\n"
  close: "\n<channel|>"

calls:
  head: "<|tool_call>call:{name}"
  quote: '<|"|>'
  tail: "<tool_call|>"
  may_lack_opener: true

prompt:
  switches: [enable_thinking]
  # The template names a result by its id, which some clients repeat.
  call_id: "call_{index}"
  # The first template leaves out parameters named description, type, properties, required or nullable. This is Google's later fix.
  edits:
    - {from: "macro format_parameters(properties, required)", to: "macro format_parameters(properties, required, filter_keys=false)"}
    - {from: "if key not in standard_keys", to: "if not filter_keys or key not in standard_keys"}
    - {from: "format_parameters(value, value['required'] | default([]))", to: "format_parameters(value, value['required'] | default([]), true)"}
  # Text sent with a call is written after the results and closes the turn, and then no header follows.
  # The last ending is that of a call with no result.
  dead_ends: ["<turn|>\n", "<turn|>\n<|channel>thought\n", "<|tool_response>"]
  turn_close: "<turn|>\n"
