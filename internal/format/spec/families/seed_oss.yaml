# ByteDance's format: qwen3_xml in other wrappers, with no padding on values.
version: 1
name: seed_oss
description: Seed-OSS

signs:
  - template: ["<seed:tool_call>"]
priority: 50

stop_tokens: ["<seed:eos>"]
other_tokens: ["<seed:bos>", "<seed:cot_budget_reflect>", "</seed:cot_budget_reflect>"]

reasoning:
  open: "<seed:think>"
  close: "</seed:think>\n"
  other_closers: ["</think>"]

calls:
  lead: "\n\n"
  head: "<seed:tool_call>\n<function={name}>\n"
  parameter:
    open: "<parameter={key}>"
    close: "</parameter>\n"
  tail: "</function>\n</seed:tool_call>"
  between: "\n"
  plain_tags: true

prompt:
  budget: thinking_budget
