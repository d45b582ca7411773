#!/usr/bin/env python3
"""How the time of `seffer fit` changes with a second thread, and with a million rows.

Needs numpy. Run nothing else meanwhile.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

FEW, MANY = 10_000, 1_000_000
TABLES = ["exact", "mostly", "noisy", "wide"]


def columns(table: str, rows: int) -> dict[str, Any]:
    rng = np.random.default_rng(1)
    size, items = rng.integers(1, 100_000, rows), rng.integers(1, 200, rows)
    exact = np.where(items > 120, (size + 4095) // 4096, 2 * items + 1)
    targets = {
        "exact": exact,
        "wide": exact,
        "mostly": np.where(rng.random(rows) < 0.05, rng.integers(1, 400, rows), exact),
        "noisy": np.round((0.004 * size + 2.5 * items) * rng.lognormal(0, 0.05, rows), 4),
        # No formula gives this exactly, so evolution goes on.
        "hard": np.round(1000 * np.sqrt(size % 977 + items) * (2 + np.sin(items / 9))),
    }
    others = {f"x{at}": rng.integers(0, 1000, rows) for at in range(28 if table == "wide" else 1)}
    return {"size": size, "items": items, **others, "y": targets[table]}


def write(folder: Path, table: str, rows: int) -> Path:
    path, cells = folder / f"{table}-{rows}.csv", columns(table, rows)
    if not path.exists():
        lines = zip(*(map(str, column.tolist()) for column in cells.values()), strict=True)
        path.write_text("\n".join([",".join(cells), *map(",".join, lines), ""]))
    return path


def fit(seffer: Path, table: Path, *flags: str) -> tuple[float, dict[str, Any]]:
    start = time.perf_counter()
    output = subprocess.check_output([seffer, "fit", table, "--target=y", "--json", *flags])
    return time.perf_counter() - start, json.loads(output)


def threads(seffer: Path, folder: Path) -> None:
    table = write(folder, "hard", 300)
    runs = [[fit(seffer, table, "--effort=40", f"--threads={n}") for n in (1, 2)] for _ in range(5)]
    one, two = (min(pair[at][0] for pair in runs) for at in (0, 1))
    if any(result != runs[0][0][1] for pair in runs for _, result in pair):
        sys.exit("the result depends on the number of threads")
    print(f"threads {one:6.2f} s on one, {two:.2f} s on two: {one / two:.2f} times as fast")


def length(seffer: Path, folder: Path, table: str) -> None:
    paths = [write(folder, table, rows) for rows in (FEW, MANY)]
    runs = [[fit(seffer, path) for path in paths] for _ in range(3)]
    few, many = (min(pair[at][0] for pair in runs) for at in (0, 1))
    found = runs[0][1][1]
    print(f"{table:7} {few:6.2f} s for {FEW:,} rows, {many:.2f} s for {MANY:,}", end="")
    print(f"; {found['rule']}: {found['formula']}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seffer", default="target/release/seffer", type=Path)
    parser.add_argument("--only", nargs="+", choices=["threads", *TABLES])
    parser.add_argument("--tables", type=Path, help="a folder that keeps the tables between runs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        seffer, folder = args.seffer.resolve(), args.tables or Path(name)
        for part in args.only or ["threads", *TABLES]:
            if part == "threads":
                threads(seffer, folder)
            else:
                length(seffer, folder, part)


if __name__ == "__main__":
    main()
