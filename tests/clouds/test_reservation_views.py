"""How `plan`, `ledger list`, `output`, `free` and `lookup` show a network that is only reserved."""

import pytest

from emulators.azure import Azure
from harness import Subnetctl
from harness.carving import POOLS, build_network, built, carved, extension, network_claim
from harness.clouds import AzureCloud, SandboxCloud
from harness.ledgers import DEFAULT_LEDGER


@pytest.fixture
def shop(subnetctl: Subnetctl) -> SandboxCloud:
    """A scope, not yet applied, with a new network and an old one that get the same pod range."""
    cloud = SandboxCloud(subnetctl.directory)
    cloud.add_network("prod", "10.0.0.0/16")
    subnetctl.scope(
        cloud.account(),
        POOLS,
        network_claim(cloud, "shop") + "expires = 2999-01-31\n",
        carved(cloud, "shop-web", "shop", prefix_length=18, owner=None),
        extension("shop-pods", "claims.shop"),
        carved(cloud, "shop-nodes", "shop-pods", prefix_length=19, owner=None),
        extension("prod-pods", "prod"),
    )
    return cloud


def test_the_plan_is_a_tree(subnetctl: Subnetctl, shop: SandboxCloud):
    tree = """\
claims.shop  from the pool eu
  + reserve shop  10.16.0.0/16
  ├─ claims.shop-pods  from the pool pods, for claims.shop
  │  + reserve shop-pods  100.64.0.0/18
  │  ├─ claims.shop-nodes
  │  │  + reserve shop-nodes-a  100.64.0.0/19  eu-central-1a  8187 addresses
  │  └─ 50% of 100.64.0.0/18 stays free; the largest block is 100.64.32.0/19
  ├─ claims.shop-web
  │  + reserve shop-web-a  10.16.0.0/18  eu-central-1a  16379 addresses
  └─ 75% of 10.16.0.0/16 stays free; the largest block is 10.16.128.0/17
"""
    assert tree in subnetctl("plan").stdout
    markdown = subnetctl("plan", "--format", "markdown").stdout
    assert "75% of 10.16.0.0/16 stays free" in markdown


def test_ledger_list_goes_by_the_last_read(subnetctl: Subnetctl, azure: Azure):
    cloud = AzureCloud(azure)
    subnetctl.scope(cloud.account(), POOLS, network_claim(cloud, "shop") + "expires = 2999-01-31")
    subnetctl.apply()
    network = build_network(subnetctl, cloud, "shop")

    calls = len(azure.calls())
    assert built(subnetctl) == {"shop": None}
    assert len(azure.calls()) == calls
    assert built(subnetctl, "--refresh") == {"shop": network}
    assert built(subnetctl) == {"shop": network}
    header, row, *_ = subnetctl("ledger", "list", env={"COLUMNS": "300"}).stdout.splitlines()
    assert header.split()[-3:] == ["EXPIRES", "TAKEN", "BUILT"]
    assert (row.split()[5], row.split()[-1]) == ("2999-01-31", "network-rg/shop")


def test_ledger_list_admits_what_it_has_not_read(subnetctl: Subnetctl, azure: Azure):
    cloud = AzureCloud(azure)
    subnetctl.scope(cloud.account(), POOLS, network_claim(cloud, "shop"))
    subnetctl.apply()
    assert subnetctl.json("ledger", "list")["allocations"][0]["built"] is False
    build_network(subnetctl, cloud, "shop")

    fresh = "--state-dir", "fresh", "ledger", "list"
    assert subnetctl.json(*fresh)["allocations"][0]["built"] is None
    assert "--refresh" in str(subnetctl(*fresh))


def test_output_takes_claims_and_globs(subnetctl: Subnetctl, shop: SandboxCloud):
    scope = subnetctl.directory / "subnetctl.toml"
    scope.write_text(scope.read_text() + shop.claim("stuck", "nowhere"))
    subnetctl.apply(code=3)

    def printed(*claims: str) -> set[str]:
        return set(subnetctl("output", *claims, "--format", "tfvars").json["subnetctl"])

    assert printed("shop*") == {"shop", "shop-web", "shop-pods", "shop-nodes"}
    assert printed("claims.shop") == printed("shop*")
    assert printed("claims.shop-web", "prod-*") == {"shop-web", "prod-pods"}
    for claims, cause in [
        ([], "no allocation yet for claims.stuck"),
        (["s*"], "no allocation yet for claims.stuck"),
        (["shop", "lab-*"], "there is no claim lab-*"),
        (["shop", "["], "is not a glob"),
    ]:
        result = subnetctl("output", *claims, "--format", "tfvars", code=1)
        assert result.stdout == ""
        assert cause in result.stderr


def test_output_needs_no_scope_file(subnetctl: Subnetctl, azure: Azure):
    cloud = AzureCloud(azure)
    claims = network_claim(cloud, "shop"), carved(cloud, "web", "shop")
    scope = subnetctl.scope(cloud.account(), POOLS, *claims)
    subnetctl.apply()
    expected = subnetctl("output", "--format", "tfvars").stdout
    scope.unlink()

    def output(ledger: str, name: str, *more: str, code: int = 0):
        return subnetctl("output", "--ledger", ledger, "--scope", name, *more, code=code)

    assert output(DEFAULT_LEDGER, "acme", "--format", "tfvars").stdout == expected
    assert list(output(DEFAULT_LEDGER, "acme", "w*", "--format=tfvars").json["subnetctl"]) == [
        "web"
    ]
    assert "it has acme" in output(DEFAULT_LEDGER, "acne", code=1).stderr
    missing = output("typo.json", "acme", code=1)
    assert missing.stdout == ""
    assert "typo.json" in missing.stderr
    assert "scope file" not in missing.stderr


def test_free_says_why_a_claim_has_no_map(subnetctl: Subnetctl, shop: SandboxCloud):
    assert "subnetctl apply" in subnetctl("free", "claims.shop", code=1).stderr
    subnetctl.apply()
    assert "subnetctl free claims.shop`" in subnetctl("free", "claims.shop-web", code=1).stderr


def test_free_shows_what_is_carved_before_and_after_it_is_built(
    subnetctl: Subnetctl, shop: SandboxCloud
):
    def blocks() -> list[tuple[str, str]]:
        found = subnetctl.json("free", "claims.shop")["blocks"]
        return [(block["cidr"], block["state"]) for block in found]

    subnetctl.apply()
    free = [("10.16.64.0/18", "free"), ("10.16.128.0/17", "free")]
    assert blocks() == [("10.16.0.0/18", "reserved"), *free]
    network = build_network(subnetctl, shop, "shop")
    shop.add_subnet(network, "by-hand", "10.16.64.0/18")
    assert blocks() == [("10.16.0.0/18", "reserved"), ("10.16.64.0/18", "used"), free[1]]


def found(subnetctl: Subnetctl, query: str) -> list[str]:
    return [match["id"] for match in subnetctl.json("lookup", query)["matches"]]


def test_lookup_sees_inside_a_reservation(subnetctl: Subnetctl, shop: SandboxCloud):
    subnetctl.apply()
    assert found(subnetctl, "10.16.0.9") == ["acme/shop-web", "acme/shop", "eu"]
    everyones = ["acme/shop-nodes", "acme/prod-pods", "acme/shop-pods", "pods"]
    assert found(subnetctl, "100.64.0.9") == everyones


def test_lookup_by_name_leaves_out_who_else_has_a_reused_range(
    subnetctl: Subnetctl, shop: SandboxCloud
):
    subnetctl.apply()
    assert found(subnetctl, "claims.shop-pods") == ["acme/shop-nodes", "acme/shop-pods", "pods"]
    assert found(subnetctl, "claims.shop-nodes") == ["acme/shop-nodes", "acme/shop-pods", "pods"]
    assert found(subnetctl, "claims.prod-pods") == ["acme/prod-pods", "pods"]
