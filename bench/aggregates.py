#!/usr/bin/env python3
"""A suite of random formulas over lists, new with every seed: `aggregates.py OUT_DIR [--seed S]`.

Each has one or two aggregates, which stand alone, under arithmetic, under rounding and caps, or in
a guard. A table has two or three lists. Beyond training, the lists grow up to ten times as long,
while their elements keep their ranges.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

import formula
from composed import pick
from formula import Aggregate, Array, Columns, Tree
from suite import FLAG, Input, Problem, Row, arguments, as_columns, ints, one_of, write_suite

COUNT, ROWS = 40, 500
SHARE_WITH_TWO = 0.4  # of the formulas have two aggregates
MIN_SHARE = 0.05  # of the rows must depend on each part of a formula
ATTEMPTS = 100  # formulas that are drawn for one outline before it is given up
DIVISORS = (2, 3, 4, 5, 8, 10, 16, 25, 50, 64, 100, 250, 512, 1000, 4096)
FILTERS = ("none", "none", "none", "flag", "category", "threshold", "column", "two")
PLACES = ("alone", "arithmetic", "rounding", "guard")
CONDITIONS = ("count", "any", "all")  # the operations whose term is a condition
CATEGORY_TERMS = {
    "count_distinct": 0.5,
    "first": 0.25,
    "last": 0.25,
}  # share among lists of records


@dataclass(frozen=True)
class Number:
    """A whole number in each element. `name` is empty in a list of plain numbers."""

    name: str
    low: int
    high: int
    bound: str  # the scalar column that it may be compared with
    skewed: bool = False  # spread evenly over orders of magnitude

    def draw(self, rng: Generator, count: int) -> Array:
        if self.skewed:
            return (self.low * (self.high / self.low) ** rng.random(count)).astype(int)
        return rng.integers(self.low, self.high + 1, count)


@dataclass(frozen=True)
class ListInput:
    """A list of plain numbers or, if it has a flag, of records."""

    name: str
    longest: int
    numbers: tuple[Number, ...]
    flag: str = ""
    category: str = ""
    cases: tuple[str, ...] = ()

    def path(self, field: str) -> str:
        return f"{self.name}[].{field}" if field else f"{self.name}[]"

    def __call__(self, rng: Generator, beyond: bool) -> list[Any]:
        count = int(rng.integers((10 if beyond else 1) * self.longest + 1))
        fields = {number.name: number.draw(rng, count).tolist() for number in self.numbers}
        if not self.flag:
            return list(fields[""])
        fields[self.flag] = (rng.random(count) < 0.4).tolist()
        fields[self.category] = [self.cases[i] for i in rng.integers(len(self.cases), size=count)]
        return [dict(zip(fields, values)) for values in zip(*fields.values())]


PLAIN_LISTS = (
    ListInput("days", 12, (Number("", 0, 60, "window"),)),
    ListInput("chunks", 10, (Number("", 1, 5000, "limit"),)),
)
RECORD_LISTS = (
    ListInput(
        "items",
        12,
        (Number("price", 1, 5000, "limit"), Number("quantity", 1, 9, "level")),
        flag="gift",
        category="kind",
        cases=("book", "food", "toy", "tool"),
    ),
    ListInput(
        "files",
        8,
        (Number("size", 10, 100_000, "limit", skewed=True), Number("copies", 1, 5, "level")),
        flag="shared",
        category="type",
        cases=("text", "image", "video"),
    ),
)
# The columns that elements are compared with keep their ranges, as the elements do.
SCALARS: dict[str, Input] = {
    "limit": ints(0, 5000, far=5000),
    "window": ints(0, 60, far=60),
    "level": ints(1, 8, far=8),
    "users": ints(0, 300),
    "express": FLAG,
    "mode": one_of("read", "write", "scan"),
}


@dataclass(frozen=True)
class Outline:
    """What is settled before a formula is drawn, so that rejection cannot favour easy kinds."""

    operations: list[str]
    filters: list[str]  # one of FILTERS for each operation
    place: str  # one of PLACES
    lists: list[ListInput]


@dataclass(frozen=True)
class Part:
    """An aggregate, or a comparison of one with a category."""

    text: str
    is_condition: bool
    source: ListInput


class Writer:
    """Draws the text of formulas. Their constants come from the values in `probe`."""

    def __init__(self, rng: Generator, probe: Columns) -> None:
        self.rng = rng
        self.probe = probe

    def choose(self, *makers: Callable[[], str]) -> str:
        return pick(self.rng, *makers)()

    def small(self) -> int:
        return int(self.rng.integers(2, 10))

    def typical(self, text: str) -> int:
        """A value from the middle of those that a number takes."""
        tree = formula.parse(text)
        values = formula.evaluate_elements(tree, self.probe)
        for name in formula.lists_read(tree):
            values = values[formula.present(name, self.probe)]
        return round(float(np.quantile(values, self.rng.uniform(0.15, 0.85))))

    def threshold(self, text: str) -> str:
        return f"{text} {pick(self.rng, '>', '>=', '<', '<=')} {self.typical(text)}"

    def rounded(self, text: str) -> str:
        most = max(2, self.typical(text) / 2)
        divisor = pick(self.rng, *(divisor for divisor in DIVISORS if divisor <= most))
        return f"{pick(self.rng, 'ceil', 'ceil', 'floor')}({text} / {divisor})"

    def capped(self, text: str) -> str:
        bound = self.typical(text)
        cap = f"min({text}, {bound})"
        return pick(self.rng, cap, cap, f"max({text}, {bound})", f"hinge({text} - {bound})")

    def element_condition(self, source: ListInput, kind: str) -> str:
        number = pick(self.rng, *source.numbers)
        if kind == "two":
            first = self.element_condition(source, self.simple_kind(source))
            second = self.element_condition(source, self.simple_kind(source))
            return f"({first} {pick(self.rng, 'and', 'and', 'or')} {second})"
        if kind == "flag":
            return pick(self.rng, "", "", "not ") + source.path(source.flag)
        if kind == "category":
            op, case = pick(self.rng, "==", "==", "!="), pick(self.rng, *source.cases)
            return f'{source.path(source.category)} {op} "{case}"'
        if kind == "column":
            return f"{source.path(number.name)} {pick(self.rng, '>', '<=')} {number.bound}"
        return self.threshold(source.path(number.name))

    def simple_kind(self, source: ListInput) -> str:
        if source.flag:
            return pick(self.rng, "flag", "category", "threshold", "column")
        return pick(self.rng, "threshold", "threshold", "column")

    def term(self, source: ListInput) -> str:
        paths = [source.path(number.name) for number in source.numbers]
        field = pick(self.rng, *paths)
        if self.rng.random() < 0.6:
            return field
        makers = [lambda: self.rounded(field), lambda: self.capped(field)]
        if len(paths) > 1:
            makers.append(lambda: " * ".join(paths))
        return self.choose(*makers)

    def aggregate(self, operation: str, filter_kind: str, lists: list[ListInput]) -> Part:
        needs_records = filter_kind in ("flag", "category")
        source = pick(self.rng, *(one for one in lists if one.flag or not needs_records))
        reads_category = source.category and self.rng.random() < CATEGORY_TERMS.get(operation, 0)
        if reads_category:
            inside = source.path(source.category)
        elif operation in CONDITIONS:
            inside = self.element_condition(source, self.simple_kind(source))
        else:
            inside = self.term(source)
        if filter_kind != "none":
            inside += f" where {self.element_condition(source, filter_kind)}"
        text = f"{operation}({inside})"
        if reads_category and operation != "count_distinct":
            return Part(f'{text} == "{pick(self.rng, *source.cases)}"', True, source)
        return Part(text, operation in ("any", "all"), source)

    def scalar(self, source: ListInput) -> str:
        """A number that needs no aggregate."""
        name = pick(self.rng, "users", "level", f"len({source.name})")
        return pick(self.rng, name, f"({self.small()} * {name})", str(self.rng.integers(20)))

    def scalar_condition(self) -> str:
        return pick(self.rng, "express", 'mode == "write"', self.threshold("users"))

    def branch(self, condition: str, one: str, other: str) -> str:
        if self.rng.random() < 0.5:
            one, other = other, one
        return f"(if {condition} then {one} else {other})"

    def as_condition(self, part: Part) -> str:
        if part.is_condition:
            return part.text
        if self.rng.random() < 0.25:
            return f"{part.text} > {pick(self.rng, 'limit', 'window', 'level')}"
        return self.threshold(part.text)

    def as_number(self, part: Part) -> str:
        if part.is_condition:
            return f"(if {part.text} then {self.scalar(part.source)} else 0)"
        return part.text

    def with_one(self, part: Part, place: str) -> str:
        if place == "alone":
            return part.text
        number, other = self.as_number(part), self.scalar(part.source)
        if place == "arithmetic":
            return pick(
                self.rng,
                f"{self.small()} * {number} + {other}",
                f"{number} + {other}",
                f"{number} * {pick(self.rng, 'users', 'level')}",
                f"{pick(self.rng, 'limit', 'users')} - {number}",
            )
        if place == "rounding":
            return self.choose(
                lambda: self.rounded(number),
                lambda: self.capped(number),
                lambda: self.capped(self.rounded(number)),
                lambda: self.rounded(f"({number} + {other})"),
                lambda: f"ceil({number} / level)",
                lambda: f"min({number}, {pick(self.rng, 'limit', 'window', 'level')})",
            )
        condition, second = self.as_condition(part), self.scalar(part.source)
        joined = f"{condition} {pick(self.rng, 'and', 'or')} {self.scalar_condition()}"
        return self.choose(
            lambda: self.branch(condition, other, second),
            lambda: self.branch(condition, other, second),
            lambda: self.branch(joined, other, second),
            lambda: self.branch(self.scalar_condition(), number, other),
        )

    def with_two(self, first: Part, second: Part, place: str) -> str:
        if second.is_condition:
            first, second = second, first
        a, b = self.as_number(first), self.as_number(second)
        if place == "alone":
            return f"{a} {pick(self.rng, '+', '-')} {b}"
        if place == "arithmetic":
            return pick(
                self.rng,
                f"{self.small()} * {a} + {b}",
                f"{a} * {b}",
                f"{a} + {b} + {self.scalar(first.source)}",
            )
        if place == "rounding":
            return self.choose(
                lambda: f"{pick(self.rng, 'min', 'max')}({a}, {b})",
                lambda: self.rounded(f"({a} + {b})"),
                lambda: f"{a} + {self.rounded(b)}",
                lambda: f"{a} + {self.capped(b)}",
            )
        one, other = self.scalar(first.source), self.scalar(second.source)
        guard = self.as_condition(first)
        both = f"{guard} {pick(self.rng, 'and', 'or')} {self.as_condition(second)}"
        return self.choose(
            lambda: self.branch(guard, b, other),
            lambda: self.branch(guard, b, other),
            lambda: self.branch(both, one, other),
            lambda: self.branch(f"{a} > {b}", one, other),
            lambda: self.branch(self.scalar_condition(), a, b),
        )

    def write(self, outline: Outline) -> str:
        parts = [
            self.aggregate(operation, kind, outline.lists)
            for operation, kind in zip(outline.operations, outline.filters)
        ]
        if len(parts) == 1:
            return self.with_one(parts[0], outline.place)
        return self.with_two(parts[0], parts[1], outline.place)


def is_category(tree: Tree, columns: Columns) -> bool:
    if isinstance(tree[0], Aggregate):
        return tree[0].operation in ("first", "last") and is_category(tree[1], columns)
    return bool(tree[0] == "str" or (tree[0] == "col" and columns[tree[1]].dtype.kind == "U"))


def simpler_forms(node: Tree, columns: Columns) -> list[Tree]:
    """What a part of a formula could be replaced with, if it did not matter."""
    op = node[0]
    if is_category(node, columns):
        return [("str", "")]
    forms: list[Tree] = [("num", 0.0)]
    if op != "num":
        forms.append(("num", 1.0))
    if isinstance(op, Aggregate):
        count = Aggregate("count", op.list_name)
        forms += [(op, node[1]), (count, ("num", 1.0), *node[2:])]
    elif op not in formula.LEAVES and op not in ("==", "!="):
        forms += node[1:]
    return [form for form in forms if form != node]


def every_part_matters(tree: Tree, columns: Columns) -> bool:
    """Whether dropping any operand, or fixing any condition, changes a twentieth of the rows."""
    truth = formula.evaluate(tree, columns)
    for node in formula.subtrees(tree):
        for other in simpler_forms(node, columns):
            changed = formula.evaluate(formula.replace(tree, node, other), columns) != truth
            if changed.mean() < MIN_SHARE:
                return False
    return True


# A second evaluator, in plain Python and for one row, gives the targets. `--learner truth` thus
# checks formula.py against it.
PLAIN_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.not_,
    "min": min,
    "max": max,
    "ceil": math.ceil,
    "floor": math.floor,
    "hinge": lambda x: max(x, 0),
    "if": lambda condition, then, otherwise: then if condition else otherwise,
}
PLAIN_AGGREGATIONS: dict[str, Callable[[list[Any]], Any]] = {
    "sum": sum,
    "count": sum,
    "min": lambda terms: min(terms, default=0),
    "max": lambda terms: max(terms, default=0),
    "any": any,
    "all": all,
    "first": lambda terms: terms[0] if terms else 0,
    "last": lambda terms: terms[-1] if terms else 0,
    "count_distinct": lambda terms: len(set(terms)),
}


def plain_function(tree: Tree) -> Callable[[Row, Any], Any]:
    """`tree` as a function of a row and the current element."""
    op = tree[0]
    if op == "col":
        name, brackets, field = tree[1].partition("[]")
        if brackets:
            return lambda row, element: element[field[1:]] if field else element
        if name.startswith("len("):
            return lambda row, element: len(row[name[4:-1]])
        return lambda row, element: row[name]
    if op in formula.LEAVES:
        return lambda row, element: tree[1]
    args = [plain_function(child) for child in tree[1:]]
    if not isinstance(op, Aggregate):
        return lambda row, element: PLAIN_OPERATORS[op](*[arg(row, element) for arg in args])

    def aggregate(row: Row, outer_element: Any) -> Any:
        chosen = row[op.list_name]
        if len(args) > 1:
            chosen = [element for element in chosen if args[1](row, element)]
        return PLAIN_AGGREGATIONS[op.operation]([args[0](row, element) for element in chosen])

    return aggregate


def truth(function: Callable[[Row, Any], Any], /, **row: Any) -> float:
    return float(function(row, None))


def dealt(rng: Generator, choices: tuple[str, ...]) -> Iterator[str]:
    """The choices in one random order after another, so that all come about equally often."""
    while True:
        yield from map(str, rng.permutation(choices))


def problems(seed: int) -> list[Problem]:
    rng = np.random.default_rng(seed)
    all_inputs = {source.name: source for source in PLAIN_LISTS + RECORD_LISTS} | SCALARS
    probe = as_columns(
        [{name: draw(rng, False) for name, draw in all_inputs.items()} for _ in range(ROWS)]
    )
    writer = Writer(rng, probe)
    operations, filters, places = (dealt(rng, it) for it in (formula.AGGREGATIONS, FILTERS, PLACES))

    def draw_problem(name: str, chosen: list[str]) -> Problem:
        while True:
            lists = [pick(rng, *PLAIN_LISTS), pick(rng, *RECORD_LISTS)]
            if (third := pick(rng, *PLAIN_LISTS, *RECORD_LISTS)) not in lists:
                lists.append(third)
            outline = Outline(chosen, [next(filters) for _ in chosen], next(places), lists)
            for _ in range(ATTEMPTS):
                text = writer.write(outline)
                tree = formula.parse(text)
                if every_part_matters(tree, probe):
                    inputs = {source.name: source for source in lists} | SCALARS
                    plain = functools.partial(truth, plain_function(tree))
                    return Problem(name, "aggregates", text, plain, inputs, rows=ROWS)

    sizes = rng.permutation([2 if i < SHARE_WITH_TWO * COUNT else 1 for i in range(COUNT)])
    return [
        draw_problem(f"aggregates-{i}", list(itertools.islice(operations, size)))
        for i, size in enumerate(sizes)
    ]


if __name__ == "__main__":
    options = arguments()
    write_suite(problems(options.seed), options)
