# Thinking Machines' format.
version: 1
name: inkling
description: Inkling

signs:
  - architecture: Inkling
  - template: ["<|content_invoke_tool_json|>"]
  - tokens: ["<|content_invoke_tool_json|>"]
priority: 90

stop_tokens: ["<|content_model_end_sampling|>"]
other_tokens: ["<|message_user|>", "<|message_system|>", "<|message_tool|>"]

messages:
  open: "<|message_model|>"
  close: "<|end_message|>"
  answer: "<|content_text|>"
  answer_close: "<|end_message|>"
  other_answers: ["<|content_invoke_tool_text|>", "<|content_tool_error|>"]

reasoning:
  open: "<|content_thinking|>"

calls:
  head: '{name}<|content_invoke_tool_json|>{"name":"{name}","args":'
  tail: "}<|end_message|>"
  between: "<|message_model|>"

prompt:
  renderer: inkling
