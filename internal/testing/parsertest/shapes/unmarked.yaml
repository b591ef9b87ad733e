# No marker opens the array, which may follow text.
version: 1
name: unmarked
reasoning: {open: "<think>", close: "</think>"}
calls:
  lead: "\n"
  block_open: "["
  head: '{"name": "{name}", "arguments": '
  tail: "}"
  between: ", "
  block_close: "]"
  after_text: true
