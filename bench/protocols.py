#!/usr/bin/env python3
"""The CPU time of a tap for HTTP/1, Redis and PostgreSQL, beside HAProxy forwarding the same calls.

Needs Linux and Debian's haproxy, nghttp2-client, redis and postgresql. Run nothing else meanwhile.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from agent import ROUNDS, Server, free_port, serving

HAPROXY = """global
 nbthread 1
 maxconn 200
defaults
 mode {mode}
 timeout connect 2s
 timeout client 30s
 timeout server 30s
listen calls
 bind 127.0.0.1:{listen}
 {action}
"""
# This has just over 1 KiB as JSON.
ORDER = {
    "user": "u" * 20,
    "lines": [{"sku": f"sku-{nth:05}", "quantity": nth, "kind": "gift"} for nth in range(19)],
}
CALLS = 28_000
CALLERS = 4
# The script of pgbench has this many statements.
STATEMENTS = 7


@dataclass(frozen=True)
class Case:
    title: str
    protocol: str
    # Runs the server on a port, with its files in a folder.
    serve: Callable[[int, Path], contextlib.AbstractContextManager[Server]]
    # The command that makes CALLS calls to a port.
    client: Callable[[int], str]


def haproxy(
    mode: str, action: str, port: int, folder: Path
) -> contextlib.AbstractContextManager[Server]:
    config = folder / f"{port}.cfg"
    config.write_text(HAPROXY.format(mode=mode, listen=port, action=action))
    return serving(["haproxy", "-db", "-f", str(config)], port, folder)


def http_server(port: int, folder: Path) -> contextlib.AbstractContextManager[Server]:
    (folder / "order.json").write_text(json.dumps(ORDER))
    action = "http-request return content-type application/json file order.json"
    return haproxy("http", f"option http-buffer-request\n {action}", port, folder)


def redis_server(port: int, folder: Path) -> contextlib.AbstractContextManager[Server]:
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    return serving(command, port, folder)


@contextlib.contextmanager
def postgres_server(port: int, folder: Path) -> Iterator[Server]:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    user = []
    if os.getuid() == 0:
        # PostgreSQL refuses to run as root.
        shutil.chown(folder, "postgres")
        user = ["setpriv", "--reuid=postgres"]
    run([*user, str(programs / "initdb"), "-N", "-Ddata", "-Upostgres", "-Atrust"], folder)
    settings = ["-Ddata", f"-p{port}", "-h127.0.0.1", f"-k{folder}", "-cfsync=off"]
    with serving([*user, str(programs / "postgres"), *settings], port, folder) as server:
        while subprocess.run(["pg_isready", "-qh127.0.0.1", f"-p{port}"], check=False).returncode:
            pass
        run(["pgbench", "-i", "-h127.0.0.1", f"-p{port}", "-Upostgres"], folder)
        yield server


def pgbench(mode: str) -> Case:
    options = f"-n -M{mode} -c{CALLERS} -t{CALLS // CALLERS // STATEMENTS} -Upostgres"
    return Case(
        f"pgbench, {mode}",
        "postgres",
        postgres_server,
        lambda port: f"pgbench {options} -h127.0.0.1 -p{port}",
    )


def redis_benchmark(depth: int) -> Case:
    options = f"-q -t set,get -n {CALLS // 2} -c {CALLERS} -P {depth}"
    return Case(
        f"redis-benchmark, {depth} at once",
        "redis",
        redis_server,
        lambda port: f"redis-benchmark {options} -p {port}",
    )


def h2load(port: int) -> str:
    body = "-dorder.json -Hcontent-type:application/json"
    return f"h2load --h1 -n{CALLS} -c{CALLERS} {body} http://127.0.0.1:{port}/orders"


CASES = [
    Case("HTTP/1.1, 1 KiB of JSON each way", "http", http_server, h2load),
    pgbench("simple"),
    pgbench("prepared"),
    redis_benchmark(1),
    redis_benchmark(16),
]


def run(command: list[str], folder: Path) -> str:
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def measure(case: Case, seffer: str, folder: Path) -> str:
    def cost(server: Server) -> float:
        before = server.cpu_microseconds()
        run(case.client(server.port).split(), folder)
        return (server.cpu_microseconds() - before) / CALLS

    upstream, tap_port, peer_port = free_port(), free_port(), free_port()
    record = [seffer, "record", "-o", "calls.trace", "--protocol", case.protocol]
    record += ["--listen", f"127.0.0.1:{tap_port}", "--upstream", f"127.0.0.1:{upstream}"]
    mode = "http" if case.protocol == "http" else "tcp"
    with (
        case.serve(upstream, folder),
        serving(record, tap_port, folder) as tap,
        haproxy(mode, f"server upstream 127.0.0.1:{upstream}", peer_port, folder) as peer,
    ):
        pairs = [(cost(tap), cost(peer)) for _ in range(ROUNDS)]
    ours, theirs = map(median, zip(*pairs, strict=True))
    ratio = median(a / b for a, b in pairs)
    recorded = run([seffer, "inspect", "calls.trace"], folder).split()[0]
    return (
        f"{ratio:5.2f} times HAProxy's CPU: {ours:.1f} µs a call, HAProxy {theirs:.1f} µs; "
        f"{recorded} calls recorded of {ROUNDS * CALLS} and the clients' own"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seffer", default="target/release/seffer", type=Path)
    seffer = str(parser.parse_args().seffer.resolve())
    os.environ.update(PGSSLMODE="disable", PGDATABASE="postgres")
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            print(f"{case.title:34}{measure(case, seffer, Path(folder))}", flush=True)


if __name__ == "__main__":
    main()
