"""Sandboxes that are large in one way each. All have a pool `company` and leases `previews`."""

import json
from collections.abc import Callable, Sequence
from ipaddress import IPv4Network

from bench.scenarios.growth import (
    _ACCOUNT,
    _AWS,
    _GOOGLE,
    _PODS,
    _PROJECT,
    _REGION,
    Json,
    _block,
    _google_network,
    _vpc,
)
from harness import Subnetctl, table

Shape = Callable[[Subnetctl, int], None]

_PLACE = {"provider": "aws", "account": _ACCOUNT, "region": _REGION}
_POOL = table("[pools.company]", cidrs=["10.0.0.0/8"])
_TERMS = table("[leases.previews]", pool="company", prefix_length=24, owner="web", ttl="3d")
_ZONES = [f"{_REGION}a"]


def spokes(subnetctl: Subnetctl, size: int) -> None:
    """VPCs on one transit gateway, each with a new subnet"""
    vpcs = [{**it, "peers": ["tgw-0"]} for it in _vpcs(size)]
    routes = {_block("172.16.0.0/26", 2 * n): f"site {n}" for n in range(size)}
    _estate(subnetctl, vpcs, gateways=[_gateway(0, routes)])
    _scope(subnetctl, _AWS, *_subnet_in_each(vpcs))


def reused_spokes(subnetctl: Subnetctl, size: int) -> None:
    """VPCs on one transit gateway, each with a range of a reused pool"""
    vpcs = [{**it, "peers": ["tgw-0"]} for it in _vpcs(size)]
    for n, it in enumerate(vpcs):
        it["cidrs"] = [it.pop("cidr"), _block("100.64.0.0/24", n)]
    _estate(subnetctl, vpcs, gateways=[_gateway(0, {})])
    _scope(subnetctl, _AWS, _PODS, *_subnet_in_each(vpcs))


def steered_spokes(subnetctl: Subnetctl, size: int) -> None:
    """VPCs on one transit gateway, each with routes to it"""
    vpcs = [
        {**it, "peers": ["tgw-0"], "next_hops": {"tgw-0": ["10.0.0.0/8", _block("10.0.0.0/22", 0)]}}
        for it in _vpcs(size)
    ]
    _estate(subnetctl, vpcs, gateways=[_gateway(0, {})])
    _scope(subnetctl, _AWS, *_subnet_in_each(vpcs))


def peered_spokes(subnetctl: Subnetctl, size: int) -> None:
    """VPCs that are peered with one, each with a new subnet"""
    hub, *vpcs = _vpcs(size)
    hub.update(peers=[it["id"] for it in vpcs], peer_ranges={it["id"]: [it["cidr"]] for it in vpcs})
    for it in vpcs:
        it.update(peers=[hub["id"]], peer_ranges={hub["id"]: [hub["cidr"]]})
    _estate(subnetctl, [hub, *vpcs])
    _scope(subnetctl, _AWS, *_subnet_in_each(vpcs))


def google_spokes(subnetctl: Subnetctl, size: int) -> None:
    """Google networks that are peered with one, each with a new subnetwork"""
    hub, *networks = map(_google_network, range(size))
    hub["peers"] = [it["id"] for it in networks]
    subnets = [
        {
            "network_id": it["id"],
            "id": f"projects/{_PROJECT}/regions/europe-west1/subnetworks/old-{n}",
            "region": "europe-west1",
            "cidr": _block("10.0.0.0/24", n),
        }
        for n, it in enumerate(networks)
    ]
    _estate(subnetctl, [hub, *({**it, "peers": [hub["id"]]} for it in networks)], subnets)
    fields = {"region": "europe-west1", "within": "10.0.0.0/8", "prefix_length": 24}
    claims = [_claim(n, network=it["id"], **fields) for n, it in enumerate(networks)]
    _scope(subnetctl, _GOOGLE, *claims)


def one_range(subnetctl: Subnetctl, size: int) -> None:
    """VPCs on one range, each with a new subnet"""
    vpcs = [_vpc(n, "10.0.0.0/16") for n in range(size)]
    _estate(subnetctl, vpcs, [_subnet(n, it, "10.0.0.0/24") for n, it in enumerate(vpcs)])
    _scope(subnetctl, _AWS, *_subnet_in_each(vpcs))


def one_network(subnetctl: Subnetctl, size: int) -> None:
    """old subnets in one VPC, with a new one after each"""
    home = _vpc(0, "10.0.0.0/16")
    subnets = [_subnet(n, home, _block("10.0.0.0/28", 2 * n)) for n in range(size)]
    _estate(subnetctl, [home], subnets)
    _scope(subnetctl, _AWS, *_subnet_in_each([home] * size))


def deep_pools(subnetctl: Subnetctl, size: int) -> None:
    """pools, each the parent of the next, with a claim on the last"""
    names = ["company", *(f"level-{n}" for n in range(size))]
    pools = [
        table(f"[pools.{name}]", parent=names[n], cidrs=["10.0.0.0/9"])
        for n, name in enumerate(names[1:])
    ]
    _estate(subnetctl, _vpcs(1))
    _scope(subnetctl, _AWS, *pools, *_reservations(size, pool=names[-1]))


def pool_tree(subnetctl: Subnetctl, size: int) -> None:
    """pools in a binary tree, with a VPC and a claim in each leaf"""
    ranges, pools = {1: IPv4Network("10.0.0.0/8")}, []
    for n in range(2, size):
        ranges[n] = list(ranges[n // 2].subnets())[n % 2]
        parent = f"pool-{n // 2}" if n > 3 else "company"
        pools.append(table(f"[pools.pool-{n}]", parent=parent, cidrs=[str(ranges[n])]))
    leaves = range((size + 1) // 2, size)
    _estate(subnetctl, [_vpc(n - leaves[0], f"{ranges[n][0]}/24") for n in leaves])
    claims = [_claim(n - leaves[0], pool=f"pool-{n}", prefix_length=24) for n in leaves]
    _scope(subnetctl, _AWS, *pools, *claims)


def renames(subnetctl: Subnetctl, size: int) -> None:
    """claims that are all renamed three times"""
    vpcs = _vpcs(size)
    _estate(subnetctl, vpcs)
    names = ["first", "second", "third", "app"]
    for step, name in enumerate(names):
        if step:
            subnetctl.apply()
        places = [{"network": it["id"], "zones": _ZONES} for it in vpcs[::2]]
        places += [{"pool": "company"}] * len(places)
        claims = [
            _claim(n, name, previously=_former(names[:step], n), prefix_length=24, **at)
            for n, at in enumerate(places)
        ]
        _scope(subnetctl, _AWS, *claims)


def rename_chain(subnetctl: Subnetctl, size: int) -> None:
    """renames of each of ten claims, one after another"""
    _estate(subnetctl, _vpcs(1))
    for step in range(size):
        if step:
            subnetctl.apply()
        name = f"name-{step}" if step < size - 1 else "app"
        claims = [
            _claim(
                n,
                name,
                previously=_former([f"name-{before}" for before in range(step)], n),
                pool="company",
                prefix_length=24,
            )
            for n in range(10)
        ]
        _scope(subnetctl, _AWS, *claims)


def unreadable(subnetctl: Subnetctl, size: int) -> None:
    """accounts that cannot be read, and as many blocked claims"""
    ids, accounts = _accounts(size)
    failed = {"status": "unreachable", "error": "denied"}
    _estate(subnetctl, _vpcs(1), targets=[{**_PLACE, "account": it, **failed} for it in ids])
    _scope(subnetctl, _AWS, *accounts, *_reservations(size))


def stand_ins(subnetctl: Subnetctl, size: int) -> None:
    """gateways with a stand-in each, and as many claims of both kinds"""
    vpcs = [{**it, "peers": [f"tgw-{n}"]} for n, it in enumerate(_vpcs(size))]
    _estate(subnetctl, vpcs)
    entries = [
        table(
            "[[external]]", name=f"site-{n}", gateway=f"tgw-{n}", cidrs=_block("172.16.0.0/24", n)
        )
        for n in range(size)
    ]
    _scope(subnetctl, _AWS, *entries, *_subnet_in_each(vpcs), *_reservations(size, "net"))


def many_accounts(subnetctl: Subnetctl, size: int) -> None:
    """accounts, each with a VPC, a gateway and claims of both kinds"""
    ids, accounts = _accounts(size)
    vpcs = [{**it, "account": ids[n], "peers": [f"tgw-{n}"]} for n, it in enumerate(_vpcs(size))]
    gateways = [
        {**_gateway(n, {_block("172.16.0.0/24", n): "site"}), "account": ids[n]}
        for n in range(size)
    ]
    _estate(subnetctl, vpcs, gateways=gateways)
    claims = [
        _claim(n, "net", pool="company", prefix_length=24, account=it) for n, it in enumerate(ids)
    ]
    _scope(subnetctl, _AWS, *accounts, *_subnet_in_each(vpcs), *claims)


def includes(subnetctl: Subnetctl, size: int) -> None:
    """included files, each with its own network and limits"""
    vpcs, entries = _vpcs(size), []
    _estate(subnetctl, vpcs)
    for n, claim in enumerate(_subnet_in_each(vpcs)):
        subnetctl.write(f"teams/{n}.toml", claim)
        limits = {"accounts": [_ACCOUNT], "networks": [vpcs[n]["id"]]}
        entries.append(table("[[include]]", files=f"teams/{n}.toml", **limits))
    _scope(subnetctl, _AWS, *entries)


def scopes(subnetctl: Subnetctl, size: int) -> None:
    """scopes on one ledger, each with an account, ten VPCs and ten claims"""
    ids, accounts = _accounts(size)
    vpcs = [{**it, "account": ids[n // 10]} for n, it in enumerate(_vpcs(10 * size))]
    _estate(subnetctl, vpcs)
    for n, account in enumerate(accounts):
        if n:
            subnetctl.apply()
        parts = table("[aws]", regions=[_REGION]), account, *_reservations(10)
        _scope(subnetctl, *parts, name=f"team-{n}")


def carved(subnetctl: Subnetctl, size: int) -> None:
    """reservations, each with three subnets"""
    _estate(subnetctl, _vpcs(1))
    subnets = {"web": 26, "app": 26, "db": 28}
    _scope(subnetctl, _AWS, *_reservations(size, zones=_ZONES, subnets=subnets))


def imports(subnetctl: Subnetctl, size: int) -> None:
    """imports, rules for owners and ignores"""
    vpcs = _vpcs(size)
    subnets = [_subnet(n, it, it["cidr"]) for n, it in enumerate(vpcs)]
    _estate(subnetctl, vpcs, subnets)
    entries = [
        table("[[imports]]", resource=f"old-{n}", owner="team")
        + table("[[owners]]", network=it["id"], owner=f"team-{n}")
        + table("[[checks.ignore]]", rule="missing_tags", resource=it["id"], reason="old")
        for n, it in enumerate(vpcs)
    ]
    _scope(subnetctl, _AWS, *entries, *_reservations(1))


def quarantine(subnetctl: Subnetctl, size: int) -> None:
    """ranges in quarantine, and as many new claims"""
    _estate(subnetctl, _vpcs(1))
    _scope(subnetctl, _AWS, *_reservations(size, "gone"))
    subnetctl.apply()
    _scope(subnetctl, _AWS)
    subnetctl.apply("--allow-release")
    _scope(subnetctl, _AWS, *_reservations(size))


def full_pool(subnetctl: Subnetctl, size: int) -> None:
    """VPCs that leave no room for as many claims"""
    _estate(subnetctl, [_vpc(n, _block("10.0.0.0/24", 2 * n)) for n in range(size)])
    within = [_block("10.0.0.0/23", n) for n in range(size)]
    pool = table("[pools.small]", parent="company", cidrs=within)
    claims = [_claim(n, pool="small", prefix_length=23) for n in range(size)]
    _scope(subnetctl, _AWS, pool, *claims)


def _vpcs(count: int) -> list[Json]:
    return [_vpc(n, _block("10.0.0.0/22", n)) for n in range(count)]


def _subnet(number: int, home: Json, cidr: str) -> Json:
    names = {"id": f"subnet-{number:017x}", "name": f"old-{number}"}
    return {**names, "network_id": home["id"], "zone": _ZONES[0], "cidr": cidr}


def _gateway(number: int, routes: dict[str, str]) -> Json:
    return {**_PLACE, "id": f"tgw-{number}", "reached_from": [f"tgw-{number}"], "routes": routes}


def _accounts(count: int) -> tuple[list[str], list[str]]:
    ids = [str(200_000_000_000 + n) for n in range(count)]
    return ids, [table("[[aws.accounts]]", id=it, writable=True) for it in ids]


def _claim(number: int, name: str = "app", /, **fields: object) -> str:
    return table(f"[claims.{name}-{number}]", owner="team", **fields)


def _former(names: Sequence[str], number: int) -> list[str] | None:
    return [f"{name}-{number}" for name in names] or None


def _subnet_in_each(vpcs: Sequence[Json]) -> list[str]:
    fields = {"zones": _ZONES, "prefix_length": 28}
    return [_claim(n, network=it["id"], **fields) for n, it in enumerate(vpcs)]


def _reservations(count: int, name: str = "app", **fields: object) -> list[str]:
    fields = {"pool": "company", "prefix_length": 24, **fields}
    return [_claim(n, name, **fields) for n in range(count)]


def _estate(
    subnetctl: Subnetctl, networks: Sequence[Json], subnets: Sequence[Json] = (), **more: list[Json]
) -> None:
    subnetctl.write("estate.json", json.dumps({"networks": networks, "subnets": subnets, **more}))
    subnetctl.scope(ledger="ledger.json")
    subnetctl("ledger", "init")


def _scope(subnetctl: Subnetctl, *parts: str, name: str = "acme") -> None:
    subnetctl.scope(_POOL, _TERMS, *parts, name=name, sandbox="estate.json", ledger="ledger.json")
