#!/usr/bin/env python3
"""Repeats the tuning study of Faber and Happe with `seffer fit --preset paper`.

Each run is added to the results file as it ends, and is not made again. The study can therefore
be stopped and resumed, or extended by more seeds. Remove the file when seffer has changed.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import comparison
import dependencies
from learners import from_text, relative_errors
from score import cpu_seconds, read_csv
from suite import Problem, jitter, noisy, write_problem

TABLE_2 = ("f0", "f1", "f2", "f3", "f4")
# The paper's starting point, with the mutation that its first goal chose.
START = (
    "population=1024 generations=51 restarts=1 functions=basic"
    " validation=0 subset=1 subset-rows=1000"
)
# A run's problem, parameters and seed.
Key = tuple[str, str, int]


@dataclass(frozen=True)
class Question:
    name: str
    problems: Sequence[str]
    alternatives: dict[str, str]  # parameters, on top of START
    speed: bool = False  # whether to compare the generation of the exact fit, too


QUESTIONS = [
    Question(
        "mutation",
        TABLE_2,
        {
            kind: f"constants=integer mutation={kind}"
            for kind in ("none", "uniform", "local", "gaussian")
        },
        speed=True,
    ),
    Question("fitness", TABLE_2, {"relative": "", "absolute": "fitness=absolute"}, speed=True),
    Question("repeats", ["repeats"], {"averaged": "", "as measured": "average=false"}),
    Question(
        "functions",
        ["eq4"],
        {
            "basic": "",
            "extended": "functions=extended",
            "unary hinge": "functions=extended hinge=unary",
        },
    ),
    Question("parents", TABLE_2, {"any": "", "distinct": "distinct-parents=true"}, speed=True),
    Question("size", ["eq4"], {"1024 x 51": "", "2048 x 102": "population=2048 generations=102"}),
    Question(
        "overfitting",
        ["sparse"],
        {
            "neither": "",
            "validation": "validation=0.2",
            "subset": "subset=0.8",
            "both": "validation=0.2 subset=0.8",
        },
    ),
]


def queue(name: str, loads: list[float]) -> Problem:
    """A response time that is measured with noise at these loads, and judged between them."""
    return noisy(
        name,
        "queue",
        "12 / (1 - u)",
        lambda u: 12 / (1 - u),
        {},
        disturb=jitter(0.2),
        train=[{"u": u} for u in loads],
        test=[{"u": u / 1000} for u in range(901)],
    )


# The paper judges Table 2 on its training rows. It does not give its problems with noise.
PROBLEMS = {p.name: replace(p, test=p.test or p.train) for p in dependencies.PROBLEMS} | {
    "repeats": queue("repeats", [step * 0.06 for step in range(16)] * 5),
    "sparse": queue("sparse", [step * 0.03 for step in range(31)]),
}


class Runs:
    """The outcome of each run: from the results file, or else made now."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.deadline = time.monotonic() + options.seconds
        lines = options.results.read_text().splitlines() if options.results.exists() else []
        self.known: dict[Key, dict[str, float]] = {
            (problem, parameters, seed): outcome
            for problem, parameters, seed, outcome in map(json.loads, lines)
        }

    def of(self, problem: str, parameters: str, seeds: int) -> list[dict[str, float]]:
        keys = [(problem, parameters.strip(), seed) for seed in range(1, seeds + 1)]
        for key in keys:
            if key in self.known:
                continue
            if time.monotonic() > self.deadline:
                sys.exit(f"out of time after {len(self.known)} runs; the same command goes on")
            self.known[key] = self.make(*key)
            with self.options.results.open("a") as file:
                print(json.dumps([*key, self.known[key]]), file=file)
        return [self.known[key] for key in keys]

    def make(self, problem: str, parameters: str, seed: int) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            files = write_problem(PROBLEMS[problem], folder, seed)
            columns, y = read_csv(folder / files["test"])
            command = [self.options.seffer, "fit", folder / files["train"], "--target=y", "--json"]
            command += ["--preset=paper", f"--seed={seed}", f"--threads={self.options.threads}"]
            command += [f"--parameter={setting}" for setting in parameters.split()]
            start = cpu_seconds()
            found = json.loads(subprocess.check_output(command))
        cpu, exact = cpu_seconds() - start, found["stop"] == "exact_fit"
        error = 100 * float(relative_errors(y, from_text(found["formula"]).predict(columns)).mean())
        return {
            "error": round(error, 9),  # so that rounding errors do not rank exact fits
            "generation": found["generation"] if exact else math.inf,
            "nodes": found["nodes"],
            "cpu": cpu,
        }


def answer(question: Question, runs: Runs, seeds: int) -> None:
    """As in the paper, the worst tenth of each problem's runs is dropped and the rest pooled."""
    kept: dict[str, list[dict[str, float]]] = {name: [] for name in question.alternatives}
    for name, parameters in question.alternatives.items():
        for problem in question.problems:
            outcomes = runs.of(problem, f"{START} {parameters}", seeds)
            kept[name] += sorted(outcomes, key=lambda run: (run["error"], run["generation"]))[
                : seeds - seeds // 10
            ]
    print(f"## {question.name}, on {', '.join(question.problems)}\n")
    for metric, title in [("error", "error %"), ("generation", "generation of the exact fit")]:
        if metric == "error" or question.speed:
            samples = {name: [run[metric] for run in outcomes] for name, outcomes in kept.items()}
            print(comparison.report(title, samples), flush=True)


def evaluate(runs: Runs, seeds: int) -> None:
    """The preset as it is, with no run dropped."""
    rows: list[list[object]] = [
        ["problem", "median error %", "least", "greatest", "exact", "median nodes", "median CPU s"]
    ]
    for problem in ("eq4", *TABLE_2):
        outcomes = runs.of(problem, "", seeds)
        errors = [run["error"] for run in outcomes]
        error, nodes, cpu = (
            statistics.median(run[key] for run in outcomes) for key in ("error", "nodes", "cpu")
        )
        rows.append([problem, error, min(errors), max(errors), errors.count(0), round(nodes), cpu])
    print(f"## preset, over {seeds} seeds\n\n{comparison.table(rows)}")


def main() -> None:
    parts = ["preset", *(question.name for question in QUESTIONS)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the file that keeps the runs")
    parser.add_argument("--seffer", default="seffer", help="path of the executable")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seeds", type=int, default=30, help="runs per alternative and problem")
    parser.add_argument("--preset-seeds", type=int, default=10, help="runs of the whole preset")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no run after this")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    if min(options.seeds, options.preset_seeds) < 1:
        parser.error("there must be at least one seed")
    try:
        runs = Runs(options)
        if "preset" in options.only:
            evaluate(runs, options.preset_seeds)
        for question in QUESTIONS:
            if question.name in options.only:
                answer(question, runs, options.seeds)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
