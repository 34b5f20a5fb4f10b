"""Inputs in which everything could be compared with everything else, at two sizes."""

import json
from collections.abc import Callable, Iterator, Sequence
from ipaddress import IPv4Network
from typing import Any

from bench.measure import Cost, Run, require
from bench.report import Row
from bench.workbench import Workbench, timed
from harness import Subnetctl, table

_SHRINK = 10
_LIMIT = 15

_ACCOUNT, _REGION, _PROJECT = "111111111111", "eu-central-1", "acme-prod"
_AWS = table("[aws]", regions=[_REGION]) + table("[[aws.accounts]]", id=_ACCOUNT, writable=True)
_GOOGLE = table("[[gcp.projects]]", id=_PROJECT, writable=True)
_POOL = table("[pools.company]", cidrs=["10.0.0.0/9"])
_PODS = table("[pools.pods]", cidrs=["100.64.0.0/10"], reused=True)
_SANDBOX = table("", sandbox="estate.json")

Json = dict[str, Any]
Case = Callable[[Workbench, int], Cost]


def growth(bench: Workbench) -> Iterator[Row]:
    """`plan`, `check` and `compare` on ten times the pools, claims, networks or rows."""
    cases: list[tuple[str, int, Case]] = [
        ("`plan`, {0:,} child pools and {0:,} claims on their parent", 400, _child_pools),
        ("`plan`, {0:,} pool claims leave the file, with {0:,} VPCs", 2_000, _reservations_leave),
        ("`plan`, {0:,} built claims leave the file", 2_000, _subnets_leave),
        ("`plan`, {0:,} Google networks and {0:,} reservations", 1_000, _google_networks),
        ("`plan`, {0:,} `within` claims and {0:,} reservations", 400, _within_claims),
        ("`plan`, a reused pool for {0:,} VPCs on one transit gateway", 1_000, _reused_on_gateway),
        ("`plan`, a reused pool for {0:,} peers of one Google network", 500, _reused_by_peers),
        ("`plan`, a reused pool for {0:,} unconnected reservations", 1_000, _reused_unconnected),
        ("`check`, two peered Google networks of {0:,} subnets each", 2_000, _peered_networks),
        ("`compare`, {0:,} identical VPCs, matched by range and VPC", 1_000, _identical_vpcs),
    ]
    for work, full_size, case in cases:
        size = 2 * _SHRINK if bench.small else full_size
        if bench.only.lower() not in work.format(size).lower():
            continue
        whole, part = case(bench, size), case(bench, size // _SHRINK)
        cpu, memory = whole.cpu / part.cpu, whole.mib / part.mib
        target = f"{_LIMIT} times the CPU and memory of a tenth"
        ratio = f"{cpu:.1f} times the CPU, {memory:.1f} times the memory"
        yield Row(work.format(size), target, whole, ratio, met=max(cpu, memory) <= _LIMIT)


def _child_pools(bench: Workbench, size: int) -> Cost:
    pools = [
        table(f"[pools.team-{n}]", parent="company", cidrs=[_block("10.0.0.0/20", 2 * n)])
        for n in range(size)
    ]
    subnetctl = _sandbox(bench, [], [], _AWS, _POOL, *pools, *_reservations(size))
    return _plan(bench, subnetctl, "reserve", size)


def _reservations_leave(bench: Workbench, size: int) -> Cost:
    """Each has become one of the VPCs."""
    ranges = [_block("10.0.0.0/22", n) for n in range(size)]
    claims = [
        table(f"[claims.net-{n}]", pool="company", cidrs=[cidr], owner="team")
        for n, cidr in enumerate(ranges)
    ]
    vpcs = [_vpc(n, cidr) for n, cidr in enumerate(ranges)]
    subnetctl = _sandbox(bench, vpcs, [], _AWS, _POOL, *claims)
    timed(subnetctl, "apply", "--auto-approve")
    subnetctl.scope(_SANDBOX, _AWS, _POOL)
    return _plan(bench, subnetctl, "release", size, "--allow-release")


def _subnets_leave(bench: Workbench, size: int) -> Cost:
    vpc = _vpc(0, "10.0.0.0/16")
    fields = {"network": vpc["id"], "zones": [f"{_REGION}a"], "prefix_length": 28, "owner": "team"}
    claims = [table(f"[claims.app-{n}]", **fields) for n in range(size)]
    subnetctl = _sandbox(bench, [vpc], [], _AWS, *claims)
    timed(subnetctl, "apply", "--auto-approve")
    subnetctl.scope(_SANDBOX, _AWS)
    return _plan(bench, subnetctl, "release", size)


def _google_networks(bench: Workbench, size: int) -> Cost:
    """The reservations are in the ledger, and each network gets a subnetwork that avoids them."""
    networks = [_google_network(n) for n in range(size)]
    return _plan_within(bench, networks, networks)


def _within_claims(bench: Workbench, size: int) -> Cost:
    network = _google_network(0)
    return _plan_within(bench, [network], [network] * size)


def _plan_within(bench: Workbench, networks: Sequence[Json], homes: Sequence[Json]) -> Cost:
    """Plans a claim in each of `homes`, over the space of as many reservations."""
    reserved = [_GOOGLE, _POOL, *_reservations(len(homes))]
    subnetctl = _sandbox(bench, networks, [], *reserved)
    timed(subnetctl, "apply", "--auto-approve")
    fields = {"region": "europe-west1", "within": "10.0.0.0/9", "prefix_length": 24}
    claims = [
        table(f"[claims.app-{n}]", network=home["id"], owner="team", **fields)
        for n, home in enumerate(homes)
    ]
    subnetctl.scope(_SANDBOX, *reserved, *claims)
    return _plan(bench, subnetctl, "create_subnet", len(homes))


def _reused_on_gateway(bench: Workbench, size: int) -> Cost:
    vpcs = [{**_vpc(n, _block("10.0.0.0/22", n)), "peers": ["tgw-0a1"]} for n in range(size)]
    place = {"provider": "aws", "account": _ACCOUNT, "region": _REGION}
    gateway = {**place, "id": "tgw-0a1", "reached_from": ["tgw-0a1"], "routes": {}}
    subnetctl = _sandbox(bench, vpcs, [], _AWS, _PODS, *_extensions(vpcs), gateways=[gateway])
    return _plan_reused(bench, subnetctl, size, distinct=size)


def _reused_by_peers(bench: Workbench, size: int) -> Cost:
    hub, *spokes = [_google_network(n) for n in range(size + 1)]
    hub["peers"] = [spoke["id"] for spoke in spokes]
    for spoke in spokes:
        spoke["peers"] = [hub["id"]]
    subnetctl = _sandbox(bench, [hub, *spokes], [], _GOOGLE, _PODS, *_extensions(spokes))
    return _plan_reused(bench, subnetctl, size, distinct=size)


def _reused_unconnected(bench: Workbench, size: int) -> Cost:
    fields = {"pool": "pods", "prefix_length": 24, "owner": "team"}
    claims = [table(f"[claims.net-{n}]", **fields) for n in range(size)]
    return _plan_reused(bench, _sandbox(bench, [], [], _AWS, _PODS, *claims), size, distinct=1)


def _extensions(networks: Sequence[Json]) -> list[str]:
    fields = {"pool": "pods", "prefix_length": 24, "owner": "team"}
    return [
        table(f"[claims.pods-{n}]", extends=it["id"], **fields) for n, it in enumerate(networks)
    ]


def _plan_reused(bench: Workbench, subnetctl: Subnetctl, count: int, *, distinct: int) -> Cost:
    def verify(run: Run) -> None:
        ranges = [action["cidr"] for action in run.json["actions"] if action["kind"] == "reserve"]
        found = len(ranges), len(set(ranges))
        require(found == (count, distinct), "{} reservations have {} ranges".format(*found))

    return _cost(bench, subnetctl, verify, "plan")


def _peered_networks(bench: Workbench, size: int) -> Cost:
    """Their subnets alternate, and each network sees the other's ranges as reserved."""
    networks = [_google_network(0), _google_network(1)]
    ranges = [[_block("100.64.0.0/24", 2 * n + side) for n in range(size)] for side in (0, 1)]
    subnets = []
    for side, network in enumerate(networks):
        peer, theirs = networks[1 - side]["id"], ranges[1 - side]
        network.update(peers=[peer], peer_ranges={peer: theirs}, reserved_ranges=theirs)
        subnets += [
            {
                "network_id": network["id"],
                "id": f"projects/{_PROJECT}/regions/europe-west1/subnetworks/app-{side}-{n}",
                "region": "europe-west1",
                "cidr": cidr,
            }
            for n, cidr in enumerate(ranges[side])
        ]
    subnetctl = _sandbox(bench, networks, subnets, _GOOGLE)

    def verify(run: Run) -> None:
        rules = {finding["rule"] for finding in run.json["findings"]}
        require(rules and not any("overlap" in rule for rule in rules), f"`check` found {rules}")

    return _cost(bench, subnetctl, verify, "check")


def _identical_vpcs(bench: Workbench, size: int) -> Cost:
    vpcs = [_vpc(n, "172.31.0.0/16") for n in range(size)]
    subnets = [
        {"network_id": vpc["id"], "id": f"subnet-{n:016x}{k}", "cidr": _block("172.31.0.0/20", k)}
        for n, vpc in enumerate(vpcs)
        for k in range(3)
    ]
    subnetctl = _sandbox(bench, vpcs, subnets, _AWS)
    rows = [f"{subnet['cidr']},{subnet['network_id']}\n" for subnet in subnets]
    subnetctl.write("sheet.csv", "".join(["CIDR,VPC\n", *rows]))

    def verify(run: Run) -> None:
        matched = [pair["id"] for pair in run.json["matched"]]
        require(matched == [it["id"] for it in subnets], "`compare` did not match every row")

    return _cost(bench, subnetctl, verify, "compare", "sheet.csv")


def _plan(bench: Workbench, subnetctl: Subnetctl, kind: str, count: int, *options: str) -> Cost:
    def verify(run: Run) -> None:
        kinds = [action["kind"] for action in run.json["actions"]]
        found = f"{len(kinds)} of the kinds {sorted(set(kinds))}"
        require(kinds == [kind] * count, f"the plan should have {count} `{kind}`, but has {found}")

    return _cost(bench, subnetctl, verify, "plan", *options)


def _cost(
    bench: Workbench, subnetctl: Subnetctl, verify: Callable[[Run], None], *command: str
) -> Cost:
    def once() -> Cost:
        run = timed(subnetctl, *command, "--json", codes=(0, 2))
        verify(run)
        return run.cost

    return bench.median(once)


def _sandbox(
    bench: Workbench,
    networks: Sequence[Json],
    subnets: Sequence[Json],
    *scope: str,
    gateways: Sequence[Json] = (),
) -> Subnetctl:
    subnetctl = bench.subnetctl({}, _SANDBOX, *scope)
    estate = {"networks": networks, "subnets": subnets, "gateways": gateways}
    subnetctl.write("estate.json", json.dumps(estate))
    return subnetctl


def _reservations(count: int) -> list[str]:
    fields = {"pool": "company", "prefix_length": 22, "owner": "team"}
    return [table(f"[claims.net-{n}]", **fields) for n in range(count)]


def _vpc(number: int, cidr: str) -> Json:
    place = {"provider": "aws", "account": _ACCOUNT, "region": _REGION}
    return {**place, "id": f"vpc-{number:017x}", "cidr": cidr}


def _google_network(number: int) -> Json:
    network = f"projects/{_PROJECT}/global/networks/network-{number}"
    return {"provider": "gcp", "account": _PROJECT, "id": network}


def _block(first: str, number: int) -> str:
    """The range that comes `number` after `first`, and is of its size."""
    start = IPv4Network(first)
    return f"{start.network_address + number * start.num_addresses}/{start.prefixlen}"
