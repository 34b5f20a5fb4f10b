"""How the stand-in is told to behave, and what it saw."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from bench.estate import Target

LATENCY = 0.375


@dataclass(frozen=True)
class Conditions:
    latency: float = LATENCY
    throttled: frozenset[str] = frozenset()
    """Accounts that refuse each of their calls twice. Assuming their role is the hub's call."""
    hung: Target | None = None


@dataclass
class Traffic:
    """Times are seconds since the first call. What is kept by target counts EC2 calls only."""

    actions: Counter[str] = field(default_factory=Counter)
    unserved: set[str] = field(default_factory=set)
    calls: Counter[Target] = field(default_factory=Counter)
    answered_at: dict[Target, float] = field(default_factory=dict)
    """When each target gave its last reply."""
    assumed_at: list[float] = field(default_factory=list)
    most_at_once: int = 0
    """In any one target."""
    connections: int = 0
    used_connections: int = 0
    """Those that carried a call."""


def busiest(times: Iterable[float], seconds: float) -> int:
    """The most of these times that lie in any window of that length."""
    ordered = sorted(times)
    return max((bisect_right(ordered, t + seconds) - n for n, t in enumerate(ordered)), default=0)
