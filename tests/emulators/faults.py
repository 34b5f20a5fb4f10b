"""What a test can make go wrong with a request."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol, Self

from emulators.messages import Call, Refusal, Reply


class Errors(Protocol):
    """The two refusals that every cloud has, each in its own words."""

    def throttled(self, call: Call) -> Reply: ...

    def denied(self, call: Call) -> Reply: ...


class Line(Enum):
    """What happens to the connection."""

    WORKS = auto()
    HANGS = auto()
    LOSES_REQUEST = auto()
    LOSES_REPLY = auto()


@dataclass
class Fault:
    """Made by `Emulator.on`. Its methods say what happens, and can be chained."""

    errors: Errors
    matches: Callable[[Call], bool]
    skip: int
    times: int | None

    hits: int = 0
    """How many requests it has struck."""
    seconds: float = 0
    line: Line = Line.WORKS
    answer: Callable[[Call], Reply] | None = None
    replacement: Reply | None = None
    on_arrival: Callable[[], object] | None = None
    on_completion: Callable[[], object] | None = None

    def reply(self, reply: Reply | Refusal | Callable[[Call], Reply]) -> Self:
        """Answers with this instead of performing the request."""
        if callable(reply):
            self.answer = reply
        else:
            fixed = reply.reply if isinstance(reply, Refusal) else reply
            self.answer = lambda _: fixed
        return self

    def throttle(self) -> Self:
        return self.reply(self.errors.throttled)

    def deny(self) -> Self:
        return self.reply(self.errors.denied)

    def delay(self, seconds: float) -> Self:
        self.seconds = seconds
        return self

    def hang(self) -> Self:
        """Keeps the connection open and never answers."""
        self.line = Line.HANGS
        return self

    def lose_request(self) -> Self:
        """Closes the connection without performing the request."""
        self.line = Line.LOSES_REQUEST
        return self

    def lose_reply(self) -> Self:
        """Performs the request, then closes the connection."""
        self.line = Line.LOSES_REPLY
        return self

    def replace_reply(self, reply: Reply) -> Self:
        """Performs the request, then answers with this, as a proxy that gave up waiting does."""
        self.replacement = reply
        return self

    def before(self, callback: Callable[[], object]) -> Self:
        """Calls back while the request waits to be performed."""
        self.on_arrival = callback
        return self

    def after(self, callback: Callable[[], object]) -> Self:
        """Calls back once the request is performed, while the client waits for the reply."""
        self.on_completion = callback
        return self

    def lift(self) -> None:
        self.times = self.hits

    def strikes(self, call: Call) -> bool:
        if self.hits == self.times or not self.matches(call):
            return False
        if self.skip:
            self.skip -= 1
            return False
        self.hits += 1
        return True
