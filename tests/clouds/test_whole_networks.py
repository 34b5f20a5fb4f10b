"""A network and its subnets as one claim, and the lists that a Terraform module is given."""

import json
import tomllib
from datetime import timedelta
from typing import Any

import pytest

from emulators.aws import HUB, REGION, SPOKE
from harness import Cloud, Subnetctl, table
from harness.carving import POOLS, carved, extension, module, network_claim, zones
from harness.clouds import SandboxCloud
from harness.ledgers import DEFAULT_LEDGER, assert_settled, held, ledger_file, let_pass, reasons
from harness.states import counted, state

IPV6 = table("[pools.v6]", cidrs=["fd20:1::/40"])
TIERS = {"private": 20, "public": 24}


@pytest.fixture
def sandbox(subnetctl: Subnetctl) -> SandboxCloud:
    return SandboxCloud(subnetctl.directory)


def whole(cloud: Cloud, name: str = "shop", letters: str = "ab", **fields: Any) -> str:
    return network_claim(cloud, name, **{"zones": zones(cloud, letters), "subnets": TIERS} | fields)


def terms(cloud: Cloud, letters: str, **fields: Any) -> str:
    claim = whole(cloud, "pr", letters, ttl="1h", quarantine="0s", **fields)
    return claim.replace("[claims.", "[leases.")


def dual_stack(cloud: Cloud) -> dict[str, Any]:
    return {"ipv6_pool": "v6", "ipv6_prefix_length": 48 if cloud.provider == "gcp" else None}


def write(subnetctl: Subnetctl, cloud: Cloud, *parts: str, **settings: Any) -> None:
    subnetctl.scope(cloud.account(writable=False), POOLS, IPV6, *parts, **settings)


def kinds(plan: Any) -> set[str]:
    return {action["kind"] for action in plan["actions"]}


def shifts(plan: Any) -> str:
    return "".join(it["message"] for it in plan["warnings"] if it["reason"] == "list_shifts")


def test_the_short_form_is_the_long_one(subnetctl: Subnetctl, cloud: Cloud):
    labels = {"owner": "team-shop", "env": "prod", "tags": {"cost": "7"}}
    own = {"prefix_length": 24, "tier": "db", "owner": "team-db"}
    place = {"zones": zones(cloud, "ba")}
    write(
        subnetctl,
        cloud,
        network_claim(cloud, "shop", **labels),
        carved(cloud, "shop-private", "shop", prefix_length=20, tier="private", **labels, **place),
        carved(cloud, "shop-database", "shop", **labels | own, **place),
    )
    subnetctl.apply()
    before = module(subnetctl, "shop")

    short = whole(cloud, letters="ba", subnets={"private": 20, "database": own}, **labels)
    write(subnetctl, cloud, short)

    assert_settled(subnetctl)
    assert module(subnetctl, "shop") == before
    owners = {name: it[cloud.key("owner")] for name, it in before["shop"]["subnet_tags"].items()}
    assert owners == {"private": "team-shop", "database": "team-db"}


def test_a_name_means_all_of_that_network_and_no_other(subnetctl: Subnetctl, sandbox: SandboxCloud):
    shop = whole(sandbox, owner="team", network_only_tags={"hub": "no"}, ipv6_pool="v6")
    more = extension("more", "claims.shop", zones=zones(sandbox, "ab"), subnets={"pods": 19})
    write(subnetctl, sandbox, shop, more, whole(sandbox, "shop-dev"))

    subnetctl.apply("--target", "shop")

    assert "shop-dev" not in held(subnetctl)
    subnetctl.apply("--target", "*-dev")
    assert_settled(subnetctl)
    expected = {
        "cidr": "10.16.0.0/16",
        "ipv6_cidr": "fd20:1::/56",
        "further_cidrs": ["100.64.0.0/18"],
        "zones": zones(sandbox, "ab"),
        "subnet_cidrs": {
            "pods": ["100.64.0.0/19", "100.64.32.0/19"],
            "private": ["10.16.0.0/20", "10.16.16.0/20"],
            "public": ["10.16.32.0/24", "10.16.33.0/24"],
        },
        "subnet_ipv6_cidrs": {
            "private": ["fd20:1::/64", "fd20:1:0:1::/64"],
            "public": ["fd20:1:0:2::/64", "fd20:1:0:3::/64"],
        },
        "network_tags": {"Name": "shop", "hs/claim": "acme/shop", "hs/owner": "team", "hub": "no"},
        "subnet_tags": {
            "pods": {"hs/claim": "acme/more-pods"},
            "private": {"hs/claim": "acme/shop-private", "hs/owner": "team"},
            "public": {"hs/claim": "acme/shop-public", "hs/owner": "team"},
        },
    }
    alone = "--ledger", str(ledger_file(subnetctl)), "--scope", "acme"
    assert module(subnetctl, "shop") == module(subnetctl, "shop", *alone) == {"shop": expected}


@pytest.mark.parametrize("part", ["shop-private", "shop-ipv6"])
def test_a_part_is_no_network(subnetctl: Subnetctl, sandbox: SandboxCloud, part: str):
    write(subnetctl, sandbox, whole(sandbox, ipv6_pool="v6"))
    subnetctl.apply()

    assert subnetctl("output", part, "--format", "module", code=1).stdout == ""


def test_a_lease_comes_and_goes_whole(subnetctl: Subnetctl, cloud: Cloud):
    write(subnetctl, cloud, terms(cloud, "ab", **dual_stack(cloud)), ledger=DEFAULT_LEDGER)
    subnetctl("ledger", "init")

    taken = [subnetctl("lease", "take", "pr", it, "--format", "module").json for it in ("1", "10")]

    first, second = (network for it in taken for network in it["subnetctl_networks"].values())
    assert [it["subnet_cidrs"]["private"][0] for it in (first, second)] == [
        "10.16.0.0/20",
        "10.17.0.0/20",
    ]
    assert first["ipv6_cidr"] != second["ipv6_cidr"]
    assert module(subnetctl, "pr/1") == {"pr/1": first}
    subnetctl("lease", "release", "pr", "1")
    assert set(held(subnetctl)) == {"pr/10", "pr/10/ipv6", "pr/10/private", "pr/10/public"}
    let_pass(subnetctl, timedelta(hours=2))
    subnetctl.apply()
    assert held(subnetctl) == {}


def test_a_lease_keeps_its_lists_when_its_terms_drop_a_zone(
    subnetctl: Subnetctl, sandbox: SandboxCloud
):
    write(subnetctl, sandbox, terms(sandbox, "ab"))
    before = subnetctl("lease", "take", "pr", "1", "--format", "module").json

    write(subnetctl, sandbox, terms(sandbox, "b"))

    again = subnetctl("lease", "take", "pr", "1", "--format", "module").json
    assert again == before


def test_a_live_list_keeps_its_name(subnetctl: Subnetctl, sandbox: SandboxCloud):
    first, second = (extension(it, "claims.shop", subnets={"pods": 20}) for it in ("old", "new"))
    write(subnetctl, sandbox, whole(sandbox), first)
    subnetctl.apply()

    write(subnetctl, sandbox, whole(sandbox), first, second)
    subnetctl.apply()

    shop = module(subnetctl)["shop"]
    assert shop["further_cidrs"] == ["100.64.0.0/18", "100.64.64.0/18"]
    assert shop["subnet_cidrs"]["pods"] == ["100.64.0.0/20"]


def test_a_team_without_accounts_carves_on_each_cloud(subnetctl: Subnetctl, emulated: Cloud):
    emulated.add_subnet(emulated.add_network("prod", "10.16.0.0/16"), "old", "10.16.0.0/24")
    write(subnetctl, emulated, name="north", ledger=DEFAULT_LEDGER)
    subnetctl("ledger", "init")
    subnetctl("ledger", "refresh")

    claim = whole(emulated, pool="north/eu", owner="team-shop")
    subnetctl.scope(claim, name="team", ledger=DEFAULT_LEDGER)
    subnetctl.apply()

    assert_settled(subnetctl)
    shop = module(subnetctl)["shop"]
    assert shop["subnet_cidrs"]["private"][0] == "10.17.0.0/20"
    assert shop["subnet_tags"]["private"][emulated.key("owner")] == "team-shop"


@pytest.mark.parametrize(("name", "key"), [("store", "public"), ("shop", "web"), ("store", "web")])
def test_a_rename_keeps_every_range(
    subnetctl: Subnetctl, sandbox: SandboxCloud, name: str, key: str
):
    write(subnetctl, sandbox, whole(sandbox, subnets={"public": 24}, ipv6_pool="v6"))
    subnetctl.apply()
    before = sorted(held(subnetctl).values())
    tier = {"prefix_length": 24} | ({"previously": ["public"]} if key != "public" else {})
    former = ["shop"] if name != "shop" else None

    renamed = whole(sandbox, name, subnets={key: tier}, previously=former, ipv6_pool="v6")
    write(subnetctl, sandbox, renamed)

    assert kinds(subnetctl.json("plan")) == {"record"}
    subnetctl.apply()
    assert sorted(held(subnetctl).values()) == before
    assert list(module(subnetctl)[name]["subnet_cidrs"]) == [key]


@pytest.mark.parametrize(
    ("before", "after", "own", "moved"),
    [
        ("ab", "abc", None, ""),
        ("abc", "ab", None, ""),
        ("ab", "ba", None, "ab"),
        ("ab", "acb", None, "b"),
        ("abc", "ac", None, "c"),
        ("ab", "a", "c", "c"),
    ],
)
def test_the_plan_names_what_an_edit_of_zones_moves(
    subnetctl: Subnetctl, sandbox: SandboxCloud, before: str, after: str, own: str, moved: str
):
    tiers = {"all": 24, "app": {"prefix_length": 24, "zones": zones(sandbox, own)} if own else 24}
    write(subnetctl, sandbox, whole(sandbox, letters=before, subnets=tiers))
    subnetctl.apply()

    write(subnetctl, sandbox, whole(sandbox, letters=after, subnets=tiers))

    warning = shifts(subnetctl.json("plan", "--allow-release"))
    assert bool(warning) == bool(moved)
    assert [it for it in moved if f"shop-app-{it} " not in warning] == []
    subnetctl.apply("--allow-release")
    assert module(subnetctl)["shop"]["zones"] == zones(sandbox, after + (own or ""))


def test_no_list_is_printed_while_an_edit_is_half_applied(
    subnetctl: Subnetctl, sandbox: SandboxCloud
):
    write(subnetctl, sandbox, whole(sandbox))
    subnetctl.apply()
    write(subnetctl, sandbox, whole(sandbox, letters="b"))
    subnetctl("output", "--format", "module", code=1)

    subnetctl.apply(code=3)

    alone = "--ledger", ledger_file(subnetctl), "--scope", "acme"
    assert "--allow-release" in subnetctl("output", "--format", "module", *alone, code=1).stderr


def test_entries_without_a_position_count_by_their_ranges(
    subnetctl: Subnetctl, sandbox: SandboxCloud
):
    write(subnetctl, sandbox, whole(sandbox, letters="ba"))
    subnetctl.apply()
    before, ledger = module(subnetctl), json.loads(ledger_file(subnetctl).read_text())
    assert {entry.pop("position", None) for entry in ledger["allocations"]} == {None, 0, 1}
    ledger_file(subnetctl).write_text(json.dumps(ledger))

    assert_settled(subnetctl)
    assert module(subnetctl) == before
    write(subnetctl, sandbox, whole(sandbox, letters="ab"))
    assert shifts(subnetctl.json("plan"))


@pytest.mark.parametrize(
    ("fields", "other", "names"),
    [
        ({"subnets": {"big": 17, "small": 24}}, "", ["`shop`", "big", "small"]),
        ({"subnets": {"ipv6": 24}, "ipv6_pool": "v6"}, "", ["`shop-ipv6`"]),
        ({}, table("[claims.shop-public]", pool="eu", prefix_length=20), ["`shop-public`"]),
    ],
    ids=["too-large", "the-block's-name", "another-claim's-name"],
)
def test_what_cannot_be_is_an_error_of_the_file(
    subnetctl: Subnetctl, sandbox: SandboxCloud, fields: Any, other: str, names: list[str]
):
    write(subnetctl, sandbox, whole(sandbox, **fields), other)

    error = subnetctl("validate", code=1).stderr

    assert all(name in error for name in names)


def test_one_tier_that_does_not_fit_holds_back_its_whole_claim(
    subnetctl: Subnetctl, sandbox: SandboxCloud
):
    too_large = whole(sandbox, subnets={"app": 24, "big": {"hosts": 20_000}}, ipv6_pool="v6")
    write(subnetctl, sandbox, too_large, whole(sandbox, "web", subnets={"app": 24}))

    assert reasons(subnetctl.json("plan", code=3))["claims.shop-big"] == "no_space"
    subnetctl.apply(code=3)

    assert held(subnetctl) == {"web": "10.16.0.0/16", "web-app": "10.16.1.0/24"}


def test_a_block_stays_while_a_subnet_has_a_part_of_it(subnetctl: Subnetctl, sandbox: SandboxCloud):
    write(subnetctl, sandbox, whole(sandbox, ipv6_pool="v6"))
    subnetctl.apply()

    write(subnetctl, sandbox, whole(sandbox))

    plan = subnetctl.json("plan", "--allow-release", code=3)
    assert (reasons(plan), plan["actions"]) == ({"claims.shop-ipv6": "not_allowed"}, [])


def test_ten_networks_fit_on_two_screens(subnetctl: Subnetctl, sandbox: SandboxCloud):
    tiers = TIERS | {"database": 24}
    claims = [whole(sandbox, f"env{n}", "abc", subnets=tiers, owner="team") for n in range(10)]
    write(subnetctl, sandbox, *claims)

    assert len(subnetctl("plan").stdout.splitlines()) < 80


def test_a_release_says_whether_something_is_built(subnetctl: Subnetctl, sandbox: SandboxCloud):
    def built() -> dict[str, bool]:
        plan = subnetctl.json("plan", "--allow-release")
        return {action["subject"]: action["built"] for action in plan["actions"]}

    write(subnetctl, sandbox, whole(sandbox, letters="a"))
    subnetctl.apply()
    shop = module(subnetctl)["shop"]
    network = sandbox.add_network("shop", shop["cidr"], shop["network_tags"])
    sandbox.add_subnet(
        network, "web", *shop["subnet_cidrs"]["public"], shop["subnet_tags"]["public"]
    )
    write(subnetctl, sandbox)

    assert f"{network} is built on it" in subnetctl("plan", code=3).stdout
    assert built() == {
        "claims.shop": True,
        "claims.shop-private": False,
        "claims.shop-public": True,
    }
    sandbox.remove_network(network)
    assert set(built().values()) == {False}


def adopt_all(subnetctl: Subnetctl, *filters: str) -> Any:
    """Appends and applies what it prints, and gives those claims."""
    scope, printed = subnetctl.directory / "subnetctl.toml", subnetctl("adopt", "--all", *filters)
    scope.write_text(scope.read_text() + printed.stdout)
    assert kinds(subnetctl.json("plan")) == {"record"}
    subnetctl.apply()
    assert_settled(subnetctl)
    return tomllib.loads(printed.stdout)["claims"]


def test_an_adopted_estate_keeps_its_tags(subnetctl: Subnetctl, cloud: Cloud):
    owner, networks = cloud.key("owner"), []
    for at, name in enumerate(["shop", "shop-dev"]):
        networks.append(cloud.add_network(name, f"10.{at}.0.0/16", {owner: "team-net"}))
        for n, tags in enumerate([{owner: "team-net"}, {owner: "team-db", "cost": "7"}, {}]):
            cloud.add_subnet(networks[-1], f"{name}-tier{n}", f"10.{at}.{n}.0/24", tags)
    subnetctl.scope(cloud.account(writable=False))

    adopt_all(subnetctl)

    given = {row["cidr"]: row["tags"] for row in subnetctl.json("output")["allocations"]}
    for subnet in (subnet for network in networks for subnet in cloud.subnets(network)):
        del given[subnet.cidr][cloud.key("claim")]
        # An Azure subnet has its network's tags without a copy of its own.
        inherited = {owner: "team-net"} if cloud.provider == "azure" else {}
        assert inherited | given[subnet.cidr] == subnet.tags
    assert subnetctl("plan").stdout.count("marker") == 1


def test_adopted_lists_keep_the_order_of_count(subnetctl: Subnetctl, sandbox: SandboxCloud):
    network = sandbox.add_network("main", "10.0.0.0/16")
    sandbox.add_network("main", "10.1.0.0/16", account=SPOKE)
    sandbox.add_network("old", "10.2.0.0/16", {"hs/env": "gone"}, region="eu-west-1")
    ranges = {"c": "10.0.5.0/24", "a": "10.0.9.0/24", "b": "10.0.1.0/24"}
    subnets = [
        sandbox.add_subnet(network, f"x{n}", ranges[it], zone=it) for n, it in enumerate(ranges)
    ]
    subnetctl.write("vpc.tfstate", state(counted("module.vpc.aws_subnet.private", subnets)))
    subnetctl.scope(
        sandbox.account(regions=[REGION, "eu-west-1"]),
        table("[[aws.accounts]]", id=SPOKE, name="dev"),
        table("[[terraform]]", state="vpc.tfstate"),
    )

    assert list(adopt_all(subnetctl, "--region", REGION)) == [f"main-{HUB}", "main-dev"]

    given = module(subnetctl)[f"main-{HUB}"]
    assert given["zones"] == zones(sandbox, "cab")
    assert given["subnet_cidrs"] == {"private": list(ranges.values())}
    assert "moved" not in (subnetctl.directory / "subnetctl.toml").read_text()
