#!/usr/bin/env python3
"""Compares the default engine with itself, less one mechanism or with one parameter changed.

All variants meet the same random nested formulas, so the tests are paired. The formulas are larger
than those of composed.py, which the cheap searches mostly solve before evolution begins.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import comparison
import composed
from learners import from_text, relative_errors
from score import EXACT, cpu_seconds, read_csv
from suite import write_problem

NODES = range(24, 41)
VARIANTS = {
    "default": "",
    "no evolution": "--effort=0",
    "no seeding": "--parameter=seeding=false",
    "no repairs": "--parameter=repairs=false",
    "no library": "--parameter=library=false",
    "no lexicase": "--parameter=selection=tournament",
    "no tuning": "--parameter=tuning=false",
    "no crossover": "--parameter=crossover=0",
    "no migration": "--parameter=migration=false",
    "population 128": "--parameter=population=128",
    "effort 4": "--effort=4",
}


def run(seffer: str, train: Path, test: Path, seed: int, flags: str) -> tuple[float, float]:
    """The percentage of test rows that the formula gets wrong, and the CPU seconds."""
    command = [seffer, "fit", str(train), "--target=y", "--json", "--threads=1", f"--seed={seed}"]
    start = cpu_seconds()
    found = json.loads(subprocess.check_output(command + flags.split()))
    cpu = cpu_seconds() - start
    columns, y = read_csv(test)
    wrong = relative_errors(y, from_text(found["formula"]).predict(columns)) > EXACT
    return 100 * float(wrong.mean()), cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="keeps the runs, so that none is made twice")
    parser.add_argument("--seffer", default="seffer", help="path of the executable")
    parser.add_argument("--seeds", type=int, nargs="+", default=[11], help="40 formulas each")
    parser.add_argument("--only", nargs="+", choices=VARIANTS, default=VARIANTS)
    options = parser.parse_args()
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in ["default", *options.only]}
    lines = options.results.read_text().splitlines() if options.results.exists() else []
    known = dict(map(json.loads, lines))
    with tempfile.TemporaryDirectory() as name, options.results.open("a") as log:
        folder = Path(name)
        for seed in options.seeds:
            print(f"seed {seed}", file=sys.stderr)
            for problem in composed.problems(seed, NODES):
                files = write_problem(problem, folder, seed)
                train, test = folder / files["train"], folder / files["test"]
                for variant, outcomes in runs.items():
                    key = f"{seed} {problem.name} {variant}"
                    if key not in known:
                        known[key] = run(options.seffer, train, test, seed, VARIANTS[variant])
                        print(json.dumps([key, known[key]]), file=log, flush=True)
                    outcomes.append(known[key])
    wrong = {name: [share for share, _ in outcomes] for name, outcomes in runs.items()}
    print(f"Kruskal-Wallis p = {comparison.overall(wrong):.3g}\n")
    rows: list[list[object]] = [["variant", "exact", "wrong rows %", "CPU s", "p", "adjusted p"]]
    tests = [None, *comparison.pairs(wrong, paired=True, against="default")]
    for (name, outcomes), test_of_pair in zip(runs.items(), tests, strict=True):
        means = [statistics.mean(column) for column in zip(*outcomes, strict=True)]
        ps = [test_of_pair.p, test_of_pair.adjusted] if test_of_pair else ["", ""]
        rows.append([name, wrong[name].count(0), *means, *ps])
    print(comparison.table(rows))


if __name__ == "__main__":
    main()
