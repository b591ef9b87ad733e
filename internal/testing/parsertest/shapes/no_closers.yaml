# Keys and values are tokens with no closers.
version: 1
name: no_closers
reasoning: {open: "<think>\n", close: "\n</think>\n\n"}
calls:
  head: "<tool_call>{name}"
  parameter: {open: "<|key|>{key}<|value|>"}
  tail: "</tool_call>"
  inner_tokens: true
