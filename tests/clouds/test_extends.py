"""Further ranges for a network, and pools whose ranges are used more than once."""

import pytest

from emulators.aws import Aws
from emulators.azure import Azure
from emulators.gcp import Gcp
from harness import Cloud, Subnetctl, table
from harness.carving import (
    POOLS,
    add_range,
    build_network,
    build_subnet,
    built,
    carved,
    extension,
    network_claim,
    variable,
)
from harness.clouds import AwsCloud, AzureCloud, GcpCloud, SandboxCloud
from harness.ledgers import DEFAULT_LEDGER, assert_settled, held, reasons


@pytest.fixture
def sandbox(subnetctl: Subnetctl) -> SandboxCloud:
    return SandboxCloud(subnetctl.directory)


@pytest.mark.parametrize("emulated", ["aws", "azure"], indirect=True)
def test_a_full_network_grows(subnetctl: Subnetctl, emulated: Cloud):
    network = emulated.add_network("prod", "10.0.0.0/24")
    emulated.add_subnet(network, "old", "10.0.0.0/24")
    subnetctl.scope(emulated.account(), POOLS, emulated.claim("web", "prod"))
    (blocked,) = subnetctl.json("plan", code=3)["blocked"]
    assert blocked["reason"] == "no_space"
    assert 'extends = "prod"' in blocked["message"]

    web = carved(emulated, "web", "more", mode="create")
    subnetctl.scope(emulated.account(), POOLS, extension("more", "prod", pool="eu"), web)
    subnetctl.apply()
    assert_settled(subnetctl)
    assert built(subnetctl) == {"more": None, "web": None}

    add_range(emulated, network, "10.16.0.0/18")
    subnetctl.apply()
    assert emulated.ranges(network)[emulated.subnet_name("web")] == "10.16.0.0/24"
    assert built(subnetctl)["more"] == network
    assert_settled(subnetctl)

    (subnetctl.directory / DEFAULT_LEDGER).unlink()
    subnetctl.apply()
    assert held(subnetctl) == {"more": "10.16.0.0/18", "web": "10.16.0.0/24"}


def test_a_full_reservation_says_how_to_go_on(subnetctl: Subnetctl, sandbox: SandboxCloud):
    claims = network_claim(sandbox, "shop", prefix_length=24), carved(sandbox, "app", "shop")
    subnetctl.scope(sandbox.account(), POOLS, *claims, carved(sandbox, "web", "shop"))
    message = subnetctl.json("plan", code=3)["blocked"][0]["message"]
    assert 'extends = "claims.shop"' in message
    # A further range alone would leave it blocked, since it stays inside the claim that it names.
    assert "name that claim in `network`" in message


@pytest.mark.parametrize("emulated", ["aws", "azure"], indirect=True)
def test_a_new_network_with_a_pod_range(subnetctl: Subnetctl, emulated: Cloud):
    claims = carved(emulated, "a", "b"), extension("b", "claims.c"), network_claim(emulated, "c")
    subnetctl.scope(emulated.account(), POOLS, *claims)
    subnetctl.apply()
    assert held(subnetctl) == {"a": "100.64.0.0/24", "b": "100.64.0.0/18", "c": "10.16.0.0/16"}

    network = build_network(subnetctl, emulated, "c")
    assert_settled(subnetctl)
    assert built(subnetctl) == {"a": None, "b": None, "c": network}
    add_range(emulated, network, "100.64.0.0/18")
    subnet = build_subnet(subnetctl, emulated, network, "a")
    assert subnetctl.json("plan", "--detailed-exitcode")["warnings"] == []
    assert built(subnetctl) == {"a": subnet, "b": network, "c": network}


def test_a_further_range_that_no_claim_holds_is_pointed_out(subnetctl: Subnetctl, azure: Azure):
    """It carries no marker, so after a lost ledger only a person knows whose it is."""
    cloud = AzureCloud(azure)
    azure.estate.add_network("prod", ["10.0.0.0/16", "100.64.0.0/18"])
    subnetctl.scope(cloud.account(), POOLS, extension("pods", "prod"))
    plan = subnetctl.json("plan")
    assert [action["cidr"] for action in plan["actions"]] == ["100.64.64.0/18"]
    assert reasons(plan, "warnings") == {"claims.pods": "unclaimed_range"}
    assert 'cidrs = ["100.64.0.0/18"]' in plan["warnings"][0]["message"]

    pinned = extension("pods", "prod", prefix_length=None, cidrs=["100.64.0.0/18"])
    subnetctl.scope(cloud.account(), POOLS, pinned)
    subnetctl.apply()
    assert held(subnetctl) == {"pods": "100.64.0.0/18"}
    subnetctl.scope(cloud.account(), POOLS, pinned, extension("more", "prod"))
    assert subnetctl.json("plan")["warnings"] == []


def test_on_google_cloud_a_pod_range_becomes_a_secondary_range(subnetctl: Subnetctl, gcp: Gcp):
    cloud = GcpCloud(gcp)
    claims = network_claim(cloud, "shop"), extension("pods", "claims.shop")
    subnetctl.scope(cloud.account(), POOLS, *claims, carved(cloud, "gke", "shop"))
    subnetctl.apply()
    network = build_network(subnetctl, cloud, "shop")
    build_subnet(subnetctl, cloud, network, "gke")
    assert built(subnetctl, "--refresh")["pods"] is None

    (subnet,) = gcp.estate.subnets_of(network)
    pods = variable(subnetctl, "pods")["cidr"]
    subnet["secondaryIpRanges"] = [{"rangeName": "pods", "ipCidrRange": pods}]
    assert subnetctl.json("plan", "--detailed-exitcode")["warnings"] == []
    assert built(subnetctl)["pods"] == network


@pytest.mark.parametrize(
    ("first", "pool", "given"),
    [
        ("10.1.0.0/16", "192.168.0.0/16", None),
        ("10.1.0.0/16", "10.0.0.0/14", "10.2.0.0/18"),
        ("172.16.0.0/16", "10.16.0.0/12", None),
        ("172.16.0.0/16", "172.31.0.0/16", None),
        ("172.16.0.0/16", "100.64.0.0/10", "100.64.0.0/18"),
        ("100.64.0.0/16", "10.16.0.0/12", None),
    ],
)
def test_which_blocks_aws_combines(
    subnetctl: Subnetctl, sandbox: SandboxCloud, first: str, pool: str, given: str | None
):
    sandbox.add_network("prod", first)
    more = extension("more", "prod", pool="spare")
    subnetctl.scope(sandbox.account(), table("[pools.spare]", cidrs=[pool]), more)
    plan = subnetctl.json("plan", code=0 if given else 3)
    assert [action["cidr"] for action in plan["actions"]] == ([given] if given else [])
    assert reasons(plan) == ({} if given else {"claims.more": "invalid"})


def test_aws_goes_by_the_first_range_and_not_the_lowest(subnetctl: Subnetctl, aws: Aws):
    cloud = AwsCloud(aws)
    add_range(cloud, cloud.add_network("prod", "172.16.0.0/16"), "100.64.0.0/16")
    more = extension("more", "prod", pool="spare")
    subnetctl.scope(cloud.account(), table("[pools.spare]", cidrs=["172.17.0.0/16"]), more)
    subnetctl.apply()
    assert held(subnetctl) == {"more": "172.17.0.0/18"}


def test_the_rules_hold_before_the_vpc_is_built(subnetctl: Subnetctl, sandbox: SandboxCloud):
    claims = [
        network_claim(sandbox, "shop"),
        extension("mixed", "claims.shop", pool="spare"),
        extension("huge", "claims.shop", prefix_length=14),
    ]
    spare = table("[pools.spare]", cidrs=["192.168.0.0/16"])
    subnetctl.scope(sandbox.account(), POOLS, spare, *claims)
    plan = subnetctl.json("plan", code=3)
    assert reasons(plan) == {"claims.huge": "invalid", "claims.mixed": "invalid"}


@pytest.mark.parametrize("network", ["prod", "claims.shop"])
def test_reserved_ranges_count_towards_the_quota(
    subnetctl: Subnetctl, sandbox: SandboxCloud, network: str
):
    sandbox.add_network("prod", "10.0.0.0/16")
    more = [extension(f"more-{number}", network) for number in range(1, 6)]
    subnetctl.scope(sandbox.account(), POOLS, network_claim(sandbox, "shop"), *more)
    assert reasons(subnetctl.json("plan"), "warnings") == {"claims.more-5": "range_quota"}


def test_only_a_reused_pool_gives_a_range_twice(subnetctl: Subnetctl, sandbox: SandboxCloud):
    sandbox.add_network("prod", "10.0.0.0/16")
    claims = [
        network_claim(sandbox, "shop"),
        extension("prod-more", "prod", pool="eu"),
        extension("prod-pods", "prod"),
        extension("shop-more", "claims.shop", pool="eu"),
        extension("shop-pods", "claims.shop"),
        extension("shop-pods-2", "claims.shop-pods"),
    ]
    subnetctl.scope(sandbox.account(), POOLS, *claims)
    subnetctl.apply()
    assert held(subnetctl) == {
        "prod-more": "10.16.0.0/18",
        "shop": "10.17.0.0/16",
        "shop-more": "10.16.64.0/18",
        "prod-pods": "100.64.0.0/18",
        "shop-pods": "100.64.0.0/18",
        "shop-pods-2": "100.64.64.0/18",
    }
    assert_settled(subnetctl)


def test_a_reused_range_is_unique_among_connected_networks(subnetctl: Subnetctl, emulated: Cloud):
    names = ["a", "b", "c"]
    a, b, _ = (emulated.add_network(name, f"10.{at}.0.0/16") for at, name in enumerate(names))
    if isinstance(emulated, AwsCloud):
        ec2 = emulated.api.client("ec2")
        peering = ec2.create_vpc_peering_connection(VpcId=a, PeerVpcId=b)["VpcPeeringConnection"]
        ec2.accept_vpc_peering_connection(VpcPeeringConnectionId=peering["VpcPeeringConnectionId"])
    else:
        assert isinstance(emulated, GcpCloud | AzureCloud)
        emulated.api.estate.peer(a, b)
    subnetctl.scope(emulated.account(), POOLS, *(extension(f"{it}-pods", it) for it in names))
    subnetctl.apply()
    assert held(subnetctl) == {
        "a-pods": "100.64.0.0/18",
        "b-pods": "100.64.64.0/18",
        "c-pods": "100.64.0.0/18",
    }
    assert_settled(subnetctl)


def test_a_range_that_is_built_twice_is_no_finding(subnetctl: Subnetctl, azure: Azure):
    cloud = AzureCloud(azure)
    a = azure.estate.add_network("a", ["10.0.0.0/16", "100.64.0.0/18"])
    b = azure.estate.add_network("b", ["10.1.0.0/16", "100.64.0.0/18"])
    subnetctl.scope(cloud.account(), POOLS)
    assert "cidr_overlap" not in subnetctl("check", code=None).stdout
    azure.estate.peer(a, b)
    assert "cidr_overlap" in subnetctl("check", code=2).stdout
