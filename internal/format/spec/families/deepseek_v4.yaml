# DeepSeek's format, DSML. Its versions differ in the block's name and in a space after the sigil.
version: 1
name: deepseek_v4
description: DeepSeek V4

signs:
  - architecture: DeepseekV4
  - tokens: ["｜DSML｜", "<｜latest_reminder｜>"]
priority: 110

stop_tokens: ["<｜end▁of▁sentence｜>"]
other_tokens: ["<｜begin▁of▁sentence｜>", "<｜User｜>", "<｜Assistant｜>", "<｜System｜>", "<｜latest_reminder｜>"]
sigil: "｜DSML｜"

reasoning:
  open: "<think>"
  close: "</think>"
  prompt_opens: true

calls:
  lead: "\n\n"
  block_open: "<｜DSML｜tool_calls>\n"
  head: "<｜DSML｜invoke name=\"{name}\">\n"
  parameter:
    open: "<｜DSML｜parameter name=\"{key}\" string=\"{string}\">"
    close: "</｜DSML｜parameter>\n"
  tail: "</｜DSML｜invoke>"
  between: "\n"
  block_close: "\n</｜DSML｜tool_calls>"
  inner_tokens: true

# The model is seen to use the other versions' block names.
variants:
  - {block_open: "<｜DSML｜function_calls>", block_close: "</｜DSML｜function_calls>", inner_tokens: true}
  - {block_open: "<｜DSML｜calls>", block_close: "</｜DSML｜calls>", inner_tokens: true}

prompt:
  renderer: deepseek_v4
