# The name is the envelope's only key.
version: 1
name: name_as_key
reasoning: {open: "<|inner|>", close: "<|outer|>"}
calls:
  block_open: "<|prefix|>["
  head: '{"{name}": '
  tail: "}"
  between: ", "
  block_close: "]<|suffix|>"
