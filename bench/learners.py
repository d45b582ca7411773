"""The learners that score.py compares. Each is a function (task, options) -> Model.

A learner sees the training rows only: not the problem's name, kind or test rows.
"""

import json
import resource
import subprocess
import tempfile
import threading
import time
import warnings
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import formula
from formula import Array, Columns

# A formula's description length, training error and text.
Rated = tuple[float, float, str]


@dataclass
class Task:
    path: Path  # training CSV, target column `y`
    columns: Columns
    y: Array


@dataclass
class Model:
    predict: Callable[[Columns], Array]
    nodes: int | None = None
    text: str = ""
    cpu: float | None = None  # set where start-up of a foreign runtime is left out


def from_text(text: str, cpu: float | None = None) -> Model:
    tree = formula.parse(text)
    return Model(lambda columns: formula.evaluate(tree, columns), formula.size(tree), text, cpu)


def relative_errors(y: Array, predicted: Array) -> Array:
    """Faber and Happe, Equation 2; a prediction that is not finite is infinitely wrong."""
    with np.errstate(all="ignore"):
        errors = np.abs(y - predicted) / np.where(y == 0, 1, np.abs(y))
    return np.where(np.isfinite(errors), errors, np.inf)


def features(task: Task) -> tuple[list[str], Callable[[Columns], Array]]:
    """Formula texts of the varying numeric inputs (categories one-hot), and their encoder.

    Of a list, only the length is an input.
    """
    texts = []
    for name, values in task.columns.items():
        if values.ndim > 1:
            continue
        distinct = np.unique(values)
        if values.dtype.kind == "U":
            texts += [f"({formula.quote(name)} == {json.dumps(str(v))})" for v in distinct]
        elif len(distinct) > 1:
            texts.append(formula.quote(name))
    trees = [formula.parse(text) for text in texts]
    return texts, lambda columns: np.column_stack([formula.evaluate(t, columns) for t in trees])


def description_length(text: str, task: Task) -> Rated:
    """(cost, training ARE, text): Laplace-coded relative residuals plus nodes and constants."""
    try:
        tree = formula.parse(text)
        error = relative_errors(task.y, formula.evaluate(tree, task.columns)).mean()
    except ValueError:  # a constant printed as inf or nan
        return np.inf, np.inf, text
    rows, constants = len(task.y), sum(node[0] == "num" for node in formula.subtrees(tree))
    return (
        rows * np.log(max(error, 1e-9)) + formula.size(tree) + constants * np.log(rows) / 2,
        error,
        text,
    )


def seffer(task: Task, options: Namespace) -> Model:
    limit = int(np.ceil(10 * options.budget))
    run = subprocess.run(
        [
            options.seffer,
            "fit",
            str(task.path),
            "--target",
            "y",
            "--seed",
            str(options.seed),
            "--json",
            *options.seffer_arg,
        ],
        capture_output=True,
        text=True,
        check=False,
        timeout=60 + 4 * limit,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (limit, limit)),
    )
    if run.returncode:
        raise RuntimeError(f"exit status {run.returncode}: {run.stderr.strip()[:200]}")
    return from_text(json.loads(run.stdout)["formula"])


def idw(task: Task, options: Namespace) -> Model:
    """Inverse distance weighting as in the paper: Euclidean distance, exponent 2."""
    _, encode = features(task)
    known = encode(task.columns)

    def predict(columns: Columns) -> Array:
        squared = np.array([((known - row) ** 2).sum(axis=1) for row in encode(columns)])
        weights = 1 / np.maximum(squared, 1e-200)
        return np.asarray(weights @ task.y / weights.sum(axis=1))

    return Model(predict)


def forest(task: Task, options: Namespace) -> Model:
    """Fits ln y where that exists, since the score is a relative error."""
    from sklearn.ensemble import RandomForestRegressor

    _, encode = features(task)
    positive = task.y.min() > 0
    estimator = RandomForestRegressor(100, random_state=options.seed)
    estimator.fit(encode(task.columns), np.log(task.y) if positive else task.y)

    def predict(columns: Columns) -> Array:
        values = estimator.predict(encode(columns))
        return np.asarray(np.exp(values) if positive else values)

    return Model(predict, sum(tree.tree_.node_count for tree in estimator.estimators_))


EARTH = r"""
suppressMessages(library(earth))
d <- as.matrix(read.csv(commandArgs(TRUE)[1], header = FALSE))
x <- d[, -ncol(d), drop = FALSE]; y <- d[, ncol(d)]
show <- function(m) paste(mapply(function(term, weight) {
  factors <- sapply(which(m$dirs[term, ] != 0), function(j) sprintf(
    switch(as.character(m$dirs[term, j]), "1" = " * hinge({%1$d} - %2$.17g)",
           "-1" = " * hinge(%2$.17g - {%1$d})", "2" = " * {%1$d}"), j - 1L, m$cuts[term, j]))
  paste0(sprintf("%.17g", weight), paste(factors, collapse = ""))
}, m$selected.terms, m$coefficients), collapse = " + ")
start <- proc.time()
models <- list(earth(x, y, degree = 2, thresh = 1e-9, nk = 41))
if (min(y) > 0) models[[2]] <- earth(x, log(y), degree = 2)
writeLines(format(sum((proc.time() - start)[1:2])))
writeLines(show(models[[1]]))
if (min(y) > 0) writeLines(paste0("exp(", show(models[[2]]), ")"))
"""


def mars(task: Task, options: Namespace) -> Model:
    """R's earth, degree 2, on y and on ln y; the lower training error wins."""
    texts, encode = features(task)
    with tempfile.TemporaryDirectory() as folder:
        script, data = Path(folder, "fit.R"), Path(folder, "data.csv")
        script.write_text(EARTH)
        np.savetxt(data, np.column_stack([encode(task.columns), task.y]), delimiter=",")
        cpu, *lines = subprocess.run(
            ["Rscript", script, data], capture_output=True, text=True, check=True
        ).stdout.splitlines()
    models = [from_text(line.format(*texts), float(cpu)) for line in lines]
    return min(models, key=lambda m: relative_errors(task.y, m.predict(task.columns)).mean())


OPERON_SYMBOLS = "add,sub,mul,div,fmin,fmax,ceil,floor,log,sqrt,square,exp,abs,constant,variable"
OPERON_SETTINGS = {
    "allowed_symbols": OPERON_SYMBOLS,
    "objectives": ["nmse", "length"],
    "epsilon": 1e-9,
    "optimizer": "lm",
    "optimizer_iterations": 5,
    "population_size": 300,
    "tournament_size": 3,
    "max_length": 30,
    "generations": 10**6,
    "max_evaluations": 10**12,
    "n_threads": 1,
}


def _operon_front(
    x: Array, y: Array, seconds: float, seed: int
) -> tuple[list[Any], dict[int, int]]:
    """Operon's Pareto front after `seconds` of CPU time (its own limit is wall-clock time)."""
    from pyoperon.sklearn import SymbolicRegressor

    deadline, done = time.process_time() + seconds, threading.Event()

    def watch(evaluator: Any) -> None:
        while not done.wait(0.02):
            if time.process_time() > deadline:
                evaluator.Budget = 0

    class Timed(SymbolicRegressor):  # type: ignore[misc]  # pyoperon has no types
        def _init_generator(self, name: str, evaluator: Any, *rest: Any) -> Any:
            threading.Thread(target=watch, args=[evaluator], daemon=True).start()
            return super()._init_generator(name, evaluator, *rest)

    search = Timed(random_state=seed, **OPERON_SETTINGS)
    try:
        search.fit(x, y)
    except ValueError:  # the bindings raise when a member of the front predicts NaN
        return [], {}
    finally:
        done.set()
    by_length = {member["length"]: member["tree"] for member in search.pareto_front_}
    return [by_length[n] for n in sorted(by_length)], {
        h: i for i, h in enumerate(search.variables_)
    }


def _operon_template(tree: Any, index: dict[int, int], texts: list[str]) -> tuple[str, Array]:
    """An Operon tree as formula text with the placeholder `#i` for its i-th constant."""
    shapes = {"fmin": "min({}, {})", "fmax": "max({}, {})", "log": "ln({})", "square": "({})^2"}
    stack: list[str] = []
    constants: list[float] = []
    for node in tree.Nodes:
        if node.IsLeaf:
            slot = f"`#{len(constants)}`"
            constants.append(float(node.Value))
            stack.append(f"({slot} * {texts[index[node.HashValue]]})" if node.IsVariable else slot)
            continue
        args = [stack.pop() for _ in range(node.Arity)]
        if node.Name in "+-*/":
            stack.append("(" + f" {node.Name} ".join(args) + ")")
        else:
            stack.append(shapes.get(node.Name, node.Name + "({})").format(*args))
    return stack.pop(), np.array(constants)


def _polish(template: str, constants: Array, task: Task) -> Rated:
    """Refits the constants in 64 bits to a robust relative error; returns (cost, ARE, text).

    Operon searches in 32 bits on squared absolute error, which alone would miss the
    tolerance for exactness and do badly on a relative score.
    """
    from scipy.optimize import least_squares

    tree, scale = formula.parse(template), np.where(task.y == 0, 1, np.abs(task.y))

    def residuals(values: Array) -> Array:
        slots = {f"#{i}": value for i, value in enumerate(values)}
        errors = (formula.evaluate(tree, {**task.columns, **slots}) - task.y) / scale
        return np.asarray(np.clip(np.nan_to_num(errors, nan=1e9), -1e9, 1e9))

    if len(constants) and np.isfinite(constants).all():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            fitted = least_squares(
                residuals,
                constants,
                loss="soft_l1",
                f_scale=0.1,
                x_scale="jac",
                max_nfev=10,
                ftol=1e-6,
                xtol=1e-14,
                gtol=1e-14,
            ).x
        constants = min(fitted, constants, key=lambda values: np.abs(residuals(values)).mean())
    for i, value in enumerate(constants):
        template = template.replace(f"`#{i}`", f"({float(value)!r})")
    return description_length(template, task)


def operon(task: Task, options: Namespace) -> Model:
    """NSGA-II with Levenberg-Marquardt: one run on y and, unless that is exact, one on ln y."""
    texts, encode = features(task)
    x, candidates = encode(task.columns), [_polish("`#0`", np.array([np.median(task.y)]), task)]
    deadline = time.process_time() + options.budget
    for attempt, logarithm in enumerate([False, task.y.min() > 0]):
        seconds = max(0.3 * options.budget, (deadline - time.process_time()) * (0.4, 0.8)[attempt])
        front, index = _operon_front(
            x, np.log(task.y) if logarithm else task.y, seconds, 2 * options.seed + attempt
        )
        for tree in front:
            template, constants = _operon_template(tree, index, texts)
            candidates.append(
                _polish(f"exp({template})" if logarithm else template, constants, task)
            )
            if candidates[-1][1] < 1e-9:
                return from_text(candidates[-1][2])
    return from_text(min(candidates)[2])


# name -> (learner, modules to load before the clock starts)
LEARNERS: dict[str, tuple[Callable[[Task, Namespace], Model], list[str]]] = {
    "seffer": (seffer, []),
    "operon": (operon, ["pyoperon.sklearn", "scipy.optimize"]),
    "mars": (mars, []),
    "idw": (idw, []),
    "forest": (forest, ["sklearn.ensemble"]),
}
