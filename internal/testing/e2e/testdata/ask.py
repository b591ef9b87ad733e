"""Asks the server at argv[1] one question with the official SDK, whole and then streamed."""

import sys

from openai import OpenAI
from openai.types.chat import ChatCompletion, ChatCompletionMessageParam


def show(reply: ChatCompletion) -> None:
    choice = reply.choices[0]
    tokens = reply.usage.completion_tokens if reply.usage else None
    print(reply.model, choice.message.content, choice.finish_reason, tokens, sep="|")


def main() -> None:
    client = OpenAI(base_url=sys.argv[1] + "/v1", api_key="none", max_retries=0)
    model = client.models.list().data[0].id
    messages: list[ChatCompletionMessageParam] = [{"role": "user", "content": "What is the capital of France?"}]
    show(client.chat.completions.create(model=model, messages=messages, temperature=0, max_tokens=12))
    with client.chat.completions.stream(
        model=model, messages=messages, temperature=0, max_tokens=12, stream_options={"include_usage": True}
    ) as stream:
        show(stream.get_final_completion())


if __name__ == "__main__":
    main()
