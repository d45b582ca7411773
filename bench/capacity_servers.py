#!/usr/bin/env python3
"""Small HTTP servers with and without a limit, for capacity.py."""

from __future__ import annotations

import argparse
import asyncio
import hashlib
import http.client
import random
import threading
import time
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import psycopg_pool

REPLY = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 2\r\n\r\n{}"
connections = threading.local()


@dataclass(frozen=True)
class Request:
    size: int
    id: str
    baggage: str

    @staticmethod
    def parse(target: str, baggage: str) -> Request:
        query = parse_qs(urlsplit(target).query)
        return Request(int(query["size"][0]), query["id"][0], baggage)


def serve_in_event_loop(port: int, handle: Callable[[Request], Awaitable[object]]) -> None:
    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = dict(line.split(": ", 1) for line in lines)
                await handle(Request.parse(first.split()[1], headers.get("baggage", "")))
                writer.write(REPLY)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def run() -> None:
        await (await asyncio.start_server(converse, "127.0.0.1", port)).serve_forever()

    asyncio.run(run())


def serve_in_pool(port: int, workers: int, handle: Callable[[Request], object]) -> None:
    pool = ThreadPoolExecutor(workers)
    serve_in_event_loop(port, lambda request: asyncio.wrap_future(pool.submit(handle, request)))


def serve_in_threads(port: int, handle: Callable[[Request], object]) -> None:
    """Each connection has a thread of its own."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self) -> None:
            handle(Request.parse(self.path, self.headers.get("baggage", "")))
            self.wfile.write(REPLY)

    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()


def call_between_sleeps(port: int, request: Request) -> None:
    if not hasattr(connections, "callee"):
        connections.callee = http.client.HTTPConnection("127.0.0.1", port)
    time.sleep(0.005)
    target = f"/work?size={request.size}&id={request.id}"
    connections.callee.request("GET", target, headers={"baggage": request.baggage})
    connections.callee.getresponse().read()
    time.sleep(0.005)


async def compute(_: Request) -> None:
    hashlib.pbkdf2_hmac("sha256", b"", b"", 25_000)


def serve_with_database(port: int, database: int) -> None:
    address = f"host=127.0.0.1 port={database} user=postgres sslmode=disable"
    pool = psycopg_pool.ConnectionPool(address, min_size=4, kwargs={"autocommit": True}, open=True)

    def handle(request: Request) -> None:
        time.sleep(0.005)
        with pool.connection() as connection:
            connection.execute("SELECT %s::text, pg_sleep(0.02 + random() / 50)", [request.id])
        time.sleep(0.005)

    serve_in_threads(port, handle)


def application(
    _: object, begin: Callable[[str, list[tuple[str, str]]], object]
) -> Iterable[bytes]:
    """What gunicorn serves."""
    time.sleep(random.uniform(0.02, 0.05))
    begin("200 OK", [("content-type", "application/json"), ("content-length", "2")])
    return [b"{}"]


# Each is given its own port, and that of its callee.
SERVERS: dict[str, Callable[[int, int], None]] = {
    "2-workers": lambda port, _: serve_in_pool(port, 2, lambda _: time.sleep(0.03)),
    "4-workers-calling": lambda port, callee: serve_in_pool(
        port, 4, lambda request: call_between_sleeps(callee, request)
    ),
    "8-workers": lambda port, _: serve_in_pool(
        port, 8, lambda request: time.sleep(0.03 + request.size / 1000)
    ),
    "one-thread": lambda port, _: serve_in_event_loop(port, compute),
    "postgres-pool": serve_with_database,
    "constant": lambda port, _: serve_in_event_loop(port, lambda _: asyncio.sleep(0.03)),
    "exponential": lambda port, _: serve_in_event_loop(
        port, lambda _: asyncio.sleep(random.expovariate(1 / 0.03))
    ),
    "by-size": lambda port, _: serve_in_event_loop(
        port, lambda request: asyncio.sleep(request.size / 1000)
    ),
    "threads": lambda port, _: serve_in_threads(port, lambda _: time.sleep(0.01)),
    "threads-calling": lambda port, callee: serve_in_threads(
        port, lambda request: call_between_sleeps(callee, request)
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", choices=SERVERS)
    parser.add_argument("port", type=int)
    parser.add_argument("callee", type=int, nargs="?", default=0)
    args = parser.parse_args()
    SERVERS[args.server](args.port, args.callee)


if __name__ == "__main__":
    main()
