#!/usr/bin/env python3
"""The calls that `seffer drive` makes in a second of CPU time, beside h2load's.

Needs Debian's nghttp2-client and nghttp2-server. Run nothing else meanwhile.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from agent import ECHO, GRPC, PROTO, ROUNDS, free_port, serving, write_order

# Orders of the size of the one that h2load repeats, but each with content of its own.
CONFIG = """protos = ["shop.proto"]
[[workload]]
operation = "shop.Shop/Place"
[workload.fields]
"len(user)" = 20
"len(lines)" = 4
"len(lines[].sku)" = 9
"lines[].quantity" = {{ min = 0, max = 3 }}
"len(attachment)" = {attachment}
"""
LOADS = [("100 B", 10, 100_000), ("64 KiB", 65_536, 10_000)]


def run(command: list[str], folder: Path) -> tuple[str, float]:
    """What it prints, and the seconds of CPU that it takes."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return ended.stdout, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def rates(seffer: Path, folder: Path, port: int, calls: int) -> tuple[float, float]:
    """Both send over four connections, eight calls at a time on each."""
    options = f"--to 127.0.0.1:{port} -n {calls} -c 32 --connections 4 --json".split()
    said, ours = run([str(seffer), "drive", "seffer.toml", *options], folder)
    figures = json.loads(said)["workloads"][0]
    url = f"http://127.0.0.1:{port}/shop.Shop/Place"
    said, theirs = run(["h2load", f"-n{calls}", "-c4", "-m8", "-dorder", *GRPC, url], folder)
    if figures["calls"] != calls or figures["errors"] or f" {calls} succeeded" not in said:
        sys.exit(f"calls failed:\n{figures}\n{said}")
    return calls / ours, calls / theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seffer", default="target/release/seffer", type=Path)
    seffer, port = parser.parse_args().seffer.resolve(), free_port()
    with tempfile.TemporaryDirectory() as name, serving([*ECHO, str(port)], port, Path(name)):
        folder = Path(name)
        (folder / "shop.proto").write_text(PROTO)
        for title, attachment, calls in LOADS:
            (folder / "seffer.toml").write_text(CONFIG.format(attachment=attachment))
            write_order(folder / "order", attachment)
            pairs = [rates(seffer, folder, port, calls) for _ in range(ROUNDS)]
            ours, theirs = map(median, zip(*pairs, strict=True))
            ratio = median(a / b for a, b in pairs)
            print(f"{title:8}{ours:9,.0f} calls per CPU second, h2load {theirs:9,.0f}:", end="")
            print(f" ratio {ratio:.2f}", flush=True)


if __name__ == "__main__":
    main()
