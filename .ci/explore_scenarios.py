#!/usr/bin/env python3
"""Explores the acceptance systems with only their entry real, and compares what `show` prints.

Needs grpcio and grpcio-tools. Exits with 1 if a behaviour is not the expected one.
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

# All that a config says beyond the schema and the addresses.
FIELDS = {"parallel_arrays": '"len(types)" = "len(files)"'}
EXPECTED = Path(__file__).with_name("explored.txt")


def explore(seffer: str, scenario: Any, seed: int, folder: Path) -> tuple[str, str]:
    """The entry's behaviour, and how the run ended."""
    import rig

    schema, rng = rig.Schema(scenario.proto), random.Random(1)
    runs = [rig.Truth(scenario, schema, rng).run(scenario.workload(rng, 1)) for _ in range(200)]
    system = rig.System(scenario, schema, set().union(*(run.edges for run in runs)))
    config = 'protos = ["box.proto"]\n'
    for (caller, callee), port in system.taps.items():
        behind = f'upstream = "127.0.0.1:{system.port}"'
        behind = f'caller = "{caller}"\nstub = true' if caller else behind
        config += f'[[tap]]\nlisten = "127.0.0.1:{port}"\ncallee = "{callee}"\n{behind}\n'
    config += f'[[workload]]\noperation = "box.{scenario.entry}"\n[workload.fields]\n'
    (folder / "seffer.toml").write_text(config + FIELDS.get(scenario.name, ""))
    (folder / "box.proto").write_text(schema.source)

    def run(*words: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [seffer, *words], cwd=folder, capture_output=True, text=True, check=False
        )

    try:
        explored = run("explore", "seffer.toml", "-o", "model.json", "--seed", str(seed))
    finally:
        system.close()
    ending = explored.stderr if explored.returncode else explored.stderr.splitlines()[-2]
    return run("show", "model.json", f"box.{scenario.entry}", "--all").stdout, ending


def outline(shown: str) -> str:
    """The calls, loops and guards with the arguments that vary, without times, error handling,
    names and the margin."""
    text = re.sub(r"(?<=\S)  .*|\n {40,}.*", "", shown.split("\n  (")[0])
    text = re.sub(r"(?m)^( +)work .*(\n\1 .*)*", "", text)
    text = re.sub(r"\(\n +", "(", re.sub(r",\n +", ", ", text))
    text = re.sub(r"(?m)^( +)\w+ = ", r"\1", text)
    constant = r'(?:len\([^()]*\)|has\([^()]*\)|other bytes|[\w.\[\]]+) = (?:\d+|true|false|"\w*")'
    random = r"other bytes = random\([^()]*\)"
    text = re.sub(rf", (?:{constant}|{random})(?=[,)])", "", text)
    text = re.sub(rf"(?<=\()(?:{constant}|{random})(?:, |(?=\)))", "", text)
    aside = r" *(stall |return |if .*\.status|$)"
    return "\n".join(line for line in text.splitlines() if not re.match(aside, line))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("blackboxes", help="the folder with rig.py and scenarios.py")
    parser.add_argument("names", nargs="*", help="these scenarios only")
    parser.add_argument("--seffer", default="target/release/seffer", type=Path)
    parser.add_argument("--seed", default=1, type=int)
    parser.add_argument("--keep", type=Path, help="a folder for the configs, traces and models")
    args = parser.parse_args()
    sys.path.insert(0, args.blackboxes)
    from scenarios import SCENARIOS

    expected, misses = EXPECTED.read_text().strip().split("\n\n"), 0
    for scenario in (s for s in SCENARIOS if s.name in args.names or not args.names):
        with tempfile.TemporaryDirectory() as scratch:
            folder = (args.keep or Path(scratch)) / scenario.name
            folder.mkdir(parents=True, exist_ok=True)
            shown, ending = explore(str(args.seffer.resolve()), scenario, args.seed, folder)
        # A threshold that is not exact has its interval beside it.
        gaps = re.findall(r"between \S+ and", shown)
        is_right = outline(shown) in expected and "unexplained" not in shown and not gaps
        print(f"{scenario.name:16} {'right' if is_right else 'WRONG'}  {ending}", flush=True)
        if not is_right:
            print(shown)
            misses += 1
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
