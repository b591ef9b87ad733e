"""Answers one request, read as JSON from standard input, with Hugging Face `tokenizers`.

Usage: oracle.py ids|pieces|speed
"""

import json
import sys
import time

import tokenizers
from tokenizers import Regex, Tokenizer, models, pre_tokenizers


def ids(path: str, texts: list[str]) -> list[list[int]]:
    tokenizer = Tokenizer.from_file(path).compile()
    return [
        list(tokenizer.encode(text, add_special_tokens=False).ids) for text in texts
    ]


def pieces(patterns: list[str], texts: list[str], known: list[str]) -> list[list[str]]:
    """Splits each text. The library shows only ids, so a piece that is not in known comes back empty."""
    words = ["", *known]
    tokenizer = Tokenizer(
        models.WordLevel({word: i for i, word in enumerate(words)}, unk_token="")
    )
    # The group makes the library run the pattern itself, and not a scanner of its own.
    splits = [
        pre_tokenizers.Split(Regex(f"(?:{pattern})"), "isolated")
        for pattern in patterns
    ]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(splits)
    compiled = tokenizer.compile()
    return [[words[i] for i in compiled.encode(text).ids] for text in texts]


def speed(path: str, texts: list[str]) -> dict[str, float]:
    """Returns the CPU seconds to load, and to encode each text once on one thread, without making a list of the ids."""
    tokenizers.set_max_threads(1)
    start = time.process_time()
    tokenizer = Tokenizer.from_file(path).compile()
    loaded = time.process_time()
    for text in texts:
        tokenizer.encode(text, add_special_tokens=False)
    return {"load": loaded - start, "encode": time.process_time() - loaded}


def main() -> None:
    request = json.load(sys.stdin.buffer)
    json.dump(globals()[sys.argv[1]](**request), sys.stdout)


if __name__ == "__main__":
    main()
