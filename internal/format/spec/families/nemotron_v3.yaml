# NVIDIA's format: qwen3_xml with other padding.
version: 1
name: nemotron_v3
description: Nemotron 3 and 3.5

signs:
  - template: ["<function=", "truncate_history_thinking"]
priority: 30

stop_tokens: ["<|im_end|>"]
other_tokens: ["<|im_start|>"]

reasoning:
  open: "<think>\n"
  close: "\n</think>\n"
  prompt_opens: true

calls:
  lead: "\n"
  head: "<tool_call>\n<function={name}>\n"
  parameter:
    open: "<parameter={key}>\n"
    close: "\n</parameter>\n"
  tail: "</function>\n</tool_call>"
  between: "\n"
  plain_tags: true

layouts:
  # Ultra and 3.5 put no newline around the closer.
  - sign: {template: ['reasoning_content ~ "</think>"']}
    reasoning: {close: "</think>"}

prompt:
  switches: [enable_thinking]
  efforts: [low, medium, high]
  effort_flags: {low: low_effort, medium: medium_effort}
  default_effort: high
