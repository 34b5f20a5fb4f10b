"""Taking a range in an organization whose gateways' routes can be read."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from ipaddress import IPv4Network

from bench.ec2.stand_in import StandIn, accounts
from bench.ec2.traffic import LATENCY, Conditions, Traffic
from bench.estate import GATEWAYS, LEARNED, Target
from bench.measure import Cost, Run, require
from bench.report import Row
from bench.workbench import Workbench, timed
from harness import Subnetctl, table

FLOOR = 3 * LATENCY
"""To assume the roles; to describe, which gives the ids of the gateways' tables; to search those.

The ledger is a file here, and takes no round trip.
"""

_POOL = table("[pools.company]", cidrs=["10.255.0.0/16"])
_FREE = f"10.255.{len(LEARNED)}.0/24"
"""The pool's first range, for whoever has read the routes."""


@dataclass(frozen=True)
class _Office:
    subnetctl: Subnetctl
    server: StandIn

    def scope(self, *parts: str) -> None:
        self.subnetctl.scope(accounts(self.server.estate), _POOL, *parts, ledger="ledger.json")

    def run(self, *command: str) -> tuple[Run, Traffic]:
        self.server.begin(Conditions())
        return timed(self.subnetctl, *command), self.server.traffic()


def plan_pool(bench: Workbench) -> Iterator[Row]:
    """`plan` of a pool claim, with gateways and routes."""
    with _office(bench) as office:
        office.scope(_claim("shop"))

        def plan() -> Cost:
            run, _ = office.run("plan", "--json")
            ranges = [action["cidr"] for action in run.json["actions"]]
            require(ranges == [_FREE], f"the plan should reserve {_FREE}, but has {ranges}")
            return run.cost

        cost = bench.median(plan)
        traffic = office.server.traffic()
    yield Row(
        "`plan` of a pool claim, with gateways and routes",
        f"2 times the floor of {FLOOR:.2f} s",
        cost,
        f"{cost.wall / FLOOR:.1f} times the floor",
        _calls(traffic),
        cost.wall <= 2 * FLOOR,
    )


def apply_pool(bench: Workbench) -> Iterator[Row]:
    """The calls of `apply` of that claim, at once and from a saved plan."""
    with _office(bench) as office:
        office.scope(_claim("shop"))
        at_once, traffic = office.run("apply", "--auto-approve")
        office.scope(_claim("shop"), _claim("search"))
        _, one_read = office.run("plan", "--out", "plan.json")
        saved, again = office.run("apply", "plan.json")
        held = [it["cidr"] for it in office.subnetctl.json("ledger", "list")["allocations"]]
    require(len(set(held)) == 2 and _FREE in held, f"the ledger holds {held}")

    reads = traffic.actions.total() / one_read.actions.total()
    work, ratio = "`apply --auto-approve` of a pool claim", f"{reads:.1f} reads"
    yield Row(work, "the calls of one read", at_once.cost, ratio, _calls(traffic), reads <= 1)
    is_whole = again.calls.keys() == one_read.calls.keys()
    yield Row("The same from a saved plan", "reads again", saved.cost, "", _calls(again), is_whole)


def lease_calls(bench: Workbench) -> Iterator[Row]:
    """The calls of a lease's renewal, and of a new lease in a named network."""
    networks = list(bench.estate)
    home = networks[len(networks) // 2]
    terms = {"prefix_length": 28, "owner": "web", "ttl": "3d"}
    owners = {Target(bench.estate.account_ids[0], region) for region in GATEWAYS}
    taken = [IPv4Network(subnet.cidr) for subnet in home.subnets]

    with _office(bench) as office:
        office.scope(
            table("[leases.previews]", pool="company", **terms),
            table("[leases.slices]", network=home.id, zones=[home.target.zone(0)[0]], **terms),
        )
        first, _ = office.run("lease", "take", "previews", "pr-1", "--json")
        for fresh in (False, True):
            where = "in a fresh checkout" if fresh else "with a state directory"

            def take(*lease: str, fresh: bool = fresh) -> tuple[Run, Traffic]:
                if fresh:
                    shutil.rmtree(office.subnetctl.directory / ".subnetctl", ignore_errors=True)
                return office.run("lease", "take", *lease, "--json")

            run, traffic = take("previews", "pr-1")
            require(_range(run) == _range(first), "a renewal moved the lease")
            work, target = f"A lease's renewal, {where}", "no call to a cloud"
            yield Row(work, target, run.cost, "", _calls(traffic), not traffic.actions)

            run, traffic = take("slices", f"pr-{len(taken)}")
            new = _range(run)
            is_free = new.subnet_of(IPv4Network(home.cidr)) and not any(map(new.overlaps, taken))
            require(is_free, f"{new} is not free in {home.id}")
            taken.append(new)
            work = f"A new lease in a named network, {where}"
            target = "reads its target, and those that own gateways"
            met = traffic.calls.keys() <= {home.target, *owners}
            yield Row(work, target, run.cost, "", _calls(traffic), met)


@contextmanager
def _office(bench: Workbench) -> Iterator[_Office]:
    """A checkout that has read the estate and published it."""
    with (
        StandIn(replace(bench.estate, routed=True)) as server,
        closing(bench.subnetctl(server.environment)) as subnetctl,
    ):
        office = _Office(subnetctl, server)
        office.scope()
        server.begin(Conditions(latency=0))
        subnetctl("ledger", "init")
        subnetctl("ledger", "refresh")
        yield office


def _claim(name: str) -> str:
    return table(f"[claims.{name}]", pool="company", prefix_length=24, owner="team")


def _range(run: Run) -> IPv4Network:
    return IPv4Network(run.json["allocations"][0]["cidr"])


def _calls(traffic: Traffic) -> str:
    return f"{traffic.actions.total():,} calls, in {len(traffic.calls)} targets"
