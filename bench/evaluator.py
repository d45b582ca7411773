#!/usr/bin/env python3
"""The evaluator's speed in 64 bits beside Operon's in 32, on the same trees and one core.

Needs numpy, pyoperon and cargo. Run nothing else meanwhile.
"""

from __future__ import annotations

import argparse
import shlex
import subprocess
import tempfile
import time
from typing import Any

import numpy as np
import pyoperon as op

TREES, LENGTH, COLUMNS, ROUNDS = 1000, 49, 10, 7
SYMBOLS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "exp": "Exp", "ln": "Log"}
FUNCTION_SETS = ["+ - * /", "+ - * / exp ln"]
BENCH = "cargo bench --quiet --package seffer-gp --bench evaluator --"


def dataset(rows: int) -> Any:
    cells = np.random.default_rng(1).uniform(1, 2, (rows, COLUMNS))
    return op.Dataset(np.asfortranarray(cells, dtype=np.float32))


def random_trees(functions: str) -> list[Any]:
    data, rng = dataset(COLUMNS), op.RandomGenerator(1)
    problem = op.Problem(data)
    kinds = [*(SYMBOLS[symbol] for symbol in functions.split()), "Constant", "Variable"]
    problem.ConfigurePrimitiveSet(sum(int(getattr(op.NodeType, kind)) for kind in kinds))
    primitives = problem.PrimitiveSet  # The creator keeps only a pointer to it.
    creator = op.BalancedTreeCreator(primitives, [column.Hash for column in data.Variables], 0.0)
    return [creator(rng, LENGTH, 1, 1000) for _ in range(TREES)]


def formula(tree: Any, names: dict[int, str]) -> str:
    symbols = {int(getattr(op.NodeType, kind)): symbol for symbol, kind in SYMBOLS.items()}
    stack: list[str] = []
    for node in tree.Nodes:
        if node.IsLeaf:
            stack.append(names[node.HashValue] if node.IsVariable else repr(node.Value))
        elif node.Arity == 1:
            stack.append(f"{symbols[int(node.Type)]}({stack.pop()})")
        else:
            stack.append(f"({stack.pop()} {symbols[int(node.Type)]} {stack.pop()})")
    return stack.pop()


def operon_speed(trees: list[Any], rows: int) -> float:
    data, out = dataset(rows), np.zeros(len(trees) * rows, dtype=np.float32)
    seconds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        op.EvaluateTrees(trees, data, op.Range(0, rows), out, 1)
        seconds.append(time.perf_counter() - start)
    return float(sum(tree.Length for tree in trees) * rows / min(seconds))


def own_speeds(trees: list[Any], command: str) -> dict[int, float]:
    names = {column.Hash: f"x{column.Index}" for column in dataset(COLUMNS).Variables}
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(formula(tree, names) + "\n" for tree in trees)
        file.flush()
        output = subprocess.check_output([*shlex.split(command), file.name], text=True)
    return {int(rows): float(speed) for rows, speed in map(str.split, output.splitlines())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bench", default=BENCH, help="runs gp/benches/evaluator.rs")
    command = parser.parse_args().bench
    print(f"{'billion nodes x rows a second':30}{'rows':>6}{'seffer':>8}{'Operon':>8}{'ratio':>7}")
    for functions in FUNCTION_SETS:
        trees = random_trees(functions)
        for rows, own in own_speeds(trees, command).items():
            peer = operon_speed(trees, rows)
            print(f"{functions:30}{rows:6}{own / 1e9:8.2f}{peer / 1e9:8.2f}{own / peer:7.2f}")


if __name__ == "__main__":
    main()
