"""Which subnets and which network are a claim's, after renames, rebuilds and look-alikes."""

import pytest

from emulators.aws import SPOKE, Aws
from emulators.gcp import Gcp
from harness import Cloud, Subnetctl, table
from harness.aws import spoke
from harness.carving import POOLS, build_network, built, carved, network_claim, variable
from harness.clouds import AwsCloud, GcpCloud, SandboxCloud
from harness.ledgers import DEFAULT_LEDGER, assert_settled, held, ledger_file, planned, reasons


@pytest.fixture
def sandbox(subnetctl: Subnetctl) -> SandboxCloud:
    return SandboxCloud(subnetctl.directory)


@pytest.fixture
def google(gcp: Gcp) -> GcpCloud:
    return GcpCloud(gcp)


def rename_twice(subnetctl: Subnetctl, cloud: Cloud) -> str:
    """Creates `a`, which becomes `b` and then `c`. Gives the network."""
    network = cloud.add_network("prod", "10.0.0.0/16")
    for name, previously in (("a", None), ("b", "a"), ("c", "b")):
        claim = cloud.claim(name, network, owner="team-web", previously=previously)
        subnetctl.scope(cloud.account(), claim)
        subnetctl.apply()
    return network


def test_a_subnet_that_was_renamed_twice_is_found_after_an_old_checkout(
    subnetctl: Subnetctl, google: GcpCloud
):
    network = rename_twice(subnetctl, google)
    today = (subnetctl.directory / "subnetctl.toml").read_text()
    subnetctl.scope(google.account())
    subnetctl.apply(code=None)

    subnetctl.write("subnetctl.toml", today)
    subnetctl.apply()

    assert google.ranges(network) == {"a": "10.0.0.0/24"}
    assert held(subnetctl) == {"c": "10.0.0.0/24"}
    assert_settled(subnetctl)


def test_a_list_of_previous_names_finds_the_subnet_without_a_ledger(
    subnetctl: Subnetctl, cloud: Cloud
):
    network = rename_twice(subnetctl, cloud)
    ledger_file(subnetctl).unlink()
    claim = cloud.claim("c", network, owner="team-web", previously=["a", "b"])
    subnetctl.scope(cloud.account(), claim)

    subnetctl.apply()

    assert [subnet.cidr for subnet in cloud.subnets(network)] == ["10.0.0.0/24"]
    assert held(subnetctl) == {"c": "10.0.0.0/24"}
    assert_settled(subnetctl)


@pytest.mark.parametrize(
    ("pool", "first", "second"),
    [("eu", "10.16.0.0/16", "10.17.0.0/16"), ("pods", "100.64.0.0/16", "100.64.0.0/16")],
    ids=["unique pool", "reused pool"],
)
def test_a_network_stays_with_its_renamed_reservation(
    subnetctl: Subnetctl, google: GcpCloud, pool: str, first: str, second: str
):
    head = google.account(), POOLS
    subnetctl.scope(*head, network_claim(google, "shop", pool=pool))
    subnetctl.apply()
    old = build_network(subnetctl, google, "shop")
    subnetctl.scope(*head, network_claim(google, "legacy", pool=pool, previously="shop"))
    subnetctl.apply()
    claims = [network_claim(google, name, pool=pool) for name in ("legacy", "shop")]
    claims.append(carved(google, "web", "shop", mode="create"))
    subnetctl.scope(*head, *claims)

    subnetctl.apply()

    assert google.subnets(old) == []
    assert held(subnetctl) == {"legacy": first, "shop": second, "web": second.replace("/16", "/24")}
    assert built(subnetctl, "--refresh") == {"legacy": old, "shop": None, "web": None}

    subnetctl.scope(*head, *claims, carved(google, "api", "legacy", mode="create"))
    (action,) = subnetctl.json("plan")["actions"]
    assert (action["kind"], action["network_id"]) == ("create_subnet", old)


def test_a_plan_names_the_network_of_a_carved_subnet(subnetctl: Subnetctl, google: GcpCloud):
    """The network is marked already, so its reservation and the subnet are in one plan."""
    network = google.api.estate.add_network("built-early", description="hs-claim=acme/shop")
    claims = network_claim(google, "shop"), carved(google, "web", "shop", mode="create")
    subnetctl.scope(google.account(), POOLS, *claims)

    (create,) = (it for it in subnetctl.json("plan")["actions"] if it["kind"] == "create_subnet")

    assert create["network_id"] == network
    (heading,) = (it for it in subnetctl("plan").stdout.splitlines() if "claims.web" in it)
    assert "built-early" in heading


@pytest.mark.parametrize("options", [[], ["--allow-release"]], ids=["plain", "allow-release"])
def test_a_reserved_subnet_keeps_its_range_in_a_rebuilt_network(
    subnetctl: Subnetctl, sandbox: SandboxCloud, options: list[str]
):
    old = sandbox.add_network("prod", "10.0.0.0/16")
    api, web = (sandbox.claim(name, "prod", mode="allocate") for name in ("api", "web"))
    subnetctl.scope(sandbox.account(), web)
    subnetctl.apply()
    sandbox.remove_network(old)
    new = sandbox.add_network("prod", "10.0.0.0/16")
    subnetctl.scope(sandbox.account(), api, web)

    subnetctl.apply(*options)

    entries = subnetctl.json("output")["allocations"]
    assert {it["claim"]: (it["network_id"], it["cidr"]) for it in entries} == {
        "web": (new, "10.0.0.0/24"),
        "api": (new, "10.0.1.0/24"),
    }
    assert_settled(subnetctl)


def test_carved_ranges_are_taken_in_a_vpc_that_was_built_in_another_account(
    subnetctl: Subnetctl, aws: Aws
):
    cloud = AwsCloud(aws)
    accounts = cloud.account(), spoke()
    claims = network_claim(cloud, "shop"), carved(cloud, "web", "shop")
    subnetctl.scope(*accounts, POOLS, *claims, ledger=DEFAULT_LEDGER)
    subnetctl("ledger", "init")
    subnetctl.apply()
    given = variable(subnetctl, "shop")
    network = aws.add_network(given["cidr"], given["tags"], account=SPOKE)
    theirs = cloud.claim("db", network, mode="allocate")
    subnetctl.scope(*accounts, theirs, name="data", ledger=DEFAULT_LEDGER)

    subnetctl.apply()

    assert held(subnetctl) == {"shop": "10.16.0.0/16", "web": "10.16.0.0/24", "db": "10.16.1.0/24"}


@pytest.mark.parametrize("tags", [{}, {"hs/claim": "acme/prod"}], ids=["unmarked", "marked"])
@pytest.mark.parametrize("intruder", ["10.16.0.0/16", "10.16.128.0/20", "outside range"])
def test_an_overlap_with_an_adopted_network_is_a_finding_and_blocks_nothing(
    subnetctl: Subnetctl, sandbox: SandboxCloud, intruder: str, tags: dict[str, str]
):
    network = sandbox.add_network("prod", "10.16.0.0/16")
    sandbox.add_subnet(network, "web", "10.16.0.0/24")
    subnetctl.scope(sandbox.account(), POOLS)
    adopted = sandbox.account(), POOLS, subnetctl("adopt", "prod").stdout
    subnetctl.scope(*adopted)
    subnetctl.apply()
    sandbox.tag_network(network, tags)
    outside = ""
    if intruder == "outside range":
        other = "office"
        outside = table("[[external]]", name=other, cidrs=["10.16.128.0/20"], connected=True)
    else:
        other = sandbox.add_network("lab", intruder)
    subnetctl.scope(*adopted, outside, carved(sandbox, "api", "prod", mode="create"))

    plan = subnetctl.json("plan", code=None)

    assert (reasons(plan), planned(plan)) == ({}, {"claims.api": "10.16.1.0/24"})
    subnetctl.apply()
    assert sandbox.ranges(network) == {"web": "10.16.0.0/24", "api-a": "10.16.1.0/24"}
    findings = subnetctl.json("check", "--rule", "cidr_overlap", code=2)["findings"]
    assert [set(it["resource_ids"]) for it in findings] == [{network, other}]
