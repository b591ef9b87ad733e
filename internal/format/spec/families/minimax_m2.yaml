# MiniMax's format.
version: 1
name: minimax_m2
description: MiniMax M2 to M2.7

signs:
  - template: ["<minimax:tool_call>"]
priority: 60

stop_tokens: ["[e~["]
other_tokens: ["]~b]", "]~!b["]

reasoning:
  open: "<think>\n"
  close: "\n</think>\n\n"
  other_closers: ["</mm:think>"]
  prompt_opens: true

calls:
  lead: "\n"
  block_open: "<minimax:tool_call>\n"
  head: "<invoke name=\"{name}\">\n"
  parameter:
    open: "<parameter name=\"{key}\">"
    close: "</parameter>\n"
  tail: "</invoke>"
  between: "\n"
  block_close: "\n</minimax:tool_call>"
  plain_tags: true
