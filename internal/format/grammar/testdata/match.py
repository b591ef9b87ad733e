"""Says which texts xgrammar lets a model write: a job as JSON in, a list of verdicts for each grammar out."""

import gc
import json
import sys
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import numpy
import tvm_ffi  # noqa: F401 (it must find that there is no torch before torch is stood in for)
from tokenizers import Tokenizer

sys.modules["torch"] = sys.modules["transformers"] = MagicMock()
import xgrammar


def allows(compiled: Any, ids: list[int], size: int) -> bool:
    """Asks the mask, as an engine does, and then the matcher."""
    matcher = xgrammar.GrammarMatcher(compiled)
    mask = numpy.zeros((1, (size + 31) // 32), numpy.int32)
    for token in ids:
        matcher._handle.fill_next_token_bitmask(mask, 0, False)
        if not (mask[0, token // 32] >> (token % 32)) & 1:
            return False
        if not matcher.accept_token(token):
            sys.exit(f"the mask offers token {token}, which the matcher refuses")
    return True


def main() -> None:
    gc.disable()
    job = json.load(sys.stdin)
    tokenizer = Tokenizer.from_file(job["tokenizer"]).compile()
    document = json.loads(Path(job["tokenizer"]).read_bytes())
    ids = document["model"]["vocab"] | {token["content"]: token["id"] for token in document["added_tokens"]}
    vocabulary = [""] * (max(ids.values()) + 1)
    for text, token in ids.items():
        vocabulary[token] = text
    kind = xgrammar.VocabType.BYTE_FALLBACK if "<0x0A>" in ids else xgrammar.VocabType.BYTE_LEVEL
    info = xgrammar.TokenizerInfo(vocabulary, kind, stop_token_ids=job["stop"])
    compiler = xgrammar.GrammarCompiler(info, max_threads=2)
    verdicts = []
    for trial in job["trials"]:
        if trial["tag"]:
            compiled = compiler.compile_structural_tag(trial["tag"])
        elif "::=" not in trial["ebnf"]:
            compiled = compiler.compile_lark(trial["ebnf"])
        else:
            compiled = compiler.compile_grammar(trial["ebnf"])
        outputs = [tokenizer.encode(text, add_special_tokens=False).ids + job["stop"][:1] for text in trial["texts"]]
        verdicts.append([allows(compiled, output, len(vocabulary)) for output in outputs])
    json.dump(verdicts, sys.stdout)


if __name__ == "__main__":
    main()
