"""What was not read is not free, and an `[[external]]` entry can stand in for it."""

import re
import shutil
import tomllib
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from emulators.aws import SPOKE, Aws
from emulators.azure import Azure
from emulators.gcp import Gcp
from emulators.model import Model, answer, tool_calls
from harness import Cloud, Subnetctl, table
from harness.aws import spoke
from harness.clouds import AwsCloud, AzureCloud, GcpCloud, SandboxCloud
from harness.gate import gate
from harness.ledgers import assert_settled, held, planned, reasons
from harness.serving import Server
from harness.transit import TransitGateway

POOL = table("[pools.company]", cidrs=["10.0.0.0/12"])
SHOP = table("[claims.shop]", pool="company", prefix_length=16)
HIDDEN = "10.1.0.0/23"


@dataclass
class Estate:
    """`prod` has 10.0.0.0/16, and only one listing shows HIDDEN."""

    cloud: Cloud
    hide: Callable[[], object]
    other_accounts: str = ""

    def parts(self) -> list[str]:
        return [self.cloud.account(), self.other_accounts, POOL, SHOP]


def transit_routes(aws: Aws) -> Estate:
    cloud, gateway = AwsCloud(aws), TransitGateway(aws)
    gateway.add_spoke("prod", "10.0.0.0")
    for route in (HIDDEN, "10.0.0.0/8"):
        gateway.learn(route)
    return Estate(cloud, lambda: aws.on("ec2:SearchTransitGatewayRoutes").deny())


def shared_gateway(aws: Aws) -> Estate:
    """Only a gateway's owner sees its routes, and that account leaves the scope."""
    cloud, gateway = AwsCloud(aws), TransitGateway(aws, SPOKE)
    aws.remove_default_network(SPOKE)
    gateway.share(cloud.add_network("prod", "10.0.0.0/16"), cloud.account_id)
    gateway.learn(HIDDEN, "vpc", "vpc-0ffffffffffffffff")

    def drop_the_owner() -> None:
        estate.other_accounts = ""

    estate = Estate(cloud, drop_the_owner, spoke())
    return estate


def peerings(aws: Aws) -> Estate:
    cloud = AwsCloud(aws)
    ours, theirs = cloud.add_network("prod", "10.0.0.0/16"), aws.add_network(HIDDEN, account=SPOKE)
    made = aws.client("ec2").create_vpc_peering_connection(
        VpcId=ours, PeerVpcId=theirs, PeerOwnerId=SPOKE
    )
    peering = made["VpcPeeringConnection"]["VpcPeeringConnectionId"]
    aws.client("ec2", SPOKE).accept_vpc_peering_connection(VpcPeeringConnectionId=peering)
    return Estate(cloud, lambda: aws.on("ec2:DescribeVpcPeeringConnections").deny())


def router_routes(gcp: Gcp) -> Estate:
    cloud = GcpCloud(gcp)
    network = cloud.add_network("prod", "10.0.0.0/16")
    cloud.add_subnet(network, "old", "10.0.0.0/24")
    gcp.routers.learn(gcp.estate.add_other("routers", "edge", network=network), HIDDEN)
    return Estate(cloud, lambda: gcp.on("compute.routers.getRouterStatus").deny())


def vpn_sites(azure: Azure) -> Estate:
    cloud = AzureCloud(azure)
    cloud.add_network("prod", "10.0.0.0/16")
    azure.topology.add_hub("hub", "172.16.0.0/23")
    azure.premises.add_site("office", HIDDEN)
    return Estate(cloud, lambda: azure.on("VpnSites_List").deny())


def hubs(azure: Azure) -> Estate:
    cloud = AzureCloud(azure)
    cloud.add_network("prod", "10.0.0.0/16")
    azure.topology.add_hub("hub", HIDDEN)
    return Estate(cloud, lambda: azure.on("VirtualHubs_List").deny())


ESTATES = {
    transit_routes: "aws",
    shared_gateway: "aws",
    peerings: "aws",
    router_routes: "gcp",
    vpn_sites: "azure",
    hubs: "azure",
}


@pytest.fixture(params=ESTATES, ids=lambda build: build.__name__)
def estate(request: pytest.FixtureRequest, subnetctl: Subnetctl) -> Estate:
    made = request.param(request.getfixturevalue(ESTATES[request.param]))
    subnetctl.scope(*made.parts())
    return made


def hide(subnetctl: Subnetctl, estate: Estate) -> None:
    estate.hide()
    subnetctl.scope(*estate.parts())


def printed_stand_in(subnetctl: Subnetctl) -> str:
    """What a person would copy from a blocked plan."""
    text = subnetctl("plan", code=3, env={"COLUMNS": "80"}).stdout
    entries = re.findall(r"^ *\[\[external\]\]\n(?: *\w+ = .*\n)+", text, re.MULTILINE)
    assert entries, text
    return "\n".join(entries)


def forget_all_reads(subnetctl: Subnetctl) -> None:
    shutil.rmtree(subnetctl.directory / ".subnetctl")


def test_a_hidden_listing_blocks_a_pool_and_keeps_what_it_last_showed(
    subnetctl: Subnetctl, estate: Estate
):
    assert planned(subnetctl.json("plan")) == {"claims.shop": "10.2.0.0/16"}
    hide(subnetctl, estate)

    plan = subnetctl.json("plan", code=3)

    assert (planned(plan), reasons(plan)) == ({}, {"claims.shop": "target_unreadable"})
    subnetctl.apply(code=3)
    assert held(subnetctl) == {}
    assert not subnetctl.json("free", "company", code=3)["complete"]
    assert gate(subnetctl, "aws_vpc", cidr_block="10.5.0.0/16") == ["planned_unchecked"]
    assert "planned_overlap" in gate(subnetctl, "aws_vpc", cidr_block="10.1.0.0/16")
    last_known = subnetctl.json("lookup", "10.1.0.9", code=None)["matches"][0]
    assert (last_known["cidr"], last_known["stale"]) == (HIDDEN, True)


def test_the_printed_stand_in_unblocks_a_pool_and_holds_the_last_known_ranges(
    subnetctl: Subnetctl, estate: Estate
):
    subnetctl("plan")
    hide(subnetctl, estate)

    stand_in = printed_stand_in(subnetctl)

    assert HIDDEN in [cidr for it in tomllib.loads(stand_in)["external"] for cidr in it["cidrs"]]
    subnetctl.scope(*estate.parts(), stand_in)
    assert planned(subnetctl.json("plan")) == {"claims.shop": "10.2.0.0/16"}
    forget_all_reads(subnetctl)
    subnetctl.apply()
    assert held(subnetctl) == {"shop": "10.2.0.0/16"}
    assert_settled(subnetctl)


def test_a_listing_that_was_never_read_has_a_stand_in_too(subnetctl: Subnetctl, estate: Estate):
    hide(subnetctl, estate)
    assert reasons(subnetctl.json("plan", code=3)) == {"claims.shop": "target_unreadable"}

    subnetctl.scope(*estate.parts(), printed_stand_in(subnetctl))

    assert planned(subnetctl.json("plan")) == {"claims.shop": "10.1.0.0/16"}


def test_a_stand_in_leaves_room_for_subnets_and_is_no_overlap(subnetctl: Subnetctl, estate: Estate):
    subnetctl("plan")
    hide(subnetctl, estate)
    web = estate.cloud.claim("web", "prod", cidrs=["10.0.7.0/24"])
    subnetctl.scope(*estate.parts(), web, printed_stand_in(subnetctl))

    subnetctl.apply()

    assert held(subnetctl) == {"shop": "10.2.0.0/16", "web": "10.0.7.0/24"}
    findings = subnetctl.json("check", code=None)["findings"]
    assert [it["message"] for it in findings if it["rule"] == "cidr_overlap"] == []


def test_a_targeted_plan_without_state_minds_another_accounts_routes(
    subnetctl: Subnetctl, aws: Aws
):
    cloud, gateway = AwsCloud(aws), TransitGateway(aws, SPOKE)
    network = cloud.add_network("prod", "10.0.0.0/16")
    gateway.add_spoke("transit", "10.9.0.0")
    gateway.learn("10.0.0.0/23")
    subnetctl.scope(cloud.account(), spoke(), cloud.claim("web", network, account=cloud.account_id))
    whole = planned(subnetctl.json("plan"))
    forget_all_reads(subnetctl)

    assert planned(subnetctl.json("plan", "--target", "claims.web")) == whole

    forget_all_reads(subnetctl)
    subnetctl.apply("--target", "claims.web")
    assert cloud.ranges(network) == {"web-a": "10.0.2.0/24"}


@pytest.fixture
def missing_file(subnetctl: Subnetctl) -> None:
    cloud = SandboxCloud(subnetctl.directory)
    cloud.add_network("prod", "10.0.0.0/16")
    subnetctl.scope(cloud.account(), POOL, table("[[external]]", name="netbox", file="gone.csv"))


@pytest.mark.usefixtures("missing_file")
def test_the_server_calls_no_space_complete_while_a_file_is_missing(subnetctl: Subnetctl):
    free = subnetctl.json("free", "company", code=3)

    space = Server(subnetctl).document("space")

    assert (space["complete"], free["complete"]) == (False, False)
    (pool,) = (it for it in space["maps"] if it["kind"] == "pool")
    assert pool == {key: free[key] for key in pool}


@pytest.mark.usefixtures("missing_file")
def test_a_models_lookup_tells_of_a_missing_file(subnetctl: Subnetctl):
    with Model() as model:
        model.script(tool_calls(("lookup", {"query": "192.168.0.1"})), answer("Nobody knows"))

        subnetctl("investigate", "is it free?", env=model.environment)

        (result,) = model.results()
    assert "the ranges of netbox are unknown" in str(result)
    assert "gone.csv" in str(result)
