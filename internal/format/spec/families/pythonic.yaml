# Calls that are written as Python.
version: 1
name: pythonic
description: Llama 4, LFM2 and OLMo 3

signs:
  - template: ["<|tool_call_start|>"]
  - template: ["<|tool_list_start|>"]
  - tokens: ["<|tool_call_start|>", "<|tool_list_start|>"]
  - template: ["<|header_start|>", "func_name"]
  - template: ["<function_calls>", "<|im_start|>"]
priority: 35

stop_tokens: ["<|im_end|>", "<|endoftext|>", "<|eot|>", "<|eom|>"]
other_tokens: ["<|im_start|>", "<|header_start|>", "<|header_end|>"]

reasoning:
  open: "<think>"
  close: "</think>"

# LFM2, which may add a sentence after its calls.
calls:
  signs: [{template: ["<|tool_call_start|>"]}, {template: ["<|tool_list_start|>"]}, {tokens: ["<|tool_call_start|>"]}]
  block_open: "<|tool_call_start|>["
  head: "{name}"
  arguments: python
  between: ", "
  block_close: "]<|tool_call_end|>"
  text_may_follow: true
  may_lack_opener: true

forms:
  # OLMo 3.
  - signs: [{template: ["<function_calls>"]}]
    block_open: "<function_calls>"
    head: "{name}"
    arguments: python
    literals: json
    between: "\n"
    block_close: "</function_calls>"
    text_may_follow: true
    may_lack_opener: true
  # Llama 4 writes the list alone, or between its tags.
  - signs: [{template: ["<|header_start|>"]}]
    block_open: "["
    head: "{name}"
    arguments: python
    between: ", "
    block_close: "]"
    text_may_follow: true
  - block_open: "<|python_start|>["
    head: "{name}"
    arguments: python
    between: ", "
    block_close: "]<|python_end|>"
    text_may_follow: true

prompt:
  switches: [enable_thinking]
