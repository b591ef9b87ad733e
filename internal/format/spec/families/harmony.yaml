# OpenAI's format.
version: 1
name: harmony
description: gpt-oss

signs:
  - architecture: GptOss
  - architecture: gpt-oss
  - tokens: ["<|channel|>", "<|constrain|>"]
priority: 130

# <|end|> closes a message and must not stop the engine.
stop_tokens: ["<|return|>", "<|call|>", "<|endoftext|>"]

messages:
  open: "<|start|>assistant"
  close: "<|end|>"
  answer: "<|channel|>final<|message|>"
  other_answers: ["<|channel|>commentary<|message|>", "<|channel|>final <|constrain|>json<|message|>"]
  call_stop: "<|call|>"
  role: assistant
  other_roles: [user, system, developer]
  channels:
    - {name: analysis, reasoning: true}
    - {name: commentary}
    - {name: final}
  recipient: "to="
  content_types: [json, code]
  built_in_tools: [browser, python]

reasoning:
  open: "<|channel|>analysis<|message|>"

calls:
  head: "<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>"
  other_heads:
    - "<|channel|>commentary to=functions.{name} json<|message|>"
    - "<|channel|>commentary to=functions.{name}<|message|>"
    - " to=functions.{name}<|channel|>commentary <|constrain|>json<|message|>"
    - " to=functions.{name}<|channel|>commentary json<|message|>"
    - " to=functions.{name}<|channel|>commentary<|message|>"

prompt:
  renderer: harmony
