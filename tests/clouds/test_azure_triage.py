"""Triage on Azure: what holds a network, beyond its peerings and its count of addresses."""

import shlex

import pytest

from emulators.azure import Azure
from emulators.messages import Json
from harness import Subnetctl
from harness.clouds import AzureCloud
from harness.clusters import EXPIRED, rows, rules

CONNECTED = "Still connected or claimed"
IN_USE = "Instances"
CONFIGURATIONS = "ListNetworkManagerEffectiveConnectivityConfigurations"


@pytest.fixture
def network(subnetctl: Subnetctl, azure: Azure) -> str:
    """Expired and empty, so safe to delete."""
    subnetctl.scope(AzureCloud(azure).account(), rules(protect_tags={"keep": "*"}))
    return azure.estate.add_network("ci-1", "10.0.0.0/16", EXPIRED)


def test_a_gateway_is_a_connection(subnetctl, azure, network):
    gateway = azure.topology.add("virtualNetworkGateways", "to-office")
    addresses = [{"id": f"{gateway}/ipConfigurations/default"}]
    azure.estate.add_subnet(network, "GatewaySubnet", "10.0.0.0/27", ipConfigurations=addresses)

    report = triage(subnetctl)

    assert report["verdict"] == "do_not_delete"
    assert CONNECTED in report["because"]
    assert gateway.lower() in rows(report)[CONNECTED][1]


def test_a_hub_is_a_connection(subnetctl, azure, network):
    azure.topology.connect_to_hub(network, "West", "10.1.0.0/23")

    report = triage(subnetctl)

    assert (report["verdict"], report["because"]) == ("do_not_delete", [CONNECTED])
    assert "Virtual WAN hub" in rows(report)[CONNECTED][1]


def test_a_mesh_is_a_connection(subnetctl, azure, network):
    meshes = [azure.topology.add_mesh(name, network) for name in ("Europe", "Shared")]
    azure.page_size, azure.empty_pages = 1, True

    report = triage(subnetctl)

    assert (report["verdict"], report["because"]) == ("do_not_delete", [CONNECTED])
    assert all(mesh.lower() in rows(report)[CONNECTED][1] for mesh in meshes)
    assert azure.calls(writes=True) == []


@pytest.mark.usefixtures("network")
@pytest.mark.parametrize(
    ("operation", "unknown"),
    [(CONFIGURATIONS, [CONNECTED]), ("VirtualNetworks_Get", [IN_USE, CONNECTED])],
)
def test_what_cannot_be_read_is_unknown(subnetctl, azure, operation, unknown):
    azure.on(operation).deny()

    report = triage(subnetctl)

    assert (report["verdict"], report["because"]) == ("uncertain", unknown)
    assert "AuthorizationFailed" in rows(report)[CONNECTED][1]


def test_a_denied_read_hides_no_known_connection(subnetctl, azure, network):
    azure.estate.peer(network, azure.estate.add_network("shared", "10.1.0.0/16"))
    azure.on(CONFIGURATIONS).deny()

    report = triage(subnetctl)

    assert (report["verdict"], report["because"]) == ("do_not_delete", [CONNECTED])


@pytest.mark.parametrize(
    "field",
    [
        "applicationGatewayIPConfigurations",
        "ipConfigurationProfiles",
        "ipConfigurations",
        "privateEndpoints",
        "resourceNavigationLinks",
        "serviceAssociationLinks",
    ],
)
def test_a_held_subnet_is_in_use_though_no_address_is(subnetctl, azure, network, field):
    holder = f"{network}/subnets/apps/{field}/orders"
    azure.estate.add_subnet(network, "apps", "10.0.0.0/24", used=0, **{field: [{"id": holder}]})

    report = triage(subnetctl)

    assert (report["verdict"], report["because"]) == ("do_not_delete", [IN_USE])
    assert holder in rows(report)[IN_USE][1]


def test_a_subnets_entry_protects_its_network(subnetctl, azure, network):
    AzureCloud(azure).add_subnet(network, "data", "10.0.0.0/24", {"keep": "yes"})

    assert triage(subnetctl)["because"] == ["Protection tags"]


def test_the_teardown_spells_ids_as_azure_does(subnetctl, azure, network):
    subnet = azure.estate.add_subnet(network, "Nodes", "10.0.0.0/24")

    script = subnetctl("triage", "ci-1", "--teardown").stdout

    assert [shlex.split(line)[-1] for line in script.splitlines()[-2:]] == [subnet, network]


def triage(subnetctl: Subnetctl) -> Json:
    [report] = subnetctl.json("triage", "ci-1", code=2)["networks"]
    return report
