# One JSON array in square-bracket markers. The name comes last, after an id and the arguments.
version: 1
name: name_last
markers: ["[MULL]", "[/MULL]", "[DO]"]
reasoning: {open: "[MULL]", close: "[/MULL]"}
calls:
  block_open: "[DO]["
  head: '{"ref": "{id}", "input": '
  tail: ', "use": "{name}"}'
  between: ", "
  block_close: "]"
