#!/usr/bin/env python3
"""How the time and memory of `seffer learn` grow with a trace, and with one execution's calls.

Needs `cargo build --release --workspace --bins --examples`, and 1 GB for temporary files. Run
nothing else meanwhile.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MIB = 1 << 20
# The calls of the smaller trace; the larger one has ten times as many.
STEADY = {"baggage": 1_000_000, "no-baggage": 1_000_000, "crowd": 1_000_000, "large": 20_000}
LONG = {name: 10_000 for name in ["counted", "counted-at-once", "listed", "listed-at-once"]}


def learn(seffer: Path, trace: Path) -> tuple[float, int]:
    """The seconds and the peak resident bytes."""
    start = time.perf_counter()
    command: list[str | Path] = [seffer, "learn", trace, "-o", trace.with_suffix(".json")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        messages = process.stderr.read() if process.stderr else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0 or "are guessed" in messages or "its steps get" in messages:
        sys.exit(f"{trace.name}: {messages}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def compare(seffer: Path, writer: Path, folder: Path, workload: str) -> None:
    fewer, runs = (STEADY | LONG)[workload], []
    for calls in (fewer, 10 * fewer):
        trace = folder / f"{workload}-{calls}.trace"
        subprocess.run([writer, "trace", workload, str(calls), trace], check=True)
        seconds, memory = learn(seffer, trace)
        size = trace.stat().st_size / MIB
        print(f"{workload:16}{calls:11,} calls {size:6.1f} MiB:", end="")
        print(f"{seconds:7.1f} s {memory / MIB:5.0f} MiB", flush=True)
        runs.append((seconds, memory))
        trace.unlink()
    slower, larger = (runs[1][at] / runs[0][at] for at in (0, 1))
    print(f"{'':16}time x {slower:.1f}, memory x {larger:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seffer", default="target/release/seffer", type=Path)
    parser.add_argument("--writer", default="target/release/examples/bench", type=Path)
    parser.add_argument("--only", nargs="+", choices=[*STEADY, *LONG])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for workload in args.only or [*STEADY, *LONG]:
            compare(args.seffer.resolve(), args.writer.resolve(), Path(folder), workload)


if __name__ == "__main__":
    main()
