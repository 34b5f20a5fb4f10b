"""What Linux says of the benchmark's own processes."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class _Stat(NamedTuple):
    pid: int
    parent: int
    group: int
    cpu: float
    children_cpu: float


def own_cpu() -> float:
    """CPU seconds of this process and its living children: the servers, wherever they run."""
    return time.process_time() + sum(stat.cpu for stat in _stats() if stat.parent == os.getpid())


def children_cpu(pid: int) -> float:
    """CPU seconds of the children that a process has waited for. It may be a zombie itself."""
    return sum(stat.children_cpu for stat in _stats() if stat.pid == pid)


def cpu(pid: int) -> float:
    """CPU seconds of a living process. Linux counts whole ticks, so this rounds up."""
    return sum(stat.cpu for stat in _stats() if stat.pid == pid) + 1 / os.sysconf("SC_CLK_TCK")


def peak_mib(pid: int) -> float:
    return _mib(pid, "status", "VmHWM")


def resident_mib(pid: int) -> float:
    return _mib(pid, "status", "VmRSS")


def group_mib(group: int) -> float:
    """The memory of a process group, counting a page that its members share once."""
    return sum(_mib(stat.pid, "smaps_rollup", "Pss") for stat in _stats() if stat.group == group)


def _mib(pid: int, file: str, field: str) -> float:
    with suppress(OSError):
        if found := re.search(rf"^{field}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M):
            return int(found[1]) / 1024
    return 0


def _stats() -> Iterator[_Stat]:
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            seconds = [int(ticks) / os.sysconf("SC_CLK_TCK") for ticks in fields[11:15]]
            yield _Stat(
                int(pid), int(fields[1]), int(fields[2]), sum(seconds[:2]), sum(seconds[2:])
            )
