# Keys are bare, and one token opens a string while another closes it.
version: 1
name: two_quotes
reasoning: {open: "<think>", close: "</think>"}
calls:
  head: "<|run|>{name}"
  quote: "<|quote|>"
  quote_close: "<|unquote|>"
  tail: "<|/run|>"
