# Each part of a turn is a message that names its recipient.
version: 1
name: routed
markers: ["to=self<|message|>", "to=user<|message|>", "to={name}<|message|>", "<|eom|><|start|>assistant"]
reasoning: {open: " to=self<|message|>", close: "<|eom|><|start|>assistant"}
answer: {open: " to=user<|message|>"}
calls:
  lead: "<|eom|><|start|>assistant"
  head: " to={name}<|message|><a:calls>\n<a:invoke name=\"{name}\">\n"
  parameter: {open: '<a:parameter name="{key}">', close: "</a:parameter>\n"}
  tail: "</a:invoke>\n</a:calls>"
  between: "<|eom|><|start|>assistant"
