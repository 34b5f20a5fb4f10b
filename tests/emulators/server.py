"""What the emulators share: a server in a thread, a request log, paging and faults."""

import asyncio
import base64
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Sequence
from fnmatch import fnmatchcase
from typing import Any, Self, TypeVar

from aiohttp import web

from emulators.faults import Fault, Line
from emulators.messages import Call, Refusal, Reply

T = TypeVar("T")


class Emulator(ABC):
    """Serves on 127.0.0.1 for the length of a `with` block."""

    url: str

    def __init__(self) -> None:
        self.log: list[Call] = []
        self.latency = 0.0
        """Seconds that every request takes."""
        self.page_size: int | None = None
        """Cuts pages shorter than the client asked for, as every cloud may."""
        self.empty_pages = False
        """Starts each listing with a page that holds a token and nothing else."""
        self._faults: list[Fault] = []
        self._crashes: list[Exception] = []

    @property
    @abstractmethod
    def environment(self) -> dict[str, str]:
        """The variables that point a client here, with credentials that work."""

    @abstractmethod
    def identify(self, call: Call) -> None:
        """Fills in the operation, and who calls it where."""

    @abstractmethod
    async def perform(self, call: Call) -> Reply: ...

    @abstractmethod
    def throttled(self, call: Call) -> Reply: ...

    @abstractmethod
    def denied(self, call: Call) -> Reply: ...

    def calls(self, operation: str = "*", **fields: object) -> list[Call]:
        """The requests so far whose operation fits a glob and whose fields have these values."""
        return [call for call in self.log if _fits(call, operation, fields)]

    def on(
        self,
        operation: str = "*",
        *,
        where: Callable[[Call], bool] = lambda _: True,
        skip: int = 0,
        times: int | None = None,
        **fields: object,
    ) -> Fault:
        """A fault for requests chosen as in `calls`: all but the first `skip`, at most `times`.

        A request meets the oldest fault that strikes it, and no other.
        """
        fault = Fault(self, lambda c: _fits(c, operation, fields) and where(c), skip, times)
        self._faults.append(fault)
        return fault

    def page(self, items: Sequence[T], token: str | None, size: int) -> tuple[list[T], str | None]:
        """The page that a token stands for, and the token of the next one."""
        if not token and self.empty_pages:
            return [], _token(0)
        start = int(base64.b64decode(token).removeprefix(_TOKEN_PREFIX)) if token else 0
        end = start + min(size, self.page_size or size)
        return list(items[start:end]), _token(end) if end < len(items) else None

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._wait_for(self.start())
        return self

    def __exit__(self, *_: object) -> None:
        self._wait_for(self.stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        # The client only saw a 500 and may have retried its way past it.
        if self._crashes:
            raise ExceptionGroup("the emulator or a fault's callback failed", self._crashes)

    async def start(self) -> None:
        self._stopping = asyncio.Event()
        app = web.Application(client_max_size=256 << 20)
        app.router.add_route("*", "/{path:.*}", self._serve)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def stop(self) -> None:
        self._stopping.set()
        await self._runner.cleanup()

    def _wait_for(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _serve(self, request: web.Request) -> web.Response:
        body = await request.read()
        call = Call(
            request.method, request.path, request.raw_path, request.query, request.headers, body
        )
        try:
            self.identify(call)
            self.log.append(call)
            reply = await self._answer(call)
        except Exception as crash:
            # Stopping cuts off a long poll that is still under way.
            if not self._stopping.is_set():
                self._crashes.append(crash)
            reply = Reply(500, repr(crash).encode())
        finally:
            call.finished = time.monotonic()

        if reply is None:
            if request.transport:
                request.transport.abort()
            return web.Response()
        call.status = reply.status
        return web.Response(status=reply.status, body=reply.body, headers=reply.headers)

    async def _answer(self, call: Call) -> Reply | None:
        harmless = Fault(self, lambda _: True, 0, None)
        fault = next((fault for fault in self._faults if fault.strikes(call)), harmless)

        # Callbacks get a thread, so that they may block, or call this emulator themselves.
        if fault.on_arrival:
            await asyncio.to_thread(fault.on_arrival)
        await asyncio.sleep(self.latency + fault.seconds)
        if fault.line is Line.HANGS:
            await self._stopping.wait()
        if fault.line in (Line.HANGS, Line.LOSES_REQUEST):
            return None

        try:
            reply = fault.answer(call) if fault.answer else await self.perform(call)
        except Refusal as refusal:
            reply = refusal.reply
        if fault.on_completion:
            await asyncio.to_thread(fault.on_completion)
        return None if fault.line is Line.LOSES_REPLY else fault.replacement or reply


def _fits(call: Call, operation: str, fields: dict[str, object]) -> bool:
    return fnmatchcase(call.operation, operation) and all(
        getattr(call, name) == value for name, value in fields.items()
    )


# Encodes to "++//", which a client that forgets to escape its tokens will mangle.
_TOKEN_PREFIX = b"\xfb\xef\xff"


def _token(offset: int) -> str:
    return base64.b64encode(_TOKEN_PREFIX + str(offset).encode()).decode()
