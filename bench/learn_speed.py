#!/usr/bin/env python3
"""How the time and memory of `seffer learn` grow with a trace, and with one execution's calls.

Needs `cargo build --release --bins --examples`, and 1 GB for temporary files. Exits with 1 if a
figure misses its target. Run nothing else meanwhile.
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
STEADY = {"baggage": 1_000_000, "no-baggage": 1_000_000, "large": 20_000}
LONG = {name: 10_000 for name in ["counted", "counted-at-once", "listed", "listed-at-once"]}
MOST_TIME, MOST_MEMORY, MEMORY_LIMIT = 11, 2, 1024 * MIB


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


def compare(seffer: Path, writer: Path, folder: Path, workload: str) -> bool:
    fewer, runs = (STEADY | LONG)[workload], []
    for calls in (fewer, 10 * fewer):
        trace = folder / f"{workload}-{calls}.trace"
        subprocess.run([writer, workload, str(calls), trace], check=True)
        seconds, memory = learn(seffer, trace)
        size = trace.stat().st_size / MIB
        print(f"{workload:16}{calls:11,} calls {size:6.1f} MiB:", end="")
        print(f"{seconds:7.1f} s {memory / MIB:5.0f} MiB", flush=True)
        runs.append((seconds, memory))
        trace.unlink()
    slower, larger = (runs[1][at] / runs[0][at] for at in (0, 1))
    # An execution is held whole, so memory may grow with its calls.
    is_bounded = workload in LONG or larger <= MOST_MEMORY
    met = slower <= MOST_TIME and is_bounded and runs[1][1] < MEMORY_LIMIT
    print(f"{'':16}time x {slower:.1f}, memory x {larger:.2f}: {'met' if met else 'MISSED'}")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seffer", default="target/release/seffer", type=Path)
    parser.add_argument("--writer", default="target/release/examples/traces", type=Path)
    parser.add_argument("--only", nargs="+", choices=[*STEADY, *LONG])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        met = [
            compare(args.seffer.resolve(), args.writer.resolve(), Path(folder), workload)
            for workload in args.only or [*STEADY, *LONG]
        ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
