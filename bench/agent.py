#!/usr/bin/env python3
"""What a tap costs: CPU beside HAProxy, bytes of trace, and resident memory.

Needs Linux and Debian's haproxy, nghttp2-client and nghttp2-server. Run nothing else meanwhile.
"""

from __future__ import annotations

import argparse
import contextlib
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

PROTO = """syntax = "proto3";
package shop;
enum Kind { PLAIN = 0; GIFT = 1; }
message Line { string sku = 1; int32 quantity = 2; Kind kind = 3; }
message Order { string user = 1; repeated Line lines = 2; bytes attachment = 3; }
service Shop { rpc Place(Order) returns (Order); rpc Fetch(Order) returns (Order); }
"""
CONFIG = """protos = ["shop.proto"]
[[tap]]
listen = "127.0.0.1:{listen}"
upstream = "127.0.0.1:{upstream}"
callee = "Shop"
"""
HAPROXY = """global
 nbthread 1
 maxconn 200
defaults
 mode http
 timeout connect 2s
 timeout client 30s
 timeout server 30s
listen grpc
 bind 127.0.0.1:{listen} proto h2
 server echo 127.0.0.1:{upstream} proto h2
"""
GRPC = ["-Hte: trailers", "-Hcontent-type: application/grpc"]
ECHO = ["nghttpd", "--no-tls", "-a127.0.0.1", "--echo-upload", "--trailer=grpc-status: 0"]
MIB = 1 << 20
ROUNDS = 5


@dataclass(frozen=True)
class Server:
    pid: int
    port: int

    def cpu_microseconds(self) -> float:
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(stat.read_text().split()[0]) for stat in threads) / 1000

    def peak_mebibytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


@dataclass(frozen=True)
class Figure:
    title: str
    value: float
    remark: str = ""


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def order_head(attachment: int) -> bytes:
    """A framed Order of four lines, up to the content of its attachment."""
    message = b"\x0a\x14" + b"u" * 20
    for nth in range(4):
        line = b"\x0a\x09sku-%05d" % nth
        line += (b"\x10" + varint(nth) if nth else b"") + (b"\x18\x01" if nth % 2 else b"")
        message += b"\x12" + varint(len(line)) + line
    message += b"\x1a" + varint(attachment)
    return b"\0" + (len(message) + attachment).to_bytes(4) + message


def write_order(path: Path, attachment: int) -> Path:
    with path.open("wb") as file:
        file.truncate(file.write(order_head(attachment)) + attachment)
    return path


def write_long_order(path: Path, lines: int) -> Path:
    """Writes a framed Order whose lines have four bytes each."""
    message = b"\x12\x02\x10\x01" * lines
    path.write_bytes(b"\0" + len(message).to_bytes(4) + message)
    return path


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def serving(command: list[str], port: int, folder: Path) -> Iterator[Server]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet) as process:
        try:
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                if process.poll() is not None:
                    sys.exit(f"{command[0]} did not start")
                time.sleep(0.02)
            yield Server(process.pid, port)
        finally:
            process.terminate()


def load(server: Server, calls: int, body: Path) -> float:
    """Sends calls over four connections, eight at a time on each. Returns CPU µs per call."""
    before = server.cpu_microseconds()
    url = f"http://127.0.0.1:{server.port}/shop.Shop/Place"
    command = ["h2load", f"-n{calls}", "-c4", "-m8", f"-d{body}", *GRPC, url]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if not re.search(rf"\b{calls} succeeded", said):
        sys.exit(f"calls failed on port {server.port}:\n{said}")
    return (server.cpu_microseconds() - before) / calls


class Bench:
    def __init__(self, seffer: Path, folder: Path, echo: int) -> None:
        self.seffer, self.folder, self.echo = str(seffer), folder, echo
        self.trace = folder / "calls.trace"
        self.small = write_order(folder / "small", 10)

    def tap(self) -> contextlib.AbstractContextManager[Server]:
        port = free_port()
        (self.folder / "seffer.toml").write_text(CONFIG.format(listen=port, upstream=self.echo))
        command = [self.seffer, "record", "seffer.toml", "-o", str(self.trace), "--force"]
        return serving(command, port, self.folder)

    def haproxy(self) -> contextlib.AbstractContextManager[Server]:
        port = free_port()
        (self.folder / "haproxy.cfg").write_text(HAPROXY.format(listen=port, upstream=self.echo))
        return serving(["haproxy", "-db", "-f", "haproxy.cfg"], port, self.folder)

    def unrecorded(self, title: str, calls: int) -> Figure:
        said = subprocess.check_output([self.seffer, "inspect", self.trace], text=True)
        return Figure(f"{title}: calls unrecorded", calls - int(said.split()[0]))

    def cpu(self, title: str, body: Path, calls: int) -> Iterator[Figure]:
        with self.tap() as tap, self.haproxy() as peer:
            pairs = [(load(tap, calls, body), load(peer, calls, body)) for _ in range(ROUNDS)]
        ours, theirs = map(median, zip(*pairs, strict=True))
        ratio = median(a / b for a, b in pairs)
        remark = f"{ours:.1f} µs a call, HAProxy {theirs:.1f} µs"
        yield Figure(f"{title}: CPU, times HAProxy's", ratio, remark)
        yield self.unrecorded(title, ROUNDS * calls)

    def long_run(self, calls: int) -> Iterator[Figure]:
        title = f"{calls:,} calls of 100 B"
        with self.tap() as tap:
            load(tap, calls, self.small)
            yield Figure(f"{title}: peak MiB", tap.peak_mebibytes())
        yield Figure(f"{title}: bytes of trace each", self.trace.stat().st_size / calls)
        yield self.unrecorded(title, calls)

    def slow_reader(self) -> Iterator[Figure]:
        (self.folder / "shop.Shop").mkdir()
        size = write_order(self.folder / "shop.Shop" / "Fetch", 1024 * MIB).stat().st_size
        with self.tap() as tap:
            # With the widest windows, only the tap's own restraint bounds what it holds.
            url = f"http://127.0.0.1:{tap.port}/shop.Shop/Fetch"
            command = ["nghttp", "-w30", "-W30", *GRPC, url]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
                assert client.stdout is not None
                time.sleep(3)
                while chunk := client.stdout.read(MIB):
                    size -= len(chunk)
                    time.sleep(0.005)
            yield Figure("1 GiB to a slow reader: peak MiB", tap.peak_mebibytes())
        yield Figure("1 GiB to a slow reader: bytes lost", abs(size))
        yield self.unrecorded("1 GiB to a slow reader", 1)

    def figures(self) -> Iterator[Figure]:
        yield from self.cpu("100 B", self.small, 30_000)
        yield from self.cpu("64 KiB", write_order(self.folder / "large", 65_536), 2_000)
        yield from self.cpu("64 KiB of lines", write_long_order(self.folder / "long", 16_384), 500)
        yield from self.slow_reader()
        yield from self.long_run(2_000_000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seffer", default="target/release/seffer", type=Path)
    seffer, port = parser.parse_args().seffer.resolve(), free_port()
    with tempfile.TemporaryDirectory() as name, serving([*ECHO, str(port)], port, Path(name)):
        (Path(name) / "shop.proto").write_text(PROTO)
        for figure in Bench(seffer, Path(name), port).figures():
            print(f"{figure.title:48}{figure.value:8.3g}  {figure.remark}", flush=True)


if __name__ == "__main__":
    main()
