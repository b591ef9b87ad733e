"""Print how gasket reads the turns that each chat template writes: table.py GASKET FOLDER < cases.jsonl

FOLDER has a folder of templates for each source, and the cases are what roundtrip.py made of them. Each template is read
as serve would choose, and by the derived dialect alone. The exit status is 1 if one is misread, or too few are exact.
"""

import json
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

Json = dict[str, Any]
# Their history is not what the model writes.
LEFT_OUT = {"vllm/tool_chat_template_phi4_mini", "vllm/tool_chat_template_hunyuan_a13b", "xinference/deepseek-v3"}
GOAL = 0.95


def is_exact(result: Json, want: Json) -> bool:
    calls = [{"name": call["name"], "arguments": json.loads(call["arguments"])} for call in result["calls"]]
    got = {"reasoning": result["reasoning"].strip(), "content": result["content"].strip(), "finish": result["finish"]}
    return json.dumps(got | {"calls": calls}, sort_keys=True) == json.dumps(want, sort_keys=True)


def verdict(command: list[str], cases: list[Json]) -> tuple[str, str]:
    """Return exact, refused or misread, and the reason."""
    lines = "".join(json.dumps(case) + "\n" for case in cases)
    done = subprocess.run(command, input=lines, capture_output=True, text=True, check=False)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    for case, result in zip(cases, results, strict=True):
        if not result.get("unsupported") and ("error" in result or not is_exact(result, case["expect"])):
            return "misread", f"{case['output']!r} gives {result}"
    return ("refused", done.stderr.partition("\n")[0]) if done.returncode else ("exact", "")


def derived_verdict(gasket: str, template: str, cases: list[Json]) -> tuple[str, str]:
    derive = [gasket, "dialect", "derive", "--chat-template", template]
    done = subprocess.run(derive, capture_output=True, check=False)
    if done.returncode:
        return "refused", done.stderr.decode().strip()
    with NamedTemporaryFile(suffix=".yaml") as file:
        file.write(done.stdout)
        file.flush()
        return verdict([gasket, "parse", "--dialect", file.name], [case | {"template": ""} for case in cases])


def main(gasket: str, folder: str) -> int:
    templates: dict[str, list[Json]] = defaultdict(list)
    for line in sys.stdin:
        case = json.loads(line)
        templates[case["template"]].append(case)
    totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    misread = False
    print(f"{'template':64} {'cases':>5} {'served':8} derived")
    for path, cases in templates.items():
        name = str(Path(path).with_suffix("")).removeprefix(folder + "/")
        if name in LEFT_OUT:
            continue
        ways = {"served": verdict([gasket, "parse"], cases), "derived": derived_verdict(gasket, path, cases)}
        has_calls = any(case["expect"]["calls"] for case in cases)
        print(f"{name:64} {len(cases):5} {ways['served'][0]:8} {ways['derived'][0]:8}", "" if has_calls else "no calls")
        for way, (outcome, reason) in ways.items():
            misread = misread or outcome == "misread"
            if reason and (has_calls or outcome == "misread"):
                print(f"    {way}: {reason}")
            for source in ("all", name.partition("/")[0]) if has_calls else ():
                totals[way, source][outcome] += 1
    print(f"\n{'with calls':24} templates exact refused misread")
    for (way, source), n in sorted(totals.items(), key=lambda item: item[0][0], reverse=True):
        print(f"{way:8}{source:16} {n.total():9} {n['exact']:5} {n['refused']:7} {n['misread']:7}")
    judged = totals["served", "all"], totals["served", "llama.cpp"]
    return int(misread or any(n["exact"] < GOAL * n.total() for n in judged))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
