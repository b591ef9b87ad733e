# The model sets its reasoning apart, and has no markup for calls.
version: 1
name: think
description: Models with <think> and no markup for tools

signs:
  - template: ["<think>"]
  - template: ["</think>"]
  - tokens: ["<think>", "</think>"]

reasoning:
  open: "<think>\n"
  close: "\n</think>\n\n"

prompt:
  switches: [enable_thinking, thinking]
  efforts: [low, medium, high]
  # A conversation that began on another model may still hold calls.
  tool_text:
    call: "I called the tool {name} with {arguments}"
    result: "A tool returned:\n{result}"
