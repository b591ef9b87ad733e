"""Runs a tool loop through each API with the official SDKs, streamed and not: tool_loop.py URL.

Prints one JSON line for each loop.
"""

import json
import sys
from dataclasses import asdict, dataclass, field
from typing import Any

import anthropic
import openai

NAME = "get_weather"
SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
}
RESULT = "18 C"
MAX_TURNS = 4


@dataclass
class Loop:
    """What a client saw in one conversation."""

    name: str
    model: str
    thoughts: list[str] = field(default_factory=list)
    cities: list[str] = field(default_factory=list)
    answer: str = ""
    notes: list[Any] = field(default_factory=list)

    def note(self, reply: Any) -> None:
        """Keeps what gasket says it did. A healthy reply has no such member."""
        self.notes.append(getattr(reply, "gasket", None))

    def question(self) -> list[Any]:
        return [{"role": "user", "content": f"Weather in Zürich? ({self.name})"}]


def completions(client: openai.OpenAI, loop: Loop, stream: bool) -> None:
    messages = loop.question()
    tools = [{"type": "function", "function": {"name": NAME, "parameters": SCHEMA}}]
    request: dict[str, Any] = {"model": loop.model, "messages": messages, "tools": tools}
    for _ in range(MAX_TURNS):
        reply: Any
        if stream:
            with client.chat.completions.stream(**request) as events:
                loop.note([event.chunk for event in events if event.type == "chunk"][-1])
                reply = events.get_final_completion()
        else:
            reply = client.chat.completions.create(**request)
            loop.note(reply)
        message = reply.choices[0].message
        loop.thoughts.append(message.reasoning_content)
        if reply.choices[0].finish_reason == "stop":
            loop.answer = message.content
            return
        messages.append(message)
        for call in message.tool_calls:
            loop.cities.append(json.loads(call.function.arguments)["city"])
            messages.append({"role": "tool", "tool_call_id": call.id, "content": RESULT})


def responses(client: openai.OpenAI, loop: Loop, stream: bool) -> None:
    items = loop.question()
    request: dict[str, Any] = {
        "model": loop.model,
        "input": items,
        "tools": [{"type": "function", "name": NAME, "parameters": SCHEMA}],
        "include": ["reasoning.encrypted_content"],
    }
    for _ in range(MAX_TURNS):
        reply: Any
        if stream:
            with client.responses.stream(**request) as events:
                reply = events.get_final_response()
        else:
            reply = client.responses.create(**request)
        loop.note(reply)
        loop.thoughts += [item.content[0].text for item in reply.output if item.type == "reasoning"]
        calls = [item for item in reply.output if item.type == "function_call"]
        if not calls:
            loop.answer = reply.output_text
            return
        items += reply.output
        for call in calls:
            loop.cities.append(json.loads(call.arguments)["city"])
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": RESULT})


def messages(client: anthropic.Anthropic, loop: Loop, stream: bool) -> None:
    history = loop.question()
    request: dict[str, Any] = {
        "model": loop.model,
        "messages": history,
        "tools": [{"name": NAME, "input_schema": SCHEMA}],
    }
    for _ in range(MAX_TURNS):
        reply: Any
        if stream:
            with client.messages.stream(max_tokens=1000, **request) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(max_tokens=1000, **request)
        loop.note(reply)
        prompt = reply.usage.input_tokens + reply.usage.cache_read_input_tokens
        assert client.messages.count_tokens(**request).input_tokens == prompt
        loop.thoughts += [block.thinking for block in reply.content if block.type == "thinking"]
        if reply.stop_reason == "end_turn":
            loop.answer = reply.content[-1].text
            return
        results = []
        for call in (block for block in reply.content if block.type == "tool_use"):
            loop.cities.append(call.input["city"])
            results.append({"type": "tool_result", "tool_use_id": call.id, "content": RESULT})
        history += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


def tool_runner(client: anthropic.Anthropic, loop: Loop, stream: bool) -> None:
    """The SDK's own loop, which expects the server to keep the history until it is told otherwise."""

    @anthropic.beta_tool
    def get_weather(city: str) -> str:
        """Returns the weather in a city."""
        loop.cities.append(city)
        return RESULT

    request: dict[str, Any] = {"model": loop.model, "messages": loop.question(), "tools": [get_weather], "stream": stream}
    for turn in client.beta.messages.tool_runner(max_tokens=1000, max_iterations=MAX_TURNS, **request):
        reply = turn.get_final_message() if stream else turn
        loop.note(reply)
        loop.thoughts += [block.thinking for block in reply.content if block.type == "thinking"]
        if reply.stop_reason == "end_turn":
            loop.answer = reply.content[-1].text


def main(url: str) -> None:
    # With no retries, only gasket can hide a fault. Strict validation holds each reply to the SDK's own types.
    options: dict[str, Any] = {"api_key": "x", "max_retries": 0, "_strict_response_validation": True}
    gpt = openai.OpenAI(base_url=f"{url}/v1", **options)
    claude = anthropic.Anthropic(base_url=url, **options)
    runs: list[tuple[Any, Any]] = [(completions, gpt), (responses, gpt), (messages, claude), (tool_runner, claude)]
    for run, client in runs:
        for stream in (False, True):
            listed = next(iter(client.models.list())).id
            loop = Loop(f"{run.__name__}, stream={stream}", client.models.retrieve(listed).id)
            run(client, loop, stream)
            print(json.dumps(asdict(loop)))


if __name__ == "__main__":
    main(sys.argv[1])
