"""A data centre's whole address register, as an `[[external]]` file."""

import json
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network

from bench.measure import Cost, require
from bench.report import Row, duration
from bench.workbench import Workbench, timed
from harness import table

_ACCOUNT = "111111111111"
_POOL = IPv4Network("10.0.0.0/8")
_STRIDE = 128
"""Each range is a /26 with a gap after it, so that none merge and no /16 among them is free."""


def ranges(bench: Workbench) -> Iterator[Row]:
    """A pool claim planned around 100,000 ranges from a NetBox export."""
    count = 2_000 if bench.small else 100_000
    one, many = _plan(bench, 1), _plan(bench, count)
    added = max(many.wall - one.wall, 0)
    work = f"`plan`, a pool with {count:,} ranges from a file"
    yield Row(work, "adds under 1 s", many, result=f"adds {duration(added)}", met=added < 1)


def _plan(bench: Workbench, count: int) -> Cost:
    starts = [IPv4Address(int(_POOL[0]) + _STRIDE * n) for n in range(count)]
    expected = next(it for it in _POOL.subnets(new_prefix=16) if it[0] > starts[-1])
    subnetctl = bench.subnetctl(
        {},
        table("[[aws.accounts]]", id=_ACCOUNT),
        table("[pools.company]", cidrs=[str(_POOL)]),
        table("[[external]]", name="netbox", file="prefixes.csv"),
        table("[claims.shop]", pool="company", prefix_length=16),
    )
    rows = (f"{n},{start}/26,Active,Site {n % 90},Rack {n}\n" for n, start in enumerate(starts))
    subnetctl.write("prefixes.csv", "ID,Prefix,Status,Site,Description\n" + "".join(rows))
    place = {"provider": "aws", "account": _ACCOUNT, "region": "eu-central-1"}
    network = {**place, "id": "vpc-1", "cidrs": ["172.16.0.0/16"]}
    subnetctl.write("estate.json", json.dumps({"networks": [network]}))

    def plan() -> Cost:
        run = timed(subnetctl, "plan", "--json", "--sandbox", "estate.json")
        given = [action["cidr"] for action in run.json["actions"]]
        require(given == [str(expected)], f"the claim should get {expected}, not {given}")
        return run.cost

    return bench.median(plan)
