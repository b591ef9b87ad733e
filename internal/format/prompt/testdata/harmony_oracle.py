"""Renders Chat Completions requests, one a line, with openai-harmony. Usage: harmony_oracle.py RANKS_FILE"""

import json
import os
import sys
from typing import Any

import openai_harmony as harmony
from openai_harmony import Author, Message, Role


def preamble(request: dict[str, Any], instructions: list[str]) -> list[Message]:
    system = harmony.SystemContent.new().with_conversation_start_date("2026-01-02")
    if "reasoning_effort" in request:
        system = system.with_reasoning_effort(harmony.ReasoningEffort[request["reasoning_effort"].upper()])
    messages = [Message.from_role_and_content(Role.SYSTEM, system)]
    developer = harmony.DeveloperContent.new()
    if instructions:
        developer = developer.with_instructions("\n\n".join(instructions))
    functions = [tool["function"] for tool in request.get("tools", [])]
    if functions:
        developer = developer.with_function_tools(
            [harmony.ToolDescription.new(f["name"], f.get("description", ""), f.get("parameters")) for f in functions]
        )
    if instructions or functions:
        messages.append(Message.from_role_and_content(Role.DEVELOPER, developer))
    return messages


def said(author: Author, channel: str, text: str) -> Message:
    return Message.from_author_and_content(author, text).with_channel(channel)


def convert(request: dict[str, Any]) -> list[Message]:
    turns, instructions = list(request["messages"]), []
    while turns and turns[0]["role"] == "system":
        instructions.append(turns.pop(0)["content"])
    messages = preamble(request, instructions)
    names: dict[str, str] = {}
    for turn in turns:
        role, content = turn["role"], turn["content"]
        assistant = Author.new(Role.ASSISTANT, turn.get("name"))
        if role == "system":
            developer = harmony.DeveloperContent.new().with_instructions(content)
            messages.append(Message.from_author_and_content(Author.new(Role.DEVELOPER, turn.get("name")), developer))
        elif role == "user":
            messages.append(Message.from_author_and_content(Author.new(Role.USER, turn.get("name")), content))
        elif role == "tool":
            author = Author.new(Role.TOOL, names[turn["tool_call_id"]])
            messages.append(Message.from_author_and_content(author, content).with_channel("commentary").with_recipient("assistant"))
        elif "tool_calls" not in turn:
            # The documented rule: an answer drops all reasoning before it.
            messages = [m for m in messages if m.channel != "analysis"] + [said(assistant, "final", content)]
        else:
            if "reasoning_content" in turn:
                messages.append(said(assistant, "analysis", turn["reasoning_content"]))
            if content:
                messages.append(said(assistant, "commentary", content))
            for call in turn["tool_calls"]:
                names[call["id"]] = "functions." + call["function"]["name"]
                message = said(assistant, "commentary", call["function"]["arguments"])
                messages.append(message.with_recipient(names[call["id"]]).with_content_type("<|constrain|>json"))
    return messages


def main() -> None:
    # The library downloads its vocabulary unless it is told of a folder that holds it.
    os.environ["TIKTOKEN_ENCODINGS_BASE"] = os.path.dirname(sys.argv[1])
    encoding = harmony.load_harmony_encoding(harmony.HarmonyEncodingName.HARMONY_GPT_OSS)
    keep_all = harmony.RenderConversationConfig(auto_drop_analysis=False)
    for line in sys.stdin.buffer:
        conversation = harmony.Conversation.from_messages(convert(json.loads(line)))
        ids = encoding.render_conversation_for_completion(conversation, Role.ASSISTANT, keep_all)
        print(json.dumps({"text": encoding.decode(ids), "ids": ids}))


if __name__ == "__main__":
    main()
