"""Runs a command and says what it cost."""

import json
import os
import resource
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import median
from typing import Any

from bench import processes
from harness import find_program

PATIENCE = 900
"""Seconds after which any run is given up."""


class Failure(Exception):
    """A run went wrong or gave a wrong answer, so its figures mean nothing."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    mib: float
    server_cpu: float
    plugin_cpu: float = 0
    """The part of `cpu` that its plugins took."""

    @classmethod
    def median(cls, costs: Sequence["Cost"]) -> "Cost":
        return cls(*map(median, zip(*map(astuple, costs), strict=True)))


@dataclass(frozen=True)
class Run:
    cost: Cost
    stdout: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)


def measure(
    command: Sequence[str | Path],
    directory: Path,
    env: Mapping[str, str],
    *,
    codes: Collection[int] = (0,),
    forks: bool = False,
    plugins: bool = False,
    stdin: Path = Path(os.devnull),
) -> Run:
    """Runs a command to its end. With `forks`, its memory is that of all its processes.

    With `plugins` too, and their CPU is told apart, for which it runs without GNU time.
    """
    with (
        stdin.open("rb") as source,
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile("w+", errors="replace") as stderr,
        tempfile.NamedTemporaryFile("r") as usage,
    ):
        # A child inherits its parent's peak RSS, so the parent must be small: GNU time, not us.
        timed = [find_program("time"), "--quiet", "--format=%M", "-o", usage.name, *command]
        served = processes.own_cpu()
        spent = _cpu_of_children()
        started = time.perf_counter()
        with subprocess.Popen(
            command if plugins else timed,
            cwd=directory,
            env=env,
            stdin=source,
            stdout=stdout,
            stderr=stderr,
            process_group=0,
        ) as child:
            try:
                together = _await(child.pid, sample=forks or plugins)
                wall = time.perf_counter() - started
                plugin_cpu = processes.children_cpu(child.pid) if plugins else 0
            finally:
                os.killpg(child.pid, signal.SIGKILL)
        served = processes.own_cpu() - served
        spent = _cpu_of_children() - spent

        stderr.seek(0)
        name = " ".join([Path(command[0]).name, *map(str, command[1:3])])
        complaint = f"{name} ended with {child.returncode}\n{stderr.read()[-4000:]}"
        require(child.returncode in codes, complaint)
        mib = together if plugins else max(float(usage.read()) / 1024, together)
        stdout.seek(0)
        return Run(Cost(wall, spent, mib, served, plugin_cpu), stdout.read())


def _cpu_of_children() -> float:
    """GNU time rounds to 10 ms, which is more than a short run takes."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _await(leader: int, *, sample: bool) -> float:
    """Returns the moment a process ends, with the most memory that its group was seen to hold."""
    deadline, most = time.monotonic() + PATIENCE, 0.0
    with open(os.pidfd_open(leader)) as ended:
        while not select.select([ended], [], [], 0.5)[0]:
            require(time.monotonic() < deadline, f"a run had not ended after {PATIENCE} s")
            if sample:
                most = max(most, processes.group_mib(leader))
    return most
