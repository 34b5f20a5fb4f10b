"""Short-lived claims, and the quarantine of what is released."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from emulators.azure import Azure
from harness import Cloud, Subnetctl, table
from harness.clouds import AzureCloud
from harness.ledgers import DEFAULT_LEDGER, assert_settled, held, reasons

PAST, FUTURE = "expires = 2020-01-31", "expires = 2999-01-31"


@pytest.fixture
def prod(azure: Azure) -> AzureCloud:
    return AzureCloud(azure)


@pytest.fixture
def network(prod: AzureCloud) -> str:
    return prod.add_network("prod", "10.0.0.0/16")


def reserve(cloud: Cloud, name: str, **fields: object) -> str:
    return cloud.claim(name, "prod", mode="allocate", **fields)


def let_the_last_day_pass(subnetctl: Subnetctl) -> None:
    """Moves the ledger's own dates from FUTURE to PAST."""
    in_sandbox = subnetctl.directory / ".subnetctl/sandbox/ledger.json"
    path = in_sandbox if in_sandbox.exists() else subnetctl.directory / DEFAULT_LEDGER
    path.write_text(path.read_text().replace("2999-01-31", "2020-01-31"))


def test_an_expired_reservation_is_released_and_can_be_renewed(subnetctl: Subnetctl, cloud: Cloud):
    cloud.add_network("prod", "10.0.0.0/16")
    subnetctl.scope(cloud.account(), reserve(cloud, "pr-12"), FUTURE)
    subnetctl.apply()

    subnetctl.scope(cloud.account(), reserve(cloud, "pr-12"), PAST, reserve(cloud, "pr-13"))
    # The ledger has a later day, so this could be an old checkout.
    assert "--allow-release" in subnetctl.apply(code=3).stdout
    assert held(subnetctl) == {"pr-12": "10.0.0.0/24", "pr-13": "10.0.1.0/24"}

    let_the_last_day_pass(subnetctl)
    subnetctl.apply()
    assert held(subnetctl) == {"pr-13": "10.0.1.0/24"}
    plan = subnetctl.json("plan", "--detailed-exitcode")
    assert reasons(plan, "warnings") == {"claims.pr-12": "expired"}

    subnetctl.scope(cloud.account(), reserve(cloud, "pr-12"), FUTURE, reserve(cloud, "pr-13"))
    subnetctl.apply()
    assert held(subnetctl) == {"pr-12": "10.0.0.0/24", "pr-13": "10.0.1.0/24"}


@pytest.mark.parametrize("mode", ["create", "allocate"])
def test_what_is_built_outlives_its_claim(
    subnetctl: Subnetctl, prod: AzureCloud, network: str, mode: str
):
    subnetctl.scope(prod.account(), prod.claim("pr-12", network, mode=mode), FUTURE)
    subnetctl.apply()
    if mode == "allocate":
        prod.add_subnet(network, "by-terraform", "10.0.0.0/24")
    subnetctl.scope(prod.account(), prod.claim("pr-12", network, mode=mode), PAST)
    let_the_last_day_pass(subnetctl)

    [subnet] = prod.subnets(network)
    [warning] = subnetctl.json("plan", "--detailed-exitcode")["warnings"]
    assert f"{subnet.id} stays" in warning["message"]
    assert "pr-12" in subnetctl("output", "--format", "tfvars").json["subnetctl"]

    prod.remove_subnet(subnet.id)
    subnetctl.apply()
    assert (held(subnetctl), prod.subnets(network)) == ({}, [])


def test_a_saved_release_is_stale_once_something_is_built(
    subnetctl: Subnetctl, prod: AzureCloud, network: str
):
    subnetctl.scope(prod.account(), reserve(prod, "pr-12"), FUTURE)
    subnetctl.apply()
    subnetctl.scope(prod.account(), reserve(prod, "pr-12"), PAST)
    let_the_last_day_pass(subnetctl)
    subnetctl("plan", "--out", "plan.json")
    prod.add_subnet(network, "by-terraform", "10.0.0.0/24")

    subnetctl("apply", "plan.json", code=4)
    assert held(subnetctl) == {"pr-12": "10.0.0.0/24"}


def test_an_expired_range_of_a_pool_stays_while_a_network_has_it(
    subnetctl: Subnetctl, prod: AzureCloud
):
    parts = [prod.account(), table("[pools.lab]", cidrs=["10.16.0.0/12"])]
    claims = [table(f"[claims.{name}]", pool="lab", prefix_length=16) for name in "ab"]
    subnetctl.scope(*parts, *(claim + FUTURE for claim in claims))
    subnetctl.apply()
    prod.add_network("a", "10.16.0.0/16")
    subnetctl.scope(*parts, *(claim + PAST for claim in claims))
    let_the_last_day_pass(subnetctl)

    subnetctl.apply()

    assert held(subnetctl) == {"a": "10.16.0.0/16"}


@pytest.mark.usefixtures("network")
def test_a_claim_that_left_the_file_expires_too(subnetctl: Subnetctl, prod: AzureCloud):
    subnetctl.scope(prod.account(), reserve(prod, "pr-12"), FUTURE)
    subnetctl.apply()
    subnetctl.scope(prod.account())
    subnetctl.apply(code=3)

    let_the_last_day_pass(subnetctl)
    subnetctl.apply()

    assert held(subnetctl) == {}


@pytest.mark.usefixtures("network")
def test_a_range_is_free_again_when_its_quarantine_ends(subnetctl: Subnetctl, prod: AzureCloud):
    subnetctl.scope(prod.account(), reserve(prod, "pr-12"))
    subnetctl.apply()
    subnetctl.scope(prod.account())
    before = datetime.now(UTC).replace(microsecond=0)
    subnetctl.apply("--allow-release")

    path = subnetctl.directory / DEFAULT_LEDGER
    document = json.loads(path.read_text())
    [released] = document["quarantine"]
    assert before <= datetime.fromisoformat(released["until"]) - timedelta(7) <= datetime.now(UTC)
    pinned = reserve(prod, "pr-13", cidrs=["10.0.0.0/24"])
    subnetctl.scope(prod.account(), pinned)
    assert "in quarantine until" in subnetctl("plan", code=3).stdout

    released["until"] = "2020-01-31T00:00:00Z"
    path.write_text(json.dumps(document))
    subnetctl.apply()
    assert held(subnetctl) == {"pr-13": "10.0.0.0/24"}
    assert json.loads(path.read_text())["quarantine"] == []


@pytest.mark.usefixtures("network")
@pytest.mark.parametrize(
    ("quarantine", "name", "length", "expected"),
    [
        ("7d", "pr-12", 24, "10.0.0.0/24"),
        ("7d", "pr-12", 25, "10.0.1.0/25"),
        ("7d", "pr-13", 24, "10.0.1.0/24"),
        ("0s", "pr-13", 24, "10.0.0.0/24"),
    ],
)
def test_who_gets_a_released_range(
    subnetctl: Subnetctl, prod: AzureCloud, quarantine: str, name: str, length: int, expected: str
):
    for claims in ([reserve(prod, "pr-12")], [], [reserve(prod, name, prefix_length=length)]):
        subnetctl.scope(prod.account(), *claims, quarantine=quarantine)
        subnetctl.apply("--allow-release")

    assert held(subnetctl) == {name: expected}


@pytest.mark.parametrize("deleted", [False, True], ids=["kept", "deleted"])
def test_a_preview_that_is_removed_and_added_again(
    subnetctl: Subnetctl, cloud: Cloud, deleted: bool
):
    network = cloud.add_network("prod", "10.0.0.0/16")
    subnetctl.scope(cloud.account(), cloud.claim("pr-12", network))
    subnetctl.apply()
    subnetctl.scope(cloud.account())
    subnetctl.apply()
    if deleted:
        cloud.remove_subnet(cloud.subnets(network)[0].id)

    subnetctl.scope(cloud.account(), cloud.claim("pr-11", network), cloud.claim("pr-12", network))
    subnetctl.apply()

    assert cloud.ranges(network) == {
        cloud.subnet_name("pr-12"): "10.0.0.0/24",
        cloud.subnet_name("pr-11"): "10.0.1.0/24",
    }
    assert_settled(subnetctl)
