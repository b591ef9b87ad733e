"""Renders Chat Completions requests, one a line, with llama.cpp's port of DeepSeek V3.2's encoder.

Usage: dsml_v32_oracle.py TEMPLATE
"""

import json
import re
import sys
from pathlib import Path

import jinja2

BEGIN = "<｜begin▁of▁sentence｜>"


def as_the_encoder(text: str, thinking: bool) -> str:
    """Undoes the four places where the port departs from DeepSeek's encoder."""
    text = text.replace(BEGIN + "## Tools", BEGIN + "\n\n## Tools")
    text = re.sub(r'(<｜DSML｜invoke name="[^"]*">\n)(</｜DSML｜invoke>)', r"\1\n\2", text)
    text = text.replace("</function_results><｜User｜>", "</function_results>\n\n</think><｜User｜>")
    return text if thinking else text.removesuffix("<think></think>") + "</think>"


def main() -> None:
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
    environment.filters["tojson"] = lambda value: json.dumps(value, ensure_ascii=False)
    environment.filters["from_json"] = json.loads
    template = environment.from_string(Path(sys.argv[1]).read_text(encoding="utf-8"))
    for line in sys.stdin.buffer:
        request = json.loads(line)
        thinking = request.get("reasoning_effort", "none") != "none"
        text = template.render(request, thinking=thinking, bos_token=BEGIN, add_generation_prompt=True)
        print(json.dumps({"text": as_the_encoder(text, thinking)}))


if __name__ == "__main__":
    main()
