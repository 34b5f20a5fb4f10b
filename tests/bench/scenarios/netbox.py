"""Reading the emulated NetBox, and exporting to it."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from ipaddress import IPv4Network

from bench import register
from bench.ec2.stand_in import StandIn, accounts
from bench.ec2.traffic import Conditions
from bench.estate import Estate
from bench.measure import Cost, require
from bench.peers import readers
from bench.report import Row
from bench.workbench import Workbench, timed
from emulators.messages import most_in_flight
from emulators.netbox import NetBox
from harness import table

_LATENCY = 0.1
_POOL = IPv4Network("10.0.0.0/8")
_NO_NETWORKS = Estate(1, 0, 0)


def read(bench: Workbench) -> Iterator[Row]:
    """A pool claim planned around 50,000 prefixes of NetBox, at 100 ms a page, beside pynetbox."""
    outside = register.spaced(_POOL[0], 2_500 if bench.small else 50_000)
    expected = next(it for it in _POOL.subnets(new_prefix=16) if it[0] > outside[-1][-1])
    with NetBox() as netbox, StandIn(_NO_NETWORKS) as cloud:
        role = netbox.database.create("roles", {"name": "Servers", "slug": "servers"})["id"]
        for number, cidr in enumerate(outside):
            row = {"prefix": str(cidr), "role": role, "description": f"Rack {number}"}
            netbox.database.create("prefixes", row)
        netbox.latency = _LATENCY
        cloud.begin(Conditions(latency=0))
        subnetctl = bench.subnetctl(
            cloud.environment | netbox.environment,
            accounts(_NO_NETWORKS),
            table("[pools.company]", cidrs=[str(_POOL)]),
            table("[[external]]", name="netbox", source="netbox"),
            table("[claims.shop]", pool="company", prefix_length=16),
        )

        def plan() -> Cost:
            netbox.log.clear()
            run = timed(subnetctl, "plan", "--json")
            given = [action["cidr"] for action in run.json["actions"]]
            require(given == [str(expected)], f"the claim should get {expected}, not {given}")
            return run.cost

        ours = bench.median(plan)
        at_once = most_in_flight(netbox.log)
        result = f"{len(netbox.log)} requests, {at_once} at once"
        work = f"`plan`, a pool with {len(outside):,} prefixes from NetBox at 100 ms a page"
        yield Row(work, "10 s", ours, result=result, met=ours.wall < 10)
        for threads in (1, at_once):
            theirs = bench.median(partial(readers.pynetbox, bench, netbox, threads=threads))
            work = f"pynetbox lists them, {threads} at once"
            yield Row(work, cost=theirs, ratio=f"{theirs.wall / ours.wall:.1f} times")


def export(bench: Workbench) -> Iterator[Row]:
    """`export netbox` of a small and a large estate, at 100 ms a request, and a second run."""
    for estate in (Estate(1, 4, 12), bench.estate):
        with StandIn(estate) as cloud:
            cloud.begin(Conditions(latency=0))
            runs = [_export_twice(bench, cloud) for _ in range(bench.runs)]
        works = (f"`export netbox`, {estate.counts}", "The same again, with nothing to change")
        for work, each in zip(works, zip(*runs, strict=True), strict=True):
            yield Row(work, cost=Cost.median([cost for cost, _ in each]), result=each[0][1])


def _export_twice(bench: Workbench, cloud: StandIn) -> list[tuple[Cost, str]]:
    """The cost and the requests of each run."""
    with NetBox() as netbox:
        netbox.latency = _LATENCY
        subnetctl = bench.subnetctl(cloud.environment | netbox.environment, accounts(cloud.estate))
        runs = []
        for code in (2, 0):
            netbox.log.clear()
            command = ("export", "netbox", "--auto-approve", "--detailed-exitcode")
            cost = timed(subnetctl, *command, codes=[code]).cost
            writes = len(netbox.calls(writes=True))
            require(code or not writes, "the second export wrote again")
            runs.append((cost, f"{len(netbox.log) - writes} reads, {writes} writes"))
        found = Counter(row["prefix"] for row in netbox.database.tables["prefixes"].values())
    built = Counter(network.cidr for network in cloud.estate)
    built.update(subnet.cidr for network in cloud.estate for subnet in network.subnets)
    require(found == built, f"NetBox has {found.total()} prefixes, not the {built.total()} built")
    return runs
