"""What every scenario is given: the programs, the sizes and a place to work."""

import tempfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from bench.estate import Counts, Estate
from bench.measure import Cost, Run, measure, require
from harness import Subnetctl
from harness.tls import Authority

_LONG = 20
"""Seconds beyond which a run is steady enough not to be repeated."""


@dataclass(frozen=True)
class Workbench:
    binary: Path
    peers: Path
    """Their virtualenv."""
    root: Path
    runs: int
    small: bool
    only: str = ""
    """Of the cases of `growth` and `wide`, those whose row has this text."""

    @property
    def estate(self) -> Estate:
        return Estate(2, 28, 104) if self.small else Estate(100, 1_400, 5_205)

    def room(self, servers: Mapping[str, str]) -> tuple[Path, dict[str, str]]:
        """An empty directory, and an environment that leads nowhere but to our servers."""
        directory = tempfile.mkdtemp(dir=self.root)
        bare = {"HOME": directory, "PATH": directory, "AWS_EC2_METADATA_DISABLED": "true"}
        return Path(directory), {**bare, **servers}

    def authority(self) -> Authority:
        return Authority(Path(tempfile.mkdtemp(dir=self.root)))

    def subnetctl(self, servers: Mapping[str, str], *scope: str) -> Subnetctl:
        subnetctl = Subnetctl(self.binary, *self.room(servers))
        subnetctl.scope(*scope)
        return subnetctl

    def median(self, run: Callable[[], Cost]) -> Cost:
        costs = [run()]
        if costs[0].wall < _LONG:
            costs += [run() for _ in range(self.runs - 1)]
        return Cost.median(costs)


def timed(
    subnetctl: Subnetctl, *args: str, codes: Collection[int] = (0,), files: int | None = None
) -> Run:
    """Runs a command, with at most `files` open at once."""
    limit = ["/bin/sh", "-c", f'ulimit -n {files} && exec "$0" "$@"'] if files else []
    command: list[str | Path] = [*limit, subnetctl.binary, *args]
    return measure(command, subnetctl.directory, subnetctl.env, codes=codes)


def check_counts(tool: str, found: Counts, expected: Counts) -> None:
    require(found == expected, f"{tool} found {found} of {expected}")


def check_inventory(run: Run, expected: Counts, *, unread: int = 0) -> None:
    document = run.json
    failed = [target for target in document["targets"] if target["status"] != "ok"]
    require(len(failed) == unread, f"{len(failed)} targets were not read\n{failed[:3]}")
    check_counts("subnetctl", Counts(len(document["networks"]), len(document["subnets"])), expected)


def check_plan(run: Run, *, creates: int) -> None:
    kinds = [action["kind"] for action in run.json["actions"]]
    complaint = f"the plan should create {creates} subnets, but has {len(kinds)} actions"
    require(kinds == ["create_subnet"] * creates, f"{complaint} of the kinds {sorted(set(kinds))}")
