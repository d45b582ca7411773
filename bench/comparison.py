"""Rank tests between alternatives, and their tables. Lower values are better."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

ALPHA = 0.05

Samples = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Pair:
    better: str  # the one that tends to be lower, significantly or not
    worse: str
    p: float
    adjusted: float  # by Holm's method, for all pairs of the comparison

    @property
    def significant(self) -> bool:
        return self.adjusted < ALPHA


def holm(ps: Sequence[float]) -> list[float]:
    """The p-values, raised so that the chance of any false finding stays at their level."""
    adjusted, floor = [1.0] * len(ps), 0.0
    for rank, at in enumerate(np.argsort(ps)):
        adjusted[at] = floor = min(1.0, max(floor, (len(ps) - rank) * ps[at]))
    return adjusted


def overall(samples: Samples, paired: bool = False) -> float:
    """The p-value of Kruskal and Wallis or, for three or more paired samples, of Friedman."""
    groups = list(samples.values())
    if not paired:
        return float(stats.kruskal(*groups).pvalue) if len(set().union(*groups)) > 1 else 1.0
    if all(len(set(block)) == 1 for block in zip(*groups, strict=True)):
        return 1.0
    return float(stats.friedmanchisquare(*groups).pvalue)


def wilcoxon(a: Sequence[float], b: Sequence[float], paired: bool = False) -> tuple[float, bool]:
    """The two-sided p-value of the rank-sum or signed-rank test, and whether `a` is lower."""
    if not paired:
        if len({*a, *b}) == 1:
            return 1.0, True
        result = stats.mannwhitneyu(a, b)  # unlike `ranksums`, it corrects for ties
        return float(result.pvalue), bool(2 * result.statistic <= len(a) * len(b))
    differences = np.array([x - y for x, y in zip(a, b, strict=True) if x != y])
    if not len(differences):
        return 1.0, True
    ranks = np.sign(differences) * stats.rankdata(np.abs(differences))
    return float(stats.wilcoxon(ranks).pvalue), bool(ranks.sum() <= 0)


def pairs(samples: Samples, paired: bool = False, against: str | None = None) -> list[Pair]:
    """Each alternative tested against each other, or only against the one named."""
    names = [pair for pair in itertools.combinations(samples, 2) if against in (None, *pair)]
    tests = [wilcoxon(samples[a], samples[b], paired) for a, b in names]
    return [
        Pair(a if lower else b, b if lower else a, p, adjusted)
        for (a, b), (p, lower), adjusted in zip(names, tests, holm([p for p, _ in tests]))
    ]


def table(rows: Sequence[Sequence[object]]) -> str:
    """Markdown with aligned columns; the first row is the header."""
    cells = [[f"{c:.3g}" if isinstance(c, float) else str(c) for c in row] for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "".join("| " + " | ".join(map(str.ljust, row, widths)) + " |\n" for row in cells)


def quartiles(values: Sequence[float]) -> list[float]:
    """Means of neighbours, as interpolation has no answer beside an infinite value."""
    ends = [np.quantile(values, [0.25, 0.5, 0.75], method=end) for end in ("lower", "higher")]
    return [float(value) for value in np.mean(ends, axis=0)]


def report(title: str, samples: Samples, paired: bool = False, against: str | None = None) -> str:
    """Quartiles and tests. Paired samples have the same cases in the same order."""
    header = [title, "runs", "first quartile", "median", "third quartile"]
    summary = [[name, len(values), *quartiles(values)] for name, values in samples.items()]
    tests: list[list[object]] = [["test", "p", "adjusted p", "lower"]]
    if len(samples) > 2:
        tests.append(["Friedman" if paired else "Kruskal-Wallis", overall(samples, paired), "", ""])
    for pair in pairs(samples, paired, against):
        verdict = pair.better if pair.significant else "neither"
        tests.append([f"{pair.better} against {pair.worse}", pair.p, pair.adjusted, verdict])
    return table([header, *summary]) + "\n" + table(tests)
