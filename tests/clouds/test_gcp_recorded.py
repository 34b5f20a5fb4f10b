"""Replies that were recorded from Google Cloud, through the real provider."""

import json
from pathlib import Path

import pytest

from emulators.gcp import Gcp
from emulators.messages import Reply
from harness import Subnetctl, table
from harness.clouds import GcpCloud

PROJECT = "cloud-custodian"
NETWORKS = f"projects/{PROJECT}/global/networks"
ACCOUNT = table("[[gcp.projects]]", id=PROJECT, writable=True)


@pytest.fixture
def replies(recorded: Path) -> Path:
    return recorded / "gcp"


@pytest.fixture
def google(gcp: Gcp) -> GcpCloud:
    return GcpCloud(gcp)


@pytest.fixture
def project(subnetctl: Subnetctl, gcp: Gcp, replies: Path) -> None:
    """The project that most of the replies are from."""
    gcp.hierarchy.add_project(PROJECT)
    for operation, name in {
        "networks.list": "networks-list-peerings",
        "subnetworks.aggregatedList": "subnetworks-aggregated-secondary",
        "routes.list": "routes-list",
    }.items():
        gcp.on(f"compute.{operation}").reply(Reply.file(replies / f"{name}.json"))
    # The addresses were recorded from the global listing, which the aggregated one includes.
    addresses = json.loads((replies / "global-addresses-psa.json").read_text())["items"]
    aggregated = {"items": {"global": {"addresses": addresses}}}
    gcp.on("compute.addresses.aggregatedList").reply(Reply.json(aggregated))
    gcp.on("compute.networks.listPeeringRoutes").reply(Reply.json({}))
    gcp.on("cloudresourcemanager.effectiveTags.list").reply(Reply.json({}))
    subnetctl.scope(ACCOUNT)


@pytest.mark.usefixtures("project")
def test_networks_peerings_addresses_and_routes(subnetctl, gcp):
    networks = {row["name"]: row for row in subnetctl.json("inventory")["networks"]}

    assert {name: row["reserved_ranges"] for name, row in networks.items()} == {
        "custodian-test": [],
        "default": ["10.96.0.0/16", "10.128.0.0/9"],
        "example-net": [],
    }
    assert networks["example-net"]["peers"] == [
        f"{NETWORKS}/cloud-sql-network-443732426401-98ee7ce8ca70cffa",
        f"{NETWORKS}/servicenetworking",
    ]
    assert not networks["default"].get("static_routes")
    parents = {call.query["parent"] for call in gcp.calls("*.effectiveTags.list")}
    assert f"//compute.googleapis.com/{NETWORKS}/8029516034343075869" in parents


@pytest.mark.usefixtures("project")
def test_eighteen_subnetworks_of_one_name(subnetctl):
    subnets = {row["region"]: row for row in subnetctl.json("inventory")["subnets"]}

    assert len(subnets) == 18
    assert {row["network_id"] for row in subnets.values()} == {f"{NETWORKS}/default"}
    assert subnets["us-west2"]["cidr"] == "10.168.0.0/20"
    central = subnets["us-central1"]
    assert central["id"] == f"projects/{PROJECT}/regions/us-central1/subnetworks/default"
    assert central["cidr"] == "10.128.0.0/20"
    assert sorted(central["cidrs"]) == ["10.0.0.0/20", "10.128.0.0/20", "10.52.0.0/14"]
    assert (central["total_ips"], central["available_ips"]) == (4092, None)


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize(
    ("within", "free"),
    [
        ("10.0.0.0/8", "10.0.16.0/24"),
        ("10.52.0.0/14", None),
        ("10.96.0.0/15", "10.97.0.0/24"),
    ],
)
def test_a_claim_goes_past_what_was_recorded(subnetctl, within, free):
    place = {"network": "default", "region": "us-east1", "within": within}
    subnetctl.scope(ACCOUNT, table("[claims.web]", prefix_length=24, **place), required_tags=[])

    plan = subnetctl.json("plan", code=0 if free else 3)

    assert [action["cidr"] for action in plan["actions"]] == ([free] if free else [])


def test_empty_scopes_and_an_unaligned_reservation(subnetctl, gcp, replies):
    reply = json.loads((replies / "addresses-aggregated-warnings.json").read_text())
    empty = {name: scope for name, scope in reply["items"].items() if "warning" in scope}
    gcp.estate.add_network("default", project=PROJECT)
    gcp.on("*.subnetworks.aggregatedList").reply(Reply.json({"items": empty}))
    # The recording's id was scrambled into a number that does not fit 64 bits.
    for address in reply["items"]["global"]["addresses"]:
        address["id"] = "1"
    gcp.on("*.addresses.aggregatedList").reply(Reply.json(reply))
    subnetctl.scope(ACCOUNT)

    inventory = subnetctl.json("inventory")

    assert (inventory["complete"], inventory["subnets"]) == (True, [])
    assert inventory["networks"][0]["reserved_ranges"] == ["11.56.96.0/22"]


def test_a_subnetwork_on_an_internal_range(subnetctl, gcp, replies):
    subnet = json.loads((replies / "subnetwork-internal-range.json").read_text())
    gcp.estate.add_network("example-net", project="example-project")
    listing = {"items": {"regions/us-central1": {"subnetworks": [subnet]}}}
    gcp.on("*.subnetworks.aggregatedList").reply(Reply.json(listing))
    subnetctl.scope(table("[[gcp.projects]]", id="example-project"))

    [row] = subnetctl.json("inventory")["subnets"]

    assert (row["name"], row["cidrs"]) == ("example-subnet", ["10.128.0.0/20", "10.129.0.0/24"])
    assert row["secondary_ranges"][0]["name"] == "secondary-range"


def test_an_api_that_is_off_is_fatal_only_if_it_is_compute(subnetctl, google, replies):
    off = Reply.file(replies / "error-403-service-disabled.json", 403)
    google.add_network("prod", "10.0.0.0/16", {"hs-owner": "team-net"})
    google.api.on("cloudasset.*").reply(off)
    google.api.on("networkconnectivity.*").reply(off)
    subnetctl.scope(google.account())

    [network] = subnetctl.json("inventory")["networks"]
    assert (network["owner"], network["reserved_ranges"]) == ("team-net", [])

    google.api.on("compute.*").reply(off)
    assert "Enable it by visiting" in subnetctl("inventory", code=1).stderr


def test_an_operation_that_is_done_at_once_is_not_polled(subnetctl, google, replies):
    subnetctl.scope(google.account(), google.claim("web", google.add_network("a", "10.0.0.0/16")))
    google.api.on(google.create_operation).reply(
        Reply.file(replies / "operation-done-at-once.json")
    )

    subnetctl.apply()

    assert len(google.api.calls(google.create_operation)) == 1
    assert google.api.calls("compute.regionOperations.*") == []


@pytest.mark.parametrize(
    ("name", "code"), [("tag-binding-create-done", 0), ("tag-operation-error", 1)]
)
def test_the_operation_of_a_binding(subnetctl, google, replies, name, code):
    network = google.add_network("prod", "10.0.0.0/16")
    subnetctl.scope(google.account(), google.import_(network, owner="ours"))
    google.api.on(google.tag_operation).reply(Reply.file(replies / f"{name}.json"))

    result = subnetctl.apply(code=code)

    assert ("already exists" in result.stdout + result.stderr) == bool(code)
    assert google.api.calls("*.operations.get") == []


@pytest.mark.parametrize("collection", ["routes", "networks"])
def test_an_audit_entry_names_the_creator_of_a_network_only(subnetctl, gcp, replies, collection):
    text = (replies / "audit-log-route-insert.json").read_text().replace("routes", collection)
    gcp.on("logging.entries.list").reply(Reply.json({"entries": [json.loads(text)]}))
    gcp.estate.add_network("test-route-2", project="example-project")
    gcp.tags.define("hs-owner", "team-user")
    rule = {"principal_prefix": "user@example.com", "tags": {"owner": "team-user"}}
    subnetctl.scope(
        table("[[gcp.projects]]", id="example-project", writable=True),
        table("[auto_import]", mode="apply"),
        table("[[auto_import.from_creator]]", **rule),
    )

    owners = [action["tags"]["hs-owner"]["after"] for action in subnetctl.json("plan")["actions"]]

    assert owners == (["team-user"] if collection == "networks" else [])
