# Nous Research's format.
version: 1
name: hermes
description: Qwen2.5, Qwen3, and other models that write JSON inside <tool_call>

signs:
  - template: ["<tool_call>"]
priority: 10
lookalikes:
  - {name: Apriel, template: ["[BEGIN FINAL RESPONSE]"]}

stop_tokens: ["<|im_end|>", "<|endoftext|>"]
other_tokens: ["<|im_start|>"]

reasoning:
  open: "<think>\n"
  close: "\n</think>\n\n"

calls:
  lead: "\n"
  head: "<tool_call>\n{\"name\": \"{name}\", \"arguments\": "
  tail: "}\n</tool_call>"
  between: "\n"
  may_lack_opener: true
  plain_tags: true

variants:
  # Qwen's later format.
  - head: "<tool_call>\n<function={name}>\n"
    tail: "</function>\n</tool_call>"
    parameter: {open: "<parameter={key}>\n", close: "\n</parameter>\n"}
  # The prompt lists the tools between these, and small models copy them.
  - {block_open: "<tools>", block_close: "</tools>"}

prompt:
  switches: [enable_thinking]
  efforts: [low, medium, high]
  # Small models need the example, and answer in prose unless they are told to call.
  tool_text:
    list: |-
      You are an assistant that calls functions. You have these:
      <tools>
      {tools}
      </tools>

      If a function can do what the user asks, reply only with a call, in exactly this format:
      <tool_call>
      {"name": "function_name", "arguments": {"argument_name": "value"}}
      </tool_call>
    result: "<tool_response>\n{result}\n</tool_response>"
