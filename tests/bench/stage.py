"""One ledger in Moto's S3, for the scenarios that share it."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from ipaddress import IPv4Network
from itertools import pairwise

from bench.ec2.stand_in import StandIn
from bench.ec2.traffic import Conditions
from bench.measure import PATIENCE, require
from bench.publisher import Publisher
from bench.report import Row
from bench.workbench import Workbench, timed
from emulators.aws import Aws
from harness import Result, Subnetctl
from harness.clouds import AwsCloud
from harness.ledgers import Bucket, in_s3
from harness.moto import run_moto


@dataclass(frozen=True)
class Stage:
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
def open_stage(bench: Workbench) -> Iterator[Stage]:
    with run_moto() as url, Aws(url) as aws, closing(bench.subnetctl(aws.environment)) as subnetctl:
        stage = Stage(subnetctl, AwsCloud(aws), in_s3(aws))
        subnetctl.scope(ledger=stage.bucket.location)
        subnetctl("ledger", "init")
        yield stage


def publish(bench: Workbench, stage: Stage, publisher: Publisher) -> Row:
    """Reads the estate from the stand-in, and publishes it in Moto's S3."""
    api = stage.bucket.api
    with StandIn(publisher.estate) as server:
        endpoints = {"AWS_ENDPOINT_URL": server.url, "AWS_ENDPOINT_URL_S3": api.url}
        network = bench.subnetctl(api.environment | endpoints)
        publisher.write_scope(network, stage.bucket.location)
        server.begin(Conditions())
        cost = bench.median(lambda: timed(network, "ledger", "refresh").cost)
        server.traffic()
    mib = max(len(call.body) for call in api.calls(stage.bucket.put_operation)) / 2**20
    return Row(f"`ledger refresh` of {publisher}", cost=cost, result=f"publishes {mib:.1f} MiB")


def check_apart(ranges: Sequence[IPv4Network]) -> None:
    for one, other in pairwise(sorted(ranges)):
        require(one[-1] < other[0], f"{one} overlaps {other}")
