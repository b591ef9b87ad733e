# All that the model writes is the answer. With no signs, this is for a model that shows no markup at all.
version: 1
name: plain
description: Models with no markup for reasoning or tools

prompt:
  switches: [enable_thinking, thinking]
  efforts: [low, medium, high]
  # A conversation that began on another model may still hold calls.
  tool_text:
    call: "I called the tool {name} with {arguments}"
    result: "A tool returned:\n{result}"
