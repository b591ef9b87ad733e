"""Writes classes.bin to standard output: the class of every code point, as the patterns of `tokenizers` see it."""

import struct
import sys

from tokenizers import Regex, Tokenizer, models, pre_tokenizers

# In the order of the constants in class.go.
CLASSES = [
    r"\p{Lu}\p{Lt}",
    r"\p{Ll}",
    r"\p{Lm}\p{Lo}",
    r"\p{M}",
    r"\p{N}",
    r"\s&&[^\r\n]",
    r"\r\n",
    r"\p{P}\p{S}",
    r"^\p{L}\p{M}\p{N}\s\p{P}\p{S}",
    r"\p{Han}",
    "\u4e00-\u9fa5\u3040-\u30ff",
]


def members(characters: list[str], pattern: str) -> list[int]:
    """Returns the places of the characters that survive a split which keeps only the matches."""
    vocabulary = {character: place for place, character in enumerate(characters)}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token=characters[0]))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(
        Regex(f"[{pattern}]"), "removed", invert=True
    )
    return list(tokenizer.compile().encode("".join(characters)).ids)


def main() -> None:
    points = [
        point for point in range(sys.maxunicode + 1) if not 0xD800 <= point < 0xE000
    ]
    characters = [chr(point) for point in points]
    classes = [0] * (sys.maxunicode + 1)
    for bit, pattern in enumerate(CLASSES):
        for place in members(characters, pattern):
            classes[points[place]] |= 1 << bit
    previous = 0
    for point in points:
        if classes[point] != previous:
            previous = classes[point]
            sys.stdout.buffer.write(struct.pack("<IH", point, previous))


if __name__ == "__main__":
    main()
