#!/usr/bin/env python3
"""Runs one learner over one suite and prints a table and a one-line summary."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # before numpy loads

import argparse
import csv
import fnmatch
import hashlib
import importlib
import json
import math
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from formula import Array, Columns, list_columns
from learners import LEARNERS, Task, from_text, relative_errors

Record = dict[str, Any]

EXACT, NEAR = 1e-6, 1e-3  # largest relative error on any test row
SAMPLES = 3  # training samples drawn from each measured data set
FIELDS = [
    "suite",
    "learner",
    "seed",
    "budget",
    "problem",
    "kind",
    "exact",
    "near",
    "are",
    "are_beyond",
    "nodes",
    "cpu",
    "formula",
]


def read_csv(path: Path) -> tuple[Columns, Array]:
    """Returns (input columns, y). A column is numeric, boolean (1 or 0), text or a list."""
    with open(path, newline="") as file:
        header, *rows = csv.reader(file)
    columns: dict[str, Array] = {}
    for name, cells in zip(header, zip(*rows)):
        if all(cell.startswith("[") for cell in cells):
            columns |= list_columns(name, json.loads(f"[{','.join(cells)}]"))
            continue
        try:
            columns[name] = np.array([float({"true": 1, "false": 0}.get(c, c)) for c in cells])
        except ValueError:
            columns[name] = np.array(cells)
    return columns, columns.pop("y")


def generated_suite(options: argparse.Namespace, folder: Path) -> list[Record]:
    subprocess.run([sys.executable, options.suite, folder, "--seed", str(options.seed)], check=True)
    return list(json.loads((folder / "manifest.json").read_text()))


def measured_suite(options: argparse.Namespace, folder: Path) -> list[Record]:
    """Splits each listed data set into a small random training sample and the rest."""
    problems = []
    for entry in csv.DictReader(options.suite.read_text().splitlines(), delimiter="\t"):
        path = (options.data or options.suite.parent) / Path(entry["path"]).name
        if not path.is_file():
            sys.exit(
                f"{path} is missing: it is {entry['path']} of github.com/{entry['repository']}; "
                "name the folder of such files with --data"
            )
        if hashlib.sha256(path.read_bytes()).hexdigest() != entry["sha256"]:
            sys.exit(f"{path}: checksum differs from the one in {options.suite}")
        header, *rows = (row for row in csv.reader(path.read_text().splitlines()) if row)
        outcomes = [entry["target"], *entry["ignore"].split(",")]
        inputs = [i for i, name in enumerate(header) if name not in outcomes]
        picked, count = [*inputs, header.index(entry["target"])], int(entry["train_rows"])
        for sample in range(1, SAMPLES + 1):
            name = f"{entry['name']}.{sample}"
            order = np.random.default_rng([options.seed, zlib.crc32(name.encode())]).permutation(
                len(rows)
            )
            for part, chosen in ("train", order[:count]), ("test", order[count:]):
                with open(folder / f"{name}.{part}.csv", "w", newline="") as file:
                    out = csv.writer(file, lineterminator="\n")
                    out.writerow([*(header[i] for i in inputs), "y"])
                    out.writerows([rows[r][i].strip() for i in picked] for r in chosen)
            problems.append(
                {
                    "name": name,
                    "kind": "measured",
                    "train": f"{name}.train.csv",
                    "test": f"{name}.test.csv",
                    "inside": len(rows) - count,
                }
            )
    return problems


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def score(problem: Record, folder: Path, options: argparse.Namespace) -> Record:
    (folder / "input").mkdir(exist_ok=True)  # the file's name must not give the problem away
    path = Path(shutil.copy(folder / problem["train"], folder / "input" / "train.csv"))
    task = Task(path, *read_csv(path))
    columns, y = read_csv(folder / problem["test"])
    start = cpu_seconds()
    try:
        model = (
            from_text(problem["formula"])
            if options.learner == "truth"
            else LEARNERS[options.learner][0](task, options)
        )
        cpu = cpu_seconds() - start if model.cpu is None else model.cpu
        errors, nodes, text = relative_errors(y, model.predict(columns)), model.nodes, model.text
    except (ValueError, TypeError, KeyError, RuntimeError, subprocess.SubprocessError) as error:
        cpu, errors, nodes = cpu_seconds() - start, np.full(len(y), np.inf), None
        text = "FAILED: " + " ".join(str(error).split())
    inside, beyond = np.split(errors, [problem["inside"]])
    return {
        "suite": options.suite.stem,
        "learner": options.learner,
        "seed": options.seed,
        "budget": options.budget,
        "problem": problem["name"],
        "kind": problem["kind"],
        "exact": int(errors.max() <= EXACT),
        "near": int(errors.max() <= NEAR),
        "are": round(100 * float(inside.mean()), 3),
        "are_beyond": round(100 * float(beyond.mean()), 3) if len(beyond) else None,
        "nodes": nodes,
        "cpu": round(cpu, 3),
        "formula": text,
    }


def summarise(results: list[Record]) -> Record:
    """A problem's ARE counts as at most 100% in a mean, so one blow-up cannot decide it."""
    summary: Record = {}
    if exact := [r for r in results if r["kind"] == "exact"]:
        summary.update(
            exact=sum(r["exact"] for r in exact),
            near=sum(r["near"] for r in exact),
            exact_of=len(exact),
        )
    for label, kind, field in [
        ("noisy", "noisy", "are"),
        ("beyond", "noisy", "are_beyond"),
        ("measured", "measured", "are"),
    ]:
        if values := [r[field] for r in results if r["kind"] == kind and r[field] is not None]:
            summary[f"{label}_are_mean"] = round(statistics.mean(min(v, 100) for v in values), 2)
            summary[f"{label}_are_median"] = round(statistics.median(values), 2)
    if nodes := [r["nodes"] for r in results if r["nodes"]]:
        summary["nodes_median"] = statistics.median_high(nodes)
    summary["cpu_mean"] = round(statistics.mean(r["cpu"] for r in results), 3)
    summary["failed"] = sum(r["formula"].startswith("FAILED") for r in results)
    return summary


def show(value: object) -> str:
    return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def print_row(*cells: object) -> None:
    print("{:22} {:8} {:>5} {:>9} {:>9} {:>6} {:>6}  {:.70}".format(*map(show, cells)), flush=True)


def finite(record: Record) -> Record:
    """JSON has no infinity: such errors are written as the string "inf"."""
    return {key: "inf" if value == math.inf else value for key, value in record.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--suite",
        type=Path,
        default=Path(__file__).with_name("dependencies.py"),
        help="a generator (.py) or a list of measured data sets (.tsv)",
    )
    parser.add_argument(
        "--data", type=Path, help="folder of the measured files (default: beside the list)"
    )
    parser.add_argument(
        "--learner",
        choices=[*LEARNERS, "truth"],
        default="seffer",
        help="`truth` scores each generated problem's own formula",
    )
    parser.add_argument(
        "--only", default="*", help="comma-separated patterns of problem names or kinds"
    )
    parser.add_argument(
        "--budget",
        type=float,
        default=3.0,
        help="CPU seconds per problem; seffer is stopped at ten times this",
    )
    parser.add_argument("--seed", type=int, default=1, help="seeds the data and the learner")
    parser.add_argument("--seffer", default="seffer", help="path of the executable")
    parser.add_argument(
        "--seffer-arg", action="append", default=[], help="extra argument, repeatable"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object instead")
    parser.add_argument("--tsv", type=Path, help="also append the per-problem results to this file")
    options = parser.parse_args()
    for module in LEARNERS.get(options.learner, (None, []))[1]:
        importlib.import_module(module)

    results = []
    with tempfile.TemporaryDirectory() as name:
        load = measured_suite if options.suite.suffix == ".tsv" else generated_suite
        try:
            problems = [
                p
                for p in load(options, Path(name))
                if any(
                    fnmatch.fnmatch(p["name"], pattern) or p["kind"] == pattern
                    for pattern in options.only.split(",")
                )
            ]
            if not problems:
                sys.exit(f"no problem matches {options.only}")
            if not options.json:
                print_row(
                    "problem", "kind", "exact", "ARE %", "beyond %", "nodes", "CPU s", "formula"
                )
            for problem in problems:
                results.append(result := score(problem, Path(name), options))
                if not options.json:
                    print_row(*(result[field] for field in FIELDS[4:] if field != "near"))
        except OSError as error:
            sys.exit(str(error))

    if options.tsv:
        with open(options.tsv, "a") as file:
            if file.tell() == 0:
                print(*FIELDS, sep="\t", file=file)
            for result in results:
                print(
                    *("" if result[f] is None else result[f] for f in FIELDS), sep="\t", file=file
                )
    summary = summarise(results)
    if options.json:
        print(
            json.dumps(
                {"summary": finite(summary), "problems": [finite(r) for r in results]}, indent=1
            )
        )
    else:
        print(f"{options.learner}:", *(f"{key}={show(value)}" for key, value in summary.items()))


if __name__ == "__main__":
    main()
