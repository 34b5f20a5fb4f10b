"""Many runs at once on one ledger in Moto's S3."""

import json
from collections.abc import Iterator, Sequence
from ipaddress import IPv4Network

from bench.measure import Cost, require
from bench.publisher import Publisher, write_team_scope
from bench.report import Row, duration
from bench.stage import Stage, check_apart, open_stage, publish
from bench.workbench import Workbench, timed
from emulators.messages import Call
from harness import Result, table
from harness.ledgers import Bucket

_TARGET = 60
"""Seconds until the last of a crowd has finished."""
_TEAM_TARGET = 20
_ALONE = 0.3
"""Seconds for one run from a scope without accounts, beyond the time that the bucket takes."""


def leases(bench: Workbench) -> Iterator[Row]:
    """100 `lease take` at once on one ledger in S3."""
    with open_stage(bench) as stage:
        stage.subnetctl.scope(
            stage.cloud.account(writable=False),
            table("[pools.preview]", cidrs=["10.64.0.0/16"]),
            table("[leases.previews]", pool="preview", prefix_length=24, owner="web", ttl="3d"),
            ledger=stage.bucket.location,
        )
        crowd = _take_leases(bench, stage)
    yield crowd


def team_leases(bench: Workbench) -> Iterator[Row]:
    """The same from a scope without accounts, around all that another scope has published."""
    publisher = _publisher(bench)
    with open_stage(bench) as stage:
        yield publish(bench, stage, publisher)

        team, calls = stage.subnetctl, stage.bucket.api.log
        write_team_scope(team, stage.bucket.location)
        calls.clear()
        crowd = _take_leases(bench, stage, ", from a scope without accounts", _TEAM_TARGET)
        in_crowd = len(calls)
        holders = iter(range(bench.runs))

        def take_one() -> Cost:
            return timed(team, "lease", "take", "previews", f"alone-{next(holders)}").cost

        alone = bench.median(take_one)
        stored, in_leases = stage.bucket.ranges(), len(calls)

    taken = len(stored) - len(_holders(bench))
    require(taken > 0, "a lease that was taken alone is not in the ledger")
    check_apart([*map(IPv4Network, stored.values()), *publisher.ranges()])
    _check_only_bucket(stage.bucket, calls)
    yield crowd
    yield _alone("One such lease alone", alone, (in_leases - in_crowd) / taken)


def team_gate(bench: Workbench) -> Iterator[Row]:
    """`check --terraform-plan` from that scope, of a free range and a taken one."""
    publisher = _publisher(bench)
    ranges = {"free": "10.254.0.0/16", "taken": next(iter(bench.estate)).cidr}
    changes = [
        {
            "address": f"aws_vpc.{name}",
            "mode": "managed",
            "type": "aws_vpc",
            "change": {"actions": ["create"], "before": None, "after": {"cidr_block": cidr}},
        }
        for name, cidr in ranges.items()
    ]
    with open_stage(bench) as stage:
        publish(bench, stage, publisher)
        team, calls = stage.subnetctl, stage.bucket.api.log
        write_team_scope(team, stage.bucket.location)
        team.write("tfplan.json", json.dumps({"resource_changes": changes}))

        def check() -> Cost:
            calls.clear()
            run = timed(team, "check", "--terraform-plan", "tfplan.json", "--json", codes=[2])
            found = run.json["findings"]
            is_right = [it["rule"] for it in found] == ["planned_overlap"]
            require(is_right and "aws_vpc.taken" in str(found), f"the gate found {found}")
            _check_only_bucket(stage.bucket, calls)
            return run.cost

        cost = bench.median(check)
        count = len(calls)
    yield _alone(f"The gate from a scope without accounts, around {publisher}", cost, count)


def replans(bench: Workbench) -> Iterator[Row]:
    """40 `apply --auto-approve --replan` at once on one ledger in S3."""
    teams = [f"t{number:02}" for number in range(8 if bench.small else 40)]
    with open_stage(bench) as stage:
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


def _publisher(bench: Workbench) -> Publisher:
    return Publisher(bench.estate, outside=2_000 if bench.small else 100_000)


def _alone(work: str, cost: Cost, calls: float) -> Row:
    """On loopback, the bucket's round trips take as long as its server works."""
    target = f"{_ALONE} s plus the bucket's time"
    result = f"{calls:.0f} calls, all to the bucket"
    return Row(work, target, cost, result=result, met=cost.wall < _ALONE + cost.server_cpu)


def _check_only_bucket(bucket: Bucket, calls: Sequence[Call]) -> None:
    strays = {f"{it.operation} {it.path}" for it in calls if not _is_for(bucket, it)}
    require(not strays, f"more than the bucket was called: {sorted(strays)}")


def _is_for(bucket: Bucket, call: Call) -> bool:
    name = bucket.location.split("/")[2]
    return call.operation.startswith("s3:") and call.path.split("/")[1] == name


def _holders(bench: Workbench) -> list[str]:
    return [f"pr-{number}" for number in range(20 if bench.small else 100)]


def _take_leases(bench: Workbench, stage: Stage, whose: str = "", target: int = _TARGET) -> Row:
    holders = _holders(bench)
    wall, results = stage.race([["lease", "take", "previews", it, "--json"] for it in holders])
    stored = stage.bucket.ranges()
    printed = [result.json["allocations"][0] for result in results]
    told = {f"acme/{it['claim']}": it["cidr"] for it in printed}
    require(told == stored, "the ledger does not hold what the callers were told")
    distinct = len(set(stored.values()))
    require(distinct == len(holders), f"{len(holders)} leases have {distinct} ranges")
    work = f"{len(holders)} `lease take` at once{whose}"
    return _row(work, wall, _writes(results, "lease"), target)


def _writes(results: Sequence[Result], each: str) -> str:
    """Counts those of publications and of history too."""
    tried = [result.stderr.count("ledger: write ") for result in results]
    require(all(tried), "a run logged no write to the ledger")
    return f"{sum(tried) / len(tried):.1f} writes tried per {each}, {max(tried)} at most"


def _row(work: str, wall: float, detail: str, target: int = _TARGET) -> Row:
    result = f"all done in {duration(wall)}; {detail}"
    return Row(work, f"under {target} s", result=result, met=wall < target)
