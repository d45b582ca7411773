#!/usr/bin/env python3
"""Noisy measurements of 30 random performance laws, which are new with each seed.

There are three laws of each family. The test rows beyond the training range all lie at twice the
largest input. Constants are drawn so that every term shows in the training rows: neighbouring
terms of a sum cross inside the range, and so do the peak and the bend of the other laws.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from formula import Array
from suite import (
    Disturbance,
    Input,
    Problem,
    Row,
    arguments,
    bystanders,
    jitter,
    noisy,
    one_of,
    write_suite,
)

LAWS_PER_FAMILY = 3
MIN_ROWS_PER_CATEGORY = 12


@dataclass
class Law:
    """A function of `x`, as a formula and in plain Python."""

    text: str
    value: Callable[[float], float]


@dataclass
class Source:
    """What a law is drawn from. The categories of a problem get the same draws from `form`."""

    form: Generator
    constants: Generator
    low: float
    high: float

    def between(self, low: float, high: float) -> float:
        return four_digits(log_uniform(self.constants, low, high))

    def scale(self) -> float:
        """Any order of magnitude, which differs by up to 6 times between categories."""
        return four_digits(log_uniform(self.form, 0.1, 1000) * self.between(0.4, 2.5))

    def position(self, first: float, last: float) -> float:
        """An input between two shares of the range, on the logarithmic scale."""
        share = self.constants.uniform(first, last)
        return float(self.low * (self.high / self.low) ** share)


def four_digits(value: float) -> float:
    return float(f"{value:.4g}")


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def power(exponent: float) -> Law:
    return Law(f"x^{exponent}", lambda x: x**exponent)


ONE = Law("1", lambda x: 1.0)
N_LOG_N = Law("x * log2(x)", lambda x: x * math.log2(x))


def weighted_sum(source: Source, terms: list[Law]) -> Law:
    """Each term overtakes the one before it inside the range."""
    windows = {1: [], 2: [(0.25, 0.7)], 3: [(0.15, 0.35), (0.6, 0.8)]}[len(terms)]
    weights = [source.scale()]
    for earlier, later, window in zip(terms, terms[1:], windows):
        crossing = source.position(*window)
        weights.append(four_digits(weights[-1] * earlier.value(crossing) / later.value(crossing)))
    return Law(
        " + ".join(f"{weight} * {term.text}" for weight, term in zip(weights, terms)),
        lambda x: sum(weight * term.value(x) for weight, term in zip(weights, terms)),
    )


def line(source: Source) -> Law:
    return weighted_sum(source, [ONE, power(1)])


def power_law(source: Source) -> Law:
    term = power(round(source.form.uniform(0.3, 2.8), 2))
    return weighted_sum(source, [ONE, term] if source.form.random() < 0.5 else [term])


def sum_of_powers(source: Source) -> Law:
    choices = [(1, 2), (1, 3), (2, 3), (0.5, 2), (0, 1, 2), (0, 1, 3), (0, 2, 3), (0, 0.5, 1.5)]
    exponents = choices[source.form.integers(len(choices))]
    return weighted_sum(source, [power(exponent) for exponent in exponents])


def n_log_n(source: Source) -> Law:
    return weighted_sum(source, [ONE, N_LOG_N] if source.form.random() < 0.7 else [N_LOG_N])


def reciprocal(law: Law) -> Law:
    return Law(f"1000000 / ({law.text})", lambda x: 1e6 / law.value(x))


def rate(source: Source) -> Law:
    return reciprocal([line, power_law, n_log_n][source.form.integers(3)](source))


def rate_of_sum(source: Source) -> Law:
    return reciprocal(sum_of_powers(source))


def queue(source: Source) -> Law:
    service = source.scale()
    delay = four_digits(service * source.between(0.1, 1)) if source.form.random() < 0.6 else 0
    capacity = four_digits(source.high * source.between(2.6, 4))
    return Law(
        f"{delay} + {service} / (1 - x / {capacity})",
        lambda x: delay + service / (1 - x / capacity),
    )


def amdahl(source: Source) -> Law:
    """A time that falls with the number of workers, or the throughput that goes with it."""
    time = weighted_sum(source, [power(-1), ONE])
    return time if source.form.random() < 0.5 else reciprocal(time)


def scalability(source: Source) -> Law:
    """Gunther's universal scalability law, with its peak inside the range."""
    single = source.scale()
    peak = source.high * source.between(0.2, 0.6)
    contention = four_digits(source.between(0.3, 2) / peak)
    coherency = four_digits((1 - contention) / peak**2)
    return Law(
        f"{single} * x / (1 + {contention} * (x - 1) + {coherency} * x * (x - 1))",
        lambda x: single * x / (1 + contention * (x - 1) + coherency * x * (x - 1)),
    )


def saturation(source: Source) -> Law:
    limit = source.scale()
    bend = four_digits(source.high * source.between(0.08, 0.35))
    if source.form.random() < 0.5:
        return Law(f"{limit} * x / (x + {bend})", lambda x: limit * x / (x + bend))
    return Law(f"{limit} * (1 - exp(-x / {bend}))", lambda x: limit * (1 - math.exp(-x / bend)))


@dataclass
class Family:
    law: Callable[[Source], Law]
    smallest: tuple[float, float]  # the bounds of the smallest input
    span: tuple[float, float]  # the bounds of the largest input over the smallest
    even: float = 0  # the probability that inputs are spread evenly, not by orders of magnitude
    rows: tuple[int, int] = (20, 200)
    noise: tuple[float, float] = (0.02, 0.1)
    is_rate: bool = False  # a stall lowers a rate


FAMILIES = [
    Family(line, (1, 100), (50, 5000), even=0.3),
    Family(power_law, (2, 100), (50, 2000)),
    Family(sum_of_powers, (2, 20), (100, 2000)),
    Family(n_log_n, (4, 100), (200, 10_000)),
    Family(rate, (4, 100), (100, 2000), is_rate=True),
    Family(rate_of_sum, (2, 20), (100, 2000), is_rate=True),
    # So far from its pole a queue bends little, which only many good measurements show.
    Family(queue, (1, 20), (30, 100), even=1, rows=(100, 200), noise=(0.02, 0.04)),
    Family(amdahl, (1, 1), (32, 256), even=0.5),
    Family(scalability, (1, 1), (32, 256), even=0.6, is_rate=True),
    Family(saturation, (1, 10), (40, 200), even=0.6, is_rate=True),
]


def spaced(shares: Array, low: int, high: int, is_even: bool) -> list[int]:
    values = low + shares * (high - low) if is_even else low * (high / low) ** shares
    return [round(value) for value in values.tolist()]


def inverted(disturb: Disturbance) -> Disturbance:
    return lambda rng, y: np.array([float(f"{1 / v:.6g}") for v in disturb(rng, 1 / y)])


def problem(family: Family, number: int, rng: Generator) -> Problem:
    low = round(log_uniform(rng, *family.smallest))
    high = round(low * log_uniform(rng, *family.span))
    is_even = rng.random() < family.even
    kinds = ["a", "b", "c", "d"][: rng.integers(2, 5) if rng.random() < 0.25 else 1]
    rows_per_kind = max(round(log_uniform(rng, *family.rows)) // len(kinds), MIN_ROWS_PER_CATEGORY)
    if rng.random() < 0.5:
        grid = np.linspace(0, 1, min(rows_per_kind, int(rng.integers(8, 25))))
        shares = np.tile(grid, rows_per_kind // len(grid))
    else:
        shares = np.append(rng.random(rows_per_kind - 2), [0, 1])

    form = rng.integers(2**32)
    laws = {kind: family.law(Source(np.random.default_rng(form), rng, low, high)) for kind in kinds}
    cases = [f'if kind == "{kind}" then {laws[kind].text} else ' for kind in kinds[:-1]]

    def size(rng: Generator, beyond: bool) -> int:
        return 2 * high if beyond else spaced(rng.random(1), low, high, is_even)[0]

    others = bystanders(int(rng.integers(1, 4))) if rng.random() < 0.3 else {}
    inputs: dict[str, Input] = {"x": size, **others}
    if len(kinds) > 1:
        inputs["kind"] = one_of(*kinds)
    train: list[Row] = []
    for x in spaced(shares, low, high, is_even):
        for kind in kinds:
            row = {name: draw(rng, False) for name, draw in inputs.items()}
            train.append(row | ({"x": x, "kind": kind} if len(kinds) > 1 else {"x": x}))

    noise = jitter(log_uniform(rng, *family.noise), outliers=0.04 if rng.random() < 0.3 else 0)
    return noisy(
        f"{family.law.__name__}-{number}",
        family.law.__name__,
        "".join(cases) + laws[kinds[-1]].text,
        lambda x, kind="a", **_: laws[kind].value(x),
        inputs,
        disturb=inverted(noise) if family.is_rate else noise,
        train=train,
    )


def problems(seed: int) -> list[Problem]:
    rng = np.random.default_rng(seed)
    numbers = range(1, LAWS_PER_FAMILY + 1)
    return [problem(family, number, rng) for family in FAMILIES for number in numbers]


if __name__ == "__main__":
    args = arguments()
    write_suite(problems(args.seed), args)
