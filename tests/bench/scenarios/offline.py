"""Work that calls no cloud, at sizes where anything quadratic shows."""

import csv
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from ipaddress import IPv4Address

from bench.ec2.stand_in import StandIn, accounts
from bench.ec2.traffic import Conditions
from bench.estate import Counts, Estate, Network, network, subnet
from bench.measure import Cost, measure, require
from bench.report import Row
from bench.workbench import Workbench, check_inventory, check_plan, timed
from harness import Subnetctl, table

_FRAGMENTED = Estate(accounts=7, networks=25, subnets=0)
_SHRINK = 4
_LINEAR = 2 * _SHRINK
"""Four times the input may take twice its share of the time; quadratic work takes four times."""


def claims(bench: Workbench) -> Iterator[Row]:
    """10,000 claims planned over 50,000 subnets in 25 fragmented networks."""
    each = 8 if bench.small else 400
    total = each * _FRAGMENTED.networks
    work = f"`plan`, {total:,} claims over {5 * total:,} subnets"
    yield _scaling(work, _plan(bench, each), _plan(bench, each // _SHRINK))


def check(bench: Workbench) -> Iterator[Row]:
    """`check` over 14,000 networks: with distinct ranges, and with default VPCs among them."""
    whole = bench.estate.times(10)
    part = Estate(whole.accounts // _SHRINK, whole.networks // _SHRINK, whole.subnets // _SHRINK)
    for work, alike in (
        (f"`check`, {whole.counts}", False),
        (f"The same, {len(whole.targets):,} of the networks on one range", True),
    ):
        costs = (_check(bench, replace(estate, default_ranges=alike)) for estate in (whole, part))
        yield _scaling(work, *costs)


def lookup(bench: Workbench) -> Iterator[Row]:
    """`lookup --cached` on ten times the estate."""
    estate = bench.estate.times(10)
    *_, last = estate
    sought = last.subnets[-1]
    address = str(IPv4Address(sought.cidr.partition("/")[0]) + 9)

    with StandIn(estate) as server:
        subnetctl = bench.subnetctl(server.environment, accounts(estate))
        server.begin(Conditions(latency=0))
        check_inventory(timed(subnetctl, "inventory", "--json"), estate.counts)
        server.begin(Conditions())

        def look() -> Cost:
            run = timed(subnetctl, "lookup", address, "--cached", "--json")
            found = run.json["matches"][0]["id"]
            require(found == sought.id, f"{address} is in {sought.id}, not {found}")
            return run.cost

        cost = bench.median(look)
        require(not server.traffic().actions, "`lookup --cached` called the cloud")
    yield Row(f"`lookup --cached`, {estate.counts}", "300 ms", cost, met=cost.wall < 0.3)


def lookup_many(bench: Workbench) -> Iterator[Row]:
    """`lookup --stdin` of a flow log with 100,000 addresses, on ten times the estate."""
    estate, total = bench.estate.times(10), 2_000 if bench.small else 100_000
    subnets = [each for holder in estate for each in holder.subnets]
    expected = {}
    for number in range(total):
        # A stride keeps neighbouring lines out of neighbouring subnets.
        holder = subnets[number * 7919 % len(subnets)]
        address = IPv4Address(holder.cidr.partition("/")[0]) + 4 + number // len(subnets)
        expected[str(address)] = holder.id
    require(len(expected) == total, "the addresses are not all different")

    with StandIn(estate) as server:
        subnetctl = bench.subnetctl(server.environment, accounts(estate))
        server.begin(Conditions(latency=0))
        check_inventory(timed(subnetctl, "inventory", "--json"), estate.counts)
        lines = (
            f"2 eni-0a1b2c3d {address} 443 49152 6 20 4249 ACCEPT OK\n" for address in expected
        )
        log = subnetctl.write("flow.log", "".join(lines))
        command = [str(subnetctl.binary), "lookup", "--stdin", "--cached", "--format", "csv"]

        def look() -> Cost:
            run = measure(command, subnetctl.directory, subnetctl.env, stdin=log)
            rows = csv.DictReader(run.stdout.decode().splitlines())
            found = {row["query"]: row["id"] for row in rows}
            require(found == expected, "`lookup` put an address in the wrong subnet")
            return run.cost

        cost = bench.median(look)
    work = f"`lookup --stdin --cached`, {total:,} addresses over {estate.subnets:,} subnets"
    yield Row(work, "2 s", cost, met=cost.wall < 2)


def _scaling(work: str, whole: Cost, part: Cost) -> Row:
    growth = whole.wall / part.wall
    ratio = f"{growth:.1f} times the time of a quarter"
    return Row(work, "2 s; not quadratic", whole, ratio, met=whole.wall < 2 and growth < _LINEAR)


def _plan(bench: Workbench, claims_each: int) -> Cost:
    """The networks grow and their number stays, so that work quadratic within one shows."""
    networks = [_fragmented(n, 5 * claims_each) for n in range(_FRAGMENTED.networks)]
    scope = [
        table(
            f"[claims.app-{number}-in-{holder.name}]",
            network=holder.id,
            zones=[holder.target.zone(number)[0]],
            prefix_length=28 if number % 2 else 27,
            owner=f"team-{number % 40}",
        )
        for holder in networks
        for number in range(claims_each)
    ]
    subnetctl = _sandbox(bench, networks, accounts(_FRAGMENTED), *scope)

    def plan() -> Cost:
        run = timed(subnetctl, "plan", "--json", "--sandbox", "estate.json")
        check_plan(run, creates=len(scope))
        return run.cost

    return bench.median(plan)


def _fragmented(number: int, subnets: int) -> Network:
    """A /16 where every fourth /28 is free, so a /27 fits only beyond all of the holes."""
    target = _FRAGMENTED.targets[number]
    start = IPv4Address(f"10.{number}.0.0")
    taken = [
        subnet(number * subnets + n, target, f"{start + 16 * (n + n // 3)}/28")
        for n in range(subnets)
    ]
    return network(number, target, f"{start}/16", taken)


def _check(bench: Workbench, estate: Estate) -> Cost:
    subnetctl = _sandbox(bench, list(estate), accounts(estate))

    def run_check() -> Cost:
        run = timed(subnetctl, "check", "--json", "--sandbox", "estate.json", codes=(0, 2))
        require(run.json["findings"], "`check` missed the subnets that have no owner")
        return run.cost

    return bench.median(run_check)


def _sandbox(bench: Workbench, networks: Sequence[Network], *scope: str) -> Subnetctl:
    def place(holder: Network) -> dict[str, str]:
        return {"provider": "aws", **holder.target._asdict()}

    document = {
        "format_version": 1,
        "networks": [
            {**place(n), "id": n.id, "name": n.name, "cidrs": [n.cidr], "tags": n.tags}
            for n in networks
        ],
        "subnets": [
            {
                **place(n),
                "network_id": n.id,
                "id": s.id,
                "name": s.name,
                "cidrs": [s.cidr],
                "zone": s.zone,
                "zone_id": s.zone_id,
                "public": s.public,
                "available_ips": s.free,
                "tags": s.tags,
            }
            for n in networks
            for s in n.subnets
        ],
    }
    subnetctl = bench.subnetctl({}, *scope)
    subnetctl.write("estate.json", json.dumps(document))
    run = timed(subnetctl, "inventory", "--json", "--sandbox", "estate.json")
    check_inventory(run, Counts.of(networks))
    return subnetctl
