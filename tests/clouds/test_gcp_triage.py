"""Triage on Google Cloud: what connects a network, what protects it, and what the script names."""

import shlex

import pytest

from emulators.gcp import PROJECT, REGION, Gcp, wire
from emulators.gcp.estate import Estate
from emulators.messages import Json, Reply
from harness import Subnetctl
from harness.clouds import GcpCloud
from harness.clusters import EXPIRED, rows, rules

CONNECTED = "Still connected or claimed"
HUB = "projects/acme-hub/locations/global/hubs/core"


@pytest.fixture
def network(subnetctl: Subnetctl, gcp: Gcp) -> str:
    """Safe to delete, until a test adds to it."""
    subnetctl.scope(GcpCloud(gcp).account(), rules(protect_tags={"keep": "*"}))
    return gcp.estate.add_network("ci-1", EXPIRED)


def connect(estate: Estate, network: str, how: str) -> list[str]:
    """Gives the ids of the connections that it made."""
    name = network.rpartition("/")[2]
    if how == "hub":
        estate.join_hub(HUB, network)
        return [HUB]
    if how == "interconnect":
        router = estate.add_other("routers", name, network=network)
        return [estate.add_other("interconnectAttachments", name, router=router)]
    gateway = estate.add_other(f"{how}s", name, network=network)
    return [gateway, estate.add_other("vpnTunnels", name, **{how: gateway})]


def add_parts(estate: Estate, network: str) -> dict[str, str]:
    """One of everything that a script deletes, by kind."""
    name = network.rpartition("/")[2]
    return {
        "firewall rule": estate.add_other("firewalls", name, network=network),
        "router": estate.add_other("routers", name, network=network),
        "route": estate.add_route(network, name, "192.168.0.0/24"),
        "global address": estate.add_private_service_range(network, name, "172.17.0.0/20"),
        "regional address": estate.add_interconnect_range(network, name, "172.18.0.0/29"),
        "subnetwork": estate.add_subnet(network, name, "10.0.0.0/24"),
    }


def report(subnetctl: Subnetctl) -> Json:
    [only] = subnetctl.json("triage", "ci-1", code=None)["networks"]
    return only


@pytest.mark.parametrize("how", ["vpnGateway", "targetVpnGateway", "interconnect", "hub"])
def test_a_connection_keeps_its_own_network_alone(subnetctl, gcp, network, how):
    connect(gcp.estate, gcp.estate.add_network("other"), how)
    gcp.page_size, gcp.empty_pages = 1, True
    assert report(subnetctl)["verdict"] == "safe_to_delete"

    made = connect(gcp.estate, network, how)

    found = report(subnetctl)
    assert (found["verdict"], found["because"]) == ("do_not_delete", [CONNECTED])
    assert [rows(found)[CONNECTED][1].count(it) for it in made] == [1] * len(made)
    assert gcp.calls(writes=True) == []


def test_a_hub_shows_in_the_routes_while_its_api_is_off(subnetctl, gcp, network):
    gcp.on("networkconnectivity.*").reply(wire.service_disabled("networkconnectivity"))
    assert report(subnetctl)["verdict"] == "safe_to_delete"

    other = gcp.estate.add_network("other", project="acme-other")
    gcp.estate.add_subnet(other, "theirs", "10.1.0.0/24")
    gcp.estate.join_hub(HUB, network, other)

    assert report(subnetctl)["because"] == [CONNECTED]


@pytest.mark.parametrize(
    "listing",
    [
        "vpnGateways",
        "targetVpnGateways",
        "vpnTunnels",
        "interconnectAttachments",
        "routers",
        "routes",
        "spokes",
    ],
)
def test_a_denied_listing_is_not_an_empty_one(subnetctl, gcp, network, listing):
    gcp.on(f"*.{listing}.*").deny()

    found = report(subnetctl)

    assert found["verdict"] == "uncertain"
    assert CONNECTED in found["because"]


@pytest.mark.parametrize(
    ("how", "denied"),
    [
        ("peering", "*.vpnGateways.*"),
        ("vpnGateway", "*.spokes.*"),
        ("hub", "*.routers.*"),
        ("interconnect", "*.vpnTunnels.*"),
    ],
)
def test_a_denied_listing_hides_no_connection_that_was_found(subnetctl, gcp, network, how, denied):
    if how == "peering":
        gcp.estate.peer(network, gcp.estate.add_network("other"))
    else:
        connect(gcp.estate, network, how)
    gcp.on(denied).deny()

    [found] = subnetctl.json("triage", "ci-1", "--accept-unknown", CONNECTED, code=2)["networks"]

    assert (found["verdict"], found["because"]) == ("do_not_delete", [CONNECTED])


def test_a_network_that_cannot_be_read_again_keeps_its_peerings(subnetctl, gcp, network):
    # With `regions`, triage reads the network once more, for the subnetworks that they hide.
    subnetctl.scope(GcpCloud(gcp).account(regions=[REGION]), rules())
    gcp.estate.peer(network, gcp.estate.add_network("other"))
    gcp.on("compute.networks.list", skip=1).deny()

    assert rows(report(subnetctl))[CONNECTED][0] == "fail"


def test_a_listing_that_lacks_a_region_is_not_an_empty_one(subnetctl, gcp, network):
    gcp.on("*.vpnGateways.*").reply(Reply.json({"unreachables": ["regions/asia-east1"]}))

    found = report(subnetctl)

    assert (found["verdict"], found["because"]) == ("uncertain", [CONNECTED])


@pytest.mark.parametrize(
    "kind", ["firewall rule", "router", "route", "global address", "regional address", "subnetwork"]
)
def test_a_tag_on_any_part_protects_though_the_index_lacks_it(subnetctl, gcp, network, kind):
    part = add_parts(gcp.estate, network)[kind]
    gcp.assets.lag()
    gcp.tags.set(part, {"keep": "yes"})

    found = report(subnetctl)

    assert (found["verdict"], found["because"]) == ("do_not_delete", ["Protection tags"])
    assert part in rows(found)["Protection tags"][1]


def test_a_label_protects_too(subnetctl, gcp, network):
    gcp.estate.add_private_service_range(network, "sql", "172.17.0.0/20", labels={"keep": "yes"})

    assert report(subnetctl)["because"] == ["Protection tags"]


@pytest.mark.parametrize("collection", ["firewalls", "subnetworks"])
def test_a_part_whose_tags_are_unknown_is_not_unprotected(subnetctl, gcp, network, collection):
    add_parts(gcp.estate, network)
    gcp.on("*.effectiveTags.list", where=lambda it: collection in it.query["parent"]).deny()

    assert report(subnetctl)["verdict"] == "uncertain"


def test_unknown_tags_hide_no_protection_of_the_same_kind(subnetctl, gcp, network):
    gcp.estate.add_private_service_range(network, "sql", "172.17.0.0/20", labels={"keep": "yes"})
    gcp.on(
        "*.effectiveTags.list", where=lambda it: "addresses" in it.query["parent"].lower()
    ).deny()

    assert report(subnetctl)["verdict"] == "do_not_delete"


def test_the_script_names_what_can_be_deleted_and_no_more(subnetctl, gcp, network):
    add_parts(gcp.estate, network)
    add_parts(gcp.estate, gcp.estate.add_network("other"))
    # A peering that has just been removed can leave its route behind.
    gcp.estate.add_route(network, "of-a-peer", "10.9.0.0/24", nextHopPeering="gone")

    script = subnetctl("triage", "ci-1", "--teardown").stdout

    commands = [shlex.split(line) for line in script.splitlines() if "gcloud compute" in line]
    assert {tuple(words[-3:]) for words in commands} == {("--project", PROJECT, "--quiet")}
    assert [" ".join(words[2:-3]) for words in commands] == [
        "firewall-rules delete ci-1",
        f"routers delete ci-1 --region {REGION}",
        "routes delete default-route-ci-1",
        "routes delete ci-1",
        "addresses delete ci-1 --global",
        f"addresses delete ci-1 --region {REGION}",
        f"networks subnets delete ci-1 --region {REGION}",
        "networks delete ci-1",
    ]
