# MiniMax's later format. Only a tag that follows the sigil is markup, and a key is the name of its tag.
version: 1
name: minimax_m3
description: MiniMax M3

signs:
  - template: ["]<]minimax[>["]
priority: 62

stop_tokens: ["[e~["]
other_tokens: ["]~b]", "]~!b["]
sigil: "]<]minimax[>["
markers: ["]<]minimax[>[<{words}>"]

reasoning:
  open: "<mm:think>"
  close: "</mm:think>"
  other_closers: ["</think>"]
  lone_closer: true

calls:
  block_open: "]<]minimax[>[<tool_call>\n"
  head: "]<]minimax[>[<invoke name=\"{name}\">"
  parameter:
    open: "]<]minimax[>[<{key}>"
    close: "]<]minimax[>[</{key}>"
    item_open: "]<]minimax[>[<item>"
    item_close: "]<]minimax[>[</item>"
  tail: "]<]minimax[>[</invoke>"
  between: "\n"
  block_close: "\n]<]minimax[>[</tool_call>"
  inner_tokens: true

prompt:
  # Unasked, the model decides for itself.
  mode: {variable: thinking_mode, "on": enabled, "off": disabled}
