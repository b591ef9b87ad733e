# Mistral AI's formats. The versions are those of its tokenizer.
version: 1
name: mistral
description: Mistral, Devstral, Magistral and Ministral

signs:
  - template: ["[TOOL_CALLS]"]
  - tokens: ["[TOOL_CALLS]", "[AVAILABLE_TOOLS]"]
    template: ["[INST]"]
priority: 65

stop_tokens: ["</s>"]
other_tokens: ["[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]", "[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CONTENT]"]
markers: ["[THINK]", "[/THINK]", "[TOOL_CALLS]", "[CALL_ID]", "[ARGS]"]

reasoning:
  open: "[THINK]"
  close: "[/THINK]"
  other_openers: ["<think>"]
  other_closers: ["</think>"]

# From version 13 on. Nothing closes a call.
calls:
  signs: [{template: ["[ARGS]"]}]
  head: "[TOOL_CALLS]{name}[ARGS]"
  may_lack_opener: true
  inner_tokens: true

forms:
  # Version 11.
  - signs: [{template: ["[CALL_ID]"]}]
    head: "[TOOL_CALLS]{name}[CALL_ID]{id}[ARGS]"
    other_heads: ["[TOOL_CALLS]{name}[ARGS]"]
    may_lack_opener: true
    inner_tokens: true
  # Versions 3 and 7. The history has an id after the arguments, which the model seldom writes.
  - signs: [{template: ["[TOOL_CALLS]["]}, {template: ["[TOOL_CALLS] ["]}, {template: ['"id": ']}]
    block_open: "[TOOL_CALLS]["
    head: '{"name": "{name}", "arguments": '
    tail: "}"
    between: ", "
    block_close: "]"
    text_may_follow: true
    may_lack_opener: true

layouts:
  # The first Magistral is told to reason in plain text.
  - sign: {template: ["<think>"]}
    reasoning: {open: "<think>\n", close: "\n</think>\n"}

prompt:
  call_id: "{id}"
  efforts: [none, high]
