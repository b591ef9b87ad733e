# DeepSeek's format, DSML. Its versions differ in the block's name and in a space after the sigil.
version: 1
name: deepseek_v41
description: DeepSeek V4.1

signs:
  - architecture: DeepseekV41
  - tokens: ["｜DSML｜", "<｜System｜>"]
priority: 120

stop_tokens: ["<｜end▁of▁sentence｜>"]
other_tokens: ["<｜begin▁of▁sentence｜>", "<｜User｜>", "<｜Assistant｜>", "<｜System｜>", "<｜latest_reminder｜>"]
sigil: "｜DSML｜"

reasoning:
  open: "<think>"
  close: "</think>"
  prompt_opens: true

calls:
  lead: "\n\n"
  block_open: "<｜DSML｜ calls>\n"
  head: "<｜DSML｜ invoke name=\"{name}\">\n"
  parameter:
    open: "<｜DSML｜ parameter name=\"{key}\" string=\"{string}\">"
    close: "</｜DSML｜ parameter>\n"
  tail: "</｜DSML｜ invoke>"
  between: "\n"
  block_close: "\n</｜DSML｜ calls>"
  inner_tokens: true

# The model is seen to use the other versions' block names.
variants:
  - {block_open: "<｜DSML｜ tool_calls>", block_close: "</｜DSML｜ tool_calls>", inner_tokens: true}
  - {block_open: "<｜DSML｜ function_calls>", block_close: "</｜DSML｜ function_calls>", inner_tokens: true}

prompt:
  renderer: deepseek_v41
