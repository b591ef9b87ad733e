# Awkward strings stand in CDATA, and the answer in a wrapper that anyone might write.
version: 1
name: cdata
reasoning: {open: "<think>\n", close: "\n</think>\n"}
answer: {open: "<answer>\n", close: "\n</answer>"}
calls:
  lead: "\n"
  head: '<function name="{name}">'
  parameter: {open: '<param name="{key}">', close: "</param>", cdata: true}
  literals: python
  tail: "</function>"
  between: "\n"
