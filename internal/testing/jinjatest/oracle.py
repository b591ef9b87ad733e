"""Renders templates with Python's Jinja, set up as Hugging Face transformers does.

Reads a JSON object a line: "source" or "path" for the template, and "variables", or a Chat Completions "request"
with more "variables". Writes {"text": ...} or {"error": ...} for each, with "ids" if a "tokenizer" file is named
and "seconds" for one render, with its encoding, if "repeat" is.
"""

import functools
import json
import sys
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

import jinja2
import jinja2.ext
import jinja2.nodes
import jinja2.parser
import jinja2.sandbox
import tokenizers


class Generation(jinja2.ext.Extension):
    """The tag that marks the assistant's text for training, and changes nothing."""

    tags = {"generation"}  # noqa: RUF012 (Jinja's own attribute)

    def parse(self, parser: jinja2.parser.Parser) -> jinja2.nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return jinja2.nodes.CallBlock(self.call_method("unchanged"), [], [], body).set_lineno(line)

    def unchanged(self, caller: Callable[[], str]) -> str:
        return caller()


def raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def tojson(
    value: object,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


@functools.cache
def compiled(source: str) -> jinja2.Template:
    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[Generation, jinja2.ext.loopcontrols]
    )
    environment.filters["tojson"] = tojson
    environment.globals["raise_exception"] = raise_exception
    environment.globals["strftime_now"] = lambda layout: datetime.now().strftime(layout)
    return environment.from_string(source)


@functools.cache
def typescript_encoder(path: str) -> Any:
    """Cuts the encoder out of a port of Kimi's renderer, whose imports are not installed."""
    source = Path(path).read_text(encoding="utf-8")
    source = source[source.index("_TS_INDENT =") : source.index("\n# ---", source.index("def _encode_tools_typescript"))]
    # The port spells true and null as JSON does, where Moonshot's own code has Python's spelling.
    source = source.replace("else json.dumps(e)", "else str(e)")
    source = source.replace("default_repr = json", "default_repr = repr(self.default) if isinstance(self.default, bool) else json")
    scope: dict[str, Any] = {"json": json}
    exec("from __future__ import annotations\n" + source, scope)  # noqa: S102 (a pinned package)
    return scope["_encode_tools_typescript"]


@functools.cache
def tokenizer(path: str) -> Any:
    return tokenizers.Tokenizer.from_file(path).compile()


def variables_of(job: dict[str, Any]) -> dict[str, Any]:
    """Prepares a request as vLLM does."""
    if "request" not in job:
        return dict(job["variables"])
    messages, tools = job["request"]["messages"], job["request"].get("tools")
    for message in messages:
        if "reasoning_content" in message:
            message["reasoning"] = message["reasoning_content"]
        for call in message.get("tool_calls", []):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    variables = {"messages": messages, "tools": tools, "documents": None, "add_generation_prompt": True}
    if tools and "typescript" in job:
        try:
            variables["tools_ts_str"] = typescript_encoder(job["typescript"])(tools)
        except ValueError:
            pass  # The vendor falls back on JSON too.
    return variables | dict(job.get("variables", {}))


def run(job: dict[str, Any]) -> dict[str, Any]:
    source = job["source"] if "source" in job else Path(job["path"]).read_text(encoding="utf-8")
    variables = variables_of(job)
    try:
        template = compiled(source)
        result: dict[str, Any] = {"text": template.render(variables)}
    except Exception as error:  # noqa: BLE001 (a template can raise anything)
        return {"error": f"{type(error).__name__}: {error}"}
    if "tokenizer" in job:
        result["ids"] = list(tokenizer(job["tokenizer"]).encode(result["text"], add_special_tokens=False).ids)
    if "repeat" in job:
        start = time.process_time()
        for _ in range(job["repeat"]):
            text = template.render(variables)
            if "tokenizer" in job:
                tokenizer(job["tokenizer"]).encode(text, add_special_tokens=False)
        result["seconds"] = (time.process_time() - start) / job["repeat"]
    return result


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        print(json.dumps(run(json.loads(line))))
