"""Prints each route with the fields that the installed SDKs can send to it."""

import inspect
from collections.abc import Callable

from anthropic.resources import Messages, beta
from openai.resources.chat import Completions
from openai.resources.responses import Responses

ROUTES: list[tuple[str, Callable[..., object]]] = [
    ("/v1/chat/completions", Completions.create),
    ("/v1/responses", Responses.create),
    ("/v1/messages", Messages.create),
    ("/v1/messages", beta.Messages.create),
]

for route, create in ROUTES:
    names = set(inspect.signature(create).parameters)
    print(route, *sorted(names - {"self", "timeout", "extra_headers", "extra_query", "extra_body"}))
