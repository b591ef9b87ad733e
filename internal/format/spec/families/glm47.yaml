# Z.ai's format.
version: 1
name: glm47
description: GLM 4.5 to 5

signs:
  - template: ["<arg_key>"]
priority: 40

# There is no end-of-turn token: the model opens the next speaker's turn.
stop_tokens: ["<|user|>", "<|observation|>", "<|endoftext|>"]
other_tokens: ["<|system|>", "<|assistant|>"]

reasoning:
  open: "<think>"
  close: "</think>"
  prompt_opens: true

calls:
  head: "<tool_call>{name}"
  parameter:
    open: "<arg_key>{key}</arg_key><arg_value>"
    close: "</arg_value>"
  tail: "</tool_call>"
  may_lack_opener: true
  inner_tokens: true
  plain_tags: true

layouts:
  # 4.5 and 4.6 give each tag a line.
  - sign: {template: ["</arg_key>\n<arg_value>"]}
    reasoning: {close: "</think>\n"}
    calls:
      lead: "\n"
      head: "<tool_call>{name}\n"
      parameter:
        open: "<arg_key>{key}</arg_key>\n<arg_value>"
        close: "</arg_value>\n"
      between: "\n"

prompt:
  switches: [enable_thinking]
  efforts: [low, high, max]
  default_effort: max
