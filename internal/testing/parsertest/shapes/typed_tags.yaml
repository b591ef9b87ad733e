# Each argument states its type, and the answer has a wrapper.
version: 1
name: typed_tags
reasoning: {open: "<dw:notes>", close: "</dw:notes>"}
answer: {open: "<dw:say>", close: "</dw:say>"}
calls:
  block_open: "<dw:batch>\n"
  head: "<dw:use tool='{name}'>\n"
  parameter: {open: "<dw:set as='{type}' field='{key}'>", close: "</dw:set>\n", types: {string: text, other: json}}
  tail: "</dw:use>\n"
  block_close: "</dw:batch>"
