"""Encodes texts with a vendor's own code, which finds no control token in them.

Usage: vendors.py FOLDER, with a JSON list of texts on standard input.
"""

import importlib
import json
import sys
from pathlib import Path
from typing import Any


def load(module: str, name: str) -> Any:
    """Imports late, as the vendors' code is not installed beside the type checker."""
    return getattr(importlib.import_module(module), name)


def answer(folder: Path, texts: list[str]) -> dict[str, Any]:
    if folder.name.startswith("llama"):
        meta = load(f"llama_models.{folder.name}.tokenizer", "Tokenizer")
        tokenizer = meta(folder / "tokenizer.model")
        controls = tokenizer.special_tokens
    elif folder.name.startswith("mistral"):
        name = "SentencePieceTokenizer"
        pieces = load("mistral_common.tokens.tokenizers.sentencepiece", name)
        tokenizer = pieces(folder / "tokenizer.model", "v1")
        controls = {tokenizer.id_to_piece(i): i for i in tokenizer.special_ids}
        controls["<unk>"] = tokenizer.unk_id
    else:
        mistral = load("mistral_common.tokens.tokenizers.tekken", "Tekkenizer")
        tokenizer = mistral.from_file(folder / "tekken.json")
        controls = {tokenizer.id_to_piece(i): i for i in tokenizer.special_ids}
    ids = [tokenizer.encode(text, bos=False, eos=False) for text in texts]
    return {"ids": ids, "controls": controls, "size": tokenizer.n_words}


if __name__ == "__main__":
    json.dump(answer(Path(sys.argv[1]), json.load(sys.stdin.buffer)), sys.stdout)
