"""For each job on standard input, print mistral-common's chat template and its own encoding of the request."""

import json
import sys
from functools import cache
from typing import Any

from mistral_common.integrations.chat_templates.chat_templates import (
    generate_chat_template,
)
from mistral_common.protocol.instruct.normalize import get_normalizer
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.tokens.tokenizers import instruct
from mistral_common.tokens.tokenizers.base import SpecialTokenPolicy, TokenizerVersion
from mistral_common.tokens.tokenizers.tekken import Tekkenizer


@cache
def load(path: str) -> Any:
    return Tekkenizer.from_file(path)


def run(job: dict[str, Any]) -> dict[str, Any]:
    version, vocabulary = TokenizerVersion(job["version"]), load(job["tokenizer"])
    request = ChatCompletionRequest.from_openai(job["request"]["messages"], job["request"]["tools"])
    encoder = getattr(instruct, "InstructTokenizer" + job["version"].upper())(vocabulary)
    ids = encoder.encode_instruct(get_normalizer(version).from_chat_completion_request(request)).tokens
    thinks = version is TokenizerVersion.v13
    template = generate_chat_template(False, version, False, False, thinks, None, False, True, None, None, None)
    return {"template": template, "ids": ids, "text": vocabulary.decode(ids, SpecialTokenPolicy.KEEP)}


json.dump([run(job) for job in json.load(sys.stdin)], sys.stdout)
