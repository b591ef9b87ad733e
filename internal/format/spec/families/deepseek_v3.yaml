# DeepSeek's formats before DSML. V3 and V3.1 have the same tokens, so only the template tells them apart.
version: 1
name: deepseek_v3
description: DeepSeek V3, R1 and the models distilled from R1

signs:
  - template: ["<｜tool▁sep｜>", "```json"]
priority: 68

stop_tokens: ["<｜end▁of▁sentence｜>"]
other_tokens: ["<｜begin▁of▁sentence｜>", "<｜User｜>", "<｜Assistant｜>", "<｜tool▁outputs▁begin｜>", "<｜tool▁outputs▁end｜>", "<｜tool▁output▁begin｜>", "<｜tool▁output▁end｜>"]

reasoning:
  open: "<think>\n"
  close: "\n</think>\n\n"
  prompt_opens: true

calls:
  block_open: "<｜tool▁calls▁begin｜>"
  head: "<｜tool▁call▁begin｜>function<｜tool▁sep｜>{name}\n```json\n"
  tail: "\n```<｜tool▁call▁end｜>"
  between: "\n"
  block_close: "<｜tool▁calls▁end｜>"
  inner_tokens: true

forms:
  # The other version's layout.
  - block_open: "<｜tool▁calls▁begin｜>"
    head: "<｜tool▁call▁begin｜>{name}<｜tool▁sep｜>"
    tail: "<｜tool▁call▁end｜>"
    block_close: "<｜tool▁calls▁end｜>"
    inner_tokens: true

prompt:
  switches: [thinking]
  # DeepSeek's templates never list the tools.
  tool_text:
    list: |-
      ## Tools
      You can call these functions:
      {tools}

      Write calls in exactly this format, with the arguments as one JSON object:
      <｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>function_name
      ```json
      {"argument_name": "value"}
      ```<｜tool▁call▁end｜><｜tool▁calls▁end｜>
    result: "<｜tool▁output▁begin｜>{result}<｜tool▁output▁end｜>"
