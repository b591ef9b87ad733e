# Moonshot AI's format.
version: 1
name: kimi_k2
description: Kimi K2 and K2.5

signs:
  - template: ["<|tool_calls_section_begin|>"]
priority: 70

stop_tokens: ["<|im_end|>", "[EOS]"]
other_tokens: ["<|im_system|>", "<|im_user|>", "<|im_assistant|>", "<|im_middle|>"]

reasoning:
  open: "<think>"
  close: "</think>"
  prompt_opens: true

calls:
  block_open: "<|tool_calls_section_begin|>"
  head: "<|tool_call_begin|>functions.{name}:{index}<|tool_call_argument_begin|>"
  tail: "<|tool_call_end|>"
  block_close: "<|tool_calls_section_end|>"
  inner_tokens: true

prompt:
  switches: [thinking]
  # The id is the only place where a call names its tool, and the model copies the ids that it sees.
  call_id: "functions.{name}:{index}"
  typescript_tools: tools_ts_str
  # llama.cpp's edited templates, which GGUF files hold, keep the ids in a list that the sandbox may not change.
  # The results have those ids already.
  edits:
    - {from: "tool_response_queue.ids.append(formatted_id)", to: "none"}
    - {from: "if tool_response_queue.ids", to: "if true"}
    - {from: "tool_response_queue.ids.pop(0)", to: "message.tool_call_id"}
