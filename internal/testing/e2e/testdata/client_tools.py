"""Asks for a call of each tool that needs translating, with the official SDK, streamed and not: client_tools.py URL.

Each call and its result go back in a second request. Prints one JSON line for each call.
"""

import json
import sys
from typing import Any

import openai

RESULTS: dict[str, dict[str, Any]] = {
    "shell": {"output": [{"stdout": "ran", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]},
    "local_shell": {"output": "ran"},
    "apply_patch": {"output": "ran", "status": "completed"},
}


def built_in(client: openai.OpenAI, tool: str, stream: bool) -> None:
    items: list[Any] = [{"role": "user", "content": f"Use {tool}."}]
    request: dict[str, Any] = {"model": "m", "input": items, "tools": [{"type": name} for name in RESULTS]}

    def ask() -> Any:
        if not stream:
            return client.responses.create(**request)
        with client.responses.stream(**request) as events:
            return events.get_final_response()

    output = ask().output
    call = output[-1]
    items += [*output, {"type": f"{tool}_call_output", "id" if tool == "local_shell" else "call_id": call.call_id, **RESULTS[tool]}]
    action = call.operation if tool == "apply_patch" else call.action
    print(json.dumps([call.type, action.model_dump(exclude_none=True), ask().output_text], sort_keys=True))


def legacy(client: openai.OpenAI, stream: bool) -> None:
    messages: list[Any] = [{"role": "user", "content": "Use tides."}]
    request: dict[str, Any] = {"model": "m", "messages": messages, "functions": [{"name": "tides"}]}

    def ask() -> Any:
        if not stream:
            return client.chat.completions.create(**request).choices[0]
        with client.chat.completions.stream(**request) as events:
            return events.get_final_completion().choices[0]

    choice = ask()
    call = choice.message.function_call
    messages += [choice.message, {"role": "function", "name": call.name, "content": "ran"}]
    print(json.dumps([choice.finish_reason, json.loads(call.arguments), ask().message.content]))


def main(url: str) -> None:
    # Strict validation holds each reply and event to the SDK's own types.
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="x", max_retries=0, _strict_response_validation=True)
    for stream in (False, True):
        for tool in RESULTS:
            built_in(client, tool, stream)
        legacy(client, stream)


if __name__ == "__main__":
    main(sys.argv[1])
