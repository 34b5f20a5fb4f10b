"""Many runs at once on one ledger in Moto's S3."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

from bench.measure import PATIENCE, require
from bench.report import Row, duration
from bench.workbench import Workbench
from emulators.aws import Aws
from harness import Result, Subnetctl, table
from harness.clouds import AwsCloud
from harness.ledgers import Bucket, in_s3
from harness.moto import run_moto

_TARGET = 60
"""Seconds until the last of a crowd has finished."""


@dataclass(frozen=True)
class _Stage:
    subnetctl: Subnetctl
    cloud: AwsCloud
    bucket: Bucket

    def race(self, commands: Sequence[Sequence[str]]) -> tuple[float, list[Result]]:
        """Starts them all, and waits for the last. Each must succeed."""
        started = time.perf_counter()
        runs = [self.subnetctl.start("-v", *command) for command in commands]
        results = [run.wait(timeout=PATIENCE) for run in runs]
        return time.perf_counter() - started, results


@contextmanager
def _stage(bench: Workbench) -> Iterator[_Stage]:
    with run_moto() as url, Aws(url) as aws, closing(bench.subnetctl(aws.environment)) as subnetctl:
        stage = _Stage(subnetctl, AwsCloud(aws), in_s3(aws))
        subnetctl.scope(ledger=stage.bucket.location)
        subnetctl("ledger", "init")
        yield stage


def leases(bench: Workbench) -> Iterator[Row]:
    """100 `lease take` at once on one ledger in S3."""
    holders = [f"pr-{number}" for number in range(20 if bench.small else 100)]
    with _stage(bench) as stage:
        stage.subnetctl.scope(
            stage.cloud.account(writable=False),
            table("[pools.preview]", cidrs=["10.64.0.0/16"]),
            table("[leases.previews]", pool="preview", prefix_length=24, owner="web", ttl="3d"),
            ledger=stage.bucket.location,
        )
        wall, results = stage.race([["lease", "take", "previews", it, "--json"] for it in holders])
        stored = stage.bucket.ranges()

    printed = [result.json["allocations"][0] for result in results]
    told = {f"acme/{it['claim']}": it["cidr"] for it in printed}
    require(told == stored, "the ledger does not hold what the callers were told")
    distinct = len(set(stored.values()))
    require(distinct == len(holders), f"{len(holders)} leases have {distinct} ranges")
    yield _row(f"{len(holders)} `lease take` at once", wall, _writes(results, "lease"))


def replans(bench: Workbench) -> Iterator[Row]:
    """40 `apply --auto-approve --replan` at once on one ledger in S3."""
    teams = [f"t{number:02}" for number in range(8 if bench.small else 40)]
    with _stage(bench) as stage:
        cloud, ledger = stage.cloud, stage.bucket.location
        network = cloud.add_network("prod", "10.0.0.0/16")
        for team in teams:
            parts = cloud.account(), cloud.claim(team, network)
            stage.subnetctl.scope(*parts, file=f"{team}/subnetctl.toml", name=team, ledger=ledger)
        commands = [["-C", team, "apply", "--auto-approve", "--replan"] for team in teams]
        wall, results = stage.race(commands)
        built, stored = cloud.ranges(network), stage.bucket.ranges()

    expected = {cloud.subnet_name(team): stored.get(f"{team}/{team}") for team in teams}
    require(built == expected, "the cloud does not have one subnet for each entry of the ledger")
    again = sum(result.stderr.count("Planning again") for result in results) / len(teams)
    detail = f"{again:.1f} new plans and {_writes(results, 'apply')}"
    yield _row(f"{len(teams)} `apply --replan` at once", wall, detail)


def _writes(results: Sequence[Result], each: str) -> str:
    tried = [result.stderr.count("ledger: write ") for result in results]
    require(all(tried), "a run logged no write to the ledger")
    return f"{sum(tried) / len(tried):.1f} ledger writes tried per {each}, {max(tried)} at most"


def _row(work: str, wall: float, detail: str) -> Row:
    result = f"all done in {duration(wall)}; {detail}"
    return Row(work, f"under {_TARGET} s", result=result, met=wall < _TARGET)
