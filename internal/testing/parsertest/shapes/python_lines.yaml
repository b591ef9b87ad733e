# Python under a prefix, one call on a line. Reasoning has a closer and no opener.
version: 1
name: python_lines
reasoning: {close: "<|aloud|>"}
calls:
  block_open: "<|cell|>\n"
  head: "api.{name}"
  arguments: python
  tail: "\n"
  block_close: "<|/cell|>"
