#!/usr/bin/env python3
"""How the time of each command grows with calls, operations, depth and fields.

A made-up system is written as spans, at a usual size and at ten times it in one dimension. Each of
its routes hands a request down a chain of services, and the last of them makes a query for each of
`n` rows. The commands that serve or send traffic have benchmarks of their own.

Needs `cargo build --release`. Run nothing else meanwhile. The exit status is 1 if ten times the
input costs a command more than 15 times the CPU time.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

FACTOR = 10
MAX_GROWTH = 15
# Shorter times are mostly the start of the process, and say nothing about growth.
MIN_SECONDS = 0.05
SERVER, CLIENT = 2, 3

COMMANDS = {
    "import": "import spans.json -o calls.trace --force {attributes}",
    "inspect": "inspect calls.trace",
    "inspect --calls": "inspect calls.trace --calls",
    "learn": "learn calls.trace -o model.json",
    "learn --shard": "learn calls.trace --shard 0/1 -o shard.json",
    "merge": "merge shard.json -o merged.json",
    "findings": "findings model.json",
    "show": "show model.json",
    "show --all": "show model.json --all",
    "predict": "predict model.json tier0/route0 --scale n=10",
    "predict --rate": "predict model.json tier0/route0 --rate 10",
    "check": "check model.json calls.trace",
    "report": "report model.json -o report.html",
    "export": "export model.json -o pcm",
    "export, dot": "export model.json --format dot -o graph.dot",
    "fit": "fit table.csv --target seconds",
}
# The other commands read what these write.
ALWAYS = ["import", "learn"]


@dataclass(frozen=True)
class Size:
    """`calls` are the requests to each route, and `operations` the routes."""

    calls: int = 20
    operations: int = 3
    depth: int = 4
    fields: int = 4


def write_inputs(size: Size, folder: Path) -> list[str]:
    """Writes the spans and a table of the requests, and returns the names of the fields."""
    rng = random.Random(1)
    names = ["n", *(f"field{nth}" for nth in range(1, size.fields))]
    tiers: list[list[object]] = [[] for _ in range(size.depth)]
    rows = []
    for request in range(size.calls * size.operations):
        route = request % size.operations
        fields = {name: rng.randint(1, 9) for name in names}
        attributes = [{"key": k, "value": {"intValue": v}} for k, v in fields.items()]
        common = {"traceId": f"{request + 1:032x}"}
        start = request * 10**9
        clock = start + size.depth * 10**5
        for row in range(fields["n"]):
            end = clock + rng.randint(900_000, 1_100_000)
            query = span(1000 + row, 2 * size.depth, f"query{route}", CLIENT, clock, end)
            tiers[-1].append(common | query)
            clock = end + 10**4
        for tier in reversed(range(size.depth)):
            begin, name = start + tier * 10**5, f"route{route}"
            clock += rng.randint(50_000, 150_000)
            caller = 2 * tier + 1 if tier else 0
            served = span(2 * tier + 2, caller, name, SERVER, begin, clock)
            tiers[tier].append(common | served | {"attributes": attributes})
            if tier:
                tiers[tier - 1].append(common | span(caller, 2 * tier, name, CLIENT, begin, clock))
        rows.append([*fields.values(), (clock - start) / 1e9])

    resources = [
        {
            "resource": {
                "attributes": [{"key": "service.name", "value": {"stringValue": f"tier{tier}"}}]
            },
            "scopeSpans": [{"spans": spans}],
        }
        for tier, spans in enumerate(tiers)
    ]
    (folder / "spans.json").write_text(json.dumps({"resourceSpans": resources}))
    with (folder / "table.csv").open("w", newline="") as table:
        csv.writer(table).writerows([[*names, "seconds"], *rows])
    return names


def span(number: int, parent: int, name: str, kind: int, start: int, end: int) -> dict[str, object]:
    return {
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "kind": kind,
        "startTimeUnixNano": str(10**18 + start),
        "endTimeUnixNano": str(10**18 + end),
    }


def cpu_seconds(command: list[str], folder: Path) -> float:
    with tempfile.TemporaryFile("w+") as messages:
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            messages.seek(0)
            sys.exit(f"{' '.join(command[1:3])}: {messages.read()}")
    return usage.ru_utime + usage.ru_stime


def measure(seffer: Path, size: Size, commands: list[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        attributes = " ".join(f"--attribute {name}" for name in write_inputs(size, folder))
        lines = {name: COMMANDS[name].format(attributes=attributes) for name in commands}
        return {name: cpu_seconds([str(seffer), *lines[name].split()], folder) for name in lines}


def main() -> int:
    dimensions = list(vars(Size()))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seffer", default="target/release/seffer", type=Path)
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--dimensions", nargs="+", choices=dimensions, default=dimensions)
    for name, usual in vars(Size()).items():
        parser.add_argument(f"--{name}", type=int, default=usual, help=f"usually {usual}")
    args = parser.parse_args()
    needed = {*args.only, *ALWAYS, *(["learn --shard"] if "merge" in args.only else [])}
    commands = [name for name in COMMANDS if name in needed]
    size = Size(**{name: getattr(args, name) for name in dimensions})

    seffer = args.seffer.resolve()
    usual = measure(seffer, size, commands)
    larger = [
        measure(seffer, replace(size, **{name: FACTOR * getattr(size, name)}), commands)
        for name in args.dimensions
    ]
    print(f"{'CPU seconds':16}{'usual':>7}", *(f"{f'{name} x 10':>16}" for name in args.dimensions))
    is_linear = True
    for name in commands:
        growths = [times[name] / max(usual[name], MIN_SECONDS) for times in larger]
        cells = (
            f"{times[name]:15.2f}{'!' if growth > MAX_GROWTH else ' '}"
            for times, growth in zip(larger, growths, strict=True)
        )
        print(f"{name:16}{usual[name]:7.2f}", *cells)
        is_linear &= max(growths) <= MAX_GROWTH
    return 0 if is_linear else 1


if __name__ == "__main__":
    sys.exit(main())
