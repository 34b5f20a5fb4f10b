"""The space that a Google Cloud network shares with its peers, their peers and its hub."""

import pytest

from emulators.gcp import PROJECT, Gcp, wire
from harness import Subnetctl, table
from harness.clouds import GcpCloud

HUB = "projects/acme-hub/locations/global/hubs/core"


@pytest.fixture
def google(gcp: Gcp) -> GcpCloud:
    return GcpCloud(gcp)


@pytest.fixture
def network(google: GcpCloud) -> str:
    return google.add_network("prod", "10.0.0.0/16")


@pytest.fixture
def far(gcp: Gcp) -> str:
    """A network outside the scope, which has the range that a claim would get first."""
    far = gcp.estate.add_network("far", project="acme-far")
    gcp.estate.add_subnet(far, "theirs", "10.0.0.0/24")
    return far


@pytest.fixture
def middle(gcp: Gcp, network: str, far: str) -> str:
    middle = gcp.estate.add_network("middle", project="acme-hub")
    gcp.estate.peer(network, middle)
    gcp.estate.peer(middle, far)
    return middle


def test_each_peers_ranges_are_listed_under_its_id(subnetctl, google, network, far):
    estate = google.api.estate
    near = estate.add_network("near", project="acme-near")
    estate.add_subnet(near, "gke", "10.0.1.0/24", secondary={"pods": "10.4.0.0/22"})
    estate.peer(network, far)
    estate.peer(network, near)
    subnetctl.scope(google.account())

    [row] = subnetctl.json("inventory")["networks"]

    assert row["reserved_ranges"] == ["10.0.0.0/24", "10.0.1.0/24", "10.4.0.0/22"]
    assert row["peer_ranges"] == {far: ["10.0.0.0/24"], near: ["10.0.1.0/24", "10.4.0.0/22"]}
    assert subnetctl("lookup", "10.0.0.7").stdout.split()[2:] == ["far", "gcp", "acme-far"]


def test_a_claim_avoids_a_peers_peer(subnetctl, google, network, middle):
    hub_project = table("[[gcp.projects]]", id="acme-hub")
    subnetctl.scope(google.account(), hub_project, google.claim("web", network))

    subnetctl.apply()

    assert google.ranges(network) == {"web": "10.0.1.0/24"}


def test_a_peer_outside_the_scope_is_a_warning(subnetctl, google, network, middle):
    subnetctl.scope(google.account(), google.claim("web", network))
    [warning] = warnings_about_peers(subnetctl)
    assert "middle" in warning["message"]

    others = [table("[[gcp.projects]]", id=project) for project in ("acme-hub", "acme-far")]
    subnetctl.scope(google.account(), *others, google.claim("web", network))
    assert warnings_about_peers(subnetctl) == []


@pytest.mark.parametrize("in_operation", [False, True])
def test_a_range_refused_for_what_no_listing_shows_is_given_up(
    subnetctl, google, network, middle, in_operation
):
    google.api.inserts.conflicts_in_operation = in_operation
    subnetctl.scope(google.account(), google.claim("web", network))

    refused = subnetctl.apply(code=1)
    subnetctl.apply()

    assert "overlaps" in refused.stdout + refused.stderr
    assert google.ranges(network) == {"web": "10.0.1.0/24"}


def test_a_name_that_exists_does_not_cost_a_claim_its_range(subnetctl, google, network):
    name = f"projects/{PROJECT}/regions/{google.region}/subnetworks/overlap"
    exists = wire.compute_error(409, "alreadyExists", f"The resource '{name}' already exists")
    google.api.on(google.create_operation, times=1).reply(exists)
    subnetctl.scope(google.account(), google.claim("overlap", network))

    subnetctl.apply(code=1)
    subnetctl.apply()

    assert google.ranges(network) == {"overlap": "10.0.0.0/24"}


def test_a_hub_is_a_peer_that_brings_its_other_spokes_ranges(subnetctl, google, network, far):
    google.api.estate.join_hub(HUB, network, far)
    subnetctl.scope(google.account())

    [row] = subnetctl.json("inventory")["networks"]

    assert (row["peers"], row["reserved_ranges"]) == ([HUB], ["10.0.0.0/24"])
    assert row["peer_ranges"] == {HUB: ["10.0.0.0/24"]}
    assert not row.get("static_routes")
    assert subnetctl("lookup", "10.0.0.7").stdout.split()[2:] == ["core", "gcp", "acme-hub"]


@pytest.mark.parametrize(
    ("length", "free"), [(26, "10.0.1.0/26"), (24, "10.0.1.0/24"), (22, "10.0.4.0/22")]
)
def test_another_spokes_subnet_is_not_entered_matched_or_contained(
    subnetctl, google, network, far, length, free
):
    google.api.estate.join_hub(HUB, network, far)
    subnetctl.scope(google.account(), google.claim("web", network, prefix_length=length))

    subnetctl.apply()

    assert google.ranges(network) == {"web": free}


def warnings_about_peers(subnetctl: Subnetctl) -> list[dict[str, str]]:
    warnings = subnetctl.json("plan")["warnings"]
    return [warning for warning in warnings if warning["reason"] == "peer_out_of_scope"]
