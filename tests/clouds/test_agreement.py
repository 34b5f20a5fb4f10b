"""Every command gives the same answer to whether a range is taken."""

import pytest

from emulators.aws import Aws
from emulators.azure import Azure
from emulators.gcp import Gcp
from harness import Subnetctl, table
from harness.carving import POOLS, build_network, extension, network_claim
from harness.clouds import AwsCloud, AzureCloud, GcpCloud, SandboxCloud
from harness.gate import gate
from harness.ledgers import DEFAULT_LEDGER, assert_settled, held, planned, reasons
from harness.transit import TransitGateway

PODS = [extension(f"{name}-pods", name) for name in "abc"]
DISTINCT_BUT_FOR_C = {
    "a-pods": "100.64.0.0/18",
    "b-pods": "100.64.64.0/18",
    "c-pods": "100.64.0.0/18",
}


@pytest.fixture
def sandbox(subnetctl: Subnetctl) -> SandboxCloud:
    return SandboxCloud(subnetctl.directory)


def test_a_vpc_that_only_a_transit_gateway_shows_is_taken(subnetctl: Subnetctl, aws: Aws):
    cloud, gateway, outsider = AwsCloud(aws), TransitGateway(aws), "vpc-0ffffffffffffffff"
    gateway.add_spoke("prod", "10.0.0.0")
    gateway.learn("10.16.0.0/16", "vpc", outsider)
    subnetctl.scope(cloud.account(), POOLS, network_claim(cloud, "shop"))

    assert planned(subnetctl.json("plan")) == {"claims.shop": "10.17.0.0/16"}
    assert gate(subnetctl, "aws_vpc", cidr_block="10.16.0.0/16") == ["planned_overlap"]
    assert subnetctl.json("free", "eu")["free_blocks"][0] == "10.17.0.0/16"
    for cached in ([], ["--cached"]):
        match = subnetctl.json("lookup", "10.16.0.9", *cached)["matches"][0]
        assert (match["id"], match["cidr"]) == (outsider, "10.16.0.0/16")

    pinned = network_claim(cloud, "shop", prefix_length=None, cidrs=["10.16.0.0/16"])
    subnetctl.scope(cloud.account(), POOLS, pinned)
    assert reasons(subnetctl.json("plan", code=3)) == {"claims.shop": "range_taken"}


def test_spokes_of_one_virtual_wan_get_distinct_reused_ranges(subnetctl: Subnetctl, azure: Azure):
    cloud = AzureCloud(azure)
    for at, (name, wan) in enumerate({"a": "Wan", "b": "Wan", "c": "Other"}.items()):
        hub, cidr = f"Hub-{name}", f"172.16.{2 * at}.0/23"
        azure.topology.add_hub(hub, cidr, wan)
        azure.topology.connect_to_hub(cloud.add_network(name, f"10.{at}.0.0/16"), hub, cidr)
    subnetctl.scope(cloud.account(), POOLS, *PODS)

    subnetctl.apply()

    assert held(subnetctl) == DISTINCT_BUT_FOR_C
    assert_settled(subnetctl)


def test_spokes_of_peered_transit_gateways_get_distinct_reused_ranges(
    subnetctl: Subnetctl, aws: Aws
):
    cloud, gateways = AwsCloud(aws), {name: TransitGateway(aws) for name in "abc"}
    for at, (name, gateway) in enumerate(gateways.items()):
        gateway.add_spoke(name, f"10.{at}.0.0")
    gateways["a"].learn("10.1.0.0/16", "peering", gateways["b"].id)
    gateways["b"].learn("10.0.0.0/16", "peering", gateways["a"].id)
    subnetctl.scope(cloud.account(), POOLS, *PODS)

    subnetctl.apply()

    assert held(subnetctl) == DISTINCT_BUT_FOR_C
    assert_settled(subnetctl)


def test_further_ranges_that_are_only_reserved_would_collide(
    subnetctl: Subnetctl, sandbox: SandboxCloud
):
    sandbox.add_network("a", "10.0.0.0/16")
    sandbox.add_network("b", "10.1.0.0/16")
    subnetctl.scope(sandbox.account(), POOLS, *PODS[:2])
    subnetctl.apply()

    answer = subnetctl.json("check", "--connect", "a", "b", code=2)

    assert [it["ranges"] for it in answer["collisions"]] == [["100.64.0.0/18"]]


def test_check_and_output_tell_of_a_vpc_over_reservations(
    subnetctl: Subnetctl, sandbox: SandboxCloud
):
    claims = (network_claim(sandbox, name, prefix_length=20) for name in ("lab", "shop"))
    subnetctl.scope(sandbox.account(), POOLS, *claims)
    subnetctl.apply()
    before = subnetctl("output", "--format", "tfvars")
    network = sandbox.add_network("by-hand", "10.16.0.0/16")

    findings = subnetctl.json("check", "--rule", "cidr_overlap", code=2)["findings"]

    assert [(it["severity"], it["resource_ids"], it["ranges"]) for it in findings] == [
        ("error", ["claims.lab", network], ["10.16.0.0/20"]),
        ("error", ["claims.shop", network], ["10.16.16.0/20"]),
    ]
    after = subnetctl("output", "--format", "tfvars")
    assert after.stdout == before.stdout
    warned = [line for line in after.stderr.splitlines() if network in line]
    assert ["claims.lab" in warned[0], "claims.shop" in warned[1]] == [True, True]
    blocked = reasons(subnetctl.json("plan", code=3))
    assert blocked == dict.fromkeys(["claims.lab", "claims.shop"], "range_taken")


@pytest.mark.parametrize("way_out", ["name", "id", "mirrors_clouds"])
def test_a_row_with_exactly_a_vpcs_range_is_unknown_until_it_is_explained(
    subnetctl: Subnetctl, sandbox: SandboxCloud, way_out: str
):
    sandbox.add_network("prod", "10.0.0.0/16")
    network = sandbox.add_network("acquired", "10.1.0.0/16")
    entry = table("[[external]]", name="sites", file="sites.txt", connected=True)
    subnetctl.write("sites.txt", "10.1.0.0/16 Frankfurt data centre\n")
    subnetctl.scope(sandbox.account(), entry)
    ask = ("check", "--connect", "acquired", "prod")

    (unknown,) = subnetctl.json(*ask, code=3)["unknown"]

    assert "10.1.0.0/16 (Frankfurt data centre)" in unknown
    assert "Nothing would collide" not in subnetctl(*ask, code=3).stdout

    if way_out == "mirrors_clouds":
        subnetctl.scope(sandbox.account(), entry + "mirrors_clouds = true\n")
    else:
        label = network if way_out == "id" else "acquired"
        subnetctl.write("sites.txt", f"10.1.0.0/16 The VPC {label}\n")
    assert "Nothing would collide" in subnetctl(*ask).stdout


@pytest.mark.parametrize("obstacle", ["vpc", "summary"])
def test_the_gate_passes_the_subnetwork_that_apply_reserves(
    subnetctl: Subnetctl, aws: Aws, gcp: Gcp, obstacle: str
):
    amazon, google = AwsCloud(aws), GcpCloud(gcp)
    network = google.add_network("data", "10.4.0.0/16")
    parts = [amazon.account(), google.account()]
    if obstacle == "vpc":
        amazon.add_network("prod", "10.4.0.0/16")
    else:
        parts.append(table("[[external]]", name="company", cidrs=["10.0.0.0/8"]))
    subnetctl.scope(*parts, google.claim("web", network, mode="allocate"))

    subnetctl.apply()

    assert held(subnetctl) == {"web": "10.4.0.0/24"}
    values = {"name": "web", "network": network, "ip_cidr_range": "10.4.0.0/24"}
    place = {"project": google.account_id, "region": google.region}
    assert gate(subnetctl, "google_compute_subnetwork", **values, **place) == []


def test_a_ledger_alone_does_not_say_that_a_network_is_unbuilt(subnetctl: Subnetctl, aws: Aws):
    cloud = AwsCloud(aws)
    subnetctl.scope(cloud.account(), POOLS, network_claim(cloud, "shop"))
    subnetctl.apply()
    build_network(subnetctl, cloud, "shop")
    (subnetctl.directory / "elsewhere").mkdir()
    ledger = subnetctl.directory / DEFAULT_LEDGER
    ask = ("-C", "elsewhere", "output", "--ledger", ledger, "--scope", "acme")

    header, row, *_ = subnetctl(*ask).stdout.splitlines()

    assert (header.split()[-1], row.split()[-1]) == ("BUILT", "(unknown)")
    assert [it["built"] for it in subnetctl.json(*ask)["allocations"]] == [None]
