"""A new network and its subnets in one round: claims that are carved from a reservation."""

import pytest

from emulators.azure import Azure
from emulators.gcp import Gcp
from harness import Cloud, Subnetctl, table
from harness.carving import (
    POOLS,
    build_network,
    build_subnet,
    built,
    carved,
    extension,
    network_claim,
    variable,
)
from harness.clouds import AzureCloud, GcpCloud, SandboxCloud
from harness.ledgers import DEFAULT_LEDGER, assert_settled, held, reasons

PAST, FUTURE = "expires = 2020-01-31\n", "expires = 2999-01-31\n"


@pytest.fixture
def sandbox(subnetctl: Subnetctl) -> SandboxCloud:
    return SandboxCloud(subnetctl.directory)


def test_one_round_whatever_the_names(subnetctl: Subnetctl, cloud: Cloud):
    # The sandbox learns its zone ids from the subnets that it has.
    cloud.add_subnet(cloud.add_network("prod", "10.0.0.0/16"), "old", "10.0.0.0/24")
    claims = (
        carved(cloud, "app", "shop"),
        network_claim(cloud, "shop"),
        carved(cloud, "web", "shop"),
    )
    subnetctl.scope(cloud.account(writable=False), POOLS, *claims)
    subnetctl.apply()
    ranges = {"shop": "10.16.0.0/16", "app": "10.16.0.0/24", "web": "10.16.1.0/24"}
    assert held(subnetctl) == ranges
    before = subnetctl("output", "--format", "tfvars").stdout

    network = build_network(subnetctl, cloud, "shop")
    assert_settled(subnetctl)
    web = build_subnet(subnetctl, cloud, network, "web")
    assert subnetctl.json("plan", "--detailed-exitcode")["warnings"] == []
    assert built(subnetctl) == {"shop": network, "app": None, "web": web}
    assert subnetctl("output", "--format", "tfvars").stdout == before

    # A later claim that names the network itself steps around what is only reserved in it.
    later = cloud.claim("api", network, mode="allocate", within="10.16.0.0/16")
    subnetctl.scope(cloud.account(writable=False), POOLS, *claims, later)
    subnetctl.apply()
    assert held(subnetctl) == ranges | {"api": "10.16.2.0/24"}


def test_a_create_claim_is_reserved_and_then_built(subnetctl: Subnetctl, cloud: Cloud):
    claims = network_claim(cloud, "shop"), carved(cloud, "web", "shop", mode="create")
    subnetctl.scope(cloud.account(), POOLS, *claims)
    plan = subnetctl.json("plan")
    assert [action["kind"] for action in plan["actions"]] == ["reserve", "reserve"]
    assert plan["blocked"] == []
    assert reasons(plan, "warnings") == {"claims.web": "not_built"}
    subnetctl.apply()
    assert_settled(subnetctl)

    network = build_network(subnetctl, cloud, "shop")
    subnetctl.apply()
    assert cloud.ranges(network) == {cloud.subnet_name("web"): "10.16.0.0/24"}
    assert_settled(subnetctl)


def test_a_new_network_is_one_that_select_matches(subnetctl: Subnetctl, sandbox: SandboxCloud):
    claims = network_claim(sandbox, "shop"), carved(sandbox, "web", "shop", mode="create")
    subnetctl.scope(sandbox.account(select={"hs/managed": "true"}), POOLS, *claims)
    subnetctl.apply()
    network = build_network(subnetctl, sandbox, "shop")
    subnetctl.apply()
    assert sandbox.ranges(network) == {"web-a": "10.16.0.0/24"}


def test_a_lost_ledger_is_found_by_the_markers(subnetctl: Subnetctl, emulated: Cloud):
    # Not the first range that is free, so that a fresh allocation would show.
    office = table("[[external]]", name="office", cidrs=["10.16.0.0/16"])
    parts = emulated.account(), POOLS, network_claim(emulated, "shop")
    subnetctl.scope(*parts, carved(emulated, "web", "shop"), office)
    subnetctl.apply()
    build_subnet(subnetctl, emulated, build_network(subnetctl, emulated, "shop"), "web")
    before = subnetctl("output", "--format", "tfvars").stdout

    (subnetctl.directory / DEFAULT_LEDGER).unlink()
    subnetctl.scope(*parts, carved(emulated, "web", "shop"))
    subnetctl.apply()
    assert subnetctl("output", "--format", "tfvars").stdout == before


def test_the_marker_tells_which_network_it_is(subnetctl: Subnetctl, sandbox: SandboxCloud):
    parts = sandbox.account(), POOLS, network_claim(sandbox, "shop", pool="pods", owner="team-shop")
    subnetctl.scope(*parts, carved(sandbox, "web", "shop", mode="create"))
    subnetctl.apply()
    tags = variable(subnetctl, "shop")["tags"]
    assert tags == {"Name": "shop", "hs/claim": "acme/shop", "hs/owner": "team-shop"}

    sandbox.add_network("shop", "100.64.0.0/16")
    assert_settled(subnetctl)
    network = sandbox.add_network("renamed", "100.64.0.0/16", {"hs/claim": "acme/shop"})
    subnetctl.apply()
    assert sandbox.ranges(network) == {"web-a": "100.64.0.0/24"}


def test_naming_one_claim_brings_its_parent(subnetctl: Subnetctl, sandbox: SandboxCloud):
    children = carved(sandbox, "app", "shop"), carved(sandbox, "web", "shop")
    subnetctl.scope(sandbox.account(), POOLS, network_claim(sandbox, "shop"), *children)
    subnetctl.apply("--target", "claims.web")
    assert held(subnetctl) == {"shop": "10.16.0.0/16", "web": "10.16.0.0/24"}


def test_children_wait_for_a_blocked_parent(subnetctl: Subnetctl, sandbox: SandboxCloud):
    sandbox.add_network("old", "10.16.0.0/12")
    claims = network_claim(sandbox, "shop"), carved(sandbox, "web", "shop")
    subnetctl.scope(sandbox.account(), POOLS, *claims)
    plan = subnetctl.json("plan", code=3)
    assert plan["actions"] == []
    assert reasons(plan) == {"claims.shop": "no_space", "claims.web": "no_space"}
    assert "waits for claims.shop" in plan["blocked"][1]["message"]


def test_a_bare_name_points_to_the_claim(subnetctl: Subnetctl, sandbox: SandboxCloud):
    claims = network_claim(sandbox, "shop"), sandbox.claim("web", "shop")
    subnetctl.scope(sandbox.account(), POOLS, *claims)
    assert 'write "claims.shop"' in subnetctl.json("plan", code=3)["blocked"][0]["message"]


def test_a_renamed_parent_keeps_its_children(subnetctl: Subnetctl, sandbox: SandboxCloud):
    head = sandbox.account(), POOLS
    subnetctl.scope(*head, network_claim(sandbox, "shop"), carved(sandbox, "web", "shop"))
    subnetctl.apply()
    children = carved(sandbox, "app", "store"), carved(sandbox, "web", "store")
    subnetctl.scope(*head, network_claim(sandbox, "store", previously="shop"), *children)
    subnetctl.apply()
    assert held(subnetctl) == {
        "store": "10.16.0.0/16",
        "web": "10.16.0.0/24",
        "app": "10.16.1.0/24",
    }
    assert_settled(subnetctl)


def test_a_child_does_not_move_to_another_parent(subnetctl: Subnetctl, sandbox: SandboxCloud):
    head = sandbox.account(), POOLS, network_claim(sandbox, "lab"), network_claim(sandbox, "shop")
    subnetctl.scope(*head, carved(sandbox, "web", "shop"))
    subnetctl.apply()
    subnetctl.scope(*head, carved(sandbox, "web", "lab"))
    assert reasons(subnetctl.json("plan", code=3)) == {"claims.web": "immutable"}


def test_a_parent_is_released_only_with_its_children(subnetctl: Subnetctl, sandbox: SandboxCloud):
    head, web = (sandbox.account(), POOLS), carved(sandbox, "web", "shop")
    subnetctl.scope(*head, network_claim(sandbox, "shop"), web)
    subnetctl.apply()

    subnetctl.scope(*head, web)
    assert "there is no claim `shop`" in subnetctl.apply("--allow-release", code=1).stderr

    subnetctl.scope(*head)
    subnetctl.apply(code=3)
    assert set(held(subnetctl)) == {"shop", "web"}

    subnetctl.apply("--allow-release", "--target", "claims.shop")
    assert held(subnetctl) == {}


def test_a_parent_expires_only_with_its_children(subnetctl: Subnetctl, sandbox: SandboxCloud):
    head = sandbox.account(), POOLS
    shop, web = network_claim(sandbox, "shop"), carved(sandbox, "web", "shop")
    subnetctl.scope(*head, shop + FUTURE, web + FUTURE)
    subnetctl.apply()

    subnetctl.scope(*head, shop + PAST, web + FUTURE)
    assert reasons(subnetctl.json("plan"), "warnings") == {"claims.shop": "expired"}
    subnetctl.apply("--allow-release")
    assert set(held(subnetctl)) == {"shop", "web"}

    subnetctl.scope(*head, shop + PAST, web + PAST)
    subnetctl.apply("--allow-release")
    assert held(subnetctl) == {}


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        (
            extension("a", "claims.b") + extension("b", "claims.a"),
            "claims.a -> claims.b -> claims.a",
        ),
        (extension("a", "claims.a"), "cycle: claims.a -> claims.a"),
        (table("[claims.a]", network="claims.a", prefix_length=24), "cycle: claims.a -> claims.a"),
        (extension("a", "claims.nothing"), "there is no claim `nothing`"),
        (
            table("[claims.a]", network="prod", prefix_length=24) + extension("b", "claims.a"),
            "the claim `a` is for subnets",
        ),
    ],
    ids=["cycle", "extends itself", "in itself", "missing", "not a network"],
)
def test_a_parent_that_cannot_be_one_is_a_scope_error(
    subnetctl: Subnetctl, sandbox: SandboxCloud, claims: str, cause: str
):
    subnetctl.scope(sandbox.account(), POOLS, claims)
    assert cause in subnetctl("validate", code=1).stderr


def test_a_team_fills_only_the_networks_that_are_its_own(
    subnetctl: Subnetctl, sandbox: SandboxCloud
):
    sandbox.add_network("prod", "10.0.0.0/16")
    limits = {"accounts": [sandbox.account_id], "networks": ["claims.lent"], "pools": ["eu"]}
    include = table("[[include]]", files="team.toml", **limits)
    central = network_claim(sandbox, "core"), network_claim(sandbox, "lent")
    subnetctl.scope(sandbox.account(), POOLS, include, *central)
    allowed = [
        network_claim(sandbox, "own"),
        carved(sandbox, "in-own", "own"),
        carved(sandbox, "in-lent", "lent"),
        extension("more-own", "claims.own", pool="eu"),
    ]
    refused = {
        "in-core": carved(sandbox, "in-core", "core"),
        "more-core": extension("more-core", "claims.core", pool="eu"),
        "more-prod": extension("more-prod", "prod", pool="eu"),
        "other-pool": extension("other-pool", "claims.own"),
        "other-account": network_claim(sandbox, "other-account", account="999999999999"),
    }
    subnetctl.write("team.toml", "\n".join([*allowed, *refused.values()]))

    plan = subnetctl.json("plan", code=3)
    assert reasons(plan) == {f"claims.{name}": "not_allowed" for name in refused}
    subnetctl.apply(code=3)
    assert set(held(subnetctl)) == {"core", "lent", "own", "in-own", "in-lent", "more-own"}

    # Nothing changes once the networks are built.
    for name in ("core", "lent", "own"):
        build_network(subnetctl, sandbox, name)
    after = subnetctl.json("plan", code=3)
    assert (reasons(after), after["actions"]) == (reasons(plan), [])


def test_a_new_secondary_range_is_reserved(subnetctl: Subnetctl, gcp: Gcp):
    cloud = GcpCloud(gcp)
    network = cloud.add_network("prod", "10.0.0.0/16")
    subnetctl.scope(cloud.account(), cloud.claim("gke", network))
    subnetctl.apply()

    subnetctl.scope(cloud.account(), cloud.claim("gke", network, secondary_ranges={"pods": "/20"}))
    command = (
        f"gcloud compute networks subnets update gke --project {cloud.account_id} "
        f"--region {cloud.region} --add-secondary-ranges 'pods=10.0.16.0/20'"
    )
    # On one line, so that it can be copied.
    assert command in subnetctl("plan", env={"COLUMNS": "80"}).stdout
    writes = len(gcp.calls(writes=True))
    subnetctl.apply()
    assert len(gcp.calls(writes=True)) == writes
    assert variable(subnetctl, "gke")["secondary_ranges"] == {"pods": "10.0.16.0/20"}
    assert command in subnetctl.json("plan", "--detailed-exitcode")["warnings"][0]["message"]

    (subnet,) = gcp.estate.subnets_of(network)
    subnet["secondaryIpRanges"] = [{"rangeName": "pods", "ipCidrRange": "10.0.16.0/20"}]
    assert subnetctl.json("plan", "--detailed-exitcode")["warnings"] == []


def test_a_new_secondary_range_for_terraforms_subnetwork(subnetctl: Subnetctl, gcp: Gcp):
    cloud = GcpCloud(gcp)
    head = cloud.account(), POOLS, network_claim(cloud, "shop")
    subnetctl.scope(*head, carved(cloud, "gke", "shop"))
    subnetctl.apply()
    build_subnet(subnetctl, cloud, build_network(subnetctl, cloud, "shop"), "gke")

    subnetctl.scope(*head, carved(cloud, "gke", "shop", secondary_ranges={"pods": "/20"}))
    assert "gcloud" not in subnetctl.apply().stdout
    assert variable(subnetctl, "gke")["secondary_ranges"] == {"pods": "10.16.16.0/20"}
    assert_settled(subnetctl)


@pytest.mark.parametrize("length", [12, 29])
def test_a_size_that_no_vpc_can_have(subnetctl: Subnetctl, sandbox: SandboxCloud, length: int):
    subnetctl.scope(sandbox.account(), POOLS, network_claim(sandbox, "shop", prefix_length=length))
    assert reasons(subnetctl.json("plan"), "warnings") == {"claims.shop": "unusable_size"}


def test_bastion_takes_no_route_table(subnetctl: Subnetctl, azure: Azure):
    cloud = AzureCloud(azure)
    network = cloud.add_network("hub", "10.0.0.0/16")
    routes = network.replace("virtualnetworks/hub", "routetables/egress")
    claim = cloud.claim("bastion", network, name_prefix="AzureBastionSubnet", route_table=routes)
    subnetctl.scope(cloud.account(), claim)
    assert reasons(subnetctl.json("plan", code=3)) == {"claims.bastion": "invalid"}


def test_a_new_claim_without_a_required_tag(subnetctl: Subnetctl, sandbox: SandboxCloud):
    sandbox.add_network("prod", "10.0.0.0/16")
    claims = [
        sandbox.claim("bare", "prod"),
        sandbox.claim("tagged", "prod", env="prod"),
        network_claim(sandbox, "shop", owner="team-shop", env="prod"),
        carved(sandbox, "web", "shop"),
    ]
    subnetctl.scope(sandbox.account(), POOLS, *claims, required_tags=["owner", "env"])
    warned = reasons(subnetctl.json("plan"), "warnings")
    assert warned == {"claims.bare": "missing_tags", "claims.web": "missing_tags"}
