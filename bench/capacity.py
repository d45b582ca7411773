#!/usr/bin/env python3
"""Whether seffer finds the limits of live servers through taps, and only where there are any.

A server with a limit is recorded at 60% of what a closed loop gets out of it, and the model is asked
about 80%. Needs Linux and Debian's postgresql. Run nothing else meanwhile.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent import free_port, serving
from protocols import postgres_server, run

BENCH = Path(__file__).resolve().parent
CONFIG = """[[tap]]
listen = "127.0.0.1:{listen}"
upstream = "127.0.0.1:{upstream}"
callee = "Front"
openapi = "api.json"
{pid}
[[workload]]
operation = "GET /work"
fields = {{ "query.size" = {{ min = 1, max = 40 }}, "query.id" = {{ min = 1, max = 1000000 }} }}
"""
INNER_TAP = """[[tap]]
listen = "127.0.0.1:{listen}"
upstream = "127.0.0.1:{upstream}"
caller = "Front"
callee = "Back"
protocol = "{protocol}"
"""
PARAMETERS = [
    {"name": name, "in": "query", "required": True, "schema": {"type": "integer"}}
    for name in ("size", "id")
]
API = {"openapi": "3.0.0", "paths": {"/work": {"get": {"parameters": PARAMETERS}}}}
RECORDED, ASKED = 0.6, 0.8
USERS = 24
# The rate at which a server without a limit is recorded.
UNLIMITED_RATE = 150
MAX_RATE_ERROR, MAX_MEAN_ERROR = 0.1, 0.25


@dataclass(frozen=True)
class Case:
    server: str
    # The right answers; none for a server without a limit.
    limits: tuple[str, ...] = ()
    # The protocol of its callee, if it has one.
    callee: str | None = None
    # Whether another process keeps a core busy.
    is_disturbed: bool = False

    @property
    def name(self) -> str:
        return self.server + "-disturbed" * self.is_disturbed


CASES = [
    Case("2-workers", ("2 workers",)),
    Case("4-workers-calling", ("4 workers",), "http"),
    Case("8-workers", ("8 workers",)),
    Case("one-thread", ("1 worker", "1 core")),
    Case("gunicorn", ("3 workers",)),
    Case("postgres-pool", ("4 connections to Back",), "postgres"),
    *(
        Case(server, (), "http" if "calling" in server else None, is_disturbed)
        for is_disturbed in (False, True)
        for server in ("constant", "exponential", "by-size", "threads", "threads-calling")
    ),
]


def server_command(server: str, port: int, callee: int = 0) -> list[str]:
    if server == "gunicorn":
        options = ["--workers=3", f"--bind=127.0.0.1:{port}", f"--pythonpath={BENCH}"]
        return [sys.executable, "-m", "gunicorn", *options, "capacity_servers:application"]
    return [sys.executable, str(BENCH / "capacity_servers.py"), server, str(port), str(callee)]


@contextlib.contextmanager
def busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


@dataclass(frozen=True)
class System:
    """A running server, and the config of its taps."""

    seffer: str
    folder: Path
    seconds: int

    def drive(self, trace: str, seconds: int, *load: object) -> Any:
        """Sends a load through the taps, and returns what `drive` measured."""
        record = [self.seffer, "record", "seffer.toml", "--force", "-o", trace, "--"]
        drive = [self.seffer, "drive", "seffer.toml", "--json", "--warm-up=1s", f"--for={seconds}s"]
        return json.loads(run([*record, *drive, *map(str, load)], self.folder))["workloads"][0]

    def predict(self, rate: float) -> Any:
        run([self.seffer, "learn", "calls.trace", "--force", "-o", "model.json"], self.folder)
        ask = ["predict", "model.json", "Front:GET /work", f"--rate={rate}", "--json"]
        return json.loads(run([self.seffer, *ask], self.folder))


def start(case: Case, folder: Path, stack: contextlib.ExitStack) -> None:
    """Starts the servers of `case`, and writes the config of their taps."""
    front, back, inner = free_port(), free_port(), free_port()
    if case.callee == "postgres":
        data = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(postgres_server(back, data))
    elif case.callee:
        stack.enter_context(serving(server_command("constant", back), back, folder))
    server = stack.enter_context(serving(server_command(case.server, front, inner), front, folder))
    if case.is_disturbed:
        stack.enter_context(busy_core())
    # Without CPU readings, nothing but the times can refute a false limit.
    pid = f"pid = {server.pid}" if case.server == "one-thread" else ""
    config = CONFIG.format(listen=free_port(), upstream=front, pid=pid)
    if case.callee:
        config += INNER_TAP.format(listen=inner, upstream=back, protocol=case.callee)
    (folder / "seffer.toml").write_text(config)
    (folder / "api.json").write_text(json.dumps(API))


def limits_in(answer: Any) -> list[str]:
    if answer["max_rate"] is None:
        return []
    return [component["limit"] for component in answer["components"].values() if component["limit"]]


def judge_unlimited(system: System) -> tuple[bool, str]:
    system.drive("calls.trace", system.seconds // 2, "--rate", UNLIMITED_RATE)
    answer = system.predict(UNLIMITED_RATE)
    found = limits_in(answer)
    return not found, ", ".join(found) or f"no limit up to {answer['seen_at_once']} at a time"


def judge_limited(case: Case, system: System) -> tuple[bool, str]:
    # Little's law is free of the time in which the loop fills and drains.
    greatest = (
        USERS / system.drive("closed.trace", system.seconds // 3, "-c", USERS)["mean_seconds"]
    )
    system.drive("calls.trace", system.seconds, "--rate", RECORDED * greatest)
    measured = system.drive("asked.trace", system.seconds, "--rate", ASKED * greatest, "--seed=2")
    # A short run of random arrivals misses its rate by a few percent, which a queue magnifies.
    answer = system.predict(measured["per_second"])
    found, rate, mean = limits_in(answer), answer["max_rate"] or 0, answer["seconds"] or 0
    rate_error, mean_error = rate / greatest - 1, mean / measured["mean_seconds"] - 1
    is_right = len(found) == 1 and found[0] in case.limits
    is_near = abs(rate_error) <= MAX_RATE_ERROR and abs(mean_error) <= MAX_MEAN_ERROR
    predicted = f"{1000 * mean:.1f} ms" if mean else "unbounded"
    # The speed of a shared machine's cores varies too much for its times to be judged.
    return is_right and (is_near or case.server == "one-thread"), (
        f"{', '.join(found) or 'no limit'}; at most {rate:.1f}/s, measured {greatest:.1f} "
        f"({rate_error:+.0%}); mean {predicted}, measured "
        f"{1000 * measured['mean_seconds']:.1f}" + (f" ({mean_error:+.0%})" if mean else "")
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="the names of cases; by default, all")
    parser.add_argument("--seffer", default="target/release/seffer", type=Path)
    parser.add_argument("--seconds", default=12, type=int, help="the length of a recording")
    parser.add_argument("--keep", type=Path, help="leave traces and models in this folder")
    args = parser.parse_args()
    if unknown := set(args.cases) - {case.name for case in CASES}:
        parser.error(f"there is no case {unknown.pop()}")
    os.environ.update(PGSSLMODE="disable", PGDATABASE="postgres")
    verdicts = []
    for case in (case for case in CASES if case.name in args.cases or not args.cases):
        with contextlib.ExitStack() as stack:
            folder = (
                args.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
            ) / case.name
            folder.mkdir(parents=True, exist_ok=True)
            start(case, folder, stack)
            system = System(str(args.seffer.resolve()), folder, args.seconds)
            passed, text = judge_limited(case, system) if case.limits else judge_unlimited(system)
        print(f"{'ok  ' if passed else 'FAIL'} {case.name:26}{text}", flush=True)
        verdicts.append(passed)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
