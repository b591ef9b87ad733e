# Moonshot AI's later format. A marker is a control token, some words, and another control token.
version: 1
name: kimi_k3
description: Kimi K3

signs:
  - template: ["<|open|>", "<|sep|>", "<|end_of_msg|>"]
  - tokens: ["<|open|>", "<|close|>", "<|sep|>", "<|end_of_msg|>"]
priority: 75

stop_tokens: ["<|end_of_msg|>", "[EOS]"]
other_tokens: ["<|open|>", "<|close|>", "<|sep|>"]
markers: ["<|open|>{words}<|sep|>", "<|close|>{words}<|sep|>"]

reasoning:
  open: "<|open|>think<|sep|>"
  close: "<|close|>think<|sep|>"
  prompt_opens: true

answer:
  open: "<|open|>response<|sep|>"
  close: "<|close|>response<|sep|>"
  always: true

calls:
  block_open: "<|open|>tools<|sep|>"
  head: '<|open|>call tool="{name}" index="{number}"<|sep|>'
  parameter:
    open: '<|open|>argument key="{key}" type="{type}"<|sep|>'
    close: "<|close|>argument<|sep|>"
  tail: "<|close|>call<|sep|>"
  block_close: "<|close|>tools<|sep|>"
  inner_tokens: true

forms:
  # One element may hold all arguments.
  - block_open: "<|open|>tools<|sep|>"
    head: '<|open|>call tool="{name}" index="{number}"<|sep|><|open|>json type="object"<|sep|>'
    tail: "<|close|>json<|sep|><|close|>call<|sep|>"
    block_close: "<|close|>tools<|sep|>"
    inner_tokens: true

end: "<|close|>message<|sep|>"

prompt:
  switches: [thinking]
  effort_variable: thinking_effort
  efforts: [low, high, max]
  default_effort: max
  states_demands: true
