"""`usage` and `lookup --deep`: what holds a subnet's addresses, against the cloud's own count."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from emulators.aws import Aws
from emulators.azure import Azure
from emulators.gcp import Gcp
from emulators.gcp.estate import LINK
from emulators.messages import Json, Reply
from harness import Subnetctl
from harness.clouds import AwsCloud, AzureCloud, GcpCloud, SandboxCloud
from harness.clusters import add_instance, add_interface

ROOT = Path(__file__).parents[2]
CLUSTER = {"goog-k8s-cluster-name": "shop"}


def groups(document: Json) -> dict[tuple[str, str | None], int]:
    sizes = [it["addresses"] for it in document["groups"]]
    assert sizes == sorted(sizes, reverse=True)
    if document["used_ips"] is not None:
        assert sum(sizes) == document["used_ips"] + document["uncounted_ips"]
    return {(it["kind"], it["name"]): it["addresses"] for it in document["groups"]}


def deep(subnetctl: Subnetctl, address: str) -> list[tuple[str, str, str | None]]:
    found = subnetctl.json("lookup", "--deep", address)["interfaces"]
    return [(it["id"], it["kind"], it["name"]) for it in found]


@pytest.fixture
def demo(subnetctl: Subnetctl) -> Subnetctl:
    for name in ("estate.json", "subnetctl.toml"):
        shutil.copy(ROOT / "examples/demo" / name, subnetctl.directory)
    return subnetctl


@pytest.fixture
def aws_subnet(subnetctl: Subnetctl, aws: Aws) -> str:
    cloud = AwsCloud(aws)
    subnetctl.scope(cloud.account())
    network = cloud.add_network("prod", "10.0.0.0/16")
    add_interface(aws, cloud.add_subnet(network, "data", "10.0.2.0/24"), "RDSNetworkInterface")
    return cloud.add_subnet(network, "apps", "10.0.1.0/24")


@pytest.fixture
def gcp_subnet(subnetctl: Subnetctl, gcp: Gcp) -> str:
    subnetctl.scope(GcpCloud(gcp).account())
    network = gcp.estate.add_network("prod")
    return gcp.estate.add_subnet(network, "apps", "10.0.1.0/24", secondary={"pods": "10.4.0.0/20"})


@pytest.fixture
def azure_subnet(subnetctl: Subnetctl, azure: Azure) -> str:
    subnetctl.scope(AzureCloud(azure).account())
    return azure.estate.add_subnet(
        azure.estate.add_network("prod", "10.0.0.0/16"), "apps", "10.0.1.0/24"
    )


def test_a_finding_leads_to_the_answer(demo: Subnetctl):
    findings = demo.json("check", code=2)["findings"]
    [full] = [
        it
        for it in findings
        if it["rule"] == "subnet_nearly_full" and "checkout-a" in it["message"]
    ]
    _, *command = shlex.split(full["remedy"].split("`")[1])

    document = demo.json(*command)

    assert (document["used_ips"], document["total_ips"], document["uncounted_ips"]) == (237, 251, 0)
    assert list(groups(document).items())[:3] == [
        (("pod", "shop"), 147),
        (("detached", None), 34),
        (("pod", "batch"), 33),
    ]
    assert groups(document)["unexplained", None] == 6


@pytest.mark.parametrize("name", ["checkout-a", "prod"])
def test_the_screen_fits_80_columns(demo: Subnetctl, name: str):
    text = demo("usage", name, env={"COLUMNS": "80"}).stdout

    assert re.search(r"^pod +147 +█+ +shop$", text, re.M)
    assert "would free 34 addresses" in text
    assert max(map(len, text.splitlines())) <= 80


def test_an_address_in_a_prefix_names_its_interface(demo: Subnetctl):
    assert deep(demo, "10.20.2.50") == [("eni-0a41c7e92b5d3f806", "pod", "shop")]
    assert "pod: shop" in demo("lookup", "--deep", "10.20.2.50").stdout
    assert "No interface" in demo("lookup", "--deep", "10.20.2.250").stdout
    assert "interfaces" not in demo.json("lookup", "10.20.2.50")
    assert "needs an address" in demo("lookup", "--deep", "prod", code=1).stderr
    demo("lookup", "--deep", "--cached", "10.20.2.50", code=1)


def test_a_name_must_mean_one_thing(subnetctl: Subnetctl):
    cloud = SandboxCloud(subnetctl.directory)
    ids = [
        cloud.add_subnet(cloud.add_network(it, "10.0.0.0/16"), "apps", "10.0.0.0/24") for it in "ab"
    ]
    subnetctl.scope(cloud.account())

    error = subnetctl("usage", "apps", code=1).stderr
    assert all(it in error for it in ids)
    assert "did you mean `apps`" in subnetctl("usage", "aps", code=1).stderr
    assert subnetctl.json("usage", ids[0])["groups"] == []


def test_a_long_list_folds_and_a_surplus_is_admitted(subnetctl: Subnetctl):
    cloud = SandboxCloud(subnetctl.directory)
    network = cloud.add_network("prod", "10.0.0.0/16")
    cloud.add_subnet(network, "apps", "10.0.0.0/24")
    estate = json.loads((subnetctl.directory / "estate.json").read_text())
    estate["interfaces"] = [
        {
            "network_id": network,
            "id": f"eni-{n}",
            "kind": "function",
            "name": f"\x1b[2Jf{n}",
            "addresses": [f"10.0.0.{n}/32"],
        }
        for n in range(10, 35)
    ]
    subnetctl.write("estate.json", json.dumps(estate))
    subnetctl.scope(cloud.account())

    text = subnetctl("usage", "apps", env={"CLICOLOR_FORCE": "1"}).stdout

    assert "and 5 in 5 smaller groups" in text
    assert "exceed the cloud's own count by 25 addresses" in text
    assert "\x1b[2J" not in text


def test_aws_groups_interfaces_as_triage_tells_them(subnetctl: Subnetctl, aws: Aws, aws_subnet):
    ec2 = aws.client("ec2")
    for _ in range(2):
        add_instance(aws, aws_subnet)

    def interface(host: int, description: str) -> str:
        # Left to itself, Moto can give two interfaces one address.
        made = ec2.create_network_interface(
            SubnetId=aws_subnet, Description=description, PrivateIpAddress=f"10.0.1.{host}"
        )
        return made["NetworkInterface"]["NetworkInterfaceId"]

    for node in (20, 21, 22):
        pods = interface(node, f"aws-K8S-i-{node}")
        aws.ec2.held[pods] = {}
        ec2.create_tags(
            Resources=[pods], Tags=[{"Key": "cluster.k8s.amazonaws.com/name", "Value": "shop"}]
        )
    aws.ec2.held[interface(30, "ELB app/web/50dc")] = {}
    leak = interface(40, "")
    [counted] = ec2.describe_subnets(SubnetIds=[aws_subnet])["Subnets"]
    aws.page_size = 2

    document = subnetctl.json("usage", "apps")

    expected = {
        ("pod", "shop"): 3,
        ("instance", None): 2,
        ("load_balancer", "app/web/50dc"): 1,
        ("detached", None): 1,
    }
    assert document["used_ips"] == 251 - counted["AvailableIpAddressCount"] == 7
    assert groups(document) == expected
    assert groups(subnetctl.json("usage", "prod")) == expected | {("database", None): 1}
    assert deep(subnetctl, "10.0.1.40") == [(leak, "detached", None)]
    assert not aws.calls(writes=True)


def test_aws_counts_a_prefix_reservation_once(subnetctl: Subnetctl, aws: Aws, aws_subnet):
    aws.client("ec2").create_network_interface(SubnetId=aws_subnet, PrivateIpAddress="10.0.1.70")
    item = (
        "<subnetCidrReservationId>scr-1</subnetCidrReservationId>"
        "<cidr>10.0.1.64/26</cidr><reservationType>prefix</reservationType>"
    )
    aws.on("ec2:GetSubnetCidrReservations").reply(
        Reply.xml(
            "<GetSubnetCidrReservationsResponse><subnetIpv4CidrReservationSet>"
            f"<item>{item}</item>"
            "</subnetIpv4CidrReservationSet></GetSubnetCidrReservationsResponse>"
        )
    )

    assert groups(subnetctl.json("usage", "apps")) == {
        ("reserved", "for prefixes"): 63,
        ("detached", None): 1,
    }


def test_aws_denied_is_unexplained_and_not_empty(subnetctl: Subnetctl, aws: Aws, aws_subnet):
    add_instance(aws, aws_subnet)
    aws.on("ec2:DescribeNetworkInterfaces").deny()

    document = subnetctl.json("usage", "apps", code=3)
    result = subnetctl("lookup", "--deep", "10.0.1.9", code=3)

    assert (groups(document), document["complete"]) == ({("unexplained", None): 1}, False)
    assert "could not be listed" in result.stderr
    assert aws_subnet in result.stdout
    assert "No interface" not in result.stdout


def test_gcp_sets_each_range_against_its_own_count(subnetctl: Subnetctl, gcp: Gcp, gcp_subnet):
    estate = gcp.estate
    node = estate.add_instance(gcp_subnet, "node-1", "10.0.1.2", ["10.4.0.0/24"], labels=CLUSTER)
    estate.add_instance(gcp_subnet, "node-2", "10.0.1.3", ["10.4.1.0/24"], labels=CLUSTER)
    static = estate.add_instance(gcp_subnet, "db", "10.0.1.4", ["10.0.1.16/30"])
    estate.add_internal_address(gcp_subnet, "db", "10.0.1.4", users=[LINK + static])
    estate.add_internal_address(gcp_subnet, "spare", "10.0.1.5")
    estate.add_internal_address(
        gcp_subnet, "run", "10.0.1.32", purpose="SERVERLESS", prefixLength=28
    )
    for name, address, target in (
        ("web", "10.0.1.6", "targetHttpProxies"),
        ("sql", "10.0.1.7", "serviceAttachments"),
    ):
        rule = estate.add_other(
            "forwardingRules",
            name,
            subnetwork=gcp_subnet,
            target=f"projects/p/regions/r/{target}/t",
        )
        estate.others["forwardingRules"][rule]["IPAddress"] = address
    twin = estate.add_subnet(estate.add_network("other"), "twin", "10.0.1.0/24")
    estate.add_instance(twin, "stranger", "10.0.1.99")
    estate.used |= {(gcp_subnet, ""): 29, (gcp_subnet, "pods"): 512}
    gcp.page_size = 2

    document = subnetctl.json("usage", "apps")

    assert groups(document) == {
        ("pod", "shop"): 512,
        ("other_service", "serverless"): 16,
        ("instance", None): 7,
        ("unexplained", None): 3,
        ("load_balancer", "web"): 1,
        ("endpoint", "sql"): 1,
        ("reserved", "spare"): 1,
    }
    assert [it["secondary_range"] for it in document["groups"][:2]] == ["pods", None]
    assert deep(subnetctl, "10.4.0.77") == [(f"{node}/nic0", "pod", "shop")]
    assert deep(subnetctl, "10.0.1.4") == [(f"{static}/nic0", "instance", "db")]


def test_gcp_asks_the_service_projects_of_a_shared_vpc(subnetctl: Subnetctl, gcp: Gcp, gcp_subnet):
    gcp.hierarchy.add_project("acme-shop")
    gcp.estate.shared_vpc_hosts.add(GcpCloud.account_id)
    gcp.estate.add_instance(gcp_subnet, "guest", "10.0.1.2", project="acme-shop")
    gcp.estate.used[gcp_subnet, ""] = 1
    assert groups(subnetctl.json("usage", "apps")) == {("unexplained", None): 1}

    subnetctl.scope(GcpCloud(gcp).account(), '[[gcp.projects]]\nid = "acme-shop"')

    assert groups(subnetctl.json("usage", "apps")) == {("instance", None): 1}


def test_gcp_keeps_what_the_other_listings_found(subnetctl: Subnetctl, gcp: Gcp, gcp_subnet):
    gcp.estate.add_instance(gcp_subnet, "db", "10.0.1.4")
    gcp.estate.add_internal_address(gcp_subnet, "spare", "10.0.1.5")
    gcp.estate.used[gcp_subnet, ""] = 2
    gcp.on("compute.instances.*").deny()

    document = subnetctl.json("usage", "apps", code=3)

    assert groups(document) == {("reserved", "spare"): 1, ("unexplained", None): 1}
    assert document["failures"][0].startswith("instances could not be listed")


def test_azure_follows_the_subnets_references(subnetctl: Subnetctl, azure: Azure, azure_subnet):
    add = azure.interfaces.add
    web = add(azure_subnet, "web-nic", "10.0.1.4", virtualMachine={"id": "/virtualMachines/web"})
    add(azure_subnet, "sql-nic", "10.0.1.5", privateEndpoint={"id": "/privateEndpoints/sql"})
    add(azure_subnet, "old-nic", "10.0.1.6", "10.0.1.7")
    addresses = [f"10.0.1.{n}" for n in range(10, 14)]
    node = azure.interfaces.add_to_scale_set(azure_subnet, "MC_Shop", "aks-main-vmss", *addresses)
    balancer = azure.topology.add("loadBalancers", "front")
    azure.interfaces.refer(azure_subnet, f"{balancer}/frontendIPConfigurations/one")
    azure.page_size = 2
    by_id_alone = {
        ("pod", "mc_shop"): 3,
        ("instance", "aks-main-vmss"): 1,
        ("load_balancer", "front"): 1,
    }

    assert groups(subnetctl.json("usage", "apps")) == by_id_alone | {
        ("detached", None): 2,
        ("instance", None): 1,
        ("endpoint", "sql"): 1,
    }
    assert deep(subnetctl, "10.0.1.4") == [(web.lower(), "instance", "web")]
    assert deep(subnetctl, "10.0.1.12") == [(node.lower(), "pod", "mc_shop")]
    assert subnetctl.json("lookup", "--deep", "10.0.1.99")["candidates"] == [balancer.lower()]

    azure.on("NetworkInterfaces_*").deny()
    assert groups(subnetctl.json("usage", "apps", code=3)) == by_id_alone | {("unknown", None): 4}


def test_azure_without_a_count_is_not_empty(subnetctl: Subnetctl, azure: Azure, azure_subnet):
    network = azure_subnet.partition("/subnets/")[0]
    subnet = azure.estate.add_subnet(network, "GatewaySubnet", "10.0.0.0/27")
    gateway = azure.topology.add("virtualNetworkGateways", "office")
    azure.interfaces.refer(subnet, f"{gateway}/ipConfigurations/default")

    document = subnetctl.json("usage", "GatewaySubnet")

    assert (document["used_ips"], groups(document)) == (None, {("gateway", "office"): 1})
    assert "count is missing" in subnetctl("usage", "GatewaySubnet").stdout
