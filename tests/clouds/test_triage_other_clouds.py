"""Triage on Google Cloud and Azure, which have some of the checks."""

import shlex
from datetime import UTC, datetime

import pytest

from emulators.azure import Azure
from emulators.gcp import PROJECT, REGION, Gcp
from harness import EmulatedCloud, Subnetctl
from harness.clouds import AzureCloud, GcpCloud
from harness.clusters import EXPIRED, rows, rules

LONG_AGO = datetime(2020, 1, 31, tzinfo=UTC)


@pytest.fixture(params=["gcp", "azure"])
def cloud(request: pytest.FixtureRequest, gcp: Gcp, azure: Azure) -> EmulatedCloud:
    return GcpCloud(gcp) if request.param == "gcp" else AzureCloud(azure)


def make_old(cloud: EmulatedCloud, network: str) -> None:
    if isinstance(cloud, GcpCloud):
        cloud.api.estate.networks[network]["creationTimestamp"] = LONG_AGO.isoformat()
    else:
        cloud.api.estate.network(network).created = LONG_AGO


def use_addresses(cloud: EmulatedCloud, subnet: str, count: int) -> None:
    if isinstance(cloud, GcpCloud):
        cloud.api.estate.used[subnet, ""] = count
    else:
        network, _, name = subnet.partition("/subnets/")
        cloud.api.estate.network(network).subnets[name].used = count


def test_the_checks_that_apply(subnetctl: Subnetctl, cloud: EmulatedCloud):
    tags = {"ci-kept": {"keep": "yes"}, "ci-expired": EXPIRED}
    names = ["ci-old", "ci-young", "ci-expired", "ci-kept", "ci-demo", "ci-busy", "ci-peer", "hub"]
    ids = {name: cloud.add_network(name, "10.0.0.0/16", tags.get(name)) for name in names}
    for name in set(names) - {"ci-young", "ci-expired"}:
        make_old(cloud, ids[name])
    cloud.add_subnet(ids["ci-old"], "idle", "10.0.0.0/24")
    use_addresses(cloud, cloud.add_subnet(ids["ci-busy"], "busy", "10.0.0.0/24"), 3)
    cloud.api.estate.peer(ids["ci-peer"], ids["hub"])
    subnetctl.scope(cloud.account(), rules(protect_tags={"keep": "*"}, protect_names=["*-demo"]))

    reports = {it["name"]: it for it in subnetctl.json("triage", "--all", code=2)["networks"]}

    assert {name: (it["verdict"], *it["because"]) for name, it in reports.items()} == {
        "ci-old": ("safe_to_delete",),
        "ci-expired": ("safe_to_delete",),
        "ci-young": ("do_not_delete", "Expiry or age"),
        "ci-kept": ("do_not_delete", "Protection tags"),
        "ci-demo": ("do_not_delete", "Protected name"),
        "ci-busy": ("do_not_delete", "Instances"),
        "ci-peer": ("do_not_delete", "Still connected or claimed"),
        "hub": ("do_not_delete", "Still connected or claimed"),
    }
    assert "3 addresses in use" in rows(reports["ci-busy"])["Instances"][1]
    for name in ("Managed by a service", "What it left elsewhere"):
        assert "does not apply" in rows(reports["ci-old"])[name][1]
    assert not cloud.api.calls(writes=True)


def test_the_teardown_ends_with_subnets_then_network(subnetctl: Subnetctl, cloud: EmulatedCloud):
    network = cloud.add_network("ci-1", "10.0.0.0/16", EXPIRED)
    subnet = cloud.add_subnet(network, "nodes", "10.0.0.0/24")
    subnetctl.scope(cloud.account(), rules())

    script = subnetctl("triage", "--stdin", "--teardown", stdin=f"leaked: {network}.").stdout

    if isinstance(cloud, AzureCloud):
        network = cloud.api.estate.network(network).id
        subnet = f"{network}/subnets/nodes"
    expected = {
        "gcp": [
            f"gcloud compute networks subnets delete nodes --region {REGION} "
            f"--project {PROJECT} --quiet",
            f"gcloud compute networks delete ci-1 --project {PROJECT} --quiet",
        ],
        "azure": [
            f"az network vnet subnet delete --ids {subnet}",
            f"az network vnet delete --ids {network}",
        ],
    }
    last = [" ".join(shlex.split(line)) for line in script.splitlines()[-2:]]
    assert last == expected[cloud.provider]


def test_unknown_usage_is_not_empty(subnetctl: Subnetctl, azure: Azure):
    cloud = AzureCloud(azure)
    network = cloud.add_network("ci-1", "10.0.0.0/16", EXPIRED)
    use_addresses(cloud, cloud.add_subnet(network, "gateway", "10.0.0.0/24"), -1)
    subnetctl.scope(cloud.account(), rules())

    [report] = subnetctl.json("triage", "ci-1", code=2)["networks"]

    assert (report["verdict"], report["because"]) == ("uncertain", ["Instances"])


def test_a_global_network_in_use_outside_the_scopes_regions(subnetctl: Subnetctl, gcp: Gcp):
    cloud = GcpCloud(gcp)
    network = cloud.add_network("ci-1", "10.0.0.0/16", EXPIRED)
    cloud.add_subnet(network, "idle", "10.0.0.0/24")
    use_addresses(cloud, gcp.estate.add_subnet(network, "far", "10.0.1.0/24", region="us-east1"), 9)
    subnetctl.scope(cloud.account(regions=[REGION]), rules())

    [report] = subnetctl.json("triage", "ci-1", code=2)["networks"]

    assert report["because"] == ["Instances"]


def test_a_protection_that_the_index_lacks_yet(subnetctl: Subnetctl, gcp: Gcp):
    cloud = GcpCloud(gcp)
    network = cloud.add_network("ci-1", "10.0.0.0/16", EXPIRED)
    gcp.assets.lag()
    cloud.tag_subnet(network, {"keep": "yes"})
    subnetctl.scope(cloud.account(), rules(protect_tags={"keep": "*"}))

    [report] = subnetctl.json("triage", "ci-1", code=2)["networks"]

    assert report["because"] == ["Protection tags"]


def test_a_legacy_network_has_no_usage_to_go_by(subnetctl: Subnetctl, gcp: Gcp):
    cloud = GcpCloud(gcp)
    network = cloud.add_network("ci-1", "10.0.0.0/16", EXPIRED)
    gcp.estate.networks[network]["IPv4Range"] = "10.240.0.0/16"
    subnetctl.scope(cloud.account(), rules())

    [report] = subnetctl.json("triage", "ci-1", code=2)["networks"]

    assert (report["verdict"], report["because"]) == ("uncertain", ["Instances"])
