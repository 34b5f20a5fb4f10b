"""`free` and `lookup`."""

import pytest

from emulators.aws import Aws
from emulators.azure import Azure
from emulators.gcp import Gcp
from harness import Subnetctl, table
from harness.clouds import AwsCloud, AzureCloud, GcpCloud
from harness.ledgers import in_s3


@pytest.fixture
def prod(subnetctl: Subnetctl, azure: Azure) -> AzureCloud:
    """A network with a subnet and a reservation, in a pool with a reservation of its own."""
    cloud = AzureCloud(azure)
    network = cloud.add_network("prod", "10.0.0.0/22")
    cloud.add_subnet(network, "web", "10.0.0.0/24", {"hs-owner": "team-web"})
    subnetctl.scope(
        cloud.account(),
        table("[pools.company]", cidrs=["10.0.0.0/20"]),
        table("[[external]]", name="office", cidrs=["10.0.4.0/22"]),
        cloud.claim("db", network, mode="allocate"),
        table("[claims.eu]", pool="company", prefix_length=22, owner="team-eu"),
    )
    subnetctl.apply()
    return cloud


def blocks(document: dict) -> list[tuple]:
    return [(block["cidr"], block["state"], block["owner"]) for block in document["blocks"]]


def matches(document: dict) -> list[tuple]:
    return [(match["kind"], match["cidr"], match["owner"]) for match in document["matches"]]


@pytest.mark.usefixtures("prod")
def test_free_maps_a_network_and_a_pool(subnetctl: Subnetctl):
    network = subnetctl.json("free", "prod", "--prefix-length", "26")
    pool = subnetctl.json("free", "company", "--prefix-length", "/21")

    assert blocks(network) == [
        ("10.0.0.0/24", "used", "team-web"),
        ("10.0.1.0/24", "reserved", "team-db"),
        ("10.0.2.0/23", "free", None),
    ]
    assert (network["free_blocks"], network["fits"]) == (["10.0.2.0/23"], 8)
    assert blocks(pool) == [
        ("10.0.0.0/22", "used", None),
        ("10.0.4.0/22", "used", None),
        ("10.0.8.0/22", "reserved", "team-eu"),
        ("10.0.12.0/22", "free", None),
    ]
    assert pool["fits"] == 0
    text = subnetctl("free", "prod", "--prefix-length", "26").stdout
    assert "10.0.0.0/22, 50% free" in text
    assert "Room for 8 of size /26" in text
    assert "did you mean `company`" in subnetctl("free", "compnay", code=1).stderr


@pytest.mark.usefixtures("prod")
def test_lookup_gives_the_most_specific_first(subnetctl: Subnetctl):
    around = [("network", "10.0.0.0/22", None), ("pool", "10.0.0.0/20", None)]
    web = subnetctl.json("lookup", "10.0.0.17")
    assert matches(web) == [("subnet", "10.0.0.0/24", "team-web"), *around]
    assert web["matches"][0]["synced_at"]

    for query in ("10.0.0.128/25", "web", web["matches"][0]["id"].upper()):
        assert matches(subnetctl.json("lookup", query)) == matches(web)
    for query in ("10.0.1.1", "db", "claims.db"):
        reservation = ("reservation", "10.0.1.0/24", "team-db")
        assert matches(subnetctl.json("lookup", query)) == [reservation, *around]
    assert subnetctl.json("lookup", "10.0.4.1")["matches"][0]["id"] == "office"
    assert subnetctl.json("lookup", "192.0.2.1", code=2)["matches"] == []
    subnetctl("lookup", "10.0.0.256", code=1)


def test_cached_answers_read_no_cloud(subnetctl: Subnetctl, prod: AzureCloud):
    calls = len(prod.api.calls())

    assert "team-web" in subnetctl("lookup", "10.0.0.17", "--cached").stdout
    assert subnetctl.json("free", "prod", "--cached")["free_blocks"] == ["10.0.2.0/23"]
    subnetctl("free", "prod", "--cached", "--state-dir", "empty", code=1)

    assert len(prod.api.calls()) == calls


def test_what_was_not_read_is_not_called_free(subnetctl: Subnetctl, aws: Aws, azure: Azure):
    readable, broken = AwsCloud(aws), AzureCloud(azure)
    readable.add_network("prod", "10.0.0.0/16")
    broken.add_network("hub", "10.1.0.0/16")
    pool = table("[pools.company]", cidrs=["10.0.0.0/12"])
    subnetctl.scope(readable.account(), broken.account(), pool)
    subnetctl("inventory")
    azure.on(broken.list_operation).deny()

    assert subnetctl.json("free", "prod")["complete"]
    for name in ("hub", "company"):
        assert not subnetctl.json("free", name, code=3)["complete"]
    assert subnetctl.json("lookup", "10.1.0.1", code=3)["matches"][0]["stale"]
    subnetctl("lookup", "192.0.2.1", code=3)


def test_lookup_answers_without_the_ledgers_bucket(subnetctl: Subnetctl, aws: Aws):
    cloud, bucket = AwsCloud(aws), in_s3(aws)
    network = cloud.add_network("prod", "10.0.0.0/16")
    subnetctl.scope(cloud.account(), ledger=bucket.location)
    aws.on(bucket.get_operation).deny()

    result = subnetctl("lookup", "10.0.0.1", code=3)

    assert network in result.stdout
    assert "reservations are left out" in result.stderr


def test_check_says_that_it_lacks_the_ledger(subnetctl: Subnetctl, aws: Aws):
    bucket = in_s3(aws)
    subnetctl.scope(AwsCloud(aws).account(), ledger=bucket.location)
    aws.on(bucket.get_operation).deny()

    report = subnetctl.json("check", "--rule", "pool_nearly_full", "--provider", "aws", code=2)

    assert [it["resource_ids"] for it in report["findings"]] == [["ledger"]]
    assert not report["complete"]


def test_a_google_network_has_no_range_to_be_free(subnetctl: Subnetctl, gcp: Gcp):
    cloud = GcpCloud(gcp)
    network = gcp.estate.add_network("shared")
    gcp.estate.add_subnet(network, "gke", "10.0.0.0/24", secondary={"pods": "100.64.0.0/16"})
    subnetctl.scope(cloud.account())

    free = subnetctl.json("free", "shared", "--prefix-length", "24")

    assert [block["cidr"] for block in free["blocks"]] == ["10.0.0.0/24", "100.64.0.0/16"]
    assert free["fits"] is None
    assert matches(subnetctl.json("lookup", "100.64.3.4")) == [
        ("subnet", "100.64.0.0/16", None),
        ("network", None, None),
    ]
