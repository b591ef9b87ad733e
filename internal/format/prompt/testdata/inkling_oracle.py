"""Renders Chat Completions requests, one a line, with tml-renderers 0.4.1, which needs PyTorch.

Its output is recorded in inkling.jsonl.gz: go test -run TestInklingMatchesVendor -record-inkling PYTHON
"""

import json
import sys

import torch  # noqa: F401  # The library needs it loaded first.
from tml_renderers import chat, renderers

EFFORTS = {"none": 0.0, "minimal": 0.1, "low": 0.2, "medium": 0.7, "high": 0.9, "xhigh": 0.99}


def main() -> None:
    renderer = renderers.Inkling()
    for line in sys.stdin.buffer:
        request = json.loads(line)
        messages = chat.OpenAIMessage.from_openai_chat_dicts(request["messages"], tools=request.get("tools"))
        if "reasoning_effort" in request:
            spans, _ = renderer.render_for_completion_with_effort(messages, EFFORTS[request["reasoning_effort"]])
        else:
            spans, _ = renderer.render_for_completion(messages)
        ids = [token for span in spans for token in span.span.tokens]
        print(json.dumps({"text": renderer.tokenizer.decode(ids), "ids": ids}))


if __name__ == "__main__":
    main()
