#!/usr/bin/env python3
"""The memory and time that `seffer import` takes for 1 GiB of spans, in each format.

The time is beside that of `gzip -1` on the same file.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from agent import MIB, varint

EPOCH = 1_700_000_000_000_000
# Its trace, its id, its parent's, and its start and duration in microseconds.
Span = tuple[int, int, int, int, int]


def spans(request: int) -> Iterator[Span]:
    """A request with nine calls. The traces' ids are in no order."""
    trace, start = (
        (request + 1) * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128,
        EPOCH + 900 * request,
    )
    yield trace, 1, 0, start, 800
    yield from ((trace, 2 + nth, 1, start + 80 * nth + 10, 50) for nth in range(9))


def otlp(request: int) -> bytes:
    return ",".join(
        f'{{"traceId":"{trace:032x}","spanId":"{own:016x}","parentSpanId":"{parent:016x}",'
        f'"kind":{3 if parent else 2},"name":"a.Tier{parent}/Get",'
        f'"startTimeUnixNano":"{start}000","endTimeUnixNano":"{start + length}000"}}'
        for trace, own, parent, start, length in spans(request)
    ).encode()


def jaeger(request: int) -> bytes:
    listed = [
        {"traceID": f"{trace:x}", "spanID": f"{own:x}", "operationName": f"/a.Tier{parent}/Get"}
        | {"references": [{"refType": "CHILD_OF", "spanID": f"{parent:x}"}][:parent]}
        | {"tags": [{"key": "span.kind", "value": "client" if parent else "server"}]}
        | {"startTime": start, "duration": length, "processID": "p"}
        for trace, own, parent, start, length in spans(request)
    ]
    return json.dumps({"spans": listed, "processes": {"p": {"serviceName": "front"}}}).encode()


def zipkin(request: int) -> bytes:
    return ",".join(
        f'{{"traceId":"{trace:032x}","id":"{own:016x}","parentId":"{parent:016x}",'
        f'"kind":"{"CLIENT" if parent else "SERVER"}","name":"a.Tier{parent}/Get",'
        f'"timestamp":{start},"duration":{length},"localEndpoint":{{"serviceName":"front"}}}}'
        for trace, own, parent, start, length in spans(request)
    ).encode()


def protobuf(request: int) -> bytes:
    def field(number: int, body: bytes) -> bytes:
        return bytes([number << 3 | 2]) + varint(len(body)) + body

    listed = (
        field(1, trace.to_bytes(16)) + field(2, own.to_bytes(8)) + field(4, parent.to_bytes(8))
        + field(5, b"a.Tier%d/Get" % parent) + bytes([0x30, 3 if parent else 2])
        + b"\x39" + (1000 * start).to_bytes(8, "little")
        + b"\x41" + (1000 * (start + length)).to_bytes(8, "little")
        for trace, own, parent, start, length in spans(request)
    )  # fmt: skip
    return field(1, field(2, b"".join(field(2, span) for span in listed)))


# What stands before, for each request, between them, and after.
FORMATS: dict[str, tuple[bytes, Callable[[int], bytes], bytes, bytes]] = {
    "OTLP JSON": (
        b'{"resourceSpans":[{"resource":{},"scopeSpans":[{"spans":[',
        otlp,
        b",",
        b"]}]}]}",
    ),
    "Jaeger": (b'{"data":[', jaeger, b",", b"]}"),
    "Zipkin": (b"[", zipkin, b",", b"]"),
    "OTLP protobuf": (b"", protobuf, b"", b""),
}


def measure(command: list[str | Path]) -> tuple[float, int]:
    """Its seconds and its peak memory."""
    start = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return time.monotonic() - start, usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seffer", default="target/release/seffer", type=Path)
    parser.add_argument("--mib", default=1024, type=int)
    args = parser.parse_args()
    for name, (head, body, comma, tail) in FORMATS.items():
        with tempfile.TemporaryDirectory() as folder:
            source, requests = Path(folder, "spans"), 1
            with source.open("wb") as file:
                size = file.write(head + body(0))
                while size < args.mib * MIB:
                    size, requests = size + file.write(comma + body(requests)), requests + 1
                file.write(tail)
            seconds, peak = measure([args.seffer, "import", source, "-o", Path(folder, "trace")])
            peer, _ = measure(["gzip", "-1c", source])
        figures = f"{peak / MIB:.0f} MiB, {seconds:.1f} s, {seconds / peer:.1f} times gzip's"
        print(f"{name}: {10 * requests} spans, {figures}", flush=True)


if __name__ == "__main__":
    main()
