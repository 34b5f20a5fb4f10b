"""The stand-in's process: just enough HTTP/1.1 and TLS, straight on asyncio's transports."""

import asyncio
import gc
import re
import resource
import ssl
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from multiprocessing.connection import Connection
from pathlib import Path
from typing import cast
from urllib.parse import parse_qsl

from bench.ec2.replies import Replies, error
from bench.ec2.traffic import Conditions, Traffic
from bench.estate import Estate, Target

_LARGEST_RECORD = 16_384
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
_SIGNATURE = re.compile(rb"Credential=[A-Z]+(\d{12})/\d+/([^/]+)/([^/]+)/")
_THROTTLED = error(HTTPStatus.SERVICE_UNAVAILABLE, "RequestLimitExceeded")
_UNSERVED = error(HTTPStatus.BAD_REQUEST, "InvalidAction")
_UNSIGNED = error(HTTPStatus.UNAUTHORIZED, "AuthFailure")


class _Run:
    """The calls of one measurement. A late reply is booked to the run that asked for it."""

    def __init__(self, replies: Replies, conditions: Conditions) -> None:
        self.traffic = Traffic()
        self._replies = replies
        self._conditions = conditions
        self._started: float | None = None
        self._open: Counter[Target] = Counter()
        self._attempts: Counter[tuple[Target, bytes]] = Counter()

    def call(self, head: bytes, body: bytes, client: "_Client") -> None:
        if not (signature := _SIGNATURE.search(head)):
            self.traffic.unserved.add("an unsigned request")
            client.send(_UNSIGNED)
            return
        account, region, service = map(bytes.decode, signature.groups())
        target, params = Target(account, region), dict(parse_qsl(body.decode()))
        action, now = params.get("Action", service), self._now()

        self.traffic.actions[action] += 1
        if action == "AssumeRole":
            self.traffic.assumed_at.append(now)
        if not (reply := self._replies.to(target, params)):
            self.traffic.unserved.add(action)
            reply = _UNSERVED

        if service == "ec2":
            self._call_ec2(target, _THROTTLED if self._throttles(target, body) else reply, client)
        else:
            self._later(lambda: client.send(reply))

    def _call_ec2(self, target: Target, reply: bytes, client: "_Client") -> None:
        self.traffic.calls[target] += 1
        self._open[target] += 1
        self.traffic.most_at_once = max(self.traffic.most_at_once, self._open[target])

        def end() -> None:
            self._open[target] -= 1

        def answer() -> None:
            end()
            self.traffic.answered_at[target] = self._now()
            client.send(reply)

        if target == self._conditions.hung:
            client.on_close = end
        else:
            self._later(answer)

    def _throttles(self, target: Target, body: bytes) -> bool:
        if target.account not in self._conditions.throttled:
            return False
        self._attempts[target, body] += 1
        return self._attempts[target, body] % 3 != 0

    def _later(self, work: Callable[[], None]) -> None:
        asyncio.get_running_loop().call_later(self._conditions.latency, work)

    def _now(self) -> float:
        now = time.monotonic()
        self._started = self._started or now
        return now - self._started


class _Client(asyncio.Protocol):
    def __init__(self, current_run: Callable[[], _Run]) -> None:
        self.on_close: Callable[[], None] = lambda: None
        self._current_run = current_run
        self._received = b""
        self._is_used = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._current_run().traffic.connections += 1

    def connection_lost(self, exc: Exception | None) -> None:
        self.on_close()

    def data_received(self, data: bytes) -> None:
        # No AWS client pipelines, so the buffer never holds more than one request.
        self._received += data
        head, blank_line, body = self._received.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        if blank_line and len(body) >= (int(length[1]) if length else 0):
            self._received = b""
            run = self._current_run()
            if not self._is_used:
                self._is_used = True
                run.traffic.used_connections += 1
            run.call(head, body, self)

    def send(self, reply: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(reply)


class _TlsClient(_Client):
    """asyncio's own TLS would clear a buffer of 256 KiB for every connection."""

    def __init__(self, current_run: Callable[[], _Run], context: ssl.SSLContext) -> None:
        super().__init__(current_run)
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)

    def data_received(self, data: bytes) -> None:
        self._incoming.write(data)
        # Reading also carries the handshake forward.
        with suppress(ssl.SSLWantReadError):
            while self._incoming.pending and (plain := self._tls.read(_LARGEST_RECORD)):
                super().data_received(plain)
        super().send(self._outgoing.read())

    def send(self, reply: bytes) -> None:
        if not self._transport.is_closing():
            self._tls.write(reply)
            super().send(self._outgoing.read())


def _tls_context(certificate: Path) -> ssl.SSLContext:
    """No HTTP/2, which the models of EC2 and STS do not name, and at worst no resumption."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.set_alpn_protocols(["http/1.1"])
    context.num_tickets = 0
    # Some systems prefer P-384, with which a handshake costs the server five times as much.
    context.set_ecdh_curve("X25519")
    return context


def serve(estate: Estate, certificate: Path | None, control: Connection) -> None:
    """Sends its port, then answers each message with the traffic, until `control` closes.

    A message that is a `Conditions` starts a new run. With a certificate, it speaks TLS.
    """
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    replies = Replies(estate)
    # A collection that walked the whole estate would stall every reply.
    gc.freeze()
    asyncio.run(_serve(replies, _tls_context(certificate) if certificate else None, control))


async def _serve(replies: Replies, tls: ssl.SSLContext | None, control: Connection) -> None:
    loop = asyncio.get_running_loop()
    run = _Run(replies, Conditions())

    def accept() -> _Client:
        return _TlsClient(lambda: run, tls) if tls else _Client(lambda: run)

    server = await loop.create_server(accept, "127.0.0.1", 0, backlog=16384)
    control.send(server.sockets[0].getsockname()[1])
    while True:
        try:
            message = await asyncio.to_thread(control.recv)
        except EOFError:
            return
        if isinstance(message, Conditions):
            run = _Run(replies, message)
        control.send(run.traffic)
