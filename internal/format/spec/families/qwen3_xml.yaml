# Alibaba's format.
version: 1
name: qwen3_xml
description: Qwen3-Coder, and Qwen3.5 and later

signs:
  - template: ["<tool_call>", "<function="]
priority: 20

stop_tokens: ["<|im_end|>", "<|endoftext|>"]
other_tokens: ["<|im_start|>"]

reasoning:
  open: "<think>\n"
  close: "\n</think>\n\n"
  prompt_opens: true

calls:
  lead: "\n\n"
  head: "<tool_call>\n<function={name}>\n"
  parameter:
    open: "<parameter={key}>\n"
    close: "\n</parameter>\n"
  tail: "</function>\n</tool_call>"
  between: "\n"
  plain_tags: true

prompt:
  switches: [enable_thinking]
  efforts: [low, medium, xhigh]
  default_effort: xhigh
