# A key is the name of its tag, with nothing to set that apart from a tag in a value.
version: 1
name: loose
reasoning: {open: "<think>", close: "</think>"}
calls:
  head: '<run tool="{name}">'
  parameter: {open: "<{key}>", close: "</{key}>", item_open: "<item>", item_close: "</item>"}
  tail: "</run>"
