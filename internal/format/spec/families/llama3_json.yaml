# Meta's format.
version: 1
name: llama3_json
description: Llama 3.1 to 3.3

signs:
  - template: ["<|start_header_id|>", "ipython", '"parameters"']
priority: 8

stop_tokens: ["<|eot_id|>", "<|eom_id|>", "<|end_of_text|>"]
other_tokens: ["<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>"]

calls:
  block_open: "<|python_tag|>"
  head: '{"name": "{name}", "parameters": '
  tail: "}"
  between: "; "
  may_lack_opener: true

forms:
  # The templates ask for the object alone.
  - signs: [{template: ['"parameters"']}]
    head: '{"name": "{name}", "parameters": '
    tail: "}"
    between: "; "
  # Python after the tag, which is also how the built-in tools are called.
  - block_open: "<|python_tag|>"
    head: "{name}"
    other_heads: ["{name}.call"]
    arguments: python
    between: "\n"
  # Meta's first documentation taught this.
  - head: "<function={name}>"
    tail: "</function>"
