# One envelope in another.
version: 1
name: nested_envelope
reasoning: {open: "<think>", close: "</think>"}
calls:
  head: '<|act|>{"type": "function", "call": {"tool": "{name}", "with": '
  tail: "}}<|/act|>"
