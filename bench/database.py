#!/usr/bin/env python3
"""Fits random samples of the table that examples/mariadb/run writes, and judges on its other rows.

MARS needs Debian's r-cran-earth.
"""

import argparse
import csv
import sys
import tempfile
from pathlib import Path

import numpy as np

import learners
from score import read_csv

LEARNERS = {"seffer": learners.seffer, "MARS": learners.mars, "IDW": learners.idw}


def write(path: Path, header: list[str], rows: list[list[str]]) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def errors(
    header: list[str], rows: list[list[str]], folder: Path, options: argparse.Namespace
) -> list[float]:
    """Each learner's average relative error, after training on the first rows."""
    train = write(folder / "train.csv", header, rows[: options.train])
    columns, y = read_csv(write(folder / "test.csv", header, rows[options.train :]))
    task = learners.Task(train, *read_csv(train))
    models = [learn(task, options) for learn in LEARNERS.values()]
    if options.show:
        print(models[0].text)
    return [float(learners.relative_errors(y, model.predict(columns)).mean()) for model in models]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--seffer", default="target/release/seffer")
    parser.add_argument("--train", default=120, type=int, help="the rows of a sample")
    parser.add_argument("--samples", default=5, type=int)
    parser.add_argument("--show", action="store_true", help="print seffer's formulas")
    parser.set_defaults(budget=30, seed=1, seffer_arg=[])
    options = parser.parse_args()
    with options.table.open(newline="") as file:
        header, *runs = csv.reader(file)
    header, rows = [*header[:-2], "y"], [run[:-1] for run in runs if run[-1] == "ok"]
    if len(rows) <= options.train:
        sys.exit(f"{options.table} has {len(rows)} measured rows, which leaves none to judge on")

    print(f"fitted on {options.train} rows, judged on {len(rows) - options.train}")
    print(f"{'sample':8}", *(f"{name:>8}" for name in LEARNERS))
    table = []
    with tempfile.TemporaryDirectory() as folder:
        for sample in range(1, options.samples + 1):
            shuffled = [rows[at] for at in np.random.default_rng(sample).permutation(len(rows))]
            table.append(errors(header, shuffled, Path(folder), options))
            print(f"{sample:<8}", *(f"{error:8.1%}" for error in table[-1]), flush=True)
    print(f"{'median':8}", *(f"{error:8.1%}" for error in np.median(table, axis=0)))


if __name__ == "__main__":
    main()
