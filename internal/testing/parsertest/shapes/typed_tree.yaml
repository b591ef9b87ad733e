# Nested tags that state their types.
version: 1
name: typed_tree
reasoning: {open: "<|ponder|>", close: "<|/ponder|>"}
calls:
  block_open: "<fl:calls>"
  head: '<fl:call id="{index}" name="{name}">'
  parameter:
    open: '<fl:value name="{key}" type="{type}">'
    close: "</fl:value>"
    item_open: '<fl:value type="{type}">'
    item_close: "</fl:value>"
    types: {string: raw, array: list, object: dict, other: json}
  tail: "</fl:call>"
  block_close: "</fl:calls>"
