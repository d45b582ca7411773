"""What a generated problem is, and how a suite of them is written.

A suite is NAME.train.csv and NAME.test.csv for each problem, and manifest.json.
The target column is `y`. Test targets are always the undisturbed truth. The
first `inside` test rows come from the training ranges; in the others, inputs
reach up to ten times as far. A list is written as a JSON array in one cell.
"""

import argparse
import csv
import functools
import json
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

import formula
from formula import Array, Columns, Tree

TEST_ROWS = 300  # inside the training ranges, and as many again beyond them

Row = dict[str, Any]
# Draws a value inside the training range or, given True, beyond it: up to `far`.
Input = Callable[[Generator, bool], Any]
# Turns the true training targets into the observed ones.
Disturbance = Callable[[Generator, Array], Array]


def ints(low: int, high: int, far: int | None = None) -> Input:
    far = far or 10 * high
    return lambda rng, beyond: int(rng.integers(low, (far if beyond else high) + 1))


def sizes(low: int, high: int, far: int | None = None) -> Input:
    """Integers spread evenly over orders of magnitude, as file and table sizes are."""
    far = far or 10 * high
    return lambda rng, beyond: round(
        math.exp(
            rng.uniform(math.log(high), math.log(far))
            if beyond
            else rng.uniform(math.log(low), math.log(high))
        )
    )


def reals(low: float, high: float, far: float | None = None) -> Input:
    far = far or 10 * high
    return lambda rng, beyond: round(float(rng.uniform(low, far if beyond else high)), 4)


def one_of(*values: object) -> Input:
    return lambda rng, beyond: values[rng.integers(len(values))]


FLAG = one_of(False, True)


def bystanders(count: int) -> dict[str, Input]:
    """Columns that the target does not depend on."""
    kinds = [ints(0, 100), sizes(1, 100_000), reals(0, 1, far=1), FLAG]
    return {f"m{i}": kinds[i % len(kinds)] for i in range(count)}


def jitter(sigma: float, outliers: float = 0.0) -> Disturbance:
    """Log-normal noise with median 1; a share of rows also stalls, 2x or longer (Pareto)."""

    def disturb(rng: Generator, y: Array) -> Array:
        stall = np.where(rng.random(len(y)) < outliers, 2 + 2 * rng.pareto(1.5, len(y)), 1)
        return np.array([float(f"{v:.6g}") for v in y * rng.lognormal(0, sigma, len(y)) * stall])

    return disturb


def hidden_state(period: int, effect: Callable[[Array], Array]) -> Disturbance:
    """One call in `period` behaves differently for a reason that no column shows."""

    def disturb(rng: Generator, y: Array) -> Array:
        hit = rng.choice(np.flatnonzero(effect(y) != y), len(y) // period, replace=False)
        return np.where(np.isin(np.arange(len(y)), hit), effect(y), y)

    return disturb


@dataclass
class Problem:
    name: str
    family: str
    formula: str
    truth: Callable[..., float]  # the same dependency in plain Python, a check on the evaluator
    inputs: dict[str, Input]
    rows: int = 200
    kind: str = "exact"  # or "noisy"
    disturb: Disturbance | None = None
    valid: Callable[..., bool] | None = None  # constraint among the inputs of a row
    train: list[Row] | None = None  # fixed rows instead of drawn ones
    test: list[Row] | None = None


noisy = functools.partial(Problem, kind="noisy")


def draw(problem: Problem, rng: Generator, count: int, beyond: bool) -> list[Row]:
    rows: list[Row] = []
    while len(rows) < count:
        row = {name: sample(rng, beyond) for name, sample in problem.inputs.items()}
        if problem.valid is None or problem.valid(**row):
            rows.append(row)
    return rows


def as_columns(rows: list[Row]) -> Columns:
    columns: dict[str, Array] = {}
    for name, value in rows[0].items():
        cells = [row[name] for row in rows]
        if isinstance(value, list):
            columns |= formula.list_columns(name, cells)
        else:
            columns[name] = np.array(cells, dtype=str if isinstance(value, str) else float)
    return columns


def knowable_elements(
    tree: Tree, comparison: Tree, train: Columns, trusted: Array, test: Columns
) -> Array:
    """Which test rows keep their target wherever a threshold on elements lies in its gap.

    The threshold is moved each way, past one training element after another, until a
    trusted target changes.
    """
    (list_name,) = formula.lists_read(comparison)
    margin: Tree = ("-", comparison[1], comparison[2])
    if comparison[0][0] == "<":
        margin = ("neg", margin)
    filled = formula.present(list_name, train)
    seen = formula.evaluate_elements(margin, train)[filled]
    holds = formula.evaluate_elements(comparison, train)[filled] == 1

    def moved(op: str, threshold: float, columns: Columns) -> Array:
        other = formula.replace(tree, comparison, (op, margin, ("num", threshold)))
        return formula.evaluate(other, columns)

    def first_to_matter(op: str, thresholds: Array, otherwise: float) -> float:
        truth = formula.evaluate(tree, train)
        matter = (t for t in thresholds if (moved(op, t, train) != truth)[trusted].any())
        return float(next(matter, otherwise))

    low = first_to_matter(">=", np.unique(seen[~holds])[::-1], -np.inf)
    high = first_to_matter(">", np.unique(seen[holds]), np.inf)
    asked = formula.evaluate(tree, test)
    return np.asarray((moved(">", low, test) == asked) & (moved(">=", high, test) == asked))


def knowable(tree: Tree, train: Columns, trusted: Array, test: Columns) -> Array:
    """Which test rows lie outside every gap that training leaves around a threshold.

    A comparison is pinned down only by the trusted training rows whose target it
    decides; between the nearest two of them the threshold could be anywhere.
    """
    keep = np.ones(len(next(iter(test.values()))), dtype=bool)
    for node in formula.subtrees(tree):
        if node[0] not in formula.ORDERINGS:
            continue
        if formula.lists_read(node):
            keep &= knowable_elements(tree, node, train, trusted, test)
            continue
        off, on = (
            formula.evaluate(formula.replace(tree, node, ("num", v)), train) for v in (0.0, 1.0)
        )
        decisive = trusted & (off != on)
        margin = ("-", node[1], node[2])
        above = (formula.evaluate(node, train) == 1) == (node[0][0] == ">")
        seen, asked = formula.evaluate(margin, train), formula.evaluate(margin, test)
        low = seen[decisive & ~above].max(initial=-np.inf)
        high = seen[decisive & above].min(initial=np.inf)
        keep &= (asked <= low) | (asked >= high)
    return keep


def cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return json.dumps(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def write_csv(path: Path, rows: list[Row], targets: Array | list[float]) -> None:
    with open(path, "w", newline="") as file:
        out = csv.writer(file, lineterminator="\n")
        out.writerow([*rows[0], "y"])
        out.writerows(map(cell, [*row.values(), float(y)]) for row, y in zip(rows, targets))


def write_problem(problem: Problem, folder: Path, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng([seed, zlib.crc32(problem.name.encode())])
    train = problem.train or draw(problem, rng, problem.rows, False)
    truth = np.array([problem.truth(**row) for row in train], dtype=float)
    observed = problem.disturb(rng, truth) if problem.disturb else truth
    trusted = (observed == truth) | (problem.kind == "noisy")

    def test_rows(beyond: bool) -> list[Row]:
        rows = draw(problem, rng, TEST_ROWS, beyond)
        keep = knowable(
            formula.parse(problem.formula), as_columns(train), trusted, as_columns(rows)
        )
        return [row for row, kept in zip(rows, keep) if kept]

    inside = problem.test or test_rows(False)
    test = problem.test or inside + test_rows(True)
    write_csv(folder / f"{problem.name}.train.csv", train, observed)
    write_csv(folder / f"{problem.name}.test.csv", test, [problem.truth(**row) for row in test])
    return {
        "name": problem.name,
        "family": problem.family,
        "kind": problem.kind,
        "formula": problem.formula,
        "train": f"{problem.name}.train.csv",
        "test": f"{problem.name}.test.csv",
        "inside": len(inside),
    }


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Write a suite of train/test CSV pairs.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    return parser.parse_args()


def write_suite(problems: list[Problem], args: argparse.Namespace) -> None:
    args.folder.mkdir(parents=True, exist_ok=True)
    manifest = [write_problem(problem, args.folder, args.seed) for problem in problems]
    (args.folder / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")
